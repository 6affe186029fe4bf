"""The one send loop. A stage has a cap in flight (closed loop), due times (open loop), or both."""

import asyncio
import gc
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from servegate._apis.apis import encode, reader_for
from servegate._apis.reader import milliseconds
from servegate._plan.cases import Case
from servegate._records.exchange import BUSY, Exchange, Watch
from servegate._records.request import Conversing, Message, Request, Workload
from servegate._traffic.client.client import new_exchange
from servegate._traffic.client.gate import Attempt, Gate
from servegate._traffic.client.loop import allow_open_files, run
from servegate._traffic.client.pool import Call, Pool
from servegate._traffic.client.target import Target
from servegate._traffic.client.throttle import MODEL, Throttle
from servegate._traffic.load.schedule import Batch, Share
from servegate._traffic.load.strain import TICK, Delay, Stalls
from servegate._traffic.load.supply import Prepared, Supply

Deliver = Callable[[Exchange, bytes, Delay], None]
# A request takes its connection this long before it is due.
_CONNECT_AHEAD = 0.03
# After a stop, replies get this long: a dying server's own error is often on its way.
_GRACE = 0.2


class Job(Struct, frozen=True):
    target: Target
    workload: Workload
    case: Case
    part: tuple[int, int]


class Sender:
    """Sends one process's share of each batch."""

    def __init__(self, job: Job, deliver: Deliver, watch: Watch) -> None:
        self.job, self.deliver, self.watch = job, deliver, watch
        self.share = Share(job.case, job.workload, job.part)
        self.pool = Pool(job.target)
        self.conversing = job.workload if isinstance(job.workload, Conversing) else None
        self.history: dict[int, tuple[Message, ...]] = {}

    def send(self, batch: Batch, start: float, ready: Callable[[], None] = lambda: None) -> float:
        """Begin after `ready` returns and the epoch `start`. Returns the share of a core used."""
        allow_open_files(2 * (self.share.places(batch) or batch.stage.requests) + 1024)
        # A full collection walks every imported module, for tens of milliseconds.
        gc.freeze()
        try:
            return run(BatchSender(self, batch).run(start, ready))
        finally:
            gc.unfreeze()

    def build(self, index: int, offset: float | None) -> Prepared:
        request, target = self.job.workload.request(index), self.job.target
        return Prepared(
            index, offset, request, encode(request, target.model, target.engine.dialect)
        )


class BatchSender:
    """Sends one batch, on one event loop."""

    def __init__(self, sender: Sender, batch: Batch) -> None:
        self._sender, self._batch, self._pool = sender, batch, sender.pool
        self._gate = (
            Gate(sender.pool, sender.job.target.throttle, BUSY)
            if batch.waits
            else Gate(sender.pool, Throttle(), ())
        )
        self._places = sender.share.places(batch)
        ahead = max(32, 2 * (self._places or 0), int(2 * (batch.stage.rate or 0)))
        self._supply = Supply(sender.share.requests(batch), sender.build, min(ahead, 10_000))
        # When each free place in flight became free.
        self._free: deque[float] = deque()
        self._freed = asyncio.Event()
        # The turns that wait for each conversation that has one in flight.
        self._waiting_turns: dict[int, deque[Prepared]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped: str | None = None
        self._halted = asyncio.Event()
        self._crash: BaseException | None = None
        self._stalls = Stalls(monotonic())
        self._start = self._watched = 0.0
        self._epoch = time.time() - monotonic()

    async def run(self, start: float, ready: Callable[[], None]) -> float:
        self._loop = asyncio.get_running_loop()
        self._producers = [self._spawn(self._supply.fill())]
        self._tick()
        try:
            await self._supply.primed.wait()
            ready()
            cpu, began = time.thread_time(), max(monotonic(), start - self._epoch)
            if not self._should_stop():
                self._producers.append(self._spawn(self._dispatch(start - self._epoch)))
            while self._tasks:
                await asyncio.wait(self._tasks)
        finally:
            self._ticker.cancel()
            self._pool.close()
        if self._crash:
            raise self._crash
        return (time.thread_time() - cpu) / max(monotonic() - began, TICK)

    async def _dispatch(self, start: float) -> None:
        await asyncio.sleep(max(0.0, start - monotonic()))
        # The first requests wait until their connections are open.
        first_places = min(self._places or 0, self._batch.stage.requests)
        wait = _CONNECT_AHEAD if self._batch.stage.rate else min(0.05, first_places * 2e-4)
        self._start = monotonic() + wait
        if limit := self._batch.limit_s:
            self._loop.call_later(
                wait + limit, self._stop, f"the burst was ended after {limit:g} s"
            )
        self._free.extend([self._start] * first_places)
        dispatched = 0
        while prepared := await self._supply.take():
            if prepared.offset is not None:
                await _sleep_until(self._start + prepared.offset - _CONNECT_AHEAD)
            conversation = self._conversation(prepared)
            if conversation in self._waiting_turns:
                self._waiting_turns[conversation].append(prepared)
                continue
            while self._places and not self._free:
                self._freed.clear()
                await self._freed.wait()
            if conversation is not None:
                self._waiting_turns[conversation] = deque()
            self._spawn(self._send_turns(prepared, self._free.popleft() if self._places else 0.0))
            if (dispatched := dispatched + 1) % 32 == 0:
                await asyncio.sleep(0)

    def _conversation(self, prepared: Prepared) -> int | None:
        timed = self._batch.phase == "timed"
        return self._sender.job.workload.conversation(prepared.index) if timed else None

    async def _send_turns(self, prepared: Prepared, free_at: float) -> None:
        """Send a request, and then any turns that queued behind it, in one place in flight."""
        conversation = self._conversation(prepared)
        while not self._stopped:
            self._supply.sent(prepared)
            free_at = await self._exchange(prepared, conversation, free_at)
            if conversation is None:
                break
            if not self._waiting_turns[conversation]:
                del self._waiting_turns[conversation]
                break
            prepared = self._waiting_turns[conversation].popleft()
        if self._places:
            self._free.append(free_at)
            self._freed.set()

    async def _exchange(
        self, prepared: Prepared, conversation: int | None, free_at: float
    ) -> float:
        """Returns when the reply ended, or the pause after it."""
        sender, target = self._sender, self._sender.job.target
        request, payload = prepared.request, prepared.payload
        if isinstance(request, Request) and sender.conversing:
            request = sender.conversing.continued(prepared.index, request)
            payload = encode(request, target.model, target.engine.dialect)
        elif isinstance(request, Request) and conversation in sender.history:
            request = replace(request, messages=sender.history[conversation] + request.messages)
            payload = encode(request, target.model, target.engine.dialect)
        message = self._pool.message(payload.path, payload.content_type, payload.body)
        planned = self._start + (prepared.offset or 0.0)
        probe = self._batch.phase == "probe"
        reply = reader_for(payload, probe=probe)
        call = Call(self._pool, reply, target.timeout)
        try:
            ready = monotonic()
            await call.connect()
            connected = monotonic()
            if not reply.over and await _sleep_until(planned):
                await call.connect()
            if self._stopped:
                return free_at
            sent = monotonic()
            if entered := self._gate.enter(sent):
                await call.send(message)
        finally:
            call.close()
        last = None
        if not (entered and self._gate.leave(reply)):
            first = Attempt(reply, sent, throttled=True) if entered else None
            reader = partial(reader_for, payload, probe=probe)
            last = await self._gate.send(reader, message, target.timeout, MODEL, first)
            if last.unsent:
                return free_at
            reply = last.reply

        exchange = new_exchange(payload, request, self._batch.phase)
        exchange.index, exchange.stage = prepared.index, self._batch.number
        due, starved = sent, max(0.0, ready - free_at)
        if prepared.offset is not None:
            due, starved = min(planned, sent), 0.0
            allowed = min(max(due, free_at), sent)
            # A slow accept is the server's delay: it is in the latency, and is not lag.
            connecting = max(0.0, connected - max(ready, allowed))
            exchange.queue_ms = milliseconds(allowed - due)
            exchange.lag_ms = milliseconds(sent - allowed - connecting)
        exchange.due_at = due + self._epoch
        reply.conclude(exchange, due)
        if last:
            last.write_to(exchange)
            exchange.queue_ms += milliseconds(last.sent - sent)
        unread = self._stalls.before(reply.stamps[0] if reply.stamps else reply.now)
        pause = 0.0
        if sender.conversing:
            pause = sender.conversing.answered(prepared.index, exchange)
        # A raw request holds its own earlier turns.
        elif conversation is not None and isinstance(request, Request):
            self._add_to_history(conversation, request.messages, exchange)
        delay = Delay(exchange.lag_ms + unread * 1000, starved * 1000)
        sender.deliver(exchange, payload.body, delay)
        if not exchange.ok:
            self._should_stop()
        if pause:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halted.wait(), pause)
            return monotonic()
        return reply.now

    def _add_to_history(
        self, conversation: int, asked: tuple[Message, ...], turn: Exchange
    ) -> None:
        history = self._sender.history
        if self._sender.share.last_turns.get(conversation) == turn.index:
            history.pop(conversation, None)
        elif turn.ok:
            history[conversation] = (*asked, Message("assistant", (turn.text,)))

    def _tick(self) -> None:
        now = monotonic()
        self._ticker = self._loop.call_later(TICK, self._tick)
        self._stalls.tick(now)
        self._pool.tidy(now)
        if now - self._watched > 0.1:
            self._watched = now
            self._should_stop()

    def _should_stop(self) -> bool:
        """Stop if the watch says so. True if stopped."""
        try:
            if not self._stopped and (reason := self._sender.watch()):
                self._stop(reason)
        except BaseException as error:
            self._abort(error)
        return self._stopped is not None

    def _stop(self, reason: str) -> None:
        self._stopped = self._stopped or reason
        self._halted.set()
        self._gate.cancel(reason)
        for producer in self._producers:
            producer.cancel()
        self._supply.primed.set()
        self._loop.call_later(_GRACE, self._pool.cancel, reason)

    def _abort(self, error: BaseException) -> None:
        self._crash = self._crash or error
        self._stop("interrupted" if isinstance(error, KeyboardInterrupt) else "the client failed")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        async def guarded() -> None:
            try:
                await work
            except (Exception, KeyboardInterrupt) as error:
                self._abort(error)

        def forget(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            # A task cancelled before its first step never began `work`.
            work.close()

        task = self._loop.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(forget)
        return task


async def _sleep_until(moment: float) -> bool:
    """To within the millisecond that timers resolve. True if it had to wait."""
    waited = False
    while (left := moment - monotonic()) > 0.0007:
        await asyncio.sleep(left)
        waited = True
    return waited
