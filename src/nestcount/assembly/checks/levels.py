"""Naming the rows that contradict the other levels, by file and row, before any fit."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nestcount.assembly.checks.disputes import (
    MOST_SUSPECTS,
    ByLevel,
    Dispute,
    Pairing,
    Row,
    Side,
    excess,
    level_spans,
    pairing,
    pairings,
)
from nestcount.assembly.checks.sums import FAR_BEYOND_NOISE, Gap
from nestcount.assembly.geography.gazetteer import Placed
from nestcount.assembly.geography.units import Layout
from nestcount.noise.scheme import Noise
from nestcount.readers.words import fold, option, some
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Measurement, Tables

# Among fewer parents than this, most may be short of a child by accident.
_MANY_PARENTS = 4
_MOST_DESCRIBED = 5


@dataclass(frozen=True)
class _Sources:
    """Disputes as a user would find them: by file, row and label, with an option to end them."""

    tables: Tables
    placed: Sequence[Placed]
    guessed: Collection[str]
    labels: set[str]

    def level(self, number: int) -> str:
        return self.tables.areas.names[number]

    def may_lack_areas(self, dispute: Dispute) -> bool:
        whole = dispute.more.level
        return whole > dispute.less.level and self.level(whole) in self.guessed

    def is_fatal(self, dispute: Dispute) -> bool:
        far = dispute.score > FAR_BEYOND_NOISE and not self.may_lack_areas(dispute)
        return far or dispute.score == np.inf

    def at_level(self, level: int) -> list[Placed]:
        return [part for part in self.placed if part.level == self.level(level)]

    def find(self, row: Row) -> tuple[Placed, str, str]:
        area = self.tables.areas.levels[row[0]].ids[row[1]]
        parts = self.at_level(row[0])
        return next((x, label, area) for x in parts for label in x.ids.index[x.ids == area])

    def row(self, row: Row) -> str:
        part, label, _ = self.find(row)
        names = self.tables.areas.levels[row[0]].names
        name = "" if names is None or names[row[1]] in label else f", {names[row[1]]}"
        return f"{part.table.at(label)} ({part.level} {label!r}{name})"

    def drops(self, rows: Iterable[Row]) -> str:
        """An id that is also a label, or an area at another level, follows its header."""
        options = []
        for part, label, area in map(self.find, rows):
            others = (x for x in self.placed if x.level != part.level)
            shared = fold(area) in self.labels or any(
                area in x.ids.index or (x.ids == area).any() for x in others
            )
            options.append(option("--drop", f"{part.table.header} {label}" if shared else area))
        return " ".join(options)

    def describe(self, dispute: Dispute) -> str:
        own = dispute.smaller
        other = dispute.less if own is dispute.more else dispute.more
        rows = " and ".join(map(self.row, own.rows[:MOST_SUSPECTS]))
        if len(own.areas) > MOST_SUSPECTS:
            rows += f" and {len(own.areas) - MOST_SUSPECTS:,} more rows"
        relation = "that cover the same ground" if own is dispute.more else "within it"
        ids = some(self.tables.areas.levels[other.level].ids[other.areas], 2)
        return (
            f"{rows} {'add up to' if own.areas[1:].size else 'shows'} {own.total:,.0f} for "
            f"{self.tables.queries.names[dispute.query]!r}, but the {self.level(other.level)} "
            f"areas {relation} ({ids}) add up to {other.total:,.0f}"
        )

    def note(self, dispute: Dispute) -> str:
        kind = "shortfall" if dispute.smaller is dispute.more else "excess"
        remedy = f" To set it aside, add {self.drops(x)}." if (x := dispute.suspects()) else ""
        if self.may_lack_areas(dispute):
            remedy = " Areas must be missing, so the row is not used. Its estimate is for the rest."
        return f"{self.describe(dispute)}. The noise cannot explain this {kind}.{remedy}"

    def refusal(self, culprits: Mapping[Row, Dispute]) -> NestcountError:
        described = list(dict.fromkeys(map(self.describe, culprits.values())))
        more = len(described) - _MOST_DESCRIBED
        return NestcountError(
            ". ".join(described[:_MOST_DESCRIBED])
            + (f". There are {more:,} more such rows" if more > 0 else "")
            + ". These disagree far beyond the noise: an area may reach outside the study, or a "
            "row may be wrong or from another release, or the noise law may be wrong. To fit "
            f"without what contradicts the rest, add: {self.drops(culprits)}"
        )

    def widespread(self, levels: tuple[int, int], example: str) -> NestcountError:
        files = (", ".join({x.table.name: 0 for x in self.at_level(level)}) for level in levels)
        guessed = any(self.level(level) in self.guessed for level in levels)
        return NestcountError(
            f"{example}. The levels ({' and '.join(files)}) disagree far beyond the noise. Check "
            "that the tables come from the same release, with the same filters, and that the noise "
            "law is right. If they are of different times, date each with --time FILE=YEAR."
            + (" If areas are missing, give an areas file (--areas)." * guessed)
        )


def check_levels(
    tables: Tables, layout: Layout, noise: Noise, labels: Iterable[str], notes: list[str]
) -> Tables:
    """Refuse rows that disagree far beyond the noise, and note those that stand out.

    An area of a guessed level may hold more than is listed. If its row shows that, the tables
    come back without it.
    """
    if len({part.level for part in layout.placed}) < 2:
        return tables
    sources = _Sources(tables, layout.placed, layout.gazetteer.guessed, set(map(fold, labels)))
    spans = level_spans(tables, noise)
    pairs = list(pairings(tables.areas, list(spans)))
    culprits: dict[Row, Dispute] = {}
    while True:
        disputes = [each for pair in pairs for each in _disputes(pair, spans, sources)]
        if not (found := _culprits(disputes, spans, sources)):
            break
        culprits |= found
        for level, area in found:
            for field, unknown in zip(spans[level], (0, np.inf, 0), strict=True):
                field[area] = unknown
    if culprits:
        raise sources.refusal(culprits)
    for pair in (pair for pair in pairs if pair.nested):
        _refuse_shared_gap(pair, spans, sources)
    noted: set[Row] = set()
    for dispute in disputes:
        if noted.isdisjoint(dispute.rows):
            noted.update(dispute.smaller.rows)
            notes.append(sources.note(dispute))
    return _without(tables, [x.more for x in disputes if sources.may_lack_areas(x)])


def far_from_rows(tables: Tables, level: int, row: NDArray, noise: Noise) -> bool:
    """Whether a row for the whole study cannot be the sum of one level's rows."""
    root = len(tables.values) - 1
    values = [x if n == level else np.full_like(x, np.nan) for n, x in enumerate(tables.values)]
    spans = level_spans(replace(tables, values=(*values[:root], row), rereadings=()), noise)
    return len(spans) == 2 and bool(pairing(tables.areas, root, level).disputes(spans))


def _without(tables: Tables, sides: list[Side]) -> Tables:
    def blanked(level: int, values: NDArray) -> NDArray:
        values = values.copy()
        values[[area for side in sides if side.level == level for area in side.areas]] = np.nan
        return values

    again = tuple(Measurement(each.level, blanked(*each)) for each in tables.rereadings)
    values = tuple(blanked(*each) for each in enumerate(tables.values))
    return replace(tables, values=values, rereadings=again)


def _disputes(pair: Pairing, spans: ByLevel, sources: _Sources) -> list[Dispute]:
    found = pair.disputes(spans)
    published = np.isfinite(spans[pair.whole].high).any(axis=1).sum()
    if published >= _MANY_PARENTS and len(found) > published / 2:
        worst = max(found, key=lambda dispute: dispute.score)
        raise sources.widespread((pair.whole, pair.parts), sources.describe(worst))
    return [_narrowed(dispute, spans) for dispute in found]


def _narrowed(dispute: Dispute, spans: ByLevel) -> Dispute:
    """If one part alone exceeds its whole, the others are not at fault."""
    more, less, query, _ = dispute
    parts = spans[more.level].at(more.areas)
    scores = excess(Gap(spans[less.level].at(less.areas).sum(axis=0), parts))[:, query]
    if len(large := np.flatnonzero(scores > FAR_BEYOND_NOISE)) == 1:
        alone = Side(more.level, more.areas[large], parts.low[large[0], query])
        return dispute._replace(more=alone)
    return dispute


def _culprits(disputes: list[Dispute], spans: ByLevel, sources: _Sources) -> dict[Row, Dispute]:
    """Few rows that settle every fatal dispute: first the row that takes part in the most."""
    fatal = [dispute for dispute in disputes if sources.is_fatal(dispute)]
    involved = {id(x): set(x.rows) for x in disputes}
    blame = Counter(row for rows in involved.values() for row in rows)
    suspects = {
        row: dispute
        for dispute in sorted(disputes, key=lambda x: (sources.is_fatal(x), x.score))
        for row in dispute.suspects(both=True)
        if np.isfinite(spans[row[0]].high[row[1]]).any()
    }
    found = {}
    for row in sorted(suspects, key=lambda row: (-blame[row], -row[0], row[1])):
        if any(row in involved[id(dispute)] for dispute in fatal):
            found[row] = suspects[row]
            # Nothing shows which of a group is wrong, so the whole group is named.
            fatal = [x for x in fatal if row not in involved[id(x)] or _in_group(row, x, found)]
    if fatal and not found:
        levels = fatal[0].more.level, fatal[0].less.level
        raise sources.widespread(levels, sources.describe(fatal[0]))
    return found


def _in_group(row: Row, dispute: Dispute, found: Collection[Row]) -> bool:
    group = dispute.suspects()
    return row in group and any(other not in found for other in group)


def _refuse_shared_gap(pair: Pairing, spans: ByLevel, sources: _Sources) -> None:
    complete = sources.level(pair.whole) not in sources.guessed
    for comparison in (pair.excess, pair.shortfall)[: 1 + complete]:
        scores = comparison.pooled(spans)
        if scores.max() > FAR_BEYOND_NOISE:
            larger, smaller = map(sources.level, comparison.levels)
            query = sources.tables.queries.names[scores.argmax()]
            example = f"Taken together, {larger} areas hold more of {query!r} than {smaller} areas"
            raise sources.widespread(comparison.levels, example)
