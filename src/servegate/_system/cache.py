"""Folders in the cache, shared between runs: built once, and never pruned while in use."""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from servegate._records.errors import RunnerError
from servegate._records.events import Emit, Progress, silent
from servegate._system.files import cache_dir

KINDS = (
    "environments",
    "miniatures",
    "parrots",
    "bases",
    "gguf",
    "bytecode",
    "generated",
    "imports",
)
# Written last. An environment cannot be built aside and renamed, since it records its own path.
_FINISHED = ".finished"


@contextlib.contextmanager
def cached(folder: Path, build: Callable[[Path], None], emit: Emit = silent) -> Iterator[Path]:
    """Hold `folder` for the block. `build` fills it first, unless a run has finished doing so."""
    with in_use(folder):
        with _lock(f"{folder}.lock", fcntl.LOCK_EX, emit), _writing(folder):
            if not is_finished(folder):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
            (folder / _FINISHED).touch()
        yield folder


def alone(folder: Path, emit: Emit = silent) -> contextlib.AbstractContextManager[None]:
    """Take turns at `folder`. Where every run does so, each may `discard` it."""
    return _lock(f"{folder}.turn", fcntl.LOCK_EX, emit)


def discard(folder: Path) -> None:
    """Delete whatever has the name of `folder`."""
    with _writing(folder):
        if folder.is_dir() and not folder.is_symlink():
            shutil.rmtree(folder)
        else:
            folder.unlink(missing_ok=True)


def in_use(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Keep `folder` from being pruned."""
    return _lock(f"{folder}.use", fcntl.LOCK_SH, silent)


def is_finished(folder: Path) -> bool:
    # An environment's python is a link, which dangles once that interpreter is uninstalled.
    python = folder / "bin" / "python"
    return (folder / _FINISHED).exists() and python.exists() == python.is_symlink()


def entries() -> list[Path]:
    """The cache's folders. The lock file proves that a folder is ours, wherever the cache is."""
    locks = (lock for kind in KINDS for lock in (cache_dir() / kind).glob("*.use"))
    return sorted(folder for lock in locks if (folder := lock.with_suffix("")).is_dir())


def last_used(folder: Path) -> float:
    return Path(f"{folder}.use").stat().st_mtime


@contextlib.contextmanager
def unless_in_use(folder: Path) -> Iterator[bool]:
    """Whether no run uses `folder`. If so, none can start to during the block."""
    with _writing(folder), Path(f"{folder}.use").open("a") as file:
        yield _try_lock(file.fileno(), fcntl.LOCK_EX)


def remove(folder: Path) -> bool:
    """Delete `folder`, unless it is in use."""
    with unless_in_use(folder) as free:
        if free:
            (folder / _FINISHED).unlink(missing_ok=True)
            shutil.rmtree(folder)
        return free


@contextlib.contextmanager
def _lock(name: str, mode: int, emit: Emit) -> Iterator[None]:
    # Lock files are never deleted: a run waiting on one would hold a lock that no other sees.
    path = Path(name)
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    with file:
        while not _try_lock(file.fileno(), mode):
            emit(Progress(detail=f"waiting for another run to finish {path.stem}"))
            time.sleep(0.1)
        with contextlib.suppress(OSError):
            os.utime(path)
        yield


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunnerError(
            f"cannot write {path}: {error.strerror}. SERVEGATE_CACHE moves the cache."
        ) from None
