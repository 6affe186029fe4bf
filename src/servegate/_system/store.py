"""Reading a results folder, and any other versioned JSON file of ours."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from servegate._records.errors import UsageError
from servegate._records.exchange import Exchange
from servegate._records.run import RUN_FORMAT, Run
from servegate._system.files import read_text
from servegate._system.upgrade import upgraded_exchange, upgraded_run

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


def load_versioned(path: Path, what: str, kind: type[T], newest: int) -> T:
    """Read a JSON file with a `format` number, refusing one that is newer than we know."""
    text = read_text(path, what)
    try:
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > newest:
            raise UsageError(
                f"{path} has format {version}, and this servegate reads up to {newest}: "
                "upgrade servegate"
            )
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a servegate {what}: {error}") from None


def load_run(path: str | Path) -> Run:
    """Read a results folder, or its run.json."""
    path = Path(path)
    file = path / "run.json" if path.is_dir() else path
    stored = load_versioned(file, "run", dict[str, Any], RUN_FORMAT)
    if not (has_policy := stored.get("policy") is not None):
        stored.pop("policy", None)
    try:
        return upgraded_run(msgspec.convert(stored, Run), has_policy=has_policy)
    except (msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{file} is not a servegate run: {error}") from None


def read_exchanges(folder: Path) -> Iterator[Exchange]:
    """Stream the records of a results folder."""
    path = folder / "requests.jsonl"
    decoder = msgspec.json.Decoder(Exchange)
    try:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, start=1):
                try:
                    if line.strip():
                        yield upgraded_exchange(decoder.decode(line))
                except msgspec.DecodeError as error:
                    raise UsageError(f"{path}:{number}: not a request record: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def read_body(folder: Path, exchange: Exchange) -> bytes | None:
    """The bytes that were sent, or None if they were not kept."""
    stored = exchange.body
    if stored is None:
        return None
    try:
        with (folder / Path(stored.file).name).open("rb") as file:
            file.seek(stored.offset)
            body = file.read(stored.length)
    except (OSError, ValueError):
        return None
    return body if len(body) == stored.length else None
