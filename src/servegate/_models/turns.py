"""How a chat template has its model write reasoning and tool calls, and which family that is.

An engine's parser must read back what the template writes. `writer` works that out.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from servegate._models.family import OWN, Family, ParserNames, families, family_named
from servegate._models.family_template import template_of
from servegate._models.writer import TAG, TEXT, Call, Unwritable, Writer
from servegate._records.errors import UsageError

__all__ = ["Call", "Style", "Turn", "Unwritable", "Written", "learn", "validate_family"]

_SAMPLE = Call("sample_tool", {"sample_key": "sample_value"})
_THROUGH_REASONING = re.compile(r"(?is)^.*<(/|\|end_)[^<>]*think[^<>]*>\s*")
_NAMES_REASONING = re.compile(r"</?think>|\[/?THINK\]")


@dataclass(frozen=True)
class Turn:
    """What the assistant says: its reasoning, then its text, then its calls."""

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""


class Written(str):
    """A script that has all the tags which its template wants around an answer."""

    __slots__ = ()


@dataclass(frozen=True)
class Style:
    """How one chat template has its model write a turn."""

    # The template with thinking on, and with it off.
    on: Writer
    off: Writer
    # Why the template renders no calls, if it does not.
    no_calls: str = ""
    # The family that writes calls in this way, if there is one.
    family: Family | None = None
    # Whether calls are written as that family does, and not as the template does.
    borrowed: bool = False

    @property
    def name(self) -> str:
        return self.family.name if self.family else OWN

    @property
    def writes_calls(self) -> bool:
        return self.borrowed or not self.no_calls

    @property
    def thinking(self) -> tuple[str, str] | None:
        """What the model writes before and after its reasoning, if it reasons."""
        with suppress(Unwritable):
            return self.on.thinking
        return None

    @property
    def renders_reasoning(self) -> bool:
        """Whether the template renders past reasoning, and does not merely name its tags."""
        return self.on.renders_reasoning

    @cached_property
    def around_text(self) -> tuple[str, str]:
        """What the model writes before and after a plain answer, such as the end of a reasoning."""
        with suppress(Unwritable):
            before, _, after = self.write(TEXT).partition(TEXT)
            return before, after
        return "", ""

    def parsers(self, engine: str) -> ParserNames:
        """The names of this engine's parsers for such turns.

        Reasoning is read by its tags, so the default family's parser serves any style with those.
        """
        own = self.family.parsers_of(engine) if self.family else ParserNames()
        if self.family and self.on.template == template_of(self.family):
            return own
        readers = (
            family.parsers_of(engine).reasoning
            for family in (self.family, family_named(None))
            if family and set(self.reasoning_markers) & set(TAG.findall("".join(family.reasoning)))
        )
        return ParserNames(tool=own.tool, reasoning=next(filter(None, readers), None))

    def write(self, text: str = "", calls: Sequence[Call] = (), reasoning: str = "") -> Written:
        """What the model generates for this turn. Only one with reasoning needs thinking on."""
        writer = self.on if reasoning else self.off
        if not (calls and self.borrowed):
            if calls and self.no_calls:
                raise Unwritable(self.no_calls)
            return Written(writer.write(text, calls, reasoning))
        return Written(writer.write("", (), reasoning) + self._of_calls.generated(text, calls))

    def variables_for(self, script: str) -> Mapping[str, Any]:
        """The template's variables under which the model would generate this."""
        tag = self.thinking and (self.thinking[0].strip() or self.closing.strip())
        thinks = _NAMES_REASONING.search(script) or (tag and tag in script)
        return (self.on if thinks else self.off).variables

    @property
    def closing(self) -> str:
        """What ends the reasoning, without what opens the text. Empty if it does not reason."""
        after = self.thinking[1] if self.thinking else ""
        return after.removesuffix(self.around_text[0]) or after

    @property
    def wraps_text(self) -> bool:
        """Whether bare text is no answer, since tags must stand around it."""
        return bool("".join(self.around_text).strip())

    @cached_property
    def bare_call(self) -> str:
        """A call with nothing before it. Empty if none can be written."""
        return _bare_call(self._of_calls) if self.writes_calls else ""

    @property
    def call_markers(self) -> list[str]:
        """The tags in a call, in order."""
        return _tags(self.bare_call)

    @property
    def reasoning_markers(self) -> list[str]:
        return _tags("".join(self.thinking or ()))

    @property
    def markers(self) -> list[str]:
        return _tags("".join([*(self.thinking or ()), self.bare_call, *self.around_text]))

    @cached_property
    def _of_calls(self) -> Writer:
        return _writers(self.family)[1] if self.borrowed and self.family else self.off


def learn(template: str, family: str | None = None, *, switchable: bool = False) -> Style:
    """The style of this template. Its calls are those of the `family`, if one is named.

    Unless requests can switch its thinking on and off, the template's own default holds.
    """
    named = family_named(family)
    if template == template_of(named):
        return Style(*_writers(named, switchable=switchable), family=named)
    style = Style(*_writers(named, template, switchable=switchable))
    try:
        written = _outline(_bare_call(style.off))
    except Unwritable as problem:
        style = replace(style, no_calls=str(problem))
    else:
        alike = (
            one
            for one in _candidates(named)
            if all(tag in template for tag in _tags("".join(one.text)))
            and _outline(_call_of(one)) == written
        )
        if found := next(alike, None):
            style = Style(*_writers(found, template, switchable=switchable), family=found)
    if family is None or named is style.family:
        return style
    return replace(style, borrowed=True, family=named)


def validate_family(family: Family) -> None:
    """Raise UsageError unless its template writes a call."""
    try:
        _bare_call(_writers(family)[1])
    except Unwritable as problem:
        raise UsageError(f"the family '{family.name}' writes no call: {problem}") from None


def _writers(
    family: Family, template: str | None = None, *, switchable: bool = True
) -> tuple[Writer, Writer]:
    """With thinking on, and off. Another `template` than the family's has an end of its own."""
    on = {"enable_thinking": True, **family.thinking_on} if switchable else {}
    off = {"enable_thinking": False, **family.thinking_off} if switchable else {}
    end = None if template else family.end
    template = template or template_of(family)
    return Writer(template, on, end), Writer(template, off, end)


def _candidates(named: Family) -> Iterator[Family]:
    """Families that write calls alike may have other parsers, so the most general comes first."""

    def depth(family: Family) -> int:
        return 1 + depth(family_named(family.like)) if family.like else 0

    yield named
    yield from sorted(families().values(), key=depth)


def _call_of(family: Family) -> str:
    with suppress(Unwritable):
        return _bare_call(_writers(family)[1])
    return ""


def _bare_call(writer: Writer) -> str:
    return _THROUGH_REASONING.sub("", writer.generated("", [_SAMPLE]))


def _outline(call: str) -> str:
    """A call, less all in which two templates of one family may differ."""
    return re.sub(r"\s", "", call).replace("'", '"')


def _tags(text: str) -> list[str]:
    return list(dict.fromkeys(TAG.findall(text)))
