"""Where a server's model can be run by its own code, for `reference: transformers`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from servegate._engines.transformers import TRANSFORMERS
from servegate._models import files
from servegate._models.model import model_of
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._records.events import Emit, silent
from servegate._records.finding import Scope
from servegate._servers.launch.gguf import may_need_converting
from servegate._servers.releases import default_release, launch_of

if TYPE_CHECKING:
    from servegate._servers.live import LiveServer

OWN_CODE = TRANSFORMERS.name


def validate_own_code(spec: Server) -> None:
    """Refuse a server whose model transformers could not be given."""
    lead = f"reference: {OWN_CODE} runs the model's own code"
    if model_of(spec).is_exact:
        raise UsageError(
            f"{lead}, which a parrot does not need: its answers are known", key="reference"
        )
    if not spec.model:
        raise UsageError(
            f"{lead}: give its `model`, as a name on the hub or a folder", key="reference"
        )
    started = spec.managed and not spec.command and launch_of(spec).gguf
    gguf = spec.model.lower().endswith("gguf") or ":" in spec.model
    if gguf or (started and not may_need_converting(spec)):
        raise UsageError(
            f"{lead}, and cannot read GGUF: name another server as the reference", key="reference"
        )


@contextmanager
def own_code_of(live: "LiveServer") -> Iterator[tuple[Path, Path]]:
    """A Python that has transformers, and the model's folder.

    They are the engine's own if it has them. Otherwise they are those with which servegate would
    start `transformers serve`.
    """
    if live.python and live.model_folder:
        yield live.python, live.model_folder
        return
    spec = live.spec
    with transformers_python(live.result.scope, silent) as python, _scratch_log() as log:
        model, revision = spec.model or "", live.result.revision or spec.revision
        if files.is_path(model):
            yield python, Path(model).expanduser().absolute()
        else:
            env = {**os.environ, **spec.env}
            yield python, files.download(python, model, revision, env, log, silent)


@contextmanager
def transformers_python(scope: Scope, emit: Emit) -> Iterator[Path]:
    """The Python with which servegate would start `transformers serve`, installed if need be."""
    from servegate._servers.install.environments import environment, recipe_for

    ours = Server(engine=OWN_CODE)
    recipe = recipe_for(ours, launch_of(ours), default_release(ours))
    with _scratch_log() as log, environment(scope, recipe, log, emit) as python:
        yield python


@contextmanager
def _scratch_log() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="servegate-") as folder:
        yield Path(folder) / "log"
