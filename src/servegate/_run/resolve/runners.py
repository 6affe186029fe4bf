"""Which families and settings run a changed function, as measured on one release of the engine.

The table has only the functions that the plain parrot never ran, by their file and then by their
servers. The best server for a function comes first. `studies/undone/runners.py` writes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from servegate._run.resolve.change import ChangedFile


@dataclass(frozen=True)
class Runners:
    # Enough servers to run each changed function of the table, each with one such function.
    needed: dict[str, str]
    # All that run any of them.
    every: set[str]
    # The changed files in which the plain parrot would run nothing of the change.
    elsewhere: set[Path]


def runners_of(
    table_file: Path | None, top: Path, files: list[ChangedFile], preferred: Sequence[str]
) -> Runners:
    """`top` is the folder that holds the engine's package."""
    table = (
        msgspec.json.decode(table_file.read_bytes(), type=dict[str, dict[str, str]])
        if table_file
        else {}
    )
    found = Runners({}, set(), set())
    for file in files:
        listed = table.get(file.path.relative_to(top).as_posix(), {})
        servers = {name: by.split() for by, names in listed.items() for name in names.split()}
        for name in sorted(servers.keys() & file.names, key=lambda one: (len(servers[one]), one)):
            found.every.update(servers[name])
            if found.needed.keys().isdisjoint(servers[name]):
                best = next((one for one in preferred if one in servers[name]), servers[name][0])
                found.needed[best] = name
        if file.is_local and file.names and servers.keys() >= {*file.names}:
            found.elsewhere.add(file.path)
    return found
