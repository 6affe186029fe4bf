"""The one comparer of greedy answers that must be the same, up to rounding.

`find_mismatch` looks for three kinds of difference, from the surest down: the prompt has another
length, a logprob has moved, or there are no logprobs and the text differs. The last may be a
near-tie, which `too_many_texts_differ` and `nearly_chose` tell. `gaps` has the tolerances.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Literal, Self, TypeVar

from servegate._compare.gaps import Gap, shown, widest_gap
from servegate._compare.partings import alike
from servegate._records.exchange import Exchange, TokenChoice
from servegate._records.snapshot import Scores, Snapshot


@dataclass(frozen=True)
class GreedyAnswer:
    """What is compared of one answer. A field that is None is not compared."""

    text: str | None
    prompt_tokens: int | None
    scores: Scores

    @classmethod
    def of(cls, answer: Exchange | Snapshot) -> Self:
        if isinstance(answer, Snapshot):
            return cls(answer.text, answer.prompt_tokens, answer.scores)
        return cls(said(answer), answer.prompt_tokens, scores(answer))


@dataclass(frozen=True)
class GreedyPair:
    """Two answers to the prompt `name`, whose logprobs may differ by `tolerance`."""

    name: str
    before: GreedyAnswer
    after: GreedyAnswer
    tolerance: float

    @cached_property
    def gap(self) -> Gap | None:
        return widest_gap(self.before.scores, self.after.scores)

    @property
    def extra_prompt_tokens(self) -> int:
        before, after = self.before.prompt_tokens, self.after.prompt_tokens
        return 0 if before is None or after is None else after - before

    @property
    def moved(self) -> bool:
        return self.gap is not None and self.gap.size > self.tolerance

    @property
    def reworded(self) -> bool:
        """Whether the texts differ, where there are no logprobs to go by."""
        return self.gap is None and self.before.text not in (None, self.after.text)

    @property
    def quoted(self) -> tuple[str, str]:
        """Both answers, for a finding's `expected` and `received`."""
        before, after = self.before.text, self.after.text
        if gap := self.gap:
            return shown(before, gap.token, gap.before), shown(after, gap.token, gap.after)
        return shown(before), shown(after)


Pair = TypeVar("Pair", bound=GreedyPair)


@dataclass(frozen=True)
class Mismatch(Generic[Pair]):
    """The pairs that differ in one way, and the one that shows it best."""

    kind: Literal["prompt_tokens", "logprobs", "text"]
    pairs: list[Pair]
    worst: Pair


def find_mismatch(pairs: Sequence[Pair]) -> Mismatch[Pair] | None:
    """The surest kind of difference among the pairs, or None if they all agree."""
    if resized := [pair for pair in pairs if pair.extra_prompt_tokens]:
        return Mismatch("prompt_tokens", resized, resized[0])
    if moved := [pair for pair in pairs if pair.moved]:
        return Mismatch("logprobs", moved, max(moved, key=lambda p: p.gap.size if p.gap else 0))
    if reworded := [pair for pair in pairs if pair.reworded]:
        return Mismatch("text", reworded, reworded[0])
    return None


def too_many_texts_differ(
    differing: Iterable[str], compared: int, precision: str | None, *, same_input: bool
) -> bool:
    """Whether so many prompts got another text that near-ties cannot explain it.

    `same_input`: one of them surely reached the model as the same tokens and pixels both times.
    """
    count = len(set(differing))
    if precision == "float32":
        return count >= (1 if same_input else 2)
    return count >= max(3, compared * 3 / 4)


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


def aligned(one: Exchange, other: Exchange) -> Iterator[tuple[TokenChoice, TokenChoice]]:
    """The tokens of both, up to and with the first that differ. Later ones have another context."""
    for a, b in zip(one.logprobs or (), other.logprobs or (), strict=False):
        yield a, b
        if a.token != b.token:
            return


def gap_between(one: Exchange, other: Exchange, tokens: int | None = None) -> Gap | None:
    """The widest gap in a logprob, over all tokens that have one context or the first `tokens`."""
    return widest_gap(scores(one)[:tokens], scores(other)[:tokens])


def nearly_chose(reply: Exchange, other: Exchange, tolerance: float) -> bool:
    """Whether, where the answers part, `reply` was within `tolerance` of going the other's way.

    It goes by text, so the other needs no logprobs, and may split its text into other tokens.
    """
    wanted = said(other)
    at, before = alike(said(reply), wanted), ""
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
