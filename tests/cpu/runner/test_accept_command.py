"""`servegate accept`: what it writes, and that an entry excuses that failure and nothing else."""

from pathlib import Path

import pytest
import yaml

from support.api_server import ApiServer
from support.cli import findings, read_run, servegate
from support.mock_server import MockServer
from support.plans import mock_command, write_plan

FILE = Path("servegate-accepted.yaml")
OUT = "servegate-results"
BUGS = {"keep_stop", "no_done", "count_one", "overrun"}


def run(server, *more):
    checks = "stop_strings,stream_form,choice_count,budgets"
    return servegate("run", "--url", server.url, "--engine", "openai", "--checks", checks, *more)


def accept(*more, reason="filed upstream"):
    return servegate("accept", OUT, "--reason", reason, *more)


def accepted(path=FILE):
    return [failure for entry in yaml.safe_load(path.read_text()) for failure in entry["failures"]]


def failing(which, status=500, words="the pool is empty"):
    return lambda seen, wire: seen.number in which and wire.reply(status, words)


def test_a_red_run_names_the_command_and_then_only_new_failures_fail(workdir):
    with ApiServer(BUGS) as server:
        red = run(server)
        assert (red.exit_code, f"servegate accept {OUT} --reason" in red.stdout) == (1, True)
        assert "servegate accept" in Path(OUT, "summary.md").read_text()
        codes = {found["code"] for found in findings(OUT, "fail")}
        assert accept().exit_code == 0
        assert {failure["code"] for failure in accepted()} == codes

        green = run(server)
        assert (green.exit_code, "servegate accept" in green.stdout) == (0, False)
        assert {found["cause"] for found in findings(OUT, "known")} == {"accepted"}
        assert f"Accepted:   {len(codes)} failures" in green.stdout

        server.bugs.add("new_ids")
        assert run(server).exit_code == 1
    assert {found["code"].rpartition(".")[2] for found in findings(OUT, "fail")} == {"several_ids"}


def test_an_entry_that_no_longer_shows_is_reported(workdir):
    with ApiServer(BUGS) as server:
        run(server)
        accept()
        server.bugs.remove("no_done")
        result = run(server)
    assert result.exit_code == 0
    (found,) = findings(OUT, check="known_failure")
    assert found["message"] in result.stdout
    assert "not seen in this run: stream_form.chat.no_done" in found["message"]
    assert "stop_strings" not in found["message"]


@pytest.mark.parametrize(
    ("later", "status", "why"),
    [
        (failing({7}, words="the pool is empty"), 0, "accepted (filed upstream)"),
        (failing({2, 9}), 0, "accepted (filed upstream)"),
        (failing({7}, words="the cache is corrupt"), 1, "only with `error: the pool is empty`"),
        (failing({7}, status=502), 1, "HTTP 502"),
        (failing(range(1, 36)), 1, "accepted only in 1 of 40 replies"),
    ],
)
def test_another_error_or_clearly_more_of_them_is_not_excused(workdir, later, status, why):
    case = {"name": "load", "requests": 40, "warmup": 0, "output_tokens": 2}
    for script, expected in ((failing({3}), 1), (later, status)):
        with MockServer(script=script) as server:
            write_plan(workdir, {"llm": {"url": server.url}}, [case])
            assert servegate("run").exit_code == expected
        if not FILE.exists():
            accept()
    assert why in findings(OUT, check="completion")[0]["message"]


def test_an_entry_holds_for_its_server_release_and_case_alone(workdir):
    def plan(name="llm", release="1", case="quick"):
        server = {"command": mock_command("--answer no {release}"), "releases": [release]}
        write_plan(
            workdir, {name: server}, [{"name": case, "requests": 1, "expect": {"text": "y"}}]
        )
        return servegate("run").exit_code

    assert plan() == 1
    accept()
    assert [plan(), plan(name="other"), plan(case="other"), plan(release="2")] == [0, 1, 1, 1]
    assert "accepted only on 1, and this is 2" in findings(OUT, "fail")[0]["message"]


def test_the_file_lies_beside_the_plan_and_keeps_what_the_user_wrote(workdir):
    (folder := workdir / "deploy").mkdir()
    with ApiServer(BUGS) as server:
        llm = {"url": server.url, "engine": "openai", "checks": ["stream_form", "budgets"]}
        case = {"name": "one", "requests": 1, "ignore_eos": False}
        plan = write_plan(folder, {"llm": llm}, [case], probes=True).relative_to(workdir)
        servegate("run", plan)
        assert accept("--code", "stream_form", reason="clients: cope\nwith it").exit_code == 0
        written = (folder / FILE).read_text() + "# Ask the gateway's owners.\n"
        (folder / FILE).write_text(written)
        assert servegate("run", plan).exit_code == 1
        assert accept().exit_code == 0
        assert "has these failures already" in accept().stdout
        assert servegate("run", plan).exit_code == 0
    assert ((folder / FILE).read_text().startswith(written), FILE.exists()) == (True, False)
    entries = yaml.safe_load((folder / FILE).read_text())
    assert [entry["reason"] for entry in entries] == ["clients: cope with it", "filed upstream"]


def test_a_regression_of_a_diff_is_accepted_under_the_plans_name(workdir):
    with ApiServer() as base, ApiServer({"no_done"}) as head:
        sides = ["--url", base.url, "--url", head.url, "--engine", "openai", "--no-timing"]
        again = ["diff", *sides, "--checks", "stream_form", "--case", "text"]
        assert servegate(*again).exit_code == 1
        accept()
        assert servegate(*again).exit_code == 0
        assert run(head, "--checks", "stream_form").exit_code == 0
    assert read_run(OUT)["policy"]["accepted"][0]["server"] == "server"


def test_what_leaves_nothing_to_judge_cannot_be_accepted(workdir):
    assert servegate("run", "--command", "false {port}").exit_code == 1
    result = accept()
    assert (result.exit_code, "not accepted: start" in result.stderr) == (2, True)
    assert not FILE.exists()


def test_bad_input_is_named_and_nothing_is_written(workdir):
    assert "cannot read" in accept().stderr
    with ApiServer(BUGS) as server:
        run(server)
    assert "--reason is empty" in accept(reason=" ").stderr
    assert "no failure has 'stream'" in accept("--code", "stream").stderr
    assert not FILE.exists()
    FILE.write_text("[]\n")
    assert (accept().exit_code, FILE.read_text()) == (2, "[]\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "- reason: x\n  failure: []\n",
            "yaml:2: [0].failure: unknown key; did you mean 'failures'",
        ),
        ("- failures: [{code: a, received: b}]\n", "yaml:1: [0]: 'reason' is required"),
        (
            "- reason: x\n  failures: [{code: a}]\n",
            "yaml:2: [0].failures[0]: 'received' is required",
        ),
        ("- reason: x\n  failures: [{code: a, received: b, replies: few}]\n", "such as `1 of 40`"),
        ("reason: x\n", "expected a list"),
        ("- reason: [\n", "yaml:2"),
    ],
)
def test_a_mistake_in_the_file_stops_the_run_before_it_starts(workdir, text, words):
    FILE.write_text(text)
    result = servegate("run", "--command", "false {port}")
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_typed_on_windows_is_heeded(workdir, encoding):
    typed = (
        "- reason: café\r\n  failures:\r\n  - {code: stream_form.chat.no_done, received: '*'}\r\n"
    )
    FILE.write_bytes(typed.encode(encoding))
    with ApiServer({"no_done"}) as server:
        run(server)
        assert [found["part"] for found in findings(OUT, "fail")] == ["completion"]
        accept()
        assert run(server).exit_code == 0
