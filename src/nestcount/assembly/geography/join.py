"""Several areas files as one, joined on the ids that they share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nestcount.assembly.geography.areas_file import (
    AreasFile,
    Origin,
    read_areas,
    weighed,
    weighed_by,
)
from nestcount.readers.headings import are_rivals, is_measure, rival_editions, spelling
from nestcount.readers.words import counted, fold, some
from nestcount.study.errors import NestcountError

if TYPE_CHECKING:
    from geopandas import GeoSeries

MOST_ROWS = 20_000_000
# Shorter ids, such as 1, 2, 3, are alike in unrelated columns.
_TELLING_LENGTH = 4

Keys = list[tuple[str, str]]


def read_all_areas(
    sources: Sequence[Path | pd.DataFrame],
    where: Mapping[str, str] | None,
    weight: str | None,
    notes: list[str],
) -> AreasFile | None:
    """A row for each piece of ground that the files tell apart, or None if there are no files."""
    where = {column: str(value) for column, value in (where or {}).items()}
    if not sources:
        if weight:
            raise NestcountError(f"The weight {weight!r} needs an areas file (--areas).")
        return None
    names = [f"Areas frame {n + 1}" if sources[1:] else "" for n in range(len(sources))]
    files = [read_areas(source, where, name) for source, name in zip(sources, names, strict=True)]
    # The most detailed file leads, so that the order in which they were given does not matter.
    files = sorted(_stacked(files), key=lambda file: (-len(file.rows), list(file.rows)))
    if weight:
        files = [weighed_by(file, weight) if file.find(weight) else file for file in files]
    else:
        files = list(map(weighed, files))
    rivals = {year for file in files for year in rival_editions(file.rows)}
    joined = files.pop(0)
    while files:
        keyed = ((file, _keys(joined, file, rivals)) for file in files)
        file, keys = next((each for each in keyed if each[1]), (files[0], []))
        if not keys:
            raise NestcountError(
                f"{file.name} ({some(file.rows)}) shares no ids with {joined.name} "
                f"({some(joined.rows)}). Each areas file needs a column of ids that another has "
                "too, for the same region and year. Check that no ids have lost leading zeros."
            )
        joined = join_files(joined, file, keys, notes)
        files.remove(file)
    if weight:
        joined.column(weight)
    return joined.select(where)


def _stacked(files: list[AreasFile]) -> list[AreasFile]:
    """Files with the same columns describe different ground, and go one under another."""
    kinds: dict[frozenset[str], AreasFile] = {}
    for file in files:
        kind = frozenset(map(spelling, file.rows))
        if first := kinds.get(kind):
            rows = file.rows.rename(columns=first.column)
            seen = pd.MultiIndex.from_frame(first.rows.fillna(""))
            new = ~pd.MultiIndex.from_frame(rows[first.rows.columns].fillna("")).isin(seen)
            rows = pd.concat([first.rows, rows[new]], ignore_index=True)
            above = pd.Series(first.rows.index)
            below = pd.Series(file.rows.index[new], rows.index[len(above) :])
            origins = [Origin(first, above), Origin(file, below)]
            file = AreasFile(
                f"{first.name} + {file.name}",
                rows,
                _shapes_from(origins),
                first.layer,
                first.decimal_comma or file.decimal_comma,
                origins=dict.fromkeys(rows, origins),
            )
        kinds[kind] = file
    return list(kinds.values())


def _keys(left: AreasFile, right: AreasFile, rivals: set[str]) -> Keys:
    """The finest ids in common, and any others that say which rows of a split area match."""
    mine, theirs, shared = _ids(left), _ids(right), {}
    for a, ours in mine.items():
        for b, others in theirs.items():
            both, alike = ours & others, spelling(a) == spelling(b)
            most = 2 * len(both) > min(len(ours), len(others))
            if most and (alike or _telling(both)) and not are_rivals(a, b, rivals):
                shared[a, b] = len(both), alike
    keys = sorted(shared, key=shared.__getitem__, reverse=True)
    chosen = keys[:1]
    for key in keys[1:]:
        split = _index(left, chosen, 0).has_duplicates and _index(right, chosen, 1).has_duplicates
        new = not any(key[0] == a or key[1] == b for a, b in chosen)
        # A suburb may share its name with the area that holds most of it, yet be another geography.
        sides = (0,) if shared[key][1] else (0, 1)
        more = [*chosen, key]
        lost = (_matched(left, right, chosen, x) - _matched(left, right, more, x) for x in sides)
        if split and new and not any(lost):
            chosen.append(key)
    return chosen


def _ids(file: AreasFile) -> dict[str, set[str]]:
    columns = [c for c in file.rows if not is_measure(c) and c != file.weighed_by]
    return {column: set(map(fold, file.rows[column].dropna().unique())) for column in columns}


def _telling(ids: set[str]) -> bool:
    return all(len(each) >= _TELLING_LENGTH or not each.isdigit() for each in ids)


def _index(file: AreasFile, keys: Keys, side: int) -> pd.MultiIndex:
    """The rows' keys, in which a blank matches nothing."""
    columns = [file.rows[key[side]].fillna(f"{side}\0").map(fold) for key in keys]
    return pd.MultiIndex.from_arrays(columns)


def _matched(left: AreasFile, right: AreasFile, keys: Keys, side: int) -> int:
    """How many rows of one side have a match on the other."""
    both = _index(left, keys, 0), _index(right, keys, 1)
    return int(both[side].isin(both[1 - side]).sum())


def join_files(left: AreasFile, right: AreasFile, keys: Keys, notes: list[str]) -> AreasFile:
    """Rows that only one file has are kept, since they show where an area leaves the study."""
    key, distinct = _index(left, keys, 0).append(_index(right, keys, 1)).factorize()
    own = np.split(key, [len(left.rows)])
    sizes = [np.bincount(each, minlength=len(distinct)) for each in own]
    if sizes[0] @ sizes[1] > MOST_ROWS:
        raise NestcountError(
            f"{left.name} and {right.name} share only {keys[0][0]!r}, which is too coarse to "
            "join them on. Give both a column of finer ids."
        )
    pairs = pd.merge(
        pd.DataFrame({"key": own[0], 0: left.rows.index}),
        pd.DataFrame({"key": own[1], 1: right.rows.index}),
        how="outer",
    )
    sides = [Origin(file, pairs[n].dropna().astype(int)) for n, file in enumerate((left, right))]
    rows, others = (_spread(side, side.file.rows, pairs.index) for side in sides)
    origins = dict.fromkeys(rows, sides[:1])
    twins = {b: a for a, b in keys}
    for column, values in others.items():
        twin = twins.get(column) or left.find(column) or column
        origins[twin] = [*origins.get(twin, []), sides[1]]
        both = twin in rows and not is_measure(twin) and column not in twins
        if both and (clashes := (values.notna() & (values != rows[twin].fillna(values))).sum()):
            notes.append(
                f"{left.name} and {right.name} differ on {twin!r} in {counted(clashes, 'row')}. "
                "The more detailed file is used."
            )
        rows[twin] = rows[twin].fillna(values) if twin in rows else values
        if not left.find(column) and column in twins:
            # The key goes by either file's name for it.
            rows[column], origins[column] = rows[twin], origins[twin]
    notes.append(f"{right.name} is joined to the other areas on {some(twins)}.")
    if (sizes[0] > 1) @ (sizes[1] > 1):
        notes.append(
            f"Some {keys[0][1]!r} areas are split both in {right.name} and in {left.name}. Each "
            "piece in one file is taken to meet every piece in the other."
        )
    drawn = max(sides, key=lambda side: len(side.file.rows) * bool(side.file.shapes))
    return AreasFile(
        f"{left.name} + {right.name}",
        rows,
        _shapes_from([drawn]),
        f"{drawn.file.layer} {Path(drawn.file.name).name}",
        weights=_joint_weights(sides, own, pairs.index),
        weighed_by=left.weighed_by or right.weighed_by,
        origins=origins,
    )


def _spread(origin: Origin, values: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    return values.loc[origin.rows].set_axis(origin.rows.index).reindex(rows)


def _joint_weights(sides: list[Origin], keys: list[np.ndarray], rows: pd.Index) -> pd.Series:
    """One file gives each row's size, and the other the parts into which it divides."""
    spread = []
    for side, key in zip(sides, keys, strict=True):
        size = side.file.sizes()
        groups = size.groupby(key)
        part = (size / groups.transform("sum")).fillna(1 / groups.transform("size"))
        spread.append(_spread(side, pd.DataFrame({"size": size, "part": part}), rows))
    rank = [(bool(side.file.weighed_by), len(side.file.rows)) for side in sides]
    sizing, dividing = spread if rank[0] >= rank[1] else spread[::-1]
    alone = dividing["size"] if rank[0][0] == rank[1][0] else np.nan
    return (sizing["size"] * dividing["part"].fillna(1)).fillna(alone)


def _shapes_from(origins: list[Origin]) -> "Callable[[pd.Index], GeoSeries] | None":
    loaders = [(origin.file.shapes, origin.rows) for origin in origins if origin.file.shapes]

    def shapes(rows: pd.Index) -> "GeoSeries":
        from geopandas import GeoSeries

        parts: list[GeoSeries] = []
        for load, source in loaders:
            if len(wanted := source[source.index.isin(rows)]):
                part = load(pd.Index(wanted.unique())).loc[wanted].set_axis(wanted.index)
                parts.append(part.to_crs(parts[0].crs) if parts and part.crs else part)
        return pd.concat(parts).reindex(rows) if parts else GeoSeries([None] * len(rows), rows)

    return shapes if loaders else None
