"""Updates of the effects in areas, and of their sds: against the counts, and against each other.

An effect and the finer ones under it are known together far better than apart. So besides moving
against the counts, the coarse one takes a Gibbs step in which the fine ones make up the difference
and no mean changes. That is the interweaving of Yu and Meng (2011). In both, the sd moves with the
effects integrated out: exactly in the second, and by a normal approximation in the first.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.compiled import inlined, internal, kernel
from nestcount.numerics.vector_math import exp, log
from nestcount.prior.factor.cells import CURVATURE, GRADIENT, VALUE, Cells, score, shift

# A proposal drifts by at most this many of its sds. A longer drift, from a tail that is not
# normal, could never be reversed and so would never be accepted.
_LONGEST_DRIFT = 2.0
_LONGEST_GREEDY_STEP = 0.7
# Columns of random numbers that are for the sds, after those for the areas.
SPARE = 4


class Effects(NamedTuple):
    """One geography's `values[component, area]`, which end in a spare area's 0.

    A site takes `loading` times the effect of the area `of_site`. An effect is normal, with its
    `tier`'s variance over its entry of `weights`. `tiers` is the range of those.
    """

    values: NDArray
    weights: NDArray
    of_site: NDArray
    loading: NDArray
    tier: NDArray
    tiers: tuple[int, int]


class Sds(NamedTuple):
    """`logs[tier, component]`, and their normal priors. A precision of 0 marks a fixed one."""

    logs: NDArray
    centres: NDArray
    precisions: NDArray
    least: float
    most: float


class Nesting(NamedTuple):
    """How the effects of some `wholes` can be made up for by those of another geography.

    The components `parts[starts[n]:starts[n + 1]]` make up the nth whole. A fine area lies in the
    area `holder`, and takes `loading` times its effect.
    """

    wholes: NDArray
    starts: NDArray
    parts: NDArray
    holder: NDArray
    loading: NDArray


class Randoms(NamedTuple):
    """Standard normal and exponential numbers, with a row for each component."""

    normals: NDArray
    slacks: NDArray

    @classmethod
    def draw(cls, rng: np.random.Generator, rows: int, size: int, tests: int) -> "Randoms":
        return cls(
            rng.standard_normal((rows, size + SPARE)),
            rng.standard_exponential((rows, tests + SPARE)),
        )


@kernel
def update_effects(
    cells: Cells,
    effects: Effects,
    sds: Sds,
    components: NDArray,
    tier: int,
    greedy: bool,
    randoms: Randoms,
) -> float:
    """A Metropolis-Hastings step in every area, after one in the sd of `tier` unless that is -1.

    A `greedy` step only goes uphill, to find a start. Returns the acceptance rate.
    """
    areas, accepted = len(effects.tier), 0
    changes, by_site = np.empty(len(effects.of_site)), np.empty((3, len(effects.of_site)))
    steps, precisions = np.empty(areas + 1), np.empty(areas)
    before, after, at_zero = (
        np.empty((3, areas + 1)),
        np.empty((3, areas + 1)),
        np.empty((3, areas + 1)),
    )
    for row in range(len(components)):
        component, normals, slacks = components[row], randoms.normals[row], randoms.slacks[row]
        values = effects.values[component]
        write_precisions(effects, sds, component, precisions)
        for area in range(areas + 1):
            steps[area] = 0.0
        _score_areas(cells, effects, component, steps, changes, by_site, before)
        if tier >= 0 and sds.precisions[tier, component] > 0:
            for area in range(areas):
                steps[area] = -values[area]
            _score_areas(cells, effects, component, steps, changes, by_site, at_zero)
            _approximate(at_zero)
            step = _step_sd(
                effects, sds, component, tier, precisions, at_zero, normals[-1], slacks[-1]
            )
            if step:
                log_ratio = _transport(values, effects.tier, tier, precisions, at_zero, step, steps)
                _score_areas(cells, effects, component, steps, changes, by_site, after)
                for area in range(areas):
                    log_ratio += after[VALUE, area] - before[VALUE, area]
                if log_ratio > -slacks[-2]:
                    sds.logs[tier, component] += step
                    write_precisions(effects, sds, component, precisions)
                    _move(cells, effects, component, steps, changes)
                    before, after = after, before
        for area in range(areas):
            gradient = before[GRADIENT, area] - precisions[area] * values[area]
            curvature = before[CURVATURE, area] + precisions[area]
            uphill = min(max(gradient / curvature, -_LONGEST_GREEDY_STEP), _LONGEST_GREEDY_STEP)
            steps[area] = uphill if greedy else _newton_step(gradient, curvature, normals[area])
        if not greedy:
            _score_areas(cells, effects, component, steps, changes, by_site, after)
            accepted += _accept(values, precisions, before, after, slacks, steps)
        _move(cells, effects, component, steps, changes)
    return accepted / (areas * len(components))


@kernel
def interweave(
    coarse: Effects, fine: Effects, nesting: Nesting, sds: Sds, randoms: Randoms
) -> float:
    """Draw the coarse effects and their sds, given their sums with the fine ones.

    Returns the sds' acceptance rate.
    """
    areas, holder, loading = len(coarse.tier), nesting.holder, nesting.loading
    precisions, below = np.empty(areas), np.empty(len(holder))
    normal, steps, moved, tried = np.empty((3, areas + 1)), np.zeros(areas + 1), 0, 0
    first, stop = coarse.tiers
    for row in range(len(nesting.wholes)):
        whole, normals, slacks = nesting.wholes[row], randoms.normals[row], randoms.slacks[row]
        values = coarse.values[whole]
        parts = nesting.parts[nesting.starts[row] : nesting.starts[row + 1]]
        for area in range(areas + 1):
            normal[GRADIENT, area] = normal[CURVATURE, area] = 0.0
        for part in parts:
            write_precisions(fine, sds, part, below)
            for child in range(len(holder)):
                area, precision = holder[child], below[child] * loading[child]
                together = fine.values[part, child] + loading[child] * values[area]
                normal[GRADIENT, area] += precision * together
                normal[CURVATURE, area] += precision * loading[child]
        write_precisions(coarse, sds, whole, precisions)
        for tier in range(first, stop):
            if sds.precisions[tier, whole] > 0:
                spare = first - tier - 1
                step = _step_sd(
                    coarse, sds, whole, tier, precisions, normal, normals[spare], slacks[spare]
                )
                sds.logs[tier, whole] += step
                moved, tried = moved + (step != 0), tried + 1
        write_precisions(coarse, sds, whole, precisions)
        for area in range(areas):
            curvature = normal[CURVATURE, area] + precisions[area]
            new = (normal[GRADIENT, area] + np.sqrt(curvature) * normals[area]) / curvature
            steps[area], values[area] = new - values[area], new
        for part in parts:
            for child in range(len(holder)):
                fine.values[part, child] -= loading[child] * steps[holder[child]]
    return moved / tried if tried else np.nan


@internal
def write_precisions(effects: Effects, sds: Sds, component: int, out: NDArray) -> None:
    weights = effects.weights[component]
    for tier in range(effects.tiers[0], effects.tiers[1]):
        precision = exp(-2 * sds.logs[tier, component])
        for area in range(len(out)):
            out[area] = precision * weights[area] if effects.tier[area] == tier else out[area]


@internal
def _score_areas(
    cells: Cells,
    effects: Effects,
    component: int,
    steps: NDArray,
    changes: NDArray,
    by_site: NDArray,
    out: NDArray,
) -> None:
    """As `score`, by area, after `steps` in the effects."""
    for site in range(len(changes)):
        changes[site] = steps[effects.of_site[site]] * effects.loading[site]
    score(cells, component, changes, by_site)
    for area in range(out.shape[1]):
        out[VALUE, area] = out[GRADIENT, area] = out[CURVATURE, area] = 0.0
    for site in range(len(changes)):
        area, loading = effects.of_site[site], effects.loading[site]
        out[VALUE, area] += by_site[VALUE, site]
        out[GRADIENT, area] += by_site[GRADIENT, site] * loading
        out[CURVATURE, area] += by_site[CURVATURE, site] * loading * loading


@inlined
def _move(cells: Cells, effects: Effects, component: int, steps: NDArray, changes: NDArray) -> None:
    for area in range(len(steps)):
        effects.values[component, area] += steps[area]
    for site in range(len(changes)):
        changes[site] = steps[effects.of_site[site]] * effects.loading[site]
    shift(cells, component, changes)


@inlined
def _accept(
    values: NDArray,
    prior: NDArray,
    before: NDArray,
    after: NDArray,
    slacks: NDArray,
    steps: NDArray,
) -> int:
    """Set the rejected steps to 0, and count the others."""
    accepted = 0
    for area in range(len(prior)):
        old, step, precision = values[area], steps[area], prior[area]
        new = old + step
        log_ratio = (
            after[VALUE, area] - before[VALUE, area] - precision * (new * new - old * old) / 2
        )
        log_ratio += _log_proposal(
            -step, after[GRADIENT, area] - precision * new, after[CURVATURE, area] + precision
        ) - _log_proposal(
            step, before[GRADIENT, area] - precision * old, before[CURVATURE, area] + precision
        )
        steps[area] = step if log_ratio > -slacks[area] else 0.0
        accepted += log_ratio > -slacks[area]
    return accepted


@inlined
def _approximate(scores: NDArray) -> None:
    """Turn the scores at effects of 0 into those of a normal likelihood that fits near its mode,
    where a Poisson count's would be. It does not depend on the present effects."""
    for area in range(scores.shape[1]):
        gradient, expected = scores[GRADIENT, area], scores[CURVATURE, area]
        ratio = (max(gradient + expected, 0.0) + 0.5) / (expected + 0.5)
        scores[CURVATURE, area] = expected * ratio
        scores[GRADIENT, area] = gradient + expected * (1 - ratio + ratio * log(ratio))


@inlined
def _transport(
    values: NDArray,
    tiers: NDArray,
    tier: int,
    precisions: NDArray,
    normal: NDArray,
    step: float,
    steps: NDArray,
) -> float:
    """Write the steps that keep each effect at its quantile under the `normal` likelihood, after a
    step in the log sd. Returns that likelihood's log ratio, old over new."""
    log_ratio, factor = 0.0, exp(-2 * step)
    for area in range(len(tiers)):
        gradient, curvature, old = normal[GRADIENT, area], normal[CURVATURE, area], values[area]
        was = 1 / (curvature + precisions[area])
        now = 1 / (curvature + precisions[area] * factor)
        new = gradient * now + np.sqrt(now / was) * (old - gradient * was)
        steps[area] = new - old if tiers[area] == tier else 0.0
        log_ratio -= steps[area] * (gradient - curvature * (old + steps[area] / 2))
    return log_ratio


@internal
def _step_sd(
    effects: Effects,
    sds: Sds,
    component: int,
    tier: int,
    precisions: NDArray,
    normal: NDArray,
    variate: float,
    slack: float,
) -> float:
    """A Metropolis-Hastings step in a log sd, or 0, with its effects integrated out under a
    `normal` likelihood. That is given by its gradient and curvature at 0."""
    now, prior = sds.logs[tier, component], sds.precisions[tier, component]
    step = log_ratio = 0.0
    for sign in (-1.0, 1.0):
        factor, gap = exp(-2 * step), now + step - sds.centres[tier, component]
        value, gradient, information = -prior * gap * gap / 2, -prior * gap, prior
        for area in range(len(precisions)):
            own, precision = (effects.tier[area] == tier) * 1.0, precisions[area] * factor
            variance = 1 / (normal[CURVATURE, area] + precision)
            shrinkage, square = precision * variance, normal[GRADIENT, area] ** 2 * variance
            value += own * (log(shrinkage) + square) / 2
            gradient += own * (shrinkage * (1 + square) - 1)
            information += own * 2 * (1 - shrinkage) ** 2
        step = step if sign > 0 else _newton_step(gradient, information, variate)
        log_ratio += sign * (value + _log_proposal(-sign * step, gradient, information))
    return step if log_ratio > -slack and sds.least < now + step < sds.most else 0.0


@inlined
def _newton_step(gradient: float, curvature: float, normal: float) -> float:
    """A proposal from the density's local normal approximation (Gamerman 1997)."""
    sd = 1 / np.sqrt(curvature)
    return sd * (min(max(gradient * sd, -_LONGEST_DRIFT), _LONGEST_DRIFT) + normal)


@inlined
def _log_proposal(step: float, gradient: float, curvature: float) -> float:
    return (log(curvature) - curvature * (step - _newton_step(gradient, curvature, 0.0)) ** 2) / 2
