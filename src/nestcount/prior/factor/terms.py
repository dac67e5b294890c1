"""The default prior's parameters, and its density and a draw from it, written plainly."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nestcount.prior.factor.effects import Effects, Sds
from nestcount.prior.factor.structure import Structure


@dataclass(frozen=True, eq=False)
class Terms:
    """Arrays that the updates write in place. A term that does not exist stays 0.

    `effects` has an entry for each geography; that of the sites holds only the shared components.
    `coefficients` is `[component, column]`. The three pooled effects are those that `FactorScales`
    describes. `offsets` and `base_shapes` are `[category, site]`, and come from the imputation.
    """

    structure: Structure
    effects: list[Effects]
    coefficients: NDArray
    sds: Sds
    by_tier: NDArray
    by_kind: NDArray
    by_component: NDArray
    log_zero_weights: NDArray
    settled: NDArray
    vacancy: NDArray
    offsets: NDArray
    base_shapes: NDArray

    @classmethod
    def zeros(cls, structure: Structure) -> Self:
        components, centres = len(structure.names), structure.centres
        effects = []
        for number, each in enumerate(structure.geographies):
            rows, areas = components if number else structure.shared, len(each.tier)
            values, weights = np.zeros((rows, areas + 1)), np.ones((rows, areas))
            tiers = int(each.tiers.start), int(each.tiers.stop)
            effects.append(Effects(values, weights, each.of_site, each.loading, each.tier, tiers))
        precisions = structure.learned / structure.spreads**2
        return cls(
            structure,
            effects,
            np.zeros((components, structure.linear.size)),
            Sds(centres.copy(), centres.copy(), precisions, *structure.scales.log_sd_limits),
            np.zeros(len(centres)),
            np.zeros(2),
            np.zeros(components),
            np.zeros(structure.categories),
            np.ones(len(structure.stratum), dtype=bool),
            np.array(0.5),
            *np.ones((2, structure.categories, len(structure.stratum))),
        )

    def effect_precisions(self, number: int, rows: NDArray | slice = np.s_[:]) -> NDArray:
        """`[component, area]` of one geography."""
        effects = self.effects[number]
        by_tier = np.exp(-2 * self.sds.logs.T[: len(effects.values)][rows])
        return by_tier.take(effects.tier, axis=1) * effects.weights[rows]

    def coefficient_precisions(self) -> NDArray:
        return np.exp(-2 * self.sds.logs.T).take(self.structure.tier_of_column, axis=1)

    def shapes(self) -> NDArray:
        """`[category, site]`: of the gamma factor that makes each count negative binomial."""
        structure = self.structure
        factors = np.exp(-2 * self.sds.logs[: structure.strata, structure.shared :].T)
        return self.base_shapes * factors.take(structure.stratum, axis=1)

    def expected_log_sds(self) -> NDArray:
        structure = self.structure
        pooled = self.by_tier[:, None] + self.by_kind[structure.kinds] + self.by_component
        return structure.centres + structure.pooled * pooled

    def log_means(self) -> NDArray:
        """`[category, site]`."""
        by_component = self.coefficients @ self.structure.linear.matrix.T
        for values, _, of_site, loading, *_ in self.effects:
            by_component[: len(values)] += values[:, of_site] * loading
        return self.offsets + self.structure.members_of_category @ by_component

    def arrays(self) -> dict[str, NDArray]:
        """Those that the imputation does not give."""
        own = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        del own["offsets"], own["base_shapes"]
        for number, (values, weights, *_) in enumerate(self.effects):
            own[f"effects{number}"] = values
            own |= {f"weights{number}": weights} if self.structure.geographies[number].heavy else {}
        logs, centres, precisions, _, _ = self.sds
        return own | {"log_sds": logs, "sd_centres": centres, "sd_precisions": precisions}


def log_density(terms: Terms, counts: NDArray) -> float:
    """Of all the parameters and `counts[unit, category]`, up to a constant."""
    from scipy import stats

    structure, scales = terms.structure, terms.structure.scales
    total = stats.norm.logpdf(terms.by_tier, 0, scales.term_spread).sum()
    total += stats.norm.logpdf(terms.by_kind, 0, scales.kind_spread).sum()
    total += stats.t.logpdf(terms.by_component, scales.tails, 0, scales.own_spread).sum()
    by_sd = stats.t.logpdf(
        terms.sds.logs, scales.tails, terms.expected_log_sds(), structure.spreads
    )
    total += by_sd[structure.learned].sum()

    for number, (values, weights, _, _, tier, _) in enumerate(terms.effects):
        by_effect = stats.norm.logpdf(values[:, :-1], 0, terms.effect_precisions(number) ** -0.5)
        total += by_effect[structure.exists[tier[0], : len(values)]].sum()
        total += stats.gamma.logpdf(
            weights, scales.effect_tails / 2, 0, 2 / scales.effect_tails
        ).sum()
    sds = terms.coefficient_precisions() ** -0.5
    total += stats.norm.logpdf(terms.coefficients, 0, sds)[structure.regressed].sum()

    total += stats.beta.logpdf(terms.vacancy, *scales.vacant_weights)
    total += stats.bernoulli.logpmf(~terms.settled, terms.vacancy * structure.may_be_vacant).sum()
    own = terms.log_zero_weights[structure.weighs_zero]
    total += stats.norm.logpdf(own, *scales.zero_weight).sum()
    counts, shapes = structure.times.fold(counts), terms.shapes()
    plain = stats.nbinom(shapes, shapes / (shapes + np.exp(terms.log_means()) * terms.settled))
    weights = np.exp(terms.log_zero_weights)[:, None]
    weighted = np.where(counts, 1, weights) / (1 + (weights - 1) * plain.pmf(0))
    return float(total + (plain.logpmf(counts) + np.log(weighted)).sum())


def draw_terms(terms: Terms, rng: np.random.Generator) -> NDArray:
    """Put a draw of every parameter from the prior into `terms`, and return counts."""
    structure, scales, sds = terms.structure, terms.structure.scales, terms.sds
    sds.logs[:] = np.inf
    while not ((sds.least < sds.logs) & (sds.logs < sds.most))[structure.learned].all():
        terms.by_tier[:] = rng.normal(0, scales.term_spread, len(terms.by_tier))
        terms.by_kind[:] = rng.normal(0, scales.kind_spread, 2)
        own = rng.standard_t(scales.tails, len(structure.names))
        terms.by_component[:] = scales.own_spread * own
        precisions = rng.chisquare(scales.tails, sds.logs.shape) / (
            scales.tails * structure.spreads**2
        )
        sds.centres[:], sds.precisions[:] = terms.expected_log_sds(), structure.learned * precisions
        sds.logs[:] = sds.centres + structure.learned * rng.normal(0, precisions**-0.5)

    for number, (values, weights, _, _, tier, _) in enumerate(terms.effects):
        if structure.geographies[number].heavy:
            own = weights[: len(structure.heavy)]
            own[:] = rng.chisquare(scales.effect_tails, own.shape) / scales.effect_tails
        exists = structure.exists[tier[0], : len(values), None]
        values[:, :-1] = exists * rng.normal(0, terms.effect_precisions(number) ** -0.5)
    drawn = rng.normal(0, terms.coefficient_precisions() ** -0.5)
    terms.coefficients[structure.regressed] = drawn[structure.regressed]

    terms.vacancy[...] = rng.beta(*scales.vacant_weights)
    terms.settled[:] = rng.random(len(terms.settled)) >= terms.vacancy * structure.may_be_vacant
    drawn = rng.normal(*scales.zero_weight, structure.categories)
    terms.log_zero_weights[:] = structure.weighs_zero * drawn
    shapes, weights = terms.shapes(), np.exp(terms.log_zero_weights)[:, None]
    odds = np.exp(terms.log_means()) * terms.settled / shapes
    counts, left = np.zeros(odds.shape, dtype=np.int32), np.ones(odds.shape, dtype=bool)
    while left.any():
        counts[left] = rng.poisson(rng.gamma(shapes[left], odds[left]))
        left &= rng.random(left.shape) * np.maximum(weights, 1) > np.where(counts, 1, weights)
    return structure.times.unfold(counts)
