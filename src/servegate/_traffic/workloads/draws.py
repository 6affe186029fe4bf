"""Random choices that depend on a key alone, so that any process can make any request."""

import math
from collections.abc import Sequence
from hashlib import shake_128
from random import Random

from servegate._plan.cases import Distribution


def key_number(key: str) -> int:
    """64 bits."""
    return int.from_bytes(shake_128(key.encode()).digest(8))


def draw(spec: int | Distribution, key: str) -> int:
    if isinstance(spec, int):
        return spec
    random = Random(key_number(key))
    if spec.type == "uniform" or spec.min == spec.max:
        return random.randint(spec.min, spec.max)
    mean = (spec.min + spec.max) / 2 if spec.mean is None else spec.mean
    spread = (spec.max - spec.min) / 6 if spec.std_dev is None else spec.std_dev
    if spec.type == "poisson":
        value = _poisson(random, mean)
    elif spec.type == "lognormal":
        value = _lognormal(random, mean, spread, spec.max)
    elif spec.type == "shifted_lognormal":
        above = mean - spec.min if mean > spec.min else 1.0
        value = spec.min + _lognormal(random, above, spread, spec.max)
    else:
        # Azzalini's construction, where `mean` and `std_dev` are location and scale.
        lean = spec.skew / math.hypot(1, spec.skew)
        value = mean + spread * (
            lean * abs(random.gauss()) + math.sqrt(1 - lean**2) * random.gauss()
        )
    return round(min(max(value, spec.min), spec.max))


def choose(count: int, weights: Sequence[float], key: str) -> int:
    """One of `count` options; without weights, all are as likely."""
    return 0 if count == 1 else Random(key_number(key)).choices(range(count), weights or None)[0]


def most(spec: int | Distribution) -> int:
    return spec if isinstance(spec, int) else spec.max


def least(spec: int | Distribution) -> int:
    return spec if isinstance(spec, int) else spec.min


def _lognormal(random: Random, mean: float, spread: float, most: int) -> float:
    variance = 2 * (math.log(math.hypot(mean, spread)) - math.log(mean))
    exponent = random.gauss(math.log(mean) - variance / 2, math.sqrt(max(0.0, variance)))
    return math.exp(min(exponent, math.log(most)))


def _poisson(random: Random, mean: float) -> float:
    if mean > 100:
        # Counting arrivals costs time in proportion to the mean, and by here the shape is normal.
        return random.gauss(mean, math.sqrt(mean))
    count, elapsed = 0, random.expovariate(1)
    while elapsed < mean:
        count, elapsed = count + 1, elapsed + random.expovariate(1)
    return count
