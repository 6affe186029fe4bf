"""A proxy that makes its server worse for one class of requests, and notes each time that it did.

python tests/support/bent_proxy.py --upstream URL --port N --how refuse --when stop,stream
"""

import argparse
import contextlib
import http.client
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

HOW = ("refuse", "drop", "garble", "die")
_SAID = ("content", "text", "delta")


def is_in_class(traits, path, body):
    """A trait is a path, a role, `unary`, or a field that the request sets."""
    turns = body.get("messages")
    roles = [t.get("role") for t in turns if isinstance(t, dict)] if type(turns) is list else []
    has = {path, *map(str, roles), *(key for key, value in body.items() if value)}
    return set(traits) <= has | ({"unary"} if "stream" not in has else set())


def without(trait, body):
    """The request, less the field or the turns of that name."""
    if type(turns := body.get("messages")) is list:
        body = body | {
            "messages": [t for t in turns if type(t) is not dict or t.get("role") != trait]
        }
    return {key: value for key, value in body.items() if key != trait}


def each_document(reply, change):
    def line(text):
        lead = "data: " * text.startswith("data: ")
        try:
            return lead + json.dumps(change(json.loads(text.removeprefix(lead))))
        except ValueError:
            return text

    return "\n".join(map(line, reply.decode(errors="replace").split("\n"))).encode()


def garbled(value, key=None):
    if isinstance(value, dict):
        return {name: garbled(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [garbled(item, key) for item in value]
    return (
        " zq Server Error" if key in _SAID and isinstance(value, str) and value.strip() else value
    )


def substance(value):
    """A reply without what differs between any two."""
    if isinstance(value, dict):
        kept = ("choices", "message", "usage", "output", "response", "tool_calls", "logprobs")
        kept += ("finish_reason", "stop_reason", "completion_tokens", "prompt_tokens", *_SAID)
        return {
            k: bool(v) if k == "logprobs" else substance(v) for k, v in value.items() if k in kept
        }
    return [substance(item) for item in value] if isinstance(value, list) else value


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def open(self, data):
        connection = http.client.HTTPConnection(urlsplit(self.server.given.upstream).netloc)
        connection.request(self.command, self.path, data, {"Content-Type": "application/json"})
        return connection.getresponse()

    def begin(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind or "application/json")
        self.end_headers()

    def do_POST(self):
        given = self.server.given
        data = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        try:
            body = json.loads(data or "")
        except ValueError:
            body = None
        ours = given.how and type(body) is dict and is_in_class(given.when, self.path, body)
        with self.open(data) as plain:
            self.begin_or_bend(plain, body if ours and plain.status == 200 else None)

    do_GET = do_POST

    def begin_or_bend(self, plain, body):
        given, kind = self.server.given, plain.getheader("Content-Type")
        if body is None:
            self.begin(plain.status, kind)
            while chunk := plain.read1():
                self.wfile.write(chunk)
            return
        status, right = 200, plain.read()
        if given.how == "drop":
            with self.open(json.dumps(without(given.when[0], body))) as other:
                status, reply = other.status, other.read()
        elif given.how == "garble":
            reply = each_document(right, garbled)
        else:
            status, kind, reply = 400, None, b'{"error": {"message": "not supported"}}'
        if each_document(reply, substance) != each_document(right, substance) or status != 200:
            given.mark.touch()
        if given.how == "die":
            # In one write, since several threads may come here at once.
            os.write(2, f"RuntimeError: cannot serve {given.when[0]}\n".encode())
            os._exit(1)
        self.begin(status, kind)
        self.wfile.write(reply)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """Clients hang up on purpose."""


@contextlib.contextmanager
def proxy(upstream, handler):
    """Gives the URL of a proxy in this process, which bends only what its handler does."""
    with Server(("127.0.0.1", 0), handler) as server:
        server.given = argparse.Namespace(upstream=upstream, how=None)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--how", choices=HOW)
    parser.add_argument("--when", type=lambda text: text.split(","))
    parser.add_argument("--mark", type=Path, default=Path(os.devnull), help="made once it bends")
    given = parser.parse_args()
    server = Server(("127.0.0.1", given.port), Handler)
    server.given = given
    server.serve_forever()


if __name__ == "__main__":
    main()
