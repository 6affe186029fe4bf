"""A row, of a user's file or of MMMU, made into a question."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

from servegate._records.errors import UsageError
from servegate._records.request import Media
from servegate._system.text import shorten
from servegate._traffic.media.images import from_base64, load_media, sniff
from servegate._traffic.workloads.suites.question import Question

_MEDIA_COLUMN = re.compile(r"(?:image|video|audio|media)s?(?:_(?:path|file|url)s?)?_?(\d{0,4})")
_OPTION_COLUMN = re.compile(r"(?:(?:option|choice)_?)?([a-z])|(?:option|choice)s?_?(\d{1,2})")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# What databases and data frames export for a missing value.
_MISSING = ("", "null", "none", "nan", "na", "n/a", "#n/a", "-", "\\n")


def question_of(row: dict[str, Any], folder: Path | None) -> Question:
    """Raises UsageError with the cause. Media paths start at `folder`; None allows no paths."""
    for column in ("id", "question", "answer"):
        if column not in row:
            raise UsageError(f"there is no '{column}', only {shorten(', '.join(row)) or 'nothing'}")
        if row[column] is None or row[column] == [] or row[column] != row[column]:
            raise UsageError(f"'{column}' is empty")
    id, text = _text(row["id"], "id"), _text(row["question"], "question")
    if not (id and text):
        raise UsageError(f"'{'question' if id else 'id'}' is empty")
    options = _options(row)
    answers = _letter(row["answer"], options) if options else _accepted(row["answer"])
    question = Question(
        id=re.sub(r"^(\d+)\.0$", r"\1", id),
        text=text,
        options=options,
        answers=answers,
        media=dict(_media(row, folder)),
    )
    if missing := [name for name in question.mentioned if name not in question.media]:
        raise UsageError(f"the text mentions <{missing[0]}>, and the row has no such medium")
    return question


def names_an_option(row: dict[str, Any]) -> bool:
    """Whether the answer is the text of one of the row's options, as typed."""
    try:
        return row["answer"] in _options(row)
    except UsageError:
        # `question_of` reports it.
        return False


def _text(value: Any, column: str) -> str:
    if isinstance(value, list | dict | bytes):
        raise UsageError(f"'{column}' must be text or a number, not {shorten(repr(value), 60)}")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).replace("\r\n", "\n").replace("\u00a0", " ").encode(errors="replace").decode()
    return unicodedata.normalize("NFC", text).strip(" \t\n\u200b\ufeff")


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _MISSING
    return value is None or (isinstance(value, float) and math.isnan(value))


def _as_list(value: Any) -> list[Any] | None:
    """A list, or text that spells one in JSON, Python or NumPy's style. Nothing is evaluated."""
    if not isinstance(value, str):
        return value if isinstance(value, list) else None
    text = value.strip()
    if not text.startswith("["):
        return None
    # Without commas, Python would join the strings into one.
    if re.fullmatch(rf"\[{_QUOTED}(?:\s+{_QUOTED})+\]", text):
        text = f"[{', '.join(re.findall(_QUOTED, text))}]"
    straight = text.translate(str.maketrans("\u2018\u2019\u201c\u201d", "''\"\""))
    for parse, spelling in (
        (json.loads, text),
        (ast.literal_eval, text),
        (ast.literal_eval, straight),
    ):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = parse(spelling)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            continue
        return parsed if isinstance(parsed, list) else None
    return None


def _options(row: dict[str, Any]) -> tuple[str, ...]:
    value = row.get("options")
    if _is_missing(value):
        value = _option_columns(row)
    elif isinstance(value, dict):
        value = _option_columns(value) or value
    listed = _as_list(value)
    if listed is None and isinstance(value, str) and not value.lstrip().startswith("["):
        listed = next((value.split(mark) for mark in "\n|;" if mark in value.strip()), None)
    if listed is None:
        raise UsageError(
            f"cannot tell the options apart in {shorten(repr(value), 80)}: "
            'write ["one", "two"] or one|two'
        )
    options = ["" if option is None else _text(option, "options") for option in listed]
    while options and not options[-1]:
        options.pop()
    if "" in options:
        raise UsageError(f"option {options.index('') + 1} is empty, and a later one is not")
    if len(options) == 1 or len(options) > len(LETTERS):
        raise UsageError(f"a question takes 2 to 26 options, or none; this has {len(options)}")
    # The prompt adds the letters, so options that come with theirs lose them.
    labels = [re.match(rf"\(?{LETTERS[n]}[.):] +", option) for n, option in enumerate(options)]
    return tuple(o.partition(" ")[2].strip() if all(labels) else o for o in options)


def _option_columns(row: dict[str, Any]) -> list[Any]:
    """Options in columns of their own: A, B, or option_a, or option_1."""
    matches = filter(None, map(_OPTION_COLUMN.fullmatch, row))
    places = {ord(m[1]) - ord("a") + 1 if m[1] else int(m[2]): row[m[0]] for m in matches}
    options: list[Any] = []
    while (place := len(options) + (0 not in places)) in places:
        options.append(places[place])
    return options if len(options) > 1 else []


def _letter(value: Any, options: tuple[str, ...]) -> tuple[str, ...]:
    answer = _text(value[0] if isinstance(value, list) and len(value) == 1 else value, "answer")
    letters = list(LETTERS[: len(options)])
    if answer in letters:
        return (answer,)
    pairs = list(zip(letters, options, strict=True))
    same = [k for k, option in pairs if option == answer] or [
        k for k, option in pairs if option.casefold() == answer.casefold()
    ]
    if len(same) == 1:
        return (same[0],)
    for letter, option in pairs:
        if re.fullmatch(rf"\(?{letter}(?:[.):]\s*(?:{re.escape(option)})?)?", answer, re.I):
            return (letter,)
    advice = " (a position could count from 0 or from 1)" if answer.isdigit() else ""
    raise UsageError(
        f"the answer '{shorten(answer, 60)}' is neither a letter from A to {letters[-1]} "
        f"nor the text of exactly one option{advice}"
    )


def _accepted(value: Any) -> tuple[str, ...]:
    listed = _as_list(value)
    # In text, "[1, 2]" is more likely an interval or a vector than two accepted answers.
    if not listed or (isinstance(value, str) and not all(isinstance(a, str) for a in listed)):
        listed = [value]
    answers = tuple(_plain_number(_text(answer, "answer")) for answer in listed)
    if not all(answers):
        raise UsageError("'answer' is empty")
    return answers


def _plain_number(text: str) -> str:
    """One spelling for 1,200 and 1200.00, so that saving a file does not change its fingerprint."""
    if not re.fullmatch(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?", text):
        return text
    return (text.rstrip("0").rstrip(".") if "." in text else text).replace(",", "")


def _media(row: dict[str, Any], folder: Path | None) -> Iterator[tuple[str, Media]]:
    """Each medium with its name. A numbered column keeps its number; the others count from 1."""
    matches = filter(None, map(_MEDIA_COLUMN.fullmatch, row))
    taken: set[str] = set()
    for match in sorted(matches, key=lambda match: (int(match[1] or 0), match[0])):
        value, number = row[match[0]], int(match[1] or 1)
        listed = _as_list(value)
        if listed is None:
            listed = re.split(r"[|\n]", value) if isinstance(value, str) else [value]
        for medium in (_medium(v, match[0], folder) for v in listed if not _is_missing(v)):
            while (name := f"{medium.kind} {number}") in taken:
                number += 1
            taken.add(name)
            yield name, medium


def _medium(value: Any, column: str, folder: Path | None) -> Media:
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, bytes):
        return sniff(value, f"'{column}'")
    if not isinstance(value, str) or folder is None:
        raise UsageError(f"'{column}' must be a path, a data URL or bytes")
    text = value.strip()
    if re.match(r"(?i)https?://", text):
        raise UsageError(f"'{column}' is a web address: download it, and give the file's path")
    if encoded := re.fullmatch(r"data:[^,]*;base64,(.*)|([A-Za-z0-9+/]{64,}=*)", text):
        return from_base64(encoded[1] or encoded[2] or "", f"'{column}'")
    if "\0" in text:
        raise UsageError(f"'{column}' is not a path")
    return load_media(folder / text.replace("\\", "/"))
