"""Ordinary situations that must not turn a red gate green, or a green one red."""

import json
import random
from pathlib import Path

import pytest

from servegate import load_run
from servegate._checks.numbers import Numbers, Readback
from servegate._plan.servers import Server
from servegate._records.exchange import Exchange
from servegate._run.resolve import overrides
from support.cli import findings, read_run, servegate
from support.inspecting import inspect, sighted
from support.mock_server import MockServer
from support.plans import QUICK, mock_command, write_plan

OUT = "servegate-results"


def quiz(folder, answer="B", name="quiz", size=4, **more):
    rows = ({"id": f"q{n}", "question": f"item {n}", "answer": answer, **more} for n in range(size))
    (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return f"{name}.jsonl"


def accept():
    assert servegate("run").exit_code == 0
    assert servegate("baseline", "accept", OUT, "-o", "base.json").exit_code == 0


def against_baseline(*more):
    return servegate("run", "--baseline", "base.json", *more).exit_code


def test_a_green_report_opens_with_what_was_proved_and_what_was_not(workdir):
    with MockServer() as server:
        result = servegate("run", "--url", server.url, "--case", "text")
    opening = result.stdout.strip().split("\n\n")[0].splitlines()
    assert opening[0].split() == ["Engine:", "openai"]
    assert opening[1].split(":", 1)[1].strip().startswith("serving")
    assert any(line.startswith("Not proved: metrics") for line in opening)
    assert "--checks all" in opening[-1]
    assert len(opening) <= 8
    assert "n/a  " not in result.stdout
    for name in ("summary.md", "report.html"):
        text = (workdir / OUT / name).read_text()
        assert text.index("Proved") < text.index("Not proved") < text.index("Succeeded")


@pytest.mark.parametrize("answer", ["Internal Server Error", "of of the and ly ing the"])
def test_legible_nonsense_passes_basic_and_fails_api(workdir, answer):
    with MockServer(answer=answer) as server:
        run = ["run", "--url", server.url, "--case", "text", "--checks"]
        assert servegate(*run, "basic").exit_code == 0
        assert servegate(*run, "easy_questions").exit_code == 1
    (found,) = {found for found in load_run(OUT).findings if found.verdict == "fail"}
    assert (found.code, found.faulty) == ("easy_questions.wrong", {"text": None})


@pytest.mark.parametrize("text", ["333333467", "34670", "13467 it is"])
def test_a_number_inside_a_longer_one_is_wrong(text):
    assert not Readback(("3467",), Exchange(phase="probe", ok=True, text=text)).right


def test_one_number_in_four_is_too_little_evidence():
    with MockServer(answer=lambda seen: sighted(seen) if len(seen.text) < 60 else "no") as server:
        (found,) = inspect(server.url, "text", only=["batch"]).of("batch")
    assert (found.verdict, "1 of 4" in found.message) == ("n/a", True)


def test_numbers_never_run_out():
    numbers = Numbers(random.Random(0))
    assert len([numbers.draw() for _ in range(3000)]) == 3000


@pytest.mark.parametrize("more", [[], ["--shard", "1/1"], ["--shard", "1/2"], ["--server", "a"]])
def test_a_dropped_suite_is_stale(workdir, more):
    with MockServer(answer="B") as server:
        servers = {name: {"url": server.url} for name in "ab"}
        write_plan(workdir, servers, suites=[quiz(workdir)])
        accept()
        assert against_baseline(*more) == 0
        write_plan(workdir, servers)
        assert against_baseline(*more) == 3
    assert {found["case"] for found in findings(OUT, "stale")} == {"quiz"}


@pytest.mark.parametrize("shard", ["1/1", "1/2"])
def test_a_dropped_server_is_stale_in_a_shard(workdir, shard):
    with MockServer() as server:
        write_plan(workdir, {name: {"url": server.url} for name in "abc"})
        accept()
        write_plan(workdir, {name: {"url": server.url} for name in "ab"})
        assert against_baseline("--shard", shard) == 3
    assert [found["server"] for found in findings(OUT, "stale")] == ["c"]


@pytest.mark.parametrize(
    ("change", "status", "verdict"),
    [("n/a", 0, "n/a"), ("waived", 0, "n/a"), ("unselected", 3, "stale")],
)
def test_a_check_that_passed_in_the_baseline_may_not_just_go(workdir, change, status, verdict):
    with MockServer(answer=sighted) as server:
        llm = {"url": server.url}
        write_plan(workdir, {"llm": llm}, probes=True)
        accept()
        assert "batch" in json.loads(Path("base.json").read_text())["servers"][0]["passed"]
        assert against_baseline("--strict") == 0
        assert against_baseline("--strict", "--checks", "usage") == 0
        if change == "n/a":
            server.answer = lambda seen: "no idea" if "Repeat" in seen.text else sighted(seen)
        llm |= {"waive": {"batch": "flaky"}} if change == "waived" else {}
        checks = ["usage", "legible"] if change == "unselected" else []
        write_plan(workdir, {"llm": llm}, probes=True, checks=checks)
        assert against_baseline() == status
    (found,) = findings(OUT, verdict, "baseline_checks")
    assert "batch" in found["message"]
    assert (
        "no longer held to pass: batch"
        in servegate("baseline", "accept", OUT, "-o", "base.json").stdout
    )


def speech_plan(workdir, server):
    server.error_message = "Internal Server Error"
    speech = {"url": server.url, "engine": "transformers", "modalities": ["transcription"]}
    case = {"name": "transcription", "requests": 1}
    write_plan(workdir, {"asr": speech}, [case], probes=True, checks=["odd_media"])


def mov_fails(seen):
    return "http_500" if b"ftypqt" in seen.body else None


def test_a_known_defect_fails_where_the_baseline_did_not_have_it(workdir):
    with MockServer(answer="3058") as server:
        speech_plan(workdir, server)
        accept()
        server.fault = mov_fails
        assert against_baseline() == 1
        (found,) = findings(OUT, "fail", "baseline_checks")
        assert found["code"] == "odd_media.transcription.stereo_pcm_in_mov.http_500"
        accept()
        assert against_baseline() == 0
        shown = servegate("run").stdout
    assert [found["cause"] for found in findings(OUT, "known")] == ["defect"]
    assert "asr has 1 known engine bug, in odd_media" in shown
    for name in ("summary.md", "report.html"):
        assert "without torchcodec" in (workdir / OUT / name).read_text()


def test_a_known_defect_does_not_hide_lost_metrics(workdir):
    with MockServer(answer="3058", metrics=True, fault=mov_fails) as server:
        speech_plan(workdir, server)
        accept()
        server.metrics = False
        assert against_baseline() == 3
    assert findings(OUT, "known")
    assert findings(OUT, "error", "baseline_metrics")


def test_a_suite_that_is_known_to_kill_the_server_runs_after_the_checks(workdir):
    with MockServer() as server:
        server.script = lambda seen, wire: server.stop() if "item" in seen.text else False
        release = {"release": "1", "known_failures": {"quiz": "it crashes"}}
        llm = {"url": server.url, "releases": [release], "require": ["metrics"]}
        write_plan(workdir, {"llm": llm}, suites=[quiz(workdir)], probes=True)
        assert servegate("run").exit_code == 1
    assert [found["check"] for found in findings(OUT, "fail")] == ["metrics"]
    assert findings(OUT, "known", "completion")


def test_every_key_of_a_server_survives_an_override_unless_it_says_where_it_is():
    judging = set(Server.__struct_fields__) - {*overrides.PLACE, *overrides._CONNECTION}
    assert {"reference", "log", "require", "waive", "checks", "metrics", "secrets"} <= judging


def test_an_override_cannot_make_a_server_its_own_reference(workdir):
    llm = {
        "command": f"echo {{release}}; {mock_command()}",
        "releases": ["2"],
        "reference": "llm@1",
    }
    write_plan(workdir, {"llm": llm}, probes=True)
    result = servegate("run", "--url", "http://127.0.0.1:9")
    assert (result.exit_code, "the same server" in result.stderr) == (2, True)


def test_rendering_refuses_a_rule_that_no_pod_could_judge(workdir):
    llm = {"engine": "vllm", "model": "a/b", "releases": ["0.32.0"], "log": {"must": ["x"]}}
    write_plan(workdir, {"llm": llm}, kube={"deploy": {"llm": {}}})
    result = servegate("kube", "render", "--image", "gate:1")
    assert (result.exit_code, "servers.llm.log" in result.stderr) == (2, True)
    case = {"name": "load", "concurrency": 2, "limits": {"e2e_ms": 1}}
    write_plan(workdir, {"llm": {"url": "http://llm:8000"}}, [case])
    result = servegate("kube", "render", "--image", "gate:1", "--pods", 2)
    assert (result.exit_code, "limits of load" in result.stderr) == (2, True)


def test_log_rules_see_a_value_that_the_saved_log_hides(workdir):
    llm = {"command": f"echo backend $B; exec {mock_command()}", "env": {"B": "fast-v2-x92"}}
    write_plan(workdir, {"llm": llm | {"log": {"must_not": [r"backend fast-v\d"]}}})
    result = servegate("run")
    assert result.exit_code == 1
    assert "fast-v2-x92" not in result.output + (workdir / OUT / "logs/llm.log").read_text()


def test_resuming_at_another_server_asks_again(workdir):
    with MockServer(answer="B") as good, MockServer(answer="A") as bad:
        suite = ["--suite", quiz(workdir), "--no-probes"]
        servegate("run", "--url", good.url, *suite)
        servegate("run", "--url", bad.url, *suite, "--resume")
    assert read_run(OUT)["cases"][0]["accuracy"] == 0


def test_resuming_while_the_server_is_down_keeps_the_replies(workdir):
    with MockServer(answer="B", fault=lambda seen: "item 3" in seen.text and "http_500") as server:
        run = ["run", "--url", server.url, "--suite", quiz(workdir), "--no-probes", "--resume"]
        assert servegate(*run).exit_code == 1
    for _ in range(2):
        assert servegate(*run).exit_code == 3
    with MockServer(answer="B", port=server.port) as again:
        assert servegate(*run).exit_code == 0
    assert [seen.text.split()[1] for seen in again.requests if "item" in seen.text] == ["3"]
    assert read_run(OUT)["cases"][0]["accuracy"] == 1


@pytest.mark.parametrize("baseline", [OUT, f"{OUT}/run.json", f"./{OUT}/../{OUT}"])
def test_a_baseline_that_the_run_would_overwrite_is_refused(workdir, baseline):
    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url}})
        servegate("run")
        result = servegate("run", "--baseline", baseline)
    assert (result.exit_code, "would overwrite the baseline" in result.stderr) == (2, True)


def test_compare_uses_the_margins_of_the_runs_plan(workdir):
    with MockServer(answer="a b c d e f g h i j") as server:
        case = QUICK | {"output_tokens": 20}
        write_plan(workdir, {"llm": {"url": server.url}}, [case], margins={"output_length": 0.1})
        accept()
        server.answer = "a b c d e f g h"
        assert against_baseline() == 1
    assert servegate("compare", "base.json", OUT).exit_code == 1
    assert servegate("compare", "base.json", OUT, "--margin", "timing=0.5").exit_code == 1
    assert servegate("compare", "base.json", OUT, "--margin", "output_length=0.3").exit_code == 0


def reply(wire, *choices, usage=(1, 1, 2)):
    counts = dict(zip(("prompt_tokens", "completion_tokens", "total_tokens"), usage, strict=True))
    whole = [
        {"index": index, "message": {"content": "hi"}, "finish_reason": "stop"} | choice
        for index, choice in enumerate(choices)
    ]
    return wire.reply(200, {"choices": whole, "usage": counts})


NAN = {"logprobs": {"content": [{"token": "hi", "logprob": float("nan"), "top_logprobs": []}]}}


@pytest.mark.parametrize(
    ("late", "usage", "code"),
    [
        ([{}], (1, 1, 5), "usage.total"),
        ([NAN], (1, 1, 2), "legible.nan_logprobs"),
        ([{}, {"finish_reason": "error"}], (1, 2, 3), "completion.server"),
        ([{}, {}], (1, 16, 17), None),
    ],
)
def test_every_reply_and_every_choice_is_judged(workdir, late, usage, code):
    def script(seen, wire):
        if seen.json.get("n") is None:
            return False
        return reply(wire, *late, usage=usage) if seen.number == 280 else reply(wire, {}, {})

    with MockServer(script=script) as server:
        case = {"name": "many", "requests": 290, "stream": False, "extra_body": {"n": 2}}
        write_plan(workdir, {"llm": {"url": server.url}}, [case], probes=True)
        assert servegate("run").exit_code == (1 if code else 0)
    assert [found["code"] for found in findings(OUT, "fail")] == ([code] if code else [])


def test_nan_logprobs_on_both_sides_are_no_parity(workdir):
    def script(seen, wire):
        return reply(wire, NAN) if seen.json.get("logprobs") else False

    with MockServer(script=script) as server:
        servers = {"new": {"url": server.url, "reference": "old"}, "old": {"url": server.url}}
        write_plan(workdir, servers, probes=True)
        assert servegate("run").exit_code == 1
    assert findings(OUT, "fail", "parity")


@pytest.mark.parametrize(("now", "status"), [("A", 1), ("C", 1), ("Answer: B", 0)])
def test_replaying_a_wrong_answer_of_a_suite(workdir, now, status):
    with MockServer(answer="A") as server:
        suite = quiz(workdir, options=["x", "y", "z"])
        servegate("run", "--url", server.url, "--suite", suite, "--no-probes")
        server.answer = now
        item = read_run(OUT)["cases"][0]["items"][0]
        assert servegate("replay", OUT, item["request_id"]).exit_code == status


@pytest.mark.parametrize("check", ["perception", "legible"])
def test_replaying_a_probe_that_failed(workdir, check):
    with MockServer(answer="!!!!!!") as server:
        run = ["run", "--url", server.url, "--modalities", "text,image", "--salt", 7]
        write_plan(workdir, {"llm": {}}, [{"name": "one", "requests": 1, "images": 1}], probes=True)
        assert servegate(*run, "--checks", check).exit_code == 1
        replay = ["replay", OUT, findings(OUT, "fail", check)[0]["request_id"]]
        assert servegate(*replay).exit_code == 1
        server.answer = "1000"
        assert servegate(*replay).exit_code == (1 if check == "perception" else 0)
        server.answer = sighted
        assert servegate(*replay).exit_code == 0


def test_a_server_that_is_only_a_reference_passes_its_own_baseline(workdir):
    with MockServer() as server:
        servers = {"new": {"url": server.url, "reference": "old"}, "old": {"url": server.url}}
        write_plan(workdir, servers, [QUICK | {"servers": ["new"]}], probes=True)
        accept()
        assert against_baseline("--strict") == 0
    assert servegate("compare", "base.json", OUT).exit_code == 0


def test_waived_parity_is_listed_and_starts_no_reference(workdir):
    with MockServer() as server:
        new = {"url": server.url, "reference": "old", "waive": {"parity": "they differ"}}
        servers = {"new": new, "old": {"url": "http://127.0.0.1:9"}}
        write_plan(workdir, servers, [QUICK | {"servers": ["new"]}], probes=True)
        assert servegate("run").exit_code == 0
    assert [f["message"] for f in findings(OUT, "n/a", "parity")] == ["waived: they differ"]


@pytest.mark.parametrize("name", ["requests.jsonl", "summary.md", "run.json", "junit.xml"])
@pytest.mark.parametrize("more", [[], ["--check-only"]])
def test_a_users_own_file_in_out_is_never_overwritten(workdir, name, more):
    (workdir / name).write_text("mine")
    result = servegate("run", "--url", "http://127.0.0.1:9", "--out", ".", *more)
    assert (result.exit_code, name in result.stderr) == (2, True)
    assert (workdir / name).read_text() == "mine"


def test_a_right_answer_that_is_also_a_password_is_graded_and_then_hidden(workdir, monkeypatch):
    monkeypatch.setattr("servegate._system.secrets._secret", {})
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    with MockServer(answer="postgres") as server:
        run = ["run", "--url", server.url, "--suite", quiz(workdir, "postgres"), "--no-probes"]
        for command in (run, [*run, "--resume"], ["report", OUT, "--regrade", "quiz.jsonl"]):
            assert servegate(*command).exit_code == 0
            assert read_run(OUT)["cases"][0]["accuracy"] == 1
    assert not any(b"postgres" in p.read_bytes() for p in (workdir / OUT).iterdir() if p.is_file())


def test_an_endless_reply_leaves_a_small_run_json(workdir):
    def endless(seen, wire):
        if not seen.number:
            return False
        wire.delta(content="x" * 3_000_000)
        return wire.end(done=False)

    with MockServer(script=endless) as server:
        write_plan(workdir, {"llm": {"url": server.url}}, [{"name": "one", "requests": 1}])
        assert servegate("run").exit_code == 1
    assert (workdir / OUT / "run.json").stat().st_size < 100_000
