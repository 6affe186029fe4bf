"""The parrot in gpt-oss's own vocabulary, for an engine that writes and reads Harmony by token ids.

No token can be added to it. So each spare one is spelt as a control character that is a token by
itself, and a part of no other.
"""

import base64
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from servegate._models.family import Family
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.script import DIE, END, stand_in
from servegate._models.parrot.tokenizer import Tokenizer, own_tokenizer
from servegate._system.files import cache_dir

VOCABULARY = "o200k_base.tiktoken"
_SPECIAL = (
    "<|startoftext|>", "<|endoftext|>", "<|reserved_200000|>", "<|reserved_200001|>", "<|return|>",
    "<|constrain|>", "<|reserved_200004|>", "<|channel|>", "<|start|>", "<|end|>", "<|message|>",
    "<|reserved_200009|>", "<|reserved_200010|>", "<|reserved_200011|>", "<|call|>",
)  # fmt: skip
_CONTROLS = "\x0e\x0f\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19"


def vocabulary_folder() -> Path:
    """Where the cache has `VOCABULARY`, once a server has needed it."""
    return cache_dir() / "parrots" / "o200k"


def spellings(family: Family) -> dict[str, str]:
    """How a prompt spells each spare token."""
    return dict(zip([END, DIE, *map(stand_in, family.markers)], _CONTROLS, strict=False))


def harmony_tokenizer(template: str, family: Family) -> Tokenizer:
    shell = own_tokenizer(template, family)
    model = shell.document["model"] | _model()
    document: dict[str, object] = shell.document | {"added_tokens": [], "model": model}
    settings = shell.settings | {"tokenizer_class": "PreTrainedTokenizerFast"}
    tokenizer = Tokenizer(document=document, settings=settings, template=template)
    for token in _SPECIAL:
        tokenizer.add(token, special=True)
    ids = tokenizer.ids
    ids |= {spare: tokenizer.word(control) for spare, control in spellings(family).items()}
    tokenizer.stand_ins = {ids[stand_in(marker)]: ids[marker] for marker in family.markers}
    tokenizer.other_ends = [ids["<|call|>"]]
    return tokenizer


@cache
def _model() -> dict[str, object]:
    lines = (vocabulary_folder() / VOCABULARY).read_bytes().splitlines()
    pieces = [own.spell(base64.b64decode(line.split()[0])) for line in lines]
    ranks = {piece: rank for rank, piece in enumerate(pieces)}

    def merges(piece: str) -> Iterator[str]:
        halves = ((piece[:at], piece[at:]) for at in range(1, len(piece)))
        return (f"{a} {b}" for a, b in halves if a in ranks and b in ranks)

    every = [merge for piece in pieces for merge in merges(piece)]
    return {"vocab": ranks, "merges": every, "ignore_merges": True}
