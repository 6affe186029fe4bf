"""Credentials in recorded requests are sent, and are never stored or shown."""

import json
from pathlib import Path

import pytest

from servegate._system import secrets
from servegate._system.request_keys import remember_request, stored_body, stored_path
from servegate._system.store import read_exchanges
from support.cli import servegate
from support.mock_server import MockServer
from support.plans import write_plan
from support.recordings import batch, chat, write

KEY = "zq-7c1f90ab34de56"
PATH = "/v1/chat/completions"


@pytest.fixture(autouse=True)
def forgetful(monkeypatch):
    monkeypatch.setattr(secrets, "_recorded", {})


def stored(fields):
    body = json.dumps(fields).encode()
    remember_request(PATH, body)
    return body, stored_body(body)


def call(arguments):
    function = {"name": "login", "arguments": json.dumps(arguments)}
    return {"messages": [{"role": "assistant", "tool_calls": [{"function": function}]}]}


@pytest.mark.parametrize(
    "fields",
    [
        {"api_key": KEY},
        {"apiKeys": [KEY]},
        {"extra_headers": {"Authorization": f"Bearer {KEY}"}},
        {"headers": [{"name": "x-api-key", "value": KEY}]},
        {"headers": [["Ocp-Apim-Subscription-Key", KEY]]},
        {"headers": [f"Authorization: Bearer {KEY}"]},
        {"metadata": {"a": [{"properties": {"client_secret": KEY}}]}},
        {"metadata": json.dumps({"token": KEY})},
        {"credentials": {"type": "basic", "login": KEY}},
        {"user": f"sk-{KEY}"},
        {"api_base": f"https://me:{KEY}@example.test/v1"},
        {"tools": [{"type": "mcp", "authorization": KEY}]},
        {"input": [{"image_url": f"https://example.test/a.png?v=1&sig={KEY}"}]},
        call({"password": KEY}),
    ],
)
def test_a_credential_is_hidden_at_any_depth(fields):
    _, kept = stored(fields)
    assert KEY.encode() not in kept
    assert json.loads(kept).keys() == fields.keys()
    assert KEY not in secrets.redact(f"bad request: {fields}")


@pytest.mark.parametrize("word", ["abc", "string"])
def test_a_short_credential_is_hidden_only_in_its_own_place(word):
    _, kept = stored({"api_key": word, "prompt": f"a {word}"})
    assert json.loads(kept) == {"api_key": "[hidden]", "prompt": f"a {word}"}
    assert secrets.redact(f"{word} {{'api_key': '{word}'}}") == f"{word} {{'api_key': '[hidden]'}}"


def test_a_credential_that_is_spelled_with_escapes_is_hidden():
    body = rb'{"prompt": "a", "api_key": "zq\u002d7c1f90ab"}'
    remember_request(PATH, body)
    assert json.loads(stored_body(body)) == {"prompt": "a", "api_key": "[hidden]"}


def test_other_fields_keep_their_bytes():
    field = {"type": "string", "description": "The key of the account", "enum": ["primary-1"]}
    schema = {"properties": {"api_key": field, "password": field}, "required": ["api_key"]}
    fields = call({"key": "user_name", "token": "greeting word"}) | {
        "max_tokens": 1234567,
        "prompt_cache_key": "tenant-12345678",
        "chat_template_kwargs": {"eos_token": "</s>", "pad_token": "endoftext"},
        "tools": [{"function": {"name": "login", "parameters": schema}}],
        "response_format": {"json_schema": {"schema": schema}},
        "input": [{"type": "thinking", "signature": "EqQBCkYIARgCIkD1"}],
        "api_key": KEY,
    }
    body, kept = stored(fields)
    assert kept == body.replace(KEY.encode(), b"[hidden]")


def test_a_key_for_each_line():
    keys = [f"zq-key-{number:08}" for number in range(300)]
    for key in keys:
        stored({"api_key": key})
    assert secrets.redact(" ".join(keys)) == " ".join(["[hidden]"] * 300)


def test_a_url_keeps_its_settings():
    query = "?api-version=2024-02-15-preview&key={}&code={}&beta=true"
    assert stored_path(PATH + query.format("abc", KEY)) == PATH + query.format(*["[hidden]"] * 2)


def test_a_url_that_is_refused_is_not_repeated(workdir):
    file = write(workdir / "a.jsonl", batch(chat("a"), f"/v1/other?key={KEY}"))
    result = servegate("run", "--url", "http://127.0.0.1:1", "--recorded", file)
    assert (result.exit_code, KEY in result.output) == (2, False)


def repeat(seen):
    return 400, {"error": f"{seen.path} {seen.body}"}


def test_keys_are_sent_and_not_kept_and_replay_finds_them_again(workdir):
    url = f"{PATH}?key={KEY}-url"
    lines = [chat("a"), batch(chat("b", api_key=KEY, model="other"), url)]
    write(workdir / "a.jsonl", *lines)

    with MockServer(routes={url: repeat}) as server:
        case = {"name": "mine", "recorded": "a.jsonl", "keep_text": True}
        write_plan(workdir, {"s": {"url": server.url, "model": "mock"}}, [case])
        results = [
            servegate("run", "--out", "run"),
            servegate("baseline", "accept", "run", "-o", "baseline.json"),
            servegate("diff", *["--url", server.url] * 2, "--no-timing", "--out", "diff"),
        ]
        assert [result.exit_code for result in results] == [0, 0, 0], results[-1].output
        [saved] = [one for one in read_exchanges(Path("run")) if one.index == 1]
        secrets._recorded.clear()
        replay = ["replay", "run", saved.id, "--url", server.url]
        results += [servegate(*replay), servegate(*replay, "--recorded", "a.jsonl")]
        write(workdir / "a.jsonl", chat("a"), chat("c"))
        assert servegate(*replay, "--recorded", "a.jsonl").exit_code == 2
    *_, first, hidden, again = [seen for seen in server.everything if "?" in seen.path]
    assert (first.path, first.json["api_key"]) == (url, KEY)
    assert (hidden.path, hidden.json["api_key"]) == (f"{PATH}?key=[hidden]", "[hidden]")
    assert (again.path, again.body) == (first.path, first.body)
    assert not [result.output for result in results if KEY in result.output]
    files = [path for path in workdir.rglob("*") if path.is_file()]
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []
