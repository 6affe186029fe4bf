"""What the group `tools` makes of single replies: those of users' cases, and raw streams."""

import json

import pytest

from servegate._apis.asked import read_request
from servegate._apis.table import endpoint_named
from servegate._checks.outcomes import Wrong
from servegate._checks.tools.arguments import tool_arguments
from servegate._checks.tools.choice import tool_choice
from servegate._records.exchange import Exchange, ToolCall

FIELDS = {"n": {"type": "integer"}, "unit": {"enum": ["cm"]}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["n"]}
NAMED = {"type": "function", "function": {"name": "add"}}


def verdict(check, name, arguments, *, strict=False, finish="tool_calls", used=5, **body):
    function = {"name": "add", "parameters": SCHEMA, "strict": strict}
    body["tools"] = [{"type": "function", "function": function}]
    asked = read_request("/v1/chat/completions", "application/json", json.dumps(body).encode())
    calls = [ToolCall("c", name, arguments)] if name else []
    counts = {"max_tokens": 9, "output_tokens": used}
    reply = Exchange(phase="timed", ok=True, tool_calls=calls, finish_reason=finish, **counts)
    try:
        return check.every_reply(asked, reply)
    except Wrong as wrong:
        return wrong.code.replace("chat.", "").replace("unary.", "")


@pytest.mark.parametrize(
    ("name", "arguments", "settings", "expected"),
    [
        ("add", '{"n": 1}', {"strict": True}, True),
        ("add", '{"n": "1"}', {"strict": True}, "schema"),
        ("add", '{"n": 1, "unit": "\\n cm"}', {"strict": True}, "padded"),
        ("add", '{"n": 1, "unit": "\\n km"}', {"strict": True}, "schema"),
        ("add", '{"n": 1', {}, "not_json"),
        ("add", "[1]", {}, "not_json"),
        ("sub", "{}", {"tool_choice": "required"}, "unknown_tool"),
        ("sub", "{}", {"strict": True}, "unknown_tool"),
        # These two are the model's doing.
        ("add", '{"n": "1"}', {}, True),
        ("sub", "{}", {}, True),
        # These were cut short.
        ("add", '{"n": 1', {"finish": "length"}, False),
        ("add", '{"n": 1', {"stop": "}"}, False),
        ("add", '{"n": 1', {"used": 9}, False),
        (None, "", {"finish": "stop"}, False),
    ],
)
def test_arguments_fail_only_where_the_server_is_to_blame(name, arguments, settings, expected):
    assert verdict(tool_arguments, name, arguments, **settings) == expected


@pytest.mark.parametrize(
    ("name", "choice", "finish", "expected"),
    [
        ("add", NAMED, "stop", True),
        ("ad", NAMED, "length", True),
        (None, "required", "length", True),
        (None, "auto", "stop", False),
        (None, NAMED, "stop", "named.no_call"),
        ("sub", NAMED, "tool_calls", "named.other_tool"),
        (None, "required", "stop", "required.no_call"),
        ("add", "none", "tool_calls", "none.called"),
    ],
)
def test_every_reply_obeys_its_tool_choice(name, choice, finish, expected):
    assert verdict(tool_choice, name, "{}", tool_choice=choice, finish=finish) == expected


def response(**changes):
    item = {"type": "function_call", "call_id": "c", "name": "add", "arguments": '{"n":1}'}
    added, whole, done, final = (
        item | changes.get(key, {}) for key in ("added", "whole", "done", "final")
    )
    return [
        {"type": "response.created"},
        {"type": "response.output_item.added", "item": added},
        {"type": "response.function_call_arguments.delta", "delta": '{"n": 1}'},
        {"type": "response.function_call_arguments.done", "arguments": whole["arguments"]},
        {"type": "response.output_item.done", "item": done},
        {"type": "response.completed", "response": {"output": [final]}},
    ]


def two_open_calls():
    """With no places and no item ids, as llama.cpp streams them."""
    calls = [{"type": "function_call", "call_id": name, "name": name} for name in "ab"]
    done = [call | {"arguments": f'{{"n": {n}}}'} for n, call in enumerate(calls)]
    pieces = [{"item_id": call["call_id"], "delta": call["arguments"]} for call in done]
    return [
        {"type": "response.created"},
        *({"type": "response.output_item.added", "item": call} for call in calls),
        *({"type": "response.function_call_arguments.delta", **piece} for piece in pieces),
        *({"type": "response.output_item.done", "item": call} for call in done),
        {"type": "response.completed", "response": {"output": done}},
    ]


START = {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use"}}
PIECE = {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta"}}
STOP = {"type": "content_block_stop", "index": 0}


@pytest.mark.parametrize(
    ("api", "events", "expected"),
    [
        ("responses", response(), []),
        ("responses", two_open_calls(), []),
        (
            "responses",
            response(added={"type": "message"}),
            ["other_item", "other_item", "added_count"],
        ),
        ("responses", response(whole={"arguments": "{}"}), ["arguments_done"]),
        ("responses", response(done={"arguments": "{}"}), ["done_arguments"]),
        ("responses", response(final={"call_id": "d"}), ["final_id"]),
        ("responses", response(final={"name": "sub"}), ["final_calls"]),
        ("messages", [START, PIECE, STOP], []),
        ("messages", [START, PIECE], ["not_closed"]),
        ("messages", [START, STOP, PIECE], ["wrong_block"]),
        ("messages", [START, PIECE | {"index": 1}, STOP], ["wrong_block"]),
        ("messages", [START, STOP, START, STOP], ["index_reused"]),
    ],
)
def test_the_events_of_a_call_must_agree(api, events, expected):
    if api == "messages":
        ends = [{"type": "message_delta"}, {"type": "message_stop"}]
        events = [{"type": "message_start"}, *events, *ends]
    faults = endpoint_named(api).stream_rules([(event["type"], event) for event in events], True)
    assert [code for code, _ in faults] == expected
