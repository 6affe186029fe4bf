"""Clean copies of a git commit and of a working tree. The user's repository is only read.

A copy is a small repository of its own, which borrows the user's objects and has its tags, since
many builds ask git for their version.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from servegate._records.errors import RunnerError, UsageError
from servegate._system.commands import CommandError, output
from servegate._system.git import git

# In a git hook these name the user's repository, whichever folder a command runs in.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_PROJECTS = ("pyproject.toml", "setup.py", "CMakeLists.txt")
_SUBMODULE = "160000"
_POINTER = b"version https://git-lfs"


def repository_root(folder: Path) -> Path | None:
    root = git(folder, "rev-parse", "--show-toplevel")
    return Path(root) if root else None


def commit_of(root: Path, ref: str) -> str | None:
    return git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}") or None


def need_commit(flag: str, ref: str) -> tuple[Path, str]:
    """The root of the current repository, and the commit that the user names with `flag`."""
    if not ref.strip():
        raise UsageError(f"{flag} is empty; is a shell variable unset?")
    try:
        root = Path(_git(Path(), "rev-parse", "--show-toplevel").strip())
    except RunnerError as error:
        raise UsageError(f"{flag} needs a git repository: {error}") from None
    if commit := commit_of(root, ref):
        return root, commit
    raise UsageError(
        f"{flag}: this repository has no commit '{ref}'. If the checkout is shallow, fetch it "
        "first: `git fetch origin COMMIT`, or `fetch-depth: 0` for actions/checkout"
    )


def describe(root: Path, commit: str) -> str:
    """`1a2b3c4 Its subject`."""
    return git(root, "log", "-1", "--no-show-signature", "--format=%h %s", commit)


def changed_files(root: Path, base: str, head: str | None) -> list[Path]:
    """The files in which the commit `head`, or else the working tree, differs from `base`."""
    names = _git(
        root, "diff", "--name-only", "--no-renames", "-z", base, *filter(None, [head]), "--"
    )
    tracked = [Path(name) for name in names.split("\0") if name]
    if head:
        return tracked
    return sorted(
        {*tracked, *({*source_files(root)} & {*_listed(root, "--others", "--exclude-standard")})}
    )


def export_commit(root: Path, commit: str, target: Path) -> None:
    """Write a commit's files to `target`, with the submodules that are checked out in `root`."""
    index = _new_repository(root, commit, target)
    # The user's repository writes them, as it has the filters and can fetch what a clone left out.
    large = [name for name in _listed(root, ":(attr:filter=lfs)") if (root / name).is_file()]
    pointers = any(_is_pointer(root / name) for name in large)
    env = {"GIT_LFS_SKIP_SMUDGE": "1"} if pointers else {}
    _git(root, "checkout-index", "--all", f"--prefix={target}/", index=index, env=env)
    # A checkout may have some of its large files and lack others, and both sides must be alike.
    for same in {*large} - {*changed_files(root, commit, None)} if pointers else ():
        shutil.copy2(root / same, target / same)
    for entry in _git(target, "ls-files", "--stage", "-z").split("\0"):
        if entry.startswith(_SUBMODULE):
            about, name = entry.split("\t", 1)
            pinned = about.split()[1]
            if not (root / name / ".git").exists():
                continue
            if not commit_of(root / name, pinned):
                raise UsageError(f"the submodule {name} lacks the commit {pinned}: fetch it there")
            export_commit(root / name, pinned, target / name)


def copy_sources(folder: Path, target: Path) -> None:
    """Copy `source_files(folder)` to `target`."""
    try:
        target.mkdir(parents=True, exist_ok=True)
        for name in (names := list(source_files(folder))):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / name, target / name, follow_symlinks=False)
    except OSError as error:
        raise RunnerError(f"cannot copy {error.filename}: {error.strerror}") from None
    for inner in {Path(), *(parent for name in names for parent in name.parents)}:
        if (folder / inner / ".git").exists() and (commit := commit_of(folder / inner, "HEAD")):
            _new_repository(folder / inner, commit, target / inner)


def _is_pointer(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(len(_POINTER)) == _POINTER


def keep_links_inside(root: Path, target: Path) -> None:
    """In the copy `target`, a link to a file of the checkout must lead to the copy's own."""
    for parent, folders, names in os.walk(target):
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders + names)):
            goal = Path(os.path.realpath(link))
            if goal.is_relative_to(root) and not goal.is_relative_to(target):
                name = goal.relative_to(root)
                # What git ignores, such as a model, is in the checkout alone.
                if not (name.parts and git(root, "check-ignore", "--", str(name))):
                    link.unlink()
                    link.symlink_to(target / name)


def source_files(folder: Path) -> Iterator[Path]:
    """What a commit of everything would hold, less results, environments and builds' leftovers."""
    if not (folder / ".git").exists():
        for parent, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if not _is_made(Path(parent, name)))
            links = [name for name in folders if Path(parent, name).is_symlink()]
            yield from (Path(parent, name).relative_to(folder) for name in sorted(names + links))
        return
    tracked = set(_listed(folder, "--cached"))
    for name in sorted({*tracked, *_listed(folder, "--others", "--exclude-standard")}):
        path = folder / name
        if name not in tracked and any(_is_made(folder / one) for one in name.parents[:-1]):
            continue
        if path.is_symlink() or path.is_file():
            yield name
        elif (path / ".git").exists():
            yield from (name / inner for inner in source_files(path))


def _listed(root: Path, *options: str) -> list[Path]:
    return [Path(name) for name in _git(root, "ls-files", "-z", *options).split("\0") if name]


def _is_made(folder: Path) -> bool:
    if folder.name in (".git", "__pycache__") or folder.suffix == ".egg-info":
        return True
    if folder.name == "build":
        return any((folder.parent / name).exists() for name in _PROJECTS)
    marks = ("pyvenv.cfg", "CACHEDIR.TAG", "run.json")
    has_mark = any(os.path.exists(folder / mark) for mark in marks)  # noqa: PTH110 (never raises)
    return has_mark or folder.name.startswith(".servegate-partial-")


def _new_repository(root: Path, commit: str, target: Path) -> Path:
    """Make `target` a repository at `commit`, and write none of its files. Gives its index."""
    common = root / _git(root, "rev-parse", "--git-common-dir").strip()
    hashes = "sha1" if len(commit) == 40 else "sha256"
    _git(root, "init", "--quiet", "--template=", f"--object-format={hashes}", str(target))
    own = target / ".git"
    (own / "objects/info/alternates").write_text(f"{common.resolve() / 'objects'}\n")
    if (common / "shallow").exists():
        shutil.copy(common / "shallow", own)
    tags = _git(root, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    _git(target, "update-ref", "--stdin", input=f"{tags}option no-deref\nupdate HEAD {commit}\n")
    whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
    _git(root, *whole, "read-tree", commit, index=own / "index")
    return own / "index"


def _git(
    folder: Path,
    *arguments: str,
    index: Path | None = None,
    input: str = "",
    env: dict[str, str] | None = None,
) -> str:
    env = {k: value for k, value in os.environ.items() if k not in REPOSITORY_VARIABLES} | (
        env or {}
    )
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    command = ["git", "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        return output(command, timeout=None, input=input, cwd=folder, env=env)
    except CommandError as error:
        raise RunnerError(f"git failed in {folder.absolute()}: {error}") from None
