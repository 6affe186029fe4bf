"""Learns from a chat template how its model writes reasoning and tool calls.

A template renders past turns as the model wrote them. So we render a conversation with and without
an assistant's turn, and what was added, less the end of the turn, is what the model would generate.
An engine's parser must read that back.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from os.path import commonprefix
from typing import Any

from servegate._models.chat_template import TemplateError, render
from servegate._models.family import OWN, THINK, Family, ParserNames, families, family_named
from servegate._records.errors import UsageError

_QUESTION = {"role": "user", "content": "Go on."}
_TEXT, _THOUGHT = "Zebra", "Quartz"
_SWITCH_ON = "{% set enable_thinking = true %}"
_MARKER = re.compile(r"<[^<>\s=\"]+>|\[/?[A-Z_]+\]")


@dataclass(frozen=True)
class Call:
    """A tool call that a model writes."""

    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Turn:
    """What the assistant says: its reasoning, then its text, then its calls."""

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""


_SAMPLE = Call("sample_tool", {"sample_key": "sample_value"})


class Unwritable(Exception):
    """The template cannot write this turn. The message says why."""


@dataclass(frozen=True)
class Style:
    """How one chat template has its model write a turn."""

    # The template that renders calls, which is its family's where `borrowed`. Or why none does.
    template: str | None
    no_calls: str = ""
    borrowed: bool = False
    # The family that writes calls in this way, if there is one.
    family: Family | None = None
    # What the model writes before and after its reasoning, if it reasons.
    thinking: tuple[str, str] | None = None
    # Whether the template renders past reasoning, and does not merely name its tags.
    renders_reasoning: bool = False
    # What begins a turn that has no reasoning, such as an empty `<think>` block.
    lead: str = ""

    @property
    def name(self) -> str:
        return self.family.name if self.family else OWN

    def parsers(self, engine: str) -> ParserNames:
        """The names of this engine's parsers for such turns.

        Reasoning is read by its tags, so the default family's parser serves any style with those.
        """
        tool = self.family.parsers_of(engine).tool if self.family else None
        readers = (
            family.parsers_of(engine).reasoning
            for family in (self.family, family_named(None))
            if family and set(self.reasoning_markers) & set(family.markers)
        )
        return ParserNames(tool=tool, reasoning=next(filter(None, readers), None))

    def write(self, text: str = "", calls: Sequence[Call] = (), reasoning: str = "") -> str:
        """What the model generates for this turn."""
        lead = self.lead
        if reasoning:
            if self.thinking is None:
                raise Unwritable("the chat template has no place for reasoning")
            lead = reasoning.join(self.thinking)
        if not calls:
            return lead + text
        if self.template is None:
            raise Unwritable(self.no_calls)
        return lead + _with_calls(self.template, text, calls)

    @cached_property
    def call_markers(self) -> list[str]:
        """The tags in a call, in order."""
        call = _with_calls(self.template, "", [_SAMPLE]) if self.template else ""
        return list(dict.fromkeys(_MARKER.findall(call)))

    @property
    def reasoning_markers(self) -> list[str]:
        return _MARKER.findall("".join(self.thinking or ()))

    @property
    def markers(self) -> list[str]:
        return list(dict.fromkeys([*self.reasoning_markers, *self.call_markers]))


def learn(template: str, family: str | None = None, *, switch_on: bool = False) -> Style:
    """The style of this template. Its calls are those of the `family`, if one is named.

    With `switch_on`, the template gets `enable_thinking`. Otherwise its own default holds.
    """
    style, named = Style(None), family_named(family) if family else None
    try:
        style = _reasoning(f"{_SWITCH_ON}{template}" if switch_on else template)
        sample = _with_calls(template, "", [_SAMPLE])
    except Unwritable as problem:
        style = replace(style, no_calls=str(problem))
    else:
        # Families that write calls alike may still have other parsers, so the named one is first.
        known = filter(None, (named, *families().values()))
        found = next((one for one in known if re.search(one.call_pattern, sample)), None)
        style = replace(style, template=template, family=found)
    if named is None or named is style.family:
        return style
    return replace(style, template=named.chat_template, borrowed=True, family=named)


def validate_family(family: Family) -> None:
    """Raise UsageError unless its template writes a call that its pattern matches."""
    try:
        sample = _with_calls(family.chat_template, "", [_SAMPLE])
    except Unwritable as problem:
        raise UsageError(f"the family '{family.name}' writes no call: {problem}") from None
    if not re.search(family.call_pattern, sample):
        raise UsageError(
            f"the family '{family.name}' writes {sample!r}, which its call_pattern does not match"
        )


def _reasoning(template: str) -> Style:
    """A style that has no calls yet."""
    prompt = _render(template)
    opened = prompt.rstrip().endswith(THINK[0])
    plain = _render(template, {"content": _TEXT})
    if _TEXT not in plain:
        raise Unwritable("the chat template does not render an assistant's text")
    lead = plain[len(prompt) : plain.index(_TEXT)] if plain.startswith(prompt) else ""
    if opened and THINK[1] not in lead:
        lead = THINK[1]
    fields = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
    full = _render(template, {"content": _TEXT, **fields})
    if prompt.rstrip().endswith(THINK[1]):
        # The prompt closes the block, which is how a template switches reasoning off.
        return Style(None, lead=lead)
    added = full[len(prompt) :] if full.startswith(prompt) else ""
    if found := re.match(f"(.*?){_THOUGHT}(.+?){_TEXT}", added, re.DOTALL):
        return Style(None, lead=lead, thinking=(found[1], found[2]), renders_reasoning=True)
    if THINK[0] in template or THINK[1] in template:
        # Many templates leave past reasoning out, and name its tags only to strip it.
        thinking = "" if opened else f"{THINK[0]}\n", f"\n{THINK[1]}\n\n"
        return Style(None, lead=lead, thinking=thinking)
    return Style(None, lead=lead)


def _with_calls(template: str, text: str, calls: Sequence[Call]) -> str:
    """What the template writes for this text and these calls, after any reasoning."""
    tools = list(dict.fromkeys(call.name for call in calls))
    plain = _render(template, {"content": _TEXT}, tools)
    before, _, end = plain.partition(_TEXT)
    turn = _render_calls(template, text, calls, tools)
    if not turn.startswith(before):
        # The header of a plain answer goes beyond the prompt, or falls short of it.
        before = commonprefix([_render(template, None, tools), turn])  # noqa: RUF071
    written = turn[len(before) :].rstrip()
    if not all(call.name in written for call in calls):
        several = len(calls) > 1
        raise Unwritable(f"the chat template renders {'only one call' if several else 'no calls'}")
    if text not in written:
        raise Unwritable("the chat template renders no text beside a call")
    if written.endswith(end.strip()):
        return written.removesuffix(end.strip()).rstrip()
    raise Unwritable("the chat template ends a turn with calls in another way than other turns")


def _render_calls(template: str, text: str, calls: Sequence[Call], tools: Sequence[str]) -> str:
    def turn(as_text: bool) -> dict[str, Any]:
        entries = []
        for number, call in enumerate(calls):
            arguments = (
                json.dumps(call.arguments, ensure_ascii=False) if as_text else call.arguments
            )
            function = {"name": call.name, "arguments": arguments}
            # Mistral's templates demand an id of nine characters.
            entries.append({"id": f"call{number:05}", "type": "function", "function": function})
        return {"content": text, "tool_calls": entries}

    # Most templates take arguments as an object, and some only as JSON text.
    with suppress(Unwritable):
        return _render(template, turn(as_text=False), tools)
    return _render(template, turn(as_text=True), tools)


def _render(
    template: str, answer: Mapping[str, Any] | None = None, tools: Sequence[str] = ()
) -> str:
    """The question and this answer, or with none the prompt for it."""
    turns = [_QUESTION, {"role": "assistant", **answer}] if answer else [_QUESTION]
    schema = {"type": "object", "properties": {}, "required": []}
    offered = [
        {"type": "function", "function": {"name": name, "description": "", "parameters": schema}}
        for name in tools
    ]
    try:
        return render(template, turns, tools=offered, prompt=not answer)
    except TemplateError as error:
        raise Unwritable(f"the chat template fails on such a turn ({error})") from None
