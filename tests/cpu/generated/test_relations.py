"""Generated requests against one server, with no base."""

import json

import pytest

from support.cli import findings, read_run, servegate
from support.plans import write_plan
from support.schema_server import CHAT, FIELDS, SchemaServer


def run(workdir, server, *flags, **keys):
    keys = {"url": server.url, "engine": "openai", "parrot": True, "allow_harm": True} | keys
    write_plan(workdir, {"p": keys}, [], probes=True)
    return servegate("run", "--checks", "generated", "--out", "out", *flags)


def codes():
    return {found["code"] for found in findings("out", "fail")}


def test_a_healthy_server_passes_and_is_told_what_was_reached(workdir):
    with SchemaServer("unsteady") as server:
        result = run(workdir, server)
    assert result.exit_code == 0, result.output
    passed = {found["check"] for found in findings("out", "pass")}
    assert sum(name.startswith("generated_") for name in passed) == 6
    assert "2 of 4 routes" in result.output
    sent = {name for path, body in server.seen if path == CHAT for name in body}
    assert sent >= FIELDS.keys() - {"webhook"}


@pytest.mark.parametrize(
    ("bug", "code"),
    [
        ("crash", "generated_errors.chat.options"),
        ("untyped", "generated_types.chat.shout"),
        ("untyped_event", "generated_types.chat.stop"),
        ("stream", "generated_streams.chat.stop"),
        ("no_null", "generated_defaults.chat.shout"),
        ("total", "generated_counts.chat.max_tokens"),
        ("count", "generated_counts.tokenize_chat.text_scene"),
    ],
)
def test_each_fault_is_one_finding_with_its_smallest_request(workdir, bug, code):
    with SchemaServer(bug) as server:
        assert run(workdir, server).exit_code == 1
        (found,) = findings("out", "fail")
        assert found["code"] == code
        saved = map(json.loads, (workdir / "out/requests.jsonl").read_text().splitlines())
        assert any(one["id"] == found["request_id"] and one["body"] for one in saved)
        assert servegate("accept", "out", "--reason", "known").exit_code == 0
        assert run(workdir, server).exit_code == 0


def test_a_reply_that_only_a_batch_spoils(workdir):
    with SchemaServer("batch") as server:
        assert run(workdir, server, "--checks", "generated_repeats").exit_code == 1
    assert any(code.startswith("generated_repeats.chat.") for code in codes())


def test_failures_that_do_not_repeat_are_not_hidden_by_asking_again(workdir):
    with SchemaServer("flaky") as server:
        assert run(workdir, server).exit_code == 1
    assert "generated_errors.sometimes" in codes()


def test_a_request_that_hangs(workdir):
    with SchemaServer("hangs") as server:
        assert run(workdir, server, "--timeout", "0.5").exit_code == 1
    (found,) = findings("out", "fail")
    assert (found["code"], found["symptom"]) == (
        "generated_errors.chat.options",
        "no reply in time",
    )


@pytest.mark.parametrize("harm", [False, True])
def test_nothing_reconfigures_the_server_or_makes_it_open_anything(workdir, monkeypatch, harm):
    monkeypatch.setenv("SERVEGATE_CACHE", str(workdir / "cache"))
    with SchemaServer("crash") as server:
        result = run(workdir, server, "--seconds", "1", allow_harm=harm)
    assert result.exit_code == harm
    posted = [(path, body) for path, body in server.seen if isinstance(body, dict)]
    assert not any("lora" in path or "reset" in path for path, _ in server.seen)
    assert {body.get("model") for _, body in posted} <= {"p", None}
    assert {body.get(name) for _, body in posted for name in ("lora_path", "webhook")} == {None}
    pictures = [body.get("image_url") for _, body in posted]
    places = [*pictures, *(v for one in pictures if isinstance(one, dict) for v in one.values())]
    assert {text[:5] for text in places if isinstance(text, str)} == {"data:"}
    budgets = {str(body.get("max_tokens")) for _, body in posted}
    assert bool(budgets & {"0", "-1", "70000", "x"}) == harm


def test_a_search_keeps_what_it_finds_and_a_plain_run_replays_that(workdir, monkeypatch):
    monkeypatch.setenv("SERVEGATE_CACHE", str(workdir / "cache"))

    def sent():
        return read_run("out")["servers"][0]["generated"]["replies"].keys()

    with SchemaServer() as server:
        run(workdir, server)
        core = sent()
        assert run(workdir, server, "--seconds", "2").exit_code == 0
        assert len(sent()) > len(core)
        (corpus,) = (workdir / "cache/generated").glob("*/requests.txt")
        kept = set(corpus.read_text().splitlines())
        corpus.write_text(corpus.read_text() + "chat.text {broken\n\0\n")
        assert run(workdir, server).exit_code == 0
        assert kept
        assert sent() == core | kept
