"""A trace in the CSV form of Azure's public data sets: each request's time and two lengths."""

import csv
import io
from array import array
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from servegate._records.errors import UsageError
from servegate._system.files import read_text
from servegate._system.text import shorten

_LARGEST_FILE = 256 << 20
_MOST_TOKENS = 10_000_000


class TraceRows(Struct, frozen=True):
    """`seconds` count from the first row. A row that is out of order is due with the one before."""

    seconds: "array[float]"
    input_tokens: "array[int]"
    output_tokens: "array[int]"

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def times_digest(self) -> str:
        return sha256(self.seconds).hexdigest()[:16]

    @property
    def lengths_digest(self) -> str:
        return sha256(self.input_tokens + self.output_tokens).hexdigest()[:16]


def read_trace(path: Path) -> TraceRows:
    """Raises UsageError for the first bad row. The first may be a header."""
    rows = TraceRows(array("d"), array("q"), array("q"))
    reader = csv.reader(io.StringIO(read_text(path, "trace", limit=_LARGEST_FILE)))
    first = None
    try:
        for count, cells in enumerate(cells for cells in reader if "".join(cells).strip()):
            if count == 0 and not any(map(str.isdigit, "".join(cells))):
                continue
            moment, prompt, output = _row(cells)
            first = first or moment
            rows.seconds.append(max([(moment - first).total_seconds(), *rows.seconds[-1:]]))
            rows.input_tokens.append(prompt)
            rows.output_tokens.append(output)
    except (ValueError, csv.Error) as error:
        raise UsageError(
            f"{path}:{reader.line_num}: {shorten(str(error), 120)}. A row has a time such as "
            "2024-05-10 00:00:00.25, the prompt's tokens and the answer's, with commas between"
        ) from None
    if not rows:
        raise UsageError(f"the trace {path} has no row")
    return rows


def _row(cells: list[str]) -> tuple[datetime, int, int]:
    if len(cells) < 3:
        raise ValueError("the row has fewer than three cells")
    moment = datetime.fromisoformat(cells[0].strip())
    prompt, output = int(cells[1]), int(cells[2])
    if not 0 <= min(prompt, output) <= max(prompt, output) <= _MOST_TOKENS:
        raise ValueError(f"a length must be from 0 to {_MOST_TOKENS:,}")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC), prompt, output
