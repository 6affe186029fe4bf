"""A family: the models that write calls and reasoning in one way, and so share their parsers.

Each built-in one is a file in `families`. A user's is a file of the same kind, or an entry point
of the group `servegate.families`. `docs/families.md` explains each key.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from servegate._models.parrot.script import MARKER
from servegate._records.errors import UsageError, suggest
from servegate._system.files import read_bytes
from servegate._system.plugins import with_plugins

DEFAULT_FAMILY = "hermes"
# The name of a way to write calls that no family has.
OWN = "own"
THINK = ("<think>", "</think>")
SUFFIX = ".toml"
_GROUP = "servegate.families"
_FOLDER = Path(__file__).with_name("families")
# What comes before something, and what comes after it.
Around = tuple[str, str]


class ParserNames(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What one engine calls its parsers of a family's calls, and of its reasoning."""

    tool: str | None = None
    reasoning: str | None = None


class Family(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a family of models writes a turn: with a whole `template`, or with a `call`."""

    # That of its file, or of its entry point. It becomes a part of failures' codes.
    name: str = ""
    # A built-in family, of which it has every key that it does not give, but for `parsers`.
    like: str | None = None
    # By the engine's name.
    parsers: dict[str, ParserNames] = {}

    # The texts that are one token each, and whether decoding skips them unless it is told not to.
    markers: tuple[Annotated[str, Meta(min_length=2)], ...] = ()
    special_markers: bool = False
    # The token with which the model ends its turn.
    end: Annotated[str, Meta(min_length=2)] = "<|im_end|>"
    tokenizer: Literal["bpe", "tekken", "harmony"] = "bpe"
    # Further keys of tokenizer_config.json.
    tokenizer_settings: dict[str, Any] = {}

    # A chat template, in Jinja, in place of all the keys from `turn` on.
    template: str | None = None
    # Template variables that go with `enable_thinking`.
    thinking_on: dict[str, Any] = {}
    thinking_off: dict[str, Any] = {}
    # Whether a string stands between tags with no quotes, so that white space may cling to it.
    bare_strings: bool = False

    turn: Around = ("<|im_start|>{role}\n", "<|im_end|>\n")
    assistant_turn: Around | None = None
    # Empty if it does not reason.
    reasoning: Annotated[tuple[str, ...], Meta(max_length=2)] = ()
    opens_reasoning: bool = False
    # What the prompt ends with when thinking is off. Empty if it cannot be switched off.
    no_reasoning: str = ""
    text: Around = ("", "")
    text_before_calls: Around | None = None
    # Whether what goes around text also stands before calls when there is no text.
    wraps_no_text: bool = False
    before_calls: str = "\n"
    calls: Around = ("", "")
    between_calls: str = "\n"
    # Jinja that writes one call, and macros for it.
    call: str | None = None
    macros: str = ""
    # A system turn that every prompt begins with. Parsers search the prompt for their markers.
    instructions: str = ""
    # How the prompt shows a call to the model.
    call_example: str = ""
    calls_alone: bool = False
    one_call: bool = False

    @property
    def needs_reasoning_parser(self) -> bool:
        """Whether every answer would have tags in it without that."""
        return bool(self.opens_reasoning and not self.no_reasoning) or any(self.text)

    def parsers_of(self, engine: str) -> ParserNames:
        return self.parsers.get(engine, ParserNames())

    @property
    def turn_tokens(self) -> list[str]:
        """The special tokens between turns, which the model never writes, but for `end`."""
        around = "".join([*self.turn, *(self.assistant_turn or ())])
        texts = (around.replace("{role}", role) for role in ("system", "user", "assistant"))
        found = dict.fromkeys([*MARKER.findall("".join(texts)), self.end])
        return [token for token in found if token not in self.markers]


@cache
def families() -> Mapping[str, Family]:
    """The built-in families, and then those of other packages."""
    built_in = {name: _family(name, keys, "built in") for name, keys in _documents().items()}
    return {
        name: one if one is built_in.get(name) else _of_a_package(name, one)
        for name, one in with_plugins(_GROUP, built_in).items()
    }


def family_named(name: str | None) -> Family:
    """The family that a plan names, by its name or by its file. None is the default one."""
    name = name or DEFAULT_FAMILY
    if is_file(name):
        return _of_a_file(Path(name))
    if name == DEFAULT_FAMILY:
        # Most runs need no other, and reading them all takes a while.
        return _default()
    if name not in families():
        raise UsageError(f"unknown family '{name}'; {suggest(name, families())}")
    return families()[name]


def is_file(name: str) -> bool:
    """Whether a plan names a family by its file."""
    return name.lower().endswith(SUFFIX)


def parsers_named(some: Iterable[Family], engine: str) -> dict[str, set[str]]:
    """The names of this engine's `tool` and `reasoning` parsers that these families run."""
    named = [one.parsers_of(engine) for one in some]
    return {
        "tool": {one.tool for one in named if one.tool},
        "reasoning": {one.reasoning for one in named if one.reasoning},
    }


@cache
def _default() -> Family:
    document = tomllib.loads((_FOLDER / f"{DEFAULT_FAMILY}{SUFFIX}").read_text("utf-8"))
    return _family(DEFAULT_FAMILY, document, "built in")


@cache
def _documents() -> dict[str, dict[str, Any]]:
    files = sorted(_FOLDER.glob(f"*{SUFFIX}"))
    return {file.stem: tomllib.loads(file.read_text("utf-8")) for file in files}


def _of_a_package(name: str, family: object) -> Family:
    if not isinstance(family, Family):
        raise _unusable(name, _GROUP, "it is not a servegate.extend.Family")
    # A struct's constructor checks no types, so it is converted anew.
    return _family(name, msgspec.to_builtins(family), _GROUP)


def _of_a_file(path: Path) -> Family:
    try:
        document = tomllib.loads(read_bytes(path, "family").decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise _unusable(path.stem, str(path), f"it is not TOML in UTF-8: {error}") from None
    return _family(path.stem, document, str(path))


def _family(name: str, document: Mapping[str, Any], source: str) -> Family:
    try:
        document = _inherited(document)
        for key in document.keys() - set(Family.__struct_fields__):
            raise ValueError(f"unknown key '{key}'; {suggest(key, Family.__struct_fields__)}")
        family = msgspec.convert({**document, "name": name}, Family)
        if name == OWN or not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"its name takes letters, digits, _ and -, and cannot be '{OWN}'")
        if family.template is None and family.call is None:
            raise ValueError("give `call` or `template`")
        if len(family.reasoning) == 1:
            raise ValueError("`reasoning` takes what comes before it, and what comes after")
        if (family.opens_reasoning or family.no_reasoning) and not family.reasoning:
            raise ValueError("`opens_reasoning` and `no_reasoning` need `reasoning`")
    except (ValueError, msgspec.ValidationError) as error:
        raise _unusable(name, source, str(error)) from None
    return family


def _inherited(document: Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(like := document.get("like"), str):
        return document
    if like not in _documents():
        raise ValueError(f"like: unknown family '{like}'; {suggest(like, _documents())}")
    return {**_inherited(_documents()[like]), "parsers": {}, **document}


def _unusable(name: str, source: str, why: str) -> UsageError:
    return UsageError(f"the family '{name}' ({source}) cannot be used: {why}")
