"""One HTTP/1.1 response, parsed from bytes as they arrive."""

import time

import httptools

from servegate._records.exchange import ErrorKind

MAX_HEAD = 64 << 10
MAX_REPLY = 128 << 20


class _SecondResponse(Exception):
    """Stops the parser at bytes that follow the response."""


class Response:
    """Collects the body. A subclass may read it as it comes, in `on_body`."""

    def __init__(self) -> None:
        self.status: int | None = None
        self.headers: dict[bytes, bytes] = {}
        self.body = bytearray()
        self.failure: tuple[ErrorKind, str] | None = None
        # Nothing more is wanted from the connection.
        self.over = False
        # The reply said that it was complete, though the HTTP message may not have ended.
        self.said_done = False
        self.reusable = False
        self.received = 0
        # When the latest bytes arrived.
        self.now = 0.0
        self._parser = httptools.HttpResponseParser(self)

    def feed(self, data: bytes, now: float) -> bool:
        """Take bytes that arrived at `now`. True when the reply is over, or says that it is."""
        room = (MAX_HEAD if self.status is None else MAX_REPLY) - self.received
        if len(data) > room:
            return self._feed_up_to(room, data, now)
        self.now = now
        self.received += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserCallbackError as error:
            if not isinstance(error.__context__, _SecondResponse):
                raise
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.reusable = False
            self.fail("protocol", f"the reply is not valid HTTP: {error}")
        return self.over or self.said_done

    def _feed_up_to(self, room: int, data: bytes, now: float) -> bool:
        in_head = self.status is None
        self.feed(data[:room], now)
        if self.status is None:
            self.fail("protocol", f"the reply's headers pass the limit of {MAX_HEAD >> 10} KiB")
        elif not in_head:
            self.fail("protocol", f"the reply passes the limit of {MAX_REPLY >> 20} MiB")
        return self.over or self.feed(data[room:], now)

    def closed(self, error: str | None = None) -> None:
        """The server closed the connection: cleanly, or with `error`, such as a reset."""
        chunked = b"chunked" in self.headers.get(b"transfer-encoding", b"").lower()
        framed = chunked or b"content-length" in self.headers
        if self.status is None or framed or error:
            when = "in the middle of the reply" if self.received else "with no reply"
            self.fail("truncated", f"truncated: {error or 'the connection was closed'} {when}")
        self.over = True

    def fail(self, kind: ErrorKind, message: str) -> None:
        """End the reply, unless it has ended. A fault after it said it was done is no fault."""
        if not self.over and (not self.said_done or kind in ("server", "protocol")):
            self.failure = (kind, message)
        self.over = True

    def retry_after(self) -> float:
        """The seconds that `Retry-After` asks for, or 0. A date is read on the server's clock."""
        asked = self.headers.get(b"retry-after", b"")
        try:
            seconds = float(asked)
        except ValueError:
            now = _epoch(self.headers.get(b"date", b"")) or time.time()
            seconds = (_epoch(asked) or now) - now
        return seconds if seconds > 0 else 0.0

    def release(self) -> None:
        """Break the cycle with the parser, so that memory is freed without the collector."""
        del self._parser

    def on_message_begin(self) -> None:
        if self.over:
            self.reusable = False
            raise _SecondResponse
        self.headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.status is None:
            self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if 100 <= status < 200:
            return
        self.status = status
        encoding = self.headers.get(b"content-encoding", b"").strip().lower()
        if encoding not in (b"", b"identity"):
            name = encoding.decode(errors="replace")
            self.fail("protocol", f"the reply is compressed ({name}), which was not asked for")

    def on_body(self, data: bytes) -> None:
        if not self.over:
            self.body += data

    def on_message_complete(self) -> None:
        if self.status is not None and not self.over:
            self.over = True
            self.reusable = self._parser.should_keep_alive()


def _epoch(date: bytes) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        parts = parsedate_tz(date.decode("latin-1"))
        return float(mktime_tz(parts)) if parts else None
    except (ValueError, OverflowError):
        return None
