"""A family of laws that suppress small counts, wide enough to be learned from the tables.

Every member leaves a true 0 alone and never publishes 1 or 2. Noise has weights
exp(-|change / width|^shape), with the width that makes `scale` their standard deviation.
A share `unbiased` of each row tilts those weights over
{0, 3, 4, ...} until they have no bias, as a cell key law does; the rest sends the weight of 2 or
less to 0, as the minimal law does. `shown_1` and `shown_2` then scale the chance that a true 1 or 2
is published as anything but 0.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nestcount.data.compiled import inlined, kernel
from nestcount.noise.law import Law
from nestcount.noise.mechanisms import SMALLEST_SHOWN

NAMES = ("scale", "shape", "unbiased", "shown_1", "shown_2")
# The prior is uniform between these bounds.
LOWER = np.array([0.7, 1.0, 0.0, 0.0, 0.0])
UPPER = np.array([4.0, 4.0, 1.0, 1.0, 1.0])
# Posterior medians from the 2021 Perth tables, which the workflow's rule `abs_preset` derives.
ABS = (2.0, 2.9, 0.998, 0.003, 0.998)

REACH = 16
ROWS = REACH + SMALLEST_SHOWN + 1
# However thin the tails, a change is never more than e^TAIL_SLOPE times rarer than the next.
TAIL_SLOPE = 4.0


def family_law(values: ArrayLike, name: str = "learned") -> Law:
    table = log_table(np.asarray(values, dtype=float))
    return Law(name, table, tail_slope=TAIL_SLOPE, forbidden=SMALLEST_SHOWN - 1, keyed=True)


@kernel
def log_table(values: NDArray) -> NDArray:
    scale, shape, unbiased = values[0], values[1], values[2]
    width = scale * math.sqrt(math.gamma(1 / shape) / math.gamma(3 / shape))
    weights = np.ones(2 * REACH + 1)
    for change in range(1, REACH + 1):
        fall = (change / width) ** shape - ((change - 1) / width) ** shape
        weights[REACH + change] = weights[REACH + change - 1] * np.exp(-min(fall, TAIL_SLOPE))
        weights[REACH - change] = weights[REACH + change]
    total = weights.sum()
    table = np.full((ROWS, len(weights)), -np.inf)
    table[0, REACH] = 0.0
    for true in range(1, ROWS):
        tilted = _unbiased_row(weights, true)
        kept = values[2 + true] if true < SMALLEST_SHOWN else 1.0
        zero = 0.0
        for column in range(len(weights)):
            mass = unbiased * tilted[column] + (1 - unbiased) * weights[column] / total
            shown = mass * kept if true + column - REACH >= SMALLEST_SHOWN else 0.0
            table[true, column] = np.log(shown)
            zero += mass - shown
        if true <= REACH:
            table[true, REACH - true] = np.log(zero)
    return table


@inlined
def _unbiased_row(weights: NDArray, true: int) -> NDArray:
    """Newton's method for the tilt that leaves no bias."""
    row = np.zeros(len(weights))
    tilt = 0.0
    for _ in range(100):
        factor, growth = np.exp(-tilt * REACH), np.exp(tilt)
        total = first = second = 0.0
        for change in range(-REACH, REACH + 1):
            if true + change == 0 or true + change >= SMALLEST_SHOWN:
                mass = row[REACH + change] = weights[REACH + change] * factor
                total += mass
                first += mass * change
                second += mass * change**2
            factor *= growth
        bias = first / total
        if abs(bias) < 1e-10:
            break
        tilt -= max(-0.5, min(0.5, bias / (second / total - bias**2)))
    for column in range(len(row)):
        row[column] /= total
    return row
