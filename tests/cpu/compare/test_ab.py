import itertools
import shlex
import sys
from pathlib import Path

import pytest

from servegate._records.errors import Terminated
from servegate._records.events import Step
from servegate._run.resolve.ab_plan import ab_plan_of
from servegate._run.resolve.options import Options
from servegate._run.runner.ab import run_ab
from support import mock_server
from support.cli import findings, read_run, servegate
from support.mock_server import MockServer

PLAN = """
servers:
  one: {url: "http://127.0.0.1:%d"}
cases: [{name: load, requests: 2, output_tokens: 4}]
"""


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr("servegate._run.runner.ab.SETTLE_S", 0)


def test_each_round_waits_for_the_other_side_to_fall_idle(monkeypatch, tmp_path):
    monkeypatch.setattr("servegate._run.runner.ab.SETTLE_S", 0.05)
    with MockServer() as first, MockServer() as second:
        urls = ["--url", first.url, "--url", second.url]
        servegate("ab", *urls, "--case", "text", "--pairs", 2, "--out", tmp_path)
    timed = sorted((seen.at, mock.url) for mock in (first, second) for seen in mock.requests[1:])
    switches = [b[0] - a[0] for a, b in itertools.pairwise(timed) if a[1] != b[1]]
    assert min(switches) >= 0.05


@pytest.fixture
def ab(tmp_path):
    def ab(first, second, *more):
        (tmp_path / "plan.yaml").write_text(PLAN % first.port)
        urls = ["--url", first.url, "--url", second.url]
        return servegate("ab", tmp_path / "plan.yaml", *urls, "--out", tmp_path, *more)

    return ab


def load(server):
    return [seen for seen in server.requests if seen.json["max_tokens"] == 4]


def test_rounds_take_turns_and_each_pair_has_its_own_prompts(ab, tmp_path):
    with MockServer() as a, MockServer() as b:
        ab(a, b, "--pairs", 4)
    first, second = load(a)[-10:], load(b)[-10:]
    arrivals = sorted([(seen.at, "A") for seen in first] + [(seen.at, "B") for seen in second])
    assert "".join(side for _, side in arrivals) == "BBAA" + "AABBBBAA" * 2
    assert [seen.text for seen in first] == [seen.text for seen in second]
    assert len({seen.text for seen in first}) == 10
    results = read_run(tmp_path)
    counts = [(c["server"], c["planned"], c["succeeded"], c["warmup"]) for c in results["cases"]]
    assert counts == [("A", 8, 8, 2), ("B", 8, 8, 2)]
    assert {len(one["values"]) for one in results["series"]} == {4}
    assert findings(tmp_path, check="ab_timing")


def test_one_server_on_both_sides_never_sees_a_prompt_twice(ab):
    with MockServer() as server:
        ab(server, server, "--pairs", 2)
    assert len({seen.text for seen in load(server)[-12:]}) == 12


def test_a_much_slower_side_never_passes(ab, tmp_path):
    with MockServer() as a, MockServer(ttft=0.1) as b:
        ab(a, b, "--pairs", 2)
    # On a busy machine two pairs may be too noisy to fail, but they cannot pass.
    assert read_run(tmp_path)["verdict"] in ("fail", "inconclusive")
    assert read_run(tmp_path)["cases"][1]["ttft_ms"]["p50"] >= 100


@pytest.mark.parametrize("nth", [0, 3])
def test_a_failed_request_fails_even_while_warming_up(ab, tmp_path, nth):
    count = itertools.count()

    def fault(seen):
        return "http_500" if seen.json["max_tokens"] == 4 and next(count) == nth else None

    with MockServer() as a, MockServer(fault=fault) as b:
        assert ab(a, b).exit_code == 1
    assert [found["server"] for found in findings(tmp_path, "fail")] == ["B"]
    for case in read_run(tmp_path)["cases"]:
        assert case["planned"] == 12 == case["succeeded"] + case["failed"] + case["unsent"]
    assert not findings(tmp_path, check="ab_timing")


def test_an_interruption_keeps_the_rounds_so_far_and_gives_no_verdict(tmp_path):
    def emit(event):
        if isinstance(event, Step) and event.text.startswith("pair 2"):
            raise Terminated

    with MockServer() as server:
        match = ab_plan_of(None, [Options(url=server.url, cases=("chat",))] * 2, [])
        run = run_ab(match, 6, tmp_path, emit)
    assert match.cases[0].rate is None
    assert (run.verdict, read_run(tmp_path)["interrupted"]) == ("error", "SIGTERM")
    assert [(case.succeeded, case.unsent) for case in run.cases] == [(4, 20)] * 2


def test_a_failure_carries_a_command_that_fails_again(ab, tmp_path):
    with MockServer() as a, MockServer(answer="short") as b:
        assert ab(a, b, "--pairs", 2).exit_code == 1
        (found,) = findings(tmp_path, "fail", "baseline_length")
        again = shlex.split(found["reproduce"])[1:]
        assert servegate(*again, "--out", tmp_path / "again").exit_code == 1


def test_a_side_that_does_not_start_is_named(tmp_path):
    command = f"{sys.executable} {Path(mock_server.__file__)} --port {{port}}"
    sides = ["--command", command, "--args", "", "--args", "--fault nonsense"]
    assert servegate("ab", *sides, "--out", tmp_path).exit_code == 1
    failed = findings(tmp_path, "fail")
    assert {found["server"] for found in failed} == {"B"}
    assert [found["check"] for found in failed if found["code"] != "completion.not_sent"] == [
        "start"
    ]
    assert not findings(tmp_path, "pass", "ab_timing")


@pytest.mark.parametrize(
    ("server", "sides", "expected"),
    [
        ("releases: [1, 2]", [{}], [("1", []), ("2", [])]),
        (
            "releases: [1, 2, 3]",
            [{"releases": ("3",)}, {"releases": ("1",)}],
            [("3", []), ("1", [])],
        ),
        ("releases: [1], variants: {x: {}, y: {args: [-y]}}", [{}], [("1", []), ("1", ["-y"])]),
    ],
)
def test_sides_from_a_plan(tmp_path, server, sides, expected):
    plan = tmp_path / "plan.yaml"
    plan.write_text(f"servers:\n  s: {{command: 'echo {{release}} {{port}}', {server}}}")
    match = ab_plan_of(plan, [Options(**side) for side in sides], [])
    assert [(slot.scope.release, slot.spec.args) for slot in match.slots] == expected


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ([], "this names 1"),
        (["--release", "1", "--release", "2"], "the same server"),
        (["--command", "echo b {port}", "--pairs", 5], "is odd"),
        (["--command", "echo b {port}", "--command", "echo c {port}"], "3 times"),
        (["--args", "", "--args", "'open"], "quotation"),
        (["--command", "echo b {port}", "--suite", "visual"], "cases alone"),
    ],
)
def test_bad_usage(tmp_path, more, words):
    result = servegate("ab", "--command", "echo {port}", *more, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert words in result.output
    assert not (tmp_path / "out").exists()
