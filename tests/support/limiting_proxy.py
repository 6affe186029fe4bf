"""A rate limiter before a server, on loopback. What it lets through, it passes on byte for byte.

with LimitingProxy("http://127.0.0.1:8000", in_flight=4, retry_after="1") as proxy:
    ...  # proxy.url
"""

import contextlib
import math
import select
import socket
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class LimitingProxy:
    """Every setting can be changed while the proxy runs."""

    upstream: str
    in_flight: float = math.inf
    # A token bucket: so many requests a second, and `burst` at once.
    rate: float | None = None
    burst: int = 2
    # A function of the path and the body, which says what is always turned away.
    shut_to: object = None
    status: int = 429
    # The header's value, or a function that gives it.
    retry_after: object = None
    # Whether GET pages count too.
    pages: bool = False

    def __enter__(self):
        self.turned_away = self._running = 0
        self._tokens, self._filled_at = self.burst, time.monotonic()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def enter(self, path, body):
        with self._lock:
            now = time.monotonic()
            gained = (now - self._filled_at) * self.rate if self.rate else self.burst
            self._tokens, self._filled_at = min(self.burst, self._tokens + gained), now
            shut = self.shut_to and self.shut_to(path, body)
            if shut or self._running >= self.in_flight or self._tokens < 1:
                self.turned_away += 1
                return False
            self._tokens -= 1
            self._running += 1
            return True

    def leave(self):
        with self._lock:
            self._running -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        proxy = self.server.proxy
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        counts = proxy.pages or self.command == "POST"
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if counts and not proxy.enter(self.path, body):
                return self._turn_away(proxy)
            if counts:
                stack.callback(proxy.leave)
            self._relay(urlsplit(proxy.upstream), body)
        return None

    do_POST = do_GET

    def _turn_away(self, proxy):
        self.send_response(proxy.status)
        if after := proxy.retry_after:
            self.send_header("Retry-After", after() if callable(after) else after)
        self.end_headers()
        self.wfile.write(b'{"error": {"message": "slow down"}}')

    def _relay(self, url, body):
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        head = f"{self.requestline}\r\n{headers}Connection: close\r\n\r\n"
        with socket.create_connection((url.hostname, url.port)) as upstream:
            upstream.sendall(head.encode() + body)
            # The client's side becomes readable when it hangs up.
            while select.select([upstream, self.connection], [], [], 600)[0] == [upstream]:
                if not (data := upstream.recv(1 << 16)):
                    return
                self.connection.sendall(data)

    def log_message(self, *_):
        pass
