"""Add or remove a few records in one cell, or move a few between two, by their exact conditional.

These are the moves of Cameron (2024), with more than one record at a time. A window of `WIDTH`
counts is placed at random over the present one, and each is weighed exactly. The next count is the
one at the opposite quantile of those weights, which is an over-relaxed Gibbs step (Neal 1998).
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.compiled import inlined, kernel
from nestcount.numerics.random_bits import Bits, bits_at, high_uniform, low_choice
from nestcount.numerics.simd import (
    WIDTH,
    Vector,
    backwards,
    count_below,
    element,
    filled,
    if_positive,
    load,
    ramp,
    running_product,
    running_sum,
)
from nestcount.prior.interface import Rates
from nestcount.sampler.likelihood import (
    FIRST,
    LAST,
    POSITION,
    Counts,
    Index,
    add_records,
    slot_of,
)

# Weights this small have lost digits. Their window is left to the moves that work in logs.
_LEAST_TOTAL = 1e-280
# An empty cell is visited with a chance of this many times its rate, and no less than the second.
_VISITS_PER_RATE, _LEAST_VISITS = 6.0, 0.01
# Adding 0 to this many sums costs less than the branch that would spare it.
_FEW_SUMS = 8


class Partners(NamedTuple):
    """Item i pairs with one of `choices[i]` entries of `pool` from `firsts[i]` on, skipping its own
    `own_sizes[i]` entries at `own_firsts[i]`. `margins` lists those in which a pair can differ."""

    pool: NDArray
    firsts: NDArray
    choices: NDArray
    own_firsts: NDArray
    own_sizes: NDArray
    margins: NDArray

    @classmethod
    def within(cls, groups: NDArray, places: NDArray, weights: NDArray | int = 1) -> Self:
        """Items pair within their groups, and are chosen in proportion to whole-number weights.

        `places[item, margin]` is each item's row or column.
        """
        weights = np.broadcast_to(weights, groups.shape)
        order = np.argsort(groups, kind="stable")
        pool = np.repeat(order, weights[order])
        own_firsts = np.empty(len(groups), dtype=np.int64)
        own_firsts[order] = np.cumsum(weights[order]) - weights[order]
        firsts, stops = (np.searchsorted(groups[pool], groups, side) for side in ("left", "right"))
        margins = np.flatnonzero((places != places[pool[firsts]]).any(axis=0))
        parts = pool, firsts, stops - firsts - weights, own_firsts, weights, margins
        return cls(*(part.astype(np.uint32) for part in parts))


@kernel
def births(counts: Counts, rates: Rates, categories: NDArray, seed: Bits) -> float:
    """Like the other moves, it returns the share of its tries that changed a count."""
    moved = tried = 0
    for unit in range(Index(len(counts.values))):
        own = bits_at(seed, unit)
        for number in categories:
            category = Index(number)
            cell = unit, category
            visits = _visit(counts, rates, cell, bits_at(own, 2 * int(np.int64(category))))
            if visits > 0:
                bits = bits_at(own, 2 * int(np.int64(category)) + 1)
                offset = random_offset(bits)
                weights = birth_weights(counts, rates, unit, category, offset)
                weights = weights * if_positive(ramp() + (counts.values[cell] - offset), 1, visits)
                step = reflect(weights, offset, bits)
                if (step != 0) | (counts.rows.shape[1] <= _FEW_SUMS):
                    add_records(counts, unit, category, step)
                moved, tried = moved + (step != 0), tried + 1
    return moved / max(tried, 1)


@kernel
def transfers(counts: Counts, rates: Rates, partners: Partners, seed: Bits) -> float:
    """Between each unit and a partner, one category after another."""
    moved = tried = 0
    for unit in range(Index(len(counts.values))):
        own = bits_at(seed, unit)
        if partners.choices[unit] == 0:
            continue
        partner = _partner(partners, unit, bits_at(own, -1))
        for category in range(Index(counts.values.shape[1])):
            sink, source = (unit, category), (partner, category)
            if _can_pass(counts, rates, sink, source):
                bits, tried = bits_at(own, category), tried + 1
                moved += _transfer(counts, rates, sink, source, partners.margins, 1.0, bits)
    return moved / max(tried, 1)


@kernel
def swaps(counts: Counts, rates: Rates, partners: Partners, seed: Bits) -> float:
    """Between each category and a partner, within a unit."""
    moved = tried = 0
    for unit in range(Index(len(counts.values))):
        own = bits_at(seed, unit)
        for category in range(Index(counts.values.shape[1])):
            sink = unit, category
            visits = _visit(counts, rates, sink, bits_at(own, 2 * int(np.int64(category))))
            if visits > 0 and partners.choices[category] > 0:
                bits = bits_at(own, 2 * int(np.int64(category)) + 1)
                source = unit, _partner(partners, category, bits)
                if _can_pass(counts, rates, sink, source):
                    moved += _transfer(counts, rates, sink, source, partners.margins, visits, bits)
                    tried += 1
    return moved / max(tried, 1)


@inlined
def _visit(counts: Counts, rates: Rates, cell: tuple[int, int], bits: Bits) -> float:
    """0 to skip a cell, and otherwise the chance that it would be visited if it were empty.

    Most empty cells of rare categories are skipped. Weighting 0 by that chance makes up for it.
    """
    rate = rates.rate[cell]
    visits = min(1.0, _VISITS_PER_RATE * rate + _LEAST_VISITS)
    return visits * ((rate > 0) & ((counts.values[cell] > 0) | (high_uniform(bits) < visits)))


@inlined
def _can_pass(counts: Counts, rates: Rates, sink: tuple[int, int], source: tuple[int, int]) -> bool:
    """Whether two cells hold any records, and neither is vacant."""
    return (
        counts.values[sink] + counts.values[source] > 0
        and rates.rate[sink] * rates.rate[source] > 0
    )


@inlined
def _partner(partners: Partners, item: int, bits: Bits) -> int:
    place = partners.firsts[item] + low_choice(bits, partners.choices[item])
    place += partners.own_sizes[item] * Index(place >= partners.own_firsts[item])
    return Index(partners.pool[place])


@inlined
def _transfer(
    counts: Counts,
    rates: Rates,
    sink: tuple[int, int],
    source: tuple[int, int],
    margins: NDArray,
    visits: float,
    bits: Bits,
) -> bool:
    offset = random_offset(bits)
    weights = transfer_weights(counts, rates, sink, source, margins, offset)
    weights = weights * if_positive(ramp() + (counts.values[sink] - offset), 1, visits)
    step = reflect(weights, offset, bits)
    if (step == 0) & (2 * len(margins) > _FEW_SUMS):
        return False
    counts.values[sink] += step
    counts.values[source] -= step
    for margin in margins:
        counts.slots[slot_of(counts, sink[0], sink[1], margin), POSITION] += step
        counts.slots[slot_of(counts, source[0], source[1], margin), POSITION] -= step
    return step != 0


@inlined
def birth_weights(counts: Counts, rates: Rates, unit: int, category: int, offset: int) -> Vector:
    """Element i is in proportion to the posterior after adding `i - offset` records."""
    count = ramp() + (counts.values[unit, category] - offset)
    top, bottom = _rise(rates, (unit, category), count)
    weights = if_positive(count + 1, running_product(top / bottom), 0)
    for margin in range(counts.rows.shape[1]):
        weights = weights * window(counts, slot_of(counts, unit, category, margin), offset)
    return weights


@inlined
def transfer_weights(
    counts: Counts,
    rates: Rates,
    sink: tuple[int, int],
    source: tuple[int, int],
    margins: NDArray,
    offset: int,
) -> Vector:
    """Element i is in proportion to the posterior after moving `i - offset` records to `sink`."""
    gained = ramp() + (counts.values[sink] - offset)
    left = (counts.values[source] + offset) - ramp()
    top, bottom = _rise(rates, sink, gained)
    loss, gain = _rise(rates, source, left + 1)
    weights = running_product(top * gain / (bottom * loss))
    weights = if_positive(gained + 1, if_positive(left + 1, weights, 0), 0)
    falling = filled(1)
    for margin in margins:
        up = slot_of(counts, sink[0], sink[1], margin)
        down = slot_of(counts, source[0], source[1], margin)
        if up != down:
            weights = weights * window(counts, up, offset)
            falling = falling * window(counts, down, WIDTH - 1 - offset)
    return weights * backwards(falling)


@inlined
def _rise(rates: Rates, cell: tuple[int, int], count: Vector) -> tuple[Vector, Vector]:
    """The prior of each count over that of one less, as a fraction; 1 where there is none less."""
    rate, dispersion = rates.rate[cell], rates.dispersion[rates.stratum[cell[0]], cell[1]]
    top = (count - 1) * (rate * dispersion) + rate
    bottom = if_positive(count - 1, count, if_positive(count, rates.zero_weight[cell[1]], 1))
    return if_positive(count, top, 1), bottom


@inlined
def window(counts: Counts, slot: int, below: int) -> Vector:
    start = max(counts.slots[slot, POSITION] - below, counts.slots[slot, FIRST])
    return load(counts.weights, min(start, counts.slots[slot, LAST] - (WIDTH - 1)))


@inlined
def random_offset(bits: Bits) -> int:
    return int(np.int64(bits & Bits(WIDTH - 1)))


@inlined
def reflect(weights: Vector, offset: int, bits: Bits) -> int:
    """The step from the present element, `offset`, to the one at the opposite quantile."""
    sums = running_sum(weights)
    total = element(sums, WIDTH - 1)
    above = total - element(sums, offset) + element(weights, offset) * high_uniform(bits)
    chosen = count_below(sums, above) & (WIDTH - 1)
    return (chosen - offset) * ((total > _LEAST_TOTAL) & (element(weights, chosen) > 0))
