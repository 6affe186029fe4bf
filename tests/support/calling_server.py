"""A stand-in for an engine that serves the parrot on chat, with flawless parsers until it is bent.

`bend(turn, script, body)` may change the parsed turn in place, and `bend_pieces` the pieces of a
stream's calls. The `family` must write a call as JSON between its last two markers.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from servegate._models.family import families
from servegate._models.parrot.script import DIE, END, LAG, stand_in
from servegate._models.parrot.vocabulary import encode


@dataclass
class Turn:
    text: str
    finish: str
    reasoning: str = ""
    # Each has an id, a name and arguments as text.
    calls: list = field(default_factory=list)
    status: int = 200


class CallingServer:
    def __init__(self, bend=None, bend_pieces=None, family="hermes"):
        self.bend, self.bend_pieces = bend, bend_pieces
        markers = families()[family].markers
        self._real = {stand_in(marker).encode(): marker.encode() for marker in markers}
        self._call_tags = markers[-2:]

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, body):
        """The turn and its usage."""
        prompt = encode(body["messages"][-1]["content"], (END, DIE, *map(bytes.decode, self._real)))
        tokens = [*prompt[-LAG:], END.encode()]
        said = tokens[: tokens.index(END.encode()) + 1][: body["max_tokens"]]
        script = b"".join(self._real.get(token, token) for token in said).decode(errors="replace")
        ended, script = script.endswith(END), script.removesuffix(END)
        turn = _parse(script, "stop" if ended else "length", *self._call_tags)
        _obey(turn, body)
        if self.bend:
            self.bend(turn, script, body)
        counts = {"prompt_tokens": len(prompt), "completion_tokens": len(said)}
        return turn, counts | {"total_tokens": len(prompt) + len(said)}


def _parse(script, finish, opens, closes):
    turn = Turn(script, finish)
    if script.startswith("<think>"):
        turn.reasoning, _, turn.text = script.removeprefix("<think>").partition("</think>")
    while opening := re.search(rf"{opens}\s*", turn.text):
        try:
            call, end = json.JSONDecoder().raw_decode(turn.text, opening.end())
        except ValueError:
            break
        arguments = json.dumps(call["arguments"])
        turn.calls.append({"id": f"c{len(turn.calls)}", **call, "arguments": arguments})
        rest = turn.text[end:].lstrip().removeprefix(closes)
        turn.text = turn.text[: opening.start()] + rest
    if turn.calls and finish == "stop":
        turn.finish = "tool_calls"
    return turn


def _obey(turn, body):
    choice = body.get("tool_choice", "auto")
    if choice == "none":
        turn.calls, turn.finish = [], "stop"
    elif choice != "auto":
        name = "paint" if choice == "required" else choice["function"]["name"]
        turn.calls = [{"id": "c0", "name": name, "arguments": '{"color": "red"}'}]
        turn.text, turn.finish = "", "tool_calls"


def _whole(call):
    function = {"name": call["name"], "arguments": call["arguments"]}
    return {"id": call["id"], "type": "function", "function": function}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        self._reply(200 if self.path == "/v1/models" else 404, {"data": [{"id": "parrot"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._reply(404, {"error": "no such route"})
        turn, usage = self.server.owner.answer(body)
        if turn.status != 200:
            return self._reply(turn.status, {"error": "bent"})
        message = {"content": turn.text, "reasoning": turn.reasoning}
        if not body.get("stream"):
            message["tool_calls"] = [*map(_whole, turn.calls)]
            choice = {"message": message, "finish_reason": turn.finish}
            return self._reply(200, {"choices": [choice], "usage": usage})
        pieces = []
        for index, call in enumerate(turn.calls):
            pieces.append({"index": index, **_whole(call | {"arguments": ""})})
            pieces.append({"index": index, "function": {"arguments": call["arguments"]}})
        if pieces and self.server.owner.bend_pieces:
            self.server.owner.bend_pieces(pieces)
        deltas = [{"role": "assistant", **message}, *({"tool_calls": [piece]} for piece in pieces)]
        events = [{"choices": [{"delta": delta}]} for delta in deltas]
        events.append({"choices": [{"delta": {}, "finish_reason": turn.finish}], "usage": usage})
        lines = (*map(json.dumps, events), "[DONE]")
        return self._reply(200, "".join(f"data: {line}\n\n" for line in lines))

    def _reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass
