"""The distribution of the parrot's dice under each setting, and the settings that are tried."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from servegate.extend import DICE, counts_fit

Chances = dict[str, float]
# How far a logit may be from its exact value. In bfloat16 it is off by up to about 0.02.
ROUNDING = 0.05
# The level of each exact test. A run has fewer than 200 of them.
LEVEL = 5e-8


@dataclass(frozen=True)
class Round:
    """Some requests with the same settings. Their throws are counted together."""

    name: str
    settings: Mapping[str, float]
    requests: int = 1
    throws: int = 64


# Each cut-off keeps two faces, and would keep one or three if it were off by one.
_CUT_OFFS = (
    Round("top_k", {"top_k": 2}),
    Round("top_p", {"top_p": 0.7}),
    Round("min_p", {"min_p": 0.45}),
)
_ON_CHAT = (
    Round("plain", {}, 2, 128),
    Round("cold", {"temperature": 0.5}, 4, 128),
    Round("hot", {"temperature": 2.0}, 6, 128),
    Round("greedy", {"temperature": 0.0}),
    *_CUT_OFFS,
    # In one order each of these keeps one face, and in the other two.
    Round("temperature_and_top_p", {"temperature": 0.5, "top_p": 0.6}),
    Round("temperature_and_min_p", {"temperature": 0.5, "min_p": 0.45}),
    Round("top_k_and_top_p", {"top_k": 2, "top_p": 0.56}),
    Round("min_p_and_top_p", {"min_p": 0.45, "top_p": 0.56}),
)
# The other APIs lead to the same sampler, so they need only show that a setting gets there.
_ELSEWHERE = (Round("cold", {"temperature": 0.3}, 1, 128), *_CUT_OFFS)


def rounds(api: str, longest: int | None = None) -> Sequence[Round]:
    """With `longest`, as many throws are spread over requests that have at most so many."""
    every = _ON_CHAT if api == "chat" else _ELSEWHERE
    if longest is None:
        return every
    return [
        replace(one, throws=longest, requests=math.ceil(one.requests * one.throws / longest))
        for one in every
    ]


def chances(settings: Mapping[str, float], order: Sequence[str]) -> Chances:
    """The dice's distribution, once the settings are applied in this order."""
    left = dict(DICE)
    for name in order:
        value, ranked = settings[name], [*left.values()]
        if name == "temperature" and value:
            left = {face: chance ** (1 / value) for face, chance in left.items()}
        else:
            kept = {
                "temperature": 1,
                "top_k": int(value),
                "top_p": sum(sum(ranked[:place]) < value for place in range(len(ranked))),
                "min_p": sum(chance >= value * ranked[0] for chance in ranked),
            }[name]
            left = dict([*left.items()][:kept])
        total = sum(left.values())
        left = {face: chance / total for face, chance in left.items()}
    return left


def allowed(
    settings: Mapping[str, float], promised: Sequence[str] = ()
) -> Iterator[tuple[tuple[str, ...], Chances]]:
    """Each order that does not go against the `promised` one, with its distribution."""
    for order in permutations(settings):
        if [name for name in order if name in promised] == [n for n in promised if n in order]:
            yield order, chances(settings, order)


def could_be(counts: Mapping[str, int], expected: Chances) -> bool:
    # A face's chance moves by less than half of its logit's rounding.
    return counts_fit(counts, expected, LEVEL, slack=ROUNDING / 2)
