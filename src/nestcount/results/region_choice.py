"""What `by=` can be: a level, a column of the areas file, a lookup, a weighted correspondence,
polygons, or a file of any of the last three."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.readers.words import clean, fold, some
from nestcount.results.regions import Pieces, Regions, marks
from nestcount.results.selection import as_lookup, level_of, respelt
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas
from nestcount.study.errors import NestcountError, caution, unknown_name
from nestcount.study.tables import ROW_WEIGHT, Study

if TYPE_CHECKING:
    from geopandas import GeoSeries

    from nestcount.assembly.geography.areas_file import AreasFile

By: TypeAlias = str | Path | Mapping | pd.Series | pd.DataFrame | None

_SHARE = re.compile(r"(?<![a-z])(ratio|share|weight|proportion|fraction|percent|pct)|%")
_PERCENT = re.compile(r"percent|pct|%")
_NAME = re.compile(r"name|nmw?$|label")
_CODE_OR_NAME = re.compile(r"(main|\d ?digit)?code|cd$|(?<![a-z])id(?![a-z])|" + _NAME.pattern)
# Shares are published rounded: three thirds come to 0.99.
_ROUNDING = 0.011
_WHOLE = 1 - 1e-6
# Polygons drawn side by side overlap by slivers.
_OVERLAP = 0.01


def choose_regions(areas: Areas, by: By, posterior: Posterior | None = None) -> Regions:
    """None is the finest level. Columns of the areas file, and polygons, need the `posterior`."""
    if by is None or (isinstance(by, str) and by in areas.names):
        return Regions.of_level(areas, 0 if by is None else areas.index(by))
    if isinstance(by, str):
        lookup = posterior.study.lookup if posterior else None
        names = [
            *areas.names,
            *(
                ()
                if lookup is None
                else lookup.columns.drop([ROW_WEIGHT, "geometry"], errors="ignore")
            ),
        ]
        name = by if by in names else next((x for x in names if fold(x) == fold(by)), None)
        if name in areas.names:
            return choose_regions(areas, name)
        if name and posterior:
            return _from_column(posterior.study, name)
        if not Path(by).suffix:
            raise unknown_name("level", by, names)
    regions = _own_regions(areas, by, posterior)
    level = areas.levels[regions.level]
    if len(shared := np.flatnonzero(regions.counted_twice() > _OVERLAP)):
        caution(
            f"These regions overlap: more than one counts {level.name} {some(level.ids[shared])}. "
            "Each region's own numbers are right, but they must not be added up."
        )
    ids = pd.Index(regions.ids)
    if len(alike := ids[ids.map(fold).duplicated(keep=False)]):
        caution(f"The regions {some(alike)} are kept apart. If they are one, spell them alike.")
    return regions


def read_file(source: str | Path | pd.DataFrame, name: str = "") -> "AreasFile":
    from nestcount.assembly.geography.areas_file import read_areas  # It is slow to import.

    return read_areas(source if isinstance(source, pd.DataFrame) else Path(source), name=name)


def row_shares(units: NDArray, weights: NDArray) -> NDArray:
    """Each row's part of its unit. A row without weight may still hold someone."""
    from nestcount.assembly.geography.areas_file import shares

    return shares(pd.Series(weights), pd.Series(units)).to_numpy()


def _own_regions(
    areas: Areas, by: str | Path | Mapping | pd.Series | pd.DataFrame, posterior: Posterior | None
) -> Regions:
    if isinstance(by, pd.Series) and by.dtype == "geometry":
        by = by.rename_axis(by.index.name or "region").to_frame("geometry").reset_index()
    if not isinstance(by, str | Path | pd.DataFrame):
        return _from_lookup(areas, by)
    if isinstance(by, pd.DataFrame) and by.shape[1] < 3 and not (by.dtypes == "geometry").any():
        indexed_by_area = by.shape[1] == 2 and by.index.name in set(areas.names) - set(by)
        if not indexed_by_area:
            return _from_lookup(areas, by)
    file = read_file(by, "The regions frame")
    if not file.shapes:
        return _from_correspondence(areas, file)
    if posterior is None:
        raise NestcountError("These regions cannot be polygons. Give each place's region.")
    from nestcount.results.shapes import from_polygons

    return from_polygons(posterior.study, file)


def _from_column(study: Study, name: str) -> Regions:
    """A unit whose rows differ in the column is divided by their weights."""
    rows = study.lookup
    assert rows is not None
    areas, units = study.tables.areas, rows.index.to_numpy()
    weights = (
        rows[ROW_WEIGHT].fillna(0).to_numpy(float) if ROW_WEIGHT in rows else np.ones(len(rows))
    )
    labels = rows[name].convert_dtypes().astype("string").to_numpy(object, na_value=None)
    pairs = pd.DataFrame({"area": units, "region": labels, "share": row_shares(units, weights)})
    pairs = pairs.groupby(["area", "region"], as_index=False).sum()
    if pairs.empty:
        raise NestcountError(f"The areas file's column {name!r} is empty in this study.")
    regions = _regions(areas, 0, name, pairs.assign(area=areas.levels[0].ids[pairs["area"]]))
    geography = next(each for each in geographies(list(rows)) if name in each)
    names = place_names(rows, geography, regions.ids) if geography[0] == name else None
    if regions.pieces is None:
        return replace(regions, names=names)

    def shapes() -> "GeoSeries":
        return (
            rows[["geometry"]].assign(region=labels).dissolve("region").geometry.rename_axis(name)
        )

    pieces = regions.pieces._replace(weights=np.bincount(units, weights, len(areas)))
    return replace(
        regions, pieces=pieces, names=names, shapes=shapes if "geometry" in rows else None
    )


def _from_lookup(areas: Areas, lookup: Mapping | pd.Series | pd.DataFrame) -> Regions:
    series = as_lookup(lookup, "regions").dropna().astype(str).map(clean)
    series = series.set_axis(respelt(areas, series.index))[series.to_numpy() != ""]
    name = series.name if isinstance(series.name, str) else "region"
    pairs = pd.DataFrame({"area": series.index, "region": series.to_numpy(), "share": 1.0})
    return _regions(areas, level_of(areas, series.index, "regions"), name, pairs)


def _from_correspondence(areas: Areas, file: "AreasFile") -> Regions:
    """Agencies publish these for a whole country, so rows beyond the study are left out."""
    source, target, share = _columns(areas, file)
    pairs = pd.DataFrame({"area": file.rows[source], "region": file.rows[target[0]], "share": 1.0})
    pairs = pairs.dropna(subset="area")
    pairs["area"] = respelt(areas, pd.Index(pairs["area"]))
    known = pd.Index(pairs["area"][_known(areas, pairs["area"])], name=source)
    index = level_of(areas, known if len(known) else pd.Index(pairs["area"]), "regions")
    level = areas.levels[index]
    inside = pairs["area"].isin(level.ids)
    if share is not None:
        pairs.loc[inside, "share"] = _shares(file, share, pairs[inside])
    listed, pairs = pairs, pairs[inside & pairs["region"].notna() & (pairs["share"] > 0)]
    if pairs.empty:
        raise NestcountError(f"{file.name} puts no area of this study in a region.")
    if len(cut := listed["region"][~inside & listed["region"].isin(pairs["region"])]):
        caution(
            f"{file.name}: the regions {some(cut)} also hold ids that are not in this study, such "
            f"as {listed['area'][cut.index[0]]!r}. Only their parts inside it are counted."
        )
    if len(absent := level.ids[~pd.Index(level.ids).isin(listed["area"])]):
        caution(f"{file.name} does not list {level.name} {some(absent)}, which no region counts.")
    regions = _regions(areas, index, target[0], pairs)
    return replace(regions, names=place_names(file.rows, target, regions.ids))


def geographies(columns: Sequence[str]) -> list[list[str]]:
    """Gather the columns, such as LGA_CODE and LGA_NAME, that are about one geography."""
    by_stem: dict[str, list[str]] = {}
    for column in columns:
        stem = re.sub(r"[\W_]", "", _CODE_OR_NAME.sub("", fold(column)))
        by_stem.setdefault(stem, []).append(column)
    return [sorted(each, key=_is_name) for each in by_stem.values()]


def place_names(rows: pd.DataFrame, geography: list[str], ids: NDArray) -> NDArray | None:
    for column in filter(_is_name, geography[1:]):
        names = rows[column].groupby(rows[geography[0]].to_numpy()).first()
        return names.reindex(ids).fillna("").to_numpy(object)
    return None


def _is_name(column: str) -> bool:
    return bool(_NAME.search(fold(column)))


def _known(areas: Areas, ids: pd.Series) -> NDArray:
    known = np.concatenate([level.ids for level in areas.levels[:-1]])
    return respelt(areas, pd.Index(ids)).isin(known)


def _columns(areas: Areas, file: "AreasFile") -> tuple[str, list[str], str | None]:
    """The column of the study's ids, those of the regions, and that of the shares."""
    columns = list(file.rows)
    matches = {name: _known(areas, file.rows[name]).sum() for name in columns}
    named = [name for name in columns[2:] + columns[:2] if _SHARE.search(fold(name))]
    share = next(iter(named), None) if len(columns) > 2 else None
    if share is None and len(columns) == 3 and len(geographies(columns)) == 3:
        share = columns[2]
    if share:
        # Remarks on quality stand on the far side of the shares from the areas.
        before, after = columns[: columns.index(share)], columns[columns.index(share) + 1 :]
        sides = [side for side in (before, after) if len(side) > 1] or [before + after]
        columns = max(sides, key=lambda side: any(matches[name] for name in side))
    found = [[name] for name in columns] if len(columns) == 2 else geographies(columns)
    if len(found) != 2:
        raise NestcountError(
            f"Cannot tell the regions among the columns {some(columns)} of {file.name}. Keep only "
            "the ids of the study's areas, then the regions, then any shares."
        )
    source, target = found
    if not any(matches[name] for name in source) and any(matches[name] for name in target):
        if share and not _sum_to_one(file, share, target[0]):
            raise NestcountError(
                f"{file.name} divides {source[0]} among {target[0]}, and only the second are areas "
                "of this study. Use the correspondence that runs the other way."
            )
        source, target = target, source
    return max(source, key=matches.__getitem__), target, share


def _sum_to_one(file: "AreasFile", share: str, area: str) -> bool:
    sums = file.numbers(share).groupby(file.rows[area]).sum()
    return np.allclose(sums, 100 if _PERCENT.search(fold(share)) else 1, rtol=_ROUNDING)


def _shares(file: "AreasFile", column: str, pairs: pd.DataFrame) -> pd.Series:
    bare = file.rows.loc[pairs.index, [column]].map(lambda x: x.rstrip("% "), na_action="ignore")
    signed = (bare[column].fillna("") != file.rows[column][pairs.index].fillna("")).to_numpy()
    shares = replace(file, rows=bare).numbers(column)
    shares /= np.where(signed | bool(_PERCENT.search(fold(column))), 100, 1)
    shares = shares.where(pairs["region"].notna() | shares.notna(), 0)
    for row in shares.index[~shares.between(0, 1 + _ROUNDING)]:
        raise file.error(
            row, column, "is not a share from 0 to 1. Divide weights by their area's sum of them."
        )
    areas = shares.groupby(pairs["area"])
    total, overlapping = areas.transform("sum"), areas.transform("min") >= _WHOLE
    for row in shares.index[(total > 1 + _ROUNDING) & ~overlapping]:
        raise NestcountError(
            f"{file.name}: the shares of {pairs['area'][row]!r} add up to {total[row]:.3g}. Each "
            "must be the part of that area in a region, and not the part of the region in the area."
        )
    complete = (total > 1) | ((total > 1 - _ROUNDING) & (areas.transform("size") > 1))
    # The last bit of a sum depends on the order of the rows, and would change the random division.
    return (shares / total.where(complete & ~overlapping, 1)).clip(upper=1).round(12)


def _regions(areas: Areas, index: int, name: str, pairs: pd.DataFrame) -> Regions:
    level = areas.levels[index]
    region, ids = pd.factorize(pairs["region"])
    pairs = pairs.assign(number=region, area=pd.Index(level.ids).get_indexer(pairs["area"]))
    entire = pairs.groupby(["area", "number"])["share"].transform("sum") >= _WHOLE
    # Sorted by name, so that the order of the rows does not change how records are divided.
    whole, cut = pairs[entire], pairs[~entire].sort_values(["area", "region"])
    holders = marks(cut["number"].to_numpy(), np.arange(len(cut)), (len(ids), len(cut)))
    return Regions(
        name,
        ids.to_numpy(object),
        index,
        marks(whole["number"].to_numpy(), whole["area"].to_numpy(), (len(ids), len(level))),
        Pieces(cut["area"].to_numpy(), cut["share"].to_numpy(), holders) if len(cut) else None,
    )
