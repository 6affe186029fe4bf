"""A small server that gets chat, completions and embeddings right, and has a switch for each bug.

    with ApiServer(bugs={"keep_stop"}) as server: ...

A word is a token, with the space before it.
"""

import base64
import hashlib
import itertools
import json
import math
import re
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONTEXT = 2048
_FACTS = {"Italy": "Rome", "Japan": "Tokyo", "sky": "Blue", "grass": "Green", "banana": "Yellow"}
_GAUGES = ("vllm:num_requests_running", "vllm:kv_cache_usage_perc")


class Refusal(Exception):
    pass


class ApiServer:
    """`says` replaces every answer, and may be a function. `generates` off leaves embeddings."""

    def __init__(self, bugs=(), says=None, reasons=False, generates=True, port=0):
        self.port = port
        self.bugs, self.says, self.reasons, self.generates = set(bugs), says, reasons, generates
        self.numbers, self.held, self.gauges = itertools.count(), "", [0, 0]

    def __enter__(self):
        self._http = _Http(("127.0.0.1", self.port), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def prompts(self, body, chat):
        if not chat:
            given = body["prompt"]
            return [given + ""] if type(given) is not list else [given[0], *given[1:]]
        roles = {"drop_system": "system", "drop_history": "assistant", "drop_tool": "tool"}
        dropped = {role for bug, role in roles.items() if bug in self.bugs}
        turns = [body["messages"][0], *body["messages"][1:]]
        return [" ".join(m["content"] for m in turns if m["role"] not in dropped)]

    def answer(self, prompt):
        if self.says:
            return self.says(prompt) if callable(self.says) else self.says
        if prompt.startswith("1,"):
            return " 5, 6, 7, 8, 9"
        if prompt.startswith("Repeat"):
            return "Señor Müller 你好"
        facts = (f"{fact}." for word, fact in _FACTS.items() if word in prompt)
        return next(facts, "The capital of France is Paris, surely.")

    def generate(self, prompt, body):
        """The text, the finish reason and the number of tokens."""
        bugs, tokens = self.bugs, re.findall(r"\s*\S+", self.answer(prompt))
        newer = None if "no_newer_budget" in bugs else body.get("max_completion_tokens")
        budget = (newer or body.get("max_tokens") or 99) + ("overrun" in bugs) - ("short" in bugs)
        if body.get("ignore_eos") and "no_ignore_eos" not in bugs:
            tokens += [" more"] * budget
        finish, count = ("length", budget) if len(tokens) >= budget else ("stop", len(tokens) + 1)
        text, stops = "".join(tokens[:budget]), body.get("stop") or []
        stops = [stops] if type(stops) is str else [*stops]
        stops = stops[: 0 if "no_stop" in bugs else 1 if "first_stop" in bugs else None]
        if found := sorted((text.index(stop), stop) for stop in stops if stop in text):
            at, stop = found[0]
            text = text[: at + len(stop) * ("keep_stop" in bugs) - ("stop_early" in bugs)]
            return text, "length" if "stop_says_length" in bugs else "stop", len(text.split())
        held = max((n for s in stops for n in range(len(s)) if text.endswith(s[:n])), default=0)
        if "carry_over" in bugs:
            text, self.held = self.held + text, text[-held:] if held > 9 else ""
        if held and "lose_held" in bugs and body.get("stream"):
            text = text[:-held]
        if "stream_ascii" in bugs and body.get("stream"):
            text = text.encode("ascii", "replace").decode()
        if "leak_end" in bugs and finish == "stop":
            text += "<|im_end|>"
        if "cut_is_other" in bugs and finish == "length":
            text = text.replace("The", "A")
        return (
            text,
            "stop" if "says_stop" in bugs else "length" if "says_length" in bugs else finish,
            count,
        )

    def complete(self, body, chat):
        bugs, prompts = self.bugs, self.prompts(body, chat)
        if body.get("temperature", 0) < 0 or type(body.get("stop")) is dict:
            raise Refusal
        if "null_500" in bugs and body.get("max_tokens", 1) is None:
            raise RuntimeError
        size = sum(len(prompt.split()) for prompt in prompts)
        if "cut_prompt" in bugs or "cut_to_fit" in bugs:
            size = min(size, 512 if "cut_prompt" in bugs else CONTEXT)
        if size > CONTEXT:
            raise RuntimeError if "too_long_500" in bugs else Refusal
        prompts = prompts[::-1] if "reverse_prompts" in bugs else prompts
        prompts *= 1 if "no_n" in bugs else body.get("n", 1)
        made = [self.generate(prompt, body) for prompt in prompts]
        if body.get("echo") and "no_echo" not in bugs:
            made = [(prompts[0] + made[0][0], *made[0][1:])]
        count = sum(one[2] for one in (made[:1] if "count_one" in bugs else made))
        usage = {"prompt_tokens": size, "completion_tokens": count, "total_tokens": size + count}
        head = {"id": f"c{next(self.numbers)}", "created": 1, "model": "m"}
        head["object"] = "chat.completion" if chat else "text_completion"
        if "no_created" in bugs:
            del head["created"]
        key = "reasoning" if self.reasons else "content"

        def choice(index, text, finish, name="message"):
            said = {name: {"role": "assistant", key: text}} if chat else {"text": text}
            return {"index": index, "finish_reason": finish, **said}

        if not body.get("stream"):
            choices = [choice(index, *one[:2]) for index, one in enumerate(made)]
            return head | {"choices": choices, "usage": usage}
        if body.get("max_tokens", 0) > 500:
            self.gauges = [self.gauges[0] + ("went_on" in bugs), self.gauges[1] + ("leak" in bugs)]
        head["object"] += ".chunk" * chat
        chunks = [
            head | {"choices": [choice(index, piece, None if piece else finish, "delta")]}
            for index, (text, finish, _) in enumerate(made)
            for piece in [*re.findall(r"\s*\S+", text), "", *[""] * ("two_finishes" in bugs)]
        ]
        if "stream_options" in body or "usage_unasked" in bugs:
            place = 0 if "usage_first" in bugs else len(chunks)
            chunks.insert(place, head | {"choices": [], "usage": usage})
        if "new_ids" in bugs:
            chunks = [chunk | {"id": f"c{next(self.numbers)}"} for chunk in chunks]
        return [*map(json.dumps, chunks), *["[DONE]"] * ("no_done" not in bugs)]

    def embed(self, body):
        bugs, given = self.bugs, body["input"]
        texts = [given] if type(given) is str else [given[0], *given[1:]]
        if "refuse_base64" in bugs and body.get("encoding_format") == "base64":
            raise Refusal
        texts = sorted(texts, key=len) if "sorted_batch" in bugs else texts
        size = 64 if "no_dimensions" in bugs else body.get("dimensions", 64)
        rows = []
        for index, text in enumerate(texts):
            words = ["same"] if "constant" in bugs else text.lower().split()
            if "padding" in bugs:
                words += ["pad"] * (max(len(t.split()) for t in texts) - len(words))
            digests = [hashlib.sha512(word.encode()).digest() for word in words]
            vector = [sum(digest[n] - 128 for digest in digests) for n in range(size)]
            vector = [x / math.hypot(*vector) for x in vector]
            if body.get("encoding_format") == "base64" and "no_base64" not in bugs:
                vector = base64.b64encode(struct.pack(f"<{size}f", *vector)).decode()
            rows.append({"object": "embedding", "index": index, "embedding": vector})
        count = sum(len(text.split()) for text in (texts[:1] if "count_one" in bugs else texts))
        if count > CONTEXT:
            raise Refusal
        usage = {"prompt_tokens": count, "total_tokens": count}
        return {"object": "list", "model": "m", "data": rows, "usage": usage}


class _Http(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body):
        if type(body) is list:
            body = "".join(f"data: {event}\n\n" for event in body)
        data = (body if type(body) is str else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        pairs = zip(_GAUGES, self.server.owner.gauges, strict=True)
        pages = {
            "/v1/models": {"data": [{"id": "m", "owned_by": "vllm", "max_model_len": CONTEXT}]},
            "/metrics": "".join(f"# TYPE {name} gauge\n{name} {value}\n" for name, value in pairs),
        }
        if not self.server.owner.generates:
            pages = {"/v1/models": {"data": [{"id": "m"}]}}
        self.reply(200 if self.path in pages else 404, pages.get(self.path, {}))

    def do_POST(self):
        server, data = self.server.owner, self.rfile.read(int(self.headers["Content-Length"]))
        generation = server.generates and self.path.endswith("/completions")
        if self.path == "/v1/messages" and "other_messages" in server.bugs:
            content = [{"type": "text", "text": "Lyon."}]
            return self.reply(200, {"content": content, "stop_reason": "end_turn"})
        if not generation and self.path != "/v1/embeddings":
            return self.reply(404, {"error": "no such route"})
        try:
            body = json.loads(data)
            if body["model"] != "m" and "any_model" not in server.bugs:
                raise Refusal
            made = server.complete(body, "chat" in self.path) if generation else server.embed(body)
        except (Refusal, RuntimeError, LookupError, TypeError, ValueError) as error:
            crash = "mistake_500" in server.bugs and type(error) is not Refusal
            return self.reply(500 if crash or type(error) is RuntimeError else 400, {"error": "no"})
        return self.reply(200, made)
