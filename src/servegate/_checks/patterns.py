"""Searching a server's text with a regular expression that a plan or a request gave."""

from typing import TYPE_CHECKING

from servegate._checks.outcomes import Unjudged
from servegate._system.text import shorten

if TYPE_CHECKING:
    from regex import Match

# CPU time for one search or one schema, and more for each character, since a log may be long.
LIMIT_S = 2.0
_PER_CHARACTER_S = 1e-6
# A pattern that ran out of time is not tried again, or each reply would take that long.
_too_slow: set[str] = set()


def search(pattern: str, text: str, *, by_line: bool = False) -> "Match[str] | None":
    """As `re.search`, which can backtrack for years. Raises `Unjudged` if the time runs out."""
    import regex

    if pattern not in _too_slow:
        limit = LIMIT_S + _PER_CHARACTER_S * len(text)
        try:
            return regex.search(pattern, text, regex.MULTILINE if by_line else 0, timeout=limit)
        except TimeoutError:
            _too_slow.add(pattern)
    raise Unjudged(
        f"the pattern '{shorten(pattern, 120)}' takes too long to match: "
        "write it so that a text can match in only one way"
    )
