"""A process tree that cannot outlive us, with its output redacted into a log."""

import contextlib
import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Protocol, TypeVar

import psutil

from servegate._records.errors import RunnerError, ServerError, UsageError
from servegate._records.events import Emit, Progress
from servegate._system.machine import kernel_file
from servegate._system.processes import faults
from servegate._system.processes.blame import USERS_OWN, Setup
from servegate._system.scratch import lifeline
from servegate._system.secrets import redact, redact_secrets
from servegate._system.text import shorten

T = TypeVar("T")

_KEPT_LINES = 3000
_LONGEST_LINE = 1 << 20
_SHOWN_COLUMNS = 2000
_DYING_SECONDS = 15
REAPER = Path(__file__).with_name("reaper.py")


class Reaper(Protocol):
    """A process that runs `reaper.py`, and waits for its job."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None
    stderr: IO[bytes] | None

    def terminate(self) -> None: ...

    def wait(self) -> object: ...


class Process:
    """A supervised process. `supervise` makes one."""

    def __init__(self, reaper: Reaper, log: Path, file: IO[bytes], setup: Setup) -> None:
        self.log = log
        self.setup = setup
        self.status: int | None = None
        self._reaper = reaper
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._ended = threading.Event()
        self._dying = False
        self._stall_warning: str | None = None
        self._last_line_at = time.monotonic()
        self._death: ServerError | RunnerError | None = None
        self._oom_kills = faults.oom_kills()
        self._peak_kib = 0.0
        self._for_rules = io.StringIO()
        self._copier = threading.Thread(target=self._copy, args=(file,), daemon=True)

    def ended(self, wait: float = 0.0) -> bool:
        return self._ended.wait(wait)

    def lines(self) -> list[str]:
        """The latest lines of output."""
        return list(self._lines.copy())

    def whole_output(self) -> str:
        """All output, for rules to match. Unlike the saved log, it hides only declared secrets."""
        return self._for_rules.getvalue()

    def tail(self, lines: int = 40) -> str:
        return "\n".join(self.lines()[-lines:])

    def death(self, wait: float = 0.0) -> ServerError | RunnerError | None:
        """Why this server can serve no more, or None while it can."""
        if self._death is None and (self.ended(wait) or self._dying):
            # A server that has announced its end is given the time to exit, for its status.
            self.ended(_DYING_SECONDS)
            self._death = faults.explain(self.lines(), self.status, self._oom_kills, self.setup)
        return self._death

    def stall(self) -> RunnerError | None:
        """The runner fault to blame if the server hangs: one in the log, or slow stand-ins."""
        why = self._stall_warning or self.setup.slowness_advice()
        return RunnerError(why, self.tail()) if why else None

    def terminate(self) -> None:
        """Send SIGTERM to the first process alone, as an orchestrator does."""
        with contextlib.suppress(psutil.Error, ValueError):
            children = psutil.Process(self._reaper.pid).children()
            min(children, key=lambda child: (child.create_time(), child.pid)).terminate()

    def silent_seconds(self) -> float:
        return time.monotonic() - self._last_line_at

    def cpu_seconds(self) -> float:
        return self._total(lambda process: sum(process.cpu_times()[:2]))

    def peak_memory_mib(self) -> float | None:
        """The sum of each process's peak resident memory."""
        self._peak_kib = max(self._peak_kib, self._total(_peak_kib))
        return round(self._peak_kib / 1024, 1) or None

    def paths(self) -> list[Path]:
        """The folder, the program and the arguments of each process, as paths."""

        def named(process: psutil.Process) -> list[Path]:
            return [Path(process.cwd(), word) for word in ("", process.exe(), *process.cmdline())]

        return [path for paths in self._each(named) for path in paths]

    def _total(self, measure: Callable[[psutil.Process], float]) -> float:
        return sum(self._each(measure))

    def _each(self, ask: Callable[[psutil.Process], T]) -> Iterator[T]:
        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(self._reaper.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    yield ask(process)

    def _copy(self, file: IO[bytes]) -> None:
        assert self._reaper.stderr
        with io.TextIOWrapper(self._reaper.stderr, "utf-8", "replace") as output:
            while raw := output.readline(_LONGEST_LINE):
                line = redact(raw)
                self._for_rules.write(redact_secrets(raw))
                self._lines.append(line[:_SHOWN_COLUMNS].rstrip())
                try:
                    file.write(line.encode())
                except (OSError, ValueError) as error:
                    self._death = self._death or RunnerError(f"cannot write {self.log}: {error}")
                self._stall_warning = self._stall_warning or faults.stall_warning(line)
                self._last_line_at = time.monotonic()
                self._dying = self._dying or faults.is_fatal(line)

    def _await_status(self) -> None:
        assert self._reaper.stdout
        with self._reaper.stdout as answers:
            said = answers.readline()
        # The last words may still be in the pipe, or come from workers that are being stopped.
        self._copier.join(1.0)
        self.status = int(said) if said else None
        self._ended.set()


def _peak_kib(process: psutil.Process) -> float:
    # Only Linux keeps the peak. Elsewhere it is the most that was seen when asked.
    peak = re.search(r"VmHWM:\s*(\d+)", kernel_file(f"/proc/{process.pid}/status"))
    return int(peak[1]) if peak else process.memory_info().rss / 1024


@contextlib.contextmanager
def supervise(
    argv: Sequence[str],
    env: Mapping[str, str],
    log: Path,
    *,
    cwd: Path | None = None,
    cleanup: Sequence[str] = (),
    setup: Setup = USERS_OWN,
    new_reaper: Callable[[], Reaper] | None = None,
) -> Iterator[Process]:
    """Run `argv` until the block ends, appending to `log`. `cleanup` runs after it, always."""
    job = {"argv": argv, "env": dict(env), "cwd": cwd and str(cwd), "cleanup": cleanup}
    with contextlib.ExitStack() as stack:
        try:
            log.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(log.open("ab", buffering=0))
            reaper = (new_reaper or _new_reaper)()
        except OSError as error:
            raise RunnerError(f"cannot start {argv[0]} with the log {log}: {error}") from None
        process = Process(reaper, log, file, setup)
        process._copier.start()
        stack.callback(process._copier.join, 2.0)
        said = stack.enter_context(_working(reaper, job))
        threading.Thread(target=process._await_status, daemon=True).start()
        if said != "started":
            raise RunnerError(f"cannot run {argv[0]}: {said or process.tail(3)}")
        yield process


def run_on_terminal(argv: Sequence[str], env: Mapping[str, str], cwd: Path | None = None) -> int:
    """Run a user's command with our input and output, for its status. Nothing of it stays."""
    with contextlib.ExitStack() as stack:
        terminal = [os.dup(0), os.dup(1)]
        for descriptor in terminal:
            stack.callback(os.close, descriptor)
        job = {"argv": argv, "env": dict(env), "cwd": cwd and str(cwd), "cleanup": []}
        reaper = _new_reaper(terminal)
        assert reaper.stdout
        stack.enter_context(reaper.stdout)
        said = stack.enter_context(_working(reaper, job | {"terminal": terminal}))
        if said != "started":
            raise UsageError(f"cannot run {argv[0]}: {said}")
        # With no answer, the reaper was stopped, and has stopped the command.
        return int(reaper.stdout.readline() or -signal.SIGTERM)


def _new_reaper(terminal: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", REAPER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if terminal else subprocess.PIPE,
        pass_fds=[lifeline(), *terminal],
        start_new_session=not terminal,
    )


@contextlib.contextmanager
def _working(reaper: Reaper, job: Mapping[str, object]) -> Iterator[str]:
    """Give the reaper its job, and end it with the block. Yields its first answer."""
    assert reaper.stdin and reaper.stdout  # noqa: PT018
    with contextlib.ExitStack() as stack:
        stack.callback(reaper.wait)
        stack.callback(reaper.terminate)
        stack.callback(reaper.stdin.close)
        with contextlib.suppress(BrokenPipeError):
            os.write(reaper.stdin.fileno(), json.dumps(job).encode() + b"\n")
        yield reaper.stdout.readline().decode().strip()


def run_tool(
    argv: Sequence[str],
    env: Mapping[str, str],
    log: Path,
    emit: Emit,
    progress: Callable[[str], Progress] = lambda line: Progress(detail=shorten(line, 100)),
    *,
    cwd: Path | None = None,
) -> tuple[bool, list[str]]:
    """Run a tool to its end, showing its latest line. Gives its success and its last lines."""
    with supervise(argv, env, log, cwd=cwd) as process:
        while not process.ended(0.25):
            emit(progress(process.tail(1)))
    if process.status != 0:
        return False, [f"$ {shorten(shlex.join(argv), 500)}", *process.lines()]
    return True, process.lines()
