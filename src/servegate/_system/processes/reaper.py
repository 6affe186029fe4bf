"""The parent of everything that servegate starts. It outlives a killed owner, to clean up.

Run by path, in a session of its own. It reads one JSON line (argv, env, cwd, cleanup), answers
with a line when the child has started and another when it has ended, and gives the child its own
standard error for all output. When the child ends, or standard input closes, or the owner is
gone, it ends every descendant and runs the cleanup command.

A job with `terminal` names two descriptors, for the child's input and output. That child stays in
the owner's process group, where it can read the terminal, and only this process leaves it.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil

# SIGTERM comes first, because a killed vLLM leaves its files in /dev/shm.
_GRACE_SECONDS = 8.0
_ORPHAN_GRACE_SECONDS = 3.0
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
STOPPING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def _run(job: dict[str, Any]) -> "subprocess.Popen[bytes]":
    source, sink = job.get("terminal") or (subprocess.DEVNULL, sys.stderr)
    return subprocess.Popen(
        job["argv"],
        env=job["env"],
        cwd=job["cwd"],
        stdin=source,
        stdout=sink,
        start_new_session=not job.get("terminal"),
        preexec_fn=end_with_parent,
    )


def main(start: Callable[[dict[str, Any]], "subprocess.Popen[bytes]"] = _run) -> None:
    """A template of an engine has its own way to `start` the child."""
    owner = os.getppid()
    job = json.loads(sys.stdin.readline())
    stops: list[int] = []
    for number in STOPPING:
        # What `nohup` ignores, the child must ignore too.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda caught, _: stops.append(caught))
    adopt_orphans()
    try:
        child = start(job)
    except (OSError, ValueError) as error:
        _say(getattr(error, "strerror", None) or str(error))
        return
    if job.get("terminal"):
        os.setsid()
    _say("started")
    while child.poll() is None and not stops and os.getppid() == owner:
        if select.select([sys.stdin], [], [], 0.05)[0]:
            break
    if child.returncode is not None:
        _say(str(child.returncode))
    _sweep(child, owner)
    if job["cleanup"]:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            subprocess.run(job["cleanup"], env=job["env"], capture_output=True, timeout=60)


def adopt_orphans() -> None:
    """Descendants that detach themselves become our children instead of init's."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def end_with_parent() -> None:
    """Killing servegate by name kills the reaper too, and the child must still stop."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _say(line: str) -> None:
    with contextlib.suppress(OSError):
        os.write(1, f"{line}\n".encode())


def _sweep(child: subprocess.Popen[bytes], owner: int) -> None:
    began = time.monotonic()
    seen: set[psutil.Process] = set()
    while True:
        child.poll()
        found = set(psutil.Process().children(recursive=True))
        living = [process for process in found | seen if _living(process)]
        waited = time.monotonic() - began
        grace = _GRACE_SECONDS if os.getppid() == owner else _ORPHAN_GRACE_SECONDS
        # A process stuck in a driver ignores even SIGKILL.
        if not living or waited > _GRACE_SECONDS + 10:
            break
        for process in living:
            with contextlib.suppress(psutil.Error):
                if waited > grace:
                    process.kill()
                elif process not in seen:
                    process.terminate()
        seen |= found
        time.sleep(0.02)
    with contextlib.suppress(OSError):
        if sys.platform != "linux":
            # Without a subreaper, orphans can be found only by their process group.
            os.killpg(child.pid, signal.SIGKILL)
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _living(process: psutil.Process) -> bool:
    try:
        # The first thread of a process can be a zombie while the others still run.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.Error:
        return False


if __name__ == "__main__":
    main()
