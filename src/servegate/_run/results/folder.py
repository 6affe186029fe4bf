"""Writes a results folder. Files grow in a hidden folder, and replace earlier ones at the end."""

import contextlib
import copy
import itertools
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import msgspec

from servegate._records.errors import RunnerError, UsageError
from servegate._records.exchange import Exchange, Record, StoredBody
from servegate._records.finding import Finding, Scope, overall
from servegate._records.run import Run
from servegate._run.results.hiding import fit_to_save, run_fit_to_save
from servegate._system.files import write_atomic
from servegate._system.git import this_commit
from servegate._system.machine import this_machine
from servegate._system.request_keys import stored_body
from servegate._system.scratch import removed_if_killed
from servegate._system.store import load_run, read_body, read_exchanges
from servegate._system.version import __version__

BODIES = "bodies.bin"
# Bodies are kept for `replay` and the report until these are spent. Failures have their own share.
BODY_BUDGET = {True: 128 << 20, False: 128 << 20}
_FILES = ("run.json", "requests.jsonl", BODIES, "summary.md", "report.html", "junit.xml")
_PARTIAL = ".servegate-partial-"
_ABANDONED_S = 24 * 3600


def new_run(command: str, findings: Iterable[Finding] = (), **fields: Any) -> Run:
    """A run stamped with this machine, the commit and the time, and judged by its findings."""
    found = list(findings)
    stamps: dict[str, Any] = {
        "verdict": overall(found),
        "servegate": __version__,
        "started": now(),
        "commit": this_commit(),
        "machine": this_machine(),
    }
    return Run(command=command, findings=found, **stamps | fields)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def refuse_foreign_files(out: Path) -> None:
    """Files with our names are replaced only where they are the results of an earlier run."""
    if taken := [name for name in _FILES if os.path.isfile(out / name)]:  # noqa: PTH113
        try:
            load_run(out / "run.json")
        except UsageError:
            raise UsageError(
                f"cannot write results to {out}: it holds {', '.join(taken)}, and no run.json "
                "that this servegate can read, so they may be yours. Choose another --out"
            ) from None


class _RecordFiles:
    """requests.jsonl and the bodies. Any thread may write."""

    def __init__(self, folder: Path) -> None:
        # Set when a record could not be written.
        self.error: OSError | None = None
        self._records = (folder / "requests.jsonl").open("wb")
        self._bodies = (folder / BODIES).open("wb")
        self._budget, self._offset = dict(BODY_BUDGET), 0
        self._encoder, self._lock = msgspec.json.Encoder(), threading.Lock()

    def write(self, exchange: Exchange, body: bytes | None) -> None:
        exchange = fit_to_save(exchange)
        exchange.body, body = None, body and stored_body(body)
        try:
            with self._lock:
                if body and len(body) <= self._budget[exchange.ok]:
                    self._budget[exchange.ok] -= len(body)
                    exchange.body = StoredBody(BODIES, self._offset, len(body))
                    self._offset += self._bodies.write(body)
                self._records.write(self._encoder.encode(exchange) + b"\n")
        except OSError as error:
            self.error = error

    def close(self) -> None:
        try:
            self._records.close()
        finally:
            self._bodies.close()


class Results:
    """An open results folder. Leaving it without `finish` keeps the earlier results."""

    def __init__(self, out: Path, interrupted: threading.Event | None = None) -> None:
        self.out = out
        # A signal reaches only the main thread, which sets this for the others.
        self.interrupted = interrupted or threading.Event()
        self._prefix, self._ids = "", itertools.count(1)
        self._logs_of_parts: list[Path] = []
        self._until_exit = contextlib.ExitStack()

    def __enter__(self) -> Self:
        refuse_foreign_files(self.out)
        try:
            self.out.mkdir(parents=True, exist_ok=True)
            (self.out / "logs").mkdir(exist_ok=True)
            self._remove_leftovers()
            self._staging = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=self.out.absolute()))
            self._until_exit.enter_context(removed_if_killed(self._staging))
            self.logs = self._staging / "logs"
            self.logs.mkdir()
            self._files = _RecordFiles(self._staging)
        except FileExistsError as error:
            raise UsageError(f"cannot write results: {error.filename} is not a folder") from None
        except OSError as error:
            raise UsageError(f"cannot write results to {self.out}: {error.strerror}") from None
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(OSError):
            self._files.close()
        shutil.rmtree(self._staging, ignore_errors=True)
        self._until_exit.close()

    @property
    def trouble(self) -> RunnerError | None:
        """Why records cannot be written. All work polls it, so a thread is interrupted here."""
        if self.interrupted.is_set():
            raise KeyboardInterrupt
        return self._cannot_write(self._files.error) if self._files.error else None

    def part(self, prefix: str = "") -> "Results":
        """The same results, with a folder of logs apart. With a `prefix`, its ids count from 1."""
        part = copy.copy(self)
        if prefix:
            part._prefix, part._ids = prefix, itertools.count(1)
        part.logs = self._staging / str(len(self._logs_of_parts)) / "logs"
        try:
            part.logs.mkdir(parents=True)
        except OSError as error:
            raise self._cannot_write(error) from None
        self._logs_of_parts.append(part.logs)
        return part

    def _remove_leftovers(self) -> None:
        """A run that was killed leaves its hidden folder behind. A live one writes all the time."""
        for folder in self.out.glob(f"{_PARTIAL}*"):
            with contextlib.suppress(OSError):
                newest = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
                if time.time() - newest > _ABANDONED_S:
                    shutil.rmtree(folder)

    def recorder(self, scope: Scope) -> Record:
        def record(exchange: Exchange, body: bytes) -> None:
            exchange.id = f"{self._prefix}r{next(self._ids)}"
            exchange.server, exchange.release = scope.server, scope.release
            exchange.case = scope.case
            self._files.write(exchange, body)

        return record

    def adopt(
        self, folder: Path, prefix: str = "", only: Callable[[Exchange], bool] | None = None
    ) -> None:
        """Take over another folder's records, bodies and logs, with `prefix` before each id.

        With `only`, just the records that it picks, and no logs.
        """
        for exchange in filter(only, read_exchanges(folder)):
            body = read_body(folder, exchange)
            exchange.id = prefix + exchange.id
            self._files.write(exchange, body)
        try:
            if only is None and (folder / "logs").is_dir():
                shutil.copytree(folder / "logs", self.logs, dirs_exist_ok=True)
        except OSError as error:
            raise self._cannot_write(error) from None

    def finish(self, run: Run, *, reports: bool = True) -> Run:
        """Write every file, then move them all into place. Returns the run as it was saved."""
        from servegate._reports.files import PUBLIC_RUN, render_reports
        from servegate._reports.sent import with_requests

        if self._files.error:
            raise self._cannot_write(self._files.error)
        with _uninterrupted():
            try:
                self._files.close()
                run = run_fit_to_save(with_requests(run, self._staging) if reports else run)
                for log in [log for folder in self._logs_of_parts for log in folder.iterdir()]:
                    log.replace(self.logs / log.name)
                files = render_reports(run, self._staging) if reports else {}
                files["run.json"] = msgspec.json.format(msgspec.json.encode(run)) + b"\n"
                for name, data in files.items():
                    (self._staging / name).write_bytes(data)
                self._move_into_place(["requests.jsonl", BODIES, *files])
                if PUBLIC_RUN not in files:
                    (self.out / PUBLIC_RUN).unlink(missing_ok=True)
            except OSError as error:
                raise self._cannot_write(error) from None
        return run

    def _move_into_place(self, names: list[str]) -> None:
        for name in names:
            if (self.out / name).is_dir():
                raise RunnerError(f"cannot write results: {self.out / name} is a folder")
        # Only the logs of the earlier run go, since the folder may hold the user's own files.
        with contextlib.suppress(UsageError):
            for server in load_run(self.out).servers:
                for log in server.logs:
                    (self.out / "logs" / Path(log).name).unlink(missing_ok=True)
        for path in self.logs.iterdir():
            path.replace(self.out / "logs" / path.name)
        for name in names:
            new, old = self._staging / name, self.out / name
            if old.is_symlink():
                write_atomic(old, new.read_bytes())
                continue
            if old.exists():
                shutil.copymode(old, new)
            new.replace(old)

    def _cannot_write(self, error: OSError) -> RunnerError:
        return RunnerError(
            f"cannot write results to {self.out}: {error.strerror or error}. "
            "Earlier results there are unchanged."
        )


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C, SIGTERM and SIGHUP: the run is over, and only its files are left to write."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if in_main else ()
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
