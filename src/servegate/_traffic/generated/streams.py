"""Folds a stream into the reply that a client would make of it, and a summary of its events.

How tokens fall into deltas depends on timing, so nothing here may depend on where a delta ends.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from servegate._apis.frames import BAD_JSON
from servegate._apis.values import read_list, read_object

# Where a stream repeats one of these, the last value holds. Other texts and lists are joined.
_RESTATED = ("type", "object", "model", "usage", "timings", "obfuscation", "index", "role")
_MILESTONES = ("role", "reasoning", "reasoning_content", "content", "text", "tool_calls")


class Folded(NamedTuple):
    reply: Any
    # The kinds of event, in their order.
    order: list[str]
    # Whatever of the events is not in the reply.
    events: dict[str, Any]


def fold(events: Sequence[tuple[str, Any]]) -> Folded:
    documents = [one for _, one in events if isinstance(one, dict)]
    if any("choices" in one for one in documents):
        return _of_chunks([one for _, one in events])
    if any(isinstance(one.get("type"), str) for one in documents):
        return _of_typed(events)
    # Nothing tells how another kind of stream adds up.
    return Folded({}, [], {"fields": " ".join(sorted({key for one in documents for key in one}))})


def _join(into: dict[str, Any], delta: dict[str, Any]) -> None:
    for key, value in delta.items():
        held = into.get(key)
        if key in _RESTATED or type(held) is not type(value):
            into[key] = held if value is None else value
        elif isinstance(value, dict):
            _join(held, value)  # type: ignore[arg-type]
        elif isinstance(value, str | list):
            into[key] = held + value  # type: ignore[operator]
        else:
            into[key] = value


def _by_index(items: list[Any]) -> list[dict[str, Any]]:
    joined: dict[str, dict[str, Any]] = {}
    for item in map(read_object, items):
        _join(joined.setdefault(str(item.get("index")), {}), dict(item))
    return [joined[index] for index in sorted(joined)]


def _of_chunks(chunks: list[Any]) -> Folded:
    """Chat and completions."""
    reply: dict[str, Any] = {}
    order: dict[str, None] = {}
    choices, ids, with_usage = [], set(), 0
    for chunk in chunks:
        if not isinstance(chunk, dict):
            order[str(chunk)] = order.pop(str(chunk), None)
            continue
        reply |= {k: v for k, v in chunk.items() if v is not None or k not in reply}
        ids.add(str(chunk.get("id")))
        own = [read_object(one) for one in read_list(chunk.get("choices"))]
        choices += own
        for choice in (one for one in own if not one.get("index")):
            said = {**choice, **read_object(choice.get("delta"))}
            order |= dict.fromkeys(key for key in (*_MILESTONES, "finish_reason") if said.get(key))
        if not own:
            order["usage" if chunk.get("usage") else "no choices"] = None
        with_usage += bool(own and chunk.get("usage"))
    reply["choices"] = _by_index(choices)
    for choice in reply["choices"]:
        if isinstance(message := choice.pop("delta", None), dict):
            choice["message"] = message
            if isinstance(message.get("tool_calls"), list):
                message["tool_calls"] = _by_index(message["tool_calls"])
    return Folded(reply, [*order], {"ids": len(ids), "usage_beside_choices": min(with_usage, 2)})


def _of_typed(events: Sequence[tuple[str, Any]]) -> Folded:
    """Responses and Messages."""
    merged: list[dict[str, Any]] = []
    numbers = []
    for name, document in events:
        event = dict(document) if isinstance(document, dict) else {"type": str(document)}
        numbers.append(event.pop("sequence_number", None))
        if name != event.get("type"):
            event["event_name"] = name
        if merged and _delta_kind(event) and _delta_kind(event) == _delta_kind(merged[-1]):
            _join(merged[-1], {k: v for k, v in event.items() if k in ("delta", "logprobs")})
        elif event.get("type") != "ping":
            merged.append(event)
    whole = [event.pop("response") for event in merged[::-1] if "response" in event]
    reply = whole[0] if whole else _message_of(merged)
    kept: dict[str, Any] = {"numbered": numbers == list(range(len(numbers)))}
    for earlier in map(read_object, whole[-1:]):
        kept["first"] = {k: v for k, v in earlier.items() if read_object(reply).get(k) != v}
    order = [str(event.pop("type", None)) for event in merged]
    for kind, event in zip(order, merged, strict=True):
        kept.setdefault(kind, []).append(event)
    return Folded(reply, order, kept)


def _delta_kind(event: dict[str, Any]) -> list[Any] | None:
    if "delta" not in event or event.get("type") == "message_delta":
        return None
    places = [value for key, value in event.items() if key.endswith(("index", "_id"))]
    return [event.get("type"), read_object(event["delta"]).get("type"), *places]


def _message_of(events: list[dict[str, Any]]) -> dict[str, Any]:
    message: dict[str, Any] = {}
    blocks: dict[str, dict[str, Any]] = {}
    for event in events:
        delta, index = dict(read_object(event.get("delta"))), str(event.get("index"))
        if event.get("type") == "message_start":
            message |= read_object(event.get("message"))
        elif event.get("type") == "message_delta":
            usage = {**read_object(message.get("usage")), **read_object(event.get("usage"))}
            message |= delta | {"usage": usage}
        elif "content_block" in event:
            blocks[index] = dict(read_object(event["content_block"]))
        elif index in blocks:
            _join(blocks[index], {k: v for k, v in delta.items() if k != "type"})
    for block in blocks.values():
        if text := block.pop("partial_json", None):
            block["input"] = text
            with suppress(*BAD_JSON, TypeError):
                block["input"] = msgspec.json.decode(text)
    return message | {"content": list(blocks.values())}
