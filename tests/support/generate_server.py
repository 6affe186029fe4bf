"""An `ApiServer` that also serves `generate_endpoint`. Its bugs are on that route alone."""

import json
import random
import re

from support.api_server import CONTEXT, ApiServer, _Handler


class GenerateServer(ApiServer):
    def __init__(self, bugs=()):
        super().__init__()
        self.model, self.bodies = ApiServer(bugs), []

    def __enter__(self):
        super().__enter__()._http.RequestHandlerClass = _GenerateHandler
        return self

    def reply_to(self, body):
        bugs, prompt, stops = self.model.bugs, body["inputs"], body["stop_words"]
        size = len(prompt.split())
        if body["model"] != "m" or body["temperature"] < 0 or size > CONTEXT:
            raise ValueError
        asked = {"max_tokens": body["max_new_tokens"], "stream": body["streaming"]}
        asked["ignore_eos"] = body["ignore_eos"]
        if body["temperature"]:
            draws = random.Random(0 if "greedy" in bugs else None)
            hot = ApiServer(says=" ".join(str(draws.random()) for _ in range(40)))
            text, finish, count = hot.generate(prompt, asked)
        else:
            text, finish, count = self.model.generate(prompt, asked | {"stop": stops})
        met = any(stop in self.model.generate(prompt, asked)[0] for stop in stops)
        end = "limit" if finish == "length" else "stop_word" if met else "eos"
        if "stop_says_eos" in bugs and met:
            end = "eos"
        head = {} if "no_id" in bugs else {"id": "g1"}
        last = head | {"end": end, "tokens": {"in": size, "out": count}}
        if not body["streaming"]:
            return last | {"output": text}
        events = [head | {"output": piece} for piece in re.findall(r"\s*\S+|\s+", text)]
        events += [last | {"output": ""}] * (1 + ("two_ends" in bugs))
        return [json.dumps(event) for event in events[: -1 if "no_end" in bugs else None]]


class _GenerateHandler(_Handler):
    def do_POST(self):
        if self.path != "/generate":
            return super().do_POST()
        server, data = self.server.owner, self.rfile.read(int(self.headers["Content-Length"]))
        server.bodies.append(data)
        try:
            return self.reply(200, server.reply_to(json.loads(data)))
        except (AttributeError, LookupError, TypeError, ValueError):
            return self.reply(500 if "mistake_500" in server.model.bugs else 400, {"error": "no"})
