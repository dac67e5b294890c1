"""Writing `posterior.nc`, from a sampler's checkpoint or from a point estimate."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Protocol, cast

import h5netcdf
import numpy as np
from numpy.typing import NDArray

from nestcount.sampler.outcome import Outcome
from nestcount.sampler.segments import DRAWS_PER_SEGMENT, Arrays
from nestcount.store.checkpoint import Checkpoint
from nestcount.store.chunks import Chunk, FlowGrid, SparseDraws
from nestcount.store.netcdf import (
    FORMAT_VERSION,
    add_array,
    add_text,
    creating,
    write_study,
)
from nestcount.store.provenance import Origin, versions
from nestcount.study.flows import FlowTables

_AXES = ("chain", "draw", "area", "category")
_FLOW_BYTES = 2**14


class Sampled(Protocol):
    """The draws to write: a `Checkpoint`, or the parts of a split fit."""

    @property
    def seconds(self) -> float: ...

    def dtypes(self, segments: int) -> Mapping[str, np.dtype]: ...

    def chunks(self, segments: int) -> Iterator[Chunk]: ...

    def traces(self, segments: int) -> Arrays: ...


def write_draws(
    path: Path,
    origin: Origin,
    sampled: Sampled,
    outcome: Outcome,
    supersedes: Sequence[Path] = (),
    states: Sequence[Arrays] = (),
) -> None:
    """The chunks are copied as they are, still compressed. `states` lets the chains go on later."""
    segments, grid = outcome.segments, origin.grid
    shape = origin.settings.chains, segments * DRAWS_PER_SEGMENT
    verdict = {"converged": int(outcome.converged), "verdict": outcome.verdict}
    flows = cast(Checkpoint, sampled).counts(segments) if isinstance(grid, FlowGrid) else None
    chunks = _flow_chunks(flows) if flows else sampled.chunks(segments)
    with creating(path, supersedes, chunks) as netcdf:
        group = _describe(netcdf, origin, shape, verdict | {"cpu_seconds": sampled.seconds})
        netcdf.attrs["outcome"] = json.dumps(asdict(outcome), default=np.generic.item)
        if flows:
            _add_flows(netcdf.create_group("flows"), flows)
        else:
            layout = {"chunks": (1, *grid.chunk), "shuffle": True, "compression": "gzip"}
            for name, dtype in sampled.dtypes(segments).items():
                variable = group.create_variable(name, _AXES, dtype, compression_opts=1, **layout)
                variable.attrs.update({"padding": grid.padding} if grid.padding else {})
        for name, trace in sampled.traces(segments).items():
            _add_trace(group, name, trace, outcome.labels.get(name))
        if states:
            _add_states(netcdf.create_group("chains"), states)


def write_point(
    path: Path,
    origin: Origin,
    counts: NDArray,
    sd: Sequence[NDArray] | None,
    seconds: float,
    supersedes: Sequence[Path] = (),
) -> None:
    """A point estimate is stored as one chain of one draw."""
    with creating(path, supersedes) as netcdf:
        group = _describe(netcdf, origin._replace(padding=0), (1, 1), {"cpu_seconds": seconds})
        add_array(group, "counts", _AXES, counts[None, None])
        if sd is not None:
            add_array(netcdf.create_group("errors"), "sd", ("row", "query"), np.concatenate(sd))


def _describe(
    netcdf: h5netcdf.File, origin: Origin, shape: tuple[int, ...], extra: Mapping[str, object]
) -> h5netcdf.Group:
    """Write all but the draws. Tools look for attributes on the file or on the group: set both."""
    study, settings, fingerprint, padding = origin
    public = tuple(each for each in study.tables.bounds if not each.private)
    write_study(
        replace(study, tables=replace(study.tables, bounds=public)), netcdf.create_group("study")
    )
    group = netcdf.create_group("posterior")
    for target in (netcdf, group):
        target.attrs.update(
            format_version=FORMAT_VERSION,
            versions=json.dumps(versions()),
            settings=json.dumps(asdict(settings)),
            seed=settings.seed,
            input_hashes=json.dumps(dict(study.input_hashes)),
            **extra,
        )
    netcdf.attrs["fingerprint"] = json.dumps(fingerprint)
    add_array(group, "chain", ("chain",), np.arange(shape[0]))
    add_array(group, "draw", ("draw",), np.arange(shape[1]))
    add_text(group, "area", "area", [*[""] * padding, *study.tables.areas.levels[0].ids])
    tables = study.tables
    flows = isinstance(tables, FlowTables) and tables.destinations.levels[0].ids.tolist()
    add_text(group, "category", "category", flows or tables.queries.categories)
    return group


def _add_flows(group: h5netcdf.Group, draws: SparseDraws) -> None:
    """A segment's chunks lie end to end in `content`, which `_flow_chunks` fills."""
    sizes = [[0, *map(len, chunks)] for _, chunks in _flow_segments(draws)]
    offsets = np.cumsum(sizes, axis=1).reshape(draws.shape[0], -1, len(sizes[0]))
    group.attrs.update(draws.grid._asdict())
    add_array(group, "offsets", ("chain", "segment", "edge"), offsets)
    group.dimensions["byte"] = max(int(offsets.max()), _FLOW_BYTES)
    axes = "chain", "segment", "byte"
    group.create_variable("content", axes, np.uint8, chunks=(1, 1, _FLOW_BYTES))


def _flow_chunks(draws: SparseDraws) -> Iterator[Chunk]:
    for place, chunks in _flow_segments(draws):
        content = b"".join(chunks)
        for start in range(0, len(content), _FLOW_BYTES):
            piece = content[start : start + _FLOW_BYTES].ljust(_FLOW_BYTES, b"\0")
            yield Chunk("/flows/content", (*place, start), piece)


def _flow_segments(draws: SparseDraws) -> Iterator[tuple[tuple[int, int], Iterable[bytes]]]:
    for chain, segment in np.ndindex(draws.shape[0], draws.shape[1] // DRAWS_PER_SEGMENT):
        yield (chain, segment), draws.fetch(chain, segment, draws.grid.columns)


def _add_trace(group: h5netcdf.Group, name: str, trace: NDArray, labels: list[str] | None) -> None:
    axes = ("chain", "draw", f"{name}_label")[: trace.ndim]
    if labels and trace.ndim == 3:
        add_text(group, axes[-1], axes[-1], labels)
    add_array(group, name, axes, trace)


def _add_states(group: h5netcdf.Group, states: Sequence[Mapping[str, Any]]) -> None:
    for number, state in enumerate(states):
        archive = io.BytesIO()
        np.savez(archive, **state)
        content = np.frombuffer(archive.getbuffer(), np.uint8)
        add_array(group, f"state{number}", (f"state{number}_byte",), content)
