"""Text made safe to show, and figures made short."""

import re

from servegate._system.secrets import redact

NOT_MEASURED = "not measured"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, direction overrides, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# CI runners obey `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere.
_CI_COMMAND = re.compile(r"^(\s*:)(?=:)|(#)(?=#\w*\[)", re.MULTILINE)


def printable(text: str) -> str:
    """Hide secrets, drop colours and spell out other control characters. Newlines and tabs stay."""
    plain = redact(_COLOUR.sub("", text))
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], plain)


def for_terminal(text: str) -> str:
    """`printable`, and no line can be taken for a command by a CI runner."""
    return _CI_COMMAND.sub(lambda match: match[0] + " ", printable(text))


def shorten(text: str, limit: int = 200) -> str:
    """One line of at most `limit` characters. Secrets go first, so that a cut leaves no part."""
    line = " ".join(redact(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters, from both ends: a log's cause may be at either."""
    # Secrets go first, so that a cut leaves no part of one.
    text = redact(text)
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"


def number(value: float | None, unit: str = "") -> str:
    """Three digits, or the whole number. What was not measured never shows as 0."""
    if value is None:
        return NOT_MEASURED
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}") + unit
