"""Starting a server in a copy of the repository, so that it runs that copy's code and no other."""

import dataclasses
import os
import tempfile
from collections.abc import Callable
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
from servegate._servers.workspace import Workspace


def start_in(
    tree: Tree,
    slot: Slot,
    start: Callable[[Slot, Workspace], LiveServer],
    logs: Path,
    emit: Emit,
) -> LiveServer:
    """Build, and then `start`. Raises SharedCodeError if the checkout's code would run."""
    move, spec, built_at = Move(tree), slot.spec, None
    refuse_ignored_program(spec, move)
    workspace = move.workspace(spec)
    if spec.build:
        # What the server imports and runs can be told only after its build.
        built_at = _file_time()
        run_build(slot.scope, spec, logs, emit, workspace)
    spec = replace(move.with_absolute_paths(spec), build=None)
    if built_at is not None:
        validate(spec, workspace)
    installed = installs(spec, move, workspace)
    shared = SharedCode(move, spec, workspace, installed.scripts, built_at)
    shared.refuse_named()
    if installed.folders:
        inherited = spec.env.get("PYTHONPATH", workspace.environ.get("PYTHONPATH"))
        path = os.pathsep.join(filter(None, (*map(str, installed.folders), inherited)))
        spec = replace(spec, env=spec.env | {"PYTHONPATH": path})
    live = start(dataclasses.replace(slot, spec=spec), workspace)
    if live.process and spec.command:
        shared.refuse(live.process.paths())
    return live


def _file_time() -> float:
    """Now, by the clock that stamps files, which lags behind the exact one."""
    with tempfile.TemporaryFile() as file:
        return os.fstat(file.fileno()).st_ctime
