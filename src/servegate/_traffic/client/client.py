"""The blocking client, for probes and for anything else that is not timed load."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from servegate._apis.apis import encode, reader_for
from servegate._apis.frames import BAD_JSON
from servegate._apis.http import Response
from servegate._apis.payload import JSON, Payload
from servegate._records.exchange import BUSY, ErrorKind, Exchange, Phase, Record, Watch
from servegate._records.request import RawRequest, Request
from servegate._traffic.client.gate import Gate
from servegate._traffic.client.loop import allow_open_files, deferred_interrupts, run
from servegate._traffic.client.pool import Pool
from servegate._traffic.client.target import Target
from servegate._traffic.client.throttle import MODEL
from servegate._traffic.client.turns import Turns

T = TypeVar("T")


class Reply(Struct, frozen=True):
    """`error` and `error_kind` say why no whole reply came. A status such as 404 is no error."""

    status: int | None
    body: bytes = b""
    error: str | None = None
    # It was still HTTP 429 or 503 when we had waited long enough.
    busy: bool = False
    error_kind: ErrorKind | None = None
    content_type: str = ""

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The decoded body, or None if it is not JSON."""
        try:
            return msgspec.json.decode(self.body)
        except BAD_JSON:
            return None


class Fetch(NamedTuple):
    """A POST, or with no body a GET. `done` is called with its reply."""

    path: str
    body: bytes | None
    done: Callable[[Reply], None] = lambda reply: None
    headers: Mapping[str, str] = {}
    content_type: str = JSON


def new_exchange(payload: Payload, request: Request | RawRequest, phase: Phase) -> Exchange:
    """The record of a request that has no reply yet."""
    return Exchange(
        phase=phase,
        ok=False,
        path=payload.path,
        api=payload.asked.api,
        content_type=payload.content_type,
        max_tokens=payload.asked.max_tokens,
        n=payload.asked.n,
        media=len(request.media) if isinstance(request, Request) else 0,
        expected=request.expected,
        item=request.item,
        group=request.group,
    )


class Client:
    """No redirects or proxies. A server's fault is returned, never raised.

    Only a request that gets a status in `waits_for` is sent again, and only its last attempt is
    recorded. When `watch` gives a reason, all requests end at once and fail with it.
    """

    def __init__(
        self,
        target: Target,
        *,
        record: Record | None = None,
        watch: Watch | None = None,
        waits_for: Collection[int] = BUSY,
    ) -> None:
        self.target = target
        self.record = record
        self.watch = watch
        self.waits_for = waits_for
        self._turns = Turns()
        # Refuses a bad URL, header or certificate now.
        Pool(target)

    def send(
        self, request: Request | RawRequest, *, phase: Phase = "probe", timeout: float | None = None
    ) -> Exchange:
        return self._run(lambda gate: self._exchange(gate, request, phase, timeout))

    def send_all(
        self, requests: Iterable[Request | RawRequest], *, concurrency: int, phase: Phase = "probe"
    ) -> list[Exchange]:
        """The exchanges, in the order of `requests`."""
        allow_open_files(concurrency + 256)
        numbered = enumerate(requests)
        done: dict[int, Exchange] = {}

        async def lane(gate: Gate) -> None:
            for number, request in numbered:
                done[number] = await self._exchange(gate, request, phase)

        self._run(lambda gate: _all_of(lane(gate) for _ in range(concurrency)))
        return [done[number] for number in sorted(done)]

    def send_alone(self, request: Request | RawRequest) -> Exchange:
        """While no other thread has a request of this client in flight."""
        return self._run(lambda gate: self._exchange(gate, request, "probe"), alone=True)

    def send_at(self, due: Iterable[tuple[float, Request | RawRequest]]) -> list[Exchange]:
        """Send each request so many seconds from now. The exchanges keep the order of `due`."""

        async def later(gate: Gate, seconds: float, request: Request | RawRequest) -> Exchange:
            await asyncio.sleep(seconds)
            return await self._exchange(gate, request, "probe")

        return self._run(lambda gate: _all_of(later(gate, *one) for one in due))

    def abandon(self, request: Request | RawRequest) -> Exchange:
        """Hang up after the first token."""
        return self._run(lambda gate: self._exchange(gate, request, "probe", hang_up=True))

    def give_up(self, request: Request, seconds: float) -> Exchange:
        """Hang up after so long, unless the reply has come."""
        return self._run(
            lambda gate: self._exchange(gate, request, "probe", seconds, gives_up=True)
        )

    def get(self, path: str, *, timeout: float = 10) -> Reply:
        return self._fetch(path, None, b"", timeout)

    def post(self, path: str, json: Any, *, timeout: float = 30) -> Reply:
        return self._fetch(path, JSON, msgspec.json.encode(json), timeout)

    def fetch(self, request: Fetch, *, timeout: float) -> Reply:
        """Its reply, which is returned in place of a call of `done`."""
        replies: list[Reply] = []
        self.fetch_each([request._replace(done=replies.append)], concurrency=1, timeout=timeout)
        return replies[0]

    def fetch_each(self, fetches: Iterable[Fetch], *, concurrency: int, timeout: float) -> None:
        """Send each as soon as there is room. No endpoint reads them, and none is recorded."""
        waiting = iter(fetches)

        async def lane(gate: Gate) -> None:
            for path, body, done, headers, content_type in waiting:
                given = None if body is None else content_type
                message = gate.pool.message(path, given, body or b"", headers)
                done(await _reply(gate, message, timeout, MODEL))

        self._run(lambda gate: _all_of(lane(gate) for _ in range(concurrency)))

    def _fetch(self, path: str, content_type: str | None, body: bytes, timeout: float) -> Reply:
        return self._run(
            lambda gate: _reply(gate, gate.pool.message(path, content_type, body), timeout, path)
        )

    async def _exchange(
        self,
        gate: Gate,
        request: Request | RawRequest,
        phase: Phase,
        timeout: float | None = None,
        hang_up: bool = False,
        gives_up: bool = False,
    ) -> Exchange:
        payload = encode(request, self.target.model, self.target.engine.dialect)
        exchange = new_exchange(payload, request, phase)
        reader = partial(reader_for, payload, probe=phase == "probe", hang_up=hang_up)
        exchange.headers = request.headers if isinstance(request, RawRequest) else {}
        message = gate.pool.message(
            payload.path, payload.content_type, payload.body, exchange.headers
        )
        last = await gate.send(reader, message, timeout or self.target.timeout, MODEL)
        exchange.due_at = time.time() - (time.monotonic() - last.sent)
        last.reply.conclude(exchange, last.sent)
        last.write_to(exchange)
        if gives_up and exchange.error_kind == "timeout":
            exchange.error_kind, exchange.error, exchange.hung_up = "cancelled", "we hung up", True
        if self.record:
            self.record(exchange, payload.body)
        return exchange

    def _run(self, work: Callable[[Gate], Awaitable[T]], *, alone: bool = False) -> T:
        async def watched() -> T | None:
            gate = Gate(Pool(self.target, reuse=False), self.target.throttle, self.waits_for)
            task = asyncio.ensure_future(work(gate))
            pause = 0.1
            while not (await asyncio.wait([task], timeout=pause))[0] and not interrupts:
                if self.watch and (reason := self.watch()):
                    gate.cancel(reason)
                    gate.pool.cancel(reason)
                    pause = 0.001
            return task.result() if task.done() else None

        with self._turns.taken(alone=alone), deferred_interrupts() as interrupts:
            result = run(watched())
        if interrupts:
            raise interrupts[0]
        return result  # type: ignore[return-value]


async def _all_of(works: Iterable[Awaitable[T]]) -> list[T]:
    """As one task. A bare `gather` that an interruption cancels prints a traceback."""
    return await asyncio.gather(*works)


async def _reply(gate: Gate, message: tuple[bytes, bytes], timeout: float, kind: str) -> Reply:
    last = await gate.send(Response, message, timeout, kind)
    response, busy = last.reply, last.given_up_after is not None
    failure = response.failure or (("cancelled", last.cancelled) if last.cancelled else None)
    if failure:
        return Reply(None, bytes(response.body), failure[1], busy, failure[0])
    given = response.headers.get(b"content-type", b"").decode("latin-1").lower()
    return Reply(response.status, bytes(response.body), busy=busy, content_type=given)
