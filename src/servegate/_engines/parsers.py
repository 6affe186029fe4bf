"""How an engine comes to read a model's tool calls and reasoning.

A model family names each engine's parser of its format. This says what the engine does with such a
name. Some engines take none, and work their parsers out from the chat template or the model's type.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from servegate._engines.launch import Flags

Kind = Literal["tool", "reasoning"]


@dataclass(frozen=True, kw_only=True)
class Parser:
    """How the parser of tool calls, or that of reasoning, is switched on and off."""

    # The flag that takes the parser's name. None: the engine finds a parser by itself.
    flag: str | None = None
    # Further flags that go before that one, and after it.
    before: Flags = field(default_factory=dict)
    after: Flags = field(default_factory=dict)
    # With any of these flags, it may no longer find one by itself.
    overridden_by: tuple[str, ...] = ()
    # What a user does to switch it on, with `{name}` for the parser's name.
    advice: str | None = None

    def flags(self, name: str | None) -> Flags:
        return {**self.before, self.flag: name, **self.after} if self.flag and name else {}


@dataclass(frozen=True, kw_only=True)
class Parsers:
    """An engine's parsers of tool calls and of reasoning."""

    tool: Parser = field(default_factory=Parser)
    reasoning: Parser = field(default_factory=Parser)
    # The engine whose names its parsers have, if families do not list its own. A fork says `vllm`.
    named_as: str | None = None
    # Whether it works them out from what the chat template renders.
    from_template: bool = False
    # The field of a request that holds variables for the chat template.
    template_variables: str | None = None
    # For each API that ignores that field, the fields that switch thinking on.
    thinking_on: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # The field of a streamed chat request that says how many tokens go into each delta.
    stream_interval: str | None = None
    # A regular expression for its log, if a start fails for want of a parser or of its library.
    # The group `known` lists the parsers that it has.
    lacks: str | None = None
    # How its error begins where a parser cannot read what the model wrote.
    unreadable: str | None = None
    # The kinds of tokenizer for which it writes prompts by itself, with the flags that each takes.
    # A family of any other kind gets the ordinary one.
    tokenizers: Mapping[str, Flags] = field(default_factory=dict)

    def flags(self, tool: str | None, reasoning: str | None) -> Flags:
        """The flags that switch on the parsers with these names."""
        return {**self.tool.flags(tool), **self.reasoning.flags(reasoning)}

    def must_parse(self, kind: Kind, flags: Collection[str], *, native: bool) -> bool:
        """Whether a server has this parser switched on, by the names of its flags.

        `native` says whether the model is one for which the engine finds a parser by itself.
        """
        parser = self._of(kind)
        if parser.flag:
            return parser.flag in flags
        return native and not any(flag in flags for flag in parser.overridden_by)

    def advice(self, kind: Kind, name: str | None = None) -> str:
        """What switches on the parser with this name."""
        advice = self._of(kind).advice or f"switch on the {kind} parser of the engine behind it"
        return advice.replace("{name}", name or "NAME")

    def _of(self, kind: Kind) -> Parser:
        return self.tool if kind == "tool" else self.reasoning
