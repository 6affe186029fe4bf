"""Comparing two greedy answers to one prompt, which rounding alone can make differ."""

from collections.abc import Iterator
from itertools import zip_longest

from servegate._compare.gaps import Gap, widest_gap
from servegate._records.exchange import Exchange, TokenChoice
from servegate._records.snapshot import Scores


def said(reply: Exchange) -> str:
    """All that the model generated: its reasoning, then its answer."""
    return (reply.reasoning + reply.text).strip()


def scores(reply: Exchange) -> Scores:
    """Each token of the answer with its rivals, likeliest first. Empty if there are no logprobs."""
    rows = []
    for choice in reply.logprobs or ():
        rivals = sorted(choice.top.items(), key=lambda rival: -rival[1])
        listed = [(choice.token, choice.logprob), *(r for r in rivals if r[0] != choice.token)]
        # llama.cpp has no figures for a token that it speculated, and calls it certain.
        rows.append({repr(token): value for token, value in listed} if rivals else {})
    return rows


def parting(one: str, other: str) -> int:
    """The first character at which two texts differ, or their length if they do not."""
    return next((at for at, (a, b) in enumerate(zip_longest(one, other)) if a != b), len(one))


def aligned(one: Exchange, other: Exchange) -> Iterator[tuple[TokenChoice, TokenChoice]]:
    """The tokens of both, up to and with the first that differ. Later ones have another context."""
    for a, b in zip(one.logprobs or (), other.logprobs or (), strict=False):
        yield a, b
        if a.token != b.token:
            return


def gap_between(one: Exchange, other: Exchange, tokens: int | None = None) -> Gap | None:
    """The widest gap in a logprob, over all tokens that have one context or the first `tokens`."""
    return widest_gap(scores(one)[:tokens], scores(other)[:tokens])


def distance(one: Exchange, other: Exchange) -> float:
    """The widest gap in logprobs up to where the replies part. Plainly other text counts as 1."""
    if not (one.logprobs and other.logprobs):
        return float(one.text != other.text)
    widest = 0.0
    for a, b in aligned(one, other):
        ours, theirs = a.top | {a.token: a.logprob}, b.top | {b.token: b.logprob}
        # Two close rivals may change places on noise alone, and then measure as close.
        for token in (a.token, b.token):
            gap = abs(ours[token] - theirs[token]) if token in ours and token in theirs else 1.0
            widest = max(widest, gap)
    return widest


def nearly_chose(reply: Exchange, other: Exchange, tolerance: float) -> bool:
    """Whether, where the answers part, `reply` was within `tolerance` of going the other's way.

    It goes by text, so the other needs no logprobs, and may split its text into other tokens.
    """
    wanted = said(other)
    at, before = parting(said(reply), wanted), ""
    for choice in reply.logprobs or ():
        if len(before) > at:
            break
        for rival, logprob in choice.top.items():
            taken = (before + rival).lstrip()
            # Where the other answer simply ends, the rival is an end token of unknown spelling.
            ends = len(before) >= len(wanted) and (not rival or rival.startswith("<"))
            leads = wanted.startswith(taken) and len((before + choice.token).lstrip()) > at
            if rival != choice.token and (ends or leads) and choice.logprob - logprob <= tolerance:
                return True
        before = (before + choice.token).lstrip()
    return False
