"""A gateway that gets agents' requests or their replies wrong, in one way at a time."""

import json
import time

from support.bent_proxy import Handler, proxy


def _turns(change):
    def bend(body):
        if "messages" in body:
            body["messages"] = change(body["messages"])

    return bend


def _without(keyword, value):
    if isinstance(value, dict):
        return {key: _without(keyword, one) for key, one in value.items() if key != keyword}
    return [_without(keyword, one) for one in value] if isinstance(value, list) else value


def _no_enums(body):
    if "tools" in body:
        body["tools"] = _without("enum", body["tools"])


def _unknown_role(body):
    if any(turn["role"] == "developer" for turn in body.get("messages", ())):
        body["messages"] = "refused"


def _user_in_the_prompt(body):
    if "user" in body:
        body["messages"].insert(0, {"role": "system", "content": body["user"]})


def _parts_as_json(turns):
    def as_text(content):
        return json.dumps(content) if isinstance(content, list) else content

    return [t | {"content": as_text(t["content"])} if t["role"] == "system" else t for t in turns]


def _tools_rotated(body):
    """As a gateway that lists the tools in another order at each turn."""
    if tools := body.get("tools"):
        by = len(body["messages"]) % len(tools)
        body["tools"] = tools[by:] + tools[:by]


def _least_budget(body):
    if body.get("max_tokens") == 1:
        body["max_tokens"] = 16


REQUESTS = {
    "least_budget": _least_budget,
    "no_reasoning_parser": lambda body: body.update(reasoning_format="none"),
    "unknown_role": _unknown_role,
    "no_enums": _no_enums,
    "no_reasoning": _turns(lambda turns: _without("reasoning_content", turns)),
    "system_twice": _turns(lambda turns: [t for t in turns if t["role"] == "system"] + turns),
    "systems_swapped": _turns(
        lambda t: [t[1], t[0], *t[2:]] if t[1:] and t[1]["role"] == t[0]["role"] == "system" else t
    ),
    "user_in_the_prompt": _user_in_the_prompt,
    "parts_as_json": _turns(_parts_as_json),
    "tools_rotated": _tools_rotated,
}
# What becomes of the budget of a request on Responses.
BUDGETS = {
    "raised_to_16": lambda budget: max(budget, 16),
    "raised_to_17": lambda budget: max(budget, 17),
}
# Of a line of a reply.
LINES = {
    "renames_calls": lambda line: line.replace(b'"edit"', b'"Edit"'),
    "no_done": lambda line: b"" if b"[DONE]" in line else line,
}
# An engine with a model of real size is far slower than the parrot.
_EVENT_S = 0.001


def bent_gateway(upstream, name):
    """Gives the proxy's URL. It is also `buffers`, or `none`, which bends nothing."""

    class Bending(Handler):
        def open(self, data):
            if data and self.path == "/v1/chat/completions" and name in REQUESTS:
                REQUESTS[name](body := json.loads(data))
                data = json.dumps(body)
            if data and self.path == "/v1/responses" and name in BUDGETS:
                body = json.loads(data)
                if budget := body.get("max_output_tokens"):
                    data = json.dumps(body | {"max_output_tokens": BUDGETS[name](budget)})
            return super().open(data)

        def begin_or_bend(self, plain, body):
            self.begin(plain.status, plain.getheader("Content-Type"))
            if name == "buffers":
                reply = plain.read()
                time.sleep(_EVENT_S * reply.count(b"data:"))
                self.wfile.write(reply)
            for line in plain:
                self.wfile.write(LINES.get(name, bytes)(line))

    return proxy(upstream, Bending)
