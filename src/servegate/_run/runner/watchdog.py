"""Notices that a slot's server has died or hung, says how, and starts it again."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Found, Note, Step
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.symptoms import gist
from servegate._run.runner.lifecycle import OpenRun, failure
from servegate._servers.live import LiveServer

MOST_RESTARTS = 5
# An engine answers 500 for a few seconds between the death of its worker and its own exit.
_DYING_S = 15.0


class Watchdog:
    """`ask` sends one real request, and `restarted` is called once the server is back."""

    def __init__(
        self,
        run: OpenRun,
        scope: Scope,
        live: LiveServer,
        ask: Callable[[], Exchange],
        restarted: Callable[[], None],
    ) -> None:
        self._run, self._scope, self._live = run, scope, live
        self._ask, self._restarted = ask, restarted
        self._dying_s = _DYING_S
        self.restarts = 0
        # The death after which the server is still down, and whether it will stay so.
        self.stopped: Finding | None = None
        self._lost = False

    def death(self, case: str | None = None, *, or_failing: bool = False) -> Finding | None:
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
        found = failure(self._scope.within(case), "alive", end)
        return replace(found, symptom=found.code and how, request_id=reply.id if reply else None)

    def stop(self, death: Finding, findings: Iterable[Finding] = ()) -> Finding:
        """Note that the server is down. Gives the death with the first request that it failed."""
        failed = (found.request_id for found in findings if found.verdict is Verdict.FAIL)
        self.stopped = replace(death, request_id=next(filter(None, failed), death.request_id))
        can_restart = self._live.can_restart and self.restarts < MOST_RESTARTS
        # What the machine did to the server once, it would do again.
        self._lost = death.verdict is Verdict.ERROR or not can_restart
        self._run.emit(Found(self.stopped))
        return self.stopped

    def is_up(self) -> bool:
        """Whether there is a server to send to. A dead one is started again, if it can be."""
        if self._run.results.trouble or self._lost:
            return False
        if self.stopped:
            self.restarts += 1
            self._run.emit(Step(self._scope, "starting again", "starting"))
            try:
                self._live.restart()
            except (ServerError, RunnerError):
                self._lost = True
                self._run.emit(Note(f"{self._scope.label} did not start again: see its log"))
                return False
            self.stopped, self._dying_s = None, _DYING_S
            self._restarted()
        return True

    def _exits(self) -> bool:
        """Only the first wait is long: a server that outlived it is failing, not dying."""
        wait, self._dying_s = self._dying_s, 1.0
        return self._live.death(wait=wait) is not None


def during(death: Finding, what: str) -> Finding:
    """The death, as one that `what` brings about. Only the same one elsewhere excuses it."""
    symptom = death.symptom and f"in {what}: {death.symptom}"
    return replace(death, symptom=symptom)


def record_death(findings: list[Finding], death: Finding) -> None:
    """The same death in several parts of a check is one finding."""
    if all((found.check, found.symptom) != (death.check, death.symptom) for found in findings):
        findings.append(death)
