"""What one request of the traffic can be, and drawing bursts of them from a seed.

A request is described by a set of features. With none, it is a greedy, unary chat request of
middling length that is sent at once. Every subset of a valid set is valid, so to simplify a
request is to take features away. The names go into the codes of failures, and must never change.
"""

import random
from collections.abc import Collection, Iterable
from itertools import combinations

from msgspec import Struct

APIS = ("completion", "responses", "messages")
MEDIA = ("image", "video", "audio")
GRAMMARS = ("schema", "json_mode", "forced_call")
ANSWERS = (*GRAMMARS, "call", "reasoning", "accents")
SAMPLERS = ("temperature", "top_k", "top_p", "min_p", "penalties", "logit_bias")
# A request has at most one feature of each group, with this chance if the burst allows any.
_GROUPS = {
    APIS: 0.5,
    ANSWERS: 0.5,
    ("cut", "stop", "near_stop", "no_budget", "ignore_eos"): 0.4,
    SAMPLERS: 0.4,
    MEDIA: 0.4,
    ("short_answer", "long_answer"): 0.5,
    ("shared_prefix", "same_prompt"): 0.5,
    ("stream",): 0.6,
    ("hang_up",): 0.2,
    ("n",): 0.2,
    ("logprobs",): 0.3,
    ("seed",): 0.2,
    ("tools",): 0.2,
    ("turns",): 0.3,
    ("long_prompt",): 0.5,
    ("late",): 0.6,
}
FEATURES = tuple(name for group in _GROUPS for name in group)
# These need an answer that is known in advance.
PARROT_ONLY = frozenset(
    ("call", "reasoning", "accents", "cut", "near_stop", "no_budget", "logit_bias")
)
_OPENAI_ONLY = ("n", "seed", "ignore_eos", "penalties", "logit_bias", "min_p", "video", "audio")
_PARSED = (*GRAMMARS, "call", "reasoning")
# What an API has no words for, and what has no one right outcome.
_CLASHES = {
    "completion": ("no_budget", "call", "forced_call", "tools", "reasoning", "turns", *MEDIA),
    "responses": (*_OPENAI_ONLY, "stop", "near_stop", "top_k", "reasoning"),
    "messages": (*_OPENAI_ONLY, "json_mode", "logprobs", "no_budget", "reasoning"),
    "tools": (*GRAMMARS, "call"),
    "stop": _PARSED,
    "near_stop": _PARSED,
    "ignore_eos": _PARSED,
}
Features = frozenset[str]


class Ask(Struct, frozen=True):
    """One request, before it has words. `topic` seeds those, and each of its sizes."""

    features: Features = frozenset()
    topic: int = 0
    # What stands in for `topic` where the requests of a burst share a prefix or a prompt.
    common: int = 0
    # With the feature `late`: the seconds from the start of the burst.
    delay: float = 0.0

    @property
    def at(self) -> float:
        return self.delay if "late" in self.features else 0.0

    def random(self, purpose: str) -> random.Random:
        """Each purpose has its own numbers, so that taking one feature away changes no other."""
        topic = self.common if "same_prompt" in self.features else self.topic
        return random.Random(f"{topic} {purpose}")


def clash(features: Collection[str]) -> bool:
    """Whether no valid request has all of these."""
    pairs = combinations(features, 2)
    return any(a in _CLASHES.get(b, ()) or b in _CLASHES.get(a, ()) for a, b in pairs)


def in_order(features: Collection[str]) -> list[str]:
    return [name for name in FEATURES if name in features]


def draw_burst(
    source: random.Random,
    allowed: Collection[str],
    avoided: Iterable[Features],
    *,
    most: int,
    pace: float,
) -> list[Ask]:
    """Up to `most` overlapping requests. `pace` is how long a plain request takes alone.

    Each burst leaves out about half of the features, so that the others meet more often than they
    would among all. No request has all the features of a set in `avoided`.
    """
    chosen = {name for name in FEATURES if source.random() < 0.5 or name in ("late", "stream")}
    chosen &= set(allowed)
    common, banned = source.getrandbits(32), [*avoided]
    return [
        _draw(random.Random(source.getrandbits(64)), chosen, banned, common, pace)
        for _ in range(source.randint(min(2, most), most))
    ]


def _draw(
    source: random.Random, chosen: set[str], avoided: list[Features], common: int, pace: float
) -> Ask:
    topic, delay = source.getrandbits(32), round(source.expovariate(1) * pace, 3)
    features: Features = frozenset()
    for group, chance in source.sample([*_GROUPS.items()], len(_GROUPS)):
        roll, order = source.random(), source.sample(group, len(group))
        name = next((name for name in order if name in chosen), None)
        if name and roll < chance:
            more = features | {name} | ({"stream"} if name == "hang_up" else set())
            if more <= chosen and not clash(more) and not any(one <= more for one in avoided):
                features = more
    return Ask(features, topic, common, delay)
