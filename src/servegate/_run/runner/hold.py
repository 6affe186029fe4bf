"""Starts one slot's server, the same way for `run`, `up`, `ab` and the pytest fixtures."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from servegate._records.errors import ServerError
from servegate._records.events import Emit, Note, silent
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.servers import validate
from servegate._servers.earlier import FIRST_START, EarlierStarts
from servegate._servers.live import LiveServer
from servegate._servers.serve import Admit, serve
from servegate._servers.workspace import Workspace


@contextmanager
def hold(
    slot: Slot,
    logs: Path,
    timeout: float,
    emit: Emit = silent,
    *,
    allow_unready: bool = False,
    earlier: EarlierStarts = FIRST_START,
    workspace: Workspace | None = None,
    admit: Admit | None = None,
) -> Iterator[LiveServer]:
    """Raises ServerError or RunnerError if no completion comes back, unless `allow_unready`."""
    if slot.spec.build:
        from servegate._servers.install.building import run_build

        run_build(slot.scope, slot.spec, logs, emit, workspace)
        validate(replace(slot.spec, build=None), workspace)
    start: Callable[..., AbstractContextManager[LiveServer]] = partial(serve, admit=admit)
    if slot.spec.pair:
        from servegate._run.pair.servers import serve_pair

        start = serve_pair
    elif slot.spec.backend:
        from servegate._servers.gateway import serve_gateway

        start = serve_gateway
    with start(
        slot.scope,
        slot.spec,
        logs=logs,
        timeout=timeout,
        emit=emit,
        earlier=earlier,
        workspace=workspace,
    ) as live:
        if live.unready and not allow_unready:
            raise ServerError(f"{slot.scope.label} does not answer: {live.unready.error}")
        for note in live.notes:
            emit(Note(note))
        yield live
