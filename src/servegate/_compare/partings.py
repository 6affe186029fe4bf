"""Where two greedy answers part, and whether a near-tie explains it.

Rounding can swap two tokens that are almost equally likely, and all that follows then differs. So
a changed answer alone shows little. It is a fault if the model led clearly at that place, or if
answers part more often for each token than rounding makes them. The second rule also
counts all but the closest ties, since a broken model is unsure of everything.
"""

from bisect import bisect_left
from hashlib import blake2b

from msgspec import Struct

from servegate._compare.stats.binomial import at_most
from servegate._records.replies import Digest, Leads

# Precision -> the share of tokens at which rounding alone may make answers part.
# `studies/recorded.py` measures it.
_CHANCES = {"float32": 0.001, "mixed": 0.01, "half": 0.04}
_LEVEL = 0.01
# A lead under this share of the precision's tolerance is a tie beyond doubt.
CLOSEST = 0.1
_FIRST_OPENING = 8
_CHARACTERS_PER_TOKEN = 4


class Parting(Struct, frozen=True):
    """The first character that differs is from `first` to `last`, counted from 0."""

    first: int
    last: int


def hashed(text: str, size: int = 4) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def alike(one: str, other: str) -> int:
    """How many characters two texts begin with in common."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def openings(text: str) -> str:
    """A byte for its first 8, 16, 32... characters: enough to see where it changed, not to read."""
    sizes = (_FIRST_OPENING << step for step in range((len(text) // _FIRST_OPENING).bit_length()))
    return "".join(hashed(text[:size], 1) for size in sizes)


def parting(old: Digest, new: Digest, before: str | None, after: str | None) -> Parting:
    """Exact where both texts are known up to that place."""
    last = min(old.length or 0, new.length or 0)
    marks = old.openings or "", new.openings or ""
    same = alike(*marks) // 2
    if same < min(map(len, marks)) // 2:
        last = (_FIRST_OPENING << same) - 1
    if before is None or after is None:
        # The last byte that is the same may be so by chance.
        return Parting(_FIRST_OPENING << (same - 2) if same > 1 else 0, last)
    at = min(alike(before, after), last)
    # A text may be kept only in part.
    return Parting(at, last if at == min(len(before), len(after)) else at)


def least_lead(leads: Leads, where: Parting) -> tuple[float | None, bool]:
    """The closest call where the answers part, and whether every token there is known."""
    tokens = leads.tokens
    if not leads.aligned:
        return min((token.lead for token in tokens), default=None), True
    ends = [token.end for token in tokens]
    # The token that ends at the place counts too: its rival may be a longer one.
    first, last = bisect_left(ends, where.first), bisect_left(ends, where.last + 1)
    # A second answer that parts from the first one sooner shows its last token alone.
    first = min(first, len(ends) - 1)
    return min((token.lead for token in tokens[first : last + 1]), default=None), last < len(ends)


def tokens_in(digest: Digest, characters: int | None = None) -> int:
    """About how many tokens the answer has, or its first `characters`. At least one."""
    length = digest.length or 0
    whole = digest.output_tokens or length // _CHARACTERS_PER_TOKEN
    if characters is not None and characters < length and not digest.calls:
        return 1 + whole * characters // length
    return max(1, whole)


def too_many(partings: int, tokens: int, precision: str | None) -> bool:
    """Whether rounding cannot explain so many partings in so many tokens."""
    chance = _CHANCES.get(precision or "", _CHANCES["half"])
    return partings > 0 and 1 - at_most(partings - 1, tokens, chance) < _LEVEL
