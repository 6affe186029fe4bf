"""Spreads batches over processes. They only send: every record is counted by the parent."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, cast

from msgspec.structs import replace

from servegate._records.errors import RunnerError, ServegateError
from servegate._records.exchange import Exchange, Watch
from servegate._traffic.client.throttle import MODEL, Throttle
from servegate._traffic.load.schedule import Batch
from servegate._traffic.load.sender import Deliver, Job, Sender
from servegate._traffic.load.strain import Delay

# Unlike multiprocessing's own start-up, this does not run the caller's main script again.
_MAIN = "from servegate._traffic.load.workers import work; work()"


class WorkerPool:
    """Sends a batch from several processes, as `Sender.send` does from one."""

    def __init__(self, deliver: Deliver, watch: Watch, throttle: Throttle) -> None:
        self.workers: dict[Connection, subprocess.Popen[bytes]] = {}
        self._deliver, self._watch, self._throttle = deliver, watch, throttle
        self._told_at = 0.0

    def spawn(self) -> None:
        """Start one more worker."""
        ours, theirs = Pipe()
        with theirs:
            try:
                self.workers[ours] = subprocess.Popen(
                    [sys.executable, "-P", "-c", _MAIN, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                    # Ctrl-C goes to the parent alone, which stops the workers in order.
                    start_new_session=True,
                )
            except OSError as error:
                raise RunnerError(f"cannot start a load worker: {error.strerror}") from None

    def send(self, batch: Batch, start: float) -> float:
        self._broadcast("batch", (batch, start))
        busy, ready, cpu = set(self.workers), 0, 0.0
        stopped, watched = None, 0.0
        while busy:
            for pipe in cast(list[Connection], wait(busy, timeout=0.05)):
                kind, value = self._receive(pipe)
                if kind == "exchange":
                    self._take(*value)
                elif kind == "ready" and (ready := ready + 1) == len(self.workers):
                    self._broadcast("begin", True)
                elif kind == "done":
                    busy.remove(pipe)
                    cpu = max(cpu, value)
                elif kind == "error":
                    raise value
            if not stopped and time.monotonic() - watched > 0.05:
                watched = time.monotonic()
                if stopped := self._watch():
                    self._broadcast("stop", stopped)
        return cpu

    def _take(self, exchange: Exchange, body: bytes, delay: Delay) -> None:
        """Each worker has a copy of the throttle. What it learns comes back in its records."""
        if exchange.throttled:
            self._throttle.retries += exchange.retries
            self._throttle.given_up[MODEL] += exchange.error_kind == "busy"
        # A worker that is turned away because the others fill the server must not give up.
        if exchange.ok and (now := time.monotonic()) - self._told_at > 1:
            self._told_at = now
            self._broadcast("answered", None)
        self._deliver(exchange, body, delay)

    def _broadcast(self, kind: str, value: object) -> None:
        for pipe in self.workers:
            # A worker that has died is reported when its pipe is read.
            with suppress(OSError):
                pipe.send((kind, value))

    def _receive(self, pipe: Connection) -> tuple[str, Any]:
        try:
            return cast(tuple[str, Any], pipe.recv())
        except (EOFError, OSError):
            status = self.workers[pipe].wait()
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise RunnerError(f"a load worker died: {how}") from None


@contextmanager
def worker_pool(job: Job, deliver: Deliver, watch: Watch) -> Iterator[WorkerPool]:
    """Start the job's workers, and stop them at the end."""
    pool = WorkerPool(deliver, watch, job.target.throttle)
    (mine, parts), workers = job.part, job.case.workers
    try:
        for _ in range(workers):
            pool.spawn()
        for number, pipe in enumerate(pool.workers):
            with suppress(OSError):
                pipe.send(replace(job, part=(mine + parts * number, parts * workers)))
        yield pool
    finally:
        for pipe, process in pool.workers.items():
            process.kill()
            process.wait()
            pipe.close()


def work() -> None:
    """Run one worker, until the parent's end of the pipe closes."""
    pipe = Connection(int(sys.argv[1]))
    orders: dict[str, Any] = {}

    def receive() -> str:
        kind, orders[kind] = pipe.recv()
        if kind == "answered":
            sender.job.target.throttle.reopen()
        return str(kind)

    def watch() -> str | None:
        while pipe.poll():
            receive()
        return orders.get("stop")

    def ready() -> None:
        pipe.send(("ready", None))
        while "begin" not in orders:
            receive()
        del orders["begin"]

    with suppress(EOFError, ConnectionError):
        try:
            sender = Sender(pipe.recv(), lambda *result: pipe.send(("exchange", result)), watch)
            while True:
                if receive() == "batch":
                    batch, start = orders["batch"]
                    pipe.send(("done", sender.send(batch, start, ready)))
        except ServegateError as error:
            pipe.send(("error", error))
