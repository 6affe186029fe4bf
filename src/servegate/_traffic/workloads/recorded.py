"""A file of recorded traffic, as the requests of a case.

The file is read once, a line at a time. Its requests go to a temporary file that has no name, and
memory holds only where each one lies. So a run sends what was checked, even if the file changes.
"""

import gzip
import io
import json
import os
import re
import tempfile
import weakref
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b, sha256
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from servegate._apis.bodies import fields_in
from servegate._apis.payload import JSON
from servegate._apis.table import endpoint_at, endpoint_named
from servegate._plan.cases import Case, RecordedFields
from servegate._records.errors import RunnerError, UsageError
from servegate._records.request import Modality, RawRequest
from servegate._system.files import read_text
from servegate._traffic.workloads.recorded_lines import Line, as_form, read_line, with_fields
from servegate._traffic.workloads.recorded_logs import rows_of
from servegate._traffic.workloads.records import MAX_RECORD_CHARACTERS, json_records

_WHAT = "recorded file"
# A larger file is streamed, and so must be in Unicode.
_WHOLE_FILE_BYTES = 4 << 20
_AS_USUAL = RecordedFields()
_GZIP = b"\x1f\x8b"
_HAR = re.compile(r'\{\s*"log"\s*:\s*\{')
# An escape for half of a character, as in a text that was cut. The group is what must stay.
_HALF = re.compile(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")
_decode_line = msgspec.msgpack.Decoder(Line).decode


class Recording:
    """The requests of one file, in the order in which they are sent."""

    def __init__(self, path: Path, fields: RecordedFields = _AS_USUAL) -> None:
        self.path, self._fields = path, fields
        self.apis: Counter[str] = Counter()
        # Seconds from the start at which each is due. Empty if no line says when.
        self.due = array("d")
        self._starts, self._sizes = array("q"), array("q")
        # For each, whether an earlier line has the same body.
        self._repeats = bytearray()
        try:
            self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
            weakref.finalize(self, self._spool.close)
            self.digest = self._read()
            self._spool.flush()
        except OSError as error:
            raise RunnerError(f"cannot make a temporary copy of {path}: {error.strerror}") from None
        if not self.apis:
            raise UsageError(f"the {_WHAT} {path} holds no request")
        order = sorted(range(len(self)), key=self.due.__getitem__) if self.due else None
        self._order = array("q", order or range(len(self)))
        self.due = array("d", sorted(self.due))

    def _read(self) -> str:
        digest, seen, end, at, timed = sha256(), set[bytes](), 0, 0.0, False
        for line in _lines(self.path, self._fields):
            self.apis[endpoint_at(line.path).name] += 1
            if line.extras.at is not None:
                at, timed = line.extras.at, True
            self.due.append(at)
            mark = blake2b(line.body, digest_size=8).digest()
            self._repeats.append(mark in seen)
            seen.add(mark)
            digest.update(msgspec.msgpack.encode((line.path, mark, line.extras)))
            self._starts.append(end)
            self._sizes.append(self._spool.write(msgspec.msgpack.encode(line)))
            end += self._sizes[-1]
        if not timed:
            del self.due[:]
        return digest.hexdigest()[:16]

    def __len__(self) -> int:
        return len(self._starts)

    def __reduce__(self) -> tuple[Any, ...]:
        # A load worker reads the file for itself.
        return recording_of, (self.path, self._fields)

    def line(self, index: int) -> Line:
        place = self._order[index]
        return _decode_line(os.pread(self._spool.fileno(), self._sizes[place], self._starts[place]))

    def is_repeat(self, index: int) -> bool:
        return bool(self._repeats[self._order[index]])

    @property
    def modality(self) -> Modality:
        """What a server must take. Any line that it does not take is refused, and listed."""
        if any(endpoint_named(api).modality == "text" for api in self.apis):
            return "text"
        return "embedding" if "embedding" in self.apis else "transcription"


def recording_of(path: Path, fields: RecordedFields = _AS_USUAL) -> Recording:
    """Raises UsageError for the first bad line. The file is read again only if it has changed."""
    try:
        status = path.stat()
    except OSError as error:
        raise UsageError(f"cannot read the {_WHAT} {path}: {error.strerror}") from None
    # A pipe's times move as it is read, and it can be read only once.
    version = (status.st_mtime_ns, status.st_size) if path.is_file() else None
    return _recording(path, fields, status.st_ino, version)


@lru_cache(maxsize=64)
def _recording(path: Path, fields: RecordedFields, *version: object) -> Recording:
    return Recording(path, fields)


def _lines(path: Path, fields: RecordedFields) -> Iterator[Line]:
    for number, text in _rows(path):
        try:
            if len(text) >= MAX_RECORD_CHARACTERS:
                raise UsageError(f"it is longer than {MAX_RECORD_CHARACTERS >> 20} MiB")
            whole = _HALF.sub(lambda found: found[1] or r"\ufffd", text) if "\\u" in text else text
            yield read_line(number, whole.encode(), fields)
        except UnicodeEncodeError:
            raise UsageError(f"{path}:{number}: it is not text in UTF-8") from None
        except UsageError as error:
            raise UsageError(f"{path}:{number}: {error}") from None


def _rows(path: Path) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line. One that has a line to itself keeps its spelling."""
    texts, is_first = _texts(path), True
    for number, text in enumerate(texts, start=1):
        # Files that were joined have a byte order mark in the middle.
        text = text.strip().strip("\ufeff\x1a").strip()
        if not text or text.startswith(("#", "//")):
            continue
        if is_first and (text == "{" or text.startswith("[") or _HAR.match(text)):
            whole = chain([""] * (number - 1), [text], texts)
            lines = (line.rstrip("\n") + "\n" for line in whole)
            # The decoder begins a value anew with each piece, so those are large.
            pieces = iter(lambda: "".join(islice(lines, 1 << 16)), "")  # noqa: B023
            for start, value in json_records(pieces, f"{path}:"):
                yield from ((start, json.dumps(row)) for row in rows_of(value))
            return
        is_first = False
        yield number, text


def _texts(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as file:
            is_packed = file.peek(2)[:2] == _GZIP
            if path.is_file() and path.stat().st_size <= _WHOLE_FILE_BYTES and not is_packed:
                yield from read_text(path, _WHAT).split("\n")
                return
            data = gzip.GzipFile(fileobj=file) if is_packed else file
            encoding = json.detect_encoding(data.peek(4)[:4])
            text = io.TextIOWrapper(cast(IO[bytes], data), encoding, errors="surrogateescape")
            yield from iter(lambda: text.readline(MAX_RECORD_CHARACTERS + 2), "")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"the {_WHAT} {path} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read the {_WHAT} {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"the {_WHAT} {path} is not text in UTF-8 or UTF-16") from None


def case_for(path: Path) -> Case:
    """The case that `--recorded` stands for, named after its file."""
    name = re.sub(r"[^\w.+-]+", "_", Path(path.name.removesuffix(".gz")).stem).lstrip(".+-")[:63]
    return Case(name=name if name and path.is_file() else "recorded", recorded=path)


def with_its_load(case: Case) -> Case:
    """A recorded case with the number of requests, the API and any rate that its file gives."""
    assert case.recorded is not None
    recording = recording_of(case.recorded, case.recorded_fields)
    count, rate = len(recording), case.rate
    if case.requests not in (count, Case(name=case.name).requests):
        raise UsageError(
            f"requests would be ignored: all {count:,} of the file are sent", key="requests"
        )
    if recording.due:
        rate = round(count / max(recording.due[-1], 1.0), 6)
        if case.rate not in (None, rate) or case.arrival != "constant":
            key = "rate" if case.rate else "arrival"
            raise UsageError(
                f"{key} would be ignored: the lines of the file say when they are due", key=key
            )
    # The checks take this to mean a base model, which has no chat template.
    texts = [one for one in map(endpoint_named, recording.apis) if one.modality == "text"]
    api = "completion" if texts and not any(one.templated for one in texts) else "chat"
    if case.api not in ("chat", api):
        raise UsageError("api would be ignored: each line of the file has its own", key="api")
    return replace(case, requests=count, rate=rate, api=api)


class RecordedWorkload(Struct, frozen=True):
    """A recording's requests. With `model`, each asks for that one."""

    recording: Recording
    model: str | None

    def request(self, index: int) -> RawRequest:
        line = self.recording.line(index)
        content_type, body = JSON, line.body
        if self.model is not None and fields_in(JSON, body).get("model") != self.model:
            body = with_fields(body, model=self.model)
        if endpoint_at(line.path).modality == "transcription":
            content_type, body = as_form(body)
        # In real traffic, some answers are rightly empty.
        return RawRequest(
            line.path,
            body,
            content_type,
            allow_empty=True,
            item=line.label,
            hang_up_after=line.extras.hang_up_after,
        )

    def conversation(self, index: int) -> None:
        return None

    def due(self, index: int) -> float | None:
        return self.recording.due[index] if self.recording.due else None

    def fingerprint(self, case: Case) -> dict[str, Any]:
        """It names no prompt and no path."""
        fields = {"recorded": self.recording.digest, "load": case.load, "arrival": case.arrival}
        return fields | ({"keep_model": True} if case.keep_model else {})
