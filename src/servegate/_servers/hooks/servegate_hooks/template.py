"""A process that has imported an engine, and from which its servers are forked.

Nearly all of a start is imports. This does them once, and then waits on a Unix socket. For each
server it is sent three pipes, and forks a reaper on them, as `_system/processes` would have
started one. That reaper forks the server, which runs the engine's entry module as `python -m` does.

An engine starts its workers with multiprocessing's `spawn`, which would import everything again. By
then it has threads, and cannot be forked. So each process first forks a spare copy of itself, which
forks the workers in its place. They are orphaned at once, and so become the engine's own children.

A fork leaves the loop that made it by raising `_Become`, so it ends as any Python program does.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import gc
import importlib
import json
import multiprocessing.util
import os
import runpy
import signal
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NoReturn

from .lines import share_after_fork

_MOST_DESCRIPTORS = 250
_LONGEST_MESSAGE = 1 << 22


class _Become(BaseException):
    """This process is a new fork, and is to run Python with these arguments."""

    def __init__(
        self, argv: list[str], env: dict[str, str], cwd: str | None, pipes: Sequence[int] = ()
    ) -> None:
        self.argv, self.env, self.cwd, self.pipes = argv, env, cwd, pipes


class _Child:
    """What the reaper needs of a `Popen`."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None

    def poll(self) -> int | None:
        if self.returncode is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode


def main(job: dict[str, Any]) -> None:
    reaper = runpy.run_path(job["reaper"])
    spawn = multiprocessing.util.spawnv_passfds
    _import_engine(job)
    try:
        _fork_reapers(job["socket"], reaper)
    except _Become as server:
        become = server
    while True:
        _take_on(become)
        try:
            spare = _fork_spare(reaper, become.pipes)
        except _Become as worker:
            become = worker
        else:
            break
    ask = functools.partial(_spawn, spare, threading.Lock(), spawn)
    multiprocessing.util.spawnv_passfds = ask
    _run(become.argv)


def _refuse(why: str) -> NoReturn:
    """servegate reads this last line, and starts the server plainly."""
    print(f"\n{why}", flush=True)
    os._exit(1)


def _import_engine(job: dict[str, Any]) -> None:
    package = job["entry"].partition(".")[0]
    for other in distributions():
        if any(one.group.startswith(f"{package}.") for one in other.entry_points):  # noqa: SIM102
            if other.name not in job["own"]:
                _refuse(f"it has the plugin {other.name}")
    names = dict.fromkeys([job["entry"], *Path(job["imports"]).read_text().split()])
    for name in names:
        if not name.startswith(tuple(job["late"])):
            with contextlib.suppress(Exception):
                importlib.import_module(name)
    sys.modules.pop(job["entry"], None)
    # The hub's client may connect as it is imported. It connects anew when it needs to.
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["huggingface_hub"].close_session()
    gc.collect()
    gc.freeze()
    if len(os.listdir("/proc/self/task")) > 1:  # noqa: PTH208
        _refuse("importing it starts a thread")
    # The descriptor that lists the folder is closed by the time that it is looked at.
    for file in Path("/proc/self/fd").iterdir():
        if int(file.name) > 2 and file.exists() and str(file.readlink()) not in job["idle"]:
            _refuse(f"importing it leaves a file open: {file.readlink()}")


def _fork_reapers(address: str, reaper: dict[str, Any]) -> NoReturn:
    listener = socket.socket(socket.AF_UNIX)
    # By a relative name, since a socket's path must be short.
    with contextlib.chdir(Path(address).parent):
        listener.bind("listening")
        listener.listen()
        Path("listening").rename(address)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as connection:
            pipes = socket.recv_fds(connection, 1, 3)[1]
            if pid := os.fork():
                connection.sendall(str(pid).encode())
        if pid:
            _close(pipes)
            continue
        listener.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setsid()
        _renumber(pipes, [0, 1, 2])
        handlers = {number: signal.getsignal(number) for number in reaper["STOPPING"]}
        reaper["main"](functools.partial(_fork_server, reaper, handlers))
        os._exit(0)


def _fork_server(reaper: dict[str, Any], handlers: dict[int, Any], job: dict[str, Any]) -> _Child:
    if pid := os.fork():
        return _Child(pid)
    os.setsid()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    reaper["end_with_parent"]()
    _renumber([os.open(os.devnull, os.O_RDONLY), os.dup(2)], [0, 1])
    raise _Become(job["argv"], job["env"], job["cwd"])


def _fork_spare(reaper: dict[str, Any], pipes: Sequence[int]) -> socket.socket:
    """Gives the way to a copy of this process, which ends when this one does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    reaper["adopt_orphans"]()
    if os.fork():
        theirs.close()
        return ours
    ours.close()
    # A worker's parent learns of its death by a pipe, which no copy may hold open.
    _close(pipes)
    while (received := socket.recv_fds(theirs, _LONGEST_MESSAGE, _MOST_DESCRIPTORS))[0]:
        argv, env, cwd, numbers = json.loads(received[0])
        reader, writer = os.pipe()
        if not (between := os.fork()):
            if worker := os.fork():
                os.write(writer, str(worker).encode())
                os._exit(0)
            _close([theirs.detach(), reader, writer])
            _renumber(received[1], numbers)
            raise _Become(argv, env, cwd, numbers[3:])
        os.waitpid(between, 0)
        theirs.send(os.read(reader, 32))
        _close([reader, writer, *received[1]])
    os._exit(0)


def _spawn(
    spare: socket.socket,
    lock: threading.Lock,
    plainly: Callable[..., int],
    path: bytes,
    argv: list[Any],
    descriptors: Sequence[int],
) -> int:
    if argv[-1] != "--multiprocessing-fork":
        return plainly(path, argv, descriptors)
    numbers = sorted({0, 1, 2, *map(int, descriptors)})
    asked = [list(map(os.fsdecode, argv)), dict(os.environ), str(Path.cwd()), numbers]
    with lock:
        socket.send_fds(spare, [json.dumps(asked).encode()], numbers)
        return int(spare.recv(32))


def _take_on(become: _Become) -> None:
    """Make this fork what a new process would be."""
    os.environ.clear()
    os.environ.update(become.env)
    share_after_fork()
    if become.cwd:
        os.chdir(become.cwd)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed()
    # An engine turns its multiprocess mode on for the workers that it is about to start.
    if prometheus := sys.modules.get("prometheus_client.values"):
        prometheus.ValueClass = prometheus.get_value_class()  # type: ignore[attr-defined]


def _run(argv: list[str]) -> None:
    at = next(place for place, word in enumerate(argv) if word in ("-m", "-c"))
    sys.argv = [argv[at], *argv[at + 2 :]]
    if argv[at] == "-m":
        runpy.run_module(argv[at + 1], run_name="__main__", alter_sys=True)
    else:
        exec(argv[at + 1], {})


def _renumber(descriptors: Sequence[int], numbers: Sequence[int]) -> None:
    moved = [fcntl.fcntl(one, fcntl.F_DUPFD, max(numbers) + 1) for one in descriptors]
    _close(descriptors)
    for one, number in zip(moved, numbers, strict=True):
        os.dup2(one, number)
    _close(moved)


def _close(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
