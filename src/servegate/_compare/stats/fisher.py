"""Whether something happens more often in one sample than in another."""

import math

# The most often that two equal rates are called different.
LEVEL = 1 / 200


def clearly_more_often(before: tuple[int, int], after: tuple[int, int]) -> bool:
    """Fisher's exact test, one-sided. Each pair is how many had it, and of how many."""
    (old, old_total), (new, new_total) = before, after
    if new * old_total <= old * new_total:
        return False
    hits = old + new
    whole = _log_ways(old_total + new_total, hits)
    chance = math.fsum(
        math.exp(_log_ways(new_total, k) + _log_ways(old_total, hits - k) - whole)
        for k in range(new, min(hits, new_total) + 1)
        if hits - k <= old_total
    )
    return chance <= LEVEL


def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
