"""What a reply of the Responses API must hold, and the rules of its streams."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import msgspec

from servegate._apis.frames import BAD_JSON
from servegate._apis.rules import Events, Faults, Schema, Tagged, raises_in_openai, typed_events
from servegate._apis.values import read_list, read_object


def stream_rules(events: Events, wants_usage: bool) -> Faults:
    kept, faults = typed_events(events)
    yield from faults
    kinds = [str(event.get("type")).removeprefix("response.") for event in kept]
    if kinds[0] != "created":
        yield "no_start", "it does not begin with response.created"
    if [kind for kind in kinds if kind in ("completed", "incomplete")] != kinds[-1:]:
        yield "no_end", "it does not end with exactly one last event"
    numbers = [n for event in kept if isinstance(n := event.get("sequence_number"), int)]
    if any(later <= earlier for earlier, later in pairwise(numbers)):
        yield "sequence", "its sequence numbers do not rise"
    responses = [read_object(event["response"]) for event in kept if "response" in event]
    if len({str(response.get("id")) for response in responses}) > 1:
        yield "several_ids", "its events have several response ids"
    for thing in ("output_item", "content_part"):
        if kinds.count(f"{thing}.added") != kinds.count(f"{thing}.done"):
            yield f"open_{thing}", f"not every {thing} is both added and done"
    yield from _item_rules(kinds, kept)
    output = read_list(responses[-1].get("output")) if responses else []
    yield from _call_rules(kinds, kept, output)

    def joined(kind: str, key: str) -> str:
        return "".join(str(e.get(key)) for k, e in zip(kinds, kept, strict=True) if k == kind)

    text = joined("output_text.delta", "delta").strip()
    if joined("output_text.done", "text").strip() != text:
        yield "done_text", "output_text.done does not have the text of the deltas"
    items = map(read_object, output)
    parts = (p for i in items if i.get("type") == "message" for p in read_list(i.get("content")))
    if "".join(str(read_object(part).get("text")) for part in parts).strip() != text:
        yield "final_text", "the last event does not have the text of the deltas"


def _item_rules(kinds: list[str], events: list[dict[str, Any]]) -> Faults:
    """A client builds each item up from the events that name its place in the output."""
    items: list[dict[str, Any]] = []
    parts: list[int] = []
    ended: set[int] = set()
    for kind, event in zip(kinds, events, strict=True):
        place, stem = event.get("output_index"), kind.partition(".")[0]
        if kind == "output_item.added":
            if place not in (None, len(items)):
                yield "output_index", "its items are not numbered from 0 as they are added"
            items, parts = [*items, read_object(event.get("item"))], [*parts, 0]
        elif stem in _ITEM_OF:
            # The schema asks for the place. Without it, an id must do.
            place = _place_by_id(event, items) if place is None else place
            if place not in range(len(items)) or place in ended:
                yield "outside_item", f"{kind} is for an item that is not open"
                continue
            if (wanted := _ITEM_OF[stem]) and items[place].get("type") not in wanted:
                yield "other_item", f"{kind} is for an item of another type"
            elif kind == "content_part.added":
                parts[place] += 1
            elif stem == "output_text" and event.get("content_index", 0) not in range(parts[place]):
                yield "outside_part", f"{kind} is for a part that was not added"
            elif kind == "output_item.done":
                ended.add(place)


def _call_rules(kinds: list[str], events: list[dict[str, Any]], output: list[Any]) -> Faults:
    """A call is added once. Each later event that repeats it has what its pieces add up to."""

    def of_kind(wanted: str) -> list[dict[str, Any]]:
        return [event for kind, event in zip(kinds, events, strict=True) if kind == wanted]

    added, done = (
        _calls_among(event.get("item") for event in of_kind(f"output_item.{kind}"))
        for kind in ("added", "done")
    )
    if len(added) < len(done):
        yield "added_count", "not every call has exactly one `output_item.added` event"
        return
    pieces: list[list[str]] = []
    for kind, event in zip(kinds, events, strict=True):
        if kind == "output_item.added" and _calls_among([event.get("item")]):
            pieces.append([])
        elif kind == "function_call_arguments.delta" and pieces:
            pieces[_place_by_id(event, added[: len(pieces)])].append(str(event.get("delta")))
    # A call may come whole, with no pieces.
    wholes = done if len(done) == len(added) else added
    streamed = [
        _value("".join(some) or whole.get("arguments"))
        for some, whole in zip(pieces, wholes, strict=True)
    ]
    repeats = {
        "done": (done, "the `output_item.done` events"),
        "final": (_calls_among(output), "the last event's output"),
    }
    for code, (again, where) in repeats.items():
        if [item.get("name") for item in again] != [call.get("name") for call in added]:
            yield f"{code}_calls", f"other calls than were streamed are in {where}"
            continue
        for item, call, arguments in zip(again, added, streamed, strict=True):
            if (first := call.get("call_id")) != item.get("call_id"):
                yield f"{code}_id", f"the call {first} is {item.get('call_id')} in {where}"
            if _value(item.get("arguments")) != arguments:
                yield f"{code}_arguments", f"other arguments than were streamed are in {where}"
    said = (_value(event.get("arguments")) for event in of_kind("function_call_arguments.done"))
    if any(arguments not in streamed for arguments in said):
        yield "arguments_done", "`function_call_arguments.done` has other arguments than its pieces"


def _place_by_id(event: dict[str, Any], items: list[dict[str, Any]]) -> int:
    """Servers name a call by either of its ids. An event that names no item is for the latest."""
    own = read_object(event.get("item"))
    named = event.get("item_id") or own.get("id") or own.get("call_id") or ""
    places = (n for n, item in enumerate(items) if named in (item.get("id"), item.get("call_id")))
    return next(places, len(items) - 1)


def _calls_among(items: Iterable[Any]) -> list[dict[str, Any]]:
    return [item for item in map(read_object, items) if item.get("type") == "function_call"]


def _value(arguments: Any) -> Any:
    try:
        return msgspec.json.decode(arguments)
    except (*BAD_JSON, TypeError):
        return arguments


def tells_error(events: Events) -> bool:
    """The client hands the API's own events for a failure to its caller."""
    kinds = (event.get("type") for event in typed_events(events)[0])
    return raises_in_openai(events) or any(kind in ("error", "response.failed") for kind in kinds)


# The first word of an event's type -> the types of item that it may be for. None: any.
_ITEM_OF = {
    "output_item": None,
    "content_part": ("message", "reasoning"),
    "output_text": ("message",),
    "reasoning_text": ("reasoning",),
    "reasoning_summary_text": ("reasoning",),
    "function_call_arguments": ("function_call",),
}
_PART = Tagged(output_text={"text": str, "annotations": list})
_ITEM = Tagged(
    message={
        "id": str,
        "role": {"assistant"},
        "status": {"in_progress", "completed", "incomplete"},
        "content": [_PART],
    }
)
RESPONSE = {
    "id": str,
    "object": {"response"},
    "created_at": int | float,
    "model": str,
    "output": [_ITEM],
    "parallel_tool_calls": bool,
    "tool_choice": str | dict,
    "tools": list,
    "usage?": {"input_tokens": int, "output_tokens": int, "total_tokens": int},
}
_IN_ITEM = {"output_index": int, "item": _ITEM}
_IN_PART = {"item_id": str, "output_index": int, "content_index": int}
_EVENTS: dict[str, Schema] = {
    **{
        name: {"response": RESPONSE}
        for name in ("created", "in_progress", "completed", "incomplete")
    },
    "output_item.added": _IN_ITEM,
    "output_item.done": _IN_ITEM,
    "content_part.added": _IN_PART | {"part": _PART},
    "content_part.done": _IN_PART | {"part": _PART},
    "output_text.delta": _IN_PART | {"delta": str},
    "output_text.done": _IN_PART | {"text": str},
}
EVENT = Tagged({f"response.{k}": {"sequence_number": int} | v for k, v in _EVENTS.items()})
