"""Forked starts: an engine is imported once, and each further server of a run is a copy of that.

The first start of each engine in a run is plain, since importing everything beforehand would hide a
fault in the order of imports. It also tells which modules there are to import, and the cache keeps
that list for a diff whose change lies inside functions and can alter no import. A template is good
only for the very environment that it was made in, because imports read hundreds of variables.
`hooks/servegate_hooks/template.py` is the other end.
"""

import contextlib
import hashlib
import json
import os
import socket
import tempfile
import threading
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import psutil

from servegate._engines.launch import Forking
from servegate._records.events import Emit, Progress
from servegate._servers.hooking import hooked
from servegate._system.cache import cached
from servegate._system.files import cache_dir, write_atomic
from servegate._system.processes.process import REAPER, supervise
from servegate._system.text import shorten

# numpy's threads begin with its import, and are of no use to an engine.
_NO_THREADS = {"OPENBLAS_NUM_THREADS": "1"}
HEARTBEAT = "SERVEGATE_HEARTBEAT"


class CannotForkError(Exception):
    """The server must be started plainly. The message finishes "since ..."."""


class ForkedReaper:
    """A reaper that a template has forked, with what `supervise` needs of a `Popen`."""

    def __init__(self, address: Path) -> None:
        (their_in, our_in), (our_out, their_out), (our_log, their_log) = (os.pipe() for _ in "iol")
        self.stdin: IO[bytes] | None = os.fdopen(our_in, "wb")
        self.stdout: IO[bytes] | None = os.fdopen(our_out, "rb")
        self.stderr: IO[bytes] | None = os.fdopen(our_log, "rb")
        with contextlib.ExitStack() as stack, socket.socket(socket.AF_UNIX) as connection:
            folder = os.open(address.parent, os.O_PATH)
            for descriptor in (their_in, their_out, their_log, folder):
                stack.callback(os.close, descriptor)
            # A socket's path must be short.
            connection.connect(f"/proc/self/fd/{folder}/{address.name}")
            socket.send_fds(connection, [b"."], [their_in, their_out, their_log])
            self.pid = int(connection.recv(32))
        self._process = psutil.Process(self.pid)

    def terminate(self) -> None:
        with contextlib.suppress(psutil.Error):
            self._process.terminate()

    def wait(self) -> object:
        return self._process.wait()


@dataclass
class _Template:
    address: Path
    stack: contextlib.ExitStack
    # Why it cannot be used.
    refusal: str | None = None
    users: int = 0


def _kept_imports(python: Path) -> Path:
    return cache_dir() / "imports" / hashlib.sha256(os.fsencode(python)).hexdigest()[:16] / "names"


def _keep(listing: Path, python: Path) -> None:
    """A start that failed early has listed too little."""
    file, names = _kept_imports(python), listing.read_bytes()
    with contextlib.suppress(OSError), cached(file.parent, lambda folder: None):
        if not file.exists() or 2 * len(names) > file.stat().st_size:
            write_atomic(file, names)


class Templates:
    """The templates of one run. They end with the block."""

    def __init__(self) -> None:
        self._stack, self._lock = contextlib.ExitStack(), threading.RLock()
        # An engine -> the file that lists what its plain start has imported.
        self._imports: dict[Hashable, Path] = {}
        # Those whose plain start has ended, so that the list is whole.
        self._listed: set[Hashable] = set()
        self._templates: dict[Hashable, _Template] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def has_started(self, engine: Hashable) -> bool:
        return engine in self._imports

    def first_start(self, engine: Hashable, python: Path) -> Path | None:
        """If the engine has not been started yet: the file in which it is to list its imports."""
        with self._lock:
            if engine in self._imports:
                return None
            folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="servegate-"))
            (listing := Path(folder, "imports")).touch()
            self._imports[engine] = listing
            self._stack.callback(_keep, listing, python)
            return listing

    def recall(self, engine: Hashable, python: Path) -> None:
        """Take the imports of an earlier run's plain start, in place of one in this run."""
        with contextlib.suppress(OSError):
            kept = _kept_imports(python).read_bytes()
            if listing := self.first_start(engine, python):
                listing.write_bytes(kept)
                self.start_ended(engine)

    def start_ended(self, engine: Hashable) -> None:
        self._listed.add(engine)

    @contextlib.contextmanager
    def template(
        self,
        engine: Hashable,
        forking: Forking,
        argv: Sequence[str],
        environ: Mapping[str, str],
        *,
        own: Sequence[str],
        emit: Emit,
    ) -> Iterator[Path]:
        """Hold the socket of a template for this command. `own` are the engine's distributions."""
        fixed = {k: v for k, v in environ.items() if k not in (HEARTBEAT, *forking.per_server)}
        key = (engine, *argv[:3], *sorted(fixed.items()))
        while engine not in self._listed:
            emit(Progress(detail="waiting for the engine's first start, to fork its servers"))
            time.sleep(0.05)
        with self._lock:
            if key not in self._templates:
                self._close_unused()
                job = {
                    "entry": argv[2],
                    "late": forking.late,
                    "idle": forking.idle,
                    "own": own,
                    "reaper": str(REAPER),
                }
                self._templates[key] = self._start(self._imports[engine], argv[0], fixed, job, emit)
            template = self._templates[key]
            if template.refusal:
                raise CannotForkError(template.refusal)
            template.users += 1
        try:
            yield template.address
        finally:
            template.users -= 1

    def _close_unused(self) -> None:
        """Each holds an engine's memory. The two sides of a diff take turns, so one may stay."""
        unused = [key for key, one in self._templates.items() if not (one.users or one.refusal)]
        for key in unused[:-1]:
            self._templates.pop(key).stack.close()

    def _start(
        self,
        imports: Path,
        python: str,
        environ: dict[str, str],
        job: Mapping[str, object],
        emit: Emit,
    ) -> _Template:
        stack = self._stack.enter_context(contextlib.ExitStack())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="servegate-")))
        address = folder / "socket"
        job = {**job, "imports": str(imports), "socket": str(address)}
        argv = [python, "-m", "servegate_hooks.template", json.dumps(job)]
        environ = hooked(_NO_THREADS | environ, template=True)
        process = stack.enter_context(supervise(argv, environ, folder / "log", cwd=folder))
        while not address.exists():
            emit(Progress(detail="importing the engine once, to fork its servers"))
            if process.ended(0.05):
                return _Template(address, stack, shorten(process.tail(1)))
        return _Template(address, stack)
