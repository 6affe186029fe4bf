"""Files of recorded traffic, a server that answers as it is told, and simulated sampling."""

import json
import math
import random
from collections import Counter

from msgspec.structs import replace

from servegate._compare.replies import compare_replies
from servegate._records.replies import Digest, Replies
from servegate._records.run import CaseResult
from support.mock_server import MockServer

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
    },
}


def chat(text, **fields):
    messages = [{"role": "user", "content": text}]
    return {"model": "mock", "messages": messages, "max_tokens": 40, "temperature": 0} | fields


def batch(body, url="/v1/chat/completions", name="one", **extras):
    line = {"custom_id": name, "method": "POST", "url": url, "body": body}
    return line | ({"servegate": extras} if extras else {})


def write(path, *lines):
    texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
    path.write_text("".join(text + "\n" for text in texts), encoding="utf-8")
    return path


class Scripted(MockServer):
    """Unary chat. `say(prompt)` gives some of text, calls, finish, prompt_tokens, status and leads.

    `leads` maps a word's place to its lead over its rival, which is otherwise 9. With None, the
    server gives no logprobs.
    """

    def __init__(self, say=lambda prompt: {}):
        super().__init__(script=self._reply)
        self.say = say

    def _reply(self, seen, wire):
        if seen.json.get("stream"):
            return False
        said = self.say(seen.text)
        if status := said.get("status"):
            return wire.reply(status, {"error": {"message": "not today"}})
        calls = said.get("calls", [])
        text = said.get("text", "" if calls else f"you said {seen.text} and that is all of it")
        tokens = [" " * bool(place) + word for place, word in enumerate(text.split(" "))]
        message = {
            "content": text,
            "tool_calls": [
                {"id": f"call_{id(self)}", "function": {"name": name, "arguments": arguments}}
                for name, arguments in calls
            ],
        }
        finish = said.get("finish", "tool_calls" if calls else "stop")
        choice = {"index": 0, "message": message, "finish_reason": finish}
        if seen.json.get("logprobs") and (leads := said.get("leads", {})) is not None:
            scored = [_scored(token, leads.get(at, 9)) for at, token in enumerate([*tokens, ""])]
            choice["logprobs"] = {"content": scored}
        usage = {
            "prompt_tokens": said.get("prompt_tokens", len(seen.text.split())),
            "completion_tokens": said.get("output_tokens", len(tokens) + 1),
        }
        return wire.reply(200, {"choices": [choice], "usage": usage})


def _scored(token, lead):
    own = {"token": token, "logprob": -0.5}
    return own | {"top_logprobs": [own, {"token": " rival", "logprob": -0.5 - lead}]}


def sampled_verdicts(lines, trials, *, longer=1.0, calls_lost=0.0, seed=0):
    """How often each verdict comes when both sides sample `lines` requests of many kinds.

    Each request has a typical length and a chance to call a tool of its own. On the head, answers
    are `longer` times as long, and the share `calls_lost` of the calls comes back as text.
    """
    dice, verdicts = random.Random(seed), Counter()

    def side(requests, stretch, lost):
        digests = []
        for line, (typical, calling) in enumerate(requests, start=1):
            tokens = min(256, int(typical * stretch * math.exp(dice.gauss(0, 0.5))))
            called = tokens < 256 and dice.random() < calling * (1 - lost)
            finish = "length" if tokens == 256 else "tool_calls" if called else "stop"
            empty, garbled = dice.random() < 0.02, dice.random() < 0.02
            digest = Digest(line, None, "sampled", "ok", None, 20, tokens, finish)
            digest = replace(
                digest,
                length=0 if empty else 4 * tokens,
                calls="some" if called else None,
                garbled="garbled" if garbled else None,
            )
            digests.append(digest.encode())
        return Replies(digests=digests)

    for _ in range(trials):
        requests = [
            (math.exp(dice.uniform(2, 5.5)), dice.choice([0, 0, 0.5, 0.9])) for _ in range(lines)
        ]
        head = side(requests, longer, calls_lost)
        case = CaseResult(name="mine", server="s", release=None, planned=lines, replies=head)
        findings, _ = compare_replies(side(requests, 1.0, 0.0), case, precision=None)
        verdicts[str(findings[0].verdict)] += 1 / trials
    return verdicts
