"""Holm's correction, so that more comparisons do not mean more false alarms."""

from collections.abc import Sequence

from servegate._compare.stats.student import ALPHA


def holm_level(p_values: Sequence[float]) -> float:
    """The level at which Holm's steps stop. Exactly the p values at or below it are significant."""
    for step, p in enumerate(sorted(p_values)):
        level = ALPHA / (len(p_values) - step)
        if p > level:
            return level
    return ALPHA
