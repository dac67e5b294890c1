"""Metropolis-Hastings and Gibbs steps for the flow prior's terms, given the counts."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import gammaln

from nestcount.numerics.compiled import inlined, kernel
from nestcount.numerics.vector_math import exp, log
from nestcount.prior.flow.gravity import Gravity, Runs
from nestcount.prior.flow.pairs import Factors, expected_trips
from nestcount.prior.flow.scores import (
    CURVATURE,
    DENSITY,
    GRADIENT,
    Weighed,
    rescale,
    score_groups,
    score_shape,
)
from nestcount.prior.flow.terms import KINDS, PAIRS, FlowTerms

# A proposal drifts by at most this many of its sds, so that it can be reversed.
_LONGEST_DRIFT = 2.0
_LONGEST_NEWTON_STEP = 1.0
_SPACING = 0.05


def write_factor(gravity: Gravity, terms: FlowTerms, factors: Factors, by: int) -> None:
    np.exp(gravity.design @ terms.coefficients if by == KINDS else terms[by], out=factors[by])


class Updates:
    """Each keeps `terms`, `factors` and the means of `pairs` in step, and most return the share
    that they accepted. `pairs` are those of `runs` that are not dark."""

    def __init__(
        self,
        gravity: Gravity,
        terms: FlowTerms,
        factors: Factors,
        runs: Runs,
        pairs: Weighed,
        rng: np.random.Generator,
    ) -> None:
        self.gravity, self.terms, self.factors = gravity, terms, factors
        self.runs, self.pairs, self.rng = runs, pairs, rng

    def groups(self, by: int) -> tuple[NDArray, NDArray]:
        """Each weighed pair's group, and the sum of the means of each group's dark pairs."""
        pairs, factors = self.pairs, self.factors
        if by == PAIRS:
            groups = (factors.homes * np.uint32(factors.pairs.shape[1])).take(pairs.origins)
            groups += factors.works.take(pairs.destinations)
        else:
            groups = pairs.kinds.astype(np.uint32) if by == KINDS else pairs[by]
        return groups, _less(expected_trips(self.runs, factors, by), groups, pairs.means)

    def scores(self, groups: NDArray, steps: NDArray) -> NDArray:
        shapes = np.exp(self.terms.log_shapes)[self.gravity.stratum]
        return score_groups(self.pairs, shapes, groups, steps)

    def effects(self, by: int, only: NDArray | None = None, newton: bool = False) -> float:
        """Each proposal comes from the local normal approximation (Gamerman 1997).

        `only` marks those to update. With `newton` they just head for their modes, as a start.
        """
        values, precision = self.terms[by].reshape(-1), np.exp(-2 * self.terms.log_sds[by])
        (groups, dark), steps = self.groups(by), np.zeros(len(values))
        scores = self.scores(groups, steps)
        if newton:
            gradient = scores[:, GRADIENT] - dark - precision * values
            steps = gradient / (scores[:, CURVATURE] + dark + precision)
            steps = steps.clip(-_LONGEST_NEWTON_STEP, _LONGEST_NEWTON_STEP)
        else:
            self.rng.standard_normal(out=steps)
            log_ratios = self.rng.standard_exponential(len(values))
            _propose(values, dark, scores, precision, steps, log_ratios)
            del scores
            _judge(values, dark, self.scores(groups, steps), precision, steps, log_ratios)
        if only is not None:
            steps *= only
        values += steps
        self._moved(by, groups, steps)
        return np.count_nonzero(steps) / (len(steps) if only is None else only.sum())

    def coefficients(self, newton: bool = False) -> float:
        """All at once, in the same way."""
        design, precisions, old = self.gravity.design, self.gravity.sds**-2, self.terms.coefficients
        groups, dark = self.groups(KINDS)

        def at(values: NDArray) -> tuple[float, NDArray, NDArray]:
            steps = design @ (values - old)
            scores, expected = self.scores(groups, steps), dark * np.exp(steps)
            density = (scores[:, DENSITY] - expected).sum() - precisions @ values**2 / 2
            gradient = (scores[:, GRADIENT] - expected) @ design - precisions * values
            hessian = design.T * (scores[:, CURVATURE] + expected) @ design + np.diag(precisions)
            root = np.linalg.cholesky(hessian)
            drift = cho_solve((root, True), gradient)
            sds = 0.0 if newton else np.sqrt(gradient @ drift / len(old))
            drift /= max(1, abs(design @ drift).max() / _LONGEST_NEWTON_STEP, sds / _LONGEST_DRIFT)
            return density, values + drift, root

        before, new, root = at(old)
        if not newton:
            normals = self.rng.standard_normal(len(old))
            new += solve_triangular(root.T, normals)
            after, back, back_root = at(new)
            log_ratio = after - before + np.log(np.diag(back_root) / np.diag(root)).sum()
            log_ratio += (normals @ normals - (((old - back) @ back_root) ** 2).sum()) / 2
            if not log_ratio > -self.rng.standard_exponential():
                return 0.0
        steps, old[:] = design @ (new - old), new
        self._moved(KINDS, groups, steps)
        return 1.0

    def shape(self, stratum: int, newton: bool = False) -> float:
        """Of one stratum's flows, at fixed means. The derivatives are by finite differences."""
        pairs, (centre, sd) = self.pairs, self.gravity.scales.log_shape
        own, old = (self.gravity.stratum == stratum)[pairs.origins], self.terms.log_shapes[stratum]
        counts, means, held = pairs.counts[own], pairs.means[own], own[: pairs.first_bright].sum()
        tally = np.bincount(counts)
        seen = np.flatnonzero(tally)

        def density(value: float) -> float:
            shape = np.exp(value)
            rising = gammaln(seen + shape) - gammaln(shape) - seen * value
            total = tally[seen] @ rising + score_shape(counts, means, held, shape)
            return total - ((value - centre) / sd) ** 2 / 2

        def at(step: float) -> tuple[float, float, float]:
            low, middle, high = (density(old + step + x) for x in (-_SPACING, 0, _SPACING))
            curvature = (2 * middle - low - high) / _SPACING**2
            return middle, (high - low) / (2 * _SPACING), max(abs(curvature), sd**-2)

        self.terms.log_shapes[stratum] += (step := self._scalar_step(at, newton))
        return float(step != 0)

    def sd(self, by: int) -> None:
        effects, scales = self.terms[by].reshape(-1), self.gravity.scales
        rate = scales.precision_rates[by] + effects @ effects / 2
        gamma = self.rng.gamma(scales.precision_shape + effects.size / 2)
        self.terms.log_sds[by] = np.log(rate / gamma) / 2

    def interweave_pairs(self, newton: bool = False) -> float:
        """Scale the pairs' effects with their sd, each as far as its trips leave it free. Either
        would otherwise hold the other still (Papaspiliopoulos, Roberts and Sköld 2007)."""
        values, scales = self.terms.pairs.reshape(-1), self.gravity.scales
        groups, dark, free = self._free_pairs()
        shape, held = scales.precision_shape, len(free) - free.sum()
        precision, steps = np.exp(-2 * self.terms.log_sds[PAIRS]), np.zeros(len(values))

        def at(step: float) -> tuple[float, float, float]:
            _stretch(values, free, step, steps)
            own, scores = precision * np.exp(-2 * step), self.scores(groups, steps)
            density, gradient, curvature = _along_sd(values, free, dark, scores, steps, own)
            penalty, power = scales.precision_rates[PAIRS] * own, 2 * shape + held
            density -= power * step + penalty
            return density, gradient - power + 2 * penalty, curvature + 4 * penalty

        if step := self._scalar_step(at, newton):
            _stretch(values, free, step, steps)
            values += steps
            self.terms.log_sds[PAIRS] += step
            self._moved(PAIRS, groups, steps)
        return float(step != 0)

    def interweave_sizes(self, by: int) -> float:
        """Shift the sizes in each larger area of one side, and take the shift back from the
        effects of its pairs as far as their trips hold them. That renews the unseen trips."""
        terms, areas = self.terms, (self.gravity.homes, self.gravity.works)[by]
        groups, dark, free = self._free_pairs()
        precisions, steps = np.exp(-2 * terms.log_sds), np.zeros(terms.pairs.shape)
        free, dark = free.reshape(steps.shape), dark.reshape(steps.shape)
        places, sums = np.bincount(areas), np.bincount(areas, terms[by])

        def at(shifts: NDArray) -> NDArray:
            np.multiply(free, np.expand_dims(shifts, 1 - by), out=steps)
            scores = self.scores(groups, steps.ravel())
            found = _along_sizes(terms.pairs, free, dark, scores, shifts, by, precisions[PAIRS])
            own = -shifts * (sums + places * shifts / 2), -sums - places * shifts, places
            return found + precisions[by] * np.column_stack(own)

        none, shifts = np.zeros(len(places)), self.rng.standard_normal(len(places))
        log_ratios = self.rng.standard_exponential(len(places))
        _propose(none, none, at(none), 0.0, shifts, log_ratios)
        _judge(none, none, at(shifts), 0.0, shifts, log_ratios)
        np.multiply(free, np.expand_dims(shifts, 1 - by), out=steps)
        terms[by][:] += shifts[areas]
        terms.pairs[:] += steps
        terms.pairs[:] -= np.expand_dims(shifts, 1 - by)
        write_factor(self.gravity, terms, self.factors, by)
        self._moved(PAIRS, groups, steps.ravel())
        return np.count_nonzero(shifts) / len(shifts)

    def _free_pairs(self) -> tuple[NDArray, NDArray, NDArray]:
        """As `groups`, and roughly the prior's share in what is known of each pair's effect."""
        groups, dark = self.groups(PAIRS)
        free = np.bincount(groups, self.pairs.counts, len(dark))
        free += 1
        return groups, dark, np.reciprocal(free, out=free)

    def recentre(self) -> None:
        """Move effects between terms in ways that change no mean, from normal conditionals."""
        terms, gravity = self.terms, self.gravity
        precisions, own = np.exp(-2 * terms.log_sds), gravity.sds**-2
        sides = (gravity.homes, terms.pairs), (gravity.works, terms.pairs.T)
        for by, (areas, pairs) in enumerate(sides):
            sizes, precision = terms[by], precisions[by]
            if gravity.paired:
                gradient = precisions[PAIRS] * pairs.sum(axis=1)
                gradient -= precision * np.bincount(areas, sizes)
                curvature = precisions[PAIRS] * pairs.shape[1] + precision * np.bincount(areas)
                steps = self.rng.normal(gradient / curvature, curvature**-0.5)
                sizes += steps[areas]
                pairs -= steps[:, None]
            for term, places in gravity.indicators[by].items():
                gradient = precision * sizes[places].sum() - own[term] * terms.coefficients[term]
                curvature = precision * len(places) + own[term]
                step = self.rng.normal(gradient / curvature, curvature**-0.5)
                terms.coefficients[term] += step
                sizes[places] -= step
        if gravity.paired:
            shared, kinds, design, products = gravity.pair_terms
            pairs = terms.pairs.reshape(-1)
            gradient = precisions[PAIRS] * np.bincount(kinds, pairs, len(design)) @ design
            gradient -= own[shared] * terms.coefficients[shared]
            root = np.linalg.cholesky(precisions[PAIRS] * products + np.diag(own[shared]))
            normals = self.rng.standard_normal(len(shared))
            steps = cho_solve((root, True), gradient + root @ normals)
            terms.coefficients[shared] += steps
            pairs -= (design @ steps)[kinds]
        for by in range(KINDS + 1):
            write_factor(gravity, terms, self.factors, by)

    def _scalar_step(
        self, at: Callable[[float], tuple[float, float, float]], newton: bool
    ) -> float:
        """As for the effects. `at(step)` gives the log density, its gradient and its curvature."""

        def approximation(step: float) -> tuple[float, float, float]:
            density, gradient, curvature = at(step)
            longest = _LONGEST_NEWTON_STEP
            return density, np.clip(gradient / curvature, -longest, longest), curvature**-0.5

        before, drift, sd = approximation(0.0)
        if newton:
            return drift
        step = drift + sd * (normal := self.rng.standard_normal())
        after, back, back_sd = approximation(step)
        log_ratio = after - before + np.log(sd / back_sd)
        log_ratio += (normal**2 - ((step + back) / back_sd) ** 2) / 2
        return step if log_ratio > -self.rng.standard_exponential() else 0.0

    def _moved(self, by: int, groups: NDArray, steps: NDArray) -> None:
        write_factor(self.gravity, self.terms, self.factors, by)
        rescale(self.pairs.means, groups, np.exp(steps))


@kernel
def _propose(
    values: NDArray,
    dark: NDArray,
    scores: NDArray,
    precision: float,
    steps: NDArray,
    log_ratios: NDArray,
) -> None:
    """Turn standard normals into steps, and take the present state's part from the log ratios."""
    for n in range(len(values)):
        density, drift, sd = _approximation(values[n], dark[n], scores, n, precision)
        log_ratios[n] += log(sd) - density + steps[n] ** 2 / 2
        steps[n] = drift + sd * steps[n]


@kernel
def _judge(
    values: NDArray,
    dark: NDArray,
    scores: NDArray,
    precision: float,
    steps: NDArray,
    log_ratios: NDArray,
) -> None:
    """Set the steps that are rejected to 0."""
    for n in range(len(values)):
        step = steps[n]
        density, drift, sd = _approximation(
            values[n] + step, dark[n] * exp(step), scores, n, precision
        )
        log_ratio = log_ratios[n] + density - log(sd) - ((step + drift) / sd) ** 2 / 2
        steps[n] = step if log_ratio > 0 else 0.0


@inlined
def _approximation(
    value: float, dark: float, scores: NDArray, group: int, precision: float
) -> tuple[float, float, float]:
    """An effect's log density, and the drift and sd of a proposal from there."""
    sd = 1 / np.sqrt(scores[group, CURVATURE] + dark + precision)
    drift = sd * (scores[group, GRADIENT] - dark - precision * value)
    density = scores[group, DENSITY] - dark - precision * value * value / 2
    return density, sd * min(max(drift, -_LONGEST_DRIFT), _LONGEST_DRIFT), sd


@kernel
def _less(sums: NDArray, groups: NDArray, means: NDArray) -> NDArray:
    for n in range(len(groups)):
        sums[groups[n]] -= means[n]
    for group in range(len(sums)):
        sums[group] = max(sums[group], 0.0)
    return sums


@kernel
def _stretch(values: NDArray, free: NDArray, step: float, steps: NDArray) -> None:
    for n in range(len(values)):
        steps[n] = values[n] * (exp(step * free[n]) - 1)


@kernel
def _along_sd(
    values: NDArray, free: NDArray, dark: NDArray, scores: NDArray, steps: NDArray, precision: float
) -> tuple[float, float, float]:
    """The scores of all pairs together, with their prior's, by the log of their sd."""
    density = gradient = curvature = 0.0
    for n in range(len(values)):
        value, expected = values[n] + steps[n], dark[n] * exp(steps[n])
        pace, held, square = free[n] * value, 1 - free[n], precision * value * value
        density += scores[n, DENSITY] - expected - square / 2
        gradient += pace * (scores[n, GRADIENT] - expected) + held * square
        curvature += pace * pace * (scores[n, CURVATURE] + expected) + 2 * held * held * square
    return density, gradient, curvature


@kernel
def _along_sizes(
    values: NDArray,
    free: NDArray,
    dark: NDArray,
    scores: NDArray,
    shifts: NDArray,
    by: int,
    precision: float,
) -> NDArray:
    """`[area, score]`: those of each area's pairs together, with their prior's, by its shift."""
    out, width = np.zeros((len(shifts), 3)), values.shape[1]
    for home in range(len(values)):
        for work in range(width):
            area, n, pace = work if by else home, home * width + work, free[home, work]
            expected, held = dark[home, work] * exp(pace * shifts[area]), 1 - pace
            value = values[home, work] - held * shifts[area]
            out[area, DENSITY] += scores[n, DENSITY] - expected - precision * value * value / 2
            slope, bend = scores[n, GRADIENT] - expected, scores[n, CURVATURE] + expected
            out[area, GRADIENT] += pace * slope + precision * held * value
            out[area, CURVATURE] += pace * pace * bend + precision * held * held
    return out
