"""Flows as an ordinary table with one category, whose units are the pairs worth listing.

Most pairs of places lie in cells published as 0. They can be left unlisted if the law makes them
empty, or if it has no hard limits, so that the listed pairs alone can satisfy every table.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.noise.law import Law
from nestcount.noise.scheme import Noise
from nestcount.study.areas import OUTSIDE, REGION, Areas, Level
from nestcount.study.errors import NestcountError
from nestcount.study.flows import Block, FlowTables, Sheet, find
from nestcount.study.queries import Queries
from nestcount.study.tables import Bounds, Tables

MOST_LISTED = 25_000_000
# Under noise of less variance, counts move only in cycles, which need every pair to be listed.
_LEAST_VARIANCE = 0.5


@dataclass(frozen=True, eq=False)
class Cells:
    """The ids of a level of listed pairs: some cells of a block, named only when asked."""

    block: Block
    numbers: NDArray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, place: int) -> str:
        return self.block.describe(self.numbers[place])


class ListedPairs(NamedTuple):
    """`tables` has a unit for each of `pairs`, and a level for each of `sheets`.

    A level that only the bounds or the form of a table need has the sheet None. Every unlisted
    pair lies in a 0 of `base`, and may hold someone if `open`.
    """

    pairs: NDArray
    tables: Tables
    noise: Noise
    sheets: list[Sheet | None]
    base: Sheet | None
    open: bool

    @property
    def cells(self) -> list[Cells]:
        """Those of each level but the whole study."""
        return cast(list[Cells], [level.ids for level in self.tables.areas.levels[:-1]])


def sheet_laws(flows: FlowTables, noise: Noise) -> list[Law]:
    laws = noise.laws(flows)
    return [laws[sheet.block.levels[0]][sheet.block.levels[1]] for sheet in flows.sheets]


def list_pairs(flows: FlowTables, noise: Noise) -> ListedPairs:
    """`noise` is by levels of origins and destinations. That returned is by the listed levels."""
    sheets, laws = list(flows.sheets), sheet_laws(flows, noise)
    overrides: Any = {
        (sheet.block.name, None): law
        for sheet, law in zip(sheets, laws, strict=True)
        if law is not noise.default
    }
    bases = [sheet for sheet, law in zip(sheets, laws, strict=True) if _zero_is_empty(law)]
    is_open = not bases and all(_is_loose(law, noise.learn) for law in laws)
    if is_open:
        bases = sheets = list(_without_repeats(sheets, laws))
    base = min(bases, key=_outside_zeros, default=None)
    bounds = list(_bounds_by_block(flows))
    pairs = _pairs_to_list(flows, base, sheets, bounds)

    levels: list[tuple[Block, Sheet | None]] = [(sheet.block, sheet) for sheet in sheets]
    for block in [flows.block(), *(block for block, _ in bounds)]:
        if all(block.levels != other.levels for other, _ in levels):
            levels.append((block, None))
    levels.sort(key=lambda level: level[0].levels)
    tables = _as_table(pairs, levels, bounds)
    noise = replace(noise, overrides=overrides).for_tables(tables)
    return ListedPairs(pairs, tables, noise, [*(x for _, x in levels), None], base, is_open)


def require_room(pairs: int) -> None:
    if pairs > MOST_LISTED:
        raise NestcountError(
            f"Under this noise law, {pairs:,} pairs of places must be fitted one by one, and a fit "
            f"can take {MOST_LISTED:,}. Choose a region with --where, or larger areas."
        )


def _zero_is_empty(law: Law) -> bool:
    return bool(np.isneginf(law.log_pmf(0, np.arange(1, law.reach + 2))).all())


def _is_loose(law: Law, learned: bool) -> bool:
    """A keyed law that shows small counts reads zeros within zeros once: see `as_evidence`."""
    zeros_count = learned or not law.keyed or law.forbidden > 0
    return bool(np.isfinite(law.tail_slope)) and law.variance >= _LEAST_VARIANCE and zeros_count


def _outside_zeros(sheet: Sheet) -> int:
    """How many pairs of places lie in no 0 of this table."""
    block = sheet.block
    heights, widths = (np.diff(level.members.indptr).astype(np.int64) for level in block.ends)
    row, column = np.divmod(sheet.cells, block.shape[1])
    zeros = heights[sheet.rows].sum() * widths[sheet.columns].sum() - heights[row] @ widths[column]
    return len(block.origins.of_finest) * len(block.destinations.of_finest) - int(zeros)


def _pairs_to_list(
    flows: FlowTables, base: Sheet | None, sheets: list[Sheet], bounds: list[tuple[Block, Bounds]]
) -> NDArray:
    """Those outside the zeros of `base`, those under bounds, and all in a cell that has none."""
    height, width = flows.block().shape
    require_room(_outside_zeros(base) if base else height * width)
    if base is None:
        return np.arange(height * width)
    rows = base.block.origins.at_units(base.rows)
    columns = base.block.destinations.at_units(base.columns)
    parts = [
        np.add.outer(np.flatnonzero(~rows) * width, np.arange(width)).ravel(),
        np.add.outer(np.flatnonzero(rows) * width, np.flatnonzero(~columns)).ravel(),
        base.block.pairs_in(base.cells),
    ]
    outside_zeros = np.concatenate(parts)
    parts += [block.pairs_in(own.area) for block, own in bounds]
    for sheet in sheets:
        stated = sheet.cells[~np.isnan(sheet.values)]
        bare = np.setdiff1d(stated, sheet.block.cells_of(outside_zeros))
        # A table of nothing but zeros still needs a unit, to be a level.
        parts.append(sheet.block.pairs_in(bare if len(stated) else _first_zero(sheet)))
    return np.unique(np.concatenate(parts))


def _first_zero(sheet: Sheet) -> NDArray:
    return np.flatnonzero(sheet.dense() == 0)[:1]


def _without_repeats(sheets: list[Sheet], laws: list[Law]) -> Iterator[Sheet]:
    """Under a keyed law, cells with the same places and the same value are one reading."""
    for number, (sheet, law) in enumerate(zip(sheets, laws, strict=True)):
        alike = [x for x, own in zip(sheets[:number], laws, strict=False) if own is law]
        if law.keyed and alike:
            table = sheet.dense()
            for earlier in alike:
                rows, their_rows = earlier.block.origins.same_as(sheet.block.origins.members)
                columns, theirs = earlier.block.destinations.same_as(
                    sheet.block.destinations.members
                )
                there = earlier.at(np.add.outer(their_rows * len(earlier.columns), theirs))
                here = table[np.ix_(rows, columns)]
                table[np.ix_(rows, columns)] = np.where(here == there, np.nan, here)
            sheet = Sheet.of(sheet.block, table)
        if sheet.size:
            yield sheet


def _bounds_by_block(flows: FlowTables) -> Iterator[tuple[Block, Bounds]]:
    """Here the `area` of a bound is its cell of the block."""
    firsts = flows.first_queries
    for bounds in flows.bounds:
        levels = np.searchsorted(firsts, bounds.query, side="right") - 1
        for level in np.unique(levels).tolist():
            block, own = flows.block(bounds.level, level), levels == level
            column = bounds.query[own] - firsts[level]
            yield (
                block,
                bounds._replace(
                    area=bounds.area[own].astype(np.int64) * block.shape[1] + column,
                    query=np.zeros_like(column),
                    at_least=bounds.at_least[own],
                    at_most=bounds.at_most[own],
                ),
            )


def _as_table(
    pairs: NDArray, blocks: list[tuple[Block, Sheet | None]], bounds: list[tuple[Block, Bounds]]
) -> Tables:
    levels, values = [], []
    for block, sheet in blocks:
        holders = block.cells_of(pairs)
        cells = np.unique(holders[holders != OUTSIDE])
        ids: Any = Cells(block, cells)
        levels.append(Level(block.name, ids, find(cells, holders).astype(np.int32)))
        values.append(np.full((len(cells), 2), np.nan))
        if sheet is not None:
            values[-1][:, 0] = sheet.at(cells)
    placed = []
    for block, own in bounds:
        level = [other.levels for other, _ in blocks].index(block.levels)
        numbers = cast(Cells, levels[level].ids).numbers
        placed.append(own._replace(level=level, area=find(numbers, own.area)))
    root = Level(REGION, np.array(["Total"], object), np.zeros(len(pairs), np.int32))
    areas = Areas((*levels, root), pd.DataFrame(index=range(len(pairs))))
    blank = np.full((1, 2), np.nan)
    return Tables(areas, Queries.of(["trips"]), (*values, blank), bounds=tuple(placed))
