"""The parrot's own tokenizer: a small byte-level BPE that is written down, not trained.

It has every byte, every pair of letters, and the beginnings of some common words and of JSON's
punctuation. Any text fits, and a character outside ASCII mostly takes several tokens. It splits
text as Qwen2 does, since transformers imposes that on a model of that type.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise, product
from string import ascii_lowercase

START_OF_TURN, END_OF_TURN, PADDING = "<|im_start|>", "<|im_end|>", "<|endoftext|>"
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_WORDS = """
a about after again air all also an and animal answer any are arm art as ask at back bag ball bank
be because bed before big bird black blue boat book box boy bread bridge brown but by call can car
care cat check city close cloud cold color come count country cup dark day did do dog done door down
each earth eight end eye farm fast field find fine fire first fish five flower food for forest four
fox from game garden get give go gold good grass great green had hand has have he hello her here
high hill his home horse hot house how ice if in into is it its job jumps just key king know lake
land last lazy let light like line little long look make man many map may me milk moon more morning
most much music must my name need new next night nine no north not note now number of off old on
once one only open or other our out over paper park people place plan please point quick rain red
rest right river road rock room said salt sand say sea second see seven she ship short should six
sky slow small snow so some song south star step stone stop story street summer sun sure table take
ten than that the their them then there these they thing think third this three time to today too
tool town train tree true two under up us use very wall want warm was water way we weather well
were what when where which white who why will wind winter with wood word work world would write
year yellow yes you young your false null
""".split()  # noqa: SIM905
# These also come with no space before them.
_OPENERS = """
Hello The This What Let Paris additional answer arguments array assistant boolean city content
description enum false function get integer items name null number object one parameter parameters
properties query required string system text the tool tools true type user value weather _weather
""".split()  # noqa: SIM905
_PIECES = (
    *('{"', ' {"', '":', ' "', '",', '"}', '"}}', '"},', "}}", "},", ' ["', '"]', '"],', "],"),
    *(" [", " {", " {}", "}\n", "}}\n", '"}\n', '"}}\n', '\\"', "\\\\", "</", ">\n", " <", " ("),
    *("\n\n", ".\n", ".\n\n", ":\n", "  ", "    ", "...", " -", " I", " The", " Paris", "'s"),
    # Some characters are one token, and the beginnings of those are tokens that end inside one.
    *("é", "ü", " é", "日", " 日", "本"),
)


@cache
def pieces() -> tuple[bytes, ...]:
    """Every ordinary token, in the order of their ids. An earlier one is merged sooner."""
    texts = [*(f" {word}" for word in (*_WORDS, *ascii_lowercase)), *_OPENERS, *_PIECES]
    texts += map("".join, product(ascii_lowercase, repeat=2))
    starts = {text[:end] for text in map(str.encode, texts) for end in range(2, len(text) + 1)}
    merged = sorted(starts, key=lambda piece: (not piece.startswith(b" "), -len(piece), piece))
    return (*(bytes([byte]) for byte in range(256)), *merged)


@cache
def merges() -> dict[tuple[bytes, bytes], int]:
    """The rank of each pair of tokens that makes another token."""
    known = set(pieces())
    pairs = ((piece[:at], piece[at:]) for piece in pieces() for at in range(len(piece) - 1, 0, -1))
    return {pair: rank for rank, pair in enumerate(p for p in pairs if known.issuperset(p))}


def spell(piece: bytes) -> str:
    """A token as byte-level vocabularies write it, with one printable character for each byte."""
    return piece.decode("latin-1").translate(_unprintable())


def encode(text: str, added: Iterable[str] = ()) -> list[bytes]:
    """The tokens of `text`. Each of `added` is one token wherever it appears."""
    whole = "|".join(map(re.escape, sorted(added, key=len, reverse=True)))
    tokens: list[bytes] = []
    for place, part in enumerate(re.split(f"({whole})", text) if whole else [text]):
        if place % 2:
            tokens.append(part.encode())
            continue
        for word in _ASCII_SPLIT.finditer("".join(map(_ascii_twin, part))):
            tokens += _merge(part[word.start() : word.end()].encode())
    return tokens


# Python's `re` has no \p, so it splits a twin of the text in which every character is ASCII.
_ASCII_SPLIT = re.compile(
    SPLIT.replace(r"]?\p{L}+|\p{N}", "]?[A-Za-z]+|[0-9]").replace(r"\p{L}\p{N}", "A-Za-z0-9"),
    re.ASCII,
)


def _ascii_twin(character: str) -> str:
    if character.isascii():
        return character
    if character.isspace():
        return "\t"
    return {"L": "x", "N": "0"}.get(unicodedata.category(character)[0], "#")


@lru_cache(maxsize=4096)
def _merge(word: bytes) -> tuple[bytes, ...]:
    parts, ranks = [bytes([byte]) for byte in word], merges()
    while found := [(ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks]:
        at = min(found)[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return tuple(parts)


@cache
def _unprintable() -> dict[int, int]:
    moved = [*range(33), *range(127, 161), 173]
    return {byte: 256 + place for place, byte in enumerate(moved)}
