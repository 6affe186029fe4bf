"""Whether counts of a few outcomes can have come from known chances."""

import math
from collections.abc import Mapping
from functools import lru_cache


@lru_cache(maxsize=1024)
def at_most(count: int, trials: int, chance: float) -> float:
    """The exact chance of `count` successes or fewer."""
    if count >= trials or chance <= 0:
        return 1.0
    if chance >= 1:
        return 0.0
    whole, hit, miss = math.lgamma(trials + 1), math.log(chance), math.log1p(-chance)
    return math.fsum(
        math.exp(
            whole - math.lgamma(k + 1) - math.lgamma(trials - k + 1) + k * hit + (trials - k) * miss
        )
        for k in range(count + 1)
    )


def fits(
    counts: Mapping[str, int], chances: Mapping[str, float], level: float, slack: float = 0.0
) -> bool:
    """False if some outcome is too rare or too common, each by an exact test at `level`.

    So a false alarm has a chance of at most `level` times twice the number of outcomes. That also
    holds if each true chance is off by a factor of up to `1 + slack`.
    """
    trials = sum(counts.values())
    for outcome in {*counts, *chances}:
        count, chance = counts.get(outcome, 0), chances.get(outcome, 0.0)
        too_rare = at_most(count, trials, chance / (1 + slack))
        too_common = at_most(trials - count, trials, 1 - chance * (1 + slack))
        if min(too_rare, too_common) < level:
            return False
    return True
