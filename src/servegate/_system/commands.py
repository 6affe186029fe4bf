"""Running a short command to its end, for what it prints."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from servegate._records.errors import RunnerError
from servegate._system.text import printable, shorten


class CommandError(RunnerError):
    """A command did not start, did not end in time, or failed. `log` is its standard error."""


class CommandTimeoutError(CommandError):
    """It did not end in time, so it may or may not have done its work."""


def output(
    argv: Sequence[str | Path],
    *,
    timeout: float | None,
    input: str = "",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """A command's standard output. Raises CommandError with the reason, for the caller to place."""
    try:
        done = subprocess.run(
            argv,
            input=input,
            cwd=cwd,
            env=env,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except OSError as error:
        raise CommandError(str(error)) from None
    except subprocess.TimeoutExpired:
        raise CommandTimeoutError(f"no answer in {timeout:g} s") from None
    if done.returncode:
        reason = shorten(done.stderr, 400) or f"exit status {done.returncode}"
        raise CommandError(reason, printable(done.stderr).strip())
    return done.stdout


def ask(*argv: str, timeout: float = 10, cwd: Path | None = None) -> str | None:
    """A command's output without surrounding space, or None if it fails or is missing."""
    try:
        return output(argv, timeout=timeout, cwd=cwd).strip()
    except CommandError:
        return None
