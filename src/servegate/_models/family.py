"""A family: the models that write calls and reasoning in one way, and so share their parsers.

Each built-in one is a file in `families`. Other packages add theirs as `servegate.families`.
"""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from textwrap import indent
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from servegate._records.errors import UsageError, suggest
from servegate._system.plugins import with_plugins

DEFAULT_FAMILY = "hermes"
# The name of a way to write calls that no family has.
OWN = "own"
THINK = ("<think>", "</think>")
_GROUP = "servegate.families"
_HERE = Path(__file__).parent


class ParserNames(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What one engine calls its parsers of a family's calls, and of its reasoning."""

    tool: str | None = None
    reasoning: str | None = None


class Family(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a family of models writes a turn. It has either a whole `template`, or a `call`."""

    # That of its file, or of its entry point. It becomes a part of failures' codes.
    name: str = ""
    # The tags of its calls and its reasoning. Each is one token of the parrot.
    markers: tuple[Annotated[str, Meta(min_length=2)], ...]
    # A regular expression that its calls match, whichever template wrote them.
    call_pattern: str
    # A chat template, in Jinja.
    template: str | None = None
    # Jinja that writes the variable `call`, for a ChatML template that reasons in `<think>` tags.
    call: str | None = None
    # How that template's prompt shows a call to the model. It stands in a Jinja string.
    call_example: str = ""
    # Whether a string stands between tags with no quotes, so that white space may cling to it.
    bare_strings: bool = False
    # By the engine's name. An engine that works its parsers out from the template needs no entry.
    parsers: dict[str, ParserNames] = {}

    @property
    def chat_template(self) -> str:
        if self.template is not None:
            return self.template
        call = indent(self.call or "", " " * 6).strip()
        chatml = (_HERE / "templates" / "chatml.jinja").read_text("utf-8")
        slots = {"CALL": call, "EXAMPLE": self.call_example}
        return re.sub("|".join(slots), lambda slot: slots[slot[0]], chatml)

    def parsers_of(self, engine: str) -> ParserNames:
        return self.parsers.get(engine, ParserNames())


@cache
def families() -> Mapping[str, Family]:
    """The built-in families, and then those of other packages."""
    files = sorted((_HERE / "families").glob("*.toml"))
    built_in = {file.stem: Family(**tomllib.loads(file.read_text("utf-8"))) for file in files}
    return {name: _checked(name, one) for name, one in with_plugins(_GROUP, built_in).items()}


def family_named(name: str | None) -> Family:
    """The family that a plan names, or the default one."""
    if name is not None and name not in families():
        raise UsageError(f"unknown family '{name}'; {suggest(name, families())}")
    return families()[name or DEFAULT_FAMILY]


def _checked(name: str, family: object) -> Family:
    """The family under its name. A struct's constructor checks no types, so convert it anew."""
    try:
        if not isinstance(family, Family):
            raise TypeError("it is not a servegate.extend.Family")
        checked = msgspec.convert(msgspec.to_builtins(family) | {"name": name}, Family)
        if name == OWN or not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"its name takes letters, digits, _ and -, and cannot be '{OWN}'")
        if (checked.template is None) == (checked.call is None):
            raise ValueError("give one of template and call")
        if checked.call and not set(THINK) <= set(checked.markers):
            raise ValueError(f"with call, its markers must include {' and '.join(THINK)}")
        re.compile(checked.call_pattern)
    except re.error as error:
        why = f"call_pattern is no regular expression: {error}"
    except (TypeError, ValueError, msgspec.ValidationError) as error:
        why = str(error)
    else:
        return checked
    raise UsageError(f"the family '{name}' ({_GROUP}) cannot be used: {why}")
