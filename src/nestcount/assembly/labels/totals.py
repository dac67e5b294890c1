"""Whether a variable's values fill their total, fall short of it, or divide it in several ways."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from math import log

import numpy as np

from nestcount.assembly.checks.sums import Gap
from nestcount.assembly.labels.hierarchy import CONVINCING, DOUBTFUL, REMAINDER, Hierarchy, fits
from nestcount.assembly.labels.published import Column, Doubt, UnrelatedLabels, cover, grouped
from nestcount.assembly.labels.terms import SEX_TERMS
from nestcount.assembly.labels.vocabulary import SEVERAL_ANSWERS, THE_REST, unit_of, words_of
from nestcount.readers.words import some

_MOST_VARIABLES = 12
_NEARLY_ALL = 0.95


class Totalled:
    """A variable's hierarchy, completed by its total.

    `confirmed` says whether the numbers show the leaves to add up to a total with nothing left
    over. If the values turn out to be those of several variables, `apart` has each one's leaves.
    """

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.tree = hierarchy
        self.doubts: list[Doubt] = []
        self.apart: list[set[int]] = []
        self.confirmed = False
        self.top = self._grand_total()
        if len(hierarchy.holders) > 1 or self.top is not None:
            self._complete()
        if not (self.confirmed or self.apart):
            self.doubts = [*self._doubts(), *self.doubts]

    def _grand_total(self) -> int | None:
        tree = self.tree
        if tree.whole is not None:
            return tree.whole
        for value in tree.values:
            if len(tree.leaves[value]) == len(tree.holders) and not tree.is_leaf(value):
                return None if tree.terms[value].band else value
        named = [x for x in tree.values if tree.terms[x].total and tree.is_leaf(x)]
        if not named or len(named) == len(tree.values) > 1:
            return None
        largest = max(named, key=tree.sizes.__getitem__)
        gaps = tree.gaps(largest, tree.holders.keys() - {largest})
        # `Residents` may be everyone, or a category beside `Visitors`.
        noun = len(words_of(tree.texts[largest])) == 1 and any(gap.falls_short() for gap in gaps)
        if tree.claims_all(largest) and not noun and not 0 < tree.sizes[largest] < 0.99:
            return largest
        if named[1:] or not any(gap.exceeds() for gap in gaps):
            raise UnrelatedLabels(
                f"{self._file}: it is unclear what is added up by {self._quoted(named)}, since no "
                "set of the other columns matches. The labels may overlap, or count different "
                "things.",
                unwanted=self._columns_outside([x for x in tree.values if x not in named]),
            )
        return None

    def _complete(self) -> None:
        tree, top = self.tree, self.top
        if top is None:
            self.apart = [] if tree.doubts else self._separate_variables()
            return
        gaps = self._gaps()
        if any(gap.exceeds() for gap in gaps):
            if apart := self._separate_variables():
                self.apart = apart
                return
            refusal = self._overlap(top)
            # Weaker signs of subtotals are accepted, but only if they close the gap.
            tree.search(lenient=True)
            if not fits(gaps := self._gaps()):
                raise refusal
        leaves = self._leaves()
        if any(gap.falls_short() for gap in gaps):
            leaves.add(tree.add_leaf(REMAINDER))
        elif any(gap.known.any() for gap in gaps):
            self.confirmed = not any(
                text.startswith(REMAINDER) for text in tree.texts[len(tree.sizes) :]
            )
        if tree.is_leaf(top):
            tree.settle(top, leaves)

    def _leaves(self) -> set[int]:
        return self.tree.holders.keys() - {self.top}

    def _gaps(self) -> list[Gap]:
        return [] if self.top is None else self.tree.gaps(self.top, self._leaves())

    def _branches(self) -> list[set[int]]:
        """The leaves in order, in the fewest sets that no value but the total spans."""
        tree = self.tree
        branch = {leaf: {leaf} for leaf in self._leaves()}
        for value in (x for x in tree.values if x != self.top and not tree.is_leaf(x)):
            joined = set().union(*(branch[leaf] for leaf in tree.leaves[value]))
            branch |= dict.fromkeys(joined, joined)
        ordered = (branch[next(iter(tree.leaves[x]))] for x in tree.values if x != self.top)
        return list({id(leaves): leaves for leaves in ordered}.values())

    def _separate_variables(self) -> list[set[int]]:
        """Stretches of the values that each add up to the same number in every area."""
        tree, branches = self.tree, self._branches()
        value_of = tree.variable.value_of
        for block in grouped(value_of, lambda column: (column.block, column.times)).values():
            files = grouped(block, lambda column: column.table).values()
            leaves = [tree.union({value_of[x] for x in own} - {self.top}) for own in files]
            if leaves[1:] and self._fills_beside_single_columns(leaves):
                return leaves
        for tally in tree.tallies[:3]:
            covers = [self._cover(own, tally.places.keys()) for own in branches]
            shown = [at for at, (parts, _) in enumerate(covers) if parts]
            sizes = [tally.sum(covers[at][0]).low.sum() for at in shown]
            for count in range(min(len(shown), _MOST_VARIABLES), 1, -1):
                stretches = _equal_stretches(sizes, count)
                groups = [set().union(*(branches[shown[at]] for at in x)) for x in stretches]
                if all(groups) and self._alike(groups):
                    return groups
        return []

    def _fills_beside_single_columns(self, files: list[set[int]]) -> bool:
        """A file of one column, such as `Adults`, cuts across one whose values fill the total."""
        if self.top is None or sum(map(len, files)) != len(set().union(*files)) or not all(files):
            return False
        gaps = [self.tree.gaps(self.top, leaves) for leaves in files]
        return any(map(fits, gaps)) and all(
            fits(own) or (len(leaves) == 1 and not any(gap.exceeds() for gap in own))
            for leaves, own in zip(files, gaps, strict=True)
        )

    def _cover(self, leaves: set[int], among: Collection[int]) -> tuple[list[int], bool]:
        inside = (x for x in self.tree.within(leaves) if x in among and x != self.top)
        return cover(leaves, {value: self.tree.leaves[value] for value in inside})

    def _alike(self, groups: list[set[int]]) -> bool:
        """Two categories may well be alike. Two totals, or all ages and all sexes, are one."""
        tree = self.tree
        if self.top is not None:
            return all(fits(tree.gaps(self.top, group)) for group in groups)
        evident = list(map(self._is_evidently_whole, groups))
        if any(self._is_one_value(x) and not own for x, own in zip(groups, evident, strict=True)):
            return False
        least = np.inf
        for group in groups[1:]:
            gaps = []
            for tally in tree.tallies:
                (one, known), (other, whole) = (
                    self._cover(x, tally.places) for x in (groups[0], group)
                )
                gaps += [Gap(tally.sum(one), tally.sum(other))] if known and whole else []
            if not fits(gaps):
                return False
            least = min(least, sum(gap.log_odds(strict=not all(evident)) for gap in gaps))
        beyond = least if all(evident) else least - log(len(tree.values)) - CONVINCING
        if DOUBTFUL - CONVINCING < beyond <= 0 and not all(evident):
            first, second = (self._quoted(tree.within(group)) for group in groups[:2])
            message = (
                f"{self._file}: {first} add up to nearly the same as {second} in every area, but "
                "there are too few counts to be sure that they are separate variables."
            )
            self.doubts.append(Doubt(message, self._columns_outside(tree.within(groups[0]))))
        return beyond > 0

    def _is_one_value(self, leaves: set[int]) -> bool:
        sizes = [self.tree.sizes[leaf] for leaf in leaves if leaf < len(self.tree.sizes)]
        return len(sizes) == len(leaves) and max(sizes) >= _NEARLY_ALL * sum(sizes)

    def _is_evidently_whole(self, leaves: set[int]) -> bool:
        tree = self.tree
        terms = [tree.terms[leaf] for leaf in leaves]
        totalled = any(
            tree.terms[x].total and tree.leaves[x] == leaves for x in tree.within(leaves)
        )
        edges = {edge for term in terms if term.band for edge in term.band[:2]}
        series = all(term.band for term in terms) and np.inf in edges and min(edges) <= 1
        return totalled or series or SEX_TERMS.keys() == set(terms)

    def _overlap(self, top: int) -> UnrelatedLabels:
        gap, tally, _ = next(
            x for x in self.tree.comparisons(top, self._leaves()) if x[0].exceeds()
        )
        cell = int(gap.scores.argmax())
        column, row = tally.source(top, cell)
        return UnrelatedLabels(
            f"{column.place(row)}: the categories add up to {gap.parts.low[cell]:,.0f}, but their "
            f"total, {column.label!r}, is {gap.whole.low[cell]:,.0f}. So the labels overlap, as "
            "when a person may give several answers or the table holds several variables, and "
            "they cannot all be categories. If the gap is noise, check --noise.",
            unwanted=self._columns_outside([*self._exclusive_values(top), top]),
        )

    def _exclusive_values(self, top: int) -> list[int]:
        """Values worded alike that fill the total, or else the parts of a subtotal, or else one."""
        tree = self.tree
        values = [value for value in tree.values if value != top]
        sums = [tree.leaves[x] for x in values if tree.terms[x].total and not tree.is_leaf(x)]
        for key in (lambda x: tree.terms[x].path[:1], lambda x: bool(tree.terms[x].band)):
            for leaves in map(tree.union, grouped(values, key).values()):
                if len(leaves) > 1 and fits(tree.gaps(top, leaves)):
                    return tree.within(leaves)
        return tree.within(max(sums, key=len, default=tree.leaves[values[0]]))

    def _doubts(self) -> Iterator[Doubt]:
        tree = self.tree
        for value, parts in tree.doubts.items():
            yield Doubt(
                f"{self._file}: {self._quoted([value])} is close to the sum of "
                f"{self._quoted(parts)}, but there are too few counts to be sure.",
                tree.variable.columns_with([value]),
            )
        for value in filter(tree.is_leaf, tree.values):
            if tree.terms[value].total and unit_of(tree.terms[value].path[-1]):
                yield Doubt(
                    f"{self._file}: {self._quoted([value])} is not the sum of the other labels, so "
                    "it may count different things.",
                    tree.variable.columns_with([value]),
                )
        if self.top is None and (whole := self._whole_beside_others()):
            yield Doubt(
                f"{self._file}: {self._quoted(whole)} seem to count everyone, but the other labels "
                "add up to other numbers, so they may count different things.",
                self._columns_outside(whole),
            )
        branches = self._branches()
        totals = [x for x in tree.values if tree.terms[x].total and tree.leaves[x] in branches]
        guessed = any(x in tree.by_position for x in totals) and not tree.variable.name
        if self.top is None and branches[1:] and (guessed or len(totals) == len(branches)):
            yield Doubt(
                f"{self._file}: no label counts everyone, so {self._quoted(totals)} and the other "
                "labels may overlap, or count different populations.",
                self._columns_outside(tree.within(tree.leaves[totals[0]])),
            )
        worded = [x for x in tree.values if tree.is_leaf(x) and not tree.terms[x].band]
        if (
            worded[1:]
            and SEX_TERMS.keys() != {tree.terms[x] for x in worded}
            and self._may_overlap()
        ):
            yield Doubt(
                f"{self._file}: a record may have several answers, so {self._quoted(worded)} may "
                "overlap. One of them can be fitted with the total.",
                tree.variable.columns_with(set(tree.values) - {worded[0], self.top}),
            )

    def _whole_beside_others(self) -> list[int]:
        """Both sexes or all ages beside other labels."""
        tree = self.tree
        sexes = [value for value in tree.values if tree.terms[value] in SEX_TERMS]
        bands = [x for x in tree.values if tree.terms[x].band and tree.is_leaf(x)]
        ages = not tree.variable.name and any("age" in x.topic for x in tree.variable.facets)
        others = {x for x in tree.values if tree.is_leaf(x) and not THE_REST.search(tree.texts[x])}
        for whole in (sexes, bands if ages else []):
            if whole and others - set(whole) and self._is_evidently_whole(set(whole)):
                return whole
        return []

    def _may_overlap(self) -> bool:
        columns = self.tree.variable.value_of
        texts = {self.tree.variable.name, *(x.table.counting for x in columns)}
        return any(map(SEVERAL_ANSWERS.search, texts | {column.name for column in columns}))

    @property
    def _file(self) -> str:
        return next(iter(self.tree.variable.value_of)).table.name

    def _quoted(self, values: Sequence[int]) -> str:
        return some(self.tree.texts[value] for value in values)

    def _columns_outside(self, values: Sequence[int]) -> list[Column]:
        return self.tree.variable.columns_with(set(self.tree.values) - set(values))


def _equal_stretches(sizes: Sequence[float], count: int) -> list[range]:
    """Cut a list into stretches of about the same size. Zeros stay with the stretch before."""
    sums = np.cumsum(sizes)
    distances = abs(sums[::-1, None] - sums[-1] * np.arange(1, count + 1) / count)
    ends = (len(sums) - distances.argmin(axis=0)).tolist()
    return [range(start, end) for start, end in pairwise([0, *ends])]
