"""Evidence, from a table's numbers and the order of its rows, that some rows add up others."""

import re
from collections.abc import Sequence
from math import lcm, lgamma, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.checks.sums import BEYOND_NOISE, Gap, Spans
from nestcount.assembly.labels.vocabulary import TOTALS, words_of
from nestcount.noise.law import Law
from nestcount.study.tables import HIDDEN

# Logs of odds: for a label that stands out as a parent's, against any one run of rows as a family,
# and for each row that a family accounts for.
_STANDS_OUT = 5.0
_ANY_RUN = 2.0
_COVERED = 0.5
# What a row outside every family costs, where all are expected to be in one.
_LONE = 4.0
# The evidence needed for parents that are listed apart from their children.
_BLOCK = 5.0
_MOST_COLUMNS = 24
# A long list of ids that look alike is searched for families only if this many rows show one.
_FIRST_ROWS = 300
# Where a run's sum is nearest to a row's, and this many rows either side.
_RUNS_TRIED = np.arange(-2, 4)
_SPECIAL_CODE = re.compile(r"\D*(9{2,}|0+|\d+00)")


class Family(NamedTuple):
    """`evidence` is the log odds of the parent's row as the children's sum, against chance."""

    parent: int
    children: list[int]
    evidence: float


class RowSums:
    """A table's rows, in its largest distinct columns. Hidden cells are taken to be small."""

    def __init__(self, table: AreaTable, laws: Sequence[Law]) -> None:
        values = table.values.to_numpy(float)
        chosen = _distinct_columns(values, max(law.variance for law in laws))
        table, values = table.columns(chosen), values[:, chosen]
        small = max(law.hides.stop - 1 if law.hides else np.inf for law in laws)
        ranges = np.where((values == HIDDEN)[..., None], [0, small], np.nan)
        if table.at_least is not None and table.at_most is not None:
            marks = np.dstack([table.at_least, table.at_most])
            ranges = np.where(np.isnan(marks), ranges, marks)
        self.labels, self.spans = table.labels, Spans.of(values, laws, ranges)
        self.unbounded = Spans.of(values, laws)
        self.shapes = [re.sub(r"\d+", "0", label) for label in self.labels]
        self.alike = len(set(self.shapes)) == 1
        special = np.array([bool(_SPECIAL_CODE.fullmatch(label)) for label in self.labels])
        self.special = special & (special.mean() < 0.5)
        self.base = lcm(*(law.period for law in laws))
        low, high, _ = self.spans
        self.sizes = np.where(np.isfinite(high), (low + high) / 2, low).clip(0).sum(axis=1)
        self.independent = _independent_share(low.clip(0))
        # The noise's scale keeps the smallest rows from dominating the logs.
        self.shifted = self.sizes + 1 + np.sqrt(self.spans.variance.sum(axis=1).mean())
        logs = np.log(self.shifted[(self.sizes > 0) | ~self.sizes.any()])
        self.typical = np.median(logs)
        self.spread = max(1.5 * float(np.median(abs(logs - self.typical))), 0.4)

    def __len__(self) -> int:
        return len(self.labels)

    def exceed(self, parent: int, children: list[int]) -> bool:
        return bool((self._gap(self.unbounded, parent, children).scores > BEYOND_NOISE).any())

    def family(self, parent: int, children: list[int]) -> Family:
        gap = self._gap(self.spans, parent, children)
        evidence = self._evidence(gap, np.array([parent]))[0]
        # A large cell may be hidden too. Then only the size of the parent's row speaks.
        loose = self._gap(self.unbounded, parent, children)
        shown = loose.parts.low.sum() > 0.6 * loose.whole.low.sum()
        if evidence == -np.inf and shown and not loose.known.all() and loose.holds():
            evidence = -self._log_density(np.array([parent]))[0] - np.log(_scatter(gap))[0]
        return Family(parent, children, evidence + _STANDS_OUT * self.stands_out(parent))

    def patterns(self) -> list[list[Family]]:
        """The likeliest with parents first and last, then so with few lone rows; then one total."""
        rows = list(range(len(self)))
        found = [self._nested_runs(x, lone) for lone in (0, _LONE) for x in (rows, rows[::-1])]
        found.append([])
        for families in found:
            children = {row for family in families for row in family.children}
            roots = [row for row in rows if row not in children]
            top = max(roots, key=self.sizes.__getitem__)
            if len(roots) > 2 and all(family.parent != top for family in families):
                family = self.family(top, [row for row in roots if row != top])
                if family.evidence < 0 and self._odd_one_out(family):
                    # It may add up these rows and more.
                    family = family._replace(evidence=_STANDS_OUT)
                families += [family] if family.evidence > 0 else []
        return found

    def block_of_parents(self) -> NDArray:
        """A few rows at one end of the table, if they add up to the same as all the rest."""
        for rows in (np.arange(len(self)), np.arange(len(self))[::-1]):
            cut = int(abs(self.sizes[rows].cumsum() - self.sizes.sum() / 2).argmin()) + 1
            if 1 < cut <= len(rows) / 3:
                gap = Gap(*(self.spans.at(x).sum(axis=0).at(None) for x in np.split(rows, [cut])))
                if self._evidence(gap, rows[[cut - 1]])[0] > _BLOCK:
                    return np.isin(range(len(self)), rows[:cut])
        return np.zeros(len(self), dtype=bool)

    def evidence(self, families: Sequence[Family]) -> float:
        """The log odds of a whole pattern. Each plain row beside a parent counts against it."""
        sums = sum(family.evidence for family in families if not self._is_twin(family))
        twins = sum(family.evidence for family in filter(self._is_twin, families))
        parents = {family.parent for family in families}
        children = {row for family in families for row in family.children}
        choices = 0.0
        for siblings in (set(range(len(self))) - children, *(x.children for x in families)):
            if 0 < (chosen := len(parents.intersection(siblings))) < (size := len(siblings)):
                choices += lgamma(size + 2) - lgamma(chosen + 1) - lgamma(size - chosen + 1)
        others = children - parents if len(parents) > 1 else ()
        leaves = {word for row in others for word in words_of(self.labels[row])}
        words = [set(words_of(self.labels[row])) - leaves for row in parents]
        worded = any(sum(word in own for own in words) > 1 for word in set().union(*words[:3]))
        # Rows that are merely alike, or worded alike, prove nothing on their own.
        support = min(twins, max(sums, 0)) + worded * min(_STANDS_OUT, 3 * max(sums, 0))
        return sums + support - choices

    def contrast(self, families: Sequence[Family]) -> float:
        """Further log odds, from how much more alike in size the rows are without the parents."""
        parents = np.array([x.parent for x in families if not self._is_twin(x)], dtype=int)
        parents = parents[np.log(self.shifted[parents]) > self.typical]
        rows = np.flatnonzero(self.sizes)
        every, rest = (_log_marginal(self.shifted[x]) for x in (rows, np.setdiff1d(rows, parents)))
        return max(rest - every + self._log_density(parents).sum(), 0)

    def _is_twin(self, family: Family) -> bool:
        return int(np.count_nonzero(self.sizes[family.children])) < 2

    def stands_out(self, row: int) -> bool:
        """Whether a row's label is such as `999`, `1200`, `All Saints` or `Total North`."""
        words = words_of(self.labels[row])
        return self.special[row] or words[:1] == ["all"] or not TOTALS.isdisjoint(words)

    def _odd_one_out(self, family: Family) -> bool:
        """Whether a row is at least the sum of several, and its label is unlike all of theirs."""
        parent, children, _ = family
        unlike = any(
            len(kinds := {forms[row] for row in children}) == 1 and forms[parent] not in kinds
            for forms in (self.shapes, [label[:3] for label in self.labels])
        )
        large = len(children) > 3 and self.sizes[parent] > self.sizes[children].sum()
        return large and (unlike or self.stands_out(parent)) and not self.exceed(parent, children)

    def _nested_runs(self, order: list[int], lone: float) -> list[Family]:
        """Families of rows, then of their parents, and so on up."""
        families: list[Family] = []
        if self.alike and len(order) > _FIRST_ROWS:
            first = self._runs(order[:_FIRST_ROWS], set(), 0)
            if not any(x.evidence > _STANDS_OUT + log(_FIRST_ROWS) for x in first):
                return families
        while found := self._runs(order, {x.parent for x in families}, lone * (not families)):
            families += found
            children = {row for family in found for row in family.children}
            order = [row for row in order if row not in children]
        return families

    def _runs(self, order: list[int], parents: set[int], lone: float) -> list[Family]:
        """The best division of the rows into lone ones, and parents followed by their children."""
        rows, size = np.array(order), len(order)
        ends, evidence = self._candidates(rows)
        evidence[np.isin(rows, list(parents))] = -np.inf
        if parents:
            # Above the first families, a parent must hold one.
            held = np.cumsum(np.isin(rows, list(parents)))
            evidence[held[ends - 1] == held[:, None]] = -np.inf
        gains = evidence + _COVERED * np.minimum(ends - np.arange(size)[:, None], 8)
        best, choice = [0.0] * (size + 1), {}
        for start in reversed(range(size)):
            best[start] = best[start + 1] - lone
            for option in np.flatnonzero(gains[start] > -lone):
                if (total := gains[start, option] + best[ends[start, option]]) > best[start]:
                    best[start], choice[start] = total, option
        families, start = [], 0
        while start < size:
            end = ends[start, choice[start]] if start in choice else start + 1
            if start in choice:
                own = evidence[start, choice[start]] + _STANDS_OUT * self.stands_out(order[start])
                families.append(Family(order[start], order[start + 1 : end], own))
            start = end
        return families

    def _candidates(self, rows: NDArray) -> tuple[NDArray, NDArray]:
        """`[row, candidate]`: where a run after each row ends, and the evidence for that run."""
        starts, running = np.arange(1, len(rows) + 1)[:, None], np.r_[0, self.sizes[rows].cumsum()]
        sums = np.unique(running)
        nearest = np.searchsorted(sums, running[1:] + self.sizes[rows])[:, None] + _RUNS_TRIED
        # Empty rows belong to the run that they follow.
        ends = np.searchsorted(running, sums[nearest.clip(0, len(sums) - 1)], side="right") - 1
        tried = np.nonzero((ends > starts) & (self.sizes[rows] > 0)[:, None])
        low, high, variance = self.spans.at(rows)
        unknown = np.isinf(high)
        fields = np.array([low, np.where(unknown, 0, high), variance, unknown]).cumsum(axis=1)
        low, high, variance, unknown = fields[:, ends[tried] - 1] - fields[:, tried[0]]
        parts = Spans(low, np.where(unknown > 0, np.inf, high), variance.round(6))
        evidence = np.full(ends.shape, -np.inf)
        evidence[tried] = self._evidence(Gap(self.spans.at(rows[tried[0]]), parts), rows[tried[0]])
        return ends, evidence - np.maximum(_ANY_RUN, 1.5 * np.log((ends - starts).clip(1)))

    def _evidence(self, gap: Gap, parents: NDArray) -> NDArray:
        """For each row of `gap[row, column]`: the match, and how unlike the rest its parent is."""
        odds = gap.cell_log_odds().sum(axis=1)
        equal = ((gap.whole.low == gap.parts.low) | ~gap.known).all(axis=1) & (odds > -np.inf)
        if equal.any():
            # They may have been added up after the noise.
            step = np.full(gap.whole.low[equal].shape, self.base**2 / (4 * np.pi))
            exact = (
                Spans(x.low, np.where(x.variance > 0, x.low, x.high), step) for x in gap.at(equal)
            )
            odds[equal] = np.maximum(odds[equal], Gap(*exact).cell_log_odds().sum(axis=1) - 1)
        odds *= self.independent
        allowed = (abs(gap.scores) <= BEYOND_NOISE).all(axis=1) & gap.known.any(axis=1)
        # A coincidence is a row that happens to have this size, and then to match cell by cell.
        scatter = _scatter(gap)
        near = -np.log(scatter) - 0.5 * (gap.unexplained.sum(axis=1) / scatter) ** 2
        return np.where(allowed, odds + near - self._log_density(parents), -np.inf)

    def _log_density(self, rows: NDArray) -> NDArray:
        """Of an area of each row's size, if log sizes follow Student's t. Small ones are usual."""
        logs = np.log(self.shifted[rows])
        scores = (logs - self.typical).clip(0) / self.spread
        return -logs - log(self.spread) - 2 * np.log1p(scores**2 / 3)

    @staticmethod
    def _gap(spans: Spans, parent: int, children: list[int]) -> Gap:
        return Gap(spans.at([parent]), spans.at(children).sum(axis=0).at(None))


def _scatter(gap: Gap) -> NDArray:
    """The standard deviation of the gap in size between a row and a sum that only resembles it."""
    sizes = gap.whole.low.clip(0).sum(axis=1).clip(1)
    return np.sqrt((0.15 * sizes) ** 2 + 2 * sizes + gap.variance.sum(axis=1))


def _log_marginal(sizes: NDArray) -> float:
    """The log likelihood of log-normal sizes, with the mean and the variance integrated out."""
    logs, shape = np.log(sizes), (len(sizes) + 1) / 2
    scale = 0.2 + len(logs) * logs.var() / 2
    return lgamma(shape) - shape * log(scale) - log(len(logs)) / 2 - logs.sum()


def _distinct_columns(values: NDArray, variance: float) -> NDArray:
    """The largest columns, but for any that repeats another, and so is no further evidence."""
    shown = np.where(np.isfinite(values), values, 0)
    chosen: list[int] = []
    for column in np.argsort(-shown.sum(axis=0), kind="stable")[: 10 * _MOST_COLUMNS]:
        gaps = shown[:_FIRST_ROWS, np.array(chosen, dtype=int)] - shown[:_FIRST_ROWS, [column]]
        if len(chosen) < _MOST_COLUMNS and ((gaps**2).mean(axis=0) > 4 * variance).all():
            chosen.append(column)
    return np.array(chosen)


def _independent_share(counts: NDArray) -> float:
    """The effective number of columns, as a share of all: totals and their parts vary together."""
    if len(counts) < _MOST_COLUMNS:
        return 1
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    residuals = (counts - expected) / np.sqrt(expected + 1)
    covariance = residuals.T @ residuals
    effective = np.trace(covariance) ** 2 / max((covariance**2).sum(), 1e-9)
    return min((1 + effective) / counts.shape[1], 1)
