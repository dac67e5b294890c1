"""Gibbs steps for the sds of all terms given those terms, and for the effects that pool the sds.

Student's t is taken throughout as a normal whose precision is gamma.
"""

import numpy as np
from numpy.typing import NDArray

from nestcount.prior.factor.terms import Terms


def pool(terms: Terms, rng: np.random.Generator) -> None:
    """Draw the pooled effects, and leave each log sd's normal prior in `terms.sds`."""
    structure, scales, sds = terms.structure, terms.structure.scales, terms.sds
    residuals = sds.logs - terms.expected_log_sds()
    sds.precisions[:] = _t_precisions(residuals, structure.spreads, scales.tails, rng)
    sds.precisions[~structure.learned] = 0
    weights = sds.precisions * structure.pooled
    own = _t_precisions(terms.by_component, scales.own_spread, scales.tails, rng)
    # Each row of a design says which components' or tiers' sds an effect is part of.
    for effects, prior, axis, design in (
        (terms.by_component, own, 0, None),
        (terms.by_kind, scales.kind_spread**-2, 0, structure.kinds),
        (terms.by_tier, scales.term_spread**-2, 1, None),
    ):
        pulls, totals = (weights * residuals).sum(axis), weights.sum(axis)
        if design is not None:
            pulls, totals = np.bincount(design, pulls), np.bincount(design, totals)
        totals += prior
        steps = (
            pulls - prior * effects + np.sqrt(totals) * rng.standard_normal(len(pulls))
        ) / totals
        effects += steps
        residuals -= np.expand_dims(steps if design is None else steps[design], axis)
    sds.centres[:] = terms.expected_log_sds()


def draw_weights(terms: Terms, components: NDArray, rng: np.random.Generator) -> None:
    """Of these components' effects, where they have heavy tails."""
    structure, roots = terms.structure, np.exp(-terms.sds.logs.T)
    for effects, geography in zip(terms.effects, structure.geographies, strict=True):
        if geography.heavy:
            own = components[components < len(effects.values)]
            standard = effects.values[own, :-1] * roots[own].take(effects.tier, axis=1)
            effects.weights[own] = _t_precisions(standard, 1, structure.scales.effect_tails, rng)


def draw_sds(terms: Terms, rng: np.random.Generator) -> float:
    """Propose from the terms' likelihood, and accept by the prior. Returns the acceptance rate."""
    sds, sizes = terms.sds, terms.structure.term_counts
    tried = terms.structure.learned & (sizes > 0)
    proposed = np.log(sums_of_squares(terms)[tried] / rng.chisquare(sizes[tried]) + 1e-300) / 2
    now, centres = sds.logs[tried], sds.centres[tried]
    loss = sds.precisions[tried] * ((proposed - centres) ** 2 - (now - centres) ** 2) / 2
    accepted = loss < rng.standard_exponential(len(loss))
    accepted &= (sds.least < proposed) & (proposed < sds.most)
    sds.logs[tried] = np.where(accepted, proposed, now)
    return float(accepted.mean())


def sums_of_squares(terms: Terms) -> NDArray:
    """`[tier, component]`: of the terms, each times its weight."""
    structure = terms.structure
    squares = structure.in_linear_tier @ terms.coefficients.T**2
    for effects, geography in zip(terms.effects, structure.geographies, strict=True):
        weighted = effects.values[:, :-1] ** 2 * effects.weights
        squares[geography.tiers, : len(weighted)] = geography.in_tier @ weighted.T
    return squares


def _t_precisions(
    values: NDArray, spreads: NDArray | float, tails: float, rng: np.random.Generator
) -> NDArray:
    return rng.chisquare(tails + 1, values.shape) / (tails * spreads**2 + values**2)
