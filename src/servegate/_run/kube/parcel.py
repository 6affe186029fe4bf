"""Carries a results folder through a pod's log, which needs no volume and no further rights.

A log may be rotated or cut, so the lines are numbered and each parcel ends with its checksum. The
request bodies go first, apart from the rest: losing them costs only `replay`.
"""

import base64
import hashlib
import os
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from servegate._records.errors import RunnerError

MARK = "servegate-parcel"
# Container runtimes split a line at 16 KiB, and a pipe keeps only 4 KiB of one write together.
_CHUNK = 2850
_FILES = {"bodies": ("bodies.bin",), "results": ("run.json", "requests.jsonl", "logs/*")}


def pack(folder: Path) -> Iterator[str]:
    for kind, patterns in _FILES.items():
        with tempfile.TemporaryFile() as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                for path in (path for pattern in patterns for path in folder.glob(pattern)):
                    archive.write(path, path.relative_to(folder))
            file.seek(0)
            digest, count = hashlib.sha256(), 0
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
                yield f"{MARK} {kind} {count} {base64.b64encode(chunk).decode()}"
                count += 1
            yield f"{MARK} {kind} end {count} {digest.hexdigest()}"


def clock_line() -> str:
    return f"{MARK} clock {time.time():.6f}"


class Receiver:
    """Collects one pod's parcels. Lines may come twice, when a broken stream is followed again."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._chunks: dict[str, dict[int, tuple[int, int]]] = {kind: {} for kind in _FILES}
        self._ends: dict[str, tuple[int, str]] = {}
        # The pod's clock less ours. Delay only lowers a sample, so the highest is the best.
        self.offset: float | None = None

    @property
    def began(self) -> bool:
        return bool(self._ends or any(self._chunks.values()))

    def take(self, line: str) -> bool:
        """Whether the line was a parcel's, and so is not for the user's eyes."""
        if not line.startswith(MARK + " "):
            return False
        try:
            match line.split()[1:]:
                case ["clock", stamp]:
                    sample = float(stamp) - time.time()
                    self.offset = sample if self.offset is None else max(sample, self.offset)
                case [kind, "end", count, digest] if kind in _FILES:
                    self._ends[kind] = int(count), digest
                case [kind, number, data] if kind in _FILES and not self._has(
                    kind, int(number), data
                ):
                    chunk = base64.b64decode(data, validate=True)
                    self._chunks[kind][int(number)] = self._spool.seek(0, os.SEEK_END), len(chunk)
                    self._spool.write(chunk)
        except ValueError:
            pass  # A torn line shows up as a missing one.
        return True

    def _has(self, kind: str, number: int, data: str) -> bool:
        return self._chunks[kind].get(number, (0, -9))[1] + 2 >= len(data) * 3 // 4

    def missing(self, kind: str) -> str | None:
        """What is lacking of `results` or `bodies`, or None if all its lines are here."""
        if kind not in self._ends:
            return "its end never came"
        count = self._ends[kind][0]
        lost = count - len(self._chunks[kind])
        return f"{lost:,} of its {count:,} lines are missing" if lost else None

    def unpack(self, kind: str, folder: Path) -> None:
        lacking = self.missing(kind)
        with tempfile.TemporaryFile() as file:
            digest = hashlib.sha256()
            for _, (offset, length) in sorted(self._chunks[kind].items()):
                self._spool.seek(offset)
                digest.update(chunk := self._spool.read(length))
                file.write(chunk)
            if lacking or digest.hexdigest() != self._ends[kind][1]:
                raise RunnerError(
                    f"the {kind} did not survive the pod's log: {lacking or 'its checksum differs'}"
                    ". The log was probably rotated: send fewer requests from each pod (--pods), "
                    "or raise the kubelet's containerLogMaxSize"
                )
            with zipfile.ZipFile(file) as archive:
                # This never writes outside the folder, and makes no links.
                archive.extractall(folder)
