"""Runs a coroutine from blocking code, without letting a signal land in the middle of a read."""

import asyncio
import resource
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run `main` on a loop of its own: in another thread, if this one is running a loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(lambda: run(main)).result()
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        return runner.run(main)


@contextmanager
def deferred_interrupts() -> Iterator[list[KeyboardInterrupt]]:
    """Put the first interrupt in the list instead of raising it. A second one is raised.

    Raised inside a callback of the parser or the loop, it would pass for a broken connection.
    """
    caught: list[KeyboardInterrupt] = []
    handlers: dict[int, Callable[[int, FrameType | None], Any]] = {}

    def defer(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except KeyboardInterrupt as interrupt:
            if caught:
                raise
            caught.append(interrupt)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if callable(handler := signal.getsignal(number)):
                handlers[number] = handler
                signal.signal(number, defer)
    try:
        yield caught
    finally:
        for deferred, handler in handlers.items():
            # A handler may have replaced itself.
            if signal.getsignal(deferred) is defer:
                signal.signal(deferred, handler)


def allow_open_files(count: int) -> None:
    """Raise the soft limit on file descriptors towards `count`. It is often 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
    # macOS refuses more than its own ceiling, whatever the hard limit says.
    while soft != resource.RLIM_INFINITY and wanted > soft:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
        wanted //= 2
