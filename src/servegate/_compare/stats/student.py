"""Student's t distribution, so that a verdict needs no scipy."""

import math
from collections.abc import Callable
from functools import cache

# Every confidence bound is one-sided, at 1 - ALPHA.
ALPHA = 0.05


def t_tail(t: float, df: float) -> float:
    """The chance of a value above `t`."""
    if abs(t) > 1e150:
        return float(t < 0)
    half = _incomplete_beta(df / 2, 0.5, df / (df + t * t), t * t / (df + t * t)) / 2
    return half if t > 0 else 1 - half


@cache
def t_critical(df: float, alpha: float = ALPHA) -> float:
    """The value that is exceeded with chance `alpha`, which is at most a half."""
    return crossing(lambda t: t_tail(t, df) - alpha, 0.0, 1 / alpha)


def crossing(falling: Callable[[float], float], low: float, high: float) -> float:
    """Where a falling function crosses zero between `low` and `high`."""
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if falling(middle) > 0 else (low, middle)
    return (low + high) / 2


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """The regularised function, by its continued fraction. `rest` is 1 - x without rounding."""
    if x <= 0 or rest <= 0:
        return float(x > 0)
    if x > (a + 1) / (a + b + 2):
        return 1 - _incomplete_beta(b, a, rest, x)
    tail = 0.0
    # On this side of the mean the fraction converges in about the square root of a + b terms.
    for m in range(30 + int(3 * math.sqrt(a + b)), -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        tail = odd / (1 + even / (1 + tail))
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / a / (1 + tail)
