"""What each API's published schema requires of a plain text reply, and how to check a document.

A form is a type, a set of the allowed values, a list of one form, or a mapping from keys to forms.
A key that ends in `?` may be absent or null. A `Tagged` form is chosen by the value of `type`, and
one that it does not list is let through. Fields that the makers made required only lately, such as
the details of usage and the logprobs of a text event, are left out.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from servegate._records.request import Api

Form = Any


class Tagged(dict[str, Form]):
    """The value of `type` -> the form."""


_USAGE = {"prompt_tokens": int, "completion_tokens": int, "total_tokens": int}
_ENDS = {"stop", "length", "content_filter"}
_CHAT_ENDS = _ENDS | {"tool_calls", "function_call"}


def _with_choices(kind: str, choice: Form) -> Form:
    head = {"id": str, "object": {kind}, "created": int, "model": str}
    return head | {"choices": [{"index": int} | choice], "usage?": _USAGE}


_PART = Tagged(output_text={"text": str, "annotations": list})
_ITEM = Tagged(
    message={
        "id": str,
        "role": {"assistant"},
        "status": {"in_progress", "completed", "incomplete"},
        "content": [_PART],
    }
)
_RESPONSE = {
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
_RESPONSE_EVENTS: dict[str, Form] = {
    **{
        name: {"response": _RESPONSE}
        for name in ("created", "in_progress", "completed", "incomplete")
    },
    "output_item.added": _IN_ITEM,
    "output_item.done": _IN_ITEM,
    "content_part.added": _IN_PART | {"part": _PART},
    "content_part.done": _IN_PART | {"part": _PART},
    "output_text.delta": _IN_PART | {"delta": str},
    "output_text.done": _IN_PART | {"text": str},
}
_BLOCK = Tagged(text={"text": str})
_MESSAGE = {
    "id": str,
    "type": {"message"},
    "role": {"assistant"},
    "model": str,
    "content": [_BLOCK],
    "usage": {"input_tokens": int, "output_tokens": int},
}

UNARY: Mapping[Api, Form] = {
    "chat": _with_choices(
        "chat.completion",
        {"finish_reason": _CHAT_ENDS, "message": {"role": {"assistant"}, "content?": str}},
    ),
    "completion": _with_choices("text_completion", {"finish_reason": _ENDS, "text": str}),
    "responses": _RESPONSE,
    "messages": _MESSAGE,
    "embedding": {
        "object": {"list"},
        "model": str,
        "data": [{"object": {"embedding"}, "index": int, "embedding": list}],
        "usage": {"prompt_tokens": int, "total_tokens": int},
    },
}
STREAMED: Mapping[Api, Form] = {
    "chat": _with_choices(
        "chat.completion.chunk", {"finish_reason?": _CHAT_ENDS, "delta": {"content?": str}}
    ),
    "completion": _with_choices("text_completion", {"finish_reason?": _ENDS, "text": str}),
    "responses": Tagged(
        {f"response.{k}": {"sequence_number": int} | v for k, v in _RESPONSE_EVENTS.items()}
    ),
    "messages": Tagged(
        message_start={"message": _MESSAGE},
        content_block_start={"index": int, "content_block": _BLOCK},
        content_block_delta={"index": int, "delta": Tagged(text_delta={"text": str})},
        content_block_stop={"index": int},
        message_delta={"delta": dict, "usage": {"output_tokens": int}},
    ),
}


def misfits(form: Form, value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Each field of `value` that is `missing` or `wrong`, with its dotted path."""
    if isinstance(form, dict) and isinstance(value, dict):
        if isinstance(form, Tagged):
            form = {"type": str} | form.get(str(value.get("type")), {})
        for key, inner in form.items():
            name = key.removesuffix("?")
            if value.get(name) is not None:
                yield from misfits(inner, value[name], (*path, name))
            elif name == key:
                yield "missing", ".".join((*path, name))
    elif isinstance(form, list) and isinstance(value, list):
        for item in value:
            yield from misfits(form[0], item, path)
    elif not _fits(form, value):
        yield "wrong", ".".join(path) or "document"


def _fits(form: Form, value: Any) -> bool:
    if isinstance(form, set):
        return isinstance(value, str) and value in form
    if isinstance(form, dict | list):
        return False
    return isinstance(value, form) and isinstance(value, bool) == (form is bool)
