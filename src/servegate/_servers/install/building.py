"""A plan's `build`: the shell command that makes a server's program or wheel."""

import re
from collections.abc import Sequence
from pathlib import Path

from servegate._plan.servers import Server
from servegate._records.errors import BuildError, RunnerError
from servegate._records.events import Emit, Step
from servegate._records.finding import Scope
from servegate._servers.command import fill
from servegate._servers.workspace import Workspace
from servegate._system.processes import faults
from servegate._system.processes.process import run_tool
from servegate._system.text import printable


def run_build(
    scope: Scope, spec: Server, logs: Path, emit: Emit, workspace: Workspace | None = None
) -> None:
    """Run it in the workspace, with the server's `env`."""
    workspace = workspace or Workspace()
    emit(Step(scope, "building", "setup"))
    log = logs / (re.sub(r"[^\w.+-]", "_", scope.label.replace(" ", "-")) + ".build.log")
    command = ["/bin/sh", "-ec", fill(spec.build or "", spec, 0, scope.release)]
    ok, lines = run_tool(command, {**workspace.environ, **spec.env}, log, emit, cwd=workspace.cwd)
    if not ok:
        raise build_failure(f"the build of {scope.label}", lines)


def build_failure(what: str, lines: Sequence[str]) -> RunnerError:
    """A BuildError, unless the output shows that the machine is at fault."""
    said, _, advice = faults.summary(lines)
    kind = RunnerError if advice else BuildError
    message = f"{what} failed: {said.rstrip('.')}. {advice or ''}".rstrip()
    return kind(message, printable("\n".join(lines[-40:])))
