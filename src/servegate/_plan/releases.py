"""Release names and release tables."""

import re
from pathlib import Path

from servegate._engines.table import ENGINES
from servegate._plan.pins import pinned_releases
from servegate._plan.servers import Release
from servegate._records.errors import UsageError
from servegate._system.files import read_list, read_text

_VERSION = re.compile(r"latest|nightly|[vVb]?\d[\w.+-]*")
_TAG = re.compile(r"\w[\w.+-]{0,127}", re.ASCII)
_TABLE_LINE = re.compile(r"(\S+)(?:\s+fails\s+([^:]+):\s*(\S.*))?")


def is_release(text: str) -> bool:
    """Whether a lone value of `releases` is a release, rather than the path of a table."""
    return bool(_VERSION.fullmatch(text)) and not text.endswith(".txt")


def normalise(release: str) -> str:
    """`v0.27.1` and `0.27.1` are one release."""
    if not _TAG.fullmatch(release):
        raise UsageError(f"'{release}' is not a release; write it like 0.27.1, v0.27.1 or latest")
    return "latest" if release.lower() == "latest" else re.sub(r"^[vV](?=\d)", "", release)


def read_release_table(path: Path, engine: str | None = None) -> list[Release]:
    """The releases in a table, or those of `engine` that a deployment's own file pins."""
    lines = read_list(path, "release table")
    try:
        return _table(path, lines)
    except UsageError as error:
        if not lines or is_release(lines[0][1].split()[0]):
            raise
        text = read_text(path, "release table")
        engines = [engine] if engine else ENGINES
        pins = {name: found for name in engines if (found := pinned_releases(text, name))}
        if len(pins) > 1:
            raise UsageError(f"{path} pins {' and '.join(pins)}: name the `engine`") from None
        if pins:
            return [Release(release=release) for release in pins.popitem()[1]]
        raise UsageError(
            f"{path} pins no release of {engine or 'an engine'}, as IMAGE:v1.2.3 or "
            f"PACKAGE==1.2.3 would, and is no table either: {error}"
        ) from None


def _table(path: Path, lines: list[tuple[int, str]]) -> list[Release]:
    """One release a line, optionally followed by `fails CASE, CASE: reason`."""
    releases = []
    for number, line in lines:
        try:
            if not (match := _TABLE_LINE.fullmatch(line)):
                raise UsageError(f"expected RELEASE or 'RELEASE fails CASE: reason', got '{line}'")
            release, cases, reason = match.groups()
            known = {case.strip(): reason for case in cases.split(",")} if cases else {}
            releases.append(Release(release=normalise(release), known_failures=known))
        except UsageError as error:
            raise UsageError(f"{path}:{number}: {error}") from None
    if not releases:
        raise UsageError(f"the release table {path} lists no release")
    return releases
