"""Starting a server in a copy of the repository, so that it runs that copy's code and no other."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from servegate._records.events import Emit
from servegate._run.resolve.installs import installs
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.moves import Move
from servegate._run.resolve.servers import validate
from servegate._run.resolve.shared_code import SharedCode, refuse_ignored_program
from servegate._run.resolve.sides import Tree
from servegate._servers.install.building import run_build
from servegate._servers.live import LiveServer
from servegate._system.trees import REPOSITORY_VARIABLES


def start_in(
    tree: Tree, slot: Slot, start: Callable[[Slot], LiveServer], logs: Path, emit: Emit
) -> LiveServer:
    """Build, and then `start`. Raises SharedCodeError if the checkout's code would run."""
    move, spec, built_at = Move(tree), slot.spec, None
    refuse_ignored_program(spec, move)
    variables = {**move.variables(spec), **dict.fromkeys(REPOSITORY_VARIABLES)}
    with _environment(variables), contextlib.chdir(tree.cwd):
        if spec.build:
            # What the server imports and runs can be told only after its build.
            built_at = _file_time()
            run_build(slot.scope, spec, logs, emit)
            spec = replace(spec, build=None)
            validate(spec)
        installed = installs(spec, move)
        shared = SharedCode(move, spec, installed.scripts, built_at)
        shared.refuse_named()
        if installed.folders:
            inherited = spec.env.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
            path = os.pathsep.join(filter(None, (*map(str, installed.folders), inherited)))
            spec = replace(spec, env=spec.env | {"PYTHONPATH": path})
        live = start(dataclasses.replace(slot, spec=spec))
        if live.process and spec.command:
            shared.refuse(live.process.paths())
        return live


def _file_time() -> float:
    """Now, by the clock that stamps files, which lags behind the exact one."""
    with tempfile.TemporaryFile() as file:
        return os.fstat(file.fileno()).st_ctime


@contextlib.contextmanager
def _environment(variables: dict[str, str | None]) -> Iterator[None]:
    """Set these for the block. None unsets one."""

    def apply(values: dict[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    earlier = {name: os.environ.get(name) for name in variables}
    apply(variables)
    try:
        yield
    finally:
        apply(earlier)
