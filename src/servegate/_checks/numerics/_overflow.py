"""More requests than the KV cache holds, arranged so that one is preempted early.

The prompts fill the cache, and a few tokens of each answer overflow it. An engine then preempts the
newest request, and never the oldest. So only those have long answers, and the rest soon make room.
"""

from dataclasses import dataclass
from math import ceil

from servegate._checks.numerics._rings import READ_BACK, Ring, ring, skip_unless_raw
from servegate._checks.outcomes import NotSupported
from servegate._checks.probe import Probe
from servegate._checks.scrape import scrape
from servegate._models.parrot.script import LAG
from servegate._records.exchange import Exchange

# A larger cache takes too long to fill.
_MOST_TOKENS = 70_000
_LONGEST_PROMPT = 2048
# A multiple of every usual block size. An engine may keep one block back.
_BLOCK = 128
# The prompts end this far before a block does. So all are in before the first needs another.
_ROOM = 32
# This much of what a preempted request wrote before is read back, and the others run this much on.
_BEYOND = 16
# Requests may overtake each other on their way in.
_NEWEST = 2


@dataclass(frozen=True)
class Overflow:
    """The oldest request comes first. The `early` one was answered before, and is now evicted."""

    early: Ring
    answers: list[tuple[Ring, Exchange]]
    preemptions: float


def overflow(server: Probe) -> Overflow:
    client, capacity = server.site.client, server.site.live.kv_cache_tokens()
    if "preemptions" not in server.engine.counters:
        raise NotSupported(f"{server.engine.name} is not known to preempt requests")
    if capacity is None or capacity > _MOST_TOKENS:
        raise NotSupported(f"it takes a KV cache that reports at most {_MOST_TOKENS:,} tokens")
    length, budgets = crowd(capacity, server.context_length() or 2048)
    skip_unless_raw(server)

    early = ring(server, 8)
    early.insist(server.ask(early.request), "text", "alone")
    rings = [ring(server, budget, length) for budget in budgets]
    before = scrape(client)
    replies = server.ask_together([one.request for one in rings], "a request in a full KV cache")
    count = scrape(client).growth(before).get("preemptions", 0)
    return Overflow(early, [*zip(rings, replies, strict=True)], count)


def crowd(capacity: int, context: int) -> tuple[int, list[int]]:
    """The length of the prompts, and the budget of each."""
    # These three are in blocks.
    usable, shortest = capacity // _BLOCK - 1, LAG // _BLOCK + 1
    longest = min(_LONGEST_PROMPT, context - LAG - READ_BACK + _ROOM) // _BLOCK
    if longest < shortest:
        needed = shortest * _BLOCK - _ROOM + LAG + READ_BACK
        raise NotSupported(f"the context is shorter than {needed:,} tokens")
    if usable < 2 * shortest:
        raise NotSupported("the KV cache does not hold two of the parrot's prompts")
    fewest, most = max(2, ceil(usable / longest)), usable // shortest
    # The fewer blocks are left over, the sooner the cache overflows.
    count = min((min(n, most) for n in (fewest, fewest + 1)), key=lambda n: usable % n)
    length = min(longest, usable // count) * _BLOCK - _ROOM
    # Each request may start a step after the one before.
    short = ceil(capacity / count) - length + count + _BEYOND
    budgets = [LAG + READ_BACK] + [short] * (count - 1)
    newest = min(_NEWEST, count - 1)
    budgets[-newest:] = [LAG + _BEYOND] * newest
    return length, budgets
