"""The shapes in `shapes.yaml`, as requests whose prompt the parrot can read back.

Each mark becomes one word, `RUN` times over. The parrot's first token is the one `LAG` places from
the end of its prompt, so with fewer and fewer end tokens it reads every `RUN`th token of the rest.
Each mark that reached the prompt is then read exactly once, wherever the engine has put it. An
answer of one token gives no parser or grammar a chance to change it.
"""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import yaml

from servegate.extend import (
    END,
    LAG,
    Exchange,
    Probe,
    Request,
    Subject,
    apis_taking,
    endpoint_named,
    fixture,
    load_leniently,
    read_object,
)

RUN = 12
# One token each, and in no template.
_WORDS = (
    *("bird", "boat", "bread", "bridge", "cloud", "farm", "garden"),
    *("horse", "moon", "river", "salt", "snow", "star"),
)
MARK = re.compile(r"\$((?:any|may|no)?\d)")
# A gateway may translate any API into this one.
LEAST_BUDGET = endpoint_named("responses").least_budget


class Shape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    clients: list[str]
    body: dict[str, Any] = {}
    may_refuse: bool = False
    after: str | None = None
    as_chat: list[dict[str, Any]] = []
    keywords: dict[str, dict[str, Any]] = {}

    @property
    def marks(self) -> list[str]:
        return MARK.findall(json.dumps(self.body))

    @property
    def who(self) -> str:
        return " and ".join(self.clients)


@cache
def shapes() -> dict[str, dict[str, Shape]]:
    """By API and by name."""
    written = yaml.safe_load(Path(__file__).with_name("shapes.yaml").read_bytes())
    by_api = {api: some for api, some in written.items() if not api.startswith("_")}
    return msgspec.convert(by_api, dict[str, dict[str, Shape]])


def agent_apis(subject: Subject) -> list[str]:
    """Another template may drop or refuse a turn on purpose, and most settings change no API."""
    is_plain = not (subject.has_own_family or subject.model.sense)
    matters = not subject.is_of_many or any(one.of_the_api for one in subject.switched_on)
    return [
        api for api in apis_taking("tools")(subject) if api in shapes() and is_plain and matters
    ]


def word_of(mark: str) -> str:
    return _WORDS[int(mark[-1]) + {"": -1, "any": 5, "may": 8, "no": 10}[mark[:-1]]]


def filled(value: object, ends: int, earlier: str = "") -> Any:
    """With words for its marks, so many end tokens, and the id of the response that it follows."""
    # The first word of a text has no space before it, and would be other tokens.
    text = MARK.sub(lambda mark: "See" + f" {word_of(mark[1])}" * RUN + ".", json.dumps(value))
    return json.loads(text.replace("$end", END * ends).replace('"$id"', json.dumps(earlier)))


def request_of(server: Probe, shape: Shape, ends: int, budget: int, earlier: str = "") -> Request:
    body = filled(shape.body, ends, earlier)
    return server.request(api=server.api, max_tokens=budget, allow_empty=True, extra_body=body)


def id_of(reply: Exchange) -> str:
    return str(
        read_object(
            load_leniently(reply.raw_reply.encode()) if reply.ok and reply.raw_reply else None
        ).get("id")
    )


@fixture
def first_replies(server: Probe) -> dict[str, tuple[Exchange, Exchange | None]]:
    """For each shape of `server.api`: its reply, and that of the one which it follows."""
    own = {name: shape for name, shape in shapes()[server.api].items() if shape.body}
    earlier = {
        name: server.send(request_of(server, own[shape.after], 0, LEAST_BUDGET))
        for name, shape in own.items()
        if shape.after
    }
    requests = [
        request_of(server, shape, LAG, LEAST_BUDGET, id_of(earlier[name]) if shape.after else "")
        for name, shape in own.items()
    ]
    replies = server.send_together(requests, "an agent's request")
    return {name: (reply, earlier.get(name)) for name, reply in zip(own, replies, strict=True)}
