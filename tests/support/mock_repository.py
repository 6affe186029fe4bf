"""A repository whose server is the mock, for `diff --base-ref`. Tests import its fixtures."""

import json

import pytest

from support.cli import servegate
from support.plans import QUICK, mock_command
from support.scratch_git import Repository

BROKEN = "--fault no_usage"


def plan(**server):
    server = {"command": "sh serve.sh {port}"} | server
    return json.dumps({"servers": {"s": server}, "cases": [QUICK], "probes": False})


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVEGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("STARTS", str(tmp_path / "starts"))
    repo = Repository(tmp_path / "my project")
    serve = mock_command().replace("{port}", '"$1"')
    script = f'echo up >>"$STARTS"; touch litter; exec {serve} $(cat flags) "$@"'
    files = {"serve.sh": script, "flags": "", "servegate.yaml": plan(), ".gitignore": "made/"}
    repo.commit("Start", files)
    monkeypatch.chdir(repo.root)
    return repo


@pytest.fixture
def diff(tmp_path):
    return lambda ref, *more: servegate(
        "diff", "--base-ref", ref, "--no-timing", "--out", tmp_path / "out", *more
    )


def starts(tmp_path):
    return len((tmp_path / "starts").read_text().split())
