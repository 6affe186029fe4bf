"""Our requests, and the replies that our tests read, fit the types of the makers' own clients."""

import json
from collections.abc import Iterator

import pytest
from anthropic import types as anthropic
from anthropic.types.message_create_params import MessageCreateParams
from openai import types as openai
from openai.types import chat, responses
from pydantic import TypeAdapter

from servegate._apis.apis import encode
from servegate._apis.table import BUILT_IN
from servegate._records.request import Dialect, Named, Request
from support import api_samples as samples

PARAMS = {
    "chat": chat.CompletionCreateParams,
    "completion": openai.CompletionCreateParams,
    "embedding": openai.EmbeddingCreateParams,
    "responses": responses.ResponseCreateParams,
    "messages": MessageCreateParams,
}
# Fields that engines take and those clients do not list.
ADDITIONS = {
    "completion": {"response_format"},
    "responses": {"seed", "stop"},
    "messages": {"temperature", "top_p"},
}


def walked(value):
    """pydantic checks a list only as it is read."""
    if isinstance(value, dict):
        return {key: walked(item) for key, item in value.items()}
    return [walked(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize("api", PARAMS)
def test_requests_have_the_official_form(api):
    adapter = TypeAdapter(PARAMS[api])
    turns = samples.TURNS if BUILT_IN[api].accepts("tools") else samples.TURNS[:1]
    for number, choice in enumerate(["auto", "none", "required", Named("add")]):
        options = {"top_p": 0.5, "seed": 1, "n": 2, "stop": ("a",), "tools": (samples.TOOL,)}
        options |= {"json_mode": True} if number else {"schema": samples.TOOL.parameters}
        options = {
            k: v for k, v in (options | {"tool_choice": choice}).items() if BUILT_IN[api].accepts(k)
        }
        request = Request(
            messages=turns, max_tokens=4, api=api, stream=number > 1, top_logprobs=2, **options
        )
        sent = json.loads(encode(request, "m", Dialect()).body)
        official = {name: sent[name] for name in sent.keys() - ADDITIONS.get(api, set())}
        # A field that the type does not know is dropped, at any depth.
        assert walked(adapter.validate_python(sent)) == official


@pytest.mark.parametrize(
    ("kind", "documents"),
    [
        (chat.ChatCompletion, [samples.CHAT]),
        (chat.ChatCompletionChunk, samples.CHAT_EVENTS),
        (responses.Response, [samples.RESPONSE]),
        (responses.ResponseStreamEvent, samples.RESPONSE_EVENTS),
        (anthropic.Message, [samples.MESSAGE]),
        (anthropic.RawMessageStreamEvent, samples.MESSAGE_EVENTS),
        (openai.CreateEmbeddingResponse, [samples.EMBEDDINGS]),
    ],
)
def test_sample_replies_have_the_official_form(kind, documents):
    adapter = TypeAdapter(kind)
    for document in documents:
        assert adapter.validate_python(document).to_dict() == document
