"""A parrot behind chat and /tokenize, with an OpenAPI document. Each named bug bends one thing.

As a program: python schema_server.py PORT [BUG...]
"""

import functools
import itertools
import json
import os
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from servegate._models.chat_template import render
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.script import END, LAG
from support.mock_parrot import COMES_OUT, MockParrot

CHAT = "/v1/chat/completions"
_PARROT = MockParrot()
_TEXT = {"type": "string"}
_MESSAGE = {
    "properties": {"role": {"enum": ["user", "system"]}, "content": _TEXT},
    "required": ["content"],
}
_MESSAGES = {"type": "array", "items": {"$ref": "#/components/schemas/Message"}}
_PICTURE = {"properties": {"url": _TEXT, "place": {"type": "string", "format": "uri"}}}
FIELDS = {
    "model": _TEXT,
    "messages": _MESSAGES,
    "max_tokens": {"type": "integer"},
    "stream": {"type": "boolean", "default": False},
    "stop": {"anyOf": [{"type": "array", "items": _TEXT}, {"type": "null"}]},
    "shout": {"type": ["boolean", "null"], "default": False},
    "options": {"properties": {"mood": {"enum": ["calm", "wild"]}, "depth": {"type": "integer"}}},
    "image_url": {"anyOf": [_TEXT, _PICTURE]},
    "lora_path": {"type": ["string", "null"]},
    "webhook": _TEXT,
}


def _posted(fields):
    content = {"application/json": {"schema": {"properties": fields}}}
    return {"post": {"requestBody": {"content": content}}}


OPENAPI = {
    "components": {"schemas": {"Message": _MESSAGE}},
    "paths": {
        CHAT: _posted(FIELDS),
        "/tokenize": _posted({"messages": _MESSAGES}),
        "/v1/load_lora_adapter": _posted({"lora_name": _TEXT}),
        "/reset_prefix_cache": {"post": {}},
    },
}


@functools.cache
def _tokens(turns):
    return _PARROT.encode(render(_PARROT.template, json.loads(turns), tools=[], prompt=True))


class Refusal(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


class SchemaServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, *bugs, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.bugs, self.seen, self.running, self.tokens = set(bugs), [], set(), 0
        self.url, self.turns = f"http://127.0.0.1:{self.server_port}", itertools.count()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def prompt(self, body):
        try:
            return _tokens(json.dumps([{"content": "", **one} for one in body["messages"]]))
        except Exception:
            raise Refusal("bad messages" if "reworded" not in self.bugs else "no good") from None

    def answer(self, body):
        bugs, options, stop = self.bugs, body.get("options", {}), body.get("stop") or []
        budget = body.get("max_tokens", 16)
        if options == "x" and "crash" in bugs:
            raise Refusal("'str' object has no attribute 'get'", 500)
        if "flaky" in bugs and len(self.seen) > 50 and self.is_first(body):
            raise Refusal("out of luck", 500)
        if options == "x" and "dies" in bugs:
            print("RuntimeError: the engine is dead", file=sys.stderr, flush=True)
            os._exit(1)
        if options == "x" and "hangs" in bugs:
            time.sleep(1.5)
        if type(budget) is not int or (budget < 1 and "lenient" not in bugs):
            raise Refusal("max_tokens must be at least 1")
        if not (isinstance(options, dict) and isinstance(stop, list)) or None in stop:
            raise Refusal("a field has the wrong type")
        if ("no_null" in bugs and body.get("shout", 0) is None) or ("no_stop" in bugs and stop):
            raise Refusal("that is not supported")
        tokens = self.prompt(body)
        pieces = [token.decode("latin-1") for token in tokens[-LAG:][: max(budget, 1)]]
        said = [*itertools.takewhile(lambda piece: piece not in (END, own.END_OF_TURN), pieces)]
        text = "".join(COMES_OUT.get(one, one) for one in said).encode("latin-1")
        text, count = text.decode(errors="replace"), min(len(said) + 1, len(pieces))
        for word in filter(None, map(str, stop)):
            text = text.partition(word)[0]
        text = text.upper() if body.get("shout") else text
        if "deep" in bugs and options.get("mood") == "wild":
            text += "!"
        if "pair" in bugs and stop and body.get("shout"):
            text = text.lower()
        if "batch" in bugs and not body.get("stream") and "fox" in text and self.has_company():
            text += "?"
        usage = {"prompt_tokens": len(tokens), "completion_tokens": count}
        usage["total_tokens"] = len(tokens) + count + ("total" in bugs and budget == 3)
        self.tokens += count * (2 if "counter" in bugs else 1)
        return text, "stop" if len(said) < len(pieces) else "length", usage

    def is_first(self, body):
        return sum(body == one for _, one in self.seen) == 1

    def has_company(self):
        time.sleep(0.02)
        return len(self.running) > 1

    def reply(self, body):
        text, finish, usage = self.answer(body)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": "p"}
        head |= {"tier": "free"} if "new_field" in self.bugs else {}
        head |= {"turn": next(self.turns)} if "unsteady" in self.bugs else {}
        head |= {"mood": "calm"} if body.get("options", {}).get("mood") == "calm" else {}
        if "untyped" in self.bugs and body.get("shout"):
            head["created"] = "now"
        if body.get("stream") is not True:
            message = {"role": "assistant", "content": text}
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        text += "." if "stream" in self.bugs and body.get("stop") else ""
        # Where a delta ends must not matter.
        cut = next(self.turns) % (len(text) + 1)
        deltas = [{"role": "assistant"}, {"content": text[:cut]}, {"content": text[cut:]}]
        choices = [*({"delta": one} for one in deltas), {"delta": {}, "finish_reason": finish}]
        head["object"] = "chat.completion.chunk"
        if "untyped_event" in self.bugs and body.get("stop"):
            choices[0]["delta"]["content"] = 0
        return [*(head | {"choices": [{"index": 0, **one}]} for one in choices), "[DONE]"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, None))
        if self.path == "/metrics":
            counter = f"vllm:generation_tokens_total {self.server.tokens}\n"
            return self.send(200, counter, "text/plain")
        pages = {"/openapi.json": OPENAPI, "/v1/models": {"data": [{"id": "p"}]}}
        return self.send(200 if self.path in pages else 404, json.dumps(pages.get(self.path)))

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.seen.append((self.path, body))
        server.headers = self.headers
        server.running.add(self)
        try:
            if not isinstance(body, dict):
                raise Refusal("the body is no object")
            if self.path == "/tokenize":
                reply = {"count": len(server.prompt(body)) + ("count" in server.bugs)}
            elif self.path == CHAT:
                reply = server.reply(body)
            else:
                raise Refusal("not found", 404)
        except Refusal as refusal:
            return self.send(refusal.status, json.dumps({"error": {"message": refusal.message}}))
        finally:
            server.running.discard(self)
        if isinstance(reply, dict):
            return self.send(200, json.dumps(reply))
        events = (one if isinstance(one, str) else json.dumps(one) for one in reply)
        return self.send(200, "".join(f"data: {one}\n\n" for one in events), "text/event-stream")

    def send(self, status, text, kind="application/json"):
        head = f"HTTP/1.0 {status} X\r\nContent-Type: {kind}\r\nContent-Length: "
        self.wfile.write(f"{head}{len(text.encode())}\r\n\r\n{text}".encode())


if __name__ == "__main__":
    SchemaServer(*sys.argv[2:], port=int(sys.argv[1])).serve_forever()
