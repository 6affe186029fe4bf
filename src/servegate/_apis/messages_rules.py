"""What a reply of the Messages API must hold, and the rules of its streams."""

from typing import Any

from servegate._apis.rules import Events, Faults, Tagged, typed_events
from servegate._apis.values import read_object

_CALL, _PIECE = "tool_use", "input_json_delta"
# The type of a delta -> those of the blocks that a client adds it to.
_BLOCKS_OF = {
    "text_delta": ["text"],
    "thinking_delta": ["thinking"],
    "signature_delta": ["thinking"],
    _PIECE: [_CALL, "server_tool_use"],
}


def stream_rules(events: Events, wants_usage: bool) -> Faults:
    kept, faults = typed_events(events)
    yield from faults
    kinds = [event.get("type") for event in kept]
    if kinds[0] != "message_start" or kinds.count("message_start") > 1:
        yield "no_start", "it does not begin with exactly one message_start"
    if kinds[-2:] != ["message_delta", "message_stop"] or kinds.count("message_stop") > 1:
        yield "no_end", "it does not end with message_delta and one message_stop"
    yield from _block_rules(kept)


def _block_rules(events: list[dict[str, Any]]) -> Faults:
    """A client builds each block up from the events that name its index."""
    started: list[str] = []
    unstopped: dict[str, object] = {}
    for event in events:
        kind, index = event.get("type"), str(event.get("index"))
        if kind == "content_block_start":
            unstopped[index] = read_object(event.get("content_block")).get("type")
            if index in started and unstopped[index] == _CALL:
                yield "index_reused", f"two blocks have the index {index}"
            elif index != str(len(started)):
                yield "block_index", "its blocks are not numbered from 0"
            started.append(index)
        elif kind in ("content_block_delta", "content_block_stop"):
            block, delta = unstopped.get(index), str(read_object(event.get("delta")).get("type"))
            fits = block in _BLOCKS_OF.get(delta, [block])
            if not fits and (block == _CALL or delta == _PIECE):
                yield "wrong_block", f"a piece of the type {delta} goes to the wrong block"
            elif index not in unstopped:
                yield "outside_block", f"a {kind} is for a block that is not open"
            elif not fits:
                yield "other_block", f"a {delta} is for a block of another type"
            elif kind == "content_block_stop":
                del unstopped[index]
    if _CALL in unstopped.values():
        yield "not_closed", "a call's block has no `content_block_stop`"
    elif unstopped:
        yield "open_block", "a block is never stopped"


_BLOCK = Tagged(text={"text": str})
MESSAGE = {
    "id": str,
    "type": {"message"},
    "role": {"assistant"},
    "model": str,
    "content": [_BLOCK],
    "usage": {"input_tokens": int, "output_tokens": int},
}
EVENT = Tagged(
    message_start={"message": MESSAGE},
    content_block_start={"index": int, "content_block": _BLOCK},
    content_block_delta={"index": int, "delta": Tagged(text_delta={"text": str})},
    content_block_stop={"index": int},
    message_delta={"delta": dict, "usage": {"output_tokens": int}},
)
