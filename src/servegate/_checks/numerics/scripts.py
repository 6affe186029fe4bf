"""The parrot copies what lies a fixed distance back, so a wrong position or block is wrong text."""

import secrets
import uuid
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from servegate._checks.numerics._false_hits import cache_not_shown, not_cold, refuse_false_hit
from servegate.extend import (
    DICE,
    LAG,
    RUNNER_UP,
    Exchange,
    Message,
    NotSupported,
    Probe,
    Request,
    Wrong,
    check,
    fixture,
    parrot_of,
)

# Around the usual sizes of blocks, of chunks of a prefill, and of sliding windows.
_EDGES = (511, 512, 513, 1024, 1025, 2047, 2049)
# Prompt tokens and script digits of the requests that run together.
_CROWD = ((2200, 12), (500, 40), (1100, 24), (620, 4), (760, 32))
_BLOCK = 128
_ROOM = 64
_FRESH_WORDS = 12


class _Task(Struct, frozen=True):
    script: str
    request: Request
    length: int


def _digits(server: Probe, count: int) -> str:
    return "".join(server.random.choices("0123456789", k=count))


def _fresh() -> str:
    """Words of one token each that no cache has seen, even after a run with the same salt."""
    return "".join(secrets.choice(list(DICE)) for _ in range(_FRESH_WORDS))


def _behind(server: Probe, scripts: Sequence[str], start: str, filler: int) -> list[Request]:
    earlier = Message("user", (f"Hear{start}{RUNNER_UP * filler}",))
    before = (earlier, Message("assistant", ("Yes",)))
    return [said.request for said in parrot_of(server).say_all(scripts, before=before)]


@fixture
def _least_length(server: Probe) -> int:
    """The tokens of a prompt with no filler. With no counts, the lengths are only approximate."""
    (request,) = _behind(server, ["1"], _fresh(), 0)
    return server.ask(request, "a short script").prompt_tokens or LAG + _ROOM


def _tasks(server: Probe, scripts: Sequence[str], length: int, start: str = "") -> list[_Task]:
    """Prompts of `length` tokens that differ in their scripts alone."""
    least = _least_length(server)
    requests = _behind(server, scripts, start or _fresh(), max(0, length - least))
    return [_Task(s, r, max(least, length)) for s, r in zip(scripts, requests, strict=True)]


@fixture
def _context(server: Probe) -> int:
    return server.context_length() or 2048


def _fits(server: Probe) -> Callable[[int], bool]:
    context = _context(server)
    return lambda length: length + _ROOM <= context


def _expect_scripts(server: Probe, tasks: Sequence[_Task], situation: str) -> list[Exchange]:
    """Send as many at once as the KV cache holds, and insist on each script."""
    room, replies = server.kv_capacity() or _context(server), []
    groups: list[list[_Task]] = [[]]
    for task in tasks:
        if groups[-1] and sum(one.length + _ROOM for one in (*groups[-1], task)) > room:
            groups.append([])
        groups[-1].append(task)
    for group in groups:
        replies += server.ask_together([task.request for task in group], f"a script {situation}")
    heard = [(task, reply.text.strip()) for task, reply in zip(tasks, replies, strict=True)]
    wrong = [at for at, (task, text) in enumerate(heard) if text != task.script]
    if not wrong:
        return replies
    at = min(wrong, key=lambda index: tasks[index].length)
    task, text = heard[at]
    message = f"{len(wrong)} of {len(tasks)} scripts came out wrong {situation}"
    right = [one.length for one, said in heard if said == one.script]
    if right and max(right) < task.length:
        message += f", only beyond position {max(right):,}"
    message += f"; the shortest such prompt has {task.length:,} tokens"
    crossed = any(text == other.script for other in tasks)
    code = "anothers_script" if crossed else "text"
    raise Wrong(code, message, replies[at], expected=f'"{task.script}"')


def _edges(server: Probe) -> str:
    lengths = list(filter(_fits(server), _EDGES))
    if not lengths:
        raise NotSupported(f"the context is shorter than {_EDGES[0] + _ROOM} tokens")
    right = 0
    # One at a time, so that each prompt's chunks start at its first token.
    for length in lengths:
        situation = f"beyond position {right:,}" if right else "alone"
        _expect_scripts(server, _tasks(server, [_digits(server, 8)], length), situation)
        right = length
    return f"exact behind prompts of {', '.join(f'{n:,}' for n in lengths)} tokens"


def _crowd(server: Probe) -> str:
    fits = _fits(server)
    sizes = [(length, count) for length, count in _CROWD if fits(length)]
    if len(sizes) < 2:
        raise NotSupported("the context is too short for prompts of mixed lengths")
    tasks = [task for n, count in sizes for task in _tasks(server, [_digits(server, count)], n)]
    _expect_scripts(server, tasks, "in a batch")
    return f"{len(tasks)} concurrent scripts exact, behind up to {max(sizes)[0]:,} tokens"


def _cached(server: Probe) -> str:
    arithmetic = server.engine.arithmetic
    if not arithmetic.has_cache:
        raise NotSupported(f"{server.engine.name} has no prefix cache")
    # The script's eighth digit ends a block, and its ninth starts the next.
    length = 3 * _BLOCK - 8 + LAG
    if not _fits(server)(length):
        raise NotSupported(f"the context is shorter than {length + _ROOM} tokens")
    script, start = _digits(server, 12), _fresh()
    (plain,) = _tasks(server, [script], length, start)
    _expect_scripts(server, [plain], "alone")
    (again,) = _expect_scripts(server, [plain], "after a cache hit")
    twins = [script[:at] + str(9 - int(script[at])) + script[at + 1 :] for at in (0, 7, 8, 11)]
    _expect_scripts(
        server, _tasks(server, twins, length, start), "after a prompt with one other token"
    )

    first, rest = start.split(maxsplit=1)
    other = next(word for word in DICE if word.strip() != first)
    (early,) = _expect_scripts(
        server, _tasks(server, [script], length, f"{other} {rest}"), "after a shared suffix"
    )
    refuse_false_hit(early, _least_length(server) - LAG)

    # An engine must still compute a token of a prompt that it has cached whole.
    (whole,) = _tasks(server, [_digits(server, 8)], 4 * _BLOCK)
    for situation in ("alone", "when the whole prompt is cached"):
        _expect_scripts(server, [whole], situation)
    # Which requests share a step is up to the engine, so hits and misses take turns.
    misses = [_tasks(server, [_digits(server, 8)], length)[0] for _ in range(4)]
    _expect_scripts(
        server, [task for miss in misses for task in (plain, miss)], "among hits and misses"
    )
    if not again.cached_tokens:
        message = "the scripts were exact, but no hit on a repeated prompt was reported"
        raise cache_not_shown(server, message)
    if arithmetic.cold:
        fields = {**arithmetic.cold(uuid.uuid4().hex), **arithmetic.token_ids}
        reply = server.send(replace(plain.request, max_tokens=1, extra_body=fields))
        if reply.cached_tokens:
            raise not_cold(server, reply)
    hit = f"a hit of {again.cached_tokens} tokens"
    return f"exact after {hit}, beside misses, and where one token differs"


_PARTS = {"edges": _edges, "crowd": _crowd, "cached": _cached}


@check(group="numerics", needs={"parrot"}, each=tuple(_PARTS))
def exact_scripts(server: Probe) -> str:
    """Scripts are exact at the edges of blocks and chunks, in a batch, and from the cache."""
    return _PARTS[server.part](server)
