"""What a hidden cell can hold: its mark's range, its law's, or more if it protects another.

An office that hides a small count often hides a second, larger one with the same mark, so that the
first cannot be had by subtraction (complementary suppression).
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from nestcount.noise.scheme import Noise, count_limits, tilings
from nestcount.study.areas import OUTSIDE, Level
from nestcount.study.tables import HIDDEN, Bounds, Tables

# Limits on the share of large counts that are second cells. Any lower, and chains would stick.
_SHARES = 0.02, 0.5
# It is no accident that no sum has just one hidden cell, if both the sums with none and the trend
# from those with three to those with two suggest this many.
_LONE_EXPECTED = 8


class HiddenRanges(NamedTuple):
    """Of one cell, or as arrays `[area, query]` of a level.

    A count from `low` to `high` is always hidden. Any other from `least` to `most` is hidden with
    some `chance`. A cell that is not hidden, or whose blank says nothing, has 0 to infinity.
    """

    least: Any
    most: Any
    low: Any
    high: Any
    chance: Any

    @property
    def limited(self) -> NDArray:
        return (self.low > 0) | np.isfinite(self.high)

    def log_likelihood(self, true: NDArray) -> NDArray:
        chance = np.where((self.low <= true) & (true <= self.high), 1, self.chance)
        with np.errstate(divide="ignore"):
            return np.log(chance * ((self.least <= true) & (true <= self.most)))


def hidden_ranges(tables: Tables, noise: Noise) -> list[HiddenRanges]:
    """For each level. Second cells are allowed for only if the tables show that there are some."""
    ranges, by_law_alone = zip(*_first_ranges(tables, noise), strict=True)
    if not any(cells.any() for cells in by_law_alone):
        return list(ranges)
    chances, zeros = _second_cells(tables, noise, list(ranges), list(by_law_alone))
    return [
        own._replace(
            least=np.where((chance > 0) & zeros, 0, own.least),
            most=np.where(chance > 0, np.inf, own.most),
            chance=chance,
        )
        for own, chance in zip(ranges, chances, strict=True)
    ]


def has_second_cells(tables: Tables, noise: Noise) -> bool:
    return any(own.chance.any() for own in hidden_ranges(tables, noise))


def lasting_blanks(tables: Tables, noise: Noise) -> list[NDArray]:
    """`[level][area, query]`: the hidden cells that the law alone would not hide again."""
    levels = zip(_first_ranges(tables, noise), hidden_ranges(tables, noise), strict=True)
    return [
        (table == HIDDEN) & (~by_law_alone | (own.chance > 0))
        for table, ((_, by_law_alone), own) in zip(tables.values, levels, strict=True)
    ]


def with_ranges_stated(tables: Tables, noise: Noise) -> Tables:
    """Each hidden cell's range as a published bound, so that other cells can be set aside."""
    bounds = []
    for level, own in enumerate(hidden_ranges(tables, noise)):
        area, query = np.nonzero(own.limited & (own.chance == 0))
        if len(area):
            limits = own.low[area, query], own.high[area, query]
            bounds.append(Bounds(level, area, query, *limits, published=True))
    return replace(tables, bounds=(*tables.bounds, *bounds))


def _first_ranges(tables: Tables, noise: Noise) -> Iterator[tuple[HiddenRanges, NDArray]]:
    """Each level's ranges without second cells, and the cells whose range is only the law's."""
    for level, (table, laws) in enumerate(zip(tables.values, noise.laws(tables), strict=True)):
        readings = [table, *(one.values for one in tables.rereadings if one.level == level)]
        hidden = np.any([one == HIDDEN for one in readings], axis=0)
        zero, infinite = (np.broadcast_to(x, table.shape) for x in (0.0, np.inf))
        if not hidden.any():
            yield HiddenRanges(zero, infinite, zero, infinite, zero), hidden
            continue
        shown = np.any(np.isfinite(readings), axis=0)
        by_law_alone = hidden & ~shown & [bool(law.hides) for law in laws]
        low = np.where(by_law_alone, [law.hides.start for law in laws], zero)
        high = np.where(by_law_alone, [law.hides.stop - 1 for law in laws], infinite)
        if (below := np.array([law.sensitive_below for law in laws])).any():
            small = hidden & _beside_shown_cells(tables, shown) & (below > 0)
            high = np.where(small, below - 1, high)
        least, most, marked = zero.copy(), infinite.copy(), np.zeros(table.shape, dtype=bool)
        for marks in (one for one in tables.bounds if one.published and one.level == level):
            marks.impose(least, most)
            marked[marks.area, marks.query] = hidden[marks.area, marks.query]
        # `<5` under a law that hides 1 to 4 is that law's blank, and so is not 0.
        low = np.where(marked, np.maximum(least, low * (most == high)), low)
        high, by_law_alone = np.where(marked, most, high), by_law_alone & ~marked
        yield HiddenRanges(low, high, low, high, zero), by_law_alone


def _beside_shown_cells(tables: Tables, shown: NDArray) -> NDArray:
    """Whether the row shows another cell that is as detailed, and so was not hidden whole."""
    members, beside = tables.queries.members, np.zeros(shown.shape, dtype=bool)
    sizes = members.sum(axis=1)
    for size in np.unique(sizes):
        detailed = shown & (sizes <= size)
        overlaps = (members.multiply((sizes == size)[:, None]) @ members.T).astype(bool)
        beside |= (sizes == size) & (detailed.sum(axis=1)[:, None] > (detailed * 1) @ overlaps.T)
    return beside


class _Cells(NamedTuple):
    """`[area, query]` of cells, or of sums of them, if no cell is a second one.

    `suspects` counts the cells that might be, and `if_large` is the least that it would hold
    if they were.
    """

    least: NDArray
    most: NDArray
    hidden: NDArray
    suspects: NDArray
    if_large: NDArray
    absent: NDArray
    positive: NDArray


def _second_cells(
    tables: Tables, noise: Noise, ranges: list[HiddenRanges], by_law_alone: list[NDArray]
) -> tuple[list[NDArray], bool]:
    """Each cell's chance of being hidden if it is large, and whether a 0 may be hidden too.

    Second cells show in two ways. A sum leaves its hidden cells more than the law hides. Or, along
    some kind of sum, hidden cells come in pairs and never alone. The chance is then the share of
    large cells that seem to be hidden, but higher for a cell whose showing would leave another
    alone. There it is 1 if the sum has no room for two large counts. Otherwise it is midway, on the
    log scale, since a likelihood of single cells cannot say that one of the two must be small.
    """
    in_column = sum((table == HIDDEN).sum(axis=0) for table in tables.values)
    suspects, cells = [], []
    for table, laws, own, alone in zip(
        tables.values, noise.laws(tables), ranges, by_law_alone, strict=True
    ):
        hidden = table == HIDDEN
        # With no other blank in its row or column, a cell has nothing to protect.
        suspects.append(alone & (hidden.sum(axis=1)[:, None] + in_column > 2))
        least, most = count_limits(table, laws)
        if_large = np.select([suspects[-1], np.isfinite(table)], [own.high + 1, table], own.low)
        limits = np.maximum(least, own.low), np.minimum(most, own.high)
        cells.append(_Cells(*limits, hidden, suspects[-1], if_large, np.isnan(table), table > 0))

    seconds, zeros = 0, False
    in_pairs, in_tight_pairs = ([np.zeros(x.shape) for x in tables.values] for _ in range(2))
    for below, above, up, parts, wholes, inside in _sums(tables):
        part = _Cells(*(up @ field[:, parts] @ inside for field in cells[below]))
        whole = _Cells(*(field[:, wholes] for field in cells[above]))
        short, over = part.most < whole.least, part.least > whole.most
        large = (short & (part.suspects > 0)) | (over & whole.suspects)
        zero = over & ~whole.suspects & (part.suspects > 0)
        hidden = np.where(part.absent == 0, part.hidden + whole.hidden, -1)
        # Only a sum that shows some count had a second cell to choose.
        if not (hidden[part.positive > 0] == 1).any():
            pairs = (hidden == 2) & (part.suspects > 0)
            tight = pairs & ((part.if_large > whole.most) | (part.suspects == 1))
            in_pairs[below][:, parts] += up.T @ pairs @ inside.T
            in_tight_pairs[below][:, parts] += up.T @ tight @ inside.T
            trend = pairs[part.positive > 0].sum() ** 2 / ((hidden == 3).sum() + 1)
            # Two columns may simply be always small. That mistake costs little under a total.
            intact = (hidden == 0).sum() * (1 if whole.absent.all() else _LONE_EXPECTED)
            large |= pairs & (min(trend, intact) >= _LONE_EXPECTED)
        seconds, zeros = max(seconds, int((large | zero).sum())), zeros or bool(zero.any())
    share = np.clip(seconds / (seconds + sum(x.positive.sum() for x in cells) + 1), *_SHARES)
    return [
        own * bool(seconds) * np.select([tight > 0, paired > 0], [1, share**0.5], share)
        for own, paired, tight in zip(suspects, in_pairs, in_tight_pairs, strict=True)
    ], zeros


class _Sums(NamedTuple):
    """`up @ x[below][:, parts] @ inside` equals `x[above][:, wholes]`, for true counts `x`."""

    below: int
    above: int
    up: sparse.csr_array
    parts: NDArray
    wholes: NDArray
    inside: sparse.csr_array


def _sums(tables: Tables) -> Iterator[_Sums]:
    """Each way in which cells add up to others: along rows, from level to level, or both."""
    levels, published = tables.areas.levels, [~np.isnan(x).all(axis=0) for x in tables.values]
    used = [number for number, columns in enumerate(published) if columns.any()]
    ups = {(a, b): _holding(levels[a], levels[b]) for a, b in product(used, used)}
    for parts, wholes, inside in tilings(tables.queries.members):
        for (below, above), up in ups.items():
            itself = below == above and wholes[0] in parts
            if up is not None and published[below][parts].any() and not itself:
                yield _Sums(below, above, up, parts, wholes, inside)


def _holding(below: Level, above: Level) -> sparse.csr_array | None:
    """`[area above, area below]`, if the first are made of whole areas of the second."""
    holders = below.within(above)
    if holders is None or (above.of_finest[below.of_finest == OUTSIDE] != OUTSIDE).any():
        return None
    return Level(above.name, above.ids, holders).members
