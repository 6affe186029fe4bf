"""Reads the nodes of a config file as typed values. Errors name the file, the line and the key.

`TypedReader` is the one place where text becomes a value. A plan is read whole, by a subclass that
knows its sections. Another tool's config and our TOML settings are read key by key, by a `Cursor`.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from servegate._plan.document import Document, Keys, Node
from servegate._records.errors import UsageError, suggest
from servegate._system.text import shorten

REQUIRED: Any = object()
# What `init` writes in place of a value that only the user knows.
BLANK = "FILL_IN"
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


class TypedReader:
    """Reads scalars, and lists, mappings and unions of them."""

    def __init__(self, document: Document) -> None:
        self._error = document.error

    def read(self, node: Node, kind: Any, keys: Keys, base: Any = None) -> Any:
        """`base` is the value that this one amends, for a subclass that has such values."""
        origin = get_origin(kind)
        if kind is Any:
            return node.plain()
        if origin in (Union, UnionType):
            if node.is_null and NoneType in get_args(kind):
                return None
            kinds = [option for option in get_args(kind) if option is not NoneType]
            return self.read(node, self._choose(node, kinds), keys, base)
        if origin is list:
            return self._list(node, get_args(kind)[0], keys)
        if origin is dict:
            key_kind, value_kind = get_args(kind)
            return {
                self.read(Node(key, item.line, key), key_kind, (*keys, key)): self.read(
                    item, value_kind, (*keys, key)
                )
                for key, item in self.mapping(node, keys).items()
            }
        return self._scalar(node, kind, keys)

    def mapping(self, node: Node, keys: Keys, known: list[str] | None = None) -> dict[str, Node]:
        """The entries of a mapping, which may have no other keys than `known`."""
        if node.is_null:
            return {}
        if not isinstance(node.value, dict):
            raise self._error(keys, f"expected keys with values, got {_describe(node)}")
        for key in node.value:
            if known is not None and key not in known:
                raise self._error((*keys, key), f"unknown key; {suggest(key, known)}")
        return node.value

    def _choose(self, node: Node, kinds: list[Any]) -> Any:
        return kinds[0]

    def _list(self, node: Node, kind: Any, keys: Keys) -> list[Any]:
        if node.is_null:
            return []
        if isinstance(node.value, dict):
            raise self._error(keys, "expected a list; start each entry with '- '")
        if isinstance(node.value, list):
            return [self.read(item, kind, (*keys, n)) for n, item in enumerate(node.value)]
        return [self.read(node, kind, keys)]

    def _scalar(self, node: Node, kind: Any, keys: Keys) -> Any:
        plain, *notes = get_args(kind) if get_origin(kind) is Annotated else (kind,)
        if not isinstance(node.value, str) or node.is_null:
            wanted = _KINDS.get(plain, "a value")
            raise self._error(keys, f"expected {wanted}, got {_describe(node)}")
        text = node.value
        if "\0" in text:
            raise self._error(keys, "holds a NUL character")
        if text == BLANK:
            raise self._error(keys, "is still to be filled in, as the comment above it says")
        if get_origin(plain) is Literal:
            if text not in get_args(plain):
                advice = suggest(text, get_args(plain))
                raise self._error(keys, f"unknown value '{shorten(text, 60)}'; {advice}")
            return text
        if plain is Path:
            return Path(text)
        try:
            # YAML reads a leading zero as octal, which nobody means here.
            typed = int(text) if plain in (int, float) and text.isdecimal() else node.typed
            value = msgspec.convert(text if plain is str else typed, kind, strict=False)
            if plain is not float or math.isfinite(value):
                return value
        except (msgspec.ValidationError, ValueError):
            pass
        raise self._error(keys, f"expected {_wanted(plain, *notes)}, got {_describe(node)}")


@dataclass(frozen=True)
class Cursor:
    """One place in a document, which need not exist. A null counts as absent."""

    document: Document
    keys: Keys = ()

    def __getitem__(self, key: str | int) -> "Cursor":
        return Cursor(self.document, (*self.keys, key))

    def __bool__(self) -> bool:
        return not self._node.is_null

    @property
    def _node(self) -> Node:
        return self.document.find(self.keys) or Node("", 0)

    @property
    def value(self) -> Any:
        return self._node.plain()

    def error(self, message: str) -> UsageError:
        return self.document.error(self.keys, message)

    def names(self) -> list[str]:
        """The keys of the mapping here."""
        return list(TypedReader(self.document).mapping(self._node, self.keys))

    def only(self, known: str) -> "Cursor":
        """Insist on a mapping with no other keys than the words of `known`."""
        TypedReader(self.document).mapping(self._node, self.keys, known.split())
        return self

    def entries(self) -> list["Cursor"]:
        if self and not isinstance(self.value, list):
            raise self.error("expected a list; start each entry with '- '")
        return [self[place] for place in range(len(self.value or []))]

    def get(self, kind: Any, default: Any = REQUIRED) -> Any:
        if self:
            return TypedReader(self.document).read(self._node, kind, self.keys)
        if default is REQUIRED:
            raise self.error("is required")
        return default

    def path(self) -> Path | None:
        """From the working directory if it is there, otherwise from the document's folder."""
        if not self:
            return None
        try:
            path: Path = self.get(Path).expanduser()
            return (path if path.exists() else self.document.path.parent / path).absolute()
        except (OSError, RuntimeError) as error:
            raise self.error(f"not a usable path: {error}") from None

    def refuse(self, **features: str) -> None:
        """Refuse each of these keys that is switched on. The values say what they ask for."""
        for key, feature in features.items():
            if self[key].value:
                raise self[key].unsupported(feature)

    def unsupported(self, feature: str) -> UsageError:
        return self.error(f"servegate does not support {feature}, and the traffic would differ")


def _wanted(kind: type, limits: msgspec.Meta | None = None) -> str:
    if limits is None:
        return _KINDS[kind]
    words = {"at least": limits.ge, "above": limits.gt, "at most": limits.le, "below": limits.lt}
    bounds = " and ".join(f"{word} {bound}" for word, bound in words.items() if bound is not None)
    return limits.description or f"{_KINDS[kind]} that is {bounds}"


def _describe(node: Node) -> str:
    if isinstance(node.value, str):
        return "nothing" if node.is_null else f"'{node.value[:60]}'"
    return "a list" if isinstance(node.value, list) else "a mapping"
