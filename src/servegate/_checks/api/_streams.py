"""The order of events that each API promises. Each function yields a code and words for a fault."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any

from servegate._apis.values import read_list, read_object
from servegate._records.request import Api

Events = list[tuple[str, Any]]
Faults = Iterator[tuple[str, str]]


def in_any_choices(events: Events) -> Faults:
    """What holds of every stream of chat or completions, whatever was asked."""
    chunks = [chunk for _, chunk in events if isinstance(chunk, dict)]
    if len({str(chunk["id"]) for chunk in chunks if chunk.get("id")}) > 1:
        yield "several_ids", "its chunks have several ids"
    finishes: Counter[str] = Counter()
    for choice in (read_object(c) for chunk in chunks for c in read_list(chunk.get("choices"))):
        index, delta = str(choice.get("index")), read_object(choice.get("delta"))
        if finishes[index] and (
            choice.get("text") or delta.get("content") or delta.get("tool_calls")
        ):
            yield "after_finish", "output follows the finish reason"
        finishes[index] += bool(choice.get("finish_reason"))
    if any(count > 1 for count in finishes.values()):
        yield "several_finishes", "a choice finishes more than once"


def _choices(events: Events, wants_usage: bool) -> Faults:
    data = [event for _, event in events]
    if data[-1:] != ["[DONE]"]:
        yield "no_done", "it does not end with [DONE]"
    if "[DONE]" in data[:-1]:
        yield "early_done", "events follow [DONE]"
    chunks = [chunk for chunk in data if isinstance(chunk, dict)]
    counted = [place for place, chunk in enumerate(chunks) if chunk.get("usage")]
    if counted and not wants_usage:
        yield "usage_unasked", "it has usage, which was not asked for"
    if not wants_usage and any(not chunk.get("choices") for chunk in chunks[1:]):
        yield "no_choices", "a chunk has no choices, though usage was not asked for"
    if wants_usage and counted and counted != [len(chunks) - 1]:
        yield "usage_not_last", "usage is not in its last chunk alone"
    choices = [read_object(c) for chunk in chunks for c in read_list(chunk.get("choices"))]
    if choices and "delta" in choices[0]:
        roles = [read_object(choice.get("delta")).get("role") for choice in choices]
        if roles[0] != "assistant":
            yield "no_role", "its first delta does not have the role `assistant`"


def _named(events: Events) -> tuple[list[dict[str, Any]], list[tuple[str, str]]]:
    """The events that matter, and a fault if one's name is not its type."""
    kept = [(n, e) for n, e in events if isinstance(e, dict) and e.get("type") != "ping"]
    misnamed = any(name != event.get("type") for name, event in kept)
    fault = ("misnamed", "an event's name is not its type")
    if not any(name for name, _ in kept):
        fault = ("unnamed", "its events have no names")
    return [event for _, event in kept], [fault] * misnamed


def _responses(events: Events, wants_usage: bool) -> Faults:
    kept, faults = _named(events)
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

    def joined(kind: str, key: str) -> str:
        return "".join(str(e.get(key)) for k, e in zip(kinds, kept, strict=True) if k == kind)

    text = joined("output_text.delta", "delta").strip()
    if joined("output_text.done", "text").strip() != text:
        yield "done_text", "output_text.done does not have the text of the deltas"
    items = map(read_object, read_list(responses[-1].get("output")) if responses else [])
    parts = (p for i in items if i.get("type") == "message" for p in read_list(i.get("content")))
    if "".join(str(read_object(part).get("text")) for part in parts).strip() != text:
        yield "final_text", "the last event does not have the text of the deltas"


def _messages(events: Events, wants_usage: bool) -> Faults:
    kept, faults = _named(events)
    yield from faults
    kinds = [event.get("type") for event in kept]
    if kinds[0] != "message_start" or kinds.count("message_start") > 1:
        yield "no_start", "it does not begin with exactly one message_start"
    if kinds[-2:] != ["message_delta", "message_stop"] or kinds.count("message_stop") > 1:
        yield "no_end", "it does not end with message_delta and one message_stop"
    started, unstopped = 0, set()
    for kind, event in zip(kinds, kept, strict=True):
        index = str(event.get("index"))
        if kind == "content_block_start":
            if index != str(started):
                yield "block_index", "its blocks are not numbered from 0"
            started += 1
            unstopped.add(index)
        elif kind in ("content_block_delta", "content_block_stop"):
            if index not in unstopped:
                yield "outside_block", f"a {kind} is for a block that is not open"
            if kind == "content_block_stop":
                unstopped.discard(index)
    if unstopped:
        yield "open_block", "a block is never stopped"


IN_PLAIN_TEXT: Mapping[Api, Callable[[Events, bool], Faults]] = {
    "chat": _choices,
    "completion": _choices,
    "responses": _responses,
    "messages": _messages,
}
