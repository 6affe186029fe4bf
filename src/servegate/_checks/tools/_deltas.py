"""Streams whose deltas have a known size."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from servegate.extend import Exchange, Probe, Request, Scenario, unmerged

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
    replies = server.send_together(requests, "a script") if requests else []
    return unmerged(server, requests, replies)


def first_difference(one: dict[str, Any], other: dict[str, Any]) -> str | None:
    return next((key for key in one if one[key] != other.get(key)), None)
