"""A gateway with the `backend` that its plan names: an engine, and a relay that can break it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from servegate._plan.servers import Server
from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Emit
from servegate._records.finding import Scope
from servegate._servers.breaker import relay_to
from servegate._servers.earlier import EarlierStarts
from servegate._servers.live import LiveServer
from servegate._servers.releases import backend_of, default_release
from servegate._servers.serve import serve
from servegate._servers.workspace import Workspace


def backend_scope(scope: Scope, backend: Server) -> Scope:
    release = backend.releases[0].release if backend.releases else default_release(backend)
    return Scope(f"{scope.server}-backend", release)


@contextmanager
def serve_gateway(
    scope: Scope,
    spec: Server,
    *,
    logs: Path,
    timeout: float,
    emit: Emit,
    earlier: EarlierStarts,
    workspace: Workspace | None,
) -> Iterator[LiveServer]:
    """Each gateway has an engine of its own, so that no other has filled its caches or counters."""
    backend, workspace = backend_of(spec), workspace or Workspace()
    with ExitStack() as stack:
        held = serve(backend_scope(scope, backend), backend, logs=logs, timeout=timeout, emit=emit)
        try:
            engine = stack.enter_context(held)
            if engine.unready:
                raise ServerError(str(engine.unready.error), engine.log_tail())
        except ServerError as error:
            # That is no verdict on a gateway that has not started yet.
            raise RunnerError(f"its backend did not start: {error}", error.log) from None
        handed = {
            "SERVEGATE_URL": stack.enter_context(relay_to(engine.target.url)),
            "SERVEGATE_MODEL": engine.target.model,
        }
        workspace = replace(workspace, environ={**workspace.environ, **handed})
        with serve(
            scope, spec, logs=logs, timeout=timeout, emit=emit, earlier=earlier, workspace=workspace
        ) as live:
            live.backend = engine
            yield live
