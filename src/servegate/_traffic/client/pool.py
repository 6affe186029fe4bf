"""Connections to one server. What breaks is never sent again, so a doubtful one is not used."""

import asyncio
import errno
import os
import re
import ssl
from collections import deque
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from time import monotonic
from typing import cast
from urllib.parse import urlsplit

from servegate._apis.endpoint import Endpoint
from servegate._apis.http import Response
from servegate._apis.raw import RAW
from servegate._apis.table import endpoint_at
from servegate._records.errors import UsageError
from servegate._records.exchange import ErrorKind
from servegate._system.secrets import remember, remember_given
from servegate._traffic.client.target import Target, base_url

# A server may close an idle connection just as a request is written to it, and that cannot be told
# from a crash. No server's idle limit is this short.
MAX_IDLE = 0.05
# How long the end of the HTTP message may follow [DONE].
_LINGER = 1.0
_OUR_FAULT = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [^\x00-\x08\x0a-\x1f\x7f]*", re.ASCII)


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.open = True
        self.used = False
        self.idle_since = monotonic()
        self.call: Call | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        call = self.call
        if call is None:
            self.close()
        elif call.response.feed(data, monotonic()):
            call.settle()

    def connection_lost(self, error: Exception | None) -> None:
        self.open = False
        if call := self.call:
            call.response.now = monotonic()
            call.response.closed(_reason(error) if error else None)
            call.settle()

    def close(self) -> None:
        self.open, self.call = False, None
        self.transport.abort()


class Call:
    """One request, from before it has a connection until its reply is over."""

    def __init__(self, pool: "Pool", response: Response, timeout: float) -> None:
        self.response = response
        self._pool = pool
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._connection: Connection | None = None
        self._waiting: asyncio.Future[None] | None = None
        self._deadline: asyncio.TimerHandle | None = None
        self._lingering = False
        pool.calls.add(self)

    async def connect(self) -> None:
        """Make sure of a fresh connection. A failure ends the response."""
        held = self._connection
        if self.response.over or (held and held.open and monotonic() - held.idle_since < 0.15):
            return
        if held:
            held.close()
        self._connection = self._pool.take()
        if self._connection is None:
            message = f"cannot connect to {self._pool.address} within {self._timeout:g} s"
            self._expire(self._timeout, "connect", message)
            self._waiting = self._loop.create_task(self._dial())
            await asyncio.wait([self._waiting])
            self._cancel_deadline()

    async def _dial(self) -> None:
        pool = self._pool
        try:
            _, self._connection = await self._loop.create_connection(
                Connection, pool.host, pool.port, ssl=pool.tls
            )
        except OSError as error:
            ours = error.errno in _OUR_FAULT and not isinstance(error, ssl.SSLError)
            message = f"cannot connect to {pool.address}: {_reason(error)}"
            self.end("client" if ours else "connect", message)

    async def send(self, message: tuple[bytes, bytes]) -> None:
        """Write the request and wait until the reply is over."""
        connection, response = self._connection, self.response
        if connection and not connection.open:
            self.end("connect", f"{self._pool.address} closed the connection before any request")
        if connection and not response.over:
            connection.call = self
            connection.transport.writelines(message)
            self._expire(self._timeout, "timeout", f"timed out after {self._timeout:g} s")
            self._waiting = self._loop.create_future()
            await self._waiting

    def close(self) -> None:
        self._cancel_deadline()
        self._pool.calls.discard(self)
        if self._connection:
            self._connection.call = None
            self._pool.give_back(self._connection, self.response)
        self.response.release()

    def end(self, kind: ErrorKind, message: str) -> None:
        if not self.response.over:
            self.response.now = monotonic()
            self.response.fail(kind, message)
        self.settle()

    def settle(self) -> None:
        if not self.response.over:
            if not self._lingering:
                self._lingering = True
                self._expire(_LINGER, "timeout", "")
            return
        if self._connection:
            self._connection.call = None
        if isinstance(self._waiting, asyncio.Task):
            self._waiting.cancel()
        elif self._waiting and not self._waiting.done():
            self._waiting.set_result(None)

    def _expire(self, seconds: float, kind: ErrorKind, message: str) -> None:
        self._cancel_deadline()
        self._deadline = self._loop.call_later(seconds, self.end, kind, message)

    def _cancel_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()


class Pool:
    """Reuses connections only once the server has been seen to keep one open.

    Some servers close after a reply without saying so, and the next request would race that.
    """

    def __init__(self, target: Target, *, reuse: bool = True) -> None:
        url = urlsplit(base_url(target.url))
        secure = url.scheme == "https"
        self.address = f"{url.scheme}://{url.netloc}"
        self.host = (url.hostname or "").encode("idna").decode()
        self.port = url.port or (443 if secure else 80)
        self.tls = _tls(target.ca_file, target.client_cert, target.client_key) if secure else None
        self.calls: set[Call] = set()
        self._prefix = url.path
        remember(target.api_key)
        remember_given(target.headers, public=target.model)
        self._headers_for = partial(_headers, target, url.netloc.encode("idna").decode())
        # By endpoint. Writing one now refuses a bad header early.
        self._headers = {RAW.name: self._headers_for(RAW)}
        self._keeps_alive: bool | None = None if reuse else False
        self._witness: Connection | None = None
        self._idle: deque[Connection] = deque()

    def message(
        self,
        path: str,
        content_type: str | None,
        body: bytes,
        more_headers: Mapping[str, str] | None = None,
    ) -> tuple[bytes, bytes]:
        """A POST, or without a content type a GET."""
        method, about = "GET", ""
        if more_headers:
            about = "".join(f"{name}: {value}\r\n" for name, value in more_headers.items())
        if content_type:
            method = "POST"
            about += f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
        endpoint = endpoint_at(path)
        if (headers := self._headers.get(endpoint.name)) is None:
            headers = self._headers[endpoint.name] = self._headers_for(endpoint)
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\n{headers}{about}\r\n"
        return head.encode(), body

    def take(self) -> Connection | None:
        while self._idle and self._keeps_alive:
            connection = self._idle.pop()
            if connection.open and monotonic() - connection.idle_since < MAX_IDLE:
                return connection
            connection.close()
        return None

    def give_back(self, connection: Connection, response: Response) -> None:
        if connection.used and response.failure and not response.received:
            self._keeps_alive = False
        connection.used, connection.idle_since = True, response.now
        unsent = connection.open and connection.transport.get_write_buffer_size()
        sound = response.reusable and response.status == 200 and not unsent
        if sound and self._keeps_alive:
            self._idle.append(connection)
        elif sound and self._keeps_alive is None and self._witness is None:
            self._witness = connection
        else:
            connection.close()

    def tidy(self, now: float) -> None:
        """Close what has been idle for too long. Call it often."""
        if self._witness and now - self._witness.idle_since > MAX_IDLE:
            self._keeps_alive = self._witness.open
            self._witness.close()
            self._witness = None
        while self._idle and now - self._idle[0].idle_since > MAX_IDLE:
            self._idle.popleft().close()

    def cancel(self, reason: str) -> None:
        """End every call at once."""
        for call in list(self.calls):
            call.end("cancelled", reason)

    def close(self) -> None:
        for connection in filter(None, (*self._idle, self._witness)):
            connection.close()
        self._idle.clear()
        self._witness = None


def _headers(target: Target, host: str, endpoint: Endpoint) -> str:
    headers = {"Host": host, "User-Agent": "servegate", "Accept": "*/*"}
    headers["Accept-Encoding"] = "identity"
    headers |= endpoint.headers
    if target.api_key:
        headers["Authorization"] = f"Bearer {target.api_key.strip()}"
        if endpoint.key_header:
            headers[endpoint.key_header] = target.api_key.strip()
    chosen = {name.lower() for name in target.headers}
    headers = {name: value for name, value in headers.items() if name.lower() not in chosen}
    headers |= target.headers
    for name, value in headers.items():
        if name.lower() in ("content-length", "content-type", "transfer-encoding"):
            raise UsageError(f"the header {name} cannot be set: it depends on each request")
        if not _HEADER.fullmatch(f"{name}: {value}"):
            raise UsageError(f"the header {name!r} has a character that HTTP does not allow")
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items())


@lru_cache(maxsize=8)
def _tls(ca_file: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    what = f"the CA file {ca_file}"
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert:
            what = f"the client certificate {cert}" + (f" with the key {key}" if key else "")
            context.load_cert_chain(cert, key, password="")
    except OSError as error:
        raise UsageError(f"cannot load {what}: {_reason(error)}") from None
    return context


def _reason(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS: {getattr(error, 'verify_message', None) or error.reason or error}"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return str(error) or type(error).__name__
