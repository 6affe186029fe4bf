"""The events in which a call is streamed, on each API."""

import json
from collections.abc import Iterator
from typing import Any

from servegate._checks.tools._scenes import unless_tools_only
from servegate._checks.tools._sending import on_this_api
from servegate._checks.tools.calls import calls_played
from servegate.extend import (
    Exchange,
    NotSupported,
    Probe,
    Subject,
    ToolCall,
    Verdicts,
    Wrong,
    check,
    misfit,
    parrot_of,
    read_events,
    read_list,
    read_object,
)

# A code, and what it means.
Fault = tuple[str, str]


def _apis(subject: Subject) -> list[str]:
    return [api for api in unless_tools_only(subject) if api in ("chat", "responses", "messages")]


@check(group="tools", needs={"parrot"}, each=_apis, alone=False)
def call_streams(server: Probe) -> Verdicts:
    """A stream opens each call once, keeps its id, and closes it with what its pieces add up to."""
    streams = [
        reply
        for one, reply in on_this_api(server, calls_played(server))
        if one.request.stream and reply.ok and reply.tool_calls and not reply.raw_clipped
    ]
    if not streams:
        raise NotSupported("no stream had a call")
    # On chat the pieces are the parser's own. The other APIs treat every family alike.
    family = f"{parrot_of(server).style.name}." if server.api == "chat" else ""
    faults: dict[str, Wrong] = {}
    for reply in streams:
        for code, message in stream_faults(reply):
            wrong = Wrong(family + code, message, reply, faulty={"tool_calls": None})
            faults.setdefault(code, wrong)
    return faults.values() or f"the events of each call agreed, in {len(streams)} streams"


def stream_faults(reply: Exchange) -> Iterator[Fault]:
    """Where the events of a streamed reply disagree about its calls."""
    events = [data for _, data in read_events(reply.raw_reply) if isinstance(data, dict)]
    if reply.api == "responses":
        return _responses(events, reply.tool_calls)
    return _messages(events) if reply.api == "messages" else _chat(events)


def _chat(events: list[dict[str, Any]]) -> Iterator[Fault]:
    ids: dict[str, Any] = {}
    for choice in (read_object(one) for event in events for one in read_list(event.get("choices"))):
        for piece in map(
            read_object, read_list(read_object(choice.get("delta")).get("tool_calls"))
        ):
            key, function = f"{choice.get('index')} {piece.get('index')}", piece.get("function")
            if type(piece.get("index")) is not int:
                yield "no_index", "a piece of a call has no index"
            elif key not in ids:
                ids[key] = piece.get("id")
                if not ids[key] or piece.get("type") != "function":
                    yield "opening", "a call's first piece lacks its id, or the type `function`"
            elif piece.get("id") and piece["id"] != ids[key]:
                yield "id_changed", f"a call's id changes from {ids[key]} to {piece['id']}"
            if not isinstance(read_object(function).get("arguments", ""), str | None):
                yield "arguments_not_text", "a piece's arguments are not JSON text"


def _responses(events: list[dict[str, Any]], calls: list[ToolCall]) -> Iterator[Fault]:
    def items(kind: str) -> list[dict[str, Any]]:
        found = [event.get("item") for event in events if event.get("type") == f"response.{kind}"]
        return _function_calls(found)

    last = read_list(read_object(events[-1].get("response")).get("output"))
    repeats = {
        "done": (items("output_item.done"), "the `output_item.done` events"),
        "final": (_function_calls(last), "the last event's output"),
    }
    if len(items("output_item.added")) != len(calls):
        yield "added_count", "not every call has exactly one `output_item.added` event"
    for code, (again, where) in repeats.items():
        if [item.get("name") for item in again] != [call.name for call in calls]:
            yield f"{code}_calls", f"other calls than were streamed are in {where}"
            continue
        for item, call in zip(again, calls, strict=True):
            if item.get("call_id") != call.id:
                yield f"{code}_id", f"the call {call.id} is {item.get('call_id')} in {where}"
            if _value(item.get("arguments")) != _value(call.arguments):
                yield f"{code}_arguments", f"other arguments than were streamed are in {where}"
    whole = [e for e in events if e.get("type") == "response.function_call_arguments.done"]
    streamed = [_value(call.arguments) for call in calls]
    if any(_value(event.get("arguments")) not in streamed for event in whole):
        yield "arguments_done", "`function_call_arguments.done` has other arguments than its pieces"


def _messages(events: list[dict[str, Any]]) -> Iterator[Fault]:
    kinds: dict[str, Any] = {}
    closed: set[str] = set()
    for event in events:
        index = str(event.get("index"))
        match event:
            case {"type": "content_block_start", "content_block": {"type": kind}}:
                if index in kinds:
                    yield "index_reused", f"two blocks have the index {index}"
                kinds[index] = kind
            case {"type": "content_block_delta", "delta": {"type": kind}}:
                in_call = kinds.get(index) == "tool_use"
                if in_call != (kind == "input_json_delta") or (in_call and index in closed):
                    yield "wrong_block", f"a piece of the type {kind} goes to the wrong block"
            case {"type": "content_block_stop"}:
                closed.add(index)
    if any(kind == "tool_use" and index not in closed for index, kind in kinds.items()):
        yield "not_closed", "a call's block has no `content_block_stop`"


def _function_calls(items: list[Any]) -> list[dict[str, Any]]:
    return [item for item in map(read_object, items) if item.get("type") == "function_call"]


def _value(arguments: Any) -> Any:
    is_object = isinstance(arguments, str) and not misfit(arguments, None)
    return json.loads(arguments) if is_object else arguments
