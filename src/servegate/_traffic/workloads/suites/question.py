"""A suite's question, the prompt that asks it, and which questions a sample takes."""

import hashlib
import re
from collections.abc import Iterable
from string import ascii_uppercase as LETTERS

from msgspec import Struct

from servegate._plan.cases import Suite
from servegate._records.request import Media

PLACEHOLDER = re.compile(r"<(image|video|audio)[ _]?(\d{1,4})>")
_INSTRUCTIONS = {
    ("direct", True): "Answer with the letter.",
    ("direct", False): "Give a very brief answer.",
    ("step_by_step", True): "Think step by step, then end with a line `Answer: LETTER`.",
    ("step_by_step", False): "Think step by step, then end with a line `Answer: YOUR ANSWER`.",
}


class Question(Struct, frozen=True, kw_only=True):
    """`answers` holds one letter, or everything that an open question accepts."""

    id: str
    text: str
    options: tuple[str, ...] = ()
    answers: tuple[str, ...]
    # By the name that a placeholder uses, such as "image 1".
    media: dict[str, Media] = {}

    @property
    def expected(self) -> str:
        return " | ".join(self.answers)

    @property
    def mentioned(self) -> list[str]:
        """The names in the placeholders of the text and the options."""
        found = PLACEHOLDER.findall("\n".join((self.text, *self.options)))
        return [f"{kind} {int(number)}" for kind, number in found]


def prompt_parts(question: Question, style: str) -> tuple[str | Media, ...]:
    """Each medium goes where it is first mentioned, or first of all if it never is."""
    lines = [question.text]
    if question.options:
        choices = (f"{LETTERS[n]}. {option}" for n, option in enumerate(question.options))
        lines = [f"Question: {question.text}", "Choices:", *choices]
    text = "\n".join([*lines, _INSTRUCTIONS[style, bool(question.options)]])

    mentioned = question.mentioned
    parts: list[str | Media] = [m for name, m in question.media.items() if name not in mentioned]
    pending, placed = "", set()
    for between, name in zip(PLACEHOLDER.split(text)[::3], [*mentioned, ""], strict=True):
        pending += between
        if name in placed:
            pending += name
        elif name:
            # A medium that is mentioned again needs a label for the later mention to refer to.
            parts += [pending + (f"{name}: " if mentioned.count(name) > 1 else "")]
            parts += [question.media[name]]
            pending = ""
            placed.add(name)
    return tuple(part for part in (*parts, pending) if part)


def choose(ids: Iterable[str], count: int, spec: Suite) -> list[str]:
    """`count` ids, whatever order they come in. A larger sample holds the smaller one."""
    if spec.selection == "first":
        return sorted(ids)[:count]
    # A hash, because the algorithms of `random` may change between Python releases.
    return sorted(ids, key=lambda id: hashlib.sha256(f"{spec.seed}:{id}".encode()).digest())[:count]
