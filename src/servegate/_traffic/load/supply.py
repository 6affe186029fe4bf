"""Builds requests just ahead of need, so that neither memory nor the send loop pays for them."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from time import monotonic

from msgspec import Struct

from servegate._apis.payload import Payload
from servegate._records.request import RawRequest, Request

# Bytes of bodies, and of their media, that may wait to be sent.
BUDGET = 96 << 20
# A request that takes longer than this to build would delay the stamps of arriving tokens.
_QUICK = 0.003
# How long the building of quick requests may go on before the sockets get a turn.
_TURN = 0.001


class Prepared(Struct):
    index: int
    offset: float | None
    request: Request | RawRequest
    payload: Payload

    @property
    def size(self) -> int:
        return 2 * len(self.payload.body) + 1024


class Supply:
    """Keeps up to `ahead` requests ready. `fill` runs as a task beside the consumer."""

    def __init__(
        self,
        schedule: Iterator[tuple[int, float | None]],
        build: Callable[[int, float | None], Prepared],
        ahead: int,
    ) -> None:
        # Set once nothing more can be built in advance.
        self.primed = asyncio.Event()
        self._schedule, self._build, self._ahead = schedule, build, ahead
        self._ready: deque[Prepared] = deque()
        self._held = 0
        self._ended = False
        self._room, self._arrival = asyncio.Event(), asyncio.Event()

    async def fill(self) -> None:
        heavy = False
        resumed = monotonic()
        try:
            for index, offset in self._schedule:
                while len(self._ready) >= self._ahead or self._held > BUDGET:
                    self.primed.set()
                    self._room.clear()
                    await self._room.wait()
                    resumed = monotonic()
                if heavy and self.primed.is_set():
                    # The encoders release the interpreter's lock while they work.
                    prepared, took = await asyncio.to_thread(self._timed_build, index, offset)
                else:
                    prepared, took = self._timed_build(index, offset)
                heavy = took > _QUICK
                self._held += prepared.size
                self._ready.append(prepared)
                self._arrival.set()
                if monotonic() - resumed > _TURN:
                    await asyncio.sleep(0)
                    resumed = monotonic()
        finally:
            self._ended = True
            self.primed.set()
            self._arrival.set()

    def _timed_build(self, index: int, offset: float | None) -> tuple[Prepared, float]:
        began = monotonic()
        return self._build(index, offset), monotonic() - began

    async def take(self) -> Prepared | None:
        """The next request, or None after the last."""
        while not self._ready:
            if self._ended:
                return None
            self._arrival.clear()
            await self._arrival.wait()
        self._room.set()
        return self._ready.popleft()

    def sent(self, prepared: Prepared) -> None:
        self._held -= prepared.size
        self._room.set()
