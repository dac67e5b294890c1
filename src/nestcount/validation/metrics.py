"""Scores of one column of estimates against the truth."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.study.areas import Areas

ALL = "all"  # The level and category of a figure that belongs to the whole fit.
NOMINAL = 0.95
LARGEST_SMALL_COUNT = 4
PIT_BINS = 10
FEWEST_CLUSTERS = 10
FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)


class Score(NamedTuple):
    """A single number or, if it has an `x`, one point of a curve."""

    metric: str
    value: float
    x: float = np.nan


def point_scores(
    estimate: NDArray, truth: NDArray, cluster: NDArray | None = None
) -> Iterator[Score]:
    """Error, bias and the detection of non-zero counts. Undefined scores are left out.

    Curves come only with `cluster`. `squared_error` splits the mean squared error among them.
    """
    error = estimate - truth
    yield Score("rmse", np.sqrt(np.mean(error**2)))
    yield Score("bias", error.mean())
    small = (truth > 0) & (truth <= LARGEST_SMALL_COUNT)
    for metric, cells in (("bias_zero", truth == 0), ("bias_small", small)):
        if cells.any():
            yield Score(metric, error[cells].mean())
    if cluster is not None:
        yield from _by_cluster("squared_error", error**2, cluster)
    if truth.any() and not truth.all():
        false_rate, true_rate = roc_curve(estimate, truth > 0)
        yield Score("auc", float(np.trapezoid(true_rate, false_rate)))
        if cluster is not None:
            heights = np.interp(FALSE_POSITIVE_RATES, false_rate, true_rate)
            yield from map(partial(Score, "roc"), heights, FALSE_POSITIVE_RATES)


def interval_scores(
    lower: NDArray, upper: NDArray, pit: NDArray, truth: NDArray, cluster: NDArray | None = None
) -> Iterator[Score]:
    """Coverage, width and score of the intervals, and how far the PIT values are from uniform.

    `coverage` is that of the intervals as reported, which on small integers is more than they
    promise. `pit_coverage` is randomised, and free of that.
    """
    covered = covered_by_pit(pit)
    yield Score("coverage", float(np.mean((lower <= truth) & (truth <= upper))))
    yield Score("interval_width", float(np.mean(upper - lower)))
    yield Score("interval_score", float(interval_score(lower, upper, truth).mean()))
    yield Score("pit_coverage", float(covered.mean()))
    yield Score("pit_distance", distance_from_uniform(pit))
    if cluster is not None:
        yield from _by_cluster("pit_coverage_residual", covered - covered.mean(), cluster)
        density, edges = np.histogram(pit, PIT_BINS, range=(0, 1), density=True)
        yield from map(partial(Score, "pit_density"), density, edges[:-1])


def interval_score(lower: NDArray, upper: NDArray, truth: NDArray) -> NDArray:
    """Of 95% intervals (Gneiting and Raftery 2007): the width, plus 40 times any miss."""
    return upper - lower + 2 / (1 - NOMINAL) * abs(truth - np.clip(truth, lower, upper))


def _by_cluster(metric: str, values: NDArray, cluster: NDArray) -> Iterator[Score]:
    """Each cluster's part of the mean."""
    parts = np.bincount(cluster, values) / len(values)
    return (Score(metric, float(parts[number]), float(number)) for number in np.unique(cluster))


def covered_by_pit(pit: NDArray) -> NDArray:
    return np.abs(pit - 0.5) <= NOMINAL / 2


def roc_curve(score: NDArray, positive: NDArray) -> tuple[NDArray, NDArray]:
    """False and true positive rates as the threshold falls. Ties make a straight segment."""
    # Rounded, so that a solver's last digits do not rank areas that it holds to be equal.
    _, rank = np.unique(-np.round(score, 6), return_inverse=True)
    false, true = (np.r_[0, np.bincount(rank, kind).cumsum()] for kind in (~positive, positive))
    return false / false[-1], true / true[-1]


def randomised_pit(below: NDArray, equal: NDArray, rng: np.random.Generator) -> NDArray:
    """Uniform on (0, 1) if P(less than the value) and P(the value) are calibrated."""
    return np.clip(below + rng.random(below.shape) * equal, 0, 1)


def distance_from_uniform(pit: NDArray) -> float:
    """Kolmogorov's distance: the largest gap between the values' distribution and a uniform."""
    gaps = np.arange(1, len(pit) + 1) / len(pit) - np.sort(pit)
    return float(max(gaps.max(), 1 / len(pit) - gaps.min()))


def clusters(areas: Areas, level: int) -> NDArray:
    """For each area of a level, its first unit's area at the coarsest nested level with enough."""
    enough = [n for n in areas.spine if len(areas.levels[n]) >= FEWEST_CLUSTERS]
    return areas.levels[max(enough, default=0)].of_finest[areas.levels[level].firsts]


def clustered_error(values: NDArray, cluster: NDArray) -> float:
    """The standard error of the mean when only different clusters are independent."""
    _, index = np.unique(cluster, return_inverse=True)
    sums = np.bincount(index, values - values.mean())
    if len(sums) < 2:
        return np.nan
    return float(np.sqrt(len(sums) * sums.var(ddof=1)) / len(values))
