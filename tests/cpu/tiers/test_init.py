import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from servegate._cli import init
from servegate._cli.adoption import source as own_source
from support.cli import servegate
from support.project import PASSES, write

SOURCE = "git+https://example.com/servegate@v1"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "project", {}))


def workflow(*args):
    result = servegate("init", *args)
    assert result.exit_code == 0, result.output
    return yaml.safe_load(init.WORKFLOW.read_text())


def installed_from(monkeypatch, origin):
    copy = SimpleNamespace(read_text=lambda name: origin and json.dumps(origin))
    monkeypatch.setattr(own_source, "metadata", SimpleNamespace(distribution=lambda name: copy))


def test_the_matrix_follows_the_plan():
    workflow("--source", SOURCE)
    init.PLAN.write_text(init.PLAN.read_text().replace("[0.36.0]", "[0.27.1, 0.30.0, 0.32.0]", 1))
    assert json.loads(servegate("init", "--print-matrix").stdout) == [
        {"name": name, "shard": f"{number}/6"}
        for number, name in enumerate(
            [
                "vlm 0.27.1",
                "vlm 0.30.0",
                "vlm 0.32.0",
                "audio 0.36.0",
                "speech 0.36.0",
                "parrot 0.36.0",
            ],
            1,
        )
    ]
    servers = json.loads(servegate("init", "--print-servers").stdout)
    assert servers == ["vlm", "audio", "speech", "parrot"]


def test_nothing_is_replaced_without_force():
    init.PLAN.write_text("mine")
    result = servegate("init", "--source", SOURCE)
    assert (result.exit_code, init.WORKFLOW.exists()) == (2, False)
    assert "--force" in result.stderr
    workflow("--source", SOURCE, "--only", "workflow")
    assert init.PLAN.read_text() == "mine"
    workflow("--source", SOURCE, "--force")
    assert "servers:" in init.PLAN.read_text()


def test_the_final_job_needs_the_tier_only_if_there_is_one():
    jobs = workflow("--source", SOURCE)["jobs"]
    assert "tests" not in jobs
    assert jobs["merge-gate"]["needs"] == ["plan", "gate"]
    settings = "[project]\nrequires-python = '>=3.11.4'"
    write(Path.cwd(), {"tests/cpu/test_a.py": PASSES, "pyproject.toml": settings})
    jobs = workflow("--source", SOURCE, "--force")["jobs"]
    assert jobs["tests"]["strategy"]["matrix"]["python"] == ["3.11", "3.12", "3.13", "3.14"]
    assert jobs["merge-gate"]["needs"] == ["plan", "gate", "tests"]


@pytest.mark.parametrize("middle", ["success", "failure", "skipped", "cancelled"])
def test_the_final_job_passes_only_on_successes(middle):
    script = workflow("--source", SOURCE)["jobs"]["merge-gate"]["steps"][0]["run"]
    done = subprocess.run(["/bin/sh", "-ec", script], env={"RESULTS": f"success {middle} success"})
    assert (done.returncode == 0) == (middle == "success")


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (
            {"url": "https://me:pw@example.com/s", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+https://example.com/s@abc",
        ),
        ({"url": "https://example.com/s.whl", "archive_info": {}}, "https://example.com/s.whl"),
        ({"url": "file:///no/my%20wheels/s.whl", "archive_info": {}}, "/no/my wheels/s.whl"),
        ({"url": "file:///no/clone", "dir_info": {}}, "/no/clone"),
    ],
)
def test_the_source_is_where_this_copy_came_from(monkeypatch, origin, source):
    installed_from(monkeypatch, origin)
    assert workflow()["env"]["SERVEGATE_SOURCE"] == source
    assert ("cannot reach" in servegate("init", "--force").stderr) == source.startswith("/")


def test_a_clone_stands_for_its_origin(monkeypatch, tmp_path):
    def git(*args):
        who = ["-c", "user.name=x", "-c", "user.email=x@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *args], cwd=tmp_path, text=True).strip()

    git("init", "-q")
    git("init", "-q", "project")
    git("commit", "-q", "--allow-empty", "--no-verify", "-m", "x")
    git("remote", "add", "origin", "git@example.com:org/servegate.git")
    installed_from(monkeypatch, {"url": tmp_path.as_uri(), "dir_info": {}})
    expected = f"git+https://example.com/org/servegate.git@{git('rev-parse', 'HEAD')}"
    assert workflow()["env"]["SERVEGATE_SOURCE"] == expected


@pytest.mark.parametrize(
    "source",
    [None, "", "servegate", "servegate==1", "./${{ x }}", "git+https://token@example.com/s"],
)
def test_no_bare_name_or_credential_is_written(monkeypatch, source):
    installed_from(monkeypatch, None)
    result = servegate("init", *([] if source is None else ["--source", source]))
    assert result.exit_code == 2
    assert "--source" in result.stderr
    assert not init.PLAN.exists()
