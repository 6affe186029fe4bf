"""What decoding writes to the KV cache is read back exactly, also when the cache overflows.

A completion whose prompt ends in `LAG` letters and no end token is a loop: the parrot says them
forever. Past the first round it copies its own output, and so reads what decoding wrote.
"""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from math import ceil
from string import ascii_lowercase

from msgspec import Struct

from servegate.extend import (
    LAG,
    RUNNER_UP,
    Exchange,
    NotSupported,
    Probe,
    Request,
    Said,
    Wrong,
    check,
    require_raw_completions,
)

# With this much of its output, a whole KV block is read back wherever the blocks begin.
_READ_BACK = 130
_FRESH = 8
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


class _Loop(Struct, frozen=True):
    """A completion, and the letters that it must give."""

    request: Request
    letters: list[str]

    def expect(self, reply: Exchange, code: str, situation: str) -> None:
        if (said := reply.text.split()) == self.letters:
            return
        pairs = enumerate(zip(said, self.letters, strict=False))
        at = next((at for at, (a, b) in pairs if a != b), min(len(said), len(self.letters)))
        source = "its own output" if at >= LAG else "its prompt"
        raise Wrong(
            code,
            f"{situation}, the parrot goes wrong at token {at + 1}, where it copies {source}",
            reply,
            expected=" ".join(self.letters[at : at + 8]),
            received=" ".join(said[at : at + 8]) or "the end",
            faulty={"text": None},
        )


def _loop(server: Probe, tokens: int, length: int = LAG + _FRESH) -> _Loop:
    """A prompt of `length` tokens that no cache has seen, with an answer of `tokens`."""
    start = "".join(f" {secrets.choice(ascii_lowercase)}" for _ in range(_FRESH))
    letters = server.random.choices(ascii_lowercase, k=LAG)
    prompt = f"{start}{RUNNER_UP * (length - LAG - _FRESH)} {' '.join(letters)}"
    request = server.request(prompt, api="completion", max_tokens=tokens)
    return _Loop(request, list(islice(cycle(letters), tokens)))


@check(group="numerics", needs={"parrot"}, late=True)
def own_output(server: Probe) -> str:
    """In a long answer the parrot copies its own output, so what decoding caches is right."""
    require_raw_completions(server)
    if (server.context_length() or 2048) < (needed := 2 * LAG + 2 * _READ_BACK):
        raise NotSupported(f"the context is shorter than {needed:,} tokens")
    long = _loop(server, LAG + _READ_BACK)
    long.expect(server.ask(long.request, "a long answer"), "text", "in a long answer")
    return f"{_READ_BACK} tokens of its own output were read back exactly"


@check(group="numerics", needs={"parrot", "managed"}, late=True)
def full_cache(server: Probe) -> Iterator[Said]:
    """Answers stay exact when the KV cache overflows: after a preemption, and after an eviction."""
    full = _overflow(server)
    preempted = f"{full.preemptions:.0f} preemption{'s' * (full.preemptions != 1)}"
    exact = True
    try:
        for one, reply in full.answers:
            one.expect(reply, "crowded", f"in a full KV cache, with {preempted}")
    except Wrong as wrong:
        # A fault of eviction can spoil these too. The next answer tells it from others.
        yield wrong
        exact = False
    again = server.ask(full.early.request)
    full.early.expect(again, "evicted", "after its cached prompt was evicted")
    if exact:
        yield f"{len(full.answers)} answers exact with {preempted}, and so is an evicted prompt"


@dataclass(frozen=True)
class _Overflow:
    """The oldest request comes first. The `early` one was answered before, and is now evicted."""

    early: _Loop
    answers: list[tuple[_Loop, Exchange]]
    preemptions: float


def _overflow(server: Probe) -> _Overflow:
    """Send more than the KV cache holds, arranged so that one request is preempted early.

    The prompts fill the cache, and a few tokens of each answer overflow it. An engine then preempts
    the newest request, and never the oldest. So only those have long answers, and the rest soon
    make room.
    """
    capacity = server.kv_capacity()
    if "preemptions" not in server.engine.counters:
        raise NotSupported(f"{server.engine.name} is not known to preempt requests")
    if capacity is None or capacity > _MOST_TOKENS:
        raise NotSupported(f"it takes a KV cache that reports at most {_MOST_TOKENS:,} tokens")
    length, budgets = crowd(capacity, server.context_length() or 2048)
    require_raw_completions(server)

    early = _loop(server, 8)
    early.expect(server.ask(early.request), "text", "alone")
    loops = [_loop(server, budget, length) for budget in budgets]
    before = server.metrics()
    replies = server.ask_together([one.request for one in loops], "a request in a full KV cache")
    count = server.metrics().growth(before).get("preemptions", 0)
    return _Overflow(early, [*zip(loops, replies, strict=True)], count)


def crowd(capacity: int, context: int) -> tuple[int, list[int]]:
    """The length of the prompts, and the budget of each."""
    # These three are in blocks.
    usable, shortest = capacity // _BLOCK - 1, LAG // _BLOCK + 1
    longest = min(_LONGEST_PROMPT, context - LAG - _READ_BACK + _ROOM) // _BLOCK
    if longest < shortest:
        needed = shortest * _BLOCK - _ROOM + LAG + _READ_BACK
        raise NotSupported(f"the context is shorter than {needed:,} tokens")
    if usable < 2 * shortest:
        raise NotSupported("the KV cache does not hold two of the parrot's prompts")
    fewest, most = max(2, ceil(usable / longest)), usable // shortest
    # The fewer blocks are left over, the sooner the cache overflows.
    count = min((min(n, most) for n in (fewest, fewest + 1)), key=lambda n: usable % n)
    length = min(longest, usable // count) * _BLOCK - _ROOM
    # Each request may start a step after the one before.
    short = ceil(capacity / count) - length + count + _BEYOND
    budgets = [LAG + _READ_BACK] + [short] * (count - 1)
    newest = min(_NEWEST, count - 1)
    budgets[-newest:] = [LAG + _BEYOND] * newest
    return length, budgets
