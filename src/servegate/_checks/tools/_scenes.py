"""Turns for the parrot to say, and the tools that they call."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from servegate.extend import (
    Call,
    Message,
    Probe,
    Style,
    Subject,
    Tool,
    ToolCall,
    Turn,
    Written,
    apis_taking,
)

# By this description, the checks of every reply know the replies that a check judges itself.
OURS = "A tool of servegate's checks."
_WORDS = ("bird", "boat", "bread", "bridge", "cloud", "farm", "garden", "horse", "moon", "river")


def tool_apis(subject: Subject) -> list[str]:
    """The APIs that define tools. A parrot has a chat template, whatever its cases are sent to."""
    apis = apis_taking("tools")(replace(subject, text_api="chat"))
    return apis[:1] if subject.is_tools_only else apis


def unless_tools_only(subject: Subject) -> list[str]:
    """For a check that a family's second server would only repeat."""
    return [] if subject.is_tools_only else tool_apis(subject)


def tool(name: str, *, strict: bool = False, **properties: Mapping[str, Any]) -> Tool:
    """A tool that needs exactly these arguments."""
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    return Tool(name, OURS, schema | {"additionalProperties": False}, strict)


_STRING = {"type": "string"}
_OR_NULL = {"type": ["integer", "null"]}
_BAG = {
    "type": "object",
    "properties": {"size": {"type": "integer"}, "items": {"type": "array", "items": _STRING}},
}
# One name begins another, which a parser that settles on a name too soon gets wrong.
_TOOLS = (
    tool("note", text=_STRING),
    tool("note_time"),
    tool("swap", old=_STRING, new=_STRING),
    tool(
        "count-2",
        n={"type": "integer"},
        part={"type": "number"},
        sure={"type": "boolean"},
        code=_STRING,
        word=_STRING,
        gap=_OR_NULL,
    ),
    tool("plan", trip={"type": "object"}, days={"type": "array"}),
    tool("route", to={"type": "object"}),
    tool("count", n={"type": "integer"}, sure={"type": "boolean"}, code=_STRING, gap=_OR_NULL),
    tool("pack", bag=_BAG),
)


@dataclass(frozen=True)
class Scene:
    """One turn of the assistant. The name goes into codes, and must never change."""

    name: str
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    # What the parrot says, where that is not this turn as the template writes it.
    script: str | None = None
    # The marker that the one argument of its call holds.
    marker: str | None = None
    # Parsers are the same behind each API, so most scenes go to chat alone.
    every_api: bool = False
    # Whether a grammar may keep the model from it.
    may_be_forbidden: bool = False
    before: tuple[Message, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)

    @property
    def turn(self) -> Turn | str:
        return Written(self.script) if self.script else Turn(self.text, self.calls, self.reasoning)


def offered(scene: Scene) -> tuple[Tool, ...]:
    """The tools that the scene calls, and `note`. Each one more makes the request dearer."""
    names = {"note", *(call.name for call in scene.calls)}
    return tuple(one for one in _TOOLS if one.name in names)


def note(text: str) -> Call:
    return Call("note", {"text": text})


def marker_inside(style: Style, name: str, marker: str, reasoning: str = "") -> Iterator[Scene]:
    """No model writes a special token as a part of its text."""
    if not (style.family and style.family.special_markers):
        calls = (note(f"a {marker} b"),)
        yield Scene(name, calls=calls, reasoning=reasoning, marker=marker, may_be_forbidden=True)


def words(server: Probe, count: int = 2) -> str:
    """Words that differ with the seed, so that one request's cannot pass for another's."""
    return " ".join(server.random.sample(_WORDS, count))


def earlier_round(call: Call) -> tuple[Message, ...]:
    """A question, the call that it led to, and that call's result."""
    made = ToolCall("call00001", call.name, json.dumps(call.arguments))
    return (
        Message("user", ("Take a note.",)),
        Message("assistant", (), tool_calls=(made,)),
        Message("tool", ("done",), tool_call_id=made.id),
        Message("assistant", ("It is done.",)),
    )
