"""What a server made of one fixed prompt, in the form that results and baselines keep."""

import re
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct

# For each generated token: its logprob and then those of its rivals, by the `repr` of their text.
Scores = list[dict[str, float]]

_ENTRY = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*") (-?\d{1,9}\.\d+)"""
_LINE = re.compile(rf"({_ENTRY}(, {_ENTRY})*)?")
ALONE, IN_A_BATCH, FROM_THE_CACHE = "alone", "in a batch", "after a cache hit"


class Snapshot(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A greedy answer to a prompt that never changes."""

    # A digest of what was asked. Snapshots of different requests are never compared.
    request: str
    sent: str = ALONE
    # The kind of media in the prompt, if it has any.
    media: str | None = None
    prompt_tokens: int | None = None
    # None in a baseline whose runs gave different texts.
    text: str | None = None
    # A line for each token, such as `' Paris' -0.01234, ' the' -4.56789`.
    logprobs: list[str] = []
    # In a baseline: the largest difference in a logprob between its runs.
    noise: Annotated[float, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        for line in self.logprobs:
            if not _LINE.fullmatch(line):
                raise ValueError(f"expected tokens in quotes, each with its logprob: {line[:80]}")

    @property
    def scores(self) -> Scores:
        rows = (re.findall(_ENTRY, line) for line in self.logprobs)
        return [{token: float(logprob) for token, logprob in row} for row in rows]


def as_line(row: Mapping[str, float]) -> str:
    """One token's entry in `Snapshot.logprobs`."""
    return ", ".join(f"{token} {max(-9999, min(9999, value)):.5f}" for token, value in row.items())
