"""The netCDF-4 files: creating and opening one, and the group `study` that each holds."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import pandas as pd
from cattrs import structure
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.store.chunks import Chunk
from nestcount.store.folder import replacing
from nestcount.study.areas import Areas, Level
from nestcount.study.errors import NestcountError
from nestcount.study.flows import FlowTables, Sheet
from nestcount.study.queries import Queries
from nestcount.study.tables import Bounds, Measurement, Study, Tables
from nestcount.study.variables import Population, Variable, variables_of

FORMAT_VERSION = 3
COMPRESSED = {"compression": "gzip", "compression_opts": 1, "shuffle": True, "fletcher32": True}
# Generous bounds on the index that HDF5 keeps of the chunks.
_INDEX_BYTES, _INDEX_BYTES_PER_CHUNK = 2**17, 256


@contextmanager
def creating(
    path: str | Path, supersedes: Sequence[Path] = (), chunks: Iterable[Chunk] = ()
) -> Iterator[h5netcdf.File]:
    """A new file, which gets its name once it is complete.

    HDF5 can crash when a write fails, so it builds the file in memory. The `chunks` of the group
    `posterior` are too many for that, and are added afterwards.
    """
    image = io.BytesIO()
    with h5py.File(image, "w", track_order=True) as file, h5netcdf.File(file, "a") as netcdf:
        netcdf.attrs["format_version"] = FORMAT_VERSION
        yield netcdf
    with replacing(path, supersedes) as partial:
        partial.write_bytes(image.getbuffer())
        if chunks:
            _add_chunks(partial, chunks)


def _add_chunks(path: Path, chunks: Iterable[Chunk]) -> None:
    """HDF5 writes only in room that plain writes have claimed ahead of it."""
    with path.open("ab") as room:
        with h5py.File(path, "r+", locking=False) as file:
            dataset, spare = cache(lambda name: file["posterior"][name].id), _INDEX_BYTES
            for name, corner, content in chunks:
                room.write(bytes(spare + len(content)))
                room.flush()
                dataset(name).write_direct_chunk(corner, content)
                spare = _INDEX_BYTES_PER_CHUNK
            file.flush()
            used = file.id.get_filesize()
        room.truncate(min(used, path.stat().st_size))


def open_file(path: str | Path, group: str) -> h5py.File:
    """Open a file that must hold `group`, in a format that this release knows."""
    if not Path(path).is_file():
        raise NestcountError(f"There is no file {path}.")
    try:
        file = _opened(path)
    except OSError as error:
        raise NestcountError(f"{path} is damaged, or is not a nestcount file: {error}") from error
    version = np.asarray(file.attrs.get("format_version")).item()
    if version in range(1, FORMAT_VERSION + 1) and group in file:
        return file
    file.close()
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NestcountError(
            f"{path} has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade nestcount to open it."
        )
    raise NestcountError(f"{path} does not hold a nestcount {group}.")


def _opened(path: str | Path) -> h5py.File:
    """HDF5 refuses to open a file twice in different ways, so try the way of other tools first."""
    try:
        return h5py.File(path)
    except OSError:  # Some file systems have no locks.
        return h5py.File(path, locking=False)


def add_array(group: h5netcdf.Group, name: str, axes: tuple[str, ...], array: NDArray) -> None:
    for axis, size in zip(axes, array.shape, strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = size
    filters = {} if array.dtype.hasobject else COMPRESSED
    group.create_variable(name, axes, array.dtype, data=array, **filters)


def add_text(group: h5netcdf.Group, name: str, axis: str, texts: Iterable[str]) -> None:
    add_array(group, name, (axis,), np.array(list(texts), dtype=h5py.string_dtype()))


# Everything else in a study is plain enough for JSON.
_ARRAYS = ("tables", "geometry", "lookup")
_LIMITS = ("area", "query", "at_least", "at_most")
_SHEET = {"rows": "line", "columns": "column", "cells": "cell", "values": "cell"}


def save_study(study: Study, path: str | Path) -> None:
    """Save the input of a later fit. Unlike a posterior, it holds the private bounds."""
    with creating(path) as netcdf:
        write_study(study, netcdf.create_group("study"))


def load_study(path: str | Path) -> Study:
    """Read the study in a file from `save_study`, or in a posterior."""
    with open_file(path, "study") as file:
        return read_study(file["study"])


def write_study(study: Study, group: h5netcdf.Group) -> None:
    """The areas of all levels share the axis `row`, finest first."""
    tables = study.tables
    group.attrs["description"] = json.dumps(
        {name: value for name, value in vars(study).items() if name not in _ARRAYS}, default=dict
    )
    _write_areas(tables.areas, group)
    if isinstance(tables, FlowTables):
        _write_areas(tables.destinations, group.create_group("destinations"), "destination_")
        for number, sheet in enumerate(tables.sheets):
            entry = _entry(group, "sheets", number, sheet.block.levels[0])
            entry.attrs["destination_level"] = sheet.block.levels[1]
            for (name, axis), array in zip(_SHEET.items(), sheet[1:], strict=True):
                add_array(
                    entry, name, (axis,), array.astype(np.int8) if array.dtype == bool else array
                )
    add_text(group, "query", "query", tables.queries.names)
    add_array(group, "terms", ("term", "pair"), np.transpose(tables.queries.members.nonzero()))
    _write_variables(tables.queries.variables, group)
    add_array(group, "published", ("row", "query"), np.concatenate(tables.values))
    for number, (level, values) in enumerate(tables.rereadings):
        add_array(_entry(group, "rereadings", number, level), "values", ("line", "column"), values)
    for number, bounds in enumerate(tables.bounds):
        entry = _entry(group, "bounds", number, bounds.level)
        entry.attrs.update(published=int(bounds.published), private=int(bounds.private))
        for name in _LIMITS:
            add_array(entry, name, ("bound",), getattr(bounds, name))
    if tables.population is not None:
        axes = "population_draw", "area", "population_stratum"
        add_array(group, "population", axes, tables.population.counts)
        add_array(group, "stratum", ("category",), tables.population.stratum)
    if study.lookup is not None:
        _add_parquet(group, "lookup", study.lookup)
    if study.geometry is not None:
        _add_parquet(group, "geometry", study.geometry.to_frame("geometry"))


def read_study(group: h5py.Group, tables: Tables | None = None) -> Study:
    """`tables` are the group's own, if they have been read already."""
    types: dict[str, Any] = {field.name: field.type for field in fields(Study)}
    described = json.loads(group.attrs["description"]).items()
    return Study(
        tables or read_tables(group),
        _read_parquet(group["geometry"]).geometry if "geometry" in group else None,
        lookup=_read_parquet(group["lookup"]) if "lookup" in group else None,
        **{name: structure(one, types[name]) for name, one in described},
    )


def read_tables(group: h5py.Group) -> Tables:
    rereadings = (Measurement(n, one["values"][:]) for n, one in _entries(group, "rereadings"))
    tables = Tables(
        _read_areas(group),
        _read_queries(group),
        tuple(_by_level(group, group["published"][:])),
        tuple(rereadings),
        tuple(_read_bounds(*entry) for entry in _entries(group, "bounds")),
        Population(group["population"][:], group["stratum"][:]) if "population" in group else None,
    )
    return _read_flows(tables, group) if "destinations" in group else tables


def _read_flows(tables: Tables, group: h5py.Group) -> FlowTables:
    """Format version 2 has a dense table, with a query for each destination area of each level."""
    flows, sheets = FlowTables.between(tables.areas, _read_areas(group["destinations"])), []
    for level, entry in _entries(group, "sheets"):
        rows, columns, cells, values = (entry[name][:] for name in _SHEET)
        block = flows.block(level, entry.attrs["destination_level"].item())
        sheets.append(Sheet(block, rows > 0, columns > 0, cells, values))
    flows = replace(flows, sheets=tuple(sheets), bounds=tables.bounds)
    for level, values in tables.measurements:
        flows = flows.with_table(level, values)
    return flows


def _write_variables(variables: tuple[Variable, ...], group: h5netcdf.Group) -> None:
    group.attrs["variables"] = json.dumps({one.name: one.values for one in variables})
    numbers = np.stack([one.of_category for one in variables])
    add_array(group, "value", ("variable", "category"), numbers)


def _read_queries(group: h5py.Group) -> Queries:
    """Before format version 3, the members are dense, and only the labels show the variables."""
    names = tuple(group["query"].asstr()[:])
    if "members" in group:
        members = csr_array(group["members"][:])
        return Queries(names, members, variables_of(names[: members.shape[1]]))
    query, category = group["terms"][:].T
    members = csr_array((np.ones(len(query)), (query, category)))
    stored = zip(json.loads(group.attrs["variables"]).items(), group["value"][:], strict=True)
    return Queries(names, members, tuple(Variable(name, tuple(x), of) for (name, x), of in stored))


def _read_bounds(level: int, entry: h5py.Group) -> Bounds:
    published, private = (bool(entry.attrs.get(name, 0)) for name in ("published", "private"))
    area, query, at_least, at_most = (entry[name][:] for name in _LIMITS)
    return Bounds(level, area, query, at_least, at_most, published, private)


def _write_areas(areas: Areas, group: h5netcdf.Group, prefix: str = "") -> None:
    """`prefix` marks the axes, since xarray refuses one named as in the group above but unequal."""
    tier, row, area = (prefix + axis for axis in ("level", "row", "area"))
    levels = areas.levels
    add_text(group, "level", tier, areas.names)
    add_text(group, "id", row, np.concatenate([level.ids for level in levels]))
    add_array(group, "rows", (tier,), np.array([len(level) for level in levels]))
    add_array(group, "start", (row,), np.concatenate([x.firsts for x in levels], dtype=np.int64))
    add_array(group, "holder", (tier, area), np.stack([one.of_finest for one in levels]))
    if any(level.names is not None for level in levels):
        names = [[""] * len(level) if level.names is None else level.names for level in levels]
        add_text(group, "name", row, chain(*names))
    if areas.xy is not None:
        add_array(group, "xy", (area, "axis"), areas.xy)
    if areas.residential is not None:
        add_array(group, "residential", (area,), areas.residential.astype(np.int8))
    if areas.share is not None:
        add_array(group, "share", (area,), areas.share)
    if len(areas.covariates.columns):
        _add_parquet(group, "covariates", areas.covariates, prefix)
        # Parquet reads a categorical of numbers back as plain numbers.
        group.attrs["categorical"] = json.dumps(list(areas.covariates.select_dtypes("category")))


def _read_areas(group: h5py.Group) -> Areas:
    ids = _by_level(group, group["id"].asstr()[:])
    names: list = [None] * len(ids)
    if "name" in group:
        names = [one if any(one) else None for one in _by_level(group, group["name"].asstr()[:])]
    levels = tuple(map(Level, group["level"].asstr()[:], ids, _holders(group), names))
    covariates = pd.DataFrame(index=range(len(ids[0])))
    if "covariates" in group:
        covariates = _read_parquet(group["covariates"])
        categorical = json.loads(group.attrs["categorical"])
        covariates = covariates.astype(dict.fromkeys(categorical, "category"))
    xy, share = (group[name][:] if name in group else None for name in ("xy", "share"))
    residential = group["residential"][:].astype(bool) if "residential" in group else None
    return Areas(levels, covariates, xy, residential, share)


def _holders(group: h5py.Group) -> list[NDArray]:
    """Format version 1 has no `holder`: there, every area is a run of units from its `start`."""
    if "holder" in group:
        return list(group["holder"][:])
    return [
        np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=group["rows"][0]))
        for starts in _by_level(group, group["start"][:])
    ]


def _by_level(group: h5py.Group, rows: NDArray) -> list[NDArray]:
    return np.split(rows, np.cumsum(group["rows"][:])[:-1])


def _entry(group: h5netcdf.Group, kind: str, number: int, level: int) -> h5netcdf.Group:
    entry = group.create_group(f"{kind}/{number}")
    entry.attrs["level"] = level
    return entry


def _entries(group: h5py.Group, kind: str) -> Iterator[tuple[int, h5py.Group]]:
    for number in range(len(group.get(kind, ()))):
        entry = group[f"{kind}/{number}"]
        yield entry.attrs["level"].item(), entry


def _add_parquet(group: h5netcdf.Group, name: str, frame: pd.DataFrame, prefix: str = "") -> None:
    """Parquet keeps what netCDF has no types for, such as missing text, shapes and a CRS."""
    content = io.BytesIO()
    frame.to_parquet(content)
    add_array(group, name, (f"{prefix}{name}_byte",), np.frombuffer(content.getvalue(), np.uint8))


def _read_parquet(dataset: h5py.Dataset) -> pd.DataFrame:
    from pyarrow.parquet import read_schema

    content = io.BytesIO(dataset[:].tobytes())
    if b"geo" not in read_schema(content).metadata:
        return pd.read_parquet(content)
    import geopandas

    return geopandas.read_parquet(content)
