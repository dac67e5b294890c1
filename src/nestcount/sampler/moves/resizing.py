"""Change the sizes of unpublished units round a cycle, and redraw their counts to suit.

Where two areas are both cut by two postcodes, no table sees records go round the four pieces. But
each piece's size effect and its counts hold each other in place. So the sizes take a Metropolis
step with each category's place on the cycle summed out, and those places are then drawn afresh.
"""

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.compiled import inlined, internal, kernel
from nestcount.numerics.random_bits import normal, student_t
from nestcount.numerics.vector_math import exp, log
from nestcount.prior.factor.cells import Cells, locate
from nestcount.prior.interface import LEAST_RATE, Rates
from nestcount.sampler.likelihood import ANY_SPAN, FIRST, Counts, add_records
from nestcount.sampler.moves.families import FORESTS, LONGEST_CYCLE
from nestcount.sampler.moves.lines import Line, draw_point, find_sums, weigh
from nestcount.sampler.moves.redraw import Sites, log_t_fall, resize_site
from nestcount.sampler.sweep import Sweep

# There is a try for each cycle of one forest. A few cycles get more, up to this many in all.
CHEAP_TRIES = 40
# A longer line is weighed on a lattice through its present point.
POINTS = 128
# Of a step in the logit of the place between the cycle's two ends.
STEP_SIZES = (0.15, 2.5)
# Heavy tails can leave a surplus in any one unit, and no step spans that. So this share of the
# proposals give one unit a fresh size from its prior, and the others take up the difference.
FRESH = 0.5


def unseen_cycles(sweep: Sweep, cells: Cells) -> NDArray:
    """The plan's cycles that change no sum that is published or bounded."""
    cycles = sweep.plan.blind_cycles
    return cycles[_unseen(sweep.counts, cells, sweep.line, cycles)] if len(cycles) else cycles


@kernel
def resize(
    counts: Counts,
    rates: Rates,
    sites: Sites,
    line: Line,
    cycles: NDArray,
    rng: np.random.Generator,
) -> float:
    """It keeps `rates` up to date. Returns the acceptance rate."""
    cells, width, accepted = sites.cells, len(sites.cells.shapes), 0
    steps, places = np.empty(LONGEST_CYCLE), np.empty((2, width), dtype=np.int64)
    tries = max(len(cycles) // FORESTS, min(len(cycles), CHEAP_TRIES))
    for _ in range(tries):
        cycle = cycles[int(rng.random() * len(cycles))]
        cycle = cycle[: _length(cycle)]
        log_ratio = _propose(sites, cycle, steps, rng)
        if log_ratio == -np.inf:
            continue
        for category in range(width):
            gain, places[0, category], places[1, category] = _sum_out(
                counts, rates, cells, line, cycle, category, steps, rng
            )
            log_ratio += gain
        moved = int(log_ratio > np.log(rng.random()))
        accepted += moved
        for leg in range(len(cycle) * moved):
            resize_site(sites, cycle[leg], steps[leg], rng)
        for category in range(width):
            _go_round(counts, rates, cells, cycle, category, places[moved, category])
    return accepted / tries


def lasting_cycles(cycles: NDArray, cells: Cells) -> NDArray:
    """`[piece, time]`: for each unit that starts a cycle at every time, the first that it does."""
    times = len(cells.columns)
    first = np.full(len(cells.settled), -1)
    first[cycles[::-1, 0]] = np.arange(len(cycles))[::-1]
    by_unit = first.reshape(times, -1).T
    return cycles[by_unit[(by_unit >= 0).all(axis=1)]]


@kernel
def resize_lasting(
    counts: Counts,
    rates: Rates,
    cells: Cells,
    effects: NDArray,
    precisions: NDArray,
    components: NDArray,
    line: Line,
    cycles: NDArray,
    rng: np.random.Generator,
) -> float:
    """The same for the `effects[component, unit]` that last over time, which hold a piece's counts
    at all times at once. `cycles` is as `lasting_cycles` gives it."""
    steps, accepted = np.zeros(LONGEST_CYCLE), 0
    places = np.empty((2, cycles.shape[1], len(cells.shapes)), dtype=np.int64)
    for own in cycles:
        unit, settled = own[0, 0], True
        for site in own.ravel():
            settled &= site < 0 or cells.settled[site]
        for component in components[: len(components) * settled]:
            members = cells.members[cells.starts[component] : cells.starts[component + 1]]
            steps[0] = step = _step_size(rng) * normal(rng) / 2
            log_ratio = -precisions[component, unit] * step * (effects[component, unit] + step / 2)
            for time in range(len(own)):
                cycle = own[time, : _length(own[time])]
                for category in members:
                    gain, places[0, time, category], places[1, time, category] = _sum_out(
                        counts, rates, cells, line, cycle, category, steps, rng
                    )
                    log_ratio += gain
            moved = int(log_ratio > np.log(rng.random()))
            effects[component, unit] += moved * step
            accepted += moved
            for time in range(len(own)):
                for category in members:
                    cells.log_odds[category, own[time, 0]] += moved * step
                    _go_round(
                        counts,
                        rates,
                        cells,
                        own[time, : _length(own[time])],
                        category,
                        places[moved, time, category],
                    )
    return accepted / (len(cycles) * len(components))


@internal
def _go_round(
    counts: Counts, rates: Rates, cells: Cells, cycle: NDArray, category: int, records: int
) -> None:
    """Move records round a cycle, and bring its cells' rates up to date."""
    for leg, site in enumerate(cycle):
        unit, time = locate(cells, site)
        add_records(counts, unit, cells.columns[time, category], _sign(leg) * records)
        rate = cells.shapes[category, site] / (1 + exp(-cells.log_odds[category, site]))
        rates.rate[unit, cells.columns[time, category]] = max(rate, LEAST_RATE)


@inlined
def _step_size(rng: np.random.Generator) -> float:
    return STEP_SIZES[0] * (STEP_SIZES[1] / STEP_SIZES[0]) ** rng.random()


@inlined
def _sign(leg: int) -> int:
    return 1 - 2 * (leg % 2)


@inlined
def _set_legs(line: Line, cells: Cells, cycle: NDArray, category: int) -> None:
    for leg in range(len(cycle)):
        unit, time = locate(cells, cycle[leg])
        line.legs[leg, 0], line.legs[leg, 1], line.legs[leg, 2] = (
            unit,
            cells.columns[time, category],
            _sign(leg),
        )


@inlined
def _length(padded: NDArray) -> int:
    length = 0
    for site in padded:
        length += site >= 0
    return length


@kernel
def _unseen(counts: Counts, cells: Cells, line: Line, cycles: NDArray) -> NDArray:
    unseen = np.empty(len(cycles), dtype=np.bool_)
    for number in range(len(cycles)):
        cycle, unseen[number] = cycles[number, : _length(cycles[number])], True
        for category in range(len(cells.shapes)):
            if unseen[number]:
                _set_legs(line, cells, cycle, category)
                for entry in range(find_sums(counts, line, len(cycle))[0]):
                    unseen[number] &= counts.slots[line.touched[entry], FIRST] == 0
                    line.net[line.touched[entry]] = 0
    return unseen


@inlined
def _propose(sites: Sites, cycle: NDArray, steps: NDArray, rng: np.random.Generator) -> float:
    """Write steps in the sizes that pass expected records round the cycle.

    Returns the log ratio of the sizes' priors and of the proposal's chances, back over forth.
    """
    below = above = np.inf
    for leg, site in enumerate(cycle):
        if not sites.cells.settled[site]:
            return -np.inf
        mean = 0.0
        for category in range(len(sites.cells.shapes)):
            mean += sites.cells.shapes[category, site] * exp(sites.cells.log_odds[category, site])
        steps[leg] = mean
        below, above = (below, min(above, mean)) if leg % 2 else (min(below, mean), above)
    fresh = rng.random() < FRESH
    if fresh:
        chosen = int(rng.random() * len(cycle))
        site = cycle[chosen]
        size = sites.size_scales[sites.stratum[site]] * student_t(sites.tails, rng)
        shift = _sign(chosen) * steps[chosen] * (exp(size - sites.sizes[site]) - 1)
        grow, shrink = 1 + shift / below, 1 - shift / above
        if not min(grow, shrink) > 0:
            return -np.inf
    else:
        stretch = exp(_step_size(rng) * normal(rng))
        shrink = (below + above) / (below * stretch + above)
        grow = stretch * shrink
    log_ratio = forth = back = 0.0
    for leg, site in enumerate(cycle):
        least, factor = (above, shrink) if leg % 2 else (below, grow)
        old, new = steps[leg], steps[leg] - least + least * factor
        steps[leg] = log(new / old)
        before = _density(sites, site, sites.sizes[site], old)
        after = _density(sites, site, sites.sizes[site] + steps[leg], new)
        log_ratio, forth, back = log_ratio + log(after / before), forth + after, back + before
    return log_ratio + log(back / forth if fresh else grow * shrink)


@inlined
def _density(sites: Sites, site: int, size: float, mean: float) -> float:
    """Of the site's expected records, under its size's Student's t prior, up to a constant."""
    return exp(-log_t_fall(sites, site, size)) / (sites.size_scales[sites.stratum[site]] * mean)


@internal
def _sum_out(
    counts: Counts,
    rates: Rates,
    cells: Cells,
    line: Line,
    cycle: NDArray,
    category: int,
    steps: NDArray,
    rng: np.random.Generator,
) -> tuple[float, int, int]:
    """The log ratio of a line's whole weight after the steps, and places drawn before and after."""
    lowest, highest, log_ratio, tilt = -ANY_SPAN, ANY_SPAN, 0.0, 0.0
    _set_legs(line, cells, cycle, category)
    legs, excess = len(cycle), cells.zero_weights[category] - 1
    for leg, site in enumerate(cycle):
        count, sign = counts.values[line.legs[leg, 0], line.legs[leg, 1]], line.legs[leg, 2]
        shape, log_odds = cells.shapes[category, site], cells.log_odds[category, site]
        lowest, highest = (
            (max(lowest, -count), highest) if sign > 0 else (lowest, min(highest, count))
        )
        old, new = -log(1 + exp(log_odds)), -log(1 + exp(log_odds + steps[leg]))
        tilt += sign * (steps[leg] + new - old)
        log_ratio += count * steps[leg] + (count + shape) * (new - old)
        log_ratio += log((1 + excess * exp(shape * old)) / (1 + excess * exp(shape * new)))
    if lowest == highest:
        return log_ratio, 0, 0
    stride = 1 + (highest - lowest) // POINTS
    first = -(-lowest // stride) * stride
    points = (highest - first) // stride + 1
    weigh(counts, rates, line, legs, 0, first, stride, points)
    for point in range(points):
        line.work[point] = line.logs[point] + tilt * (first + stride * point)
    before, unmoved = draw_point(line.logs, points, rng.random())
    after, point = draw_point(line.work, points, rng.random())
    return log_ratio + after - before, first + stride * unmoved, first + stride * point
