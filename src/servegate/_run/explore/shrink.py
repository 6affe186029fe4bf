"""Finds the fewest and simplest requests that still fail.

The usual way to shrink takes things away one by one, so most of its useful trials fail. Here a
trial that fails may cost a restart of a minute, and one that passes costs a second. So this works
upwards: it tries the smallest candidates first, and the first that fails is as small as can be.
Only where nothing small fails does it fall back to taking parts away.
"""

from collections.abc import Callable, Iterator, Sequence, Set
from itertools import combinations
from typing import TypeVar

from msgspec.structs import replace

from servegate._run.explore.features import Ask, in_order

T = TypeVar("T")
Fails = Callable[[list[Ask]], bool]
# With more items than this, trying every pair costs more than a few restarts.
_MOST_FOR_PAIRS = 14


def pare(items: Sequence[T], fails: Callable[[list[T]], bool]) -> list[T]:
    """Take away ever smaller runs of `items`, for as long as the rest fails. One item stays."""
    kept, size = [*items], (len(items) + 1) // 2
    while size:
        start = 0
        while start < len(kept):
            rest = kept[:start] + kept[start + size :]
            if rest and fails(rest):
                kept = rest
            else:
                start += size
        size //= 2
    return kept


def least(items: Sequence[T], fails: Callable[[list[T]], bool]) -> list[T]:
    """A small subset that fails, given that all of `items` do."""
    for size in range(min(3 if len(items) <= _MOST_FOR_PAIRS else 2, len(items))):
        for subset in combinations(items, size):
            if fails([*subset]):
                return [*subset]
    return pare(items, fails) if len(items) > 3 else [*items]


def small_groups(
    asks: Sequence[Ask], victim: int | None, suspects: Set[int]
) -> Iterator[list[Ask]]:
    """Each request alone and then each pair, with `suspects` first. A `victim` is in all of them.

    A pair is tried at one moment, and later as it was drawn.
    """

    def groups(size: int) -> list[list[Ask]]:
        every = [set(one) for one in combinations(range(len(asks)), size) if victim in (None, *one)]
        every.sort(key=lambda places: len(places - suspects))
        return [from_zero([asks[place] for place in sorted(places)]) for places in every]

    yield from groups(1)
    drawn = groups(2)
    yield from ([replace(ask, features=ask.features - {"late"}) for ask in pair] for pair in drawn)
    yield from (pair for pair in drawn if pair[1].at)


def simplest(asks: Sequence[Ask], fails: Fails) -> list[Ask]:
    """The same requests, with as few features as still fail."""
    items = [(place, name) for place, ask in enumerate(asks) for name in in_order(ask.features)]

    def having(kept: list[tuple[int, str]]) -> list[Ask]:
        return [
            replace(ask, features=frozenset(name for at, name in kept if at == place))
            for place, ask in enumerate(asks)
        ]

    return having(least(items, lambda kept: fails(having(kept))))


def from_zero(asks: Sequence[Ask]) -> list[Ask]:
    """The requests in the order of their times, with the first at 0."""
    first = min(ask.at for ask in asks)
    return sorted((moved(ask, -first) for ask in asks), key=lambda ask: ask.at)


def moved(ask: Ask, seconds: float) -> Ask:
    delay = round(ask.at + seconds, 3)
    features = ask.features | {"late"} if delay else ask.features - {"late"}
    return replace(ask, features=features, delay=delay)
