"""The families of laws that a fit can learn from its tables, and the choice between them."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nestcount.noise.law import Law
from nestcount.noise.mechanisms import SMALLEST_SHOWN
from nestcount.numerics.compiled import kernel

REACH, ONS_REACH = 16, 14
ROWS = REACH + SMALLEST_SHOWN + 1
# However thin the tails, a change is never more than e^TAIL_SLOPE times rarer than the next.
TAIL_SLOPE = 4.0
# A value this far above a count is no likelier from it than from the next count.
FAR_SDS = 2.5
# An unbiased 1 or 2 cannot have a variance below 2.
LEAST_VARIANCE = 2.1
# Keeps an outcome possible when its parameter rounds to 0.
_RAREST = 1e-12


class Family(NamedTuple):
    """Laws with the same table shape, tail slope and impossible outcomes.

    Their parameters have `names`, and a prior that is uniform from `lower` to `upper`. The member
    at `typical` stands in for the law until it is learned.
    """

    names: tuple[str, ...]
    lower: NDArray
    upper: NDArray
    typical: tuple[float, ...]
    log_table: Callable[[NDArray], NDArray]
    forbidden: int = 0

    def law(self, values: ArrayLike) -> Law:
        return self._named("learned", self.log_table(np.asarray(values, dtype=float)))

    def typical_law(self, name: str) -> Law:
        return self._named(name, _interpreted(self.log_table, self.typical))

    def _named(self, name: str, table: NDArray) -> Law:
        return Law(name, table, tail_slope=TAIL_SLOPE, forbidden=self.forbidden, keyed=True)


@cache
def _interpreted(log_table: Any, values: tuple[float, ...]) -> NDArray:
    """A kernel's result in plain Python: one table takes less time than starting Numba does."""
    plain = {name: getattr(one, "py_func", one) for name, one in globals().items()}
    with np.errstate(divide="ignore"):
        return FunctionType(log_table.py_func.__code__, plain)(np.array(values))


@kernel
def _abs_table(values: NDArray) -> NDArray:
    """A law that leaves a true 0 alone and never publishes 1 or 2.

    Noise has weights exp(-|change / width|^(1 / tails)), whose standard deviation is `scale`. A
    share `unbiased` of each row tilts them over {0, 3, 4, ...} until they have no bias, and the
    rest sends 2 or less to 0. Of the unbiased part, a share `steady` is also stretched to the
    variance of a large count. `shown_1` and `shown_2` scale the chance that a true 1 or 2 is
    published as anything but 0. Far tails are capped, which can leave the smallest counts a bias.
    """
    scale, shape, unbiased, steady = values[0], 1 / values[1], values[2], values[3]
    width = scale * math.sqrt(math.gamma(1 / shape) / math.gamma(3 / shape))
    weights = np.ones(2 * REACH + 1)
    for change in range(1, REACH + 1):
        fall = (change / width) ** shape - ((change - 1) / width) ** shape
        weights[REACH + change] = weights[REACH + change - 1] * np.exp(-min(fall, TAIL_SLOPE))
        weights[REACH - change] = weights[REACH + change]
    total = weights.sum()
    variance = (weights * np.arange(-REACH, REACH + 1) ** 2).sum() / total
    table = np.full((ROWS, len(weights)), -np.inf)
    table[0, REACH] = 0.0
    above = np.ones(len(weights))
    for true in range(ROWS - 1, 0, -1):
        row = _unbiased_row(weights, true, 0.0)
        least = LEAST_VARIANCE if true < SMALLEST_SHOWN else 0.0
        stretched = _unbiased_row(weights, true, max(variance, least))
        for column in range(len(row)):
            tilted = row[column] + steady * (stretched[column] - row[column])
            row[column] = unbiased * tilted + (1 - unbiased) * weights[column] / total
            # A stretch can lift the far tail into a second mode, where chains would stick.
            if column - REACH > FAR_SDS * scale:
                row[column] = min(row[column], above[column - 1])
        above, kept = row, values[3 + true] if true < SMALLEST_SHOWN else 1.0
        whole, zero = row.sum(), 0.0
        for column in range(len(row)):
            shown = kept if true + column - REACH >= SMALLEST_SHOWN else 0.0
            table[true, column] = np.log(shown * row[column] / whole)
            zero += (1 - shown) * row[column] / whole
        if true <= REACH:
            table[true, REACH - true] = np.log(zero)
    return table


@kernel
def _unbiased_row(weights: NDArray, true: int, variance: float) -> NDArray:
    """Newton's method for the tilt that leaves no bias, and any stretch to a `variance`."""
    row = np.zeros(len(weights))
    tilt = stretch = by_tilt = by_stretch = 0.0
    lowest = 1e300
    for _ in range(500):
        total = first = second = third = fourth = 0.0
        for change in range(-REACH, REACH + 1):
            if true + change == 0 or true + change >= SMALLEST_SHOWN:
                mass = weights[REACH + change] * np.exp((tilt + stretch * change) * change)
                row[REACH + change] = mass
                total += mass
                first += mass * change
                second += mass * change**2
                third += mass * change**3
                fourth += mass * change**4
        # The solution minimises this convex function, so a step that raises it is halved.
        dual = np.log(total) - stretch * variance
        if dual > lowest + 1e-12:
            by_tilt, by_stretch = by_tilt / 2, by_stretch / 2
            tilt, stretch = tilt + by_tilt, stretch + by_stretch
            continue
        lowest = dual
        bias, square = first / total, second / total
        excess = square - variance if variance else 0.0
        if abs(bias) + abs(excess) < 1e-9:
            break
        spread, skew = square - bias**2, third / total - bias * square
        left = max(fourth / total - square**2 - skew**2 / spread, 1e-6)
        by_stretch = (excess - skew * bias / spread) / left if variance else 0.0
        by_tilt = (bias - skew * by_stretch) / spread
        damping = max(1.0, abs(by_tilt), 2 * abs(by_stretch))
        by_tilt, by_stretch = by_tilt / damping, by_stretch / damping
        tilt, stretch = tilt - by_tilt, stretch - by_stretch
    for column in range(len(row)):
        row[column] /= total
    return row


@kernel
def _ons_table(values: NDArray) -> NDArray:
    """A law that publishes every small count, as the census of England and Wales does.

    A large count is altered with probability `changed`, by a step whose weight is
    exp(-step^2 / (2 width^2)). A 1 is altered with probability `changed_1`, and each larger count
    halves the gap to `changed`. No step leads below 0, and the two directions are weighted to leave
    no bias. A true 0 steps up with probability `changed_0`.
    """
    changed, width, changed_1, changed_0 = values[0], values[1], values[2], values[3]
    # For steps of up to each size: the last one's log weight, their weight, and their moment.
    logs, mass, moment = np.zeros(ONS_REACH + 1), np.zeros(ONS_REACH + 1), np.zeros(ONS_REACH + 1)
    for step in range(1, ONS_REACH + 1):
        logs[step] = logs[step - 1] - min((step - 0.5) / width**2, TAIL_SLOPE)
        mass[step] = mass[step - 1] + np.exp(logs[step])
        moment[step] = moment[step - 1] + step * np.exp(logs[step])
    table = np.full((ONS_REACH + 1, 2 * ONS_REACH + 1), -np.inf)
    for true in range(ONS_REACH + 1):
        chance, upward = max(changed_0, _RAREST), 1.0
        if true:
            gap = (changed_1 - changed) * 0.5 ** (true - 1) if true < ONS_REACH else 0.0
            chance = max(changed + gap, _RAREST)
            fall, rise = moment[true] / mass[true], moment[ONS_REACH] / mass[ONS_REACH]
            upward = fall / (fall + rise)
            down = np.log(chance * (1 - upward) / mass[true])
            for step in range(1, true + 1):
                table[true, ONS_REACH - step] = down + logs[step]
        table[true, ONS_REACH] = np.log1p(-chance)
        up = np.log(chance * upward / mass[ONS_REACH])
        for step in range(1, ONS_REACH + 1):
            table[true, ONS_REACH + step] = up + logs[step]
    return table


ABS_FAMILY = Family(
    ("scale", "tails", "unbiased", "steady", "shown_1", "shown_2"),
    lower=np.array([0.7, 0.08, 0.0, 0.0, 0.0, 0.0]),
    upper=np.array([4.0, 1.0, 1.0, 1.0, 1.0, 1.0]),
    # Posterior medians from the 2021 Perth tables, to within 0.005: see the rule `abs_preset`.
    typical=(1.97, 0.22, 0.999, 0.98, 0.002, 0.999),
    log_table=_abs_table,
    forbidden=SMALLEST_SHOWN - 1,
)
ONS_FAMILY = Family(
    ("changed", "width", "changed_1", "changed_0"),
    lower=np.array([0.0, 0.4, 0.0, 0.0]),
    upper=np.array([0.95, 4.0, 0.95, 0.2]),
    typical=(0.4, 1.5, 0.3, 0.01),
    log_table=_ons_table,
)


def family_showing(published: NDArray) -> Family:
    """The ABS's if the values have its gap: some of them small, but none 1 or 2.

    Without small values the other serves better, since it also holds laws of very little noise.
    """
    small = published[(published >= 0) & (published < 3 * SMALLEST_SHOWN)]
    return ABS_FAMILY if len(small) and not np.isin(small, (1, 2)).any() else ONS_FAMILY


def family_named(names: Sequence[str]) -> Family:
    """The family that a stored fit learned from, by the names of its parameters."""
    return {each.names: each for each in (ABS_FAMILY, ONS_FAMILY)}[tuple(names)]
