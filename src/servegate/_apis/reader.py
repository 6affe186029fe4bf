"""Reads the reply to a request of any API, and decides if it succeeded.

How it works. The connection feeds bytes to `Response`, which strips the HTTP framing and calls
`on_body`. The body of a stream is cut into events as it arrives, so that each piece of output gets
the time at which it came. Any other body is collected, and read once at the end. Either way, each
JSON document goes to `_read_frame`, which is all that an API's subclass must supply: it decodes
with `_decode`, and adds what it finds to a `Draft` for each choice. `conclude` then judges the
reply and writes it into the exchange.

Nothing here raises because of what a server sent. The first fault ends the reply, and what came
before it is kept. When there are several things to report, `_judge` prefers the one that says most:

1. an HTTP status other than 200;
2. an error in the server's own words, or bytes that are not the API;
3. how the connection ended: a reset, a timeout, our own hang-up;
4. a reply that is well formed and incomplete: no choice, no finish reason or no output.

Whether a request will fail is not known until it ends, so the start of every stream is held for
`raw_reply`. It becomes text only for a probe or a failure.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

from servegate._apis.draft import Draft
from servegate._apis.frames import BAD_JSON, error_in, quote, repaired
from servegate._apis.http import MAX_HEAD, Response
from servegate._apis.logprobs import LogprobReader
from servegate._apis.payload import Payload
from servegate._apis.raw_reply import MARGIN, MAX_RAW_LOAD, MAX_RAW_PROBE, raw_text
from servegate._apis.sse import MAX_EVENT, EventParser
from servegate._records.exchange import Choice, ErrorKind, Exchange

T = TypeVar("T")
# Of a reply that has ended cleanly, and so looks whole to most clients.
NO_FINISH = "ended with no finish reason"
Fault = tuple[ErrorKind, str]


class Reader(Response):
    """A `probe` keeps its raw reply even if it succeeds. `hang_up` cancels at the first token."""

    def __init__(self, payload: Payload, probe: bool = False, hang_up: bool = False) -> None:
        super().__init__()
        self.payload = payload
        # When each chunk with output for the first choice arrived.
        self.stamps: list[float] = []
        self._probe = probe
        # After how many chunks with output.
        self._hang_up = 1 if hang_up else payload.hang_up_after
        self._hung_up = False
        self._events = EventParser()
        self._first = Draft()
        # By index. The first is entered once the reply shows that it has a choice.
        self._drafts: dict[int, Draft] = {}
        self._logprobs = LogprobReader()
        # What `_held_bytes` makes the raw reply from, and how many more bytes are worth holding.
        self._held: list[Any] = []
        self._room = (MAX_RAW_PROBE if probe else MAX_RAW_LOAD) + MARGIN
        self._finished_at = self._done_at = 0.0
        self._streamed = False

    def _read_frame(self, data: bytes) -> object:
        """Take in one JSON document: an event's data, or the whole of a unary reply."""
        raise NotImplementedError

    def _write_details(self, exchange: Exchange) -> None:
        """Fill in the usage, and whatever else the API gives beside its choices."""
        raise NotImplementedError

    def _is_frame(self, name: bytes, data: bytes) -> bool:
        """Whether an event with a name belongs to the API, and is not a keep-alive."""
        return b'"choices"' in data or data == b"[DONE]"

    def on_body(self, data: bytes) -> None:
        if not self.over:
            self._take(data)
            if self._room > 0:
                self._room -= len(data)
                self._held.append(data)

    def _take(self, data: bytes) -> None:
        if self.status != 200 or not self.payload.asked.stream:
            self.body += data
            return
        if not self._streamed:
            # Kept in case this turns out to be no event stream.
            self.body += data[: MAX_HEAD - len(self.body)]
        for name, event in self._events.feed(data):
            if not self.over:
                self._event(name, event)
        if self._events.overflowed:
            self.fail("protocol", f"an event passes the limit of {MAX_EVENT >> 20} MiB")

    def _held_bytes(self) -> Iterator[bytes]:
        return iter(self._held)

    def _event(self, name: bytes, data: bytes) -> None:
        if name == b"error":
            self._server_error(error_in(data) or quote(data))
        elif not name or (name != b"bare" and self._is_frame(name, data)):
            self._streamed = True
            self._read_frame(data)
        elif (name == b"bare" or b'"error"' in data) and (error := error_in(data)):
            self._server_error(error)

    def _decode(self, decode: Callable[[bytes], T], data: bytes) -> T | None:
        """The decoded frame. None if there is none in `data`, which may have failed the reply."""
        try:
            return decode(data)
        except BAD_JSON:
            return self._decode_odd(decode, data)

    def _decode_odd(self, decode: Callable[[bytes], T], data: bytes) -> T | None:
        if self.payload.asked.stream and data.strip() in (b"", b"[DONE]"):
            if data.strip():
                self._done()
            return None
        try:
            return decode(repaired(data))
        except BAD_JSON as problem:
            if not self._reports_error(data):
                self.fail("protocol", f"the reply is not the API's JSON ({problem}): {quote(data)}")
        return None

    def _reports_error(self, data: bytes) -> bool:
        """Fail the reply if `data` is an error."""
        if error := error_in(data):
            self._server_error(error)
        return bool(error)

    def _server_error(self, words: str) -> None:
        self.fail("server", f"error under HTTP 200: {words}")

    def _output_came(self) -> None:
        self.stamps.append(self.now)
        if len(self.stamps) == self._hang_up and not self.over:
            self._hung_up = True
            after = "the first token" if self._hang_up == 1 else f"{self._hang_up} chunks"
            self.fail("cancelled", f"hung up on purpose after {after}")

    def _done(self) -> None:
        if not self.said_done:
            self.said_done, self._done_at = True, self.now

    def conclude(self, exchange: Exchange, due: float) -> None:
        """Fill in what came back. `due` is on the clock that `feed` was given."""
        fault = self._judge()
        exchange.status = self.status
        self._write_details(exchange)
        self._first.write_to(exchange)
        if len(self._drafts) > 1:
            for index, draft in sorted(self._drafts.items()):
                draft.write_to(choice := Choice(index=index))
                exchange.choices.append(choice)
        exchange.nan_logprobs = self._logprobs.saw_nan
        fault = fault or self._incomplete(exchange)
        exchange.ok = fault is None
        if fault:
            exchange.error_kind, exchange.error = fault
            exchange.hung_up = self._hung_up and fault[0] == "cancelled"
        if (fault or self._probe) and self.status is not None:
            limit = MAX_RAW_PROBE if self._probe else MAX_RAW_LOAD
            exchange.raw_reply, exchange.raw_clipped = raw_text(self._held_bytes(), limit)
        self._write_times(exchange, due)

    def _write_times(self, exchange: Exchange, due: float) -> None:
        exchange.e2e_ms = milliseconds((self._done_at or self.now) - due)
        if not (stamps := self.stamps) or not self.payload.asked.stream:
            return
        exchange.chunks = len(stamps)
        exchange.ttft_ms = milliseconds(stamps[0] - due)
        if len(stamps) > 1:
            # To 10 µs. A float of 2**52 has no fraction, and this is much cheaper than round().
            gaps = pairwise(stamps)
            exchange.gaps_ms = [((b - a) * 1e5 + 2.0**52 - 2.0**52) / 100.0 for a, b in gaps]
            tokens: float = exchange.output_tokens or 0
            if tokens and exchange.choices:
                # Usage is the sum over the choices, or on llama.cpp the count of just one.
                tokens = max(tokens / len(exchange.choices), len(stamps))
            # Chunks that came in one read are as good as one chunk.
            if tokens > 1 and stamps[-1] > stamps[0]:
                # Special tokens have no text, so only the finish shows when the last was made.
                last = max(stamps[-1], self._finished_at) if tokens > len(stamps) else stamps[-1]
                exchange.tpot_ms = round((last - stamps[0]) * 1000 / (tokens - 1), 4)

    def _judge(self) -> Fault | None:
        if self._streamed and self._events.idle and not self.failure:
            return None
        body, stream = bytes(self.body), self.payload.asked.stream
        if self.status not in (None, 200):
            words = error_in(body) or (
                self.failure[1] if self.failure and not body else quote(body)
            )
            if location := self.headers.get(b"location"):
                words = f"a redirect to {quote(location)}, which is not followed: {words}"
            return "http", f"HTTP {self.status}: {words}"
        if self.failure and self.failure[0] in ("server", "protocol"):
            return self.failure
        # An error that the server began to report says more than the way the connection ended.
        for name, data in [*self._events.unfinished(), (b"", b"" if self._streamed else body)]:
            suspect = name == b"error" or (data and (self.failure or stream))
            if suspect and (error := error_in(data) or (name == b"error" and quote(data))):
                return "server", f"error under HTTP 200: {error}"
        if self.failure:
            return self.failure
        if not self._streamed:
            if not body.strip():
                return "empty", "empty reply under HTTP 200"
            if stream:
                return "protocol", f"asked for a stream, and the reply has no events: {quote(body)}"
            self.over = False
            self._read_frame(body)
            self.over = True
        return self.failure

    def _incomplete(self, exchange: Exchange) -> Fault | None:
        """What a reply with no other fault lacks."""
        if not self._drafts and not self._streamed:
            return "empty", f"empty reply, with no choices or text: {quote(bytes(self.body))}"
        count = len(self._drafts) or 1
        for index in range(count):
            draft = self._drafts.get(index)
            if draft is None and self._drafts:
                return "truncated", f"truncated: the reply has later choices, and no choice {index}"
            if draft is None or not self._is_finished(draft):
                name = f"choice {index}" if count > 1 else "the reply"
                return "truncated", f"truncated: {name} {NO_FINISH}"
        for index, draft in self._drafts.items():
            if not self.payload.allow_empty and not draft.has_output():
                where = f" in choice {index}" if count > 1 else ""
                tokens = None if count > 1 else exchange.output_tokens
                return "empty", f"empty answer{where}{_why_empty(draft.finish, tokens)}"
        return None

    def _is_finished(self, draft: Draft) -> bool:
        return draft.finish is not None


def _why_empty(finish: str | None, tokens: int | None) -> str:
    words = f", with finish reason '{finish}'" if finish else ""
    if finish == "length" and tokens:
        words += (
            f": {tokens} tokens were counted and none has text. If they are special tokens, set "
            "`ignore_eos: false`, or `skip_special_tokens: false` in `extra_body`"
        )
    return words


def milliseconds(seconds: float) -> float:
    return round(max(seconds, 0.0) * 1000, 3)
