"""The search for the highest rate that meets the targets."""

import math

from servegate._plan.cases import Sweep


def next_rate(sweep: Sweep, held: float | None, missed: float | None) -> float | None:
    """What to try after the highest rate that `held` and the lowest that `missed`, or None.

    It climbs from below, since a server that is swamped at the outset may not recover.
    """
    if held is None:
        return sweep.min_rate if missed is None else None
    if missed is not None:
        return _tidy(math.sqrt(held * missed)) if missed > 1.02 * held else None
    if held >= sweep.max_rate:
        return None
    factor = max(2.0, (sweep.max_rate / sweep.min_rate) ** (1 / max(1, sweep.steps // 2)))
    return sweep.max_rate if held * factor > 0.97 * sweep.max_rate else _tidy(held * factor)


def _tidy(rate: float) -> float:
    return float(f"{rate:.3g}")
