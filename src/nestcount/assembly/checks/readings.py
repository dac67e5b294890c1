"""Putting every published row in its place, so that each reading of the noise counts once.

A cell given twice is a repeat or a second reading. One added up from perturbed cells is neither.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.checks.levels import far_from_rows
from nestcount.assembly.checks.sums import FAR_BEYOND_NOISE, Tilings, behind_zero, laws_in
from nestcount.assembly.geography.gazetteer import Placed
from nestcount.assembly.geography.units import Layout
from nestcount.noise.law import Law
from nestcount.noise.scheme import Noise
from nestcount.readers import standards
from nestcount.readers.export import IMPOSSIBLE
from nestcount.readers.words import counted, option, some
from nestcount.study.areas import OUTSIDE, Areas
from nestcount.study.errors import NestcountError
from nestcount.study.queries import Queries
from nestcount.study.tables import HIDDEN, Bounds, Measurement, Tables

# Exact agreement shows a sum once it is this unlikely by chance, and seen this often.
_CHANCE = 1e-6
_FEWEST_TOTALS = 15
_FEWEST_PARENTS = 30
# The noise of this many cells hardly ever cancels.
_MANY_CHILDREN = 50
NO_EVIDENCE = "They were added up after the noise, so they are not counted as evidence."
IF_EXACT = " If the tables have no noise, give --noise exact."


def fill_tables(
    areas: Areas, queries: Queries, layout: Layout, noise: Noise, notes: list[str]
) -> Tables:
    """The published values and ranges at every level, with none yet for the whole region."""
    blank = (np.full((len(level), len(queries)), np.nan) for level in areas.levels)
    tables = Tables(areas, queries, tuple(blank))
    for part in layout.placed:
        level, table = areas.index(part.level), part.table
        rows = part.positions(areas.levels[level])
        reaching = part.ids.isin(layout.partial[part.level]).to_numpy()
        _note_left_out(part, rows < 0, reaching, areas.names[0], notes)
        used = (rows >= 0) & ~reaching
        given, least, most = np.full((3, *tables.values[level].shape), np.nan)
        for into, frame in ((given, table.values), (least, table.at_least), (most, table.at_most)):
            if frame is not None:
                into[rows[used]] = frame.to_numpy()[used]
        tables, given = _with_ranges(tables, level, given, least, most)
        _refuse_clashes(tables, level, given, part, noise)
        tables, repeats, again = _with_reading(tables, level, given, noise)
        if repeats:
            notes.append(f"{table.name} repeats {counted(repeats, 'cell')}, each counted once.")
        if again:
            notes.append(f"{table.name} gives {counted(again, 'cell')} again. Both readings count.")
    for geography in areas.levels[:-1]:
        listed = [part.ids for part in layout.placed if part.level == geography.name]
        ids = pd.Index(geography.ids, dtype=object)
        if listed and len(absent := ids[~ids.isin(pd.concat(listed))]):
            notes.append(
                f"No published row is known for {counted(len(absent), f'{geography.name} area')} "
                f"({some(absent)}). They are treated as unobserved, not as zero, so if an export "
                "dropped its all-zero rows, it is better exported with them."
            )
    return tables


def with_total_rows(tables: Tables, layout: Layout, noise: Noise, notes: list[str]) -> Tables:
    """Take the Total rows of the tables that cover exactly the study as counts of the region."""
    for part in layout.placed:
        if part.table.total_row is None:
            continue
        row = np.where(part.table.total_row == IMPOSSIBLE, np.nan, part.table.total_row)[None]
        level = tables.areas.index(part.level)
        if layout.partial[part.level] or not _covers(part, tables, level):
            verdict = "is not used: the table does not cover exactly the study region"
        elif far_from_rows(tables, level, row, noise):
            verdict = "is not used: it is far from the sum of the rows, as if some were deleted"
        else:
            tables, repeats, _ = _with_reading(tables, len(tables.values) - 1, row, noise)
            verdict = "is used as a count of the whole study region"
            if repeats == np.isfinite(row).sum():
                verdict = "repeats another, and counts once"
        notes.append(f"The Total row of {part.table.name} {verdict}.")
    return tables


def _covers(part: Placed, tables: Tables, number: int) -> bool:
    """Whether a table has just the study's areas, and no row was set aside for holding more."""
    level = tables.areas.levels[number]
    rows = part.positions(level)
    if len(rows) != len(level) or rows.min() < 0 or OUTSIDE in level.of_finest:
        return False
    return not (np.isnan(tables.values[number][rows]) & np.isfinite(part.table.values)).any(
        axis=None
    )


def _with_ranges(
    tables: Tables, level: int, given: NDArray, least: NDArray, most: NDArray
) -> tuple[Tables, NDArray]:
    """Marks such as `<5` and impossible cells become bounds, whatever the law."""
    impossible = given == IMPOSSIBLE
    least[impossible] = most[impossible] = 0
    area, query = np.nonzero(~np.isnan(least))
    if not len(area):
        return tables, given
    bounds = Bounds(level, area, query, least[area, query], most[area, query], published=True)
    return replace(tables, bounds=(*tables.bounds, bounds)), np.where(impossible, np.nan, given)


def _with_reading(
    tables: Tables, level: int, given: NDArray, noise: Noise
) -> tuple[Tables, int, int]:
    """The tables with these values too, how many are repeats, and how many are read again.

    An equal value is a repeat under an exact or keyed law. Under any other it is one if all the
    values are equal, as in a copy. A value that differs has noise of its own.
    """
    known, laws = tables.values[level], noise.laws(tables)[level]
    twice = np.isfinite(known) & np.isfinite(given)
    again, fixed = twice.copy(), np.array([law.keyed or not law.variance for law in laws])
    for earlier in _readings(tables, level):
        same = earlier == given
        again &= ~(same & (fixed | same[twice & np.isfinite(earlier)].all()))
    values = list(tables.values)
    values[level] = np.where(np.isnan(known) | (known == HIDDEN) & ~np.isnan(given), given, known)
    reread = [Measurement(level, np.where(again, given, np.nan))] if again.any() else []
    tables = replace(tables, values=tuple(values), rereadings=(*tables.rereadings, *reread))
    return tables, int((twice & ~again).sum()), int(again.sum())


def _readings(tables: Tables, level: int) -> list[NDArray]:
    return [tables.values[level], *(x for own, x in tables.rereadings if own == level)]


def _refuse_clashes(tables: Tables, level: int, given: NDArray, part: Placed, noise: Noise) -> None:
    laws = noise.laws(tables)[level]
    slack = {x: behind_zero(x) + FAR_BEYOND_NOISE * np.sqrt(2 * x.variance) for x in set(laws)}
    given = np.where(np.isfinite(given), given, np.nan)
    for earlier in _readings(tables, level):
        far = np.isfinite(earlier) & (abs(given - earlier) > np.array([slack[x] for x in laws]))
        for area, query in np.argwhere(far)[:1]:
            area_id = tables.areas.levels[level].ids[area]
            raise NestcountError(
                f"{part.table.at((part.ids == area_id).idxmax())}: duplicate area with other "
                f"counts. {tables.describe_cell(level, area, query)} is {given[area, query]:,.0f} "
                f"here and {earlier[area, query]:,.0f} in another table, which disagree far beyond "
                "the noise. Check that the tables count the same things, with the same release and "
                "filters. If they are of different times, date each with --time FILE=YEAR. Or set "
                f"the row aside with {option('--drop', area_id)}"
            )


def _note_left_out(
    part: Placed, outside: NDArray, reaching: NDArray, finest: str, notes: list[str]
) -> None:
    pseudo, known = outside.copy(), part.ids.notna().to_numpy()
    pseudo[outside] = [standards.is_pseudo_area(part.level, x) for x in part.ids.index[outside]]
    elsewhere = outside & ~pseudo
    reasons = {
        "pseudo-areas outside the study": pseudo,
        "not in the areas file (another region, or another year's areas)": elsewhere & ~known,
        f"more ground than the {finest} tables are known to cover": elsewhere & known,
        "they reach outside the study, and their estimates are for the part inside": reaching,
    }
    for reason, chosen in reasons.items():
        if chosen.any():
            notes.append(
                f"Left out {chosen.sum():,} of the {counted(len(outside), 'row')} of "
                f"{part.table.name} ({some(part.ids.index[chosen])}): {reason}."
            )


def without_added_totals(
    tables: Sequence[AreaTable], queries: Queries, noise: Noise, notes: list[str]
) -> list[AreaTable]:
    """Each table without the totals that are the sums of its own perturbed cells."""
    rows = [np.full(len(queries), np.nan) if x.total_row is None else x.total_row for x in tables]
    sheets = [np.vstack([x.values, row]) for x, row in zip(tables, rows, strict=True)]
    sheets = _without_totals(sheets, [x.additive_totals for x in tables], queries, noise, notes)
    result = []
    for table, sheet in zip(tables, sheets, strict=True):
        added = table.additive_totals and _breaks_sums(noise.default)
        row = None if table.total_row is None or added else sheet[-1]
        result.append(replace(table, values=table.values.mask(np.isnan(sheet[:-1])), total_row=row))
    return result


def without_added_cells(tables: Tables, noise: Noise, notes: list[str]) -> Tables:
    """Blank the totals, and the levels, that always equal the sum of finer cells."""
    levels, laws = tables.areas.levels, noise.laws(tables)
    values = _without_totals(tables.values, [False] * len(levels), tables.queries, noise, notes)
    given = [np.where(np.isfinite(table), table, np.nan) for table in tables.values]
    for fine, coarse in permutations({level for level, _ in tables.measurements}, 2):
        child, parent = levels[fine], levels[coarse]
        if len(child) <= len(parent) or (holders := child.within(parent)) is None:
            continue
        members = replace(parent, of_finest=holders).members
        sums, filled = members @ given[fine], members @ (given[fine] > 0)
        noisy = np.array([_breaks_sums(law) for law in laws[coarse]])
        whole = parent.sum(child.of_finest == OUTSIDE) == 0
        known = ~np.isnan(sums + given[coarse]) & noisy & whole[:, None]
        own = [law for law in dict.fromkeys(laws[coarse]) if _breaks_sums(law)]
        if added_after_noise(given[coarse][known], sums[known], filled[known], own):
            values[coarse] = np.where(known, np.nan, values[coarse])
            notes.append(
                f"All {counted(int(known.sum()), 'cell')} by {parent.name} equal the sum of their "
                f"cells by {child.name}. {NO_EVIDENCE}{IF_EXACT}"
            )
    return replace(tables, values=tuple(values))


def added_after_noise(
    wholes: NDArray, sums: NDArray, filled: NDArray, laws: Sequence[Law], declared: bool = False
) -> bool:
    """Whether cells were added up from their perturbed parts, of which `filled` are positive."""
    if not len(wholes) or not all(map(_breaks_sums, laws)) or (wholes != sums).any():
        return False
    by_chance = not beyond_chance(int((filled > 1).sum()), laws, _FEWEST_PARENTS)
    return declared or filled.max() >= _MANY_CHILDREN or not by_chance


def beyond_chance(agreements: int, laws: Sequence[Law], fewest: int = _FEWEST_TOTALS) -> bool:
    """Whether so many cells could not equal the sum of others if they had noise of their own.

    Such a cell matches a sum no more often than it takes its likeliest value.
    """
    likeliest = (np.exp(law.log_table[-law.period :]).max(axis=1).mean() for law in laws)
    return agreements >= fewest and max(likeliest) ** agreements < _CHANCE


def _breaks_sums(law: Law) -> bool:
    """Whether a total of this law's would differ from the sum of its cells."""
    return law.variance > 0 and not law.additive


def _without_totals(
    sheets: Sequence[NDArray], added: list[bool], queries: Queries, noise: Noise, notes: list[str]
) -> list[NDArray]:
    """Some sheets are known to have `added` totals. One over a hidden cell stays, as evidence."""
    size, result = len(queries.categories), [sheet.copy() for sheet in sheets]
    laws = [laws_in(noise, name) for name in queries.names[size:]]
    noisy = np.array([all(map(_breaks_sums, own)) for own in laws])
    if not noisy.any():
        return result
    compared = [_agreements(sheet, queries, noisy) for sheet in sheets]
    by_total, found = sum(telling for _, telling, _ in compared), set()
    for sheet, said, (equal, telling, every) in zip(result, added, compared, strict=True):
        seen = np.maximum(by_total, telling.sum() * every)
        for total in np.flatnonzero(equal.any(axis=0)):
            if said or beyond_chance(seen[total], laws[total]):
                sheet[equal[:, total], size + total] = np.nan
                found.add(size + total)
    if found:
        notes.append(
            f"The totals ({some(queries.names[x] for x in sorted(found))}) always equal the sum of "
            f"their cells. {NO_EVIDENCE}{'' if any(added) else IF_EXACT}"
        )
    return result


def _agreements(sheet: NDArray, queries: Queries, noisy: NDArray) -> tuple[NDArray, NDArray, bool]:
    """The cells of totals that always agree, how often each tells, and whether every total does."""
    tilings = Tilings.of(queries, ~np.isnan(sheet).all(axis=0))
    shown = np.where(np.isfinite(sheet), sheet, np.nan)
    gap = shown[:, tilings.sums] - shown @ tilings.parts.T
    known = ~np.isnan(gap) & noisy & tilings.complete & (np.diff(tilings.parts.indptr) > 1)
    agrees = ~(known & (gap != 0)).any(axis=0)
    telling = known & agrees & ((shown > 0) @ tilings.parts.T > 1)
    return known & agrees, telling.sum(axis=0), bool(agrees.all())
