"""Ratios of timings. A round or a run is one sample, because its requests are correlated."""

import math
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from servegate._compare.stats.student import t_critical, t_tail


class Ratio(Struct, frozen=True):
    """After over before, with its bounds. `p` is small when the ratio is surely above 1."""

    estimate: float
    low: float
    high: float
    p: float

    def inverse(self) -> "Ratio":
        return Ratio(1 / self.estimate, 1 / self.high, 1 / self.low, 1 - self.p)


def paired_ratio(before: Sequence[float], after: Sequence[float]) -> Ratio:
    """t bounds on the mean log ratio of two or more pairs of rounds."""
    logs = [math.log(b / a) for a, b in zip(before, after, strict=True)]
    return _ratio(fmean(logs), _deviation(logs) / math.sqrt(len(logs)), len(logs) - 1)


def predicted_ratio(stored: Sequence[float], new: float, least_noise: float = 0.0) -> Ratio:
    """One new run against the prediction interval of two or more stored ones."""
    logs = [math.log(value) for value in stored]
    error = max(_deviation(logs), least_noise) * math.sqrt(1 + 1 / len(logs))
    return _ratio(math.log(new) - fmean(logs), error, len(logs) - 1)


def round_noise(before: Sequence[float], after: Sequence[float]) -> float:
    """The relative standard deviation of one round, from the scatter of the pairs."""
    logs = [math.log(b / a) for a, b in zip(before, after, strict=True)]
    return _deviation(logs) / math.sqrt(2)


def welch_p(first: tuple[float, float, int], second: tuple[float, float, int]) -> float:
    """The two-sided chance that two samples share a mean. Each is (mean, deviation, size)."""
    shares = [(deviation**2 / size, size) for _, deviation, size in (first, second) if deviation]
    variance = sum(share for share, _ in shares)
    if not variance:
        return float(first[0] == second[0])
    df = variance**2 / sum(share**2 / max(1, size - 1) for share, size in shares)
    return 2 * t_tail(abs(first[0] - second[0]) / math.sqrt(variance), df)


def _deviation(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - 1))


def _ratio(mean: float, error: float, df: int) -> Ratio:
    reach = t_critical(df) * error
    p = t_tail(mean / error, df) if error else float(mean <= 0)
    estimate, low, high = (math.exp(max(-99, min(99, mean + step))) for step in (0, -reach, reach))
    return Ratio(estimate, low, high, p)
