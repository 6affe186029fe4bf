"""Streams whose deltas have merged.

An engine merges deltas whenever its API server lags, and many parsers read merged ones differently.
So that chance decides no verdict, a stream that merged is sent again beside fewer others.
"""

import json
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from servegate._apis.asked import read_events
from servegate._apis.values import read_list, read_object
from servegate._checks.probe import Probe
from servegate._checks.schemas import misfit
from servegate._records.exchange import Exchange
from servegate._records.request import Request

# How many are in flight at each further try. With 0, not even another check's are beside it.
_FEWER = (8, 3, 1, 0, 0)


def unmerged(
    server: Probe, requests: Sequence[Request], given: Sequence[Exchange]
) -> list[Exchange]:
    """The replies, with others in place of streams that may have merged.

    Where merging does not show, that is any stream that is unlike its unary twin. On a busy machine
    one merges even when it is alone, so it gets every try.
    """
    replies, pairs = [*given], zip(requests, given, strict=True)
    unary = {repr(one): as_read(reply) for one, reply in pairs if not one.stream}

    def is_doubtful(number: int, tries: int) -> bool:
        request, reply = requests[number], replies[number]
        twin = unary.get(repr(replace(request, stream=False)))
        if request.stream and not reply.ok and reply.status == 200 and twin != as_read(reply):
            # A delta on which a parser raises is never sent, so its size does not show.
            return twin is not None
        if request.stream and (sizes := _sizes(reply)):
            wanted = request.extra_body.get(server.engine.parsers.stream_interval or "", 1)
            return any(one[0] > 1 or max(one) > wanted for one in sizes)
        return request.stream and (not tries if twin is None else twin != as_read(reply))

    for tries, at_once in enumerate(_FEWER):
        if not (again := [n for n in range(len(requests)) if is_doubtful(n, tries)]):
            break
        shows = all(_sizes(replies[number]) for number in again)
        some = [requests[number] for number in again]
        if at_once:
            sent = server.client.send_all(some, concurrency=at_once if shows else min(at_once, 3))
        else:
            sent = [*map(server.client.send_alone, some)]
        for number, reply in zip(again, sent, strict=True):
            replies[number] = reply
    return replies


def as_read(reply: Exchange) -> dict[str, Any]:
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


def _sizes(reply: Exchange) -> list[list[int]]:
    """For each choice of a stream, how many tokens each of its deltas had. Empty if unknown."""
    sizes: dict[str, list[int]] = {}
    for _, event in read_events(reply.raw_reply) if reply.token_ids else ():
        for choice in map(read_object, read_list(read_object(event).get("choices"))):
            if ids := read_list(choice.get("token_ids")):
                sizes.setdefault(str(choice.get("index")), []).append(len(ids))
    return list(sizes.values())
