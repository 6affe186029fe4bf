"""A scriptable OpenAI-style server on loopback. It needs only the standard library.

    with MockServer(ttft=0.05, fault=lambda seen: "http_500" if seen.number == 3 else None) as s:
        ...  # s.url, s.requests

A word is a token, and each media part adds `media_tokens`. For what no named fault covers, give
`script` (writes a generation's reply through a `Wire`) or `routes` (answers any other path).
"""

import argparse
import contextlib
import json
import os
import socket
import struct
import threading
import time
from dataclasses import dataclass, field
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = {
    "http_500": "HTTP 500 with an error body",
    "error_frame": "HTTP 200, a token, then an error; unary, an error body",
    "empty": "a finish reason and no text",
    "truncate": "a token, then a clean end with no finish reason",
    "reset": "a token, then a TCP reset",
    "hang": "no reply at all",
    "keepalive": "comment lines for ever",
    "no_usage": "a good reply without usage",
    "blind": "media adds no prompt tokens",
    "crash": "the process exits with status 1 (only as a subprocess)",
}
_WORDS = ["the", "quick", "brown", "fox", "jumps", "over", "one", "lazy", "dog"]
_GENERATION = ("/v1/chat/completions", "/v1/completions", "/v1/audio/transcriptions")


@dataclass
class Seen:
    """A request as it arrived. `number` counts generation requests from 0."""

    method: str
    path: str
    headers: dict
    body: bytes
    number: int | None = None
    at: float = field(default_factory=time.monotonic)
    json: dict = field(default_factory=dict)
    text: str = ""
    # The chat's media blocks as sent, or a transcription's file as {"type": "file", "data": ...}.
    media: list = field(default_factory=list)

    def parse(self):
        kind = self.headers.get("content-type", "")
        if kind.startswith("multipart/"):
            form = BytesParser().parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + self.body)
            for part in form.get_payload():
                name = part.get_param("name", header="content-disposition")
                if name == "file":
                    self.media.append({"type": "file", "data": part.get_payload(decode=True)})
                else:
                    self.json[name] = part.get_payload()
            return
        with contextlib.suppress(ValueError):
            self.json = json.loads(self.body)
        texts = [self.json["prompt"]] if "prompt" in self.json else []
        for message in self.json.get("messages", []):
            content = message["content"] or ""
            for part in [{"type": "text", "text": content}] if type(content) is str else content:
                texts.append(part["text"]) if part["type"] == "text" else self.media.append(part)
        self.text = " ".join(texts)


class Wire:
    """Writes a reply by hand."""

    def __init__(self, handler):
        self._handler = handler
        self._chunked = False
        # Set before the last bytes, which the client may act on before this thread runs again.
        self.finished = False

    def raw(self, data):
        self._handler.connection.sendall(data)

    def reply(self, status, body, content_type=None):
        """A whole sized reply. A body that is not text or bytes is sent as JSON."""
        kind = content_type or ("text/plain" if type(body) in (str, bytes) else "application/json")
        data = _bytes(body)
        head = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {len(data)}\r\n\r\n"
        self.finished = True
        self.raw(head.encode() + data)

    def start(self):
        """Begin a chunked event stream."""
        self._chunked = True
        self.raw(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n"
        )

    def chunk(self, data):
        if not self._chunked:
            self.start()
        self.raw(b"%x\r\n%b\r\n" % (len(data), data))

    def event(self, data):
        self.chunk(b"data: %b\n\n" % _bytes(data))

    def delta(self, finish_reason=None, **delta):
        self.event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    def usage(self, prompt, output):
        self.event({"choices": [], "usage": _usage(prompt, output)})

    def end(self, done=True):
        self.finished = True
        if done:
            self.event("[DONE]")
        self.raw(b"0\r\n\r\n")

    def close(self):
        self._handler.close_connection = True

    def reset(self):
        connection = self._handler.connection
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        os.close(connection.detach())
        self.close()

    def sleep(self, seconds):
        """Wait, but no longer than the server lives."""
        if self._handler.server.mock.stopped.wait(seconds):
            raise ConnectionAbortedError


@dataclass(kw_only=True)
class MockServer:
    """Every setting can be changed while the server runs."""

    model: str = "mock"
    # The reply's text, or a function of a `Seen`. None is `max_tokens` words.
    answer: object = None
    # A name in FAULTS, or a function of a `Seen` that gives one or None.
    fault: object = None
    error_message: str = "the mock engine failed"
    # script(seen, wire) writes the reply to a generation; if it returns False, the mock does.
    script: object = None
    # Path -> (status, body), or a function of a `Seen` that gives them. These win over the rest.
    routes: dict = field(default_factory=dict)
    ttft: float = 0.0
    gap: float = 0.0
    media_tokens: int = 64
    # A prompt of more words than this is refused, in vLLM's words.
    context: int | None = None
    metrics: bool = False
    tokenize: bool = False
    owned_by: str = "mock"
    api_key: str | None = None
    prefix: str = ""
    idle_timeout: float | None = None
    tls: object = None
    port: int = 0

    def __enter__(self):
        self.requests = []  # generation requests
        self.everything = []
        self.prompt_tokens = self.output_tokens = self.peak = self.connections = 0
        self._answering = {}
        self.stopped = threading.Event()
        self._lock = threading.Lock()
        self._open = set()
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.mock = self
        self.port = self._server.server_address[1]
        self.url = f"http{'s' if self.tls else ''}://127.0.0.1:{self.port}{self.prefix}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """Refuse new connections and drop the open ones, as a dead server does."""
        self._server.shutdown()
        self._server.server_close()
        self.stopped.set()
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def _serve(self, seen, wire):
        self.everything.append(seen)
        path = seen.path.removeprefix(self.prefix) if seen.path.startswith(self.prefix) else ""
        if path in self.routes:
            route = self.routes[path]
            return wire.reply(*(route(seen) if callable(route) else route))
        if self.api_key and seen.headers.get("authorization") != f"Bearer {self.api_key}":
            return wire.reply(401, {"error": "Unauthorized"})
        if path == "/v1/models":
            model = {"id": self.model, "object": "model", "owned_by": self.owned_by}
            return wire.reply(200, {"object": "list", "data": [model]})
        if path == "/health":
            return wire.reply(200, "")
        if path == "/metrics" and self.metrics:
            return wire.reply(200, self._exposition())
        if path == "/tokenize" and self.tokenize:
            words = (seen.text or seen.json.get("content", "")).split()
            return wire.reply(200, {"count": len(words), "tokens": list(range(len(words)))})
        if path not in _GENERATION or seen.method != "POST":
            return wire.reply(404, {"detail": "Not Found"})
        with self._lock:
            seen.number = len(self.requests)
            self.requests.append(seen)
            self._answering[wire] = seen
            self.peak = max(self.peak, self.running)
        try:
            if self.script is None or self.script(seen, wire) is False:
                self._generate(seen, wire, path)
        finally:
            del self._answering[wire]
        return None

    @property
    def in_flight(self):
        return [seen for wire, seen in self._answering.copy().items() if not wire.finished]

    @property
    def running(self):
        return len(self.in_flight)

    def _generate(self, seen, wire, path):
        fault = self.fault(seen) if callable(self.fault) else self.fault
        error = {"error": {"message": self.error_message, "type": "InternalServerError"}}
        stream = seen.json.get("stream") is True
        if fault == "crash":
            print("RuntimeError: the mock engine crashed", flush=True)
            os._exit(1)
        if fault == "http_500" or (fault == "error_frame" and not stream):
            return wire.reply(500 if fault == "http_500" else 200, error)
        if self.context and len(seen.text.split()) > self.context:
            return wire.reply(400, {"error": f"The maximum context length is {self.context}"})
        while fault in ("hang", "keepalive"):
            if fault == "keepalive":
                wire.chunk(b": keep-alive\n\n")
            wire.sleep(0.02)

        limit = seen.json.get("max_tokens", 16)
        answer = self.answer(seen) if callable(self.answer) else self.answer
        words = [_WORDS[i % 9] for i in range(limit)] if answer is None else answer.split(" ")
        words = [] if fault == "empty" or words == [""] else words[:limit]
        tokens = [word if i == 0 else f" {word}" for i, word in enumerate(words)]
        finish = "length" if len(tokens) == limit else "stop"
        media = 0 if fault == "blind" else self.media_tokens * len(seen.media)
        prompt = len(seen.text.split()) + media
        usage = {} if fault == "no_usage" else {"usage": _usage(prompt, len(tokens))}
        with self._lock:
            self.prompt_tokens += prompt
            self.output_tokens += len(tokens)

        def choices(some, finish_reason):
            text = "".join(some)
            key = "delta" if stream else "message"
            choice = {key: {"content": text}} if "chat" in path else {"text": text}
            if seen.json.get("logprobs") and "chat" in path:
                scored = [{"token": token, "logprob": -0.5} for token in some]
                choice["logprobs"] = {"content": [{**s, "top_logprobs": [s]} for s in scored]}
            return {"choices": [{"index": 0, **choice, "finish_reason": finish_reason}]}

        if not stream:
            wire.sleep(self.ttft + self.gap * max(len(tokens) - 1, 0))
            if fault == "reset":
                return wire.reset()
            if "transcriptions" in path:
                return wire.reply(200, {"text": "".join(tokens)})
            return wire.reply(200, choices(tokens, None if fault == "truncate" else finish) | usage)
        wire.delta(role="assistant", content="") if "chat" in path else wire.start()
        for i, token in enumerate(tokens):
            wire.sleep(self.gap if i else self.ttft)
            wire.event(choices([token], None))
            if fault == "reset":
                return wire.reset()
            if fault == "error_frame":
                wire.event(error)
            if fault in ("error_frame", "truncate"):
                return wire.end(done=fault == "error_frame")
        wire.event(choices([], finish))
        if usage and seen.json.get("stream_options", {}).get("include_usage"):
            wire.event({"choices": [], **usage})
        return wire.end()

    def _exposition(self):
        families = (
            ("vllm:prompt_tokens_total", "counter", self.prompt_tokens),
            ("vllm:generation_tokens_total", "counter", self.output_tokens),
            ("vllm:num_requests_running", "gauge", self.running),
            ("vllm:prefix_cache_hits_total", "counter", 0),
            ("vllm:mm_cache_hits_total", "counter", 0),
            ("vllm:num_preemptions_total", "counter", 0),
        )
        return "".join(
            f'# TYPE {name} {kind}\n{name}{{model_name="{self.model}"}} {value}.0\n'
            for name, kind, value in families
        )


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        # The base class looks up the host's name, which can take seconds.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def finish_request(self, request, address):
        mock = self.mock
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if mock.tls:
                request = stack.enter_context(mock.tls.wrap_socket(request, server_side=True))
            with mock._lock:
                mock.connections += 1
            mock._open.add(request)
            stack.callback(mock._open.discard, request)
            super().finish_request(request, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.timeout = self.server.mock.idle_timeout
        super().setup()

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        seen.parse()
        self.server.mock._serve(seen, Wire(self))

    do_POST = do_GET

    def log_message(self, *_):
        pass


def _bytes(data):
    if isinstance(data, bytes):
        return data
    return (data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)).encode()


def _usage(prompt, output):
    return {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}


def main():
    parser = argparse.ArgumentParser(description="A mock OpenAI-style server on loopback.")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--model", default="mock")
    parser.add_argument("--answer")
    parser.add_argument("--api-key")
    parser.add_argument("--fault", choices=FAULTS)
    parser.add_argument("--fault-after", type=int, default=0, help="good generations before it")
    parser.add_argument("--context", type=int)
    parser.add_argument("--ttft", type=float, default=0.0)
    parser.add_argument("--gap", type=float, default=0.0)
    parser.add_argument("--metrics", action="store_true")
    parser.add_argument("--tokenize", action="store_true")
    parser.add_argument("--start-delay", type=float, default=0.0)
    parser.add_argument("--lifetime", type=float, default=600.0)
    settings = vars(parser.parse_known_args()[0])
    fault, after, lifetime = (settings.pop(key) for key in ("fault", "fault_after", "lifetime"))
    time.sleep(settings.pop("start_delay"))
    with MockServer(fault=lambda seen: fault if seen.number >= after else None, **settings) as mock:
        print(f"mock server listening on {mock.url}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            time.sleep(lifetime)


if __name__ == "__main__":
    main()
