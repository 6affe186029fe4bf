"""The rows of a user's JSON Lines, CSV or Parquet file, however it was saved."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from servegate._records.errors import UsageError
from servegate._system.files import read_bytes, read_text
from servegate._system.text import shorten
from servegate._traffic.workloads.hub import require_extra
from servegate._traffic.workloads.records import json_records
from servegate._traffic.workloads.suites.columns import names_an_option
from servegate._traffic.workloads.suites.numbers import Locale

# Where it is, such as "line 4", and its values by column.
Row = tuple[str, dict[str, Any]]
_LIMIT = 2 << 30
_ALIASES = {"choices": "options", "correct_answer": "answer", "answers": "answer"}


def read_rows(path: Path) -> list[Row]:
    """The format is told by content, since a file's name may say anything."""
    data = read_bytes(path, "suite", limit=_LIMIT)
    if data.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        return list(_parquet(path, data))
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise UsageError(f"the suite {path} is a workbook or an archive: save it as CSV")
    text = read_text(path, "suite").lstrip("\ufeff")
    is_json = re.match(r"\s*\[?\s*\{", text) or path.suffix.lower() in (".jsonl", ".json")
    if is_json:
        return list(_json(path, text))
    # A cell may hold a whole image.
    csv.field_size_limit(_LIMIT - 1)
    lines = io.StringIO(text).readlines()
    start, separator, header = _header(path, lines)
    return _plain_numbers(path, list(_table(path, lines, start, separator, header)), separator)


def _column(name: str) -> str:
    """`Image 1`, `image-1` and ` IMAGE_1` are one column."""
    key = re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
    return _ALIASES.get(key, key)


def _named(cells: Iterable[tuple[str, Any]], where: str = "") -> dict[str, Any]:
    """The cells by column. `where` opens an error."""
    row: dict[str, Any] = {}
    for name, value in cells:
        if (column := _column(name)) and row.setdefault(column, value) not in (value,):
            raise UsageError(f"{where}two columns are named '{column}', and they differ")
    return row


def _parquet(path: Path, data: bytes) -> Iterator[Row]:
    require_extra(f"the suite {path}", "pyarrow")
    import pyarrow.parquet

    try:
        records = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).read().to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UsageError(f"the suite {path} is not Parquet: {shorten(str(error))}") from None
    for number, record in enumerate(records, start=1):
        if any(value not in (None, "") for value in record.values()):
            yield f"row {number}", _named(record.items(), f"{path}, row {number}: ")


def _json(path: Path, text: str) -> Iterator[Row]:
    for line, record in json_records([text], f"{path}, line ", _named):
        if not isinstance(record, dict):
            raise UsageError(f"{path}, line {line}: expected an object with question and answer")
        yield f"line {line}", record


def _records(
    path: Path, lines: list[str], start: int, separator: str, header: list[str]
) -> Iterator[tuple[str, list[str]]]:
    """The cells of each record after the header, with the line that it starts on.

    The csv module drops a misplaced quote, or lets it swallow the lines that follow. Between tabs,
    where many writers quote nothing, such a line is taken as typed. Elsewhere it is refused.
    """
    mark = re.escape(separator)
    cell = rf'(?: *"(?:[^"]++|"")*+" *|(?! *")[^{mark}\n]*+)'
    well_formed = re.compile(rf"{cell}(?:{mark}{cell})*+\n?")
    quotes_all = '"' in lines[start - 1]
    tabs_in_a_row = max(header.index("question"), header.index("answer"))
    while start < len(lines):
        rest = (lines[number] for number in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
        cells = next(reader)
        spanned, where = lines[start : start + reader.line_num], f"line {start + 1}"
        text = "".join(spanned)
        is_sound = '"' not in text or well_formed.fullmatch(text)
        if separator != "\t":
            if not is_sound:
                fault = "never closed" if text.count('"') % 2 else "closed before its cell ends"
                raise UsageError(
                    f"{path}, {where}: a quote is opened and {fault}; "
                    "put quotes around the whole cell, and double those inside it"
                )
        elif not is_sound or not (quotes_all or _needs_its_quotes(text, cells)):
            cells, spanned = spanned[0].split("\t"), spanned[:1]
        elif spanned[1:] and min(s.count("\t") for s in (spanned[0], spanned[-1])) >= tabs_in_a_row:
            raise UsageError(
                f"{path}, {where}: a quote makes one cell of what may be {len(spanned)} rows; "
                "save the file as CSV or JSON Lines"
            )
        yield where, cells
        start += len(spanned)


def _needs_its_quotes(text: str, cells: list[str]) -> bool:
    """Whether a writer of tab-separated values could have added the quotes in `text`."""
    quoted = [cell for cell in cells if f'"{cell}"' in text or '"' in cell]
    return not quoted or any(re.search(r'[\t\n",;]|^\W*\w?$|^[-\d.]+$', cell) for cell in quoted)


def _table(
    path: Path, lines: list[str], start: int, separator: str, header: list[str]
) -> Iterator[Row]:
    gap = False
    for where, raw in _records(path, lines, start, separator, header):
        cells = [re.sub(r'^="(.*)"$', r"\1", cell.strip()) for cell in raw]
        filled = [cell for cell in cells if cell]
        # A lone cell that is set apart, and is no question, is a footer or a section's title.
        alone = len(filled) == 1 and cells[0]
        is_remark = alone and ((gap and header[0] != "question") or cells[0].startswith("#"))
        if not filled or is_remark or list(map(_column, cells)) == header:
            gap = gap or not filled
            continue
        gap = False
        if any(cells[len(header) :]):
            raise UsageError(
                f"{path}, {where}: {len(cells)} cells under {len(header)} columns; "
                f"put quotes around a cell that holds {separator!r}"
            )
        row = _named(zip_longest(header, cells, fillvalue=""), f"{path}, {where}: ")
        if row["question"] or cells[0].casefold() != "total":
            yield where, row


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of the header's line, which titles may precede, its separator and its columns."""
    for number, line in enumerate(lines[:100], start=1):
        for separator in ",;\t|":
            columns = [_column(name) for name in next(csv.reader([line], delimiter=separator), [])]
            if {"question", "answer"} <= set(columns):
                return number, separator, columns
    first = shorten(next((line for line in lines if line.strip()), ""), 80)
    found = f"its first line is '{first}'" if first else "it is empty"
    raise UsageError(f"the suite {path} has no header with 'question' and 'answer': {found}")


def _plain_numbers(path: Path, rows: list[Row], separator: str) -> list[Row]:
    """Undo the way that a spreadsheet writes numbers, in answers that repeat no option."""
    open_rows = [(where, row) for where, row in rows if not names_an_option(row)]
    locale = Locale((row["answer"] for _, row in open_rows), separator)
    for where, row in open_rows:
        try:
            row["answer"] = locale.plain(row["answer"])
        except UsageError as error:
            raise UsageError(f"{path}, {where}: {error}") from None
    return rows
