"""A generated request is a scene and a few edits to it. As text, that is its key.

    chat.text {"/stop":["$word"],"-/temperature":0}

`/a/0` sets a value, `-/a/0` removes it, `+/a/0` inserts an item, and `*/a/0` repeats one.
`@/Name` is a header, and `=/body` the whole body. With `again`, the request is sent twice and
alone, so that its cache counts and metrics are exact. `after` has the key of a request that goes
first, and with which it shares media that the server has never seen.
"""

import re
import zlib
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any, Self

import msgspec

from servegate._apis.values import read_object
from servegate._records.generated import Scene

Edits = Mapping[str, Any]
STREAM: Edits = {"/stream": True}
AGAIN: Edits = {"again": True}
AFTER = "after"
WHOLE = "=/body"
# Each route's plainest scene.
PLAIN = "text"
_ODD = " odd"
_RUN, _SQUEEZED = re.compile(r"(~\w+~)\1{3,}"), re.compile(r"(~\w+~)\*(\d{1,4})\*")


@dataclass(frozen=True)
class Variation:
    scene: str
    edits: Edits = field(default_factory=dict, compare=False)
    # It has an awkward or wrong value, which may hurt a server and which a server may refuse.
    odd: bool = field(default=False, compare=False)
    _text: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_text", as_json(dict(sorted(self.edits.items()))))

    @classmethod
    def parse(cls, key: str) -> Self:
        """Raises ValueError."""
        scene, _, edits = key.removesuffix(_ODD).partition(" ")
        try:
            return cls(scene, msgspec.json.decode(edits, type=dict[str, Any]), key.endswith(_ODD))
        except msgspec.DecodeError as error:
            raise ValueError(f"{key!r} is no generated request: {error}") from None

    @property
    def key(self) -> str:
        return f"{self.scene} {self._text}{_ODD * self.odd}"

    @cached_property
    def route(self) -> str:
        return self.scene.partition(".")[0]

    @property
    def streams(self) -> bool:
        return self.edits.get("/stream") is True

    @property
    def again(self) -> bool:
        return "again" in self.edits

    @property
    def earlier(self) -> Self | None:
        return self.parse(self.edits[AFTER]) if AFTER in self.edits else None

    @property
    def headers(self) -> dict[str, str]:
        return {at[2:]: value for at, value in self.edits.items() if at[0] == "@"}

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """What it edits, in words that hold no value and no index: `stop`, `input.reasoning`."""
        named = (_label(*edit) for edit in self.edits.items() if edit[0] != "again")
        return tuple(sorted(set(named) - {"stream"} if self.streams else set(named)))

    @property
    def trigger(self) -> str:
        """Its route, and its fields or else its scene, for a finding's code."""
        scene = self.scene.partition(".")[2]
        return f"{self.route}.{'+'.join(self.fields) or f'{scene}_scene'}"

    @property
    def size(self) -> tuple[object, ...]:
        """Sorts the simplest first."""
        is_other = not self.scene.endswith(f".{PLAIN}")
        return self.odd, len(self.edits) + is_other, is_other, len(self.key), self.key

    def plus(self, edits: Edits, *, odd: bool = False) -> Self:
        return type(self)(self.scene, {**self.edits, **edits}, self.odd or odd)

    def less(self, *pointers: str) -> Self:
        kept = {pointer: value for pointer, value in self.edits.items() if pointer not in pointers}
        return type(self)(self.scene, kept, self.odd)

    def on(self, scene: str) -> Self:
        """The same edits on another scene of the route, or on `ROUTE.SCENE`."""
        return type(self)(scene if "." in scene else f"{self.route}.{scene}", self.edits, self.odd)

    def simpler(self) -> Iterator[Self]:
        """Itself with fewer of its edits, and those on the plainest scene."""
        for count in range(len(self.edits) + 1):
            for left_out in combinations(self.edits, count):
                fewer = self.less(*left_out)
                yield from (one for one in dict.fromkeys((fewer, fewer.on(PLAIN))) if one != self)

    def document(self, scene: Scene) -> Any:
        """The scene's body with the edits made, and its placeholders left in."""
        if WHOLE in self.edits:
            return self.edits[WHOLE]
        document = msgspec.json.decode(scene.body or "{}")
        # Edits that move a list's items come last.
        in_body = (pointer for pointer in self.edits if pointer[0] != "@")
        for pointer in sorted(in_body, key=lambda pointer: (pointer[0] != "/", pointer)):
            with suppress(LookupError, TypeError, ValueError, AttributeError):
                apply(document, pointer, self.edits[pointer])
        return document

    def in_words(self, scene: Scene) -> str:
        """Its route, its scene, and its edits with their real values."""
        words = {name: word for name, word in scene.words.items() if name != "text"}
        script = f", where the model writes {words['script']!r}" if "script" in words else ""
        parts = []
        for pointer, value in filled(dict(self.edits), words).items():
            place = pointer.partition("/")[2].replace("/", ".")
            verbs = {"-": f"no {place}", "*": f"{place} twice", "a": "the same request before it"}
            verbs["@"] = f"the header {place}: {value}"
            if pointer == AFTER:
                verbs["a"] = (
                    f"a first request for the same new media (`{value.removesuffix(_ODD)}`)"
                )
            given = f"{as_json(value)} inserted at {place}" if pointer[0] == "+" else None
            parts.append(verbs.get(pointer[0]) or given or f"{place}={as_json(value)}")
        edits = f" with {', '.join(parts)}" if parts else ""
        return f"{scene.path}, the scene `{self.scene.partition('.')[2]}`{edits}{script}"

    def fields_sent(self, scene: Scene, words: Mapping[str, Any]) -> Any:
        """Its document, with the scene's words and these in place of the placeholders."""
        own = {"own": f"{zlib.crc32(self.key.encode()):x}"}
        return filled(self.document(scene), ChainMap(scene.words, own, words))  # type: ignore[arg-type]


def apply(document: Any, pointer: str, value: Any) -> None:
    """Make one edit in place. Raises an error of Python's if the document has no such place."""
    verb, *steps, last = pointer.split("/")
    for step in steps:
        is_list = isinstance(document, list)
        document = document[int(step)] if is_list else document.setdefault(step, {})
    place: Any = int(last) if isinstance(document, list) else last
    if verb == "-":
        del document[place]
    elif verb:
        document.insert(place, copied(value if verb == "+" else document[place]))
    else:
        document[place] = copied(value)


def at_pointer(document: Any, pointer: str) -> Any:
    for step in pointer.split("/")[1:]:
        document = document[int(step) if isinstance(document, list) else step]
    return document


def items_in(value: Any, pointer: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object that a list holds, at any depth, with its pointer."""
    is_list = isinstance(value, list)
    for step, inner in enumerate(value) if is_list else read_object(value).items():
        if is_list and isinstance(inner, dict):
            yield f"{pointer}/{step}", inner
        yield from items_in(inner, f"{pointer}/{step}")


def filled(value: Any, words: Mapping[str, Any]) -> Any:
    """`value` with each string that is `$name` replaced by that word. A key stays a string."""
    if isinstance(value, str):
        word = words.get(value[1:], value) if value[:1] == "$" else value
        return _expanded(word) if isinstance(word, str) and "~*" in word else word
    if isinstance(value, dict):
        return {str(filled(key, words)): filled(item, words) for key, item in value.items()}
    return [filled(item, words) for item in value] if isinstance(value, list) else value


def squeezed(text: str) -> str:
    """A parrot's prompt is mostly one token repeated, which this writes as `~end~*370*`."""
    return _RUN.sub(lambda run: f"{run[1]}*{len(run[0]) // len(run[1])}*", text)


@lru_cache(maxsize=512)
def _expanded(text: str) -> str:
    return _SQUEEZED.sub(lambda run: run[1] * int(run[2]), text)


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def copied(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def kind_of(value: Any) -> str:
    """What tells an item of a list from the other kinds, such as `tool_use` or `assistant`."""
    tags = [value.get(key) for key in ("type", "role")] if isinstance(value, dict) else []
    words = [tag for tag in tags if isinstance(tag, str) and tag.isidentifier()]
    return words[-1] if words else ""


def _label(pointer: str, value: Any) -> str:
    if pointer == AFTER:
        return f"after_{value.partition('.')[0]}"
    steps = [step for step in pointer.split("/")[1:] if not step.lstrip("-").isdigit()]
    return ".".join(filter(None, (*steps, kind_of(value) if pointer[0] == "+" else "")))
