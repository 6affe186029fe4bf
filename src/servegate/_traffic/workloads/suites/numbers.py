"""Answers in a table that a spreadsheet wrote as numbers of its locale.

The same characters can be an address, a pair or a list. So an answer is rewritten only where its
own form or the rest of the file shows it to be a number. Otherwise it stays, or is refused.
"""

import re
from collections.abc import Iterable

from servegate._records.errors import UsageError

_GROUPED = re.compile(r"-?[1-9]\d{0,2}([., '\u2019\u00a0\u202f])\d{3}(?:\1\d{3})*")
_FRACTION = re.compile(
    r"-?(?:\d+|[1-9]\d{0,2}(?P<group>[., '\u2019\u00a0\u202f])\d{3}(?:(?P=group)\d{3})*)"
    r"(?!(?P=group))(?P<mark>[.,])\d+%?"
)
# Thousands in one locale, and a fraction in another.
_EITHER = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-4]\d|25[0-5]|\d\d?)(?:\.|$)){4}")
# A fraction or a list of two numbers.
_PAIR = re.compile(r"-?\d+,[1-9]\d*")


class Locale:
    """How one file writes numbers, as far as its separator and its answers show."""

    def __init__(self, answers: Iterable[str], separator: str) -> None:
        found = [_FRACTION.fullmatch(a) for a in answers if not _GROUPED.fullmatch(a)]
        fractions = [match for match in found if match]
        self._marks = {match["mark"] for match in fractions}
        self._semicolons = separator == ";"
        proven = any(m["mark"] == "," and not _PAIR.fullmatch(m[0]) for m in fractions)
        self._decimal_comma = "." not in self._marks and (proven or self._semicolons)

    def plain(self, answer: str) -> str:
        """The answer, as a plain number if it is one. Raises UsageError if it may be either."""
        if bracketed := re.fullmatch(r"\((\d[\d.,]*[.,]\d+)\)", answer):
            return self._bracketed(answer, bracketed[1])
        if re.fullmatch(r"\d[\d.,]*-", answer):
            number = self._number(answer[:-1])
            return f"-{number}" if re.fullmatch(r"\d+(\.\d+)?", number) else answer
        return self._number(answer)

    def _bracketed(self, answer: str, inside: str) -> str:
        """Accounts write a negative amount in brackets, with two decimals."""
        is_pair = _PAIR.fullmatch(inside) and not _GROUPED.fullmatch(inside)
        if is_pair and not self._decimal_comma:
            return answer
        if not (_FRACTION.fullmatch(inside) or _GROUPED.fullmatch(inside)):
            return answer
        if re.search(r"[.,]\d\d$", inside):
            return "-" + self._number(inside)
        raise _unclear(answer, "a negative number", "it with a minus sign")

    def _number(self, cell: str) -> str:
        if either := _EITHER.fullmatch(cell):
            return self._thousands_or_fraction(cell, either[1])
        if _ADDRESS.fullmatch(cell):
            return cell
        if grouped := _GROUPED.fullmatch(cell):
            whole = re.sub(r"[^-\d]", "", cell)
            is_even = re.match(r"-?\d{3}", cell) and not self._marks
            if grouped[1] in ". " and (is_even or not self._decimal_comma):
                raise _unclear(cell, "one number", whole)
            return whole
        if fraction := _FRACTION.fullmatch(cell):
            whole = re.sub(r"[^-\d]", "", cell[: fraction.start("mark")])
            number = f"{whole}.{cell[fraction.end('mark') :]}"
            if _PAIR.fullmatch(cell) and not self._decimal_comma:
                raise _unclear(cell, "one number", number)
            return number
        return cell

    def _thousands_or_fraction(self, cell: str, mark: str) -> str:
        whole, fraction = cell.replace(mark, ""), cell.replace(",", ".")
        if len(self._marks) == 1:
            return fraction if mark in self._marks else whole
        # Semicolons hint at decimal commas, but a spreadsheet drops a fraction's last zeros.
        if self._semicolons and (mark == ".") == cell.endswith("0"):
            raise UsageError(
                f"the answer '{cell}' may be {whole} or {fraction}; write {whole} or {fraction}0"
            )
        return fraction if mark == "." else whole


def _unclear(answer: str, reading: str, plainly: str) -> UsageError:
    return UsageError(
        f"the answer '{answer}' may be {reading}, or text; "
        f"write {plainly}, or ['{answer}'] to keep it as typed"
    )
