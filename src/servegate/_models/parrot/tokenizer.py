"""A parrot's tokenizer and chat template, with the spare tokens that scripts are written in."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from servegate._models.family import Family
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.script import DIE, END, stand_in
from servegate._records.errors import UsageError

_BOS = "<|begin_of_text|>"


@dataclass(kw_only=True)
class Tokenizer:
    """`document` and `settings` are what tokenizer.json and tokenizer_config.json hold."""

    document: dict[str, Any]
    settings: dict[str, Any]
    template: str
    # transformers picks its parsers, and for some types the tokenizer's rules, by this.
    model_type: str = "qwen2"
    # A stand-in's id -> the id of the marker that it comes out as.
    stand_ins: dict[int, int] = field(default_factory=dict)
    # The tokens in which a parrot says what its media holds. No text is split into them.
    readouts: list[int] = field(default_factory=list)
    # The tokens that end a turn too, beside `eos`.
    other_ends: list[int] = field(default_factory=list)
    # What tekken.json holds, which is then written in place of the other files.
    tekken: dict[str, Any] | None = None

    @cached_property
    def ids(self) -> dict[str, int]:
        """Every token's id, by its spelling in the vocabulary."""
        added = {token["content"]: token["id"] for token in self.document["added_tokens"]}
        return {**self.document["model"]["vocab"], **added}

    @cached_property
    def byte_level(self) -> bool:
        """Whether tokens are spelt in bytes. Otherwise it is SentencePiece's kind."""
        return '"ByteLevel"' in json.dumps(self.document.get("pre_tokenizer"))

    @property
    def size(self) -> int:
        return max(self.ids.values()) + 1

    def named(self, role: str) -> int | None:
        """The id of the `eos`, `bos`, `pad` or `unk` token."""
        return self.ids.get(self.settings.get(f"{role}_token") or "")

    def word(self, text: str) -> int:
        """The id of the token whose text this is."""
        spelling = own.spell(text.encode()) if self.byte_level else text.replace(" ", "▁")
        if spelling not in self.ids:
            raise UsageError(f"its tokenizer has no single token for {text!r}")
        return self.ids[spelling]

    def add(self, content: str, *, special: bool = False) -> int:
        """Make `content` one token wherever it appears, unless it is already. Gives its id."""
        added = self.document["added_tokens"]
        if all(token["content"] != content for token in added):
            self.ids[content] = self.ids.get(content, self.size)
            rules = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
            added.append({"id": self.ids[content], "content": content, **rules, "special": special})
        return self.ids[content]

    def add_bos(self) -> None:
        """Begin each text with a special token, unless the caller asks for none."""
        token = self.add(_BOS, special=True)
        first, one, other = (
            {kind: {"id": name, "type_id": 0}}
            for kind, name in (("SpecialToken", _BOS), ("Sequence", "A"), ("Sequence", "B"))
        )
        self.document["post_processor"] = {
            "type": "TemplateProcessing",
            "single": [first, one],
            "pair": [first, one, other],
            "special_tokens": {_BOS: {"id": _BOS, "ids": [token], "tokens": [_BOS]}},
        }
        self.settings |= {"bos_token": _BOS, "add_bos_token": True}

    def add_spares(self, markers: Sequence[str], special: Collection[str] = ()) -> None:
        """Give each marker a token and a stand-in, and add the end's stand-in and the die."""
        real = {marker: self.add(marker, special=marker in special) for marker in markers}
        self.stand_ins = {self.add(stand_in(marker)): token for marker, token in real.items()}
        self.add(END)
        self.add(DIE)


def byte_level_document(
    pieces: Sequence[bytes], merges: Iterable[Sequence[bytes]]
) -> dict[str, Any]:
    """The tokenizer.json of a byte-level BPE that splits text as Qwen2 does."""
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": False,
    }
    split = {"type": "Split", "pattern": {"Regex": own.SPLIT}, "behavior": "Isolated"}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [split | {"invert": False}, byte_level],
        },
        "post_processor": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {own.spell(piece): token for token, piece in enumerate(pieces)},
            "merges": [" ".join(map(own.spell, pair)) for pair in merges],
        },
    }


def own_tokenizer(
    template: str,
    family: Family,
    markers: Sequence[str] = (),
    readouts: Sequence[str] = (),
    joined: Sequence[tuple[bytes, bytes]] = (),
) -> Tokenizer:
    """The tokenizer that needs no download, with the family's tokens and further `markers`.

    Each pair in `joined` makes one more token.
    """
    pieces = [*own.pieces(), *map(b"".join, joined), *map(str.encode, readouts)]
    document = byte_level_document(pieces, [*own.merges(), *joined])
    settings = {
        "tokenizer_class": "Qwen2Tokenizer",
        "eos_token": family.end,
        "pad_token": own.PADDING,
        "bos_token": None,
        "unk_token": None,
        "clean_up_tokenization_spaces": False,
        **family.tokenizer_settings,
    }
    tokenizer = Tokenizer(document=document, settings=settings, template=template)
    tokenizer.readouts = [*map(tokenizer.word, readouts)]
    for control in control_tokens(family):
        tokenizer.add(control, special=True)
    special = family.markers if family.special_markers else ()
    tokenizer.add_spares([*dict.fromkeys([*family.markers, *markers])], special)
    return tokenizer


def control_tokens(family: Family) -> list[str]:
    """The special tokens that have no stand-in."""
    return [*dict.fromkeys([own.PADDING, own.START_OF_TURN, own.END_OF_TURN, *family.turn_tokens])]
