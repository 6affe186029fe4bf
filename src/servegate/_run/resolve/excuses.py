"""The accepted failures of a diff's head, beside those that its base had already."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from servegate._compare.accepted import is_change
from servegate._compare.figures import some
from servegate._plan.accepted import read_accepted
from servegate._records.accepted import Entry
from servegate._records.errors import UsageError
from servegate._run.resolve.sides import Tree


class Excuses(NamedTuple):
    """`new` says in words what the head adds. See `Policy` for the others."""

    accepted: list[Entry]
    spent: list[Entry]
    new: list[str]


def beside_base(entries: list[Entry], files: list[Path], base: Tree | None) -> Excuses:
    """`entries` were read from `files`. Only a base that is a commit has files of its own."""
    if base is None:
        return Excuses(entries, [], [])
    earlier: list[Entry] = []
    with contextlib.suppress(UsageError):
        earlier = read_accepted(*map(base.counterpart, files))
    rows = [replace(entry, failures=[one]) for entry in earlier for one in entry.failures]
    found = Excuses([], [], [])
    for entry in entries:
        old = []
        for failure in entry.failures:
            if (row := replace(entry, failures=[failure])) in rows:
                rows.remove(row)
                old.append(failure)
        if new := [failure.code for failure in entry.failures if failure not in old]:
            where = f" on {entry.server}" if entry.server else ""
            found.new.append(f"accepts {some(new, 6)}{where}: {entry.reason}")
        live = [one for one in entry.failures if not (one in old and is_change(one))]
        found.accepted.append(replace(entry, failures=live))
        if live != entry.failures:
            found.spent.append(entry)
    return found
