"""A relay before an engine that breaks single requests, to see what a gateway makes of that.

It passes bytes on as they come, hang-ups too. A request asks for its own break with a word in its
prompt, which any gateway forwards. So nothing else is touched, and the engine itself stays up.

Each request gets a new connection to the engine, and the gateway's own stays open. An engine closes
idle ones, and those that met an error, and a gateway that had just reused one would fail by chance.
"""

import json
import re
import select
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import PIPE, Popen
from urllib.parse import urlsplit

import httptools

from servegate._records.errors import RunnerError
from servegate._servers.ports import LOOPBACK

# The relay itself answers this, with how many requests it has broken.
COUNT_PATH = "/servegate-breaks"
# A reply that dies or stalls does so just before the event with this word.
CUT_AT = "river"
STALL_S = 2.0
_ASKED = re.compile(b"servegate-break-(dies|stalls|busy)")
# How much of the last piece is searched again, since a word may lie across two.
_OVERLAP, _PIECE = 32, 1 << 16
_COUNTING = f"GET {COUNT_PATH} ".encode()


def asking_for(how: str) -> str:
    return f"servegate-break-{how}"


def _reply(status: str, document: object) -> bytes:
    body = json.dumps(document)
    head = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}".encode()


_BUSY = _reply("429 Too Many Requests", {"error": {"message": "busy", "type": "rate_limit_error"}})


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, url: str) -> None:
        super().__init__((LOOPBACK, 0), _Connection)
        self.engine = urlsplit(url).hostname, urlsplit(url).port or 80
        self.broken: list[str] = []


class _End:
    """Finds the end of a reply. One that ends with its connection has none."""

    def __init__(self) -> None:
        self.parser, self.has_come = httptools.HttpResponseParser(self), False

    def on_message_complete(self) -> None:
        self.has_come = self.parser.should_keep_alive() and self.parser.get_status_code() >= 200


class _Connection(socketserver.BaseRequestHandler):
    server: _Relay

    def handle(self) -> None:
        client: socket.socket = self.request
        with suppress(OSError, httptools.HttpParserError, httptools.HttpParserUpgrade):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while start := client.recv(len(_COUNTING), socket.MSG_PEEK):
                if start == _COUNTING:
                    client.recv(_PIECE)
                    client.sendall(_reply("200 OK", {"broken": len(self.server.broken)}))
                    return
                with socket.create_connection(self.server.engine) as engine:
                    engine.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    if not self._pass_on(client, engine):
                        return

    def _pass_on(self, client: socket.socket, engine: socket.socket) -> bool:
        """One request and its reply. Whether the client's connection can take another."""
        sockets, waiting = {one.fileno(): one for one in (client, engine)}, select.poll()
        for one in sockets:
            waiting.register(one, select.POLLIN)
        how, last, end = "", b"", _End()
        while not end.has_come and (data := (source := sockets[waiting.poll()[0][0]]).recv(_PIECE)):
            seen, last = last + data, data[-_OVERLAP:]
            if source is client:
                how = asked[1].decode() if (asked := _ASKED.search(seen)) else how
                engine.sendall(data)
            elif how == "busy" or (how and CUT_AT.encode() in seen):
                self.server.broken.append(how)
                events, blank, _ = data[: max(data.find(CUT_AT.encode()), 0)].rpartition(b"\n\n")
                client.sendall(_BUSY if how == "busy" else events + blank)
                time.sleep(STALL_S * (how == "stalls"))
                break
            else:
                client.sendall(data)
                end.parser.feed_data(data)
        return end.has_come


@contextmanager
def relay_to(url: str) -> Iterator[str]:
    """The URL of a relay to that engine, which must speak plain HTTP.

    It has a process of its own, so that it takes no time from a client that measures.
    """
    command = [sys.executable, "-P", "-m", __name__, url]
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True, start_new_session=True) as relay:
        assert relay.stdout
        if not (port := relay.stdout.readline().strip()):
            raise RunnerError("the relay before the engine did not start")
        yield f"http://{LOOPBACK}:{port}{urlsplit(url).path}"


def _serve(url: str) -> None:
    """Until standard input is closed, as it is however servegate ends."""
    relay = _Relay(url)
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    print(relay.server_address[1], flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve(sys.argv[1])
