"""How far apart two greedy answers to one prompt are, and how far rounding alone moves them.

Two answers share a context only up to the first token on which they differ, so their logprobs are
compared up to and with that token. Rivals that change places on noise are close in both answers,
and measure as close. `studies/logprob_noise.py` measures the noise behind the tolerances.
"""

from collections.abc import Iterator

from msgspec import Struct

from servegate._records.snapshot import Scores
from servegate._system.text import shorten

# Precision -> the largest difference in a logprob that is put down to rounding. `mixed` is float32
# with a float16 KV cache. `half` stands for all that is coarser, and for an unknown precision.
TOLERANCES = {"float32": 0.001, "mixed": 0.15, "half": 1.0}
# Engines and processors round differently as they decode and resize media, at any precision.
MEDIA_TOLERANCE = 0.1
# Below this, engines clamp a logprob or send none.
_UNDERFLOW = -80.0


class Gap(Struct, frozen=True):
    """A difference in the logprob of `token`, as a candidate for the answer's token `at`."""

    size: float
    at: int
    token: str
    before: float
    after: float


def tolerance_of(precision: str | None) -> float:
    """How far rounding alone moves a logprob. An unknown precision counts as half."""
    return TOLERANCES.get(precision or "", TOLERANCES["half"])


def coarsest(*precisions: str | None) -> str | None:
    """The precision at which answers that were computed in these can be compared."""
    return max(precisions, key=tolerance_of, default=None)


def sensitivity(precision: str | None, tolerance: float | None = None) -> str:
    """How large a fault must be to show, in words."""
    words = f"a fault that moves one by over {tolerance or tolerance_of(precision):.2g} would show"
    if precision in ("float32", "mixed"):
        return f"{words} ({precision} precision)"
    return f"only {words} ({precision or 'unknown'} precision; float32 shows far smaller ones)"


def widest_gap(before: Scores, after: Scores) -> Gap | None:
    """None if the answers have no logprob in common."""
    return max(_gaps(before, after), key=lambda gap: gap.size, default=None)


def _gaps(before: Scores, after: Scores) -> Iterator[Gap]:
    for at, (old, new) in enumerate(zip(before, after, strict=False)):
        if not (old and new):
            continue
        chosen = next(iter(old)), next(iter(new))
        for token in [t for t in old if t in new and _is_spelled(t)]:
            if max(old[token], new[token]) > _UNDERFLOW:
                yield Gap(abs(old[token] - new[token]), at, token, old[token], new[token])
        if chosen[0] == chosen[1] and _is_spelled(chosen[0]):
            continue
        if not all(map(_is_spelled, chosen)):
            # These may or may not be one token, and are about as likely either way.
            was, now = old[chosen[0]], new[chosen[1]]
            yield Gap(abs(was - now), at, chosen[0], was, now)
            return
        for token in chosen:
            # A token that is not listed is at most as likely as the last that is.
            was, now = (row.get(token, min(row.values())) for row in (old, new))
            yield Gap(abs(was - now), at, token, was, now)
        return


def _is_spelled(token: str) -> bool:
    """Many tokens share the text of a part of a character, and some engines give an end none."""
    return "\ufffd" not in token and token != "''"


def shown(text: str | None, token: str | None = None, logprob: float | None = None) -> str:
    """An answer for a finding's `expected` or `received`."""
    quoted = "no steady text" if text is None else f'"{shorten(text, 100)}"'
    return quoted if token is None else f"{quoted}, with {token} at {logprob:.4f}"
