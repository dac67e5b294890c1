"""Which noise law the files show, and whether the published values could have come from it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import gcd, lcm, log
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.checks.sums import Spans, Tilings, laws_in
from nestcount.noise.hidden import has_second_cells
from nestcount.noise.law import Law
from nestcount.noise.limits import cell_limits, require_possible_values
from nestcount.noise.scheme import Noise
from nestcount.noise.spec import laws_allowing, parse_law
from nestcount.readers import Export, implied_laws, standards
from nestcount.readers.words import counted, usual_codes
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN, Tables

# Agencies mark hidden cells with such numbers. Some laws give them a tiny chance of their own.
_CODES = (-99, -999, -998, -9999)
_UNLIKELY, _UNLIKELY_FOR_A_CODE = log(1e-12), log(1e-4)
# The odds against all the distinct values being multiples by chance.
_SUSPICIOUS, _CERTAIN = log(500), log(1e12)
# How many counts under `_SMALL` bear out a law that hides the smallest, and how many suggest one.
_SMALL, _SOME_SMALL, _MANY_SMALL = 10, 3, 30
# Shorter area codes could be anyone's.
_TELLING_CODE = 5
_TOO_SCATTERED = 2
_ANOTHER = "Choose another with --noise."


class Cells(NamedTuple):
    """The published values of one file. `describe` finds a cell, by its flat index, for a user."""

    name: str
    values: NDArray
    describe: Callable[[int], str]

    @classmethod
    def of(cls, table: AreaTable) -> Self:
        def describe(index: int) -> str:
            row, column = divmod(index, table.values.shape[1])
            label = table.labels[row]
            return f"{table.at(label)} ({label!r}, {' | '.join(table.values.columns[column])!r})"

        return cls(table.name, table.values.to_numpy(float), describe)


def evidence_in(tables: Sequence[AreaTable]) -> tuple[NDArray, list[tuple[str, list[str]]]]:
    """The `values` and `areas` for `choose_law`."""
    values = np.concatenate([table.values.to_numpy(float).ravel() for table in tables])
    return values, [(table.header, table.labels) for table in tables]


def choose_law(
    chosen: str | None,
    exports: Sequence[Export],
    values: NDArray,
    areas: Iterable[tuple[str, Sequence[str]]],
    notes: list[str],
) -> str:
    """The law that the user chose, or that the files give evidence of. Otherwise a refusal.

    The evidence is an agency's own layout, or its area codes with `values` that bear its law out.
    `areas` has each table's header and labels.
    """
    implied = implied_laws(exports)
    if chosen:
        if len(implied) == 1 and chosen not in implied:
            ((law, export),) = implied.items()
            notes.append(f"The noise law {chosen} was chosen, though {export.name} implies {law}.")
        return chosen
    cause = "The tables do not show how their counts were perturbed"
    if silent := [export for export in exports if export.agency and not export.noise]:
        cause = f"{silent[0].name} is from {silent[0].agency}, but does not show its noise law"
    elif len(implied) > 1:
        sources = " and ".join(f"{export.name} ({law})" for law, export in implied.items())
        cause = f"{sources} imply different noise laws"
    elif implied:
        ((law, export),) = implied.items()
        source = f"is from {export.agency}" if export.agency else "has its agency's layout"
        notes.append(f"{export.name} {source}, so the noise law is {law}. {_ANOTHER}")
        return law
    elif (coding := _coding(areas)) and _bears_out(values, parse_law(coding.law)):
        notes.append(
            f"The area codes are those of the {coding.agency}, and the small counts are as its "
            f"censuses publish them, so the noise law is {coding.law}. {_ANOTHER}"
        )
        return coding.law
    raise NestcountError(f"{cause}. Name the law with --noise. {_allowed_laws(values)}")


def coded_cells(name: str, values: NDArray, noise: Noise, notes: list[str]) -> NDArray:
    """Where no count is ever published as negative, -999 and its like mark unknown cells."""
    coded = np.isin(values, _CODES)
    if not coded.any() or any(_best_chance(law, -np.ones(1)) > -np.inf for law in laws_in(noise)):
        return np.zeros_like(coded)
    cells = counted(int(coded.sum()), "cell")
    notes.append(f"{name} has {values[coded][0]:.0f} in {cells}, taken as unknown.")
    return coded


def without_codes(table: AreaTable, noise: Noise, notes: list[str]) -> AreaTable:
    if not (coded := coded_cells(table.name, table.values.to_numpy(), noise, notes)).any():
        return table
    row = table.total_row
    row = None if row is None else np.where(np.isin(row, _CODES), np.nan, row)
    return replace(table, values=table.values.mask(coded), total_row=row)


def check_values(
    files: Iterable[Cells], noise: Noise, notes: list[str], assumed: bool = False
) -> None:
    """Refuse a value that no law in use publishes, and warn of a pattern that none would give.

    Such a pattern is refused too if the law was `assumed`, and not the user's choice.
    """
    laws, name = laws_in(noise), noise.default.name
    shows_small = all(np.isfinite(_best_chance(law, np.array([1.0, 2.0]))).all() for law in laws)
    for file in files:
        values, counts = np.unique(file.values[np.isfinite(file.values)], return_counts=True)
        chance = np.max([_best_chance(law, values) for law in laws], axis=0)
        least = np.where(np.isin(values, _CODES), _UNLIKELY_FOR_A_CODE, _UNLIKELY)
        # A law that is learned takes its small values from the tables.
        for value in values[(chance < least) & ~(noise.learn & (values >= 0))]:
            raise NestcountError(
                f"{file.describe(int(np.argmax(file.values == value)))}: the noise law {name} "
                f"never publishes {value:.10g}. "
                + ("If it marks a hidden cell, write x or leave it empty. " if value < 0 else "")
                + _allowed_laws(file.values)
            )
        base, odds = _common_base(values, lcm(*(law.period for law in laws)))
        if odds > _SUSPICIOUS:
            _object(
                f"every count in {file.name} is a multiple of {base}, which the noise law {name} "
                f"would not give. If so rounded, give --noise round:{base} or nearest:{base}",
                odds > _CERTAIN and (assumed or noise.default.forbidden > 0),
                notes,
            )
        tiny, small = (counts[np.isin(values, pair)].sum() for pair in ((1, 2), (3, 4)))
        if shows_small and base == 1 and not tiny and small >= _MANY_SMALL:
            _object(
                f"in {file.name} there are many counts of 3 or 4 but none of 1 or 2, which the "
                f"noise law {name} would publish. Name a law that turns small counts into 0, such "
                "as --noise abs or --noise learn",
                assumed,
                notes,
            )


def check_spread(tables: Tables, noise: Noise, notes: list[str], assumed: bool = False) -> None:
    """Warn if totals stray from their cells' sums by more than the law allows, or refuse it."""
    for level, values in () if noise.learn else tables.measurements:
        tilings = Tilings.of(tables.queries, ~np.isnan(values).all(axis=0))
        gaps = tilings.gap(Spans.of(values, laws_in(noise)))
        for column in np.flatnonzero((gaps.known & (gaps.variance > 0)).any(axis=0)):
            if (gap := gaps.at(np.s_[:, column])).scatters:
                ratio = np.sqrt(np.mean(gap.scores[gap.known & (gap.variance > 0)] ** 2))
                worst = level, int(abs(gap.scores).argmax()), tilings.sums[column]
                _object(
                    f"totals differ from the sums of their parts by {ratio:.1f} times what the "
                    f"noise law {noise.default.name} allows, most of all in "
                    f"{tables.describe_cell(*worst)}. The intervals would be too narrow. Name a "
                    "law with more noise, or --noise learn",
                    assumed and ratio > _TOO_SCATTERED,
                    notes,
                )
                return


def require_possible(tables: Tables, noise: Noise, notes: list[str]) -> None:
    """Refuse tables and bounds that no counts could give."""
    noise = noise.for_tables(tables)
    require_possible_values(tables, noise)
    cell_limits(tables, noise)
    if has_second_cells(tables, noise):
        notes.append(
            "The tables show that some large counts are hidden too, to protect small ones. The fit "
            "allows for that."
        )


def _object(objection: str, fatal: bool, notes: list[str]) -> None:
    if fatal:
        raise NestcountError(f"{objection[0].upper()}{objection[1:]}.")
    notes.append(f"Warning: {objection}.")


def _coding(areas: Iterable[tuple[str, Sequence[str]]]) -> standards.Coding | None:
    for header, labels in areas:
        codes = usual_codes(labels)
        if codes and len(codes[0]) >= _TELLING_CODE and (found := standards.coding(header, codes)):
            return found
    return None


def _bears_out(values: NDArray, law: Law) -> bool:
    """There are small counts, yet none of those that the law never publishes, and no rounding.

    Hidden cells could be those very counts, unless they are far fewer than the next smallest.
    """
    distinct = np.unique(values[np.isfinite(values) & ~np.isin(values, _CODES)])
    return bool(
        ((values > 0) & (values < _SMALL)).sum() >= _SOME_SMALL
        and 2 * (values == HIDDEN).sum() <= (values == law.forbidden + 1).sum()
        and np.isfinite(_best_chance(law, distinct)).all()
        and _common_base(distinct)[1] < _SUSPICIOUS
    )


def _allowed_laws(values: NDArray) -> str:
    laws = laws_allowing(np.where(np.isin(values, _CODES), np.nan, values))
    return f"The values allow {', '.join(laws[:-1])} or {laws[-1]}."


def _best_chance(law: Law, values: NDArray) -> NDArray:
    """The log probability of each value, from the count that most often gives it."""
    near = np.arange(-min(law.reach, law.period + 10), min(law.reach, law.period + 10) + 1)
    counts = (values.astype(np.int64).clip(0)[:, None] + near).clip(0)
    return law.log_pmf(values[:, None], counts).max(axis=1)


def _common_base(values: NDArray, expected: int = 1) -> tuple[int, float]:
    """The base that all the distinct values are multiples of, and the log odds against chance."""
    positive = values[values > 0].astype(np.int64)
    base = int(np.gcd.reduce(positive)) if len(positive) > 2 else 1
    return base, (len(positive) - 1) * log(base // gcd(base, expected))
