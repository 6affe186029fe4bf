"""The changed lines that never ran, as commands that GitHub Actions shows on a pull request."""

from collections.abc import Iterator
from urllib.parse import quote

from servegate._records.diff import ChangeResult


def annotations(change: ChangeResult) -> Iterator[str]:
    for path, lines in change.files.items():
        # These would end the property, or the command.
        file = "".join(quote(c) if c in "%\r\n:," else c for c in path)
        for ends in (part.split("-") for part in filter(None, lines.missed.split(","))):
            where = f"file={file},line={ends[0]},endLine={ends[-1]},title=Never ran"
            yield f"::notice {where}::No request of servegate ran these changed lines."
