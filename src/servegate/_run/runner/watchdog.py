"""Notices that a slot's server has died or hung, says how, and starts it again."""

from collections.abc import Callable

from msgspec.structs import replace

from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Emit, Step
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope
from servegate._records.symptoms import gist
from servegate._run.runner.lifecycle import failure
from servegate._servers.live import LiveServer

MOST_RESTARTS = 5
# An engine answers 500 for a few seconds between the death of its worker and its own exit.
_DYING_S = 15.0


class Watchdog:
    """`ask` sends one real request."""

    def __init__(self, scope: Scope, live: LiveServer, ask: Callable[[], Exchange], emit: Emit):
        self._scope, self._live, self._ask, self._emit = scope, live, ask, emit
        self._dying_s = _DYING_S
        self.restarts = 0

    def death(self, scope: Scope, *, or_failing: bool = False) -> Finding | None:
        """The finding `alive` if the server is gone, and `or_failing` if it only gives errors."""
        live = self._live
        reply = None if live.death() else self._ask()
        if reply and reply.ok:
            return None
        if reply and not self._exits():
            # A port with a dying server behind it, or none, may accept and then hang up.
            dropped = reply.error_kind == "truncated" and reply.status is None
            silent = dropped or reply.error_kind in ("connect", "timeout")
            if not (silent or or_failing):
                return None
        if end := live.death() or live.stall():
            how = gist(live.root_error()) if live.root_error() else "it ended"
        else:
            assert reply
            kind = RunnerError if reply.error_kind in ("busy", "client") else ServerError
            end = kind(f"the server no longer answers: {reply.error}", live.log_tail())
            how = "it hangs" if reply.error_kind == "timeout" else "it no longer answers"
        found = failure(scope, "alive", end)
        return replace(found, symptom=found.code and how, request_id=reply.id if reply else None)

    @property
    def can_restart(self) -> bool:
        return self._live.can_restart and self.restarts < MOST_RESTARTS

    def restart(self) -> None:
        """Raises ServerError or RunnerError."""
        self.restarts += 1
        self._emit(Step(self._scope, "starting again", "starting"))
        self._live.restart()
        self._dying_s = _DYING_S

    def _exits(self) -> bool:
        """Only the first wait is long: a server that outlived it is failing, not dying."""
        wait, self._dying_s = self._dying_s, 1.0
        return self._live.death(wait=wait) is not None


def during(death: Finding, what: str) -> Finding:
    """The death, as one that `what` brings about. Only the same one elsewhere excuses it."""
    symptom = death.symptom and f"in {what}: {death.symptom}"
    return replace(death, symptom=symptom)
