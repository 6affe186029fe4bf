"""A scripted conversation of several turns, for a client whose prompts the test cannot write.

An agent puts its own texts around whatever it is asked. So the client talks to a proxy, which adds
the next script to each request as one more user turn. The reply is the real engine's, untouched.
"""

import http.client
import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from servegate._apis.endpoint import Endpoint
from servegate._apis.table import endpoint_at
from servegate._models.turns import Turn
from servegate._servers.ports import LOOPBACK
from servegate._traffic.client.target import Target

# The fields of a body with one more turn, on which the parrot says that.
Aim = Callable[[Turn, Endpoint, Mapping[str, Any]], dict[str, Any]]
# What a request with no tools gets in a conversation that has calls: clients ask for titles so.
_ASIDE = Turn("OK")
_OF_THE_CONNECTION = (
    "host",
    "content-length",
    "connection",
    "transfer-encoding",
    "accept-encoding",
)


@dataclass
class Conversation:
    """Point the client at `url`. `requests` are its bodies that got a scripted turn."""

    url: str
    requests: list[dict[str, Any]] = field(default_factory=list)


@contextmanager
def conversation(target: Target, turns: Sequence[Turn], aim: Aim) -> Iterator[Conversation]:
    """The last turn is said again and again. What the proxy could not do is raised at the end."""
    lock, troubles = threading.Lock(), list[Exception]()
    has_calls = any(turn.calls for turn in turns)

    def scripted(path: str, data: bytes) -> bytes:
        if not (endpoint := endpoint_at(path)).templated:
            return data
        body, turn = json.loads(data), _ASIDE
        with lock:
            if body.get("tools") or not has_calls:
                turn = turns[min(len(held.requests), len(turns) - 1)]
                held.requests.append(body)
            return json.dumps(body | aim(turn, endpoint, body) | {"model": target.model}).encode()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, format: str, *args: Any) -> None:
            """The engine's log has each request."""

        def do_POST(self) -> None:
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                data = scripted(self.path, data) if data else data
            except Exception as error:
                troubles.append(error)
                self.send_error(400, "servegate cannot script this request")
                return
            # A client may hang up whenever it likes.
            with suppress(ConnectionError):
                _forward(self, target, data)

        do_GET = do_HEAD = do_POST

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        held = Conversation(f"http://{LOOPBACK}:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield held
        finally:
            server.shutdown()
            if troubles:
                raise troubles[0]


def _forward(asked: BaseHTTPRequestHandler, target: Target, data: bytes) -> None:
    url = urlsplit(target.url)
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    headers = {k: v for k, v in asked.headers.items() if k.lower() not in _OF_THE_CONNECTION}
    with closing(kind(url.netloc, timeout=target.timeout)) as engine:
        engine.request(asked.command, url.path + asked.path, data or None, headers)
        reply = engine.getresponse()
        asked.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in _OF_THE_CONNECTION:
                asked.send_header(name, value)
        asked.end_headers()
        while piece := reply.read1():
            asked.wfile.write(piece)
