"""`servegate diff --base-ref`, in repositories whose server is the mock."""

import json
import shlex
import sys

import pytest

from servegate._system.trees import copy_sources, export_commit
from support.cli import findings, read_run, servegate
from support.mock_repository import BROKEN, plan, starts
from support.scratch_git import Repository


def test_uncommitted_work_is_judged_and_the_checkout_is_never_touched(repo, diff):
    repo.write({"flags": BROKEN})
    before = repo.contents()
    assert diff("HEAD").exit_code == 1
    assert repo.contents() == before
    repo.commit("Break it")
    assert diff("HEAD").exit_code == 0
    assert diff("HEAD~").exit_code == 1


def test_several_jobs_give_the_same_verdicts_and_share_the_cached_base(repo, diff, tmp_path):
    assert diff("HEAD", "--jobs", 2).exit_code == 0
    repo.write({"flags": BROKEN})
    codes = []
    for jobs in (2, 1):
        assert diff("HEAD", "--jobs", jobs).exit_code == 1
        assert read_run(tmp_path / "out")["diffs"][0]["base"]["cached"]
        codes.append([found["code"] for found in findings(tmp_path / "out", "fail")])
    assert codes[0] == codes[1]


def test_a_git_hook_s_variables_do_not_lead_into_the_checkout(repo, diff, monkeypatch):
    repo.commit("Stage", {"servegate.yaml": plan(build="echo new >new; git add new")})
    monkeypatch.setenv("GIT_DIR", str(repo.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
    before = repo.contents()
    assert diff("HEAD").exit_code == 0
    assert repo.contents() == before


def test_the_base_is_cached_until_something_that_it_depends_on_changes(
    repo, diff, tmp_path, monkeypatch
):
    def base_starts(*more):
        before = starts(tmp_path)
        diff("main", *more)
        return starts(tmp_path) - before - 1

    assert diff("main").exit_code == 0
    repo.write({"flags": BROKEN})
    assert base_starts() == 0
    run = read_run(tmp_path / "out")
    assert (run["verdict"], run["diffs"][0]["base"]["cached"]) == ("fail", True)
    assert (tmp_path / "out/logs/base.log").exists()
    assert base_starts("--fresh-base") == 1
    assert base_starts("--max-tokens", 3) == 1
    (tmp_path / "day.jsonl").write_text('{"prompt": "one"}')
    assert [base_starts("--recorded", tmp_path / "day.jsonl") for _ in range(2)] == [1, 0]
    (tmp_path / "day.jsonl").write_text('{"prompt": "two"}')
    assert base_starts("--recorded", tmp_path / "day.jsonl") == 1
    monkeypatch.setenv("VLLM_ATTENTION_BACKEND", "other")
    assert base_starts() == 1


def test_a_base_that_does_not_start_is_an_error_and_is_not_cached(repo, diff, tmp_path):
    repo.commit("Break it", {"flags": "--fault nonsense"})
    repo.write({"flags": ""})
    assert [diff("HEAD").exit_code for _ in range(2)] == [3, 3]
    assert starts(tmp_path) == 4


def test_each_side_is_started_as_its_own_plan_says(repo, diff, tmp_path):
    repo.commit("Pin", {"servegate.yaml": plan(releases=["1"])})
    repo.write({"servegate.yaml": plan(releases=["2"], args=BROKEN.split())})
    assert diff("HEAD").exit_code == 1
    settings = read_run(tmp_path / "out")["diffs"][0]["settings"]
    assert {"release: 1 -> 2", "--fault: unset -> no_usage"} <= set(settings)


@pytest.mark.parametrize("earlier", [None, "servers: [", '{"servers": {"t": {"url": "x"}}}'])
def test_the_change_that_brings_the_plan_is_judged_by_it(repo, diff, earlier):
    (repo.root / "servegate.yaml").unlink()
    repo.commit("No usable plan", {"servegate.yaml": earlier} if earlier else {})
    repo.write({"servegate.yaml": plan(), "flags": BROKEN})
    assert diff("HEAD").exit_code == 1


def test_an_absolute_path_into_the_checkout_means_each_side_s_own_file(repo, diff):
    repo.commit("Two", {"two.sh": "exec sh serve.sh $1"})
    repo.write({"two.sh": f"exec sh serve.sh $1 {BROKEN}"})
    command = f"sh {shlex.quote(str(repo.root / 'two.sh'))} {{port}}"
    assert diff("HEAD", "--command", command).exit_code == 1


def test_an_editable_install_does_not_give_both_sides_the_checkout(repo, diff, tmp_path):
    site = tmp_path / "venv/lib/python3/site-packages/router-1.dist-info"
    site.mkdir(parents=True)
    origin = {"url": repo.root.as_uri(), "dir_info": {"editable": True}}
    (site / "direct_url.json").write_text(json.dumps(origin))
    (python := tmp_path / "venv/bin/python").parent.mkdir()
    python.symlink_to(sys.executable)
    module = "import os, sys; os.execlp('sh', 'sh', 'serve.sh', sys.argv[1], *{})"
    command = f"{python} -S -m router {{port}}"
    repo.commit("Py", {"src/router.py": module.format([]), "servegate.yaml": plan(command=command)})
    repo.write({"src/router.py": module.format(BROKEN.split())})
    assert diff("HEAD").exit_code == 1
    assert findings(tmp_path / "out", "pass", "start")


def test_each_side_is_built_in_its_own_copy(repo, diff, tmp_path):
    build = "mkdir made; (echo '#!/bin/sh'; cat serve.sh) >made/server; chmod +x made/server"
    repo.commit("Build", {"servegate.yaml": plan(build=build, command="made/server {port}")})
    assert diff("HEAD").exit_code == 0
    assert not (repo.root / "made").exists()
    (repo.root / "serve.sh").unlink()
    assert diff("HEAD").exit_code == 1
    assert findings(tmp_path / "out", "fail", "start")[0]["code"] == "start.build"


def test_a_program_that_git_ignores_is_never_shared(repo, diff):
    repo.write({"made/llama-server": "#!/bin/sh", "made/m.gguf": "", "made/serve.sh": "exit"})
    (repo.root / "made/llama-server").chmod(0o755)
    server = {"engine": "llama.cpp", "command": None, "model": "made/m.gguf"}
    repo.commit(
        "Binary", {"servegate.yaml": plan(**server, source={"binary": "made/llama-server"})}
    )
    result = diff("HEAD")
    assert (result.exit_code, "Add `build: COMMAND`" in result.output) == (2, True)
    repo.commit("Command", {"servegate.yaml": plan(command="sh made/serve.sh {port}")})
    result = diff("HEAD")
    assert (result.exit_code > 0, "git ignores made/serve.sh" in result.output) == (True, True)


@pytest.mark.parametrize(
    ("more", "words"),
    [(["nowhere"], "fetch it first"), (["HEAD", "--url", "http://127.0.0.1:1"], "running already")],
)
def test_bad_usage(repo, diff, more, words):
    result = diff(*more)
    assert (result.exit_code, words in result.output) == (2, True)


def test_a_repository_with_no_plan_is_sent_to_init(repo, diff):
    (repo.root / "servegate.yaml").unlink()
    repo.commit("No plan")
    result = diff("HEAD")
    assert (result.exit_code, "servegate init" in result.output) == (2, True)


def test_a_folder_that_is_no_repository_is_named(tmp_path, diff, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = diff("main")
    assert (result.exit_code, "needs a git repository" in result.output) == (2, True)


def test_copies_have_submodules_and_tags_also_from_a_shallow_clone(repo, tmp_path):
    inner = Repository(tmp_path / "inner")
    inner.commit("Old", {"kernel.c": "old"})
    local = ["-c", "protocol.file.allow=always"]
    repo.git(*local, "submodule", "add", inner.root, "third/inner")
    repo.commit("Add", {".gitattributes": "flags export-ignore"})
    repo.git("tag", "v1.0")
    clone = tmp_path / "clone"
    repo.git(*local, "clone", "--depth=1", "--recurse-submodules", repo.root.as_uri(), clone)
    (clone / "third/inner/kernel.c").write_text("new")
    (clone / "results").mkdir()
    (clone / "results/run.json").touch()
    export_commit(clone, repo.git("rev-parse", "HEAD"), tmp_path / "base")
    copy_sources(clone, tmp_path / "head")
    for name, text in (("base", "old"), ("head", "new")):
        assert (tmp_path / name / "third/inner/kernel.c").read_text() == text
        assert (tmp_path / name / "flags").exists()
        assert not (tmp_path / name / "results").exists()
        assert repo.git("-C", tmp_path / name, "describe", "--tags") == "v1.0"


def test_bisect_names_the_commit_that_brought_a_code(repo, tmp_path):
    repo.git("switch", "--create", "side")
    repo.commit("Begin the work", {"flags": "--fault nonsense"})
    repo.commit("Finish it", {"flags": ""})
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "side", "--message", "Merge a branch that was once broken")
    culprit = repo.commit("Break it", {"flags": BROKEN})
    repo.commit("Write the manual")
    before = repo.contents()
    ends = ["--good", "HEAD~3", "--bad", "HEAD"]
    result = servegate(
        "bisect", *ends, "--code", "baseline_replies.prompt_tokens", "--out", tmp_path / "out"
    )
    assert f"the first bad commit is {culprit[:12]} (Break it)" in result.output
    assert (result.exit_code, repo.contents()) == (0, before)
