"""The records of a JSON Lines file or of a JSON array, read one at a time."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from servegate._records.errors import UsageError
from servegate._system.files import read_text

# A larger file is streamed, and so must be UTF-8: ShareGPT is one array of 670 MB.
_WHOLE_FILE_BYTES = 32 << 20
_CHUNK = 1 << 20
MAX_RECORD_CHARACTERS = 64 << 20
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff]+|(?:#|//).*)*+")


def file_records(path: Path, what: str) -> Iterator[tuple[str, Any]]:
    """The values in a file, each with its `file:line`."""
    try:
        if not path.is_file() or path.stat().st_size <= _WHOLE_FILE_BYTES:
            yield from _located([read_text(path, what, limit=_WHOLE_FILE_BYTES)], str(path))
        else:
            with path.open("rb") as file:
                yield from stream_records(file, str(path))
    except OSError as error:
        raise UsageError(f"cannot read the {what} {path}: {error.strerror}") from None


def stream_records(file: IO[bytes], name: str) -> Iterator[tuple[str, Any]]:
    """As `file_records`, reading no further than the records that are taken."""
    text = io.TextIOWrapper(file, encoding="utf-8")
    try:
        yield from _located(iter(lambda: text.read(_CHUNK), ""), name)
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not text in UTF-8") from None


def _located(pieces: Iterable[str], name: str) -> Iterator[tuple[str, Any]]:
    return ((f"{name}:{line}", value) for line, value in json_records(pieces, f"{name}:"))


def json_records(
    pieces: Iterable[str],
    place: str,
    make_object: Callable[[list[tuple[str, Any]]], Any] | None = None,
) -> Iterator[tuple[int, Any]]:
    """Each value in the text with its line: one a line, spread over several, or in arrays.

    Comments may stand between values. An error opens with `place` and the line, also when it is
    a UsageError of `make_object`.
    """
    chunks, decoder = iter(pieces), json.JSONDecoder(object_pairs_hook=make_object, strict=False)
    text, start, line = "", 0, 1
    # After a value that stands alone, a bracket opens a value and not an array of them.
    in_array, alone = False, False

    def refusal(cause: object) -> UsageError:
        return UsageError(f"{place}{line}: {cause}")

    while True:
        gap = _BETWEEN_RECORDS.match(text, start)
        assert gap is not None
        begin = gap.end()
        if not alone and text.startswith("]" if in_array else "[", begin):
            line, start, in_array = line + gap[0].count("\n"), begin + 1, not in_array
            continue
        try:
            value, end = decoder.raw_decode(text, begin)
        except (UsageError, RecursionError, ValueError) as error:
            malformed = isinstance(error, json.JSONDecodeError)
            # The record may only have been cut by the end of the chunk.
            may_go_on = malformed and len(text) - start < MAX_RECORD_CHARACTERS
            if may_go_on and (more := next(chunks, "")):
                text, start = text[start:] + more, 0
                continue
            line += gap[0].count("\n")
            if isinstance(error, UsageError):
                raise refusal(error) from None
            if not isinstance(error, json.JSONDecodeError):
                raise refusal("a value is nested too deeply or too long") from None
            if begin < len(text):
                raise refusal(f"not valid JSON: {error.msg}") from None
            if in_array:
                raise refusal("the file ends before its array does") from None
            return
        line += gap[0].count("\n")
        yield line, value
        line, start, alone = line + text.count("\n", begin, end), end, not in_array
