"""exp, log and log-gamma in plain arithmetic, which the compiler vectorises, unlike libm's."""

import numpy as np

from nestcount.numerics.compiled import inlined

_LOG_2 = float(np.log(2))
_SQRT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))


@inlined
def exp(x: float) -> float:
    """Saturates beyond +-700."""
    x = min(max(x, -700.0), 700.0)
    twos = np.floor(x * (1 / _LOG_2) + 0.5)
    r = x - twos * _LOG_2
    square = r * r
    # Taylor's series in three parts, which the processor works on side by side (Estrin 1960).
    low = 1 + r + square * (1 / 2 + r * (1 / 6))
    middle = 1 / 24 + r * (1 / 120) + square * (1 / 720 + r * (1 / 5040))
    high = 1 / 40320 + r * (1 / 362880) + square * (1 / 3628800 + r * (1 / 39916800))
    series = low + square * square * (middle + square * square * high)
    return series * np.int64((np.int32(twos) + 1023) << 52).view(np.float64)


@inlined
def log(x: float) -> float:
    """For positive, finite, normal numbers."""
    bits = np.float64(x).view(np.int64)
    twos = np.int32((bits - _SQRT_HALF_BITS) >> 32) >> 20
    mantissa = np.int64(bits - (twos << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    s = ratio * ratio
    low = 1 + s * (1 / 3) + s * s * (1 / 5 + s * (1 / 7))
    high = 1 / 9 + s * (1 / 11) + s * s * (1 / 13 + s * (1 / 15))
    series = low + (s * s) * (s * s) * high
    return np.int32(twos) * _LOG_2 + 2 * ratio * series


@inlined
def log_rising(start: float, steps: float) -> float:
    """log Gamma(start + steps) - log Gamma(start), by Stirling's series six places further on."""
    stop = start + steps
    return _stirling(stop + 6) - _stirling(start + 6) + log(_six_on(start) / _six_on(stop))


@inlined
def log_gamma(x: float) -> float:
    """Less the constant log(2 pi) / 2."""
    return _stirling(x + 6) - log(_six_on(x))


@inlined
def _six_on(x: float) -> float:
    return x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5)


@inlined
def _stirling(x: float) -> float:
    inverse = 1 / x
    square = inverse * inverse
    correction = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    return (x - 0.5) * log(x) - x + correction
