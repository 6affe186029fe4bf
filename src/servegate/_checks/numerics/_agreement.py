"""Judges two answers to one prompt that must be the same, up to rounding."""

from collections.abc import Sequence

from msgspec import Struct

from servegate._checks.logprobs import scores
from servegate._checks.numerics._asking import Answer
from servegate._checks.outcomes import Untestable, Wrong
from servegate._compare.figures import some
from servegate._compare.gaps import (
    Gap,
    sensitivity,
    shown,
    texts_condemn,
    tolerance_of,
    widest_gap,
)


class Twice(Struct, frozen=True):
    """`other` came about in another way. It starts at the plain answer's token `skipped`."""

    plain: Answer
    other: Answer
    skipped: int = 0

    @property
    def gap(self) -> Gap | None:
        return widest_gap(scores(self.plain.reply)[self.skipped :], scores(self.other.reply))

    @property
    def reworded(self) -> bool:
        """Whether the texts differ, where there are no logprobs to go by."""
        # A budget may cut the shorter answer inside a character.
        one, other = (side.text.strip().rstrip("\ufffd") for side in (self.plain, self.other))
        if self.gap or self.skipped:
            return False
        if self.plain.request.max_tokens == self.other.request.max_tokens:
            return one != other
        return not (one.startswith(other) or other.startswith(one))


def agreement(pairs: Sequence[Twice], situation: str, precision: str | None) -> str:
    """How closely the pairs agree, in words. Raises an outcome if they do not."""
    for pair in pairs:
        counts = pair.plain.reply.prompt_tokens, pair.other.reply.prompt_tokens
        same_prompt = pair.plain.request.messages == pair.other.request.messages
        if same_prompt and not pair.skipped and None not in counts and counts[0] != counts[1]:
            raise Wrong(
                "prompt_tokens",
                f"the prompt '{pair.plain.name}' has another length {situation}",
                pair.other.reply,
                expected=f"{counts[0]} tokens",
                received=f"{counts[1]} tokens",
                faulty={"prompt_tokens": counts[0]},
            )
    tolerance = tolerance_of(precision)
    gaps = [(gap, pair) for pair in pairs if (gap := pair.gap)]
    if moved := [(gap, pair) for gap, pair in gaps if gap.size > tolerance]:
        gap, pair = max(moved, key=lambda found: found[0].size)
        at = pair.skipped + gap.at
        message = f"a logprob moves by {gap.size:.2g} {situation}, where {tolerance:g} is allowed: "
        message += f"at token {at + 1} of the answer to '{pair.plain.name}'"
        if length := pair.plain.reply.prompt_tokens:
            message += f", position {length + at:,}"
        if right := {p.plain.name for _, p in gaps} - {p.plain.name for _, p in moved}:
            message += f". It does not on {some(sorted(right))}"
        raise Wrong(
            "logprobs",
            message,
            pair.other.reply,
            expected=shown(pair.plain.text, gap.token, gap.before),
            received=shown(pair.other.text, gap.token, gap.after),
            faulty={"logprobs": None},
        )
    if reworded := [pair for pair in pairs if pair.reworded]:
        names, first = list(dict.fromkeys(pair.plain.name for pair in reworded)), reworded[0]
        message = f"the greedy text changes {situation}, on {some(names)}"
        same = any(one.plain.request.messages == one.other.request.messages for one in reworded)
        if texts_condemn(names, len(pairs), precision, same_input=same):
            raise Wrong("text", message, first.other.reply, expected=shown(first.plain.text))
        texts = f"{shown(first.plain.text)} became {shown(first.other.text)}"
        message += f": {texts}. With no logprobs, that may be a near-tie"
        raise Untestable(message, first.other.reply)
    if not gaps:
        return "the texts are equal; there are no logprobs, so only a fault that changes one shows"
    widest = max(gap.size for gap, _ in gaps)
    return f"logprobs differ by at most {widest:.2g}, and {sensitivity(precision)}"
