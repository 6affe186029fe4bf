"""Takes the blame when an engine cannot serve a miniature that nothing has yet been seen to serve.

An engine reads keys of a config that transformers does not, and has kernels for only some sizes.
So a miniature that passed its forward pass may still be one that no healthy engine can load.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from servegate._models.miniature.build import settings_of
from servegate._models.miniature.configs import BUILT_IN
from servegate._models.model import model_of
from servegate._plan.servers import Server
from servegate._records.errors import RunnerError, ServerError
from servegate._servers.earlier import EarlierStarts
from servegate._servers.live import LiveServer
from servegate._system.processes.blame import Setup, rejected_flags

_MISFIT = (
    r"size mismatch|shapes cannot be multiplied|shape '.*' is invalid|must match the \w* ?size"
    r"|[Hh]ead[ _](size|dim)|divisible by"
)


def miniature_advice(
    spec: Server, revision: str | None, folder: Path | None, earlier: EarlierStarts
) -> str | None:
    """Advice for a failure of this server, if its miniature may be the cause."""
    is_ours = model_of(spec).built_as == "miniature"
    if not (is_ours and folder) or (spec.model, revision) in earlier.served:
        return None
    if spec.model in BUILT_IN and not (settings_of(spec) or spec.gpus):
        return None
    return (
        f"The way servegate shrank {spec.model} may be the cause. Compare {folder / 'config.json'} "
        "with the full model's, and set what the engine needs with "
        "`miniature: {config: {KEY: VALUE}}`."
    )


def with_size_advice(setup: Setup, advice: str | None) -> Setup:
    """Sizes that do not fit may show only on a later request."""
    return replace(setup, limits={**setup.limits, _MISFIT: advice}) if advice else setup


@contextmanager
def blaming_the_miniature(live: LiveServer, advice: str | None) -> Iterator[None]:
    """Within this, a failure to give a first reply is the runner's."""
    try:
        yield
    except ServerError as error:
        if not advice or any(map(rejected_flags, error.log.splitlines())):
            raise
        raise RunnerError(f"{str(error).rstrip('.')}. {advice}", error.log) from None
    if advice and live.unready:
        said = (live.unready.error or "").rstrip(".")
        raise RunnerError(f"the first request failed: {said}. {advice}", live.log_tail())
