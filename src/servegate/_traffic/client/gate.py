"""Sends requests as a server's throttle allows, and sends again those that it turns away."""

import asyncio
import heapq
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import Generic, TypeVar

from servegate._apis.http import Response
from servegate._records.exchange import Exchange
from servegate._traffic.client.pool import Call, Pool
from servegate._traffic.client.throttle import Throttle

R = TypeVar("R", bound=Response)


@dataclass
class Attempt(Generic[R]):
    """The latest attempt at a request, and what came before it."""

    reply: R
    sent: float
    throttled: bool = False
    retries: int = 0
    # The seconds after which it was given up, or else why the wait was broken off.
    given_up_after: float | None = None
    cancelled: str | None = None
    # The wait was broken off before any attempt.
    unsent: bool = False

    def write_to(self, exchange: Exchange) -> None:
        """Call it once the reply has been written there."""
        exchange.throttled, exchange.retries = self.throttled, self.retries
        if self.given_up_after is not None:
            exchange.error_kind = "busy"
            exchange.error = f"{exchange.error} (given up after {self.given_up_after:.0f} s)"
        elif self.cancelled:
            exchange.error_kind = "cancelled"
            exchange.error = f"{self.cancelled}, after {exchange.error}"


class Gate:
    """One event loop's requests to a server. Those that wait go oldest first.

    It counts only its own in flight: a loop may be blocked while another thread asks the server.
    """

    def __init__(self, pool: Pool, throttle: Throttle, waits_for: Collection[int]) -> None:
        self.pool = pool
        self._throttle, self._waits_for = throttle, waits_for
        self._flying = 0
        self._queue: list[tuple[int, asyncio.Future[bool]]] = []
        self._tickets = count()
        self._timer: asyncio.TimerHandle | None = None
        self._cancelled: str | None = None

    def enter(self, now: float) -> bool:
        """Take a place in flight, if one is free now."""
        throttle = self._throttle
        if self._queue or self._flying >= throttle.places or now < throttle.not_before:
            return False
        self._flying += 1
        return True

    def leave(self, reply: Response) -> bool:
        """Give the place back. False if the request was turned away: pass it to `send` at once."""
        self._flying -= 1
        if reply.status in self._waits_for:
            return False
        if reply.status:
            self._throttle.answered()
        if self._queue:
            self._admit()
        return True

    async def send(
        self,
        new_reply: Callable[[], R],
        message: tuple[bytes, bytes],
        timeout: float,
        kind: str,
        last: Attempt[R] | None = None,
    ) -> Attempt[R]:
        """Send until the request is answered or given up. `last` has been turned away already."""
        ticket, first, throttled = next(self._tickets), None, False
        while True:
            now = monotonic()
            if last:
                first, asked = first or now, last.reply.retry_after()
                if not self._throttle.turned_away(kind, self._flying, asked, first, now):
                    last.given_up_after = now - first
                    self._admit()
                    return last
            if last or not self.enter(now):
                throttled = True
                if not await self._turn(ticket):
                    return self._broken_off(last, new_reply)
            reply = new_reply()
            call = Call(self.pool, reply, timeout)
            try:
                await call.connect()
                last = Attempt(reply, monotonic(), throttled, last.retries + 1 if last else 0)
                await call.send(message)
            finally:
                call.close()
            if self.leave(reply):
                return last

    def cancel(self, reason: str) -> None:
        """End every wait, and every later one."""
        self._cancelled = self._cancelled or reason
        while self._queue:
            self._queue.pop()[1].set_result(False)

    async def _turn(self, ticket: int) -> bool:
        """Wait for a place in flight. False if cancelled."""
        if self._cancelled:
            return False
        turn: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._queue, (ticket, turn))
        self._admit()
        return await turn

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._queue and self._flying < self._throttle.places:
            if (pause := self._throttle.not_before - monotonic()) > 0:
                # The loop's timers count whole milliseconds.
                self._timer = asyncio.get_running_loop().call_later(pause + 0.001, self._admit)
                return
            self._flying += 1
            heapq.heappop(self._queue)[1].set_result(True)

    def _broken_off(self, last: Attempt[R] | None, new_reply: Callable[[], R]) -> Attempt[R]:
        assert self._cancelled
        if last:
            last.cancelled = self._cancelled
            return last
        reply = new_reply()
        reply.now = monotonic()
        reply.fail("cancelled", self._cancelled)
        return Attempt(reply, reply.now, throttled=True, unsent=True)
