"""Change points in a series, by binary segmentation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.01
_SECOND_LOOK = 0.001
SIDE = 3
# Below this, even a perfect step arises by shuffling more often than LEVEL.
FEWEST_POINTS = 10
_SHUFFLES = 9999

Values = NDArray[np.float64]


def find_shifts(values: Sequence[float], margin: float) -> list[int]:
    """The index at which each new plateau starts. A shift must move the median by over `margin`."""
    points = np.asarray(values, dtype=np.float64)
    if len(points) < FEWEST_POINTS:
        return []
    cut = _best_cut(points)
    if not _significant(points, LEVEL):
        # A shift and its return hide each other in the whole, and stand out in one of the parts.
        parts = ((0, points[:cut]), (cut, points[cut:]))
        inner = [
            start + _best_cut(part)
            for start, part in parts
            if len(part) >= FEWEST_POINTS and _significant(part, _SECOND_LOOK)
        ]
        if not inner:
            return []
        cut = inner[0]
    # A cut that is too small to report may still have larger shifts on either side of it.
    left = find_shifts(values[:cut], margin)
    right = [cut + index for index in find_shifts(values[cut:], margin)]
    before = points[left[-1] if left else 0 : cut]
    after = points[cut : right[0] if right else None]
    return [*left, cut, *right] if _large(before, after, margin) else [*left, *right]


def _best_cut(points: Values) -> int:
    return SIDE + int(_contrasts(points).argmax())


def _contrasts(points: Values) -> Values:
    """For each cut along the last axis, the difference of the two means over its standard error."""
    size = points.shape[-1]
    cuts = np.arange(SIDE, size - SIDE + 1)
    sums = np.cumsum(points - points.mean(), axis=-1)[..., cuts - 1]
    contrasts: Values = np.abs(sums) / np.sqrt(cuts * (size - cuts))
    return contrasts


def _significant(points: Values, level: float) -> bool:
    """Whether the best cut beats the best cuts of shuffled copies, each searched afresh."""
    # The same points summed in another order differ by rounding, and must count as a tie.
    best = _contrasts(points).max() * (1 - 1e-9)
    random = np.random.default_rng(0)
    matched, batch = 1, 303
    for _ in range(_SHUFFLES // batch):
        shuffled = random.permuted(np.tile(points, (batch, 1)), axis=1)
        matched += int((_contrasts(shuffled).max(axis=1) >= best).sum())
        if matched > level * (_SHUFFLES + 1):
            return False
    return True


def _large(before: Values, after: Values, margin: float) -> bool:
    old, new = np.median(before), np.median(after)
    robust_deviation = 1.4826 * np.median(np.abs(np.concatenate([before - old, after - new])))
    return bool(abs(new - old) > max(margin, 2 * robust_deviation))
