"""Reading and writing files of accepted failures."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from servegate._plan.document import Document, Keys, Node, parse_document
from servegate._plan.typed import TypedReader
from servegate._records.accepted import ACCEPTED_FILE, Entry, Failure
from servegate._records.errors import UsageError
from servegate._system.files import read_text, write_atomic

_WHAT = "list of accepted failures"
_HEADER = """\
# Failures that do not fail the gate, written by `servegate accept`. Each is excused only with this
# code and this wrong value, on this server and these releases. `*` stands for any text.
"""


def accepted_files(plan: Path | None) -> list[Path]:
    """Where a run looks: beside its plan, which is where `accept` writes, and in this folder."""
    beside = plan.with_name(ACCEPTED_FILE) if plan else Path(ACCEPTED_FILE)
    here = Path(ACCEPTED_FILE)
    return [beside] if beside.resolve() == here.resolve() else [beside, here]


def read_accepted(*paths: Path) -> list[Entry]:
    """The entries of those files that exist."""
    return [e for p in paths if p.exists() for e in _entries(read_text(p, _WHAT), p)]


def append_accepted(path: Path, entries: Sequence[Entry]) -> None:
    """Add to the end, so that the user's comments and edits stay as they are."""
    old = read_text(path, _WHAT) if path.exists() else _HEADER
    wanted = [*_entries(old, path), *entries]
    text = f"{old.rstrip()}\n\n{dump_entries(entries)}".lstrip()
    try:
        intact = _entries(text, path) == wanted
    except UsageError:
        intact = False
    if not intact:
        raise UsageError(f"cannot add to {path}: each entry must start its line with `- reason:`")
    write_atomic(path, text.encode())


def dump_entries(entries: Sequence[Entry]) -> str:
    """One line for each failure, so that a review shows what was added."""
    options: dict[str, Any] = {"default_flow_style": None, "sort_keys": False, "width": sys.maxsize}
    return "\n".join(
        yaml.safe_dump([msgspec.to_builtins(entry)], allow_unicode=True, **options)
        for entry in entries
    )


def _entries(text: str, path: Path) -> list[Entry]:
    document = parse_document(text, path)
    return _Reader(document).entries() if document else []


class _Reader(TypedReader):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._root = document.root

    def entries(self) -> list[Entry]:
        found: list[Entry] = self.read(self._root, list[Entry], ())
        return found

    def read(self, node: Node, kind: Any, keys: Keys, base: Any = None) -> Any:
        if kind not in (Entry, Failure):
            return super().read(node, kind, keys)
        fields = {field.name: field for field in msgspec.structs.fields(kind)}
        given = self.mapping(node, keys, list(fields))
        values = {key: self.read(v, fields[key].type, (*keys, key)) for key, v in given.items()}
        for name, field in fields.items():
            if field.required and not values.get(name):
                raise self._error(keys, f"'{name}' is required")
        return kind(**values)
