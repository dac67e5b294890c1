"""The point estimators, by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nestcount.estimators.least_squares import kalman_smoother, solve_dual, variance_bounds
from nestcount.estimators.measurements import Measurements, measure
from nestcount.estimators.programs import Problem, Subtrees, fit_passes
from nestcount.estimators.raking import rake
from nestcount.estimators.topdown import detail_pass, named_passes, one_pass, top_down
from nestcount.noise.scheme import Noise
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.tables import Tables

METHODS = (
    "least_squares",
    "nonnegative_least_squares",
    "topdown_basic",
    "topdown_multipass",
    "raking",
    "empirical_bayes",
)
_FOR_CROSSING = ("nonnegative_least_squares", "raking", "empirical_bayes")
_TOLERANCE = 1e-5
# The time that a direct solver takes grows faster than the categories do.
_MOST_QUERIES_SOLVED_DIRECTLY = 100


@dataclass(frozen=True, eq=False)
class PointEstimate:
    """`counts[area, category]` at the finest level: integers from TopDown, otherwise reals.

    Only `least_squares` has standard errors, `sd[level][area, query]`, and can go negative.
    """

    counts: NDArray
    sd: list[NDArray] | None = None


def estimate(
    tables: Tables,
    noise: Noise,
    method: str,
    zeros: str = "uncertain",
    *,
    passes: Sequence[Sequence[str]] | None = None,
    structural_zeros: NDArray | None = None,
) -> PointEstimate:
    """Estimate counts that add up at every level and keep every exact cell and bound.

    Parameters
    ----------
    method
        One of `METHODS`.
    zeros
        Where the law suppresses small counts, take a published 0 at `"face"` value, or as a more
        `"uncertain"` measurement than the other cells.
    passes
        For `topdown_multipass`, the names of the queries in each pass. By default these are the
        Total, any subtotals, and the categories.
    structural_zeros
        A mask `[area, category]` of the finest cells that are known to be empty.
    """
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if method not in _FOR_CROSSING:
        _require_nested(tables, method)
    shrink = method == "empirical_bayes"
    measured = measure(tables, noise.for_tables(tables), zeros, structural_zeros, shrink)
    if method == "raking":
        return _raked(measured)
    if measured.unmeasured.any():
        measured = measured.with_guesses(rake(measured))
    if method == "least_squares":
        return _least_squares(measured)
    if method in ("nonnegative_least_squares", "empirical_bayes"):
        return PointEstimate(_solve_whole(measured))
    if method == "topdown_basic":
        fitting, rounding = one_pass(tables.queries), detail_pass(tables.queries)
    else:
        fitting = rounding = named_passes(tables.queries, passes)
    return PointEstimate(top_down(measured, fitting, rounding))


def _require_nested(tables: Tables, method: str) -> None:
    areas = tables.areas
    if crossing := [name for n, name in enumerate(areas.names) if n not in areas.spine]:
        raise NestcountError(
            f"{method} needs levels that nest and cover the study, which {crossing[0]} does not. "
            "Use bayes, raking or nonnegative_least_squares, or leave out that table."
        )


def _least_squares(measured: Measurements) -> PointEstimate:
    # Only a cell with a bound is kept from going negative.
    levels = zip(measured.lower, measured.upper, strict=True)
    lower = [np.where((low > 0) | np.isfinite(high), low, -np.inf) for low, high in levels]
    counts, variances = (
        (None, variance_bounds(measured)) if _is_wide(measured) else kalman_smoother(measured)
    )
    if counts is None or _misses(measured, counts, 1e-3):
        counts = _solve_whole(replace(measured, lower=lower))
    return PointEstimate(counts, [np.sqrt(variance) for variance in variances])


def _is_wide(measured: Measurements) -> bool:
    return len(measured.tables.queries) > _MOST_QUERIES_SOLVED_DIRECTLY


def _raked(measured: Measurements) -> PointEstimate:
    counts = rake(measured)
    if not _misses(measured, counts, _TOLERANCE):
        return PointEstimate(counts)
    # Scaling only creeps towards a table whose exact sums force zeros. Go to the nearest such one.
    values = measured.tables.answers(counts)
    variances = [np.full(table.shape, np.inf) for table in values]
    variances[0][:, : counts.shape[1]] = counts + 0.01
    return PointEstimate(_solve_whole(replace(measured, values=values, variances=variances)))


def _misses(measured: Measurements, counts: NDArray, tolerance: float) -> bool:
    """Whether these counts break an exact cell or a bound."""
    sums = zip(measured.tables.answers(counts), measured.lower, measured.upper, strict=True)
    return any(
        (((low > 0) | np.isfinite(high)) & (abs(x - x.clip(low, high)) > tolerance)).any()
        for x, low, high in sums
    )


def _solve_whole(measured: Measurements) -> NDArray:
    """Weighted least squares within every limit. The quadratic program also names a conflict."""
    if _is_wide(measured) and (counts := solve_dual(measured)) is not None:
        return counts
    tree = Subtrees(measured.tables, 0, len(measured.values) - 1, 0, 1)
    fixed, lower, upper = map(tree.gather, (measured.invariants, measured.lower, measured.upper))
    problem = Problem(tree, fixed, np.zeros(len(fixed), dtype=bool), lower, upper)
    values, variances = tree.gather(measured.values), tree.gather(measured.variances)
    x = fit_passes(problem, values, variances, [np.ones(len(fixed), dtype=bool)])
    return tree.table(x, 0)[:, : len(measured.tables.queries.categories)]
