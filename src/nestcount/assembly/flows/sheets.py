"""A sheet for each list's pairs and for each kind of total, and which are sums of others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.assembly.checks.readings import IF_EXACT, NO_EVIDENCE, added_after_noise
from nestcount.assembly.checks.sums import BEYOND_NOISE, FAR_BEYOND_NOISE, Gap, Spans, laws_in
from nestcount.assembly.flows.places import Axis, Side
from nestcount.noise.law import Law
from nestcount.noise.listed_pairs import require_room
from nestcount.noise.scheme import Noise
from nestcount.readers.export import IMPOSSIBLE
from nestcount.readers.flows import MARGIN, FlowList
from nestcount.readers.words import matches
from nestcount.study.areas import OUTSIDE, REGION, Level
from nestcount.study.errors import NestcountError
from nestcount.study.flows import SIDES, Block, FlowTables, Sheet, find
from nestcount.study.queries import TOTAL
from nestcount.study.tables import HIDDEN, Bounds

# Each is keyed by the number of its list, and by which of the list's ends it adds up.
Sheets = dict[tuple[int, tuple[int, ...]], Sheet]
# Tables that clash in more of their cells than this are not about the same trips.
TOLERATED_SHARE = 0.01
# The log odds at which a place that adds up the others is taken for their total.
_SHOWN = np.log(1e6)


class _End(NamedTuple):
    """One side of a sheet: its level, each cell's area there or -1, and the areas listed."""

    level: int
    of_cell: NDArray
    listed: NDArray


def fill_sheets(
    lists: Sequence[FlowList],
    sides: Sequence[Side],
    drop: Sequence[str],
    law: Law,
    notes: list[str],
) -> tuple[FlowTables, Sheets, list[Bounds]]:
    """Blank tables between the sides, the sheets, and the ranges of their hidden cells."""
    tables, sheets, marks = FlowTables.between(*(side.areas for side in sides)), {}, []
    for (number, flows), summed in product(enumerate(lists), np.ndindex(2, 2)):
        ends = [_end(flows, n, sides[n].axes[number], summed[n], drop) for n in range(2)]
        block = tables.block(*(end.level for end in ends))
        own = np.flatnonzero((ends[0].of_cell >= 0) & (ends[1].of_cell >= 0))
        cells = ends[0].of_cell[own] * block.shape[1] + ends[1].of_cell[own]
        own, cells = own[np.argsort(cells)], np.sort(cells)
        # A pair that is left out is 0, but a total is unknown.
        listed = (end.of_cell[own] if any(summed) else end.listed for end in ends)
        rows, columns = (np.isin(range(n), x) for n, x in zip(block.shape, listed, strict=True))
        sheet = Sheet(block, rows, columns, cells, flows.counts[own])
        if not sheet.size or not (flows.has_pairs or any(summed)):
            continue
        ranges = _ranges(
            sheet, None if flows.export.ranges is None else flows.export.ranges[own], law
        )
        if not any(summed) and (most := _most_if_omitted(flows, law)) and sheet.size > len(cells):
            notes.append(f"{flows.name}: the pairs that it leaves out are taken as 0 to {most}.")
            sheet, ranges = _with_omitted_hidden(sheet, ranges, most)
        if (marked := ~np.isnan(ranges[:, 0])).any():
            row, column = np.divmod(sheet.cells[marked], block.shape[1])
            queries = tables.first_queries[block.levels[1]] + column
            least, most = ranges[marked].T
            marks.append(Bounds(block.levels[0], row, queries, least, most, published=True))
        kept, values = sheet.values != 0, np.where(sheet.values == IMPOSSIBLE, np.nan, sheet.values)
        sheets[number, summed] = sheet._replace(cells=sheet.cells[kept], values=values[kept])
    if not sheets:
        raise NestcountError("No published flow is left in the study. Check --where and --drop.")
    return tables, sheets, marks


def joined(sheets: Iterable[Sheet]) -> tuple[Sheet, ...]:
    """Finest first. The parts of a table that came in several files become one."""
    whole: list[Sheet] = []
    for sheet in sorted(sheets, key=lambda sheet: sheet.block.levels):
        alike = [n for n, other in enumerate(whole) if other.block.levels == sheet.block.levels]
        shares = ((whole[n].rows @ sheet.rows) & (whole[n].columns @ sheet.columns) for n in alike)
        if apart := [n for n, overlap in zip(alike, shares, strict=True) if not overlap]:
            whole[apart[0]] = _beside(whole[apart[0]], sheet)
        else:
            whole.append(sheet)
    return tuple(whole)


def _end(flows: FlowList, side: int, axis: Axis, summed: int, drop: Sequence[str]) -> _End:
    ends = flows.ends[side]
    if summed:
        own = (ends == MARGIN) & (axis.total is not None)
        return _End(axis.total or 0, own - np.int64(1), np.zeros(1))
    areas = np.where([bool(drop) and matches(x, *drop) for x in flows.labels[side]], -1, axis.areas)
    return _End(axis.level, np.append(areas, -1).astype(np.int64)[ends], areas)


def _ranges(sheet: Sheet, stated: NDArray | None, law: Law) -> NDArray:
    """`[cell, 2]`: the least and the greatest count behind each mark that shows them, or NaN."""
    ranges = np.full((len(sheet.cells), 2), np.nan) if stated is None else stated
    ranges[sheet.values == IMPOSSIBLE] = 0
    if law.sensitive_below:  # A row that shows nothing may be hidden whatever its counts.
        rows = sheet.cells // len(sheet.columns)
        small = (sheet.values == HIDDEN) & np.isin(rows, rows[np.isfinite(sheet.values)])
        ranges[small & np.isnan(ranges[:, 0])] = 0, law.sensitive_below - 1
    return ranges


def _most_if_omitted(flows: FlowList, law: Law) -> int:
    """A list leaves out its zeros. It leaves out its small counts too, if the law hides zeros with
    them, or if it hides them and the list marks none."""
    silent = 0 in law.hides or not (flows.counts == HIDDEN).any()
    below = law.sensitive_below or law.hides.stop * silent
    return 0 if flows.shows_zeros else max(below - 1, 0)


def _with_omitted_hidden(sheet: Sheet, ranges: NDArray, most: int) -> tuple[Sheet, NDArray]:
    require_room(sheet.size)
    table = sheet.dense()
    whole = Sheet.of(sheet.block, np.where(table == 0, HIDDEN, table))
    place = find(sheet.cells, whole.cells)
    return whole, np.vstack([ranges, [0, most]])[place]


def _beside(one: Sheet, other: Sheet) -> Sheet:
    """One table from two that share no cell. What neither covers is absent."""
    rows, columns = one.rows | other.rows, one.columns | other.columns
    parts = [(one.cells, one.values), (other.cells, other.values)]
    for first, second in product((False, True), repeat=2):
        down = np.flatnonzero(rows & (one.rows == first) & (other.rows == second))
        across = np.flatnonzero(columns & ~(one.columns & first | other.columns & second))
        gaps = np.add.outer(down * len(columns), across).ravel()
        parts.append((gaps, np.full(len(gaps), np.nan)))
    cells, values = map(np.concatenate, zip(*parts, strict=True))
    return Sheet(one.block, rows, columns, np.sort(cells), values[np.argsort(cells)])


class Clash(NamedTuple):
    """Some cells of the table `coarse` cannot be sums of `fine`'s. `words` say how many."""

    fine: int
    coarse: int
    fatal: bool
    words: str


def with_unnamed_totals(flows: FlowList, noise: Noise, notes: list[str]) -> FlowList:
    """A "place" whose flows are the sums of all the others' is a total, whatever its label."""
    laws = laws_in(noise)
    for side, word in enumerate(SIDES):
        own, other, labels = flows.ends[side], flows.ends[1 - side], flows.labels[side]
        pairs, size = (flows.ends != MARGIN).all(axis=0), len(flows.labels[1 - side])
        if len(labels) < 4 or flows.has_margin(side) or not pairs.any():
            continue
        shown = np.where(np.isfinite(flows.counts), flows.counts, 0)
        sums = np.bincount(own[pairs], shown[pairs], len(labels))
        mine, rest = pairs & (own == sums.argmax()), pairs & (own != sums.argmax())
        whole = np.zeros(size)
        whole[other[mine]] = flows.counts[mine]
        parts = _summed(flows.counts[rest], other[rest], np.full(size, len(labels) - 1), laws)
        gap = Gap(Spans.of(whole, laws), parts)
        if sums.max() > 0.45 * sums.sum() and gap.holds() and gap.log_odds() > _SHOWN:
            notes.append(
                f"{flows.name}: the {word} {labels[sums.argmax()]!r} is the others' total."
            )
            ends, kept = flows.ends.copy(), list(flows.labels)
            ends[side] = np.where(own == sums.argmax(), MARGIN, own - (own > sums.argmax()))
            kept[side] = np.delete(labels, sums.argmax())
            flows = replace(flows, ends=ends, labels=tuple(kept))
    return flows


def without_added_totals(flows: FlowList, noise: Noise, notes: list[str]) -> FlowList:
    """Totals that were added up from a table's own perturbed cells say nothing that those do not.

    They are tested before any place is left out. Where a cell is hidden its total stays, as it is
    all that is known of that cell.
    """
    counts, summed = np.where(np.isfinite(flows.counts), flows.counts, np.nan), flows.ends == MARGIN
    pairs, kinds = ~summed.any(axis=0), 2 * summed[0] + summed[1]
    if not flows.has_pairs or pairs.all():
        return flows
    sums, filled = np.full((2, len(counts)), np.nan)
    for kind, groups in ((1, flows.ends[0]), (2, flows.ends[1]), (3, 0 * flows.ends[0])):
        for out, values in ((sums, counts), (filled, counts > 0)):
            by_group = np.bincount(groups[pairs], values[pairs], max(map(len, flows.labels)))
            out[kinds == kind] = by_group[groups[kinds == kind]]
    known, added = ~np.isnan(counts + sums), np.zeros(len(counts), dtype=bool)
    laws, declared = laws_in(noise, TOTAL), flows.export.additive_totals
    for own in (known, *(known & (kinds == kind) for kind in (1, 2, 3))):
        added |= own & added_after_noise(counts[own], sums[own], filled[own], laws, declared)
    if added.any():
        notes.append(
            f"The totals of {flows.name} always equal the sum of their cells. {NO_EVIDENCE}"
            + IF_EXACT * (not declared)
        )
    return flows.take(~added)


def without_added_sheets(
    sheets: Sheets, lists: Sequence[FlowList], noise: Noise, notes: list[str]
) -> Sheets:
    """The same for one table that was added up from another."""
    kept = dict(sheets)
    for one, other, cells, gap, filled in _comparisons(sheets, laws_in(noise)):
        fine, coarse = sheets[one], sheets[other]
        name = coarse.block.destinations.name
        law = noise.law(coarse.block.origins.name, TOTAL if name == REGION else name)
        known = gap.known & np.isfinite(filled + coarse.at(cells))
        compared = gap.whole.low[known], gap.parts.low[known], filled[known]
        if fine.block.shape != coarse.block.shape and added_after_noise(*compared, [law]):
            added = np.outer(*(_covered(fine, coarse, side)[1] for side in range(2)))
            added.flat[cells[~known]] = False
            kept[other] = Sheet.of(coarse.block, np.where(added, np.nan, kept[other].dense()))
            notes.append(
                f"The flows from {coarse.block.name} in {lists[other[0]].name} always equal "
                f"the sum of their cells in {lists[one[0]].name}. {NO_EVIDENCE}{IF_EXACT}"
            )
    return {key: sheet for key, sheet in kept.items() if sheet.size}


def clashes(sheets: Sheets, noise: Noise) -> Iterator[Clash]:
    for one, other, cells, gap, _ in _comparisons(sheets, laws_in(noise)):
        scores = abs(gap.scores)
        wrong, far = int((scores > BEYOND_NOISE).sum()), scores > FAR_BEYOND_NOISE
        fatal = wrong > TOLERATED_SHARE * len(cells) or not gap.at(~far).holds()
        if fatal or far.any():
            worst = scores.argmax()
            how = f"in {wrong:,} of {len(cells):,} cells" if wrong else "in sum"
            part, whole = (f"{spans.low[worst]:,.0f}" for spans in gap)
            example = f"from {sheets[other].block.describe(cells[worst])}, {part} against {whole}"
            yield Clash(one[0], other[0], fatal, f"{how} ({example})")


def _comparisons(sheets: Sheets, laws: list[Law]) -> Iterator[tuple]:
    """For each table within another: their keys, the larger's cells in which either has something,
    their `Gap`, and how many positive parts each has, or NaN if some are not shown."""
    for (one, fine), (other, coarse) in permutations(sheets.items(), 2):
        if (up := _within(fine.block, coarse.block)) is None:
            continue
        holders = up.cells_of(fine.cells)
        cells = np.union1d(holders, coarse.cells)
        cells = cells[~np.isnan(coarse.at(cells))]
        row, column = np.divmod(cells, len(coarse.columns))
        (heights, tall), (widths, wide) = _covered(fine, coarse, 0), _covered(fine, coarse, 1)
        cells, row, column = (x[heights[row] * widths[column] > 0] for x in (cells, row, column))
        inside = (groups := find(cells, holders)) >= 0
        values, groups = fine.values[inside], groups[inside]
        parts = _summed(values, groups, heights[row] * widths[column], laws)
        parts = parts._replace(high=np.where(tall[row] & wide[column], parts.high, np.inf))
        filled = np.bincount(groups, np.where(np.isfinite(values), values > 0, np.nan), len(cells))
        if len(cells):
            yield one, other, cells, Gap(Spans.of(coarse.at(cells), laws), parts), filled


def _summed(values: NDArray, groups: NDArray, sizes: NDArray, laws: list[Law]) -> Spans:
    """The sum of each group of so many cells, of which all but these values are 0."""
    zeros, zero = sizes - np.bincount(groups, minlength=len(sizes)), Spans.of(np.zeros(1), laws)
    fields = zip(Spans.of(values, laws), zero, strict=True)
    return Spans(*(np.bincount(groups, own, len(sizes)) + zeros * each for own, each in fields))


def _within(fine: Block, coarse: Block) -> Block | None:
    """The larger block, as if the cells of the other were its pairs of places."""
    ends = []
    for mine, theirs in zip(fine.ends, coarse.ends, strict=True):
        if (holders := mine.within(theirs)) is None:
            return None
        ends.append(Level(theirs.name, theirs.ids, holders))
    return Block(coarse.levels, *ends)


def _covered(fine: Sheet, coarse: Sheet, side: int) -> tuple[NDArray, NDArray]:
    """For each larger area of a side, how many of the fine table's it holds, and if that is all."""
    mine, theirs = fine.block.ends[side], coarse.block.ends[side]
    listed, holders = (fine.rows, fine.columns)[side], np.asarray(mine.within(theirs))
    counts = np.bincount(holders[listed & (holders != OUTSIDE)], minlength=len(theirs))
    return counts, theirs.members @ ~mine.at_units(listed) == 0
