"""Which counts are withheld, so that no answer gives out a cell that the agency hid.

A sum is *fixed* if its 95% interval is a single value or, for a point estimate, if the published
cells and the bounds leave it one value. A hidden cell that is fixed is withheld. So is a fixed sum
that nobody published, if taking published cells from it, or it from one, would leave such a cell,
and one that is made of hidden cells alone.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse import csr_array

from nestcount.noise.limits import sum_limits
from nestcount.noise.spec import parse_noise
from nestcount.results.regions import Regions, gathered, same_cells
from nestcount.store.posterior import Posterior
from nestcount.study.draws import Draws, summarise, summed_draws
from nestcount.study.errors import caution
from nestcount.study.tables import HIDDEN, Tables

# From `members[region, unit]` and `groups[group, category]`, whether each such sum is fixed.
Fixed = Callable[[csr_array, NDArray], NDArray]

_SLACK = 1e-5
_KNOWN: WeakKeyDictionary[Posterior, "Withholding"] = WeakKeyDictionary()


class Withholding:
    """The withheld cells of one fit. It costs nothing if no cell is hidden."""

    def __init__(self, tables: Tables, fixed: Fixed) -> None:
        self.tables, self.fixed = tables, fixed
        self._shown = [np.zeros(table.shape, bool) for table in tables.values]
        self._hidden = [np.zeros(table.shape, bool) for table in tables.values]
        for level, values in tables.measurements:
            self._shown[level] |= np.isfinite(values)
            self._hidden[level] |= values == HIDDEN
        for hidden, shown in zip(self._hidden, self._shown, strict=True):
            hidden &= ~shown
        for level, area, query, at_least, at_most, *_ in tables.bounds:
            known = (at_least == at_most) & ~self._hidden[level][area, query]
            self._shown[level][area[known], query[known]] = True
        self.hides = any(hidden.any() for hidden in self._hidden)

    @property
    def count(self) -> int:
        """How many hidden cells are withheld."""
        return sum(int(secret.sum()) for secret in self._secrets)

    @cached_property
    def cells(self) -> list[NDArray]:
        """Whether each of the study's own cells is withheld, as `[level][area, query]`."""
        return [self.sums(x.members, self.tables.queries.matrix) for x in self.tables.areas.levels]

    def sums(self, members: csr_array, groups: NDArray, fixed: NDArray | None = None) -> NDArray:
        """Whether each `[region, group]` is withheld. Give `fixed` if it is already known."""
        withheld = np.zeros((members.shape[0], len(groups)), bool)
        if not self.hides:
            return withheld
        hidden = self._hidden[0][:, : groups.shape[1]]
        only_hidden = _meets(members, hidden, groups) & ~_meets(members, ~hidden, groups)
        doubtful = only_hidden | _meets(members, self._telling, groups)
        for level, ours, theirs in same_cells(self.tables, members, groups):
            withheld[ours] |= self._secrets[level][theirs]
            doubtful[ours] &= ~(self._shown[level] | self._hidden[level])[theirs]
        doubtful &= self._fixed_among(members, groups, doubtful) if fixed is None else fixed
        for group in np.flatnonzero(doubtful.any(axis=0)):
            rows = np.flatnonzero(doubtful[:, group])
            withheld[rows, group] |= self._exposes(
                members[rows], groups[group], only_hidden[rows, group]
            )
        return withheld

    def regions(self, regions: Regions, groups: NDArray) -> NDArray:
        """The same for regions that may hold parts of areas, whose means would show the wholes."""
        if not self.hides:
            return np.zeros((len(regions.ids), len(groups)), bool)
        members = self.tables.areas.levels[regions.level].members
        whole = regions.whole @ members
        withheld = self.sums(whole, groups)
        if regions.pieces is not None:
            area, holders = regions.pieces.area, regions.pieces.holders
            cut = holders @ self.sums(members[area], groups) > 0
            withheld |= self._fixed_among(whole, groups, cut)
        return withheld

    def probes(self, counts: NDArray) -> list[NDArray]:
        """A table `[unit, category]`, then the same with the withheld cells emptied and swollen."""
        levels, size = self.tables.areas.levels, counts.shape[1]
        inside = sum(
            x.at_units(self._categories(own)) for x, own in zip(levels, self._secrets, strict=True)
        )
        inside = (inside > 0) & ~self._shown[0][:, :size]
        swollen = counts + np.random.default_rng(0).integers(10**3, 10**6, counts.shape)
        return [
            counts.astype(np.int64),
            np.where(inside, 0 * swollen, counts),
            np.where(inside, swollen, counts),
        ]

    def follows(self, values: NDArray, probes: Sequence[NDArray]) -> NDArray:
        """Which `values[probe, quantity]` move with the withheld cells, unlike any open cell."""
        answers = np.stack([np.concatenate(self.tables.answers(one)) for one in probes], axis=-1)
        moving = ~np.concatenate(self.cells) & (np.ptp(answers, axis=-1) > 0)
        harmless = set(map(tuple, answers[moving].tolist()))
        return (values != values[0]).any(axis=0) & [tuple(x) not in harmless for x in values.T]

    def warn(self, what: str) -> str:
        """Say that a table which must add up holds the withheld counts, and return those words."""
        if not self.count:
            return ""
        words = (
            f"{what} must add up, so they hold counts that the agency hid and the estimates "
            f"withhold ({self.count:,} in the whole study). Do not publish them."
        )
        caution(words)
        return words

    @cached_property
    def _secrets(self) -> list[NDArray]:
        """`[level][area, query]`: the hidden cells that are fixed."""
        levels, queries = self.tables.areas.levels, self.tables.queries.matrix
        return [
            self._fixed_among(level.members, queries, hidden)
            for level, hidden in zip(levels, self._hidden, strict=True)
        ]

    @cached_property
    def _telling(self) -> NDArray:
        """`[unit, category]`: what is not shown, and is in a secret or a shown sum around one."""
        areas, size = self.tables.areas, len(self.tables.queries.categories)
        near = np.zeros((len(areas), len(self.tables.queries)), bool)
        for number, (level, secret) in enumerate(zip(areas.levels, self._secrets, strict=True)):
            wider = self._categories(secret) @ self.tables.queries.members.T > 0
            near |= level.at_units(secret | (wider & self._shown[number]))
            loose = level.at_units(secret)
            for other, shown in list(zip(areas.levels, self._shown, strict=True))[number + 1 :]:
                around = other.at_units(shown & (other.members @ loose > 0))
                near |= around
                loose &= ~(around & other.in_runs)
        return self._categories(near) & ~self._shown[0][:, :size]

    def _categories(self, cells: NDArray) -> NDArray:
        """The `[area, category]` that lie in the marked `[area, query]`."""
        return cells @ self.tables.queries.members > 0

    def _fixed_among(self, members: csr_array, groups: NDArray, wanted: NDArray) -> NDArray:
        fixed = wanted.copy()
        rows, columns = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
        if len(rows):
            fixed[np.ix_(rows, columns)] &= self.fixed(members[rows], groups[columns])
        return fixed

    def _exposes(self, members: csr_array, group: NDArray, only_hidden: NDArray) -> NDArray:
        """Whether each region's sum has telling cells left, once published ones are taken out.

        Those are taken greedily, the largest areas first or the widest queries first.
        """
        region, unit = members.nonzero()
        levels, matrix = self.tables.areas.levels, self.tables.queries.matrix
        inside = np.flatnonzero(self.tables.queries.members @ ~group == 0)
        inside = inside[np.argsort(-matrix[inside].sum(axis=1), kind="stable")]
        tiers = []
        for number in sorted(range(len(levels)), key=lambda number: len(levels[number])):
            level, area = levels[number], levels[number].of_finest[unit]
            cell = pd.factorize(region.astype(np.int64) * (len(level) + 1) + area)[0]
            size = np.append(np.diff(level.members.indptr), -1)[area]
            tiers.append((self._shown[number], area, cell, size))
        telling = self._telling[np.ix_(unit, group)] | only_hidden[region, None]
        exposed = np.ones(members.shape[0], bool)
        for steps in (product(tiers, inside), ((t, q) for q, t in product(inside, tiers))):
            left = np.ones((len(unit), group.sum()), bool)
            for (shown, area, cell, size), query in steps:
                columns = matrix[query, group]
                free = shown[area, query] & left[:, columns].all(axis=1)
                left[np.ix_(np.bincount(cell, free)[cell] == size, columns)] = False
            exposed &= np.bincount(region, (left & telling).any(axis=1), len(exposed)) > 0
        return exposed


def withholding(posterior: Posterior) -> Withholding:
    if posterior not in _KNOWN:
        tables = posterior.tables
        fixed: Fixed = (
            partial(single_valued, posterior.counts)
            if posterior.outcome
            else Determined(tables, posterior.settings.noise)
        )
        _KNOWN[posterior] = Withholding(tables, fixed)
    return _KNOWN[posterior]


def blank(frame: pd.DataFrame, withheld: ArrayLike, columns: Sequence[str]) -> pd.DataFrame:
    """Empty these columns in the withheld rows, and add the column `withheld` if there are any."""
    if not np.any(withheld):
        return frame
    frame = frame.assign(withheld=np.ravel(withheld))
    return frame.assign(**{name: frame[name].mask(frame["withheld"]) for name in columns})


def single_valued(draws: Draws, members: csr_array, groups: NDArray) -> NDArray:
    summary = gathered((rows, summarise(x)) for rows, x in summed_draws(draws, members, groups))
    return summary[..., 2] == summary[..., 3]


def _meets(members: csr_array, cells: NDArray, groups: NDArray) -> NDArray:
    return members @ cells @ csr_array(groups, dtype=float).T > 0


class Determined:
    """Which sums have one value in all real tables that obey the published cells and the bounds.

    A point in the relative interior of that polytope shows which limits always bind. A sum is
    determined if it does not change along random directions in the null space of those limits.
    """

    def __init__(self, tables: Tables, noise: str) -> None:
        self._tables, self._noise = tables, noise

    def __call__(self, members: csr_array, groups: NDArray) -> NDArray:
        terms = csr_array(groups, dtype=float).T
        first, second = (members @ one @ terms for one in self._directions)
        return np.hypot(first, second) < _SLACK

    @cached_property
    def limits(self) -> list[NDArray]:
        noise = parse_noise(self._noise)
        return sum_limits(self._tables, noise.for_tables(self._tables))

    @cached_property
    def _directions(self) -> NDArray:
        tables = self._tables
        least, most = self.limits[0][..., : len(tables.queries.categories)]
        free = np.flatnonzero(least < most)
        room, terms, limits = (most - least).ravel()[free], [], []
        for level, own, base in zip(
            tables.areas.levels, self.limits, tables.answers(least), strict=True
        ):
            low, high = (own - base).reshape(2, -1)
            rows = np.flatnonzero((low > 0) | (high < np.inf))
            sums = sparse.kron(level.members, tables.queries.members, "csr")[rows][:, free]
            binding = (np.diff(sums.indptr) > 0) & ((low[rows] > 0) | (high[rows] < sums @ room))
            terms.append(sums[binding].astype(float))
            limits.append(np.stack([low, high])[:, rows[binding]])
        sums = sparse.vstack(terms, format="csr")
        linked = np.unique(sums.indices)
        sums = sparse.vstack([sparse.eye_array(len(linked)), sums[:, linked]], format="csr")
        low, high = np.concatenate([[np.zeros(len(linked)), room[linked]], *limits], axis=1)
        directions = np.zeros((2, least.size))
        directions[:, free] = np.random.default_rng(0).normal(size=(2, len(free)))
        if len(linked) and (tight := _always_binding(sums, low, high)).any():
            equations = sparse.diags_array(sums[tight].sum(axis=1) ** -0.5) @ sums[tight]
            for one in directions:
                change = equations @ one[free[linked]]
                steps = 20 * len(linked)
                one[free[linked]] -= sparse.linalg.lsqr(
                    equations, change, 0, 1e-14, 1e-14, iter_lim=steps
                )[0]
        return directions.reshape(2, *least.shape)


def _always_binding(sums: csr_array, low: NDArray, high: NDArray) -> NDArray:
    """An interior-point method ends with slack in every limit that any solution leaves slack.

    With no true interior, it may stop for lack of precision. By then the slacks are far apart.
    """
    import clarabel

    equal, size = low == high, sums.shape[1]
    capped = ~equal & np.isfinite(high)
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.direct_solve_method = False, "qdldl"
    settings.equilibrate_enable = settings.iterative_refinement_enable = False
    settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = 1e-10
    solution = clarabel.DefaultSolver(
        sparse.csc_array((size, size)),
        np.zeros(size),
        sparse.vstack([sums[equal], -sums[~equal], sums[capped]], format="csc"),
        np.r_[low[equal], -low[~equal], high[capped]],
        [clarabel.ZeroConeT(equal.sum()), clarabel.NonnegativeConeT((~equal).sum() + capped.sum())],
        settings,
    ).solve()
    if "Infeasible" in str(solution.status):
        return equal  # Limits that contradict each other pin nothing down.
    values = sums @ np.array(solution.x)
    return equal | (np.minimum(values - low, high - values) < _SLACK)
