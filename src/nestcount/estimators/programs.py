"""Sparse quadratic and linear programs over the cells of a tree of areas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import sparse

from nestcount.study.areas import OUTSIDE
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Tables


@dataclass(frozen=True, eq=False)
class Subtrees:
    """The areas `first:stop` of level `top`, with their descendants down to level `bottom`.

    Every cell (an area and a query) is a variable, in the order level, area, query. Giving sums
    variables of their own keeps the problems sparse however many categories there are. Only the
    whole study, from the units to the root, may have geographies that cross.
    """

    tables: Tables
    bottom: int
    top: int
    first: int
    stop: int

    @cached_property
    def spans(self) -> dict[int, slice]:
        """The areas of each level that take part."""
        levels = self.tables.areas.levels
        if not self.tables.areas.nested:
            return {number: slice(0, len(level)) for number, level in enumerate(levels)}
        ends = levels[self.top].starts[[self.first, self.stop]]
        return {
            level: slice(*np.searchsorted(levels[level].starts, ends))
            for level in range(self.bottom, self.top + 1)
        }

    @cached_property
    def cells(self) -> NDArray:
        """Three rows: the level, the area and the query of each variable."""
        queries = len(self.tables.queries)
        grids = [
            np.mgrid[level : level + 1, span, :queries].reshape(3, -1)
            for level, span in self.spans.items()
        ]
        return np.hstack(grids)

    @cached_property
    def family(self) -> NDArray:
        """For each variable, which of the top areas it lies in, counting from 0."""
        tops = [self._holders(level, self.top) for level in self.spans]
        return np.repeat(np.concatenate(tops), len(self.tables.queries))

    @cached_property
    def is_category(self) -> NDArray:
        return self.cells[2] < len(self.tables.queries.categories)

    @cached_property
    def links(self) -> sparse.csr_array:
        """`links @ x = 0` says that sums equal their categories, and parents their children."""
        level, spine = self.cells[0], self.tables.areas.spine
        queries, categories = self.tables.queries.members.shape
        size, terms = len(level), self.tables.queries.members[categories:].tocoo()
        within = sparse.coo_array((terms.data, (terms.row + categories, terms.col)), (queries,) * 2)
        parts = sparse.kron(sparse.eye_array(size // queries), within, "csr")
        for above in range(self.bottom + 1, self.top + 1):
            below = spine[spine.index(above) - 1] if above in spine else 0
            holders = self._holders(below, above)
            inside = np.flatnonzero(holders != OUTSIDE)
            parents, children = (
                (
                    np.searchsorted(level, tier) + areas[:, None] * queries + range(categories)
                ).ravel()
                for tier, areas in [(above, holders[inside]), (below, inside)]
            )
            ones = np.ones(len(children))
            parts = parts + sparse.coo_array((ones, (parents, children)), (size, size))
        is_sum = ~self.is_category | (level > self.bottom)
        return sparse.csr_array(parts - sparse.eye_array(size))[is_sum]

    def _holders(self, below: int, above: int) -> NDArray:
        """For each area of one level, its area's place among those taking part at another."""
        levels = self.tables.areas.levels
        units = levels[below].firsts[self.spans[below]]
        return levels[above].of_finest[units] - self.spans[above].start

    def gather(self, arrays: Sequence[NDArray]) -> NDArray:
        """Turn arrays `[level][area, query]` into a value per variable."""
        return np.concatenate([arrays[level][span].ravel() for level, span in self.spans.items()])

    def table(self, x: NDArray, level: int) -> NDArray:
        """One level of a solution, as `[area, query]`."""
        return x[self.cells[0] == level].reshape(-1, len(self.tables.queries))

    def pick(self, mask: NDArray) -> sparse.csr_array:
        """The matrix that selects some variables."""
        return sparse.eye_array(len(mask), format="csr")[mask]


@dataclass(frozen=True, eq=False)
class Problem:
    """Non-negative cells that add up, and equal `fixed` wherever that is not NaN.

    `inherited` marks the fixed cells that are estimates from the step above, not invariants. The
    other cells lie from `lower` to `upper`, and a `lower` of minus infinity lets one be negative.
    """

    tree: Subtrees
    fixed: NDArray
    inherited: NDArray
    lower: NDArray | float = 0.0
    upper: NDArray | float = np.inf

    @cached_property
    def is_fixed(self) -> NDArray:
        return ~np.isnan(self.fixed)

    def bounds(self) -> tuple[NDArray, NDArray]:
        fixed = self.is_fixed
        return np.where(fixed, self.fixed, self.lower), np.where(fixed, self.fixed, self.upper)


def runs(starts: NDArray, size: int) -> Iterator[tuple[int, int]]:
    """Cut parents, whose descendants begin at `starts`, into runs with about `size` of those."""
    batch = starts[:-1] // max(size, 1)
    return pairwise([*np.flatnonzero(np.diff(batch, prepend=-1)), len(batch)])


# Added to each slack: an interior-point solver needs constraints that have an interior.
_MARGIN = 1e-5


def fit_passes(
    problem: Problem, values: NDArray, variances: NDArray, passes: Sequence[NDArray]
) -> NDArray:
    """Fit each pass's cells by inverse variance, holding the answers of the passes before it.

    `passes` are masks over the variables. With one that holds them all, this is the basic
    estimator.
    """
    measured = np.isfinite(variances) & ~problem.is_fixed
    weights = np.divide(1, variances, out=np.zeros(len(values)), where=measured)
    stages = [cells & measured for cells in passes if (cells & measured).any()] or [measured]
    lower, upper = problem.bounds()
    for cells in stages[:-1]:
        x = _solve(problem, values, weights * cells, lower, upper)
        slack = smallest_slack(problem, x, cells, lower, upper)[problem.tree.family] + _MARGIN
        lower = np.where(cells, np.maximum(lower, x - slack), lower)
        upper = np.where(cells, np.minimum(upper, x + slack), upper)
    return _solve(problem, values, weights * stages[-1], lower, upper)


def smallest_slack(
    problem: Problem, answers: NDArray, cells: NDArray, lower: NDArray, upper: NDArray
) -> NDArray:
    """For each family, the least distance from `answers` within which `cells` can all be held."""
    tree = problem.tree
    size, families = len(answers), tree.stop - tree.first
    picked, own = tree.pick(cells), sparse.eye_array(families, format="csr")[tree.family[cells]]
    result = scipy.optimize.linprog(
        np.r_[np.zeros(size), np.ones(families)],
        A_ub=sparse.block_array([[picked, -own], [-picked, -own]]),
        b_ub=np.r_[answers[cells], -answers[cells]],
        A_eq=sparse.hstack([tree.links, sparse.csr_array((tree.links.shape[0], families))]),
        b_eq=np.zeros(tree.links.shape[0]),
        bounds=np.r_[np.c_[lower, upper], np.tile([0, np.inf], (families, 1))],
    )
    if not result.success:
        raise explain_failure(problem, result.message)
    return result.x[size:]


def _solve(
    problem: Problem, values: NDArray, weights: NDArray, lower: NDArray, upper: NDArray
) -> NDArray:
    import clarabel  # Slow to import, and most commands do not need it.

    tree, free = problem.tree, ~problem.is_fixed
    # Solving for the change from the measurements keeps large counts from swamping the tolerances.
    x = np.where(free, values, problem.fixed)
    # Sums of non-negative cells need no bound at 0 of their own.
    finest, capped = tree.is_category & (tree.cells[0] == tree.bottom), np.isfinite(upper)
    floored, capped = (np.isfinite(lower) & ((lower > 0) | finest | capped))[free], capped[free]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.direct_solve_method = "qdldl"
    solution = clarabel.DefaultSolver(
        sparse.diags_array(weights[free], format="csc"),
        np.zeros(free.sum()),
        sparse.vstack([tree.links[:, free], -tree.pick(floored), tree.pick(capped)], format="csc"),
        np.r_[-(tree.links @ x), (x - lower)[free][floored], (upper - x)[free][capped]],
        [
            clarabel.ZeroConeT(tree.links.shape[0]),
            clarabel.NonnegativeConeT(floored.sum() + capped.sum()),
        ],
        settings,
    ).solve()
    if solution.status not in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
        raise explain_failure(problem, str(solution.status))
    x[free] += solution.x
    return np.clip(x, lower, upper)


_MOST_LISTED = 12


def explain_failure(problem: Problem, status: str) -> NestcountError:
    """The error for a problem that a solver gave up on, with `status` as its own account."""
    culprits = _conflicting_cells(problem)
    if len(culprits) == 0:
        area = _area_holding(problem, np.flatnonzero(problem.tree.family == 0))
        return NestcountError(
            f"The solver failed on {area} or an area solved with it ({status}), though the "
            "constraints can be met. Noise variances of very different sizes can cause this."
        )
    return NestcountError(
        f"No non-negative counts in {_area_holding(problem, culprits)} add up and meet all of: "
        f"{_listed(problem, culprits)}. Check these cells, any bounds, and which cells the noise "
        "law calls exact."
    )


def explain_no_rounding(problem: Problem) -> NestcountError:
    """The error for one family whose constraints have a real solution but no rounding of it."""
    area = _area_holding(problem, np.arange(len(problem.fixed)))
    return NestcountError(
        f"No rounding of the counts in {area} keeps these sums, which do not nest: "
        f"{_listed(problem, np.flatnonzero(problem.is_fixed)[::-1])}. "
        "Call fewer overlapping sums exact, or use nonnegative_least_squares."
    )


def _conflicting_cells(problem: Problem) -> NDArray:
    """The limited cells in a smallest Farkas certificate: y with A'y >= 0 and b'y = -1."""
    tree, (lower, upper) = problem.tree, problem.bounds()
    capped, floored = np.isfinite(upper), lower > 0
    limited = np.r_[np.flatnonzero(capped), np.flatnonzero(floored)]
    free = tree.links.shape[0]
    result = scipy.optimize.linprog(
        np.r_[np.zeros(free), np.ones(len(limited))],
        A_ub=sparse.hstack([tree.links.T, -tree.pick(capped).T, tree.pick(floored).T]),
        b_ub=np.zeros(len(problem.fixed)),
        A_eq=[np.r_[np.zeros(free), upper[capped], -lower[floored]]],
        b_eq=[-1],
        bounds=[(None, None)] * free + [(0, None)] * len(limited),
    )
    if not result.success:
        return limited[:0]
    weights = result.x[free:]
    return np.unique(limited[weights > 1e-6 * weights.max()])[::-1]


def _area_holding(problem: Problem, variables: NDArray) -> str:
    """The smallest nested area that holds all of these cells."""
    areas = problem.tree.tables.areas
    level, area, _ = problem.tree.cells[:, variables]
    units = np.concatenate(
        [areas.levels[tier].members[area[level == tier]].indices for tier in np.unique(level)]
    )
    above = (areas.levels[tier] for tier in areas.spine if tier >= level.max())
    tier = next(tier for tier in above if np.ptp(tier.of_finest[units]) == 0)
    return f"{tier.name} {tier.ids[tier.of_finest[units[0]]]!r}"


def _describe_limits(lower: float, upper: float) -> str:
    if lower == upper:
        return f"= {lower:.0f}"
    return f"at least {lower:.0f}" if np.isinf(upper) else f"from {lower:.0f} to {upper:.0f}"


def _listed(problem: Problem, variables: NDArray) -> str:
    tree, (lower, upper) = problem.tree, problem.bounds()
    items = [
        f"{tree.tables.describe_cell(*tree.cells[:, cell])} "
        + _describe_limits(lower[cell], upper[cell])
        + (" (as estimated at the level above)" if problem.inherited[cell] else "")
        for cell in variables[:_MOST_LISTED]
    ]
    if len(variables) > _MOST_LISTED:
        items.append(f"and {len(variables) - _MOST_LISTED} more")
    return "; ".join(items)
