"""Logprobs describe the text's tokens, in each form in which they can be asked for."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from servegate._checks.sampling._dice import ROUNDING, chances
from servegate._checks.sampling._requests import (
    dice_request,
    generated,
    sampling_request,
)
from servegate.extend import (
    DICE,
    DIE,
    Exchange,
    NotSupported,
    Probe,
    Request,
    Said,
    TokenChoice,
    Untestable,
    Wrong,
    apis_taking,
    check,
    endpoint_named,
    load_leniently,
    on_each_api,
    read_events,
    read_list,
    read_object,
    served,
    unless_exact,
    way,
)

# A fault's code, and its words.
Fault = tuple[str, str]
_APIS = apis_taking("logprobs")
# The length of the top lists, unary and streamed. In one batch, each must get its own.
_TOP = (3, 2)
_ACCENTS = "Señor 你好 🙂 here"
# A healthy cache hit moves a logprob by up to 0.25 in bfloat16.
_NOISE = 0.5
# How far rounding may move a logprob, or a sum of probabilities, within one reply.
_SLACK = 0.02


def _scored(server: Probe, script: str, top: int, **fields: Any) -> Request:
    """The fields are written here, since a dialect leaves them out where they are ignored."""
    words = endpoint_named(server.part).write_logprobs(top)
    question, opening = "What is the capital of France?", "Monday, Tuesday, Wednesday,"
    return sampling_request(server, script, question, opening, extra_body=words, **fields)


@on_each_api(_APIS)
def _with_logprobs(server: Probe) -> list[Request]:
    rolls = max(6, server.least_budget)
    requests = [
        _scored(server, DIE * rolls, top, max_tokens=rolls, stream=stream)
        for top, stream in zip(_TOP, (False, True), strict=True)
    ]
    if server.model.is_exact:
        requests += [
            _scored(server, _ACCENTS, top, stream=stream)
            for top, stream in zip(_TOP, (False, True), strict=True)
        ]
        requests += [
            _scored(server, DIE * 32, 1, max_tokens=32, temperature=temperature, top_p=1.0)
            for temperature in (1.0, 0.5)
        ]
    return requests


@check(group="sampling", needs={"text"}, each=_APIS, alone=unless_exact)
def logprobs(server: Probe) -> Iterator[Said]:
    """Logprobs match their tokens and the text, streamed and unary. The parrot's are exact."""
    sent = _with_logprobs(server)
    served([reply for _, reply in sent], "logprobs")
    if not all(reply.logprobs or reply.text.strip() for _, reply in sent[:2]):
        raise Untestable("the answer has no text for logprobs to describe", sent[0][1])
    faults: list[Said] = [
        Wrong(code, words, reply, received=_shown(reply), faulty={"logprobs": None})
        for reply, (code, words) in _faults(server, sent)
    ]
    exact = ", and have their exact values" if server.model.is_exact else ""
    yield from faults or [f"logprobs match their tokens, streamed and unary{exact}"]


def _faults(
    server: Probe, sent: Sequence[tuple[Request, Exchange]]
) -> Iterator[tuple[Exchange, Fault]]:
    for place, top in enumerate(_TOP):
        request, reply = sent[place]
        if not reply.logprobs:
            yield reply, (f"{way(request)}_missing", f"the {way(request)} reply has no logprobs")
            continue
        found = [(reply, fault) for fault in _faults_in_rows(reply, top)]
        if server.model.is_exact:
            found += [(reply, fault) for fault in _inexact(reply, DICE, top)]
            accents, codes = sent[place + 2][1], {code for _, (code, _) in found}
            more = _faults_in_rows(accents, top) if accents.logprobs else [("missing", "none came")]
            found += [(accents, (f"accents_{c}", words)) for c, words in more if c not in codes]
        for faulty, (code, words) in found:
            yield faulty, (f"{way(request)}_{code}", f"{way(request)}: {words}")
    (_, unary), (_, streamed) = sent[:2]
    if server.model.is_exact and unary.logprobs:
        yield from _sampled(server, sent[4][1], sent[5][1])
    elif unary.logprobs and streamed.logprobs and generated(unary) == generated(streamed):
        pairs = zip(unary.logprobs, streamed.logprobs, strict=False)
        if statistics.median(abs(a.logprob - b.logprob) for a, b in pairs) > _NOISE:
            yield (
                streamed,
                ("streamed_differs", "an answer has other logprobs when streamed"),
            )


def _sampled(server: Probe, plain: Exchange, cold: Exchange) -> Iterator[tuple[Exchange, Fault]]:
    """A token that was drawn has its own logprob, and not that of the likeliest."""
    if not plain.logprobs or any(_inexact(plain, DICE)):
        yield plain, ("sampled_value", "a token that was drawn does not have its own logprob")
        return
    scaled = chances({"temperature": 0.5}, ["temperature"])
    for when, expected in (("before", DICE), ("after", scaled)):
        if cold.logprobs and not any(_inexact(cold, expected)):
            server.behaves(f"{server.part}: logprobs are taken", f"{when} temperature")
            return
    yield (
        cold,
        ("cold_value", "at temperature 0.5, logprobs are neither raw nor scaled by it"),
    )


def _inexact(reply: Exchange, expected: dict[str, float], top: int = 0) -> Iterator[Fault]:
    """The first value that is not that of the dice. `top` faces must be in each list."""
    logs = {face.strip(): math.log(chance) for face, chance in expected.items()}
    for row in reply.logprobs or []:
        for token, logprob in ((row.token, row.logprob), *row.top.items()):
            right = logs.get(token.strip(), -math.inf)
            if abs(logprob - right) > ROUNDING * max(1, -right / 2) or right == -math.inf:
                yield "value", f"{token!r} has the logprob {logprob:.3f}, and not {right:.3f}"
                return
        if len(row.top) >= top and not {*[*logs][:top]} <= {token.strip() for token in row.top}:
            yield "top_tokens", f"a top list holds {[*row.top]}, and not the likeliest tokens"
            return


def _shown(reply: Exchange) -> str:
    rows = (reply.logprobs or [])[:8]
    return ", ".join(f"{row.token!r} {row.logprob:.3f}" for row in rows) or "no logprobs"


def _faults_in_rows(reply: Exchange, asked: int) -> Iterator[Fault]:
    """What must hold in any greedy reply. `asked` is the length of each top list."""
    rows = reply.logprobs or []
    yield from _spelling(reply, rows)
    # Two tokens with one text make one entry. Completions may add the chosen token to the list.
    longest = max(len(row.top) for row in rows)
    if longest not in (asked, asked + (reply.api == "completion")):
        yield "top_length", f"the top lists have up to {longest} tokens, and {asked} were asked for"
    for row in rows:
        chances = [math.exp(min(logprob, 1)) for logprob in (row.top or {"": row.logprob}).values()]
        if row.logprob > _SLACK or sum(chances) > 1 + _SLACK:
            yield "above_one", f"at {row.token!r}, the probabilities add up to more than 1"
            break
    # The reader keeps a list from its end. A completion's is a mapping, which has no order.
    lists = [[*row.top.values()] for row in rows if len(row.top) == asked]
    if reply.api != "completion" and any(values != sorted(values) for values in lists):
        yield "top_order", "a top list does not go from the likeliest token down"
    # A server's default penalty can move its choice from the top now and then.
    astray = [row for row in rows if row.top and not _leads(row)]
    if len(astray) > len(rows) / 2:
        yield "not_greedy", f"the greedy token {astray[0].token!r} does not lead its top list"


def _leads(row: TokenChoice) -> bool:
    own = row.top.get(row.token, -math.inf)
    return max(abs(own - row.logprob), max(row.top.values()) - own) <= _SLACK


def _spelling(reply: Exchange, rows: list[TokenChoice]) -> Iterator[Fault]:
    # The end token may have a row, and markers around reasoning have rows and no text.
    def spells(joined: str) -> bool:
        text, joined = reply.text.strip().rstrip("\ufffd"), joined.strip()
        if reply.reasoning:
            return text in joined
        return joined.startswith(text) if reply.finish_reason == "stop" else joined == text

    tokens = "".join(row.token for row in rows)
    if reply.text.isascii() and not spells(tokens):
        yield "tokens", f"the tokens spell {tokens!r}, which is not the text"
    if any(row.bytes for row in rows):
        decoded = b"".join(row.bytes or b"" for row in rows).decode(errors="replace")
        if not spells(decoded.rstrip("\ufffd")):
            yield "bytes", f"the tokens' bytes spell {decoded!r}, which is not the text"
    count = reply.output_tokens
    # The tokens of one character may share a row.
    if (
        count
        and reply.text.isascii()
        and not reply.reasoning
        and len(rows) not in (count, count - 1)
    ):
        yield "count", f"{count} tokens were generated, and {len(rows)} have logprobs"


# Enough for a stream to have several chunks, also where they are merged.
_THROWS = 24


@check(group="sampling", needs={"parrot"}, each=("chat", "completion"), alone=False)
def logprob_forms(server: Probe) -> str:
    """Chat gives logprobs with no `top_logprobs`, and an echo has the same offsets streamed."""
    return _without_rivals(server) if server.part == "chat" else _offsets(server)


def _without_rivals(server: Probe) -> str:
    forms = ({"logprobs": True, "top_logprobs": 1}, {"logprobs": True})
    requests = [dice_request(server, 4, extra_body=form) for form in forms]
    listed, bare = served(server.send_together(requests), "logprobs")
    if not listed.logprobs:
        raise NotSupported("no logprobs come even with `top_logprobs`", listed)
    if (count := len(bare.logprobs or ())) != len(listed.logprobs):
        raise Wrong(
            "without_top",
            "with no `top_logprobs`, the tokens do not each have a logprob",
            bare,
            expected=f"{len(listed.logprobs)} logprobs",
            received=str(count),
            faulty={"logprobs": None},
        )
    return "each token has its logprob with no `top_logprobs`"


def _offsets(server: Probe) -> str:
    request = dice_request(server, _THROWS, extra_body={"logprobs": 1, "echo": True})
    both = server.send_together([request, replace(request, stream=True)])
    unary, streamed = map(_last_offsets, served(both, "echo and logprobs"))
    if not (unary and streamed):
        raise NotSupported("the logprobs have no `text_offset`", both[0])
    if streamed != unary:
        message = "with `echo`, the answer's `text_offset`s differ when it is streamed"
        raise Wrong("offsets", message, both[1], expected=str(unary), received=str(streamed))
    return "with `echo`, the answer has the same offsets streamed and unary"


def _last_offsets(reply: Exchange) -> list[Any]:
    if reply.raw_clipped or not reply.raw_reply:
        return []
    chunks = [chunk for _, chunk in read_events(reply.raw_reply)]
    choices = (
        read_object(choice)
        for chunk in chunks or [load_leniently(reply.raw_reply.encode())]
        for choice in read_list(read_object(chunk).get("choices"))
    )
    lists = (read_list(read_object(one.get("logprobs")).get("text_offset")) for one in choices)
    return [offset for some in lists for offset in some][-4:]
