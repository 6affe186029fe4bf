"""A changed greedy answer that no logprobs explain, judged by what each side says when asked again.

Under load, or from a warm cache, rounding can move a healthy server's answer. Asked again and
alone, such a server gives its other answer. So a change is put down to rounding only as far as the
servers are seen to disagree with themselves.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from servegate._compare.partings import hashed
from servegate._compare.stats.binomial import at_most
from servegate._records.finding import Verdict
from servegate._records.replies import Digest

# How many answers of a case are asked for again: of those with calls, and of those without.
ASKED_AGAIN = 256
_LEVEL = 0.01
# So many answers that vary, with one request at a time, on the head alone, are no accident.
_NEWLY_UNSTEADY = 3


class Noise(NamedTuple):
    """What is known of a case, beyond the answers in question."""

    # How many answers the earlier side was asked for again, and how many of those changed.
    base_asked: int
    base_varied: int
    # Changes that logprobs showed to be near-ties.
    near_ties: int
    one_at_a_time: bool
    # Whether more answers changed than are asked for again.
    sampled: bool


def mark(digest: Digest) -> str:
    return hashed(f"{digest.text} {digest.calls}")


def answers(digest: Digest) -> set[str]:
    """The marks of all the answers that one side gave to a request."""
    return {mark(digest), *(digest.again.split("+") if digest.again else ())}


def varied(digest: Digest) -> bool:
    return len(answers(digest)) > 1


def judge(
    changed: Mapping[int, tuple[Digest, Digest]], noise: Noise
) -> Iterator[tuple[int, Verdict, str]]:
    """The place of each pair, its verdict and the reason."""
    asked = {place: pair for place, pair in changed.items() if pair[1].again}
    shared = {place for place, (old, new) in changed.items() if answers(old) & answers(new)}
    kept = asked.keys() - shared
    # Each side gave one answer, every time.
    steady = {p for p in kept if changed[p][0].again and not any(map(varied, changed[p]))}
    returned = sum(varied(changed[place][1]) for place in shared)
    seen = noise.base_varied + noise.near_ties + returned
    steady_base = noise.base_asked and not (noise.base_varied or noise.near_ties)
    for place, (old, new) in changed.items():
        if steady_base and noise.one_at_a_time and returned >= _NEWLY_UNSTEADY and varied(new):
            yield place, Verdict.FAIL, "its answer now varies from one time to the next"
        elif place in shared:
            yield place, Verdict.PASS, "asked again, one side gave the other's answer"
        elif place not in asked and noise.sampled:
            yield place, Verdict.NOT_APPLICABLE, "the first changes stand for it"
        elif place not in asked:
            yield place, Verdict.ERROR, "it was not answered again, which would show a near-tie"
        elif place in steady and len(steady) > seen:
            yield place, Verdict.FAIL, "asked again, each side kept to its own answer"
        elif _is_like_noise(len(kept), seen, old, noise):
            yield place, Verdict.NOT_APPLICABLE, "the server's own answers vary as often"
        elif old.again or noise.one_at_a_time or _outnumbers(len(kept), seen):
            yield place, Verdict.FAIL, "asked again, it never gave the earlier answer"
        else:
            why = "it keeps to this answer, but the earlier one was given only once, under load"
            yield place, Verdict.ERROR, why


def _is_like_noise(kept: int, seen: int, old: Digest, noise: Noise) -> bool:
    """An earlier answer that was given once, and alone, has no load to blame."""
    may_have_moved = bool(
        old.again or noise.base_varied or noise.near_ties or not noise.one_at_a_time
    )
    return may_have_moved and seen > 0 and not _outnumbers(kept, seen)


def _outnumbers(kept: int, seen: int) -> bool:
    """Between equal servers, rounding moves the answers of either side as often."""
    return at_most(seen, kept + seen, 0.5) < _LEVEL
