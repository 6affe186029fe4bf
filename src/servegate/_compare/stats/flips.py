"""Paired right-or-wrong answers. Only the items that flipped carry evidence."""

import itertools
import math
from statistics import NormalDist

from servegate._compare.stats.student import ALPHA, crossing

_Z = NormalDist().inv_cdf(1 - ALPHA)


def mcnemar_p(lost: int, gained: int) -> float:
    """The exact one-sided chance of losing this many of the flips to a fair coin."""
    flips = lost + gained
    ways = total = 1
    for count in range(gained):
        ways = ways * (flips - count) // (count + 1)
        total += ways
    return total / (1 << flips)


def drop_bound(lost: int, gained: int, items: int) -> float:
    """Tango's upper score bound on the drop in accuracy. Swap the counts to bound the rise."""

    def excess(drop: float) -> float:
        b = (2 * items - lost + gained) * drop - lost - gained
        root = math.sqrt(max(0.0, b * b + 8 * items * gained * drop * (1 - drop)))
        likeliest_gain = (root - b) / (4 * items)
        variance = items * (2 * likeliest_gain + drop * (1 - drop))
        return lost - gained - items * drop + _Z * math.sqrt(max(0.0, variance))

    return crossing(excess, (lost - gained) / items, 1.0)


def fewest_losses(gained: int, alpha: float = ALPHA) -> int:
    """How many lost items it takes to outweigh `gained`."""
    return next(lost for lost in itertools.count(gained + 1) if mcnemar_p(lost, gained) <= alpha)
