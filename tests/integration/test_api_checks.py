"""The group `api` on a real llama.cpp, and our reading of its replies against the makers'."""

import json

import pytest
import yaml
from anthropic import types as anthropic
from openai import types as openai
from openai.types import chat, responses
from pydantic import TypeAdapter, ValidationError

from servegate._apis.asked import read_events
from servegate._engines.defects import defects_of
from servegate._engines.table import ENGINES
from servegate.extend import endpoint_named, violations
from support.builds import llama_server
from support.cli import findings, servegate
from support.embedder import embedder_file
from support.inspecting import inspect

OFFICIAL = {
    "chat": (chat.ChatCompletion, chat.ChatCompletionChunk),
    # The type of a streamed completion demands a finish reason in each chunk, which none has.
    "completion": (openai.Completion, None),
    "responses": (responses.Response, responses.ResponseStreamEvent),
    "messages": (anthropic.Message, anthropic.RawMessageStreamEvent),
}


@pytest.fixture(scope="module")
def judged(llama_parrot):
    return inspect(llama_parrot.url, only=["api"], parrot=True, allow_harm=True)


def test_the_parrot_shows_exactly_the_known_defects(judged):
    assert judged.failed == {}
    checks = {f.check for f in judged.findings}
    entries = {d.code for d in defects_of(ENGINES["llama.cpp"]) if "embedding" not in d.code}
    known = {f.code for f in judged.findings if f.verdict == "known"}
    assert known == {code for code in entries if code.partition(".")[0] in checks}
    assert {"every_cut", "apis_agree", "carry_over"} <= checks
    assert "n/a" not in {f.verdict for f in judged.findings}


@pytest.mark.parametrize("api", OFFICIAL)
def test_the_official_clients_accept_the_replies_that_we_accept(judged, api):
    replies = [r for r in judged.exchanges.values() if r.ok and r.api == api][:20]
    assert replies
    for reply in replies:
        events = [event for _, event in read_events(reply.raw_reply) if event != "[DONE]"]
        if kind := OFFICIAL[api][bool(events)]:
            for document in events or [json.loads(reply.raw_reply)]:
                endpoint = endpoint_named(api)
                schema = endpoint.event_schema if events else endpoint.reply_schema
                ours = [*violations(schema, document)]
                assert _fits(kind, document) == (not ours), (ours, document)


def _fits(kind, document):
    try:
        TypeAdapter(kind).validate_python(document)
    except ValidationError:
        return False
    return True


def test_a_server_that_only_embeds_starts_and_is_judged(tmp_path):
    server = {"engine": "llama.cpp", "model": str(embedder_file()), "modalities": ["embedding"]}
    server |= {"source": {"binary": str(llama_server(9222))}}
    server |= {"args": ["--embeddings", "--threads", "1"]}
    plan, out = tmp_path / "servegate.yaml", tmp_path / "out"
    plan.write_text(yaml.safe_dump({"servers": {"embedder": server}, "checks": ["all"]}))
    done = servegate("run", plan, "--out", out)
    assert done.exit_code == 0, done.output
    of_any_server = (d for d in defects_of(ENGINES["llama.cpp"]) if d.setting is None)
    entries = {d.code for d in of_any_server if "embedding" in d.code}
    # Only a parrot gets the generated requests that are wrong.
    entries = {code for code in entries if not code.startswith("generated_")}
    assert {f["code"] for f in findings(out, "known")} == entries
