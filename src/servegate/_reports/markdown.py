"""Outside text in Markdown: it is no markup, mentions nobody and links nowhere."""

import html
import re

from servegate._system.text import for_terminal, shorten

# An underscore inside a word cannot start emphasis, and names such as `ttft_ms` are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub turns these into mentions, links and emoji even when they are escaped.
_LIVE = re.compile(r"@|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)|\bGH-(?=\d)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([#+.)-])(?=[\s#-]|$)")


def escaped(text: str, limit: int = 500) -> str:
    """One line that Markdown, HTML and GitHub all leave as it is."""
    line = html.escape(shorten(for_terminal(text), limit), quote=False)
    line = _LIVE.sub(lambda match: match[0] + "&#8203;", _MARKUP.sub(r"\\\g<0>", line))
    return _BLOCK_START.sub(r"\1\\\2", line)


def code(text: str) -> str:
    """One line of code, to be copied as it is."""
    line = for_terminal(text).replace("\n", "\\n")
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def fenced(text: str, language: str = "") -> list[str]:
    body = for_terminal(text)
    return [_ticks(body, 3) + language, *body.split("\n"), _ticks(body, 3)]


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
