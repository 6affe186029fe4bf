"""Telling by their content, wherever their files lie, whether two cases send the same."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from servegate._plan.cases import Case, Suite
from servegate._servers.install.local import content_digest

T = TypeVar("T")

# A larger file, such as a model's weights, goes by its size and its time.
_READ_UP_TO = 64 << 20
_MOST_FILES = 2000


def traffic(work: Case | Suite) -> bytes:
    """A digest of what is sent. It leaves out the name, the servers and how replies are judged."""
    plain = structs.replace(work, name="", servers=[], limits=None)
    read: object = None
    if isinstance(plain, Suite):
        from servegate._traffic.workloads.suites.load import BUILTIN_SUITES, load_suite

        if plain.source not in BUILTIN_SUITES:
            read, plain = load_suite(plain).fingerprint, structs.replace(plain, source="")
    else:
        plain = structs.replace(plain, base=None, size=None, allowed_error_rate=0.0, expect=None)
        if plain.recorded:
            from servegate._traffic.workloads.recorded import recording_of

            # It may be a pipe, which only the recording can read.
            read, plain = (
                recording_of(plain.recorded, plain.recorded_fields).digest,
                structs.replace(plain, recorded=None),
            )
        elif plain.dataset and plain.dataset.kind == "jsonl":
            from servegate._traffic.workloads.datasets import read_rows

            # Its lines name further files.
            read = read_rows(plain)
    return hashlib.sha256(msgspec.msgpack.encode([plain, read], enc_hook=content_of)).digest()


def content_of(path: Path) -> bytes:
    """A digest of a file, or of the files in a folder."""
    inside = (Path(parent, name) for parent, name in _walk(path))
    key = hashlib.sha256()
    for file in itertools.islice(itertools.chain([path], inside), _MOST_FILES):
        with contextlib.suppress(OSError, ValueError):
            if file.is_file():
                about = file.stat()
                stamp = f"{about.st_size} {about.st_mtime_ns}".encode()
                key.update(os.fsencode(file.relative_to(path)))
                key.update(stamp if about.st_size > _READ_UP_TO else content_digest(file))
    return key.digest()


def _walk(folder: Path) -> Iterator[tuple[str, str]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {"__pycache__", ".git"})
        yield from ((parent, name) for name in sorted(names))


def with_texts(value: T, change: Callable[[str], str]) -> T:
    """A part of a plan, with each of its texts and paths changed."""
    changed: Any = value
    if isinstance(value, str | Path):
        changed = type(value)(change(str(value)))
    elif isinstance(value, list):
        changed = [with_texts(item, change) for item in value]
    elif isinstance(value, dict):
        changed = {key: with_texts(item, change) for key, item in value.items()}
    elif isinstance(value, Struct):
        changed = structs.replace(value, **with_texts(structs.asdict(value), change))
    result: T = changed
    return result
