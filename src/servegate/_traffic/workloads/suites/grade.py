"""Whether a reply answers its question."""

import math
import re

from servegate._system.text import shorten
from servegate._traffic.workloads.suites.extract import extract_choice
from servegate._traffic.workloads.suites.question import Question
from servegate._traffic.workloads.suites.reply import (
    DECLARATION,
    REFUSAL,
    line_after,
    plain,
    sentences,
    words,
)

# Raise this whenever a reply may be graded differently, so that old baselines become stale.
VERSION = 1
_NUMBER = re.compile(
    r"(?:(?<![\w)])(-))?(?<![\d.^])((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)"
    r"(?:[eE]([-+]?\d{1,3})\b| ?(?:x|\u00d7|\\times) ?10\^\{?([-+]?\d{1,3})|/(\d+))?"
)
_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


def grade(question: Question, reply: str) -> tuple[str | None, bool]:
    """The answer that the reply gives (None if it gives none), and whether it is right."""
    if question.options:
        letter = extract_choice(reply, question.options)
        return letter, letter in question.answers
    keys = [plain(answer) for answer in question.answers]
    numeric = all(_NUMBER.fullmatch(key.removesuffix("%")) for key in keys)
    answer = _final_answer(plain(reply), numeric)
    if not answer:
        return None, False
    return shorten(answer, 80), any(_matches(key, answer) for key in keys)


def _final_answer(text: str, numeric: bool) -> str | None:
    """Only the conclusion counts: working that passes through the right value earns nothing."""
    declared = [line for match in DECLARATION.finditer(text) if (line := line_after(text, match))]
    if not declared and REFUSAL.search(text):
        return None
    if not numeric:
        return declared[-1] if declared else text
    candidates = [sentences(line)[0] for line in declared] or sentences(text)
    return next((said for said in reversed(candidates) if _numbers(said)), None)


def _matches(key: str, answer: str) -> bool:
    if _NUMBER.fullmatch(key.removesuffix("%")):
        if re.search(r"\d or -?\d", answer):
            return False
        result = _numbers(answer.rpartition("=")[2]) or _numbers(answer)
        return any(_same(wanted, value) for wanted in _numbers(key) for value in result)
    if re.fullmatch("[A-Z]", key):
        # Case-blind, the article in any sentence would match the key "A".
        return answer.strip(". ").upper() == key or bool(re.search(rf"(?<!^)\b{key}\b", answer))
    return words(key) in words(answer) if words(key).strip() else key in answer


def _same(wanted: float, value: float) -> bool:
    if wanted and not round(wanted, 2):
        # Two places would make every tiny number equal, and equal to 0.
        return math.isclose(wanted, value, rel_tol=0.01)
    return round(wanted, 2) == round(value, 2)


def _numbers(text: str) -> list[float]:
    values = [
        float(f"{sign}{digits.replace(',', '')}e{power or times or 0}")
        / (float(over or 1) or math.nan)
        for sign, digits, power, times, over in _NUMBER.findall(text)
    ]
    return values or [float(_SPELLED.index(w)) for w in words(text).split() if w in _SPELLED]
