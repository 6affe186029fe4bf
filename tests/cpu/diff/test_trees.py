"""The copy of a commit and the copy of a working tree differ only by the change."""

from servegate._system.trees import copy_sources, export_commit
from support.scratch_git import Repository

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:1\nsize 5\n"
# As Git LFS does, it leaves a pointer alone when it is told to.
SMUDGE = 'test -n "$GIT_LFS_SKIP_SMUDGE" && cat || echo large'


def copies(repo, tmp_path):
    export_commit(repo.root, repo.git("rev-parse", "HEAD"), tmp_path / "base")
    copy_sources(repo.root, tmp_path / "head")
    return tmp_path / "base", tmp_path / "head"


def test_a_submodule_is_a_repository_on_both_sides(tmp_path):
    inner, repo = Repository(tmp_path / "inner"), Repository(tmp_path / "outer")
    commit = inner.commit("Inner", {"a": "1"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, "third/inner")
    repo.commit("Outer")
    for copy in copies(repo, tmp_path):
        assert repo.git("-C", copy / "third/inner", "rev-parse", "HEAD") == commit


def test_a_large_file_that_the_checkout_has_not_fetched_is_fetched_for_neither_side(tmp_path):
    repo = Repository(tmp_path / "repo")
    repo.commit("Start", {".gitattributes": "*.bin filter=lfs", "model.bin": POINTER})
    repo.git("config", "filter.lfs.smudge", SMUDGE)
    assert [(copy / "model.bin").read_text() for copy in copies(repo, tmp_path)] == [POINTER] * 2
