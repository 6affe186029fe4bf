"""Streams whose deltas have a known size.

An engine merges deltas whenever its API server lags, and many parsers read merged ones differently.
So that chance decides no verdict, a stream that merged is sent again beside fewer others.
"""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from servegate.extend import (
    Exchange,
    Probe,
    Request,
    Scenario,
    misfit,
    read_events,
    read_list,
    read_object,
)

# How many are in flight at each further try.
_FEWER = (8, 3, 1, 1, 1)
Said = dict[str, Any]
S = TypeVar("S", bound=Scenario)


def with_delta_size(server: Probe, request: Request, tokens: int = 1) -> Request:
    """A chat request that lists its tokens, and that streams with so many to a delta."""
    field = server.engine.parsers.stream_interval
    if not (field and request.api == "chat"):
        return request
    fields = {**server.engine.arithmetic.token_ids, **({field: tokens} if tokens > 1 else {})}
    return replace(request, extra_body=request.extra_body | fields)


def send_scenarios_unmerged(server: Probe, scenarios: Sequence[S]) -> list[tuple[S, Exchange]]:
    """Each with its reply, which if it is a stream has one token to a delta."""
    sized = [dataclasses.replace(s, request=with_delta_size(server, s.request)) for s in scenarios]
    return [*zip(sized, send_unmerged(server, [one.request for one in sized]), strict=True)]


def send_unmerged(server: Probe, requests: Sequence[Request]) -> list[Exchange]:
    """Their replies. Where merging does not show, a stream that is unlike its unary twin may be."""
    replies = server.send_together(requests, "a script") if requests else []
    pairs = list(zip(requests, replies, strict=True))
    unary = {repr(one): said(reply) for one, reply in pairs if not one.stream}

    def is_doubtful(number: int, tries: int) -> bool:
        request, reply = requests[number], replies[number]
        twin = unary.get(repr(replace(request, stream=False)))
        if request.stream and not reply.ok and reply.status == 200 and twin != said(reply):
            # A delta on which a parser raises is never sent, so its size does not show.
            return twin is not None
        if request.stream and (sizes := _sizes(reply)):
            wanted = request.extra_body.get(server.engine.parsers.stream_interval or "", 1)
            return any(one[0] > 1 or max(one) > wanted for one in sizes)
        return request.stream and not tries and twin != said(reply)

    for tries, at_once in enumerate(_FEWER):
        if not (again := [n for n in range(len(requests)) if is_doubtful(n, tries)]):
            break
        shows = all(_sizes(replies[number]) for number in again)
        some = [requests[number] for number in again]
        sent = server.client.send_all(some, concurrency=at_once if shows else min(at_once, 3))
        for number, reply in zip(again, sent, strict=True):
            replies[number] = reply
    return replies


def said(reply: Exchange) -> Said:
    """What a client reads of a reply, less its ids and outer white space."""
    if not reply.ok:
        return {"status": "an error"}
    calls = [
        (call.name, call.arguments if misfit(call.arguments, None) else json.loads(call.arguments))
        for call in reply.tool_calls
    ]
    return {
        "status": "ok",
        "calls": json.dumps(calls, ensure_ascii=False, sort_keys=True),
        "reasoning": reply.reasoning.strip(),
        "text": reply.text.strip(),
        "finish": reply.finish_reason,
    }


def first_difference(one: Said, other: Said) -> str | None:
    return next((key for key in one if one[key] != other.get(key)), None)


def _sizes(reply: Exchange) -> list[list[int]]:
    """For each choice of a stream, how many tokens each of its deltas had. Empty if unknown."""
    sizes: dict[str, list[int]] = {}
    for _, event in read_events(reply.raw_reply) if reply.token_ids else ():
        for choice in map(read_object, read_list(read_object(event).get("choices"))):
            if ids := read_list(choice.get("token_ids")):
                sizes.setdefault(str(choice.get("index")), []).append(len(ids))
    return list(sizes.values())
