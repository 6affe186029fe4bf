"""From a burst that failed to the least that fails in the same way, and how often that does."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Emit, Progress, Step
from servegate._records.finding import ONLY_ON_FORKS, Finding, Verdict
from servegate._records.run import ServerResult
from servegate._run.explore import shrink
from servegate._run.explore.features import Ask
from servegate._run.explore.judge import CHECK, Fault
from servegate._run.explore.known import traits
from servegate._run.explore.pairwise import Row
from servegate._run.explore.rig import Rig
from servegate._run.explore.session import Burst, NoParrot

# The share of the time that may go to single requests and pairs.
_FOR_SMALL_GROUPS = 0.5
_TRIES, _REPEATS, _CHEAP_REPEATS = 4, 5, 10
_SHORTEST_TIMEOUT_S = 10.0


@dataclass
class Failure:
    """The smallest burst so far that shows a fault, and the server that it was sent to."""

    burst: Burst
    fault: Fault
    server: ServerResult
    # Of the settings that were crossed, those that it had. `named` also has the plan's own.
    settings: Row
    named: Row
    # How many requests it first took.
    found_in: int
    # Whether shrinking came to its end, and was not cut short.
    minimal: bool = False
    # The result of each time that it was sent again, and whether the first was on a new server.
    repeats: tuple[bool, ...] = ()
    on_new_server: bool = False
    only_on_forks: bool = False

    @property
    def traits(self) -> list[str]:
        return traits(self.fault, self.burst.asks, self.named)

    @property
    def stands_alone(self) -> bool:
        """Whether it is one wrong reply, to a request that others can differ from."""
        return self.fault.victim is not None and len(self.burst.lines) == 1 and self.minimal

    @property
    def code(self) -> str:
        found = self.fault.finding
        return ".".join([str(found.code), *(self.traits if found.check == CHECK else ())])

    @property
    def shrunk(self) -> str:
        count, also = len(self.burst.lines), ", ".join(self.named)
        requests = f"{count} request{'s' * (count != 1)}" + (f", with {also} on" if also else "")
        words = f"It takes {requests}" if self.minimal else f"It is not fully shrunk: {requests}"
        return words + (f" (found among {self.found_in})" if self.found_in > count else "")

    @property
    def rate(self) -> str:
        if not self.repeats:
            return "There was no chance to send that again"
        times = f"Sent again, that failed {sum(self.repeats)} of {len(self.repeats)} times"
        if self.on_new_server:
            return f"{times}, {'also' if self.repeats[0] else 'but not'} on a newly started server"
        return times

    def finding(self) -> Finding:
        found = self.fault.finding
        message = f"{found.message.rstrip('.')}. {self.shrunk}. {self.rate}"
        if self.only_on_forks:
            found, message = replace(found, verdict=Verdict.ERROR), f"{ONLY_ON_FORKS}: {message}"
        return replace(found, code=self.code, message=message)


class _Halt(Exception):
    """The time is up, or the server cannot be had again."""


class Shrinker:
    """Improves `failure` in place, so that an interruption keeps the best so far."""

    def __init__(self, rig: Rig, failure: Failure, changed: Callable[[], None], emit: Emit) -> None:
        self.failure, self._rig, self._changed, self._emit = failure, rig, changed, emit
        self._seconds = self._deadline = 0.0
        self._history = [*rig.session.history]
        self._code = failure.fault.finding.code
        passing = [burst.seconds for burst in self._history if not burst.faults]
        # A hang would otherwise spend all of the time in one trial.
        hangs = any(reply.error_kind == "timeout" for reply in failure.burst.replies)
        patience = max([_SHORTEST_TIMEOUT_S, *(5 * seconds for seconds in passing)])
        self._timeout = min(patience, rig.session.live.target.timeout) if hangs else None
        self._after_failure, self._trials = True, 0
        self._found_on_a_fork = rig.session.live.result.forked

    def reduce(self, seconds: float) -> None:
        """Find the fewest requests, and their fewest features."""
        self._begin(f"shrinking {self.failure.found_in} requests", seconds)
        with suppress(_Halt):
            if self._fewest():
                shrink.simplest(self.failure.burst.asks, self._still_fails)
                self.failure.minimal = True

    def confirm(self, seconds: float) -> None:
        """Find the fewest settings, and count how often it fails. This may start many servers."""
        failure, rig = self.failure, self._rig
        self._begin(f"repeating {failure.code}", seconds)
        asks = failure.burst.asks
        with suppress(_Halt):
            shrink.least(failure.settings, lambda row: self._still_fails(asks, tuple(row)))
        with suppress(_Halt):
            affordable = rig.starts_cheaply or not failure.stands_alone
            if rig.session.live.managed and affordable and self._left() > rig.start_s:
                self._start(failure.settings)
                failure.on_new_server = True
            quick = self._timeout is None and rig.starts_cheaply
            for _ in range(_CHEAP_REPEATS if quick else _REPEATS):
                failure.repeats += (self._play(asks, failure.settings) is not None,)
                self._changed()
        if self._found_on_a_fork:
            failure.only_on_forks = not self._fails_on_a_plain_start()
            self._changed()

    def _fails_on_a_plain_start(self) -> bool:
        """This takes its time even where none is left."""
        failure, rig = self.failure, self._rig
        with suppress(ServerError, RunnerError, NoParrot):
            rig.start(failure.settings, plain=True)
            for _ in range(_CHEAP_REPEATS):
                if rig.play(failure.burst.asks, self._timeout).faults:
                    return True
        return False

    def _begin(self, step: str, seconds: float) -> None:
        self._emit(Step(self._rig.scope, step))
        self._seconds, self._deadline = seconds, time.monotonic() + seconds

    def _fewest(self) -> bool:
        """False if nothing brings the fault back."""
        burst, victim = self.failure.burst, self.failure.fault.victim
        unanswered = {place for place, reply in enumerate(burst.replies) if not reply.ok}
        for group in shrink.small_groups(burst.asks, victim, unanswered):
            if self._left() < (1 - _FOR_SMALL_GROUPS) * self._seconds:
                break
            if self._fails(group):
                return True
        # It takes more requests, or luck, or what earlier bursts left behind.
        depth = 1
        while not self._fails_at_times(_joined(self._history[-depth:])):
            if depth >= len(self._history):
                return False
            depth *= 4
        shrink.pare(self.failure.burst.asks, self._fails_at_times)
        return True

    def _fails_at_times(self, asks: Sequence[Ask]) -> bool:
        return bool(asks) and any(self._fails(shrink.from_zero(asks)) for _ in range(_TRIES))

    def _still_fails(self, asks: Sequence[Ask], settings: Row | None = None) -> bool:
        """For a simpler form, which is not worth the time that counting needs."""
        if self._left() < 2.5 * self._rig.start_s:
            raise _Halt
        return self._fails(asks, settings)

    def _fails(self, asks: Sequence[Ask], settings: Row | None = None) -> bool:
        """Send a candidate. If it fails in the same way, it is the failure from now on."""
        failure, rig = self.failure, self._rig
        settings = failure.settings if settings is None else settings
        shown = self._play(asks, settings)
        if shown and rig.starts_cheaply and len(rig.session.history) > 1:
            # An earlier trial may have prepared the ground, and a new server has seen none.
            shown = self._play(asks, settings) or self._play(asks, settings)
        if shown:
            failure.burst, failure.fault = shown
            failure.server = rig.session.live.result
            failure.settings, failure.named = rig.settings, rig.named_settings
            self._changed()
        return shown is not None

    def _play(self, asks: Sequence[Ask], settings: Row) -> tuple[Burst, Fault] | None:
        if self._left() <= 0:
            raise _Halt
        if settings != self._rig.settings or self._is_spoiled():
            self._start(settings)
        self._trials += 1
        best = len(self.failure.burst.lines)
        detail = f"seconds; trial {self._trials}, {best} requests fail"
        self._emit(Progress(int(self._seconds - self._left()), int(self._seconds), detail))
        burst = self._rig.play(asks, self._timeout)
        same = next((one for one in burst.faults if one.finding.code == self._code), None)
        self._after_failure = same is not None
        return (burst, same) if same and burst.lines else None

    def _is_spoiled(self) -> bool:
        """After a failure, the next trial could fail for that reason alone."""
        rig = self._rig
        if rig.session.ruined or not self._after_failure:
            return rig.session.ruined
        return rig.starts_cheaply or bool(rig.play([Ask()], self._timeout).faults)

    def _start(self, settings: Row) -> None:
        rig = self._rig
        if not rig.session.live.managed or self._left() < rig.start_s:
            raise _Halt
        try:
            rig.start(settings)
        except (ServerError, RunnerError, NoParrot):
            self._deadline = 0
            raise _Halt from None
        self._after_failure = False

    def _left(self) -> float:
        return self._deadline - time.monotonic()


def _joined(bursts: Sequence[Burst]) -> list[Ask]:
    """One after the other, as they were sent."""
    asks, start = [], 0.0
    for burst in bursts:
        asks += [shrink.moved(ask, start) for ask in burst.asks]
        start += burst.seconds
    return asks
