"""Reading what users saved, writing without half-written files, and the cache folder."""

import json
import logging
import os
import stat
from pathlib import Path

from servegate._records.errors import RunnerError, UsageError

# It warns of a file that is empty, which would reach the terminal.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_bytes(path: Path, what: str, *, limit: int | None = None) -> bytes:
    """Read a user's file. `what` names it in errors, as in "plan" or "release table"."""
    try:
        with path.open("rb") as file:
            data = file.read(-1 if limit is None else limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read the {what} {path}: {error.strerror}") from None
    if limit is not None and len(data) > limit:
        raise UsageError(f"the {what} {path} is larger than the limit of {limit:,} bytes")
    return data


def read_text(path: Path, what: str, *, limit: int | None = None) -> str:
    """Read a user's text file, in any encoding and with any line ends that editors save."""
    from bs4.dammit import UnicodeDammit

    data = read_bytes(path, what, limit=limit)
    # Which Unicode it would be. Latin-1 takes any bytes, so the library never goes on to guess.
    unicode = json.detect_encoding(data)
    decoded = UnicodeDammit(data, user_encodings=[unicode, "cp1252", "latin-1"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding
    if "\0" in text or encoding == "latin-1" or (encoding == "cp1252" and unicode != "utf-8"):
        raise UsageError(f"the {what} {path} is not text in UTF-8, UTF-16 or Windows-1252")
    return text.removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_list(path: Path, what: str) -> list[tuple[int, str]]:
    """The entries of a file with one per line and `#` comments, each with its line number."""
    lines = enumerate(read_text(path, what, limit=1 << 20).split("\n"), start=1)
    return [(number, entry) for number, line in lines if (entry := line.split("#")[0].strip())]


def write_atomic(path: Path, data: bytes) -> None:
    """Replace the file that `path` leads to whole, or leave it as it was. It keeps its mode."""
    try:
        try:
            mode = path.stat().st_mode
        except FileNotFoundError:
            mode = None
        if mode is not None and not stat.S_ISREG(mode):
            # A pipe or a device must stay one.
            path.write_bytes(data)
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                if mode is not None:
                    os.fchmod(file.fileno(), stat.S_IMODE(mode))
                file.write(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RunnerError(f"cannot write {path}: {error.strerror}") from None


def cache_dir() -> Path:
    """Where engine environments, miniatures and parrots are kept."""
    if chosen := os.environ.get("SERVEGATE_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "servegate"
