"""Draw a nearly empty site afresh: whether it is vacant, its size effect and its few records.

Each of those holds the others in place, so moves of one at a time would seldom change any. This is
an independence sampler across the vacant and settled states (Green 1995). The size effect's weight
is integrated out, which leaves Student's t, and is drawn anew afterwards.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.compiled import inlined, internal, kernel
from nestcount.numerics.random_bits import gamma, student_t
from nestcount.numerics.vector_math import exp, log
from nestcount.prior.factor.cells import Cells, locate
from nestcount.prior.factor.state import FactorPrior
from nestcount.sampler.likelihood import Counts, add_records, log_weight
from nestcount.sampler.moves.lines import Line, find_sums

# A settled site is proposed with a total below this, and goes on to the next with this chance.
TOTALS, ONWARD = 8, 0.65
VACANT = -1
TRIES = 2
# Most of a proposal's work is spared if the tables alone are this far against it, in logs.
_SLACK_BY_TABLES = 3.0


class Sites(NamedTuple):
    """The prior's state at each site: its size effect, that effect's weight, the scale and tails
    of its Student's t prior by stratum, and its chance of being vacant."""

    cells: Cells
    stratum: NDArray
    sizes: NDArray
    size_weights: NDArray
    size_scales: NDArray
    tails: float
    vacancy: NDArray

    @classmethod
    def of(cls, prior: FactorPrior) -> "Sites":
        terms, structure = prior.terms, prior.structure
        return cls(
            prior.cells,
            structure.stratum,
            terms.effects[0].values[0],
            terms.effects[0].weights[0],
            np.exp(terms.sds.logs[:, 0]),
            float(structure.scales.effect_tails),
            terms.vacancy * structure.may_be_vacant,
        )


@kernel
def redraw(counts: Counts, sites: Sites, line: Line, rng: np.random.Generator) -> float:
    """The prior's rates are out of date afterwards. Returns the acceptance rate."""
    cells, width, accepted, tried = sites.cells, len(sites.cells.shapes), 0, 0
    odds, means = np.empty(width), np.empty(width)
    own, records = np.empty(width, np.int32), np.empty(width, np.int32)
    for site in range(len(cells.settled)):
        (unit, time), held = locate(cells, site), 0
        columns = cells.columns[time]
        for category in range(width):
            own[category] = counts.values[unit, columns[category]]
            held += own[category]
        if held >= TOTALS:
            continue
        read_site(sites, site, odds, means)
        scale, current, tried = sites.size_scales[sites.stratum[site]], np.inf, tried + TRIES
        for _ in range(TRIES):
            total = _propose(means, sites.vacancy[site] > 0, records, rng)
            if total == VACANT and not cells.settled[site]:
                continue
            legs, by_tables = _by_tables(counts, line, unit, columns, records)
            # Accepting in two stages (Christen and Fox 2005) keeps the chain exact.
            first = min(by_tables + _SLACK_BY_TABLES, 0.0) + max(by_tables - _SLACK_BY_TABLES, 0.0)
            if first < 0 and first < np.log(rng.random()):
                continue
            if total == VACANT or rng.random() < 0.5:
                size = scale * student_t(sites.tails, rng)
            else:
                size = np.log(gamma(total + 1.0, rng) / means[-1])
            if current == np.inf:
                old = held if cells.settled[site] else VACANT
                current = log_importance(sites, site, odds, means[-1], own, old, sites.sizes[site])
            proposed = log_importance(sites, site, odds, means[-1], records, total, size)
            if by_tables - first + proposed - current > np.log(rng.random()):
                for leg in range(legs):
                    add_records(counts, unit, line.legs[leg, 1], line.legs[leg, 2])
                resize_site(sites, site, size - sites.sizes[site], rng)
                cells.settled[site], current, accepted = total != VACANT, proposed, accepted + 1
    return accepted / max(tried, 1)


@internal
def resize_site(sites: Sites, site: int, step: float, rng: np.random.Generator) -> None:
    """Take a step in a size effect, and draw its weight anew."""
    for category in range(len(sites.cells.shapes)):
        sites.cells.log_odds[category, site] += step
    sites.sizes[site] += step
    square = (sites.sizes[site] / sites.size_scales[sites.stratum[site]]) ** 2
    sites.size_weights[site] = 2 * gamma((sites.tails + 1) / 2, rng) / (sites.tails + square)


@inlined
def read_site(sites: Sites, site: int, odds: NDArray, means: NDArray) -> None:
    """Write each category's odds and cumulative mean, at a size effect of 0."""
    mean = 0.0
    for category in range(len(odds)):
        odds[category] = exp(sites.cells.log_odds[category, site] - sites.sizes[site])
        mean += odds[category] * sites.cells.shapes[category, site]
        means[category] = mean


@inlined
def log_t_fall(sites: Sites, site: int, size: float) -> float:
    """How far the log of a size's Student's t prior lies below its peak."""
    scale = sites.size_scales[sites.stratum[site]]
    return (sites.tails + 1) / 2 * log(1 + (size / scale) ** 2 / sites.tails)


@internal
def log_importance(
    sites: Sites, site: int, odds: NDArray, mean: float, records: NDArray, total: int, size: float
) -> float:
    """The log of a state's prior over its chance of being proposed.

    Half the time a size comes from its prior, and otherwise from what a Poisson total implies.
    """
    if total == VACANT:
        return np.log(sites.vacancy[site])
    stratum, tails, stretch = sites.stratum[site], sites.tails, exp(size)
    log_power = total * log(stretch * mean) - math.lgamma(total + 1)
    scale = sites.size_scales[stratum]
    log_t = (
        math.lgamma((tails + 1) / 2) - math.lgamma(tails / 2) - log(np.sqrt(tails * np.pi) * scale)
    )
    log_t -= log_t_fall(sites, site, size)
    by_total = log_power + log(stretch * mean) - stretch * mean
    chance = ONWARD**total * (1 - ONWARD if total < TOTALS - 1 else 1.0)
    result = (
        log_power + log(2 * (1 - sites.vacancy[site]) / chance) - log(1 + exp(by_total - log_t))
    )
    for category in range(len(records)):
        shape, weight = sites.cells.shapes[category, site], sites.cells.zero_weights[category]
        log_rest = -log(1 + stretch * odds[category])
        own = (1.0 if records[category] else weight) / (1 + (weight - 1) * exp(shape * log_rest))
        for earlier in range(1, records[category]):
            own *= 1 + earlier / shape
        result += (records[category] + shape) * log_rest + log(own)
    return result


@inlined
def _propose(
    means: NDArray, may_be_vacant: bool, records: NDArray, rng: np.random.Generator
) -> int:
    """Write the records, and return their total."""
    for category in range(len(records)):
        records[category] = 0
    if may_be_vacant and rng.random() < 0.5:
        return VACANT
    total = 0
    while total < TOTALS - 1 and rng.random() < ONWARD:
        total += 1
        category, share = 0, rng.random() * means[-1]
        while category < len(records) - 1 and means[category] <= share:
            category += 1
        records[category] += 1
    return total


@inlined
def _by_tables(
    counts: Counts, line: Line, unit: int, columns: NDArray, records: NDArray
) -> tuple[int, float]:
    """Write the change to these records as a line. Returns its legs and log likelihood ratio."""
    legs, log_ratio = 0, 0.0
    for category in range(len(records)):
        line.legs[legs, 0], line.legs[legs, 1] = unit, columns[category]
        line.legs[legs, 2] = records[category] - counts.values[unit, columns[category]]
        legs += line.legs[legs, 2] != 0
    for entry in range(find_sums(counts, line, legs)[0]):
        slot = line.touched[entry]
        log_ratio += log_weight(counts, slot, line.net[slot]) - log_weight(counts, slot, 0)
        line.net[slot] = 0
    return legs, log_ratio
