"""A sender for a live server, which is started again if a generated request kills it."""

from collections.abc import Callable, Mapping

from servegate._checks.defects import word_of_a_new_release
from servegate._checks.outcomes import Unjudged
from servegate._checks.parrot import parrot_of
from servegate._checks.probe import Probe
from servegate._engines.defects import defects_in_release
from servegate._models.model import model_of
from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Emit, Progress
from servegate._records.exchange import Watch
from servegate._records.generated import Scene
from servegate._records.symptoms import gist
from servegate._servers.detect import read_value
from servegate._servers.live import LiveServer
from servegate._servers.ready import ask_ready
from servegate._traffic.client.client import Client
from servegate._traffic.generated.normal import DIED
from servegate._traffic.generated.sender import Care, Sender

_MOST_RESTARTS = 16
_PARROT_AT_ONCE, _QUEUED = 24, 4
_DYING_S = 10
_HARMONY_COST = 5


def sender_for(
    live: LiveServer,
    scenes: Mapping[str, Scene],
    emit: Emit,
    watch: Watch | None,
    *,
    gone: Callable[[], object] = lambda: None,
    restarted: Callable[[], None] = lambda: None,
) -> Sender:
    """`gone` is called before a server that cannot be started again is given up, and may raise."""
    client, restarts = Client(live.target, watch=watch), 0

    def answers() -> bool:
        return not live.death() and any(ask_ready(client, live.spec).ok for _ in range(2))

    def revive() -> str:
        nonlocal restarts
        if not live.death() and watch and (reason := watch()):
            raise Unjudged(reason)
        if isinstance(end := live.death(wait=_DYING_S) or live.stall(), RunnerError):
            raise end
        cause = gist(live.root_error()) if live.root_error() else "it no longer answers"
        if not live.can_restart:
            gone()
            raise ServerError(f"generated requests end the server: {cause}", live.log_tail())
        emit(Progress(detail="starting the server again, to find the request that kills it"))
        live.restart()
        restarted()
        if (restarts := restarts + 1) == _MOST_RESTARTS:
            raise ServerError(f"the server died {restarts} times, last of: {cause}")
        return cause

    def excuse_timeout() -> None:
        if stall := live.stall():
            raise stall

    def progress(sent: int) -> None:
        if sent % 100 == 0:
            emit(Progress(detail=f"{sent:,} generated requests"))

    exact, slots = model_of(live.spec).is_exact, live.target.engine.slots
    said = slots and read_value(client, slots)
    at_once = int(said) + _QUEUED if said and said.isdecimal() else _PARROT_AT_ONCE
    care = Care(answers=answers, revive=revive, excuse_timeout=excuse_timeout, progress=progress)
    return Sender(client, scenes, care, exact=exact, at_once=at_once if exact else _QUEUED)


def known_killers(live: LiveServer) -> set[str]:
    """`ROUTE.FIELD`, where the engine's table says that this very release dies."""
    engine = live.target.engine
    if word_of_a_new_release(live):
        return set()
    defects = defects_in_release(engine, live.release, parrot=True, settings=live.result.settings)
    return {one.code.partition(".")[2] for one in defects if str(one.received).startswith(DIED)}


def may_hurt(live: LiveServer) -> bool:
    """Whether it gets awkward and wrong values. A trained model's answer to one may not end."""
    return model_of(live.spec).is_exact and (live.spec.managed or live.spec.allow_harm)


def cost_of(server: Probe) -> int:
    """How many times fewer requests it gets. Sampling from Harmony's 200,000 tokens is slow."""
    family = parrot_of(server).style.family if server.model.recites else None
    return _HARMONY_COST if family and family.tokenizer == "harmony" else 1
