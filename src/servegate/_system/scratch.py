"""Temporary folders that do not outlive this process, even if it is killed.

A small shell waits beside each folder for the end of a pipe that nobody writes to. The pipe ends
once this process is gone, and with it every process that was given `lifeline()`.
"""

import contextlib
import functools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# A build may leave folders that are read-only, and a killed owner's `git` may write for a moment.
_REMOVE = """
trap '' HUP INT TERM
read -r nothing
for attempt in 1 2 3; do chmod -R u+rwX "$FOLDER"; rm -rf "$FOLDER" && break; sleep 1; done
"""


@functools.cache
def _pipe() -> tuple[int, int]:
    return os.pipe()


def lifeline() -> int:
    """A descriptor for a child that may still write to the folders after our death."""
    return _pipe()[1]


@contextlib.contextmanager
def removed_if_killed(folder: Path) -> Iterator[None]:
    """Remove `folder` if this process dies inside the block."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE],
        # Not an argument: killing servegate by name would match the folder's name.
        env={"FOLDER": str(folder.absolute()), "PATH": os.environ.get("PATH", os.defpath)},
        cwd="/",
        stdin=_pipe()[0],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as waiting:
        try:
            yield
        finally:
            waiting.kill()
            waiting.wait()


@contextlib.contextmanager
def own_temporary_folder() -> Iterator[None]:
    """All that `tempfile` makes in the block lies in one folder, which ends with the block."""
    folder = tempfile.TemporaryDirectory(prefix="servegate-", ignore_cleanup_errors=True)
    with removed_if_killed(Path(folder.name)), folder:
        earlier, tempfile.tempdir = tempfile.tempdir, folder.name
        try:
            yield
        finally:
            tempfile.tempdir = earlier
