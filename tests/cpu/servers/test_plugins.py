"""Another package adds an engine or a named setting, in one file."""

import os
import subprocess
import sys

import pytest

from servegate._engines.table import ENGINES
from support.cli import findings, read_run, servegate
from support.launching import executable
from support.plans import write_plan

TOY = "toy = toy:TOY"
ENGINE = """
from servegate.extend import Engine, Launch

TOY = Engine(
    name="toy",
    counters={"prompt_tokens": "vllm:prompt_tokens_total"},
    launch=Launch(
        program="toy-server",
        hub_flag="--weights",
        options={"model_name": "--model", "context_length": "--context"},
        flags={"--metrics": None},
    ),
)
"""
SETTING = """
from servegate.extend import EngineSetting

ONE_SLOT = EngineSetting(
    engine="llama.cpp", name="one_slot", flags={"--parallel": "1"}, proof="n_slots = 1"
)
"""
# The mock server, which first logs how many slots it was asked for, unless it is deaf to that.
PROGRAM = """#!/bin/sh
echo "$@"
case "$DEAF $*" in " "*"--parallel 1"*) echo "n_slots = 1" ;; esac
exec PYTHON -S MOCK "$@"
"""


@pytest.fixture
def install(workdir, monkeypatch):
    """Installs a package of one module, and gives the arguments that run a plan of this server."""

    def install(group, entry, source, server):
        (workdir / "toy.py").write_text(source)
        (info := workdir / "toy-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[servegate.{group}]\n{entry}\n")
        executable(workdir / "toy-server", PROGRAM)
        monkeypatch.syspath_prepend(workdir)
        monkeypatch.setenv("PATH", str(workdir), prepend=os.pathsep)
        vars(ENGINES).pop("data", None)
        checks = ["completion", "usage", "counters"]
        return "run", write_plan(workdir, {"s": server}, probes=True, checks=checks), "--out", "out"

    yield install
    vars(ENGINES).pop("data", None)
    sys.modules.pop("toy", None)


def verdicts(check):
    return {finding["verdict"] for finding in findings("out", check=check)}


def test_an_engine_is_launched_and_judged(install, workdir):
    server = {"engine": "toy", "model": "org/m", "context_length": 5000}
    # In a new process, so that the plugin is the first to import `servegate.extend`.
    command = [sys.executable, "-m", "servegate", *install("engines", TOY, ENGINE, server)]
    env = {**os.environ, "PYTHONPATH": str(workdir)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    (server,) = read_run("out")["servers"]
    assert (server["engine"], server["launcher"]) == ("toy", "binary")
    assert server["args"] == ["--metrics", "--model", "org/m", "--context", "5000"]
    assert verdicts("usage") == verdicts("counters") == {"pass"}


def test_its_faults_fail(install):
    server = {"engine": "toy", "model": "org/m", "args": ["--fault", "no_usage"]}
    assert servegate(*install("engines", TOY, ENGINE, server)).exit_code == 1
    assert "fail" in verdicts("usage")


@pytest.mark.parametrize(("env", "verdict"), [({}, "pass"), ({"DEAF": "1"}, "error")])
def test_a_setting_is_passed_and_owes_its_proof(install, workdir, env, verdict):
    (workdir / "m.gguf").touch()
    server = {
        "engine": "llama.cpp",
        "model": "./m.gguf",
        "source": {"binary": "./toy-server"},
        "env": env,
        "waive": {"counters": "the mock has no counters of llama.cpp"},
        "variants": {"alone": {"settings": ["one_slot"]}},
    }
    done = servegate(*install("settings", "one_slot = toy:ONE_SLOT", SETTING, server))
    assert verdicts("settings") == {verdict}, done.output
    assert verdicts("completion") == {"pass"}
    assert read_run("out")["servers"][0]["args"][-2:] == ["--parallel", "1"]


@pytest.mark.parametrize(
    ("group", "entry", "source", "words"),
    [
        ("engines", "other = toy:TOY", ENGINE, "must be an Engine named 'other'"),
        ("engines", "toy = toy:Launch", ENGINE, "must be an Engine named 'toy'"),
        ("settings", "x = toy:TOY", ENGINE, "must be an EngineSetting that names its `engine`"),
        ("settings", "x = toy:ONE_SLOT", SETTING.replace("a.cpp", "acpp"), "mean 'llama.cpp'"),
        ("settings", "x = toy:ONE_SLOT", SETTING.replace("one_slot", "two_slots"), "already"),
        ("settings", "x = toy:ONE_SLOT", SETTING.replace('"1"', "1"), "must be a string"),
        ("settings", "x = toy:ONE_SLOT", SETTING.replace("n_slots", "("), "no regular expression"),
    ],
    ids=["misnamed", "no engine", "no setting", "unknown engine", "taken", "number", "bad proof"],
)
def test_a_bad_plugin_is_named(install, group, entry, source, words):
    done = servegate(*install(group, entry, source, {"engine": "vllm", "model": "org/m"}))
    said = " ".join(done.stderr.split())
    assert done.exit_code == 2
    assert f"(servegate.{group})" in said
    assert words in said
