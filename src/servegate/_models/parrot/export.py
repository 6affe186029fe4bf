"""Writing a parrot where the user says, without replacing anything of theirs."""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from servegate._models.parrot.build import projector_beside, tokenizer_of, write_parrot
from servegate._plan.servers import Server
from servegate._records.errors import UsageError

# The digest of each file that we wrote. One that still has it may be replaced.
_RECORD = ".servegate-parrot.json"


def export_parrot(spec: Server, folder: Path, gguf: Path | None) -> None:
    """Write the folder, and the GGUF file if one is named: all of it, or nothing."""
    tokenizer = tokenizer_of(spec)
    try:
        with tempfile.TemporaryDirectory(prefix="servegate-") as scratch:
            write_parrot(Path(scratch), spec, tokenizer, gguf=False)
            files = {folder / file.name: file for file in sorted(Path(scratch).iterdir())}
            if gguf:
                if gguf.resolve() in {path.resolve() for path in (*files, *_around(folder))}:
                    raise UsageError(f"--gguf {gguf} is taken by the parrot's own folder")
                files[gguf] = Path(scratch, "parrot.gguf")
                write_parrot(files[gguf], spec, tokenizer, gguf=True)
                if (projector := projector_beside(files[gguf])).exists():
                    files[projector_beside(gguf)] = projector
            _place(files, folder / _RECORD)
    except OSError as error:
        raise UsageError(f"cannot write {error.filename or folder}: {error.strerror}") from None


def _around(folder: Path) -> list[Path]:
    return [folder / _RECORD, folder, *folder.absolute().parents]


def _place(files: dict[Path, Path], record: Path) -> None:
    names = {path: os.path.relpath(path, record.parent) for path in files}
    new, old = {names[path]: _digest(source) for path, source in files.items()}, {}
    with suppress(OSError, ValueError, msgspec.DecodeError):
        old = msgspec.json.decode(record.read_bytes(), type=dict[str, str])

    def is_ours(path: Path) -> bool:
        plain = path.is_file() and not path.is_symlink()
        return plain and _digest(path) in (new[names[path]], old.get(names[path]))

    if theirs := [str(path) for path in files if os.path.lexists(path) and not is_ours(path)]:
        raise UsageError(
            f"nothing was written, since this would replace {', '.join(theirs)}, which servegate "
            "did not write or which changed since: remove that, or choose another place"
        )
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    record.unlink(missing_ok=True)
    record.write_bytes(msgspec.json.encode(old | new))
    for path, source in files.items():
        # A new file, so that a server which has the old one mapped keeps it.
        path.unlink(missing_ok=True)
        shutil.move(source, path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
