"""Sampled replies, which differ by chance, compared by how often they have some trait.

Each request is paired with itself on the other side. If both sides are the same, a trait is as
likely to appear as to vanish, whatever the request. An exact sign test assumes no more.
"""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from servegate._compare.stats.binomial import at_most
from servegate._records.replies import Digest

# The most often that two equal servers are called different, for one file.
FALSE_ALARMS = 1 / 200


class Trait(Struct, frozen=True):
    """A way to change. `least` is the smallest net share of the replies that matters."""

    words: str
    measure: Callable[[Digest], float]
    least: float = 0.02
    worse: bool = True


def _size(digest: Digest) -> int:
    return digest.output_tokens or 0


_TRAITS = (
    Trait("are cut off by their budget", lambda d: d.finish_reason == "length"),
    Trait("call no tool", lambda d: not d.calls),
    Trait("call a tool", lambda d: bool(d.calls), worse=False),
    Trait(
        "call a tool and say that they stopped",
        lambda d: bool(d.calls) and d.finish_reason == "stop",
    ),
    Trait("are empty", lambda d: not (d.length or d.calls)),
    Trait("are garbled", lambda d: bool(d.garbled)),
    Trait("are longer", _size, least=0.1),
    Trait("are shorter", lambda d: -_size(d), least=0.1),
)
_LEVEL = FALSE_ALARMS / len(_TRAITS)
# This many must change in one way, and none in the other, for anything to show.
FEWEST = next(count for count in range(64) if 0.5**count <= _LEVEL)


class Shifted(Struct, frozen=True):
    """`places` are the first few replies that gained the trait."""

    trait: Trait
    gained: int
    lost: int
    places: list[int]


class Rates:
    """Call `add` with each pair of sampled replies, and `shifts` at the end."""

    def __init__(self) -> None:
        self.pairs = 0
        self._gained, self._lost = Counter[Trait](), Counter[Trait]()
        self._places: dict[Trait, list[int]] = {trait: [] for trait in _TRAITS}

    def add(self, place: int, old: Digest, new: Digest) -> None:
        self.pairs += 1
        if old.output_tokens is None or new.output_tokens is None:
            # Without usage, lengths are in characters.
            old, new = (replace(one, output_tokens=one.length) for one in (old, new))
        for trait in _TRAITS:
            change = trait.measure(new) - trait.measure(old)
            if change > 0:
                self._gained[trait] += 1
                if len(self._places[trait]) < 5:
                    self._places[trait].append(place)
            elif change < 0:
                self._lost[trait] += 1

    def shifts(self) -> Iterator[Shifted]:
        for trait in _TRAITS:
            gained, lost = self._gained[trait], self._lost[trait]
            if (
                gained - lost >= trait.least * self.pairs
                and at_most(lost, gained + lost, 0.5) <= _LEVEL
            ):
                yield Shifted(trait, gained, lost, self._places[trait])
