"""One chain's state of the flow prior, and the order of its updates."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from nestcount.numerics.random_bits import new_seed
from nestcount.prior.flow.gravity import Gravity
from nestcount.prior.flow.pairs import Factors, Occupied, Part, Visited, means_of, visit
from nestcount.prior.flow.scores import rates_of, weighed_pairs
from nestcount.prior.flow.terms import DESTINATIONS, KINDS, ORIGINS, PAIRS, FlowTerms
from nestcount.prior.flow.updates import Updates, write_factor
from nestcount.prior.interface import Rates

# The steps of a chain before its first draw.
FLOW_WARMUP = 80
# An empty pair is visited as if by a Poisson process of this many times its mean. At least 1.
VISITS_PER_TRIP = 2.0
STARTING_ROUNDS = 6
# Far from their modes the scales would reject every proposal, so at first they take them all.
NEWTON_STEPS = 40
START_SDS, START_SPREAD = (1.0, 1.0, 0.4), 0.2
_SAMPLED_AREAS = 20_000


class FlowPrior:
    """The chain's `counts[unit, 0]` and `rates` are those of the `listed` pairs. The trips in
    other pairs are latent, like the terms, and so are kept here, as `occupied`.

    `visited` spares an update a visit of its own, if nothing has changed since the last.
    """

    def __init__(self, gravity: Gravity, listed: NDArray) -> None:
        self.gravity, self.turn = gravity, np.array(0)
        self.terms = terms = FlowTerms.zeros(gravity)
        factors = *map(np.exp, terms[:KINDS]), np.ones(len(gravity.design))
        self.factors = Factors(*factors, gravity.homes, gravity.works)  # type: ignore[call-arg]
        self.whole = Part(gravity.runs, np.arange(len(listed), dtype=np.int32), listed)
        self.occupied = Occupied(np.empty(0, np.int64), np.empty(0, np.int32))
        self.visited: Visited | None = None

        origins, destinations = np.divmod(listed, len(gravity.works))
        kinds = gravity.kinds(origins, destinations)
        self._listed = origins.astype(np.uint32), destinations.astype(np.uint32), kinds
        self.rates = Rates.around(np.ones((len(listed), 1)), 0)._replace(
            dispersion=np.zeros((len(terms.log_shapes), 1)), stratum=gravity.stratum[origins]
        )

    @property
    def shapes(self) -> NDArray:
        """Of each origin's flows."""
        return np.exp(self.terms.log_shapes)[self.gravity.stratum]

    def visit(
        self, part: Part, counts: NDArray, occupied: Occupied, rng: np.random.Generator
    ) -> Visited:
        return visit(part, self.factors, counts[:, 0], occupied, VISITS_PER_TRIP, new_seed(rng))

    def updates(self, part: Part, visited: Visited, rng: np.random.Generator) -> Updates:
        pairs = weighed_pairs(visited, self.shapes, VISITS_PER_TRIP, new_seed(rng))
        return Updates(self.gravity, self.terms, self.factors, part.runs, pairs, rng)

    def start(self, counts: NDArray, rng: np.random.Generator) -> None:
        terms, trips = self.terms, counts.sum() + 1.0
        terms.log_sds[:] = rng.normal(np.log(START_SDS), START_SPREAD)
        terms.coefficients[0] = np.log(trips / len(terms.origins) / len(terms.destinations))
        for sizes, places in zip(terms[:PAIRS], self._listed, strict=False):
            own = np.bincount(places, counts[:, 0], len(sizes)) + 1
            sizes[:] = np.log(own * len(sizes) / trips)
        self.write_rates()
        for turn in range(2 * STARTING_ROUNDS):
            if turn == STARTING_ROUNDS and self.gravity.paired:
                self._start_pairs(self._updates(counts, rng), rng)
            updates = self._updates(counts, rng)
            if turn >= STARTING_ROUNDS:
                if self.gravity.paired:
                    updates.effects(PAIRS)
                for stratum in range(len(terms.log_shapes)):
                    updates.shape(stratum, newton=True)
            else:
                updates.coefficients(newton=True)
            updates.coefficients(newton=True)
            updates.effects(ORIGINS, newton=True)
            updates.effects(DESTINATIONS, newton=True)
        terms.log_shapes[:] += rng.normal(0, START_SPREAD, len(terms.log_shapes))
        self.write_rates()

    def update(self, counts: NDArray, rng: np.random.Generator, tune: bool) -> float:
        """The sizes and the decay are known closely, so after warm-up their updates take turns."""
        updates, turn, accepted = self._updates(counts, rng), int(self.turn), []
        newton = tune and turn < NEWTON_STEPS
        if self.gravity.paired:
            accepted.append(updates.effects(PAIRS))
            updates.sd(PAIRS)
            if tune or turn % 2:
                accepted.append(updates.interweave_pairs(newton))
            for by, lacking in enumerate(self.gravity.untotalled):
                if lacking.mean() > 0.5:
                    accepted.append(updates.interweave_sizes(by))
        if tune or not turn % 2:
            accepted += [updates.shape(n, newton) for n in range(len(self.terms.log_shapes))]
        for by in (ORIGINS, DESTINATIONS):
            if tune or turn % 3 == by:
                accepted.append(updates.effects(by))
            updates.sd(by)
        if tune or turn % 3 == 2:
            accepted.append(updates.coefficients(newton))
        updates.recentre()
        self.turn += 1
        self._write_rates()
        return float(np.mean(accepted))

    def retune(self) -> None:
        """No proposal depends on the past."""

    def write_rates(self) -> None:
        for by in range(KINDS + 1):
            write_factor(self.gravity, self.terms, self.factors, by)
        self._write_rates()

    def state(self) -> Mapping[str, NDArray]:
        return self.terms._asdict() | self.occupied._asdict() | {"turn": self.turn}

    def parameters(self) -> dict[str, NDArray]:
        return {
            "flow_effect": self.terms.coefficients.copy(),
            "flow_sd": np.exp(self.terms.log_sds[: len(self.labels()["flow_sd"])]),
            "flow_shape": np.exp(self.terms.log_shapes),
        }

    def labels(self) -> dict[str, list[str]]:
        return {
            "flow_effect": self.gravity.terms,
            "flow_sd": ["origins", "destinations", "pairs"][: 3 if self.gravity.paired else 2],
            "flow_shape": ["places", "pseudo-places"][: len(self.terms.log_shapes)],
        }

    def describe(self) -> list[str]:
        terms, paired = self.gravity.terms, self.gravity.paired
        parts = ["the origin's size", "the destination's size"]
        parts += ["a learned decay with distance"] * any(x.endswith(" km") for x in terms)
        parts += [f"a factor for each pair of {paired[0]} and {paired[1]} areas"] if paired else []
        parts += [f"a factor for staying in one's {x}" for x in terms if x.startswith("own ")]
        return [f"Each flow is negative binomial around the product of: {'; '.join(parts)}."]

    def _start_pairs(self, updates: Updates, rng: np.random.Generator) -> None:
        """From a Poisson-lognormal fit to the pairs of areas. Where most are empty, the updates
        would take hundreds of steps to find their sd."""
        (groups, dark), pairs, terms = updates.groups(PAIRS), updates.pairs, self.terms
        trips = np.bincount(groups, pairs.counts, len(dark))
        expected = (dark + np.bincount(groups, pairs.means, len(dark))).clip(1e-12)
        sample = rng.choice(len(dark), min(len(dark), _SAMPLED_AREAS), replace=False)
        centre, sd = _poisson_lognormal(trips[sample], expected[sample])
        seen = np.log(trips.clip(1) / expected) - centre
        unseen = np.minimum(rng.normal(0, sd, len(dark)), seen)
        terms.pairs.flat[:] = np.where(trips > 0, seen * trips / (trips + sd**-2), unseen)
        terms.coefficients[0] += centre
        terms.log_sds[PAIRS] = np.log(sd)
        self.write_rates()

    def _updates(self, counts: NDArray, rng: np.random.Generator) -> Updates:
        visited = self.visited or self.visit(self.whole, counts, self.occupied, rng)
        self.visited = None
        return self.updates(self.whole, visited, rng)

    def _write_rates(self) -> None:
        rates, means = self.rates, means_of(self.factors, *self._listed)
        rates.dispersion[:, 0] = np.exp(-self.terms.log_shapes)
        rates.rate[:, 0] = rates_of(means, rates.dispersion[:, 0], rates.stratum)


def _poisson_lognormal(counts: NDArray, expected: NDArray) -> tuple[float, float]:
    """The likeliest mean and sd, on a grid, of the logs of Poisson means over those expected."""
    logs, sds = np.arange(-30, 15, 0.25), np.geomspace(START_SDS[PAIRS], 6, 16)
    chances = softmax(np.outer(counts, logs) - np.outer(expected, np.exp(logs)), axis=1)
    # Each keeps the mean ratio near 1, or above it where the tail is too heavy.
    centres, sds = np.add.outer(-(sds**2) / 2, np.arange(-0.5, 4, 0.5)).ravel(), sds.repeat(9)
    normals = softmax(-(((logs[:, None] - centres) / sds) ** 2) / 2, axis=0)
    best = np.log(chances @ normals + 1e-300).sum(axis=0).argmax()
    return centres[best], sds[best]
