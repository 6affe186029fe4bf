"""`servegate init` in a folder of a larger repository."""

import re

import pytest
import yaml

from support.cli import servegate
from support.project import write
from support.repositories import KINDS
from support.scratch_git import Repository


@pytest.mark.parametrize("kind", KINDS)
def test_the_workflow_is_at_the_root_and_works_in_the_folder(tmp_path, monkeypatch, kind):
    Repository(tmp_path)
    monkeypatch.chdir(write(tmp_path / "apps/my llm", KINDS[kind]))
    result = servegate("init", "--source", tmp_path / "vendor/servegate")
    assert (result.exit_code, "cannot reach" in result.output) == (0, False)
    assert [path.parent.name for path in tmp_path.rglob("servegate.yaml")] == ["my llm"]
    assert list(tmp_path.rglob(".github")) == [tmp_path / ".github"]
    text = (tmp_path / ".github/workflows/servegate.yml").read_text()
    workflow = yaml.safe_load(text)
    assert workflow["env"]["SERVEGATE_SOURCE"] == "./../../vendor/servegate"
    paths = [p for call in re.findall(r"hashFiles\((.*?)\)", text) for p in call.split("'")[1::2]]
    for name, job in workflow["jobs"].items():
        folder = job.get("defaults", {}).get("run", {}).get("working-directory")
        assert folder == (None if name == "merge-gate" else "apps/my llm")
        paths += [p for s in job["steps"] for p in s.get("with", {}).get("path", "").splitlines()]
    assert {"apps/my llm/servegate.yaml", "~/.cache/servegate/*"} <= set(paths)
    assert [path for path in paths if not path.lstrip("!").startswith(("~/", "apps/my llm/"))] == []
    assert servegate("init", "--only", "workflow", "--source", "./x").exit_code == 2
