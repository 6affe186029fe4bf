"""Lets threads that share a client send together, or one of them alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A thread that wants to be alone waits until no other sends, and then holds the others up."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._senders: list[bool] = []

    @contextmanager
    def taken(self, *, alone: bool) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not (self._senders if alone else any(self._senders)))
            self._senders.append(alone)
        try:
            yield
        finally:
            with self._changed:
                self._senders.remove(alone)
                self._changed.notify_all()
