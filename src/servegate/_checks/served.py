"""Keeps which kinds of probe a server answered, and which it refused."""

from collections.abc import Iterator
from typing import Any

from servegate._apis.bodies import fields_in
from servegate._apis.table import endpoint_named
from servegate._checks.outcomes import unsupported
from servegate._records.exchange import Exchange

_PLAIN_TURN = {"user", "text", "input_text", "message"}


class Served:
    """Call `add` with each probe that a healthy server may answer."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self.refused: dict[str, str] = {}

    def add(self, reply: Exchange, body: bytes) -> None:
        if reply.ok:
            self.kinds.add(kind_of(reply, body))
        elif unsupported(reply):
            self.refused.setdefault(kind_of(reply, body), reply.id)


def kind_of(reply: Exchange, body: bytes) -> str:
    """The API and the request's features, such as `chat stream tool_choice=none tools`."""
    fields = fields_in(reply.content_type, body)
    names = endpoint_named(reply.api).fields
    # Every request has these, or they depend on the engine's dialect.
    ordinary = {"model", names.prompt, names.usage, *names.budgets}
    features = {_feature(k, v) for k, v in fields.items() if v and k not in ordinary}
    features |= set(_in_turns(fields.get(names.prompt))) - _PLAIN_TURN
    if isinstance(fields.get("prompt"), list):
        features.add("prompts")
    return " ".join([reply.api, *sorted(features)])


def _feature(name: str, value: Any) -> str:
    """A field's name, with its value where that chooses what the server is to do."""
    match name, value:
        case (("tool_choice" | "encoding_format"), str(way)):
            return f"{name}={way}"
        case _, {"type": str(way)} | {"format": {"type": str(way)}}:
            return f"{name}={way}"
    return name


def _in_turns(turns: Any) -> Iterator[str]:
    """The roles, and the types of content."""
    for turn in turns if isinstance(turns, list) else ():
        if isinstance(turn, dict):
            yield from (turn[key] for key in ("role", "type") if isinstance(turn.get(key), str))
            yield from _in_turns(turn.get("content"))
