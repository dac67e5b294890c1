"""Sums and samples over all pairs of places that never take the empty ones one by one.

Along a run of destinations the means are in proportion to the destinations' sizes, so cumulative
sums of those give each run's expected trips, and let a Poisson process skip along it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.compiled import inlined, kernel
from nestcount.numerics.random_bits import Bits, bits_at, high_uniform
from nestcount.numerics.vector_math import log
from nestcount.prior.flow.gravity import Runs
from nestcount.prior.flow.terms import DESTINATIONS, ORIGINS, PAIRS

UNLISTED = -1
_END = np.iinfo(np.int64).max


class Factors(NamedTuple):
    """A pair's mean is the product of one entry of each of the first four."""

    origins: NDArray
    destinations: NDArray
    pairs: NDArray
    kinds: NDArray
    homes: NDArray
    works: NDArray


class Part(NamedTuple):
    """Some pairs of places. Those of them that are listed have these `units` and `numbers`."""

    runs: Runs
    units: NDArray
    numbers: NDArray


class Occupied(NamedTuple):
    """The numbers of the unlisted pairs that hold someone, in order, and their counts."""

    numbers: NDArray
    counts: NDArray

    def merged(self, other: "Occupied") -> "Occupied":
        """The pairs of both that hold someone."""
        return Occupied(*_merged(*self, *other))

    def among(self, chosen: NDArray) -> "Occupied":
        places = np.flatnonzero(chosen)
        return Occupied(self.numbers[places], self.counts[places])


class Visited(NamedTuple):
    """Pairs in order: all that are listed or occupied, and a sample of the others."""

    origins: NDArray
    destinations: NDArray
    kinds: NDArray
    units: NDArray
    counts: NDArray
    means: NDArray


def visit(
    part: Part, factors: Factors, listed: NDArray, occupied: Occupied, rate: float, seed: Bits
) -> Visited:
    """An empty unlisted pair is taken with the chance 1 - exp(-rate * its mean).

    `listed` has the count of each unit.
    """
    room = 3 * (len(part.units) + len(occupied.numbers)) + 1000
    held = (np.append(numbers, _END) for numbers in (part.numbers, occupied.numbers))
    part, occupied = part._replace(numbers=next(held)), occupied._replace(numbers=next(held))
    types = np.uint32, np.uint32, np.uint16, np.int32, np.int32, float
    while True:
        out = Visited(*(np.empty(room, dtype) for dtype in types))
        if (size := _visit(part, factors, listed, occupied, rate, seed, out)) <= room:
            return Visited(*(field[:size] for field in out))
        room = size


@kernel
def _visit(
    part: Part,
    factors: Factors,
    listed: NDArray,
    occupied: Occupied,
    rate: float,
    seed: Bits,
    out: Visited,
) -> int:
    """Returns how many there are, and writes as many as there is room for."""
    runs, sizes, width = part.runs, _cumulative(factors.destinations), len(factors.destinations)
    size, next_listed, next_occupied, wait = 0, 0, 0, _waiting_time(seed, -1) / rate
    for row in range(len(runs.origins)):
        origin = runs.origins[row]
        offset = origin * width
        for run in range(runs.starts[row], runs.starts[row + 1]):
            at, stop = int(np.int64(runs.firsts[run])), runs.stops[run]
            scale = _scale(runs, factors, origin, run)
            while at < stop:
                numbers = part.numbers[next_listed], occupied.numbers[next_occupied]
                held = min(min(numbers) - offset, stop)
                expected, unit, count = scale * (sizes[held] - sizes[at]), UNLISTED, 0
                if wait < expected:
                    at = _last_below(sizes, at, held, sizes[at] + wait / scale)
                    wait = _waiting_time(seed, size) / rate
                else:
                    wait, at = wait - expected, held
                    if held == stop:
                        break
                    if numbers[0] < numbers[1]:
                        unit = part.units[next_listed]
                        count, next_listed = listed[unit], next_listed + 1
                    else:
                        count, next_occupied = occupied.counts[next_occupied], next_occupied + 1
                if size < len(out.means):
                    out.origins[size], out.destinations[size] = origin, at
                    out.kinds[size], out.units[size] = runs.kinds[run], unit
                    out.counts[size], out.means[size] = count, scale * factors.destinations[at]
                size, at = size + 1, at + 1
    return size


@kernel
def expected_trips(runs: Runs, factors: Factors, by: int) -> NDArray:
    """The sum of the means of these pairs, for each origin, destination, pair of areas or kind."""
    sizes, areas = _cumulative(factors.destinations), factors.pairs.shape[1]
    lengths = len(factors.origins), len(sizes), factors.pairs.size, len(factors.kinds)
    out = np.zeros(lengths[by])
    for row in range(len(runs.origins)):
        origin = runs.origins[row]
        home, whole = factors.homes[origin] * areas, 0.0
        for run in range(runs.starts[row], runs.starts[row + 1]):
            first, stop = np.uint32(runs.firsts[run]), np.uint32(runs.stops[run])
            scale = _scale(runs, factors, origin, run)
            expected = scale * (sizes[stop] - sizes[first])
            if by == ORIGINS:
                whole += expected
            elif by == DESTINATIONS:
                out[first] += scale
                out[stop] -= scale
            else:
                out[home + factors.works[first] if by == PAIRS else runs.kinds[run]] += expected
        if by == ORIGINS:
            out[origin] = whole
    return _cumulative(out)[1:-1] * factors.destinations if by == DESTINATIONS else out


@kernel
def means_of(factors: Factors, origins: NDArray, destinations: NDArray, kinds: NDArray) -> NDArray:
    means = np.empty(len(origins))
    for n in range(len(means)):
        origin, destination = origins[n], destinations[n]
        means[n] = factors.pairs[factors.homes[origin], factors.works[destination]]
        means[n] *= (
            factors.origins[origin] * factors.destinations[destination] * factors.kinds[kinds[n]]
        )
    return means


@kernel
def _merged(
    numbers: NDArray, counts: NDArray, others: NDArray, other_counts: NDArray
) -> tuple[NDArray, NDArray]:
    room = len(numbers) + len(others)
    out, out_counts, size, taken = np.empty(room, np.int64), np.empty(room, np.int32), 0, 0
    for n in range(room):
        mine, theirs = np.uint64(taken), np.uint64(n - taken)
        first = theirs == len(others) or (mine < len(numbers) and numbers[mine] < others[theirs])
        out[size] = numbers[mine] if first else others[theirs]
        out_counts[size] = counts[mine] if first else other_counts[theirs]
        size, taken = size + (out_counts[size] > 0), taken + first  # type: ignore[assignment]
    return out[:size], out_counts[:size]


@inlined
def _scale(runs: Runs, factors: Factors, origin: int, run: int) -> float:
    pair = factors.pairs[factors.homes[origin], factors.works[np.uint32(runs.firsts[run])]]
    return factors.origins[origin] * pair * factors.kinds[runs.kinds[run]]


@kernel
def _cumulative(values: NDArray) -> NDArray:
    sums = np.zeros(len(values) + 1)
    for n in range(len(values)):
        sums[n + 1] = sums[n] + values[n]
    return sums


@inlined
def _waiting_time(seed: Bits, counter: int) -> float:
    return -log(high_uniform(bits_at(seed, counter)))


@inlined
def _last_below(rising: NDArray, first: int, stop: int, limit: float) -> int:
    length = stop - first
    while length > 1:
        half = length >> 1
        first += half * (rising[first + half] <= limit)
        length -= half
    return first
