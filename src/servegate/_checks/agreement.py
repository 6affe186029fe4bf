"""Judges two answers to one prompt that must be the same, up to rounding."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from servegate._checks.outcomes import Untestable, Wrong
from servegate._compare.figures import some
from servegate._compare.gaps import Gap, sensitivity, shown, tolerance_of, widest_gap
from servegate._compare.greedy import (
    GreedyAnswer,
    GreedyPair,
    find_mismatch,
    scores,
    too_many_texts_differ,
)
from servegate._records.exchange import Exchange
from servegate._records.request import Request

_NO_LOGPROBS = "the texts are equal; there are no logprobs, so only a fault that changes one shows"


class FixedAnswer(Struct, frozen=True):
    """A fixed prompt under its name, and the reply."""

    name: str
    request: Request
    reply: Exchange

    @property
    def text(self) -> str:
        return self.reply.reasoning + self.reply.text


class AnswerPair(Struct, frozen=True):
    """`other` came about in another way. It starts at the plain answer's token `skipped`."""

    plain: FixedAnswer
    other: FixedAnswer
    skipped: int = 0

    @property
    def gap(self) -> Gap | None:
        return widest_gap(scores(self.plain.reply)[self.skipped :], scores(self.other.reply))

    @property
    def same_prompt(self) -> bool:
        return self.plain.request.messages == self.other.request.messages


@dataclass(frozen=True)
class _Compared(GreedyPair):
    answers: AnswerPair


def _compared(pair: AnswerPair, tolerance: float) -> _Compared:
    """As much of the pair as must be equal."""
    plain, other = pair.plain, pair.other
    # A budget may cut the shorter answer inside a character.
    texts = [side.text.strip().rstrip("\ufffd") for side in (plain, other)]
    if plain.request.max_tokens != other.request.max_tokens:
        texts = [text[: min(map(len, texts))] for text in texts]
    before = GreedyAnswer(
        None if pair.skipped else texts[0],
        plain.reply.prompt_tokens if pair.same_prompt and not pair.skipped else None,
        scores(plain.reply)[pair.skipped :],
    )
    after = GreedyAnswer(texts[1], other.reply.prompt_tokens, scores(other.reply))
    return _Compared(plain.name, before, after, tolerance, pair)


def expect_agreement(pairs: Sequence[AnswerPair], situation: str, precision: str | None) -> str:
    """How closely the pairs agree, in words. Raises an outcome if they do not."""
    compared = [_compared(pair, tolerance_of(precision)) for pair in pairs]
    mismatch = find_mismatch(compared)
    if mismatch is None:
        if not (sizes := [one.gap.size for one in compared if one.gap]):
            return _NO_LOGPROBS
        return f"logprobs differ by at most {max(sizes):.2g}, and {sensitivity(precision)}"
    worst, names = mismatch.worst, list(dict.fromkeys(one.name for one in mismatch.pairs))
    plain, other = worst.answers.plain, worst.answers.other
    if mismatch.kind == "prompt_tokens":
        raise Wrong(
            "prompt_tokens",
            f"the prompt '{plain.name}' has another length {situation}",
            other.reply,
            expected=f"{plain.reply.prompt_tokens} tokens",
            received=f"{other.reply.prompt_tokens} tokens",
            faulty={"prompt_tokens": plain.reply.prompt_tokens},
        )
    if gap := worst.gap:
        at = worst.answers.skipped + gap.at
        message = f"a logprob moves by {gap.size:.2g} {situation}, where {worst.tolerance:g} is "
        message += f"allowed: at token {at + 1} of the answer to '{plain.name}'"
        if length := plain.reply.prompt_tokens:
            message += f", position {length + at:,}"
        if right := {one.name for one in compared if one.gap} - set(names):
            message += f". It does not on {some(sorted(right))}"
        raise Wrong(
            "logprobs",
            message,
            other.reply,
            expected=shown(plain.text, gap.token, gap.before),
            received=shown(other.text, gap.token, gap.after),
            faulty={"logprobs": None},
        )
    message = f"the greedy text changes {situation}, on {some(names)}"
    same = any(one.answers.same_prompt for one in mismatch.pairs)
    if too_many_texts_differ(names, len(pairs), precision, same_input=same):
        raise Wrong("text", message, other.reply, expected=shown(plain.text))
    message += f": {shown(plain.text)} became {shown(other.text)}"
    raise Untestable(f"{message}. With no logprobs, that may be a near-tie", other.reply)
