"""One answer in each API's words: a thought, some text and two tool calls.

tests/cpu/wire/test_official_types.py holds them to the types of the makers' own clients.
"""

from servegate._records.exchange import ToolCall
from servegate._records.request import Media, Message, Tool
from support.wire_properties import data

CALLS = [ToolCall("c1", "add", '{"a":"é"}', 0), ToolCall("c2", "now", "{}", 1)]
TOOL = Tool("add", "Adds", {"type": "object", "properties": {"a": {"type": "string"}}})
TURNS = (
    Message("system", ("Be brief",)),
    Message("user", (Media("image", "image/png", b"PNG"), "Add")),
    Message("assistant", (), tuple(CALLS)),
    Message("tool", ("3",), tool_call_id="c1"),
    Message("tool", ("noon",), tool_call_id="c2"),
)


def named(events):
    return [b"event: %b\n%b" % (event["type"].encode(), data(event)) for event in events]


def _chat(kind, choice):
    head = {"id": "x", "object": kind, "created": 1, "model": "m"}
    return head | {"choices": [{"index": 0, "finish_reason": None, **choice}]}


def _chunk(**delta):
    return _chat("chat.completion.chunk", {"delta": delta})


def _function(call, arguments):
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


_CHAT_USAGE = {
    "prompt_tokens": 10,
    "completion_tokens": 5,
    "total_tokens": 15,
    "prompt_tokens_details": {"cached_tokens": 4},
}
_TURN = {
    "role": "assistant",
    "reasoning": "hm",
    "content": "héllo you",
    "tool_calls": [_function(call, call.arguments) for call in CALLS],
}
CHAT = _chat("chat.completion", {"message": _TURN, "finish_reason": "tool_calls"})
CHAT["usage"] = _CHAT_USAGE
CHAT_EVENTS = [
    _chunk(role="assistant", reasoning="hm"),
    _chunk(content="héllo"),
    _chunk(content=" you"),
    _chunk(tool_calls=[{"index": 0, **_function(CALLS[0], "")}]),
    _chunk(tool_calls=[{"index": 0, "function": {"arguments": '{"a":'}}]),
    _chunk(tool_calls=[{"index": 1, **_function(CALLS[1], "{}")}]),
    _chunk(tool_calls=[{"index": 0, "function": {"arguments": '"é"}'}}]),
    _chat("chat.completion.chunk", {"delta": {}, "finish_reason": "tool_calls"}),
    _chunk() | {"choices": [], "usage": _CHAT_USAGE},
]


def _item(call, arguments):
    ids = {"id": f"item_{call.id}", "call_id": call.id}
    return {"type": "function_call", **ids, "name": call.name, "arguments": arguments}


_THOUGHT = {"type": "reasoning_text", "text": "hm"}
_TEXT = {"type": "output_text", "text": "héllo you", "annotations": []}
RESPONSE = {
    "id": "x",
    "object": "response",
    "created_at": 1,
    "model": "m",
    "status": "completed",
    "error": None,
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "output": [
        {"type": "reasoning", "id": "r", "summary": [], "content": [_THOUGHT]},
        {"type": "message", "id": "t", "role": "assistant", "status": "completed"}
        | {"content": [_TEXT]},
        *(_item(call, call.arguments) for call in CALLS),
    ],
    "usage": {
        "input_tokens": 10,
        "output_tokens": 5,
        "total_tokens": 15,
        "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 1},
    },
}


def _event(kind, **fields):
    return {"type": f"response.{kind}", "sequence_number": 0, **fields}


_IN_TEXT = {"item_id": "t", "output_index": 1, "content_index": 0, "logprobs": []}
RESPONSE_EVENTS = [
    _event("created", response=RESPONSE | {"status": "in_progress", "output": [], "usage": None}),
    _event("reasoning_text.delta", delta="hm", item_id="r", output_index=0, content_index=0),
    _event("output_text.delta", delta="héllo", **_IN_TEXT),
    _event("output_text.delta", delta=" you", **_IN_TEXT),
    _event("output_text.done", text="héllo you", **_IN_TEXT),
    _event("output_item.added", item=_item(CALLS[0], ""), output_index=2),
    _event("function_call_arguments.delta", delta='{"a":', item_id="item_c1", output_index=2),
    _event("output_item.added", item=_item(CALLS[1], ""), output_index=3),
    _event("function_call_arguments.delta", delta='"é"}', item_id="item_c1", output_index=2),
    _event("output_item.done", item=_item(CALLS[0], CALLS[0].arguments), output_index=2),
    _event("output_item.done", item=_item(CALLS[1], "{}"), output_index=3),
    _event("completed", response=RESPONSE),
]


def _use(call, arguments):
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _start(index, block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def _delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **fields}}


_INPUT = {"input_tokens": 5, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 1}
MESSAGE = {
    "id": "x",
    "type": "message",
    "role": "assistant",
    "model": "m",
    "content": [
        {"type": "thinking", "thinking": "hm", "signature": ""},
        {"type": "text", "text": "héllo you"},
        _use(CALLS[0], {"a": "é"}),
        _use(CALLS[1], {}),
    ],
    "stop_reason": "tool_use",
    "usage": _INPUT | {"output_tokens": 5},
}
_BEGUN = {"content": [], "stop_reason": None, "usage": _INPUT | {"output_tokens": 1}}
MESSAGE_EVENTS = [
    {"type": "message_start", "message": MESSAGE | _BEGUN},
    _start(0, {"type": "thinking", "thinking": "", "signature": ""}),
    _delta(0, "thinking_delta", thinking="hm"),
    _delta(0, "signature_delta", signature="s"),
    {"type": "content_block_stop", "index": 0},
    _start(1, {"type": "text", "text": ""}),
    _delta(1, "text_delta", text="héllo"),
    _delta(1, "text_delta", text=" you"),
    _start(2, _use(CALLS[0], {})),
    _delta(2, "input_json_delta", partial_json='{"a":'),
    _delta(2, "input_json_delta", partial_json='"é"}'),
    _start(3, _use(CALLS[1], {})),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}},
    {"type": "message_stop"},
]

EMBEDDINGS = {
    "object": "list",
    "model": "m",
    "data": [
        {"object": "embedding", "index": 1, "embedding": [0.25, 2]},
        {"object": "embedding", "index": 0, "embedding": [0.5, -1.0]},
    ],
    "usage": {"prompt_tokens": 3, "total_tokens": 3},
}

UNARY = {"chat": CHAT, "responses": RESPONSE, "messages": MESSAGE}
STREAMS = {
    "chat": [*map(data, CHAT_EVENTS), b"data: [DONE]\n\n"],
    "responses": named(RESPONSE_EVENTS),
    "messages": named(MESSAGE_EVENTS),
}
