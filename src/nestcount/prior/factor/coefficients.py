"""Updates of the intercepts, covariate effects, field and trend.

A covariate that is much the same throughout an area is known together with that area's effect far
better than apart. So the updates take turns, in which one geography's effects make up for what the
coefficients add to its areas' means (hierarchical centring: Gelfand, Sahu and Carlin 1995).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.compiled import inlined, internal, kernel
from nestcount.prior.factor.cells import (
    CURVATURE,
    GRADIENT,
    VALUE,
    Cells,
    score,
    score_sites,
    shift,
)
from nestcount.prior.factor.effects import Effects, Randoms, Sds, write_precisions
from nestcount.prior.factor.geographies import CLASSES
from nestcount.prior.factor.linear import Design
from nestcount.prior.factor.terms import Terms

_LONGEST_DRIFT = 6.0
# Steps go this share of the way to an independent draw. Short ones serve where counts are few.
_DRIFTS = (1.0, 1.0, 0.6, 0.2)
_STRETCHES = (0.3, 0.6, 1.0)


class Turn(NamedTuple):
    """The effects of `areas` make up for `norms` times each area's sum of a change. The effects of
    `sites` make up for the rest if they `absorb` it, and otherwise the counts' means change.

    `curvatures[row]` approximates the Hessian that the rest brings, and `gram` the areas' share.
    """

    areas: Effects
    norms: NDArray
    sites: Effects
    absorb: bool
    components: NDArray
    curvatures: NDArray
    gram: NDArray


class _Room(NamedTuple):
    changes: NDArray
    scores: NDArray
    site_precisions: NDArray
    given: NDArray
    pulls: NDArray
    area_precisions: NDArray
    nodes: NDArray


class Coefficients:
    """Turns that weigh the counts, and turns for the components that have effects at sites."""

    def __init__(self, terms: Terms, cells: Cells) -> None:
        self.terms, self.cells, self.structure = terms, cells, terms.structure
        regressed, shared = self.structure.regressed, self.structure.shared
        geographies, wide = self.structure.geographies, self.structure.linear.size > 1
        numbers = [n for n, x in enumerate(geographies) if x.level != CLASSES and (wide or not n)]
        some, others = regressed[regressed < shared], regressed[regressed >= shared]
        self.on_sites = [self._turn(n, True, some) for n in numbers if wide]
        self.on_counts = [self._turn(n, False, others) for n in numbers if len(others)]
        # The effects of units that persist over time are what most holds back the field.
        lasting = [
            place
            for place, n in enumerate(numbers)
            if geographies[n].heavy and not geographies[n].transient and n
        ]
        self.always = [
            turns[n] for turns in (self.on_sites, self.on_counts) for n in lasting if turns
        ]
        self.on_counts.append(self._turn(0, False, some))

    def update(self, turn: Turn, rng: np.random.Generator) -> float:
        terms, linear = self.terms, self.structure.linear
        randoms = Randoms.draw(rng, 2 * len(turn.components), linear.size, 0)
        drift, stretch, column = rng.random(3)
        return _update(
            self.cells,
            linear.design,
            turn,
            terms.coefficients,
            terms.sds,
            self.structure.tier_of_column,
            self.structure.stretchable[int(column * len(self.structure.stretchable))],
            _DRIFTS[int(drift * len(_DRIFTS))],
            _STRETCHES[int(stretch * len(_STRETCHES))],
            randoms,
        )

    def interweave(self, rng: np.random.Generator, components: NDArray) -> None:
        """Gibbs steps that change no mean: these components' intercepts against their effects in
        each geography, and the size's coefficients against the categories'."""
        terms, structure = self.terms, self.structure
        coefficients, precisions = terms.coefficients, terms.coefficient_precisions()
        for number, able in structure.centring:
            effects, rows = terms.effects[number].values, components[able[components]]
            own, prior = terms.effect_precisions(number, rows), precisions[rows, 0]
            gradient = np.vecdot(own, effects[rows, :-1]) - prior * coefficients[rows, 0]
            steps = _normal_step(gradient, prior + own.sum(axis=1), rng)
            coefficients[rows, 0] += steps
            effects[rows, :-1] -= steps[:, None]
        for whole, parts in structure.regressed_sums:
            pulls = precisions * coefficients
            gradient = pulls[parts].sum(axis=0) - pulls[whole]
            steps = _normal_step(gradient, precisions[parts].sum(axis=0) + precisions[whole], rng)
            coefficients[whole] += steps
            coefficients[parts] -= steps

    def approach_mode(self) -> None:
        """One damped Newton step for each component, to find a start."""
        terms, matrix = self.terms, self.structure.linear.matrix
        for component in self.structure.regressed:
            scores, own = score_sites(self.cells, component), terms.coefficients[component]
            prior = np.exp(-2 * terms.sds.logs[self.structure.tier_of_column, component])
            curvature = (matrix.T * scores[CURVATURE]) @ matrix + np.diag(prior)
            step = np.linalg.solve(curvature, scores[GRADIENT] @ matrix - prior * own)
            change = matrix @ step
            damping = max(np.quantile(abs(change), 0.99), 1)
            own += step / damping
            self.cells.log_odds[self.structure.members[[component]].indices] += change / damping

    def retune(self) -> None:
        on_counts = {n: score_sites(self.cells, n)[CURVATURE] for n in self.structure.regressed}
        on_sites = self.terms.effect_precisions(0)
        for turn in (*self.on_counts, *self.on_sites):
            means, areas = self._means(turn), turn.areas
            left = self.structure.linear.matrix - areas.loading[:, None] * means[areas.of_site]
            for row, component in enumerate(turn.components):
                weights = (on_sites if turn.absorb else on_counts)[component]
                turn.curvatures[row] = (left.T * weights) @ left

    def state(self) -> Mapping[str, NDArray]:
        turns = *self.on_counts, *self.on_sites
        return {f"curvatures{number}": turn.curvatures for number, turn in enumerate(turns)}

    def _turn(self, number: int, absorb: bool, components: NDArray) -> Turn:
        """The geography numbered 0 stands for none."""
        areas, size = self.terms.effects[number], self.structure.linear.size
        squares = np.bincount(areas.of_site, areas.loading**2, len(areas.tier) + 1)
        norms = np.append(bool(number) / squares[:-1], 0)
        curvatures, gram = np.zeros((len(components), size, size)), np.zeros((size, size))
        turn = Turn(areas, norms, self.terms.effects[0], absorb, components, curvatures, gram)
        means = self._means(turn)
        gram[:] = means.T @ means
        return turn

    def _means(self, turn: Turn) -> NDArray:
        """`[area, column]`: what each area's effect gives up for a step in each coefficient."""
        areas, size = turn.areas, len(turn.norms)
        sums = [
            np.bincount(areas.of_site, areas.loading * x, size)
            for x in self.structure.linear.matrix.T
        ]
        return (turn.norms * sums).T


def _normal_step(gradient: NDArray, curvature: NDArray, rng: np.random.Generator) -> NDArray:
    return (gradient + np.sqrt(curvature) * rng.standard_normal(len(gradient))) / curvature


@kernel
def _update(
    cells: Cells,
    design: Design,
    turn: Turn,
    coefficients: NDArray,
    sds: Sds,
    tiers: NDArray,
    tier: int,
    drift: float,
    stretch: float,
    randoms: Randoms,
) -> float:
    """A Crank-Nicolson Langevin step (Cotter et al. 2013), which is exact for a normal target.
    Then the sd of `tier` moves, with the coefficients drawn afresh (Knorr-Held and Rue 2002)."""
    sites, areas, size = len(cells.settled), len(turn.norms), len(tiers)
    room = _Room(
        np.empty(sites),
        np.empty((3, sites)),
        np.empty(sites),
        np.empty(areas),
        np.empty(areas),
        np.empty(areas - 1),
        np.empty(len(design.basis)),
    )
    roots, priors, gradient = np.empty((2, size, size)), np.empty((2, size)), np.empty(size)
    step, ahead, mean, accepted = np.empty(size), np.empty(size), np.empty(size), 0
    for row in range(len(turn.components)):
        component, own = turn.components[row], coefficients[turn.components[row]]
        if turn.absorb:
            write_precisions(turn.sites, sds, component, room.site_precisions)
        typical = 0.0
        if turn.norms[0]:
            write_precisions(turn.areas, sds, component, room.area_precisions)
            for precision in room.area_precisions:
                typical += precision / (areas - 1)
        for n in range(size):
            step[n] = 0.0
        current = _score_step(cells, design, turn, component, step, room, gradient)
        now, sd_precision = sds.logs[tier, component], sds.precisions[tier, component]
        # The second try has the second prior, and would return under the first.
        for attempt in range(2 if sd_precision else 1):
            normals, slack = randoms.normals[2 * row + attempt], randoms.slacks[row, attempt]
            change, share = attempt * stretch * normals[-1], 1.0 if attempt else drift
            prior, root, sd = priors[attempt], roots[attempt], np.sqrt(share * (2 - share))
            for n in range(size):
                log_sd = sds.logs[tiers[n], component] + change * (tiers[n] == tier)
                prior[n], step[n] = np.exp(-2 * log_sd), 0.0
            _factorise(turn.curvatures[row], turn.gram, typical, prior, root)
            _drift(root, gradient, prior, own, step, share, mean)
            log_ratio = -sd_precision * change * (now + change / 2 - sds.centres[tier, component])
            for n in range(size):
                step[n] = mean[n] + sd * normals[n]
            for n in range(size - 1, -1, -1):
                step[n] /= root[n, n]
                for m in range(n):
                    step[m] -= root[n, m] * step[n]
            proposed = _score_step(cells, design, turn, component, step, room, ahead)
            _drift(roots[0], ahead, priors[0], own, step, share, mean)
            for n in range(size):
                for m in range(n + 1):
                    mean[m] += roots[0, n, m] * step[n]
            for n in range(size):
                log_ratio += (normals[n] ** 2 - (mean[n] / sd) ** 2) / 2
                log_ratio += (priors[0, n] * own[n] ** 2 - prior[n] * (own[n] + step[n]) ** 2) / 2
                log_ratio += np.log(roots[0, n, n] / root[n, n]) - change * (tiers[n] == tier)
            allowed = not attempt or sds.least < now + change < sds.most
            if allowed and log_ratio + proposed - current > -slack:
                _move(cells, turn, component, own, step, room)
                sds.logs[tier, component] += change
                current, accepted, gradient, ahead = (
                    proposed,
                    accepted + 1 - attempt,
                    ahead,
                    gradient,
                )
    return accepted / len(turn.components)


@internal
def _score_step(
    cells: Cells,
    design: Design,
    turn: Turn,
    component: int,
    step: NDArray,
    room: _Room,
    out: NDArray,
) -> float:
    """The log density of all but the coefficients after a step in them. `out` gets its gradient."""
    changes, given, pulls, areas = room.changes, room.given, room.pulls, turn.areas
    gradients, nodes, value = room.scores[GRADIENT], room.nodes, 0.0
    for node in range(len(nodes)):
        total = 0.0
        for n in range(len(step)):
            total += design.basis[node, n] * step[n]
        nodes[node] = total
    for area in range(len(given)):
        given[area] = pulls[area] = 0.0
    for site in range(len(changes)):
        changes[site] = 0.0
        for entry in range(design.starts[site], design.starts[site + 1]):
            changes[site] += design.weights[entry] * nodes[design.nodes[entry]]
        area = areas.of_site[site]
        given[area] += changes[site] * areas.loading[site] * turn.norms[area]
    for site in range(len(changes)):
        changes[site] -= areas.loading[site] * given[areas.of_site[site]]

    if turn.absorb:
        for site in range(len(changes)):
            left = turn.sites.values[component, site] - changes[site]
            gradients[site] = left * room.site_precisions[site]
            room.scores[VALUE, site] = -gradients[site] * left / 2
    else:
        score(cells, component, changes, room.scores)
    for site in range(len(changes)):
        value += room.scores[VALUE, site]
        pulls[areas.of_site[site]] -= areas.loading[site] * gradients[site]
    for area in range(len(given) - 1 if turn.norms[0] else 0):
        left = areas.values[component, area] - given[area]
        value -= room.area_precisions[area] * left * left / 2
        pulls[area] += room.area_precisions[area] * left

    for node in range(len(nodes)):
        nodes[node] = 0.0
    for site in range(len(changes)):
        area = areas.of_site[site]
        gradient = gradients[site] + areas.loading[site] * turn.norms[area] * pulls[area]
        for entry in range(design.starts[site], design.starts[site + 1]):
            nodes[design.nodes[entry]] += design.weights[entry] * gradient
    for n in range(len(step)):
        out[n] = 0.0
    for node in range(len(nodes)):
        for n in range(len(step)):
            out[n] += design.basis[node, n] * nodes[node]
    return value


@internal
def _move(
    cells: Cells, turn: Turn, component: int, own: NDArray, step: NDArray, room: _Room
) -> None:
    """Take the step that was last scored."""
    for n in range(len(step)):
        own[n] += step[n]
    for area in range(len(room.given) if turn.norms[0] else 0):
        turn.areas.values[component, area] -= room.given[area]
    if turn.absorb:
        for site in range(len(room.changes)):
            turn.sites.values[component, site] -= room.changes[site]
    else:
        shift(cells, component, room.changes)


@inlined
def _factorise(
    curvature: NDArray, gram: NDArray, weight: float, prior: NDArray, root: NDArray
) -> None:
    """The lower Cholesky factor of the three precisions' sum."""
    for n in range(len(prior)):
        for m in range(n + 1):
            total = curvature[n, m] + weight * gram[n, m] + prior[n] * (m == n)
            for k in range(m):
                total -= root[n, k] * root[m, k]
            root[n, m] = np.sqrt(max(total, prior[n])) if m == n else total / root[m, m]


@internal
def _drift(
    root: NDArray,
    gradient: NDArray,
    prior: NDArray,
    own: NDArray,
    step: NDArray,
    drift: float,
    out: NDArray,
) -> None:
    """The mean of a proposal from `own + step`, in whitened coordinates."""
    for n in range(len(out)):
        total = gradient[n] - prior[n] * (own[n] + step[n])
        for m in range(n):
            total -= root[n, m] * out[m]
        out[n] = total / root[n, n]
    for n in range(len(out)):
        out[n] = drift * min(max(out[n], -_LONGEST_DRIFT), _LONGEST_DRIFT)
