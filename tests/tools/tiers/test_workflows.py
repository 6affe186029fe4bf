"""The workflows and the action, checked by actionlint (which must be on PATH) and by bash."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.cli import servegate
from support.mock_server import MockServer
from support.project import PASSES, write
from support.repositories import KINDS

ROOT = Path(__file__).parents[3]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def actionlint(folder, workflow):
    assert shutil.which("actionlint"), "put actionlint on PATH, as .ci/run does"
    write(folder, {".github/workflows/it.yml": workflow.encode()})
    done = subprocess.run(["actionlint"], cwd=folder, capture_output=True, text=True)
    assert bool(done.returncode) == bool(done.stdout + done.stderr)
    return done.stdout + done.stderr


def job(steps, **more):
    jobs = {"it": {"runs-on": "ubuntu-24.04", "steps": steps, **more}}
    return yaml.safe_dump({"on": "push", "jobs": jobs})


@pytest.mark.parametrize("files", [{}, {"tests/cpu/test_a.py": PASSES}], ids=["plain", "tiers"])
def test_what_init_writes(tmp_path, monkeypatch, files):
    monkeypatch.chdir(write(tmp_path, files))
    assert servegate("init").exit_code == 0
    workflow = Path(".github/workflows/servegate.yml").read_text()
    assert actionlint(tmp_path, workflow) == ""
    assert "serverz" in actionlint(tmp_path, workflow.replace("outputs.servers", "outputs.serverz"))
    # vLLM's own builds need a container engine or a newer C library than a test machine may have.
    checked = servegate("run", "--check-only", "--package", "vllm")
    assert checked.exit_code == 0, checked.output
    assert checked.output.strip().endswith("preflight ok")


GPU = {"compose.yaml": "image: lmsysorg/sglang:v0.5.23"}


@pytest.mark.parametrize("files", [*KINDS.values(), GPU], ids=[*KINDS, "gpu"])
def test_each_kinds_workflow_and_its_jobs_alone(tmp_path, monkeypatch, files):
    monkeypatch.chdir(write(tmp_path, files | {"tests/cpu/test_a.py": PASSES}))
    jobs = servegate("init", "--print-jobs").stdout
    assert actionlint(tmp_path, f"on: push\njobs:\n{jobs}") == ""
    assert servegate("init").exit_code == 0
    assert actionlint(tmp_path, Path(".github/workflows/servegate.yml").read_text()) == ""


def test_our_own_workflow(tmp_path):
    assert actionlint(tmp_path, (ROOT / ".github/workflows/ci.yml").read_text()) == ""


def test_the_action_as_a_workflow_uses_it(tmp_path):
    shutil.copy(ROOT / "action.yml", tmp_path)
    use = {"uses": "./", "id": "gate", "with": {"plan": "a.yaml", "args": "--strict"}}
    read = {"run": "true", "if": "steps.gate.outputs.verdict == 'pass'"}
    assert actionlint(tmp_path, job([use, read])) == ""
    assert "not defined in action" in actionlint(tmp_path, job([use | {"with": {"plans": "a"}}]))


def test_the_actions_own_steps(tmp_path):
    """actionlint does not look into a composite action's steps, so they are given as a job."""
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    workflow = yaml.safe_load(job(ACTION["runs"]["steps"], outputs=outputs))
    workflow["on"] = {"workflow_call": {"inputs": inputs}}
    assert actionlint(tmp_path, yaml.safe_dump(workflow)) == ""
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]


@pytest.mark.parametrize(("fault", "status", "verdict"), [(None, 0, "pass"), ("empty", 1, "fail")])
def test_the_actions_scripts_take_inputs_as_text(tmp_path, fault, status, verdict):
    (tmp_path / "servegate").symlink_to(sys.prefix)
    scripts = {step.get("id"): step.get("run") for step in ACTION["runs"]["steps"]}
    with MockServer(fault=lambda seen: fault, model="a $(model)") as server:
        plan = {"servers": {"it": {"url": server.url}}, "cases": ["text"], "probes": False}
        write(tmp_path, {"my $plan.yaml": json.dumps(plan)})
        env = os.environ | {
            "RUNNER_TEMP": str(tmp_path),
            "GITHUB_OUTPUT": "outputs",
            "GITHUB_STEP_SUMMARY": "",
            "COMMAND": "run",
            "SCRIPT": "",
            "PLAN": "my $plan.yaml",
            "ARGS": '--model "a $(model)"\n--strict',
            "OUT": "my results",
        }
        statuses = [
            subprocess.run(["bash", "-ec", scripts[step]], cwd=tmp_path, env=env).returncode
            for step in ("gate", "verdict")
        ]
    assert statuses == [status, 0]
    assert (tmp_path / "outputs").read_text() == f"verdict={verdict}\n"
    assert {seen.json["model"] for seen in server.requests if seen.json} == {"a $(model)"}
