"""A narrow loss on a suite is confirmed by asking the whole suite again.

Over a night of many models, one of them loses five answers by chance too often. Asking for more
evidence as the plan grows would hide real drops, so each model keeps the same test, and a
loss that only just fails it must fail it twice. A fault does that, and chance seldom does.
"""

from collections.abc import Collection

from servegate._compare.schema import AcceptedCase
from servegate._compare.stats.flips import mcnemar_p
from servegate._compare.stats.student import ALPHA

# Evidence as strong as 7 lost to 0 gained stands alone.
_SURE = 0.01


def flipped(old: AcceptedCase, right: Collection[str]) -> tuple[list[str], list[str]]:
    """The items lost and gained, given those that are right now."""
    now = set(right)
    lost = [item for item, was in old.items.items() if was == "right" and item not in now]
    return lost, [item for item, was in old.items.items() if was == "wrong" and item in now]


def is_narrow(lost: int, gained: int) -> bool:
    return _SURE < mcnemar_p(lost, gained) <= ALPHA
