"""The ground that a study covers, its spine of nested levels, and the units that all cut."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.geography import placement
from nestcount.assembly.geography.areas_file import AreasFile
from nestcount.assembly.geography.gazetteer import Gazetteer, Placed
from nestcount.readers.standards import NESTED
from nestcount.readers.words import counted, some
from nestcount.study.errors import NestcountError
from nestcount.study.queries import Queries

NEARLY_ALL = 0.9
LEVEL_JOIN = " \N{MULTIPLICATION SIGN} "
ID_JOIN = " | "


class Hierarchy(NamedTuple):
    """Ids for each row of the areas file: the units and the spine above them, and all the rest.

    `cutting` names the levels that make the units. If there are several, the units are pieces.
    """

    nesting: pd.DataFrame
    crossing: pd.DataFrame
    cutting: Sequence[str] = ()

    @property
    def in_pieces(self) -> bool:
        return len(self.cutting) > 1

    @property
    def units(self) -> pd.Series:
        return self.nesting.iloc[:, 0]


class Layout(NamedTuple):
    """Where the tables lie. `partial[level]` holds the areas that reach outside the study, whose
    published rows are no sums of its units. `split_by` is the level that cuts it into parts."""

    file: AreasFile | None
    gazetteer: Gazetteer
    placed: list[Placed]
    hierarchy: Hierarchy
    partial: dict[str, set[str]]
    split_by: str | None


def lay_out(
    tables: Sequence[AreaTable],
    queries: Queries,
    file: AreasFile | None,
    gazetteer: Gazetteer | None,
    split_by: str | None,
    notes: list[str],
) -> Layout:
    tables = sorted(tables, key=_content)
    tables = [x for table in tables for x in placement.by_boundaries(table, queries, gazetteer)]
    if file and gazetteer:
        file, gazetteer = placement.with_finer_areas(file, gazetteer, tables, notes)
    gazetteer, placed = placement.place_tables(tables, gazetteer, notes)
    if split_by:
        gazetteer, split_by = placement.with_split_level(gazetteer, split_by)
    rows = study_rows(gazetteer, file, placed, split_by, notes)
    notes.insert(0, placement.describe_levels(placed, rows.columns))
    outside = ~gazetteer.rows.index.isin(rows.index)
    partial = {x: set(gazetteer.ids(x)[outside].dropna()) & set(rows[x]) for x in rows}
    return Layout(file, gazetteer, placed, arrange(rows, split_by, notes), partial, split_by)


def study_rows(
    gazetteer: Gazetteer,
    file: AreasFile | None,
    placed: Sequence[Placed],
    split_level: str | None,
    notes: list[str],
) -> pd.DataFrame:
    """The gazetteer's rows in the study, as a column of ids per geography, finest first.

    The study holds the areas of the finest tables, and the whole of every larger published area
    that they nest in. If that is nearly all the ground that the tables cover, the rest was more
    likely dropped as all-zero rows than left out on purpose, and is kept too.
    """
    levels = [level for level in gazetteer.levels if any(part.level == level for part in placed)]
    ids = pd.DataFrame({level: gazetteer.ids(level) for level in levels})
    listed = {level: pd.concat(p.ids for p in placed if p.level == level).dropna() for level in ids}
    published = pd.DataFrame({level: ids[level].isin(listed[level]) for level in ids})
    ground = published.any(axis=1)
    finest = _finest_first(ids[ground])[0]
    # A finest area is in the study whole or not at all.
    ground = ground.groupby(ids[finest]).transform("all").reindex(ids.index).eq(True)
    inside = published[finest].copy()
    skipping = ids[finest].isna() & _speaks_of(file, gazetteer.levels[finest])
    for level in ids:
        if lies_within(ids[ids[finest].isin(ids.loc[published[level], finest])], finest, level):
            seeded = ids[level].isin(ids.loc[published[finest], level])
            undivided = skipping.groupby(ids[level]).transform("all").eq(True)
            inside |= published[level] & (seeded | undivided) & (ids[finest].notna() | skipping)
    inside = inside | ground if inside.sum() >= NEARLY_ALL * (inside | ground).sum() else inside
    if not inside.all():
        notes.append(
            f"The study uses {inside.sum():,} of the {len(ids):,} rows of {gazetteer.name}. "
            f"The others lie outside the ground of the {finest} tables."
        )
    extra = [split_level] if split_level else []
    if file is None and set(levels).isdisjoint(NESTED):
        extra += [
            x for part in placed for x in placement.parent_levels(part.table, gazetteer).values()
        ]
    rows = ids.assign(**{level: gazetteer.ids(level) for level in extra})[inside]
    rows = rows[_finest_first(rows)]
    require_nested(gazetteer.name, rows[[x for x in NESTED if x in rows]].dropna())
    return rows


def require_nested(name: str, ids: pd.DataFrame) -> None:
    """`ids` has a column per level, finest first, and is indexed by row number in the file."""
    for level in ids:
        for row in ids.index[ids[level].isna()]:
            raise NestcountError(f"{name}, row {row}: the area has no {level} id.")
    for child, parent in pairwise(ids.columns):
        pairs = ids[[child, parent]].drop_duplicates()
        for row, area in pairs.loc[pairs[child].duplicated(), child].items():
            raise NestcountError(
                f"{name}, row {row}: the levels do not nest. {child} {area!r} lies in more than "
                f"one {parent}: {some(pairs.loc[pairs[child] == area, parent])}."
            )


def arrange(ids: pd.DataFrame, through: str | None, notes: list[str]) -> Hierarchy:
    """`ids` has a column per geography, roughly finest first. The spine passes `through` one."""
    distinct = ids.drop_duplicates()
    chain = longest_chain(distinct, through)
    nesting, crossing = _with_skips_filled(ids[chain], notes), ids.drop(columns=chain)
    pieces = pd.concat([nesting.iloc[:, :1], crossing], axis=1).loc[distinct.index]
    cutting = list(pieces.columns)
    for level in crossing.columns[::-1]:
        others = [each for each in cutting if each != level]
        if len(pieces[others].drop_duplicates()) == len(pieces[cutting].drop_duplicates()):
            cutting = others
    if cutting[1:]:
        units = nesting[cutting[0]]
        for level in cutting[1:]:
            units = units + ID_JOIN + ids[level].fillna(f"no {level}")
        nesting.insert(0, LEVEL_JOIN.join(cutting), units)
        split = units.groupby(nesting[cutting[0]]).nunique() > 1
        notes.append(
            f"{' and '.join(cutting[1:])} areas split {split.sum():,} of the "
            f"{counted(len(split), f'{cutting[0]} area')}. The units are the "
            f"{units.nunique():,} pieces, at a level called {nesting.columns[0]}."
        )
    return Hierarchy(nesting, crossing, cutting)


def lies_within(ids: pd.DataFrame, fine: str, coarse: str) -> bool:
    """Whether each area of one level is in a single area of another, or wholly outside it."""
    if fine == coarse:
        return True
    pairs = ids[[fine, coarse]].dropna(subset=fine).drop_duplicates()
    return pairs[fine].is_unique


def longest_chain(ids: pd.DataFrame, through: str | None = None) -> list[str]:
    """Nested levels, finest first, of which the last covers every row. Ties go to more areas."""
    levels = sorted(ids, key=lambda level: ids[level].notna().all())
    within = {pair for pair in permutations(levels, 2) if lies_within(ids, *pair)}
    # Levels that divide the ground alike keep their order.
    within -= {(b, a) for a, b in within if levels.index(a) < levels.index(b)}
    sizes = {level: ids[level].nunique() for level in levels}

    def chains(upper: list[str]) -> Iterator[list[str]]:
        yield upper
        for level in levels:
            if all((level, above) in within for above in upper):
                yield from chains([level, *upper])

    tops = [level for level in levels if ids[level].notna().all()]
    if not tops:
        # No one level covers the study, so the finest takes the rest as one more area.
        tops = [through or max(levels, key=sizes.__getitem__)]
    usable = (x for top in tops for x in chains([top]) if through is None or through in x)
    best = max(usable, key=lambda x: (len(x), sum(map(sizes.__getitem__, x))), default=None)
    if best is None:
        raise NestcountError(f"Some areas have no {through}, so the study cannot be split by it.")
    return best


def _speaks_of(file: AreasFile | None, columns: list[str]) -> bool | NDArray:
    """Whether a blank in these columns means "none here", and not "absent from that file"."""
    origins = [x for column in columns for x in file.origins.get(column, ())] if file else []
    if file is None or not origins:
        return True
    return file.rows.index.isin(pd.concat(origin.rows for origin in origins).index)


def _finest_first(ids: pd.DataFrame) -> list[str]:
    if set(ids) <= set(NESTED):
        return sorted(ids, key=NESTED.index)
    return sorted(ids, key=lambda level: -ids[level].nunique())


def _with_skips_filled(ids: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Where a branch skips a level, the rest of the area above stands in at that level."""
    ids, above = ids.copy(), pd.Series("the study", ids.index, dtype=object)
    for level in ids.columns[::-1]:
        if (skipped := ids[level].isna()).any():
            whole = skipped.groupby(above).transform("all") & ~above.isin(ids[level])
            stand_ins = np.where(whole, above, "rest of " + above)
            ids[level] = ids[level].mask(skipped, stand_ins).astype(object)
            added = ids.loc[skipped, level].unique()
            notes.append(
                f"Some areas have no {level}. At that level they form "
                f"{counted(len(added), 'area')} of their own ({some(added)})."
            )
        above = ids[level]
    return ids


def _content(table: AreaTable) -> tuple:
    """An order of the tables that does not depend on the order of the files."""
    return -len(table.labels), table.header, table.labels, table.values.to_numpy(float).tobytes()
