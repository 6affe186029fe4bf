"""Recorded traffic in a plain run: what is sent, and how its replies are judged."""

import base64
import json
import shlex
from pathlib import Path

import pytest

from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.results.merge import joined_replies, prefixed_case
from servegate._run.runner.run import execute
from servegate._system.store import load_run, read_exchanges
from support.cli import findings, servegate
from support.mock_server import MockServer
from support.plans import write_plan
from support.recordings import WEATHER, Scripted, batch, chat, write

OUT = "servegate-results"


def run(server, *lines, flags=("--no-probes",)):
    write(Path("mine.jsonl"), *lines)
    return servegate("run", "--url", server.url, "--recorded", "mine.jsonl", *flags)


def sent(server):
    """All but the requests that show that it is ready and alive."""
    return [seen for seen in server.everything if seen.method == "POST"][1:-1]


def test_every_request_is_sent_byte_for_byte(workdir):
    odd = '{ "prompt":"caf\\u00e9 é",  "model":"other", "top_p":1.00, "seed":18446744073709551615}'
    turns = [
        {"role": "user", "content": "Rain?"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "c1", "type": "function"}]},
        {"role": "tool", "tool_call_id": "c1", "content": "No."},
    ]
    agent = chat("", messages=turns, tools=[WEATHER], stream=True)
    embedding = {"data": [{"index": 0, "embedding": [0.5, 0.5]}]}
    with MockServer(routes={"/v1/embeddings": (200, embedding)}) as server:
        wrapped = f'{{"url": "/v1/completions", "body": {odd}}}'
        result = run(server, odd, agent, wrapped, {"input": "a"})
    assert result.exit_code == 0, result.output
    assert [(seen.path, seen.body.decode()) for seen in sent(server)] == [
        ("/v1/completions", odd),
        ("/v1/chat/completions", json.dumps(agent)),
        ("/v1/completions", odd),
        ("/v1/embeddings", '{"input": "a"}'),
    ]
    assert "2 to /v1/completions, 1 to /v1/chat/completions, 1 to /v1/embeddings" in result.output


@pytest.mark.parametrize(("keep", "models"), [(False, ["mock"] * 2), (True, ["lora", None])])
def test_a_server_s_model_replaces_the_recorded_one(workdir, keep, models):
    lines = [chat("a", model="lora", user=None), {"prompt": "b"}]
    write(workdir / "a.jsonl", *lines)
    case = {"name": "mine", "recorded": "a.jsonl", "keep_model": keep}
    with MockServer() as server:
        plan = write_plan(workdir, {"s": {"url": server.url, "model": "mock"}}, [case])
        assert servegate("run", plan).exit_code == 0
    assert [seen.json.get("model") for seen in sent(server)] == models
    assert [seen.json | {"model": 0} for seen in sent(server)] == [x | {"model": 0} for x in lines]


def test_a_transcription_goes_as_a_form(workdir):
    sound = "data:audio/wav;base64," + base64.b64encode(b"RIFF sound").decode()
    line = batch({"model": "mock", "file_url": sound, "language": "en"}, "/v1/audio/transcriptions")
    with MockServer() as server:
        assert run(server, line).exit_code == 0
    [seen] = sent(server)
    assert (seen.media[0]["data"], seen.json["language"]) == (b"RIFF sound", "en")


def test_refused_requests_are_listed_and_do_not_fail_the_run(workdir):
    with MockServer(context=20) as server:
        long = [batch(chat("a " * 30), name="long"), chat("b " * 30)]
        result = run(server, chat("a"), *long, *[chat("a", max_tokens=2)] * 17)
    assert result.exit_code == 0, result.output
    done, listed = findings(OUT, check="completion")
    assert (done["verdict"], done["message"]) == ("pass", "18 of 20 requests completed; 2 refused")
    assert listed["verdict"] == "n/a"
    assert "2 of 20 requests were refused: line 2 (long), line 3" in listed["message"]
    assert "The maximum context length is 20" in listed["message"]


def test_a_file_that_is_refused_whole_is_no_pass(workdir):
    def script(seen, wire):
        known = seen.json["model"] == "mock"
        return False if known else wire.reply(404, {"error": "The model does not exist."})

    with MockServer(script=script) as server:
        result = run(server, chat("a", model="gpt-4o"), chat("b", model="gpt-4o"))
    assert result.exit_code == 3
    assert "all 2 requests were refused" in findings(OUT, "error")[0]["message"]
    assert "`--model mock`" in findings(OUT, "n/a", "completion")[0]["message"]


@pytest.mark.parametrize("status", [500, 408])
def test_a_failure_names_its_line_and_can_be_reproduced(workdir, status):
    with Scripted(lambda prompt: {"status": status} if prompt == "b" else {}) as server:
        assert run(server, chat("a"), chat("b")).exit_code == 1
        [failure] = findings(OUT, "fail")
        assert failure["code"] == f"completion.http_{status}"
        assert failure["message"].endswith("the first is line 2")
        assert servegate(*shlex.split(failure["reproduce"])[1:]).exit_code == 1


def test_some_answers_may_be_empty_but_not_all(workdir):
    lines = [chat(f"quiet {number}") for number in range(3)]
    with Scripted(
        lambda prompt: {"text": "", "output_tokens": 1} if "quiet" in prompt else {}
    ) as server:
        assert run(server, *lines, chat("a")).exit_code == 0
        assert run(server, *lines).exit_code == 1
    assert findings(OUT, "fail")[0]["code"] == "completion.empty"


@pytest.mark.parametrize(
    ("request_", "said", "check"),
    [
        (chat("bad", stop=["all"]), {}, "no_stop_string"),
        (chat("bad", n=2), {}, "choice_count"),
        (chat("bad", response_format={"type": "json_object"}), {}, "json_mode"),
        (chat("bad", tools=[WEATHER]), {"calls": [("get_weather", "{")]}, "tool_arguments"),
        (chat("bad"), {"output_tokens": 41}, "usage"),
    ],
)
def test_each_reply_gets_the_checks_of_every_group(workdir, request_, said, check):
    with Scripted(lambda prompt: said if prompt == "bad" else {}) as server:
        assert run(server, chat("a"), request_, flags=("--checks", "capacity")).exit_code == 1
    assert [(found["check"], found["case"]) for found in findings(OUT, "fail")] == [(check, "mine")]


def test_lines_with_times_overlap_and_hang_up(workdir):
    long = chat("a", stream=True, max_tokens=40)
    lines = [
        batch(chat("last", max_tokens=2), at=0.05),
        batch(long, at=0, hang_up_after=3, expect={"text": "the quick brown fox"}),
        batch(long, at=0),
    ]
    with MockServer(gap=0.005) as server:
        result = run(server, *lines)
    assert result.exit_code == 0, result.output
    assert server.peak > 1
    cut, whole, last = sorted(
        (one for one in read_exchanges(workdir / OUT) if one.case), key=lambda one: one.index
    )
    assert (cut.text, cut.hung_up, whole.chunks) == ("the quick brown", True, 40)
    assert last.due_at - cut.due_at == pytest.approx(0.05, abs=0.002)
    assert "1 hung up on" in findings(OUT, "pass", "completion")[0]["message"]


CALL = {"calls": [("get_weather", '{"city": "Oslo"}')]}


@pytest.mark.parametrize(
    ("expect", "right", "wrong", "code"),
    [
        ({"text": "Yes."}, {"text": "Yes.\n"}, {"text": "Yes. Yes."}, "text"),
        ({"finish_reason": "stop"}, {}, {"finish": "length"}, "finish_reason"),
        ({"prompt_tokens": 1}, {}, {"prompt_tokens": 2}, "prompt_tokens"),
        ({"tool_calls": []}, {}, CALL, "tool_calls"),
        ({"tool_calls": [{"name": "get_weather"}]}, CALL, {}, "tool_calls"),
        (
            {"tool_calls": [{"name": "get_weather", "arguments": {"city": "Oslo"}}]},
            CALL,
            {"calls": [("get_weather", '{"city": "Os"}')]},
            "tool_calls",
        ),
        ({"finish_reason": "stop"}, {}, {"status": 400}, "refused"),
    ],
)
def test_a_line_with_an_expected_reply_is_a_regression_test(workdir, expect, right, wrong, code):
    with Scripted(lambda prompt: wrong if prompt == "b" else right) as server:
        assert run(server, *(batch(chat(text), expect=expect) for text in "ab")).exit_code == 1
    [miss] = findings(OUT, "fail")
    assert miss["code"] == f"expect.{code}"
    assert miss["message"].startswith("in 1 of 2 replies")
    assert miss["message"].endswith(": line 2 (one)")


def test_workers_and_pods_send_each_line_once(workdir):
    write(workdir / "a.jsonl", *(chat(str(number)) for number in range(8)))
    case = {"name": "mine", "recorded": "a.jsonl", "concurrency": 4}
    with Scripted() as server:
        parts = []
        for pod in range(2):
            plan = write_plan(workdir, {"s": {"url": server.url}}, [case | {"workers": 1 + pod}])
            options = Options(part=(pod, 2))
            execute(resolve_plan(plan, options), options)
            parts.append(prefixed_case(load_run(OUT).cases[0], f"p{pod}-").replies)
    assert sorted(seen.text for seen in server.requests if seen.text.isdigit()) == list("01234567")
    ids = [line.split()[1][:3] for line in joined_replies(parts).digests]
    assert ids == ["p0-", "p1-"] * 4
