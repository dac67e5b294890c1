"""The counts' negative binomial log likelihood, and its derivatives in one component's terms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.compiled import inlined, internal, kernel
from nestcount.numerics.vector_math import exp, log
from nestcount.prior.interface import LEAST_RATE, Rates

VALUE, GRADIENT, CURVATURE = range(3)
# Cells are scored this many at a time, in memory that stays in the cache.
BLOCK = 256


class Cells(NamedTuple):
    """Arrays are `[category, site]`. With a shape r and a mean m, `log_odds` is log(m / r), and
    `trials` is the count plus r, or 0 at a vacant site. A cell's log likelihood is then

        counts * log_odds - trials * log(1 + exp(log_odds))

    less the log of what the probabilities add up to once that of 0 has its category's weight.
    Component c is made of the categories `members[starts[c]:starts[c + 1]]`, and `columns` is
    as in `Times`. `room` is three rows of `BLOCK` numbers to work in.
    """

    counts: NDArray
    shapes: NDArray
    trials: NDArray
    log_odds: NDArray
    zero_weights: NDArray
    settled: NDArray
    starts: NDArray
    members: NDArray
    columns: NDArray
    room: NDArray


@inlined
def locate(cells: Cells, site: int) -> tuple[int, int]:
    """A site's unit and time."""
    time, unit = divmod(site, len(cells.settled) // len(cells.columns))
    return unit, time


@kernel
def observe(cells: Cells, counts: NDArray, categories: NDArray) -> None:
    """Take up these categories of `counts[unit, category]`."""
    for category in categories:
        own, trials, shapes = cells.counts[category], cells.trials[category], cells.shapes[category]
        for time in range(len(cells.columns)):
            column, part = counts[:, cells.columns[time, category]], own[time * len(counts) :]
            for unit in range(len(counts)):
                part[unit] = column[unit]
        for site in range(len(own)):
            trials[site] = own[site] + shapes[site] * cells.settled[site]


@kernel
def write_rates(cells: Cells, rates: Rates, categories: NDArray) -> None:
    """Of these categories. `rates` has a stratum for each unit."""
    units, own = len(rates.rate), cells.room
    for first in range(0, units, BLOCK):
        size = min(BLOCK, units - first)
        for time in range(len(cells.columns)):
            start = time * units + first
            for category in categories:
                column, settled = cells.columns[time, category], cells.settled[start:]
                shapes, log_odds = cells.shapes[category, start:], cells.log_odds[category, start:]
                for n in range(size):
                    own[0, n] = max(shapes[n] / (1 + exp(-log_odds[n])), LEAST_RATE) * settled[n]
                    own[1, n] = 1 / shapes[n]
                rate, dispersion = rates.rate[first:, column], rates.dispersion[first:, column]
                for n in range(size):
                    rate[n], dispersion[n] = own[0, n], own[1, n]
                rates.zero_weight[column] = cells.zero_weights[category]


@kernel
def score_sites(cells: Cells, component: int) -> NDArray:
    """As `score`, at the present state."""
    out = np.zeros((4, len(cells.settled)))
    score(cells, component, out[3], out)
    return out


@internal
def score(cells: Cells, component: int, changes: NDArray, out: NDArray) -> None:
    """Write each site's log likelihood, gradient and rough curvature to the rows of `out`, as they
    would be after `changes` in a component. Each exp and log has its own loop, to be vectorised."""
    odds, log_rest, whole = cells.room[0], cells.room[1], cells.room[2]
    for first in range(0, len(changes), BLOCK):
        change, size = changes[first:], min(BLOCK, len(changes) - first)
        values, gradients = out[VALUE, first:], out[GRADIENT, first:]
        curvatures = out[CURVATURE, first:]
        for n in range(size):
            values[n] = gradients[n] = curvatures[n] = 0.0
        for category in cells.members[cells.starts[component] : cells.starts[component + 1]]:
            counts, trials = cells.counts[category, first:], cells.trials[category, first:]
            log_odds, weight = cells.log_odds[category, first:], cells.zero_weights[category]
            for n in range(size):
                odds[n] = exp(log_odds[n] + change[n])
            for n in range(size):
                log_rest[n] = -log(1 + odds[n])
            for n in range(size):
                values[n] += counts[n] * (log_odds[n] + change[n]) + trials[n] * log_rest[n]
                whole[n] = 1.0
            if weight != 1:
                for n in range(size):
                    whole[n] = 1 + (weight - 1) * exp((trials[n] - counts[n]) * log_rest[n])
                for n in range(size):
                    values[n] -= log(whole[n])
            for n in range(size):
                shared = 1 / ((1 + odds[n]) * whole[n])
                expected = (counts[n] * whole[n] + trials[n] - counts[n]) * odds[n] * shared
                gradients[n] += counts[n] - expected
                curvatures[n] += expected * shared * whole[n]


@internal
def shift(cells: Cells, component: int, changes: NDArray) -> None:
    """Add `changes[site]` to a component."""
    for category in cells.members[cells.starts[component] : cells.starts[component + 1]]:
        log_odds = cells.log_odds[category]
        for site in range(len(changes)):
            log_odds[site] += changes[site]
