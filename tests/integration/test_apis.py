"""Each API's module against a real llama.cpp."""

import json

import pytest

from servegate._apis.asked import read_events
from servegate._records.exchange import ToolCall
from servegate._records.request import Message, Request, Tool
from servegate._traffic.client.client import Client
from support.loads import ask, target

QUESTION = "What is the capital of France?"


@pytest.fixture
def client(llama):
    return Client(target(llama.url, model=llama.model))


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_each_api_gives_the_same_answer_and_counts(client, api, stream):
    reply = client.send(ask(QUESTION, api=api, stream=stream, max_tokens=12, stop=(" is",)))
    assert (reply.error, reply.text, reply.finish_reason) == (None, "The capital of France", "stop")
    assert (reply.prompt_tokens, reply.output_tokens) == (37, 5)
    assert bool(read_events(reply.raw_reply)) == stream


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_tool_turns_are_accepted(client, api):
    turns = (
        Message("user", ("What time is it?",)),
        Message("assistant", (), (ToolCall("c1", "now", "{}"),)),
        Message("tool", ("noon",), tool_call_id="c1"),
    )
    request = Request(messages=turns, max_tokens=2, api=api, tools=(Tool("now"),), allow_empty=True)
    assert client.send(request).error is None


@pytest.mark.parametrize("stream", [True, False])
def test_two_choices_fit_a_schema_and_their_tokens_spell_their_text(client, stream):
    schema = {"enum": ["Paris"]}
    options = {"n": 2, "schema": schema, "top_logprobs": 1, "max_tokens": 24}
    reply = client.send(ask(QUESTION, stream=stream, **options))
    assert (reply.error, reply.n) == (None, 2)
    assert [json.loads(choice.text) for choice in reply.choices] == ["Paris"] * 2
    assert b"Paris" in b"".join(token.bytes for token in reply.choices[1].logprobs)
