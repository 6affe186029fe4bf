"""`source: {tree: PATH}`, on a toy engine."""

import json

import pytest

from support.cli import findings, read_run, servegate
from support.scratch_git import Repository
from support.toy_vllm import FILES, toy_server

CORE = FILES["vllm/core.py"]
BUILT = {"vllm/_version.py": "", "vllm/deleted.py": ""}


@pytest.fixture
def repo(tmp_path, monkeypatch):
    repo = Repository(tmp_path / "vllm fork")
    plan = {"servers": {"s": toy_server(tmp_path, BUILT, source={"tree": "."})}}
    repo.commit("Start", FILES | {"servegate.yaml": json.dumps(plan), ".gitignore": "out"})
    monkeypatch.chdir(repo.root)
    return repo


def diff():
    return servegate("diff", "--base-ref", "HEAD", "--no-timing", "--out", "out")


def test_each_side_runs_its_own_code(repo):
    repo.write({"vllm/core.py": CORE + "import vllm._version"})
    assert diff().exit_code == 0
    assert read_run("out")["policy"]["not_run"] == []
    repo.write({"vllm/core.py": CORE + "BUGS.append('padding')"})
    assert diff().exit_code == 1
    assert findings("out", "fail", "embeddings")
    assert not list(repo.root.rglob("*.pyc"))


def test_a_change_inside_functions_is_forked_from_the_start_and_its_lines_are_recorded(repo):
    main = FILES["vllm/core.py"]
    repo.write({"vllm/core.py": main + "import vllm._version"})
    assert diff().exit_code == 0
    assert [one["forked"] for one in read_run("out")["servers"]] == [False, False]
    repo.write({"vllm/core.py": main.replace("def work(word):", "def work(word):\n    str(word)")})
    assert diff().exit_code == 0
    run = read_run("out")
    assert [one["forked"] for one in run["servers"] if one["name"] == "head"] == [True]
    assert run["change"]["statements"] == {"reached": 1, "of": 1}


def test_a_module_that_the_checkout_lacks_does_not_come_from_the_release(repo):
    repo.write({"vllm/core.py": CORE + "import vllm.deleted"})
    assert diff().exit_code == 1
    assert "No module named 'vllm.deleted'" in findings("out", "fail", "start")[0]["message"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"csrc/attention.cu": ""}, "any of this change, which is only in code that must be built"),
        ({"rust/a.rs": "", "vllm/new.py": ""}, "the change to rust/a.rs, since nothing is built"),
        ({"docs/a.md": ""}, "any of this change, which is outside the engine's Python package"),
    ],
)
def test_what_cannot_run_heads_the_report(repo, files, said):
    repo.write(files)
    result = diff()
    assert result.exit_code == 0
    assert result.stdout.strip().startswith(f"Not run:    {said}")
    assert said in (repo.root / "out/summary.md").read_text().replace("&#x27;", "'")


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    result = servegate("run", "--engine", "vllm", "--parrot", "--tree", tmp_path)
    assert result.exit_code == 2
    assert "has no vllm/sampling_params.py" in result.stderr
