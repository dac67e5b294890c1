"""Scale a rare category's intercept and its hidden records together.

Where the tables hide nearly all of a category, its few records and its intercept hold each other
in place. This lowers the intercept and thins the records, or raises it and adds some, as would
keep Poisson counts in step with their means. The ratio then needs only the tables,
the intercept's prior, the records that stay, and how far the counts' law is from Poisson.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.compiled import inlined, internal, kernel
from nestcount.numerics.random_bits import normal
from nestcount.numerics.vector_math import exp, log
from nestcount.prior.factor.cells import Cells, locate
from nestcount.prior.factor.state import FactorPrior
from nestcount.sampler.likelihood import IMPOSSIBLE, Counts, add_records, log_weight, slot_of

TRIES = 5
# A rare category seems to have fewer records than the first. No move leaves or passes the second.
RARE, MOST_RECORDS = 120, 300


class RareCategories(NamedTuple):
    """The prior's state. `step_sizes` is 0 for a category that is left alone.

    Records come and go only where `unseen[category, site]` says that no table shows any.
    """

    cells: Cells
    step_sizes: NDArray
    unseen: NDArray
    intercepts: NDArray
    intercept_sd: float

    @classmethod
    def of(cls, prior: FactorPrior, among: NDArray) -> "RareCategories":
        structure = prior.structure
        records, own = structure.records[structure.shared :], np.s_[structure.shared :]
        chosen = np.isin(prior.categories, among) & structure.exists[structure.intercept, own]
        return cls(
            prior.cells,
            (chosen & (records < RARE)) * 2 / np.sqrt(1 + records),
            structure.unseen,
            prior.terms.coefficients[own, 0],
            structure.scales.category_intercept_sd,
        )


@kernel
def rescale_rare(counts: Counts, rare: RareCategories, rng: np.random.Generator) -> float:
    """The prior's rates are out of date afterwards. Returns the acceptance rate."""
    cells, accepted, tried = rare.cells, 0, 0
    odds, means = np.empty(len(cells.settled)), np.empty(len(cells.settled))
    homes = np.empty(MOST_RECORDS, dtype=np.int64)
    for category in range(len(rare.step_sizes)):
        if rare.step_sizes[category] == 0:
            continue
        seen = held = 0
        for unseen in (False, True):
            seen, held = held, _list_records(counts, rare, category, unseen, homes, held)
        if held > MOST_RECORDS:
            continue
        seen_mean = _read_category(rare, category, odds, means)
        shapes, weight, shift = cells.shapes[category], cells.zero_weights[category], 0.0
        by_means = _log_beyond_poisson(odds, shapes, weight, homes[:held], 1.0)
        tried += TRIES
        for _ in range(TRIES):
            step = rare.step_sizes[category] * normal(rng)
            growth = (np.exp(step) - 1) * np.exp(shift)
            if step > 0:
                new = _arrive(means, growth, homes, held, rng)
                if new > MOST_RECORDS:
                    continue
            else:
                new = seen + _thin(homes[seen:held], np.exp(step), rng)
            changed, sign = homes[min(held, new) : max(held, new)], 1 if new > held else -1
            proposed = _log_beyond_poisson(odds, shapes, weight, homes[:new], np.exp(shift + step))
            intercept = rare.intercepts[category] + shift
            log_ratio = proposed - by_means - step * (intercept + step / 2) / rare.intercept_sd**2
            log_ratio += seen * step - growth * seen_mean
            for site in changed:
                log_ratio += _change_record(counts, cells, site, category, sign)
            if log_ratio > np.log(rng.random()):
                held, shift, by_means, accepted = new, shift + step, proposed, accepted + 1
            else:
                for site in changed:
                    unit, time = locate(cells, site)
                    add_records(counts, unit, cells.columns[time, category], -sign)
        rare.intercepts[category] += shift
        for site in range(len(odds)):
            cells.log_odds[category, site] += shift
    return accepted / max(tried, 1)


@internal
def _read_category(rare: RareCategories, category: int, odds: NDArray, means: NDArray) -> float:
    """Write the sites' odds, and the unseen's cumulative mean. Returns the other sites' mean."""
    cells, unseen, mean, seen_mean = rare.cells, rare.unseen[category], 0.0, 0.0
    own, shapes = cells.log_odds[category], cells.shapes[category]
    for site in range(len(odds)):
        odds[site] = exp(own[site]) * cells.settled[site]
    for site in range(len(odds)):
        mean += odds[site] * shapes[site] * unseen[site]
        seen_mean += odds[site] * shapes[site] * (not unseen[site])
        means[site] = mean
    return seen_mean


@internal
def _log_beyond_poisson(
    odds: NDArray, shapes: NDArray, weight: float, homes: NDArray, stretch: float
) -> float:
    """The log of the records' chance over their Poisson chance, as far as the means affect it."""
    total = 0.0
    for site in homes:
        total -= log(1 + stretch * odds[site])
    for site in range(len(odds)):
        total += shapes[site] * (stretch * odds[site] - log(1 + stretch * odds[site]))
    for site in range(len(odds) if weight != 1 else 0):
        total -= log(1 + (weight - 1) * exp(-shapes[site] * log(1 + stretch * odds[site])))
    return total


@inlined
def _change_record(counts: Counts, cells: Cells, site: int, category: int, sign: int) -> float:
    """Add or remove a record. Returns the log ratio of all that does not depend on the means."""
    unit, time = locate(cells, site)
    fewer = counts.values[unit, cells.columns[time, category]] - (sign < 0)
    shape = cells.shapes[category, site]
    log_ratio = sign * np.log(1 + fewer / shape if fewer else 1 / cells.zero_weights[category])
    for margin in range(counts.rows.shape[1]):
        slot = slot_of(counts, unit, cells.columns[time, category], margin)
        # A way through an impossible count is closed, wherever it ends.
        after = log_weight(counts, slot, sign)
        log_ratio += after if after < IMPOSSIBLE / 2 else after - log_weight(counts, slot, 0)
    add_records(counts, unit, cells.columns[time, category], sign)
    return min(log_ratio, 1e6)


@inlined
def _list_records(
    counts: Counts, rare: RareCategories, category: int, unseen: bool, homes: NDArray, held: int
) -> int:
    """After the `held` records, write the site of each that is `unseen` or not, while there is
    room. Returns how many there are now."""
    for time, column in enumerate(rare.cells.columns[:, category]):
        first = time * len(counts.values)
        for unit in range(len(counts.values)):
            count = counts.values[unit, column] * (rare.unseen[category, first + unit] == unseen)
            for record in range(held, min(held + count, len(homes))):
                homes[record] = first + unit
            held += count
    return held


@inlined
def _arrive(
    means: NDArray, growth: float, homes: NDArray, held: int, rng: np.random.Generator
) -> int:
    """Add the records of a Poisson process with `growth` times these cumulative means, until there
    is no room. Returns how many there are now."""
    place, site = 0.0, 0
    while held <= len(homes):
        place -= np.log(1 - rng.random()) / growth
        if not place < means[-1]:
            break
        while means[site] <= place:
            site += 1
        if held < len(homes):
            homes[held] = site
        held += 1
    return held


@inlined
def _thin(homes: NDArray, chance: float, rng: np.random.Generator) -> int:
    """Move the records that are kept to the front, and return their number."""
    kept = 0
    for record in range(len(homes)):
        if rng.random() < chance:
            homes[kept], homes[record] = homes[record], homes[kept]
            kept += 1
    return kept
