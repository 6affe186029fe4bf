"""Requirements that name the user's own files: a folder of source, a wheel, or a pattern."""

import contextlib
import glob
import hashlib
import os
import re
from pathlib import Path

from servegate._records.errors import UsageError
from servegate._system.git import git
from servegate._system.trees import repository_root, source_files


def local_path(requirement: str) -> Path | None:
    """The file or folder that a requirement names, if it does."""
    text = re.sub(r"^.*@\s*(?=file:|[./])|\[.*\]$", "", requirement).removeprefix("file://")
    return Path(text) if ("/" in text or text.endswith((".", ".whl"))) and ":" not in text else None


def expanded(requirement: str) -> str:
    """The requirement, with a pattern such as `dist/*.whl` replaced by the one file it matches."""
    path = local_path(requirement)
    if path is None or not re.search(r"[*?]", str(path)):
        return requirement
    found = sorted(glob.glob(str(path)))  # noqa: PTH207 (it may be absolute)
    if found[1:]:
        names = ", ".join(Path(one).name for one in found)
        raise UsageError(f"source: {path} must match one file, and matches {names}", key="source")
    return found[0] + "".join(re.findall(r"\[.*\]$", requirement)) if found else requirement


def source_root(folder: Path) -> Path:
    """What a build of `folder` may read: its whole repository, if one tracks it."""
    root = repository_root(folder)
    return root if root and git(folder, "ls-files") else folder.resolve()


def content_digest(path: Path) -> bytes:
    """A wheel or a plugin under test keeps its name when it changes, so its content is the key."""
    key = hashlib.sha256()
    for name in source_files(path) if path.is_dir() else [Path()]:
        with contextlib.suppress(OSError), (path / name).open("rb") as content:
            key.update(os.fsencode(name) + hashlib.file_digest(content, "sha256").digest())
    return key.digest()
