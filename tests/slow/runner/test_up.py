"""`servegate up PLAN -- CMD`, and the action's way to it."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from servegate._run.runner import hand_over
from support.cli import read_run, servegate
from support.mock_server import MockServer
from support.plans import mock_command, write_plan

SAVE = 'echo "$SERVEGATE_RELEASE $SERVEGATE_MODEL $SERVEGATE_URL" >> seen'
ASK = """
import os, urllib.request
urllib.request.urlopen(os.environ["SERVEGATE_URL"] + "/v1/completions", b'{"prompt": "a"}')
"""


def plan(folder, flags="", releases=("1", "2")):
    command = mock_command(f"--model m{{release}} {flags}")
    return write_plan(folder, {"llm": {"command": command, "releases": list(releases)}})


def seen():
    return [line.split()[:2] for line in Path("seen").read_text().splitlines()]


@pytest.mark.parametrize(("bad", "status"), [("none", 0), ("1", 1)])
def test_the_command_runs_on_each_release_whatever_the_last_did(workdir, bad, status):
    script = f'{SAVE}; test "$SERVEGATE_RELEASE" != {bad} || exit 7'
    result = servegate("up", plan(workdir), "--", "sh", "-c", script, "--help")
    assert (result.exit_code, seen()) == (status, [["1", "m1"], ["2", "m2"]])
    assert ("fail   sh exited with 7, using llm 1" in result.stderr) == bool(status)
    assert "pass   sh passed, using llm 2" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(("known", "status"), [({}, 1), ({"start": "it is broken"}, 0)])
def test_a_release_that_does_not_start_stops_no_other(workdir, known, status):
    plan(workdir, "--ttft {release}", [{"release": "bad", "known_failures": known}, "0"])
    result = servegate("up", "--", "sh", "-c", SAVE)
    assert (result.exit_code, seen()) == (status, [["0", "m0"]])


def test_a_server_that_dies_fails_though_the_command_passes(workdir):
    plan(workdir, "--fault crash --fault-after 1", ["1"])
    result = servegate("up", "--", "sh", "-c", '"$0" -c "$1"; sleep 1.5', sys.executable, ASK)
    assert (result.exit_code, "fail   llm 1: the server exited" in result.stderr) == (1, True)


@pytest.mark.parametrize(("code", "status"), [(ASK, 0), ("", 3)], ids=["asks", "idle"])
def test_strict_wants_the_server_used(workdir, monkeypatch, code, status):
    monkeypatch.setattr(hand_over, "LAG_S", 0.1)
    plan(workdir, "--metrics", ["1"])
    assert servegate("up", "--strict", "--", sys.executable, "-c", code).exit_code == status


@pytest.mark.parametrize(
    ("words", "said"),
    [(["--"], "no command"), (["--", "pytest -q"], "sh -c"), (["--strict"], "would be ignored")],
)
def test_a_bad_command_is_refused_before_any_start(workdir, words, said):
    result = servegate("up", plan(workdir), *words)
    assert (result.exit_code, said in result.stderr) == (2, True)
    assert not Path("servegate-results").exists()


def test_sigterm_ends_the_command_and_the_server(workdir):
    argv = [sys.executable, "-m", "servegate", "up", plan(workdir), "--"]
    script = ["sh", "-c", "sleep 60 & echo running; wait"]
    with subprocess.Popen([*argv, *script], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "running\n"
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
    assert process.returncode == 143
    assert not [c for c in children if c.is_running() and c.status() != "zombie"]


def action(**inputs):
    env = os.environ | {"GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "", "OUT": "out"}
    argv = [sys.executable, "-m", "servegate._cli.action"]
    return subprocess.run(argv, env=env | inputs, capture_output=True, text=True)


def test_the_action_runs_a_script_on_each_release(workdir):
    done = action(COMMAND="up", PLAN=str(plan(workdir)), SCRIPT=f"{SAVE}\nfalse | true\n")
    assert (done.returncode, len(seen())) == (1, 2)
    assert Path("outputs").read_text() == "verdict=fail\n"


def test_the_action_can_diff(workdir):
    with MockServer() as base, MockServer(fault=lambda seen: "http_500") as head:
        args = f"--url {base.url} --url {head.url} --case chat --no-probes --no-timing"
        assert action(COMMAND="diff", ARGS=args).returncode == 1
    assert read_run("out")["command"] == "diff"


@pytest.mark.parametrize(
    "inputs", [{"COMMAND": "up"}, {"SCRIPT": "true"}, {"COMMAND": "bench"}, {"ARGS": "'"}]
)
def test_the_action_refuses_inputs_that_do_not_fit(workdir, inputs):
    done = action(**inputs)
    assert (done.returncode, done.stderr.startswith("error: ")) == (2, True)
