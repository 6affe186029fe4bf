"""`servegate diff` on two mocks."""

import json
import shlex

import pytest

from servegate import load_run
from servegate._records.errors import Terminated
from servegate._records.events import Step
from servegate._records.finding import Scope, Verdict
from servegate._reports.figures import headline
from servegate._run.resolve.diff_plan import diff_plan_of
from servegate._run.resolve.options import Options
from servegate._run.runner.diff import DiffOptions, run_diff
from support.cli import findings, read_run, servegate
from support.mock_server import MockServer
from support.plans import mock_command, write_plan

CASE = {"name": "quick", "requests": 3, "output_tokens": 4}


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr("servegate._run.runner.ab.SETTLE_S", 0)


@pytest.fixture
def diff(tmp_path):
    def diff(base, head, *more, cases=(CASE,), **rest):
        plan = write_plan(tmp_path, {"s": {"url": base.url}}, cases, **rest)
        urls = ["--url", base.url, "--url", head.url]
        timing = [] if "--pairs" in more else ["--no-timing"]
        return servegate("diff", plan, *urls, *timing, *more, "--out", tmp_path)

    return diff


def codes(out, verdict):
    return sorted(finding["code"] for finding in findings(out, verdict))


def failing(*numbers):
    """Fails these requests of the case. The first request of all only shows readiness."""
    return lambda seen: "http_500" if seen.number - 1 in numbers else None


def test_alike_servers_pass_on_the_same_prompts_and_are_then_timed_in_turn(diff, tmp_path):
    with MockServer() as base, MockServer() as head:
        assert diff(base, head, "--pairs", 2).exit_code in (0, 1)
    old, new = ([seen.text for seen in server.requests] for server in (base, head))
    # The base is asked once for logprobs. They tell no leads, so it gives each answer again.
    assert old == [*new[:4], new[1], *new[1:]]
    run = read_run(tmp_path)
    assert {f["check"] for f in run["findings"] if f["verdict"] != "pass"} <= {
        "ab_timing",
        "client",
    }
    assert findings(tmp_path, "pass", "baseline_replies")
    assert {d["case"] for d in run["differences"] if d["low"]} == {"quick (timed)"}
    lines = (tmp_path / "requests.jsonl").read_text().splitlines()
    assert len({json.loads(line)["id"] for line in lines}) == len(lines)


def test_a_much_slower_head_never_passes_and_a_case_that_both_fail_is_not_timed(diff, tmp_path):
    hopeless = {"name": "hopeless", "requests": 1, "expect": {"text": "absent"}}
    with MockServer() as base, MockServer(ttft=0.1) as head:
        diff(base, head, "--pairs", 2, cases=[CASE | {"requests": 1}, hopeless])
    verdicts = {found["case"]: found["verdict"] for found in findings(tmp_path, check="ab_timing")}
    # On a busy machine two pairs may be too noisy to fail, but they cannot pass.
    assert verdicts.pop("quick (timed)") in ("fail", "inconclusive")
    assert verdicts == {None: "n/a"}
    assert [found["verdict"] for found in findings(tmp_path, check="expect")] == ["known"]


def test_a_new_failure_fails_and_its_command_fails_again(diff, tmp_path):
    with MockServer() as base, MockServer(fault="no_usage") as head:
        assert diff(base, head).exit_code == 1
        found = findings(tmp_path, "fail")[0]
        assert found["server"] == "head"
        again = servegate(*shlex.split(found["reproduce"])[1:], "--out", tmp_path / "again")
        assert again.exit_code == 1


def test_a_failure_of_both_is_known_and_one_of_the_base_alone_is_fixed(diff, tmp_path):
    with MockServer(fault=failing(1)) as base, MockServer(fault=failing(1)) as head:
        assert diff(base, head).exit_code == 0
    (known,) = findings(tmp_path, "known")
    assert (known["code"], known["cause"]) == ("completion.http_500", "on_base")
    with MockServer(fault=failing(1)) as base, MockServer() as head:
        assert diff(base, head).exit_code == 0
    assert [f["code"] for f in read_run(tmp_path)["diffs"][0]["fixed"]] == ["completion.http_500"]


@pytest.mark.parametrize("on_head", [(1, 2), (2,)])
def test_the_same_failure_in_other_requests_fails(diff, on_head):
    with MockServer(fault=failing(1)) as base, MockServer(fault=failing(*on_head)) as head:
        assert diff(base, head).exit_code == 1


def test_two_sides_that_fail_everything_prove_nothing(diff, tmp_path):
    with MockServer(fault=failing(0, 1, 2)) as base, MockServer(fault=failing(0, 1, 2)) as head:
        assert diff(base, head).exit_code == 3
    assert findings(tmp_path, "error", "base")


def test_changed_replies_are_kept_with_both_texts(diff, tmp_path):
    with MockServer(answer="one two three") as base, MockServer(answer="six two three") as head:
        diff(base, head)
    assert read_run(tmp_path)["verdict"] != "pass"
    (group,) = read_run(tmp_path)["changed_replies"]
    example = group["examples"][0]
    assert (group["count"], example["before"], example["after"]) == (
        3,
        "one two three",
        "six two three",
    )


def test_a_plan_can_approve_a_regression(tmp_path):
    approved = {"releases": [{"release": "1", "known_failures": {"quick": "approved"}}]}
    with MockServer() as base, MockServer(fault=failing(1)) as head:
        servers = {"old": {"url": base.url}, "new": {"url": head.url, **approved}}
        plan = write_plan(tmp_path, servers)
        assert servegate("diff", plan, "--no-timing", "--out", tmp_path).exit_code == 0
    assert {f["cause"] for f in findings(tmp_path, "known")} == {"declared"}


def test_recorded_traffic_is_compared_line_by_line(diff, tmp_path):
    bodies = [
        {"messages": [{"role": "user", "content": "word " * words}], "temperature": 0}
        for words in (1, 60, 200)
    ]
    (tmp_path / "day.jsonl").write_text("\n".join(map(json.dumps, bodies)))
    cases = [{"name": "day", "recorded": "day.jsonl"}]
    with MockServer(context=100) as base, MockServer(context=100) as head:
        done = diff(base, head, cases=cases)
        assert (done.exit_code, "2 of 3 (1 refused)" in done.output) == (0, True)
        assert [g["kind"] for g in read_run(tmp_path)["changed_replies"]] == ["refused_by_both"]
        head.context = 50
        assert diff(base, head, cases=cases).exit_code == 1
    assert codes(tmp_path, "fail") == ["baseline_replies.failed"]


def test_lost_answers_of_a_suite_fail(diff, tmp_path):
    rows = [{"question": f"Say yes {n}", "answer": "yes"} for n in range(20)]
    (tmp_path / "quiz.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with MockServer(answer="yes") as base, MockServer(answer="no") as head:
        assert diff(base, head, cases=[], suites=["./quiz.jsonl"]).exit_code == 1
        assert codes(tmp_path, "fail") == ["baseline_accuracy"]
        assert diff(head, base, cases=[], suites=["./quiz.jsonl"]).exit_code == 0


@pytest.mark.parametrize(
    ("flags", "status", "verdict", "check"),
    [
        (["", "--fault nonsense"], 1, "fail", "start"),
        (["--fault nonsense", ""], 3, "error", "base"),
        (["--fault nonsense", "--fault nonsense"], 1, "fail", "start"),
        (["--fault crash --fault-after 0", ""], 3, "error", "base"),
    ],
)
def test_a_side_that_does_not_run_is_never_a_pass(tmp_path, flags, status, verdict, check):
    plan = write_plan(tmp_path, {"s": {"command": mock_command()}})
    sides = [f"--args={one}" for one in flags]
    assert servegate("diff", plan, *sides, "--no-timing", "--out", tmp_path).exit_code == status
    assert read_run(tmp_path)["verdict"] == verdict
    assert findings(tmp_path, verdict, check)


def test_a_head_is_not_called_worse_than_a_base_that_did_not_start(tmp_path):
    result = servegate("diff", *["--command", "false {port}"] * 2, "--out", tmp_path)
    assert result.exit_code == 1
    assert "The head failed, and the base did not start." in result.stdout


def test_a_reference_that_did_not_start_is_not_taken_for_the_base(tmp_path):
    plan = write_plan(tmp_path, {"s": {"command": mock_command()}})
    servegate("diff", plan, "--args=", "--args=--fault nonsense", "--no-timing", "--out", tmp_path)
    run = load_run(tmp_path)
    (diff,) = run.diffs
    diff.base_findings.append(Scope("s:reference").finding("start", Verdict.FAIL, "it exited"))
    assert headline(run) == "The head is worse than the base: s."


@pytest.mark.parametrize(("timing", "overlap"), [("--no-timing", False), ("--pairs=2", True)])
def test_each_side_starts_once_and_only_timing_has_both_up(tmp_path, timing, overlap):
    note = f"echo up >>{tmp_path}/life; trap 'echo down >>{tmp_path}/life' EXIT; trap : TERM; "
    server = {"command": f"{note} {mock_command()} & wait # {{release}}", "releases": ["1", "2"]}
    servegate("diff", write_plan(tmp_path, {"s": server}), timing, "--out", tmp_path)
    life = (tmp_path / "life").read_text().split()
    assert life == (["up", "up", "down", "down"] if overlap else ["up", "down", "up", "down"])
    run = read_run(tmp_path)
    assert run["diffs"][0]["settings"] == ["release: 1 -> 2"]
    assert all((tmp_path / log).exists() for s in run["servers"] for log in s["logs"] or ["none"])


def test_an_interruption_is_no_verdict_and_keeps_the_base(tmp_path):
    def emit(event):
        if isinstance(event, Step) and (event.scope.server, event.text) == ("head", "sending"):
            raise Terminated

    with MockServer() as server:
        side = Options(url=server.url, cases=("chat",), no_probes=True, out=tmp_path)
        run = run_diff(diff_plan_of(None, [side, side], []), DiffOptions(pairs=2), emit)
    assert (run.verdict, run.interrupted) == ("error", "SIGTERM")
    assert [case.succeeded for case in run.cases] == [4, 0]


@pytest.mark.parametrize(
    ("servers", "sides", "expected"),
    [
        ({"a": [1, 2]}, [{}], [("base 1", "head 2")]),
        ({"a": [1], "b": [2]}, [{}], [("base 1", "head 2")]),
        (
            {"a": [1, 2], "b": [1, 3], "c": [1]},
            [{}],
            [("base:a 1", "head:a 2"), ("base:b 1", "head:b 3")],
        ),
        ({"a": [1, 2, 3]}, [{"releases": ("3",)}, {"releases": ("1",)}], [("base 3", "head 1")]),
        ({"a": [1], "b": [2]}, [{"servers": ("b",)}, {"servers": ("a",)}], [("base 2", "head 1")]),
    ],
)
def test_sides_from_a_plan(tmp_path, servers, sides, expected):
    specs = {k: {"command": "echo {release} {port}", "releases": v} for k, v in servers.items()}
    both = diff_plan_of(write_plan(tmp_path, specs), [Options(**side) for side in sides], [])
    labels = [(base.slot.scope.label, head.slot.scope.label) for _, base, head, _ in both.servers]
    assert labels == expected


@pytest.mark.parametrize(("checks", "runs"), [([], True), (["basic"], False)])
def test_every_check_runs_unless_the_plan_chooses(tmp_path, checks, runs):
    plan = write_plan(tmp_path, {"s": {"url": "http://127.0.0.1:1"}}, probes=True, checks=checks)
    ((_, base, head, _),) = diff_plan_of(plan, [Options()] * 2, []).servers
    assert base.slot.checks == head.slot.checks
    assert any(check.group == "api" for check in head.slot.checks) is runs


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ([], "needs a base and a head"),
        (["--release", "1", "--release", "2"], "the same server"),
        (["--args=", "--args=", "--pairs", 3], "is odd"),
        (["--args=", "--args=", "--fresh-base"], "only --base-ref"),
        (["--args=", "--args=-x", "--base-ref", "HEAD"], "give --args once"),
        (["--base-ref", ""], "is empty"),
    ],
)
def test_bad_usage(tmp_path, more, words):
    result = servegate("diff", "--command", "echo {port}", *more, "--out", tmp_path / "out")
    assert (result.exit_code, words in result.output) == (2, True), result.output
    assert not (tmp_path / "out").exists()
