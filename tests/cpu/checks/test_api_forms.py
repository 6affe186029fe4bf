"""The group `api`'s reading of Responses, Messages and the schemas, and its judges of a script."""

import copy

import pytest
from anthropic import types as anthropic
from openai import types as openai
from openai.types import chat, responses
from pydantic import TypeAdapter, ValidationError

from servegate._checks.api.budgets import _cut_script
from servegate._checks.api.samples import Samples
from servegate._checks.api.text import _rest_stays
from servegate._checks.outcomes import Wrong
from servegate._records.exchange import Exchange
from servegate.extend import endpoint_named, violations
from support import api_samples as samples


def without_one_field(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        if isinstance(value, dict):
            yield {k: v for k, v in value.items() if k != key}
        for inner in without_one_field(value[key]):
            changed = copy.copy(value)
            changed[key] = inner
            yield changed


@pytest.mark.parametrize(
    ("form", "kind", "documents"),
    [
        (endpoint_named("chat").reply_schema, chat.ChatCompletion, [samples.CHAT]),
        (endpoint_named("chat").event_schema, chat.ChatCompletionChunk, samples.CHAT_EVENTS),
        (endpoint_named("responses").reply_schema, responses.Response, [samples.RESPONSE]),
        (
            endpoint_named("responses").event_schema,
            responses.ResponseStreamEvent,
            samples.RESPONSE_EVENTS,
        ),
        (endpoint_named("messages").reply_schema, anthropic.Message, [samples.MESSAGE]),
        (
            endpoint_named("messages").event_schema,
            anthropic.RawMessageStreamEvent,
            samples.MESSAGE_EVENTS,
        ),
        (
            endpoint_named("embedding").reply_schema,
            openai.CreateEmbeddingResponse,
            [samples.EMBEDDINGS],
        ),
    ],
    ids=range(7),
)
def test_we_require_nothing_that_the_official_client_does_not(form, kind, documents):
    adapter = TypeAdapter(kind)
    assert [misfit for document in documents for misfit in violations(form, document)] == []
    refused = [
        d for whole in documents for d in without_one_field(whole) if any(violations(form, d))
    ]
    assert refused
    for document in refused:
        with pytest.raises(ValidationError):
            adapter.validate_python(document)


def _response(kind, **fields):
    return {"type": f"response.{kind}", **fields}


OUTPUT = [{"type": "message", "content": [{"text": "Hi"}]}]
STREAMS = {
    "responses": [
        _response("created", response={"id": "r"}),
        _response("output_item.added", item={"type": "message"}),
        _response("content_part.added"),
        _response("output_text.delta", delta="Hi"),
        _response("output_text.done", text="Hi"),
        _response("content_part.done"),
        _response("output_item.done"),
        _response("completed", response={"id": "r", "output": OUTPUT}),
    ],
    "messages": [
        {"type": "message_start"},
        {"type": "content_block_start", "index": 0},
        {"type": "content_block_delta", "index": 0},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta"},
        {"type": "message_stop"},
    ],
}


@pytest.mark.parametrize(
    ("api", "lost", "codes"),
    [
        ("responses", None, set()),
        ("responses", 0, {"no_start"}),
        ("responses", 1, {"outside_item", "open_output_item"}),
        ("responses", 2, {"outside_part", "open_content_part"}),
        ("responses", 3, {"done_text", "final_text"}),
        ("responses", 6, {"open_output_item"}),
        ("responses", 7, {"no_end", "final_text"}),
        ("messages", None, set()),
        ("messages", 0, {"no_start"}),
        ("messages", 1, {"outside_block"}),
        ("messages", 3, {"open_block"}),
        ("messages", 5, {"no_end"}),
    ],
)
def test_a_lost_event_is_named(api, lost, codes):
    events = [(e["type"], e) for place, e in enumerate(STREAMS[api]) if place != lost]
    assert {code for code, _ in endpoint_named(api).stream_rules(events, True)} == codes


@pytest.mark.parametrize(
    ("text", "count", "code"),
    [("", 6, "text"), ("𓅱 to", 6, "text"), ("𓅱 so", 5, "count"), ("\ufffd so", 6, "text")],
)
def test_a_wrong_cut_of_the_script_fails(text, count, code):
    reply = Exchange(phase="probe", ok=True, text=text, output_tokens=count, finish_reason="length")
    samples = Samples("chat", None, None, None, None, comparable=True, least_budget=1)
    with pytest.raises(Wrong) as wrong:
        _cut_script(samples, 6, 13, reply)
    assert wrong.value.code == code


def test_text_lost_after_a_stray_byte_fails():
    with pytest.raises(Wrong):
        _rest_stays(Exchange(phase="probe", ok=True, text="\ufffd"))
