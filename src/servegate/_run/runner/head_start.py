"""Starts a few servers at once, since a start mostly keeps one core busy and nothing is timed.

The slots are divided into waves. A wave's servers are prepared in order, each in a thread, and
start as soon as there is memory for them. They then take their turns in the main thread. A parrot
with no cases goes first, so that its checks run while the others start. Before any case is sent,
every start has ended and the parrot has stopped: timings never share the machine.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from servegate._models.model import model_of
from servegate._records.events import Event, Note, Progress
from servegate._run.resolve.matrix import Slot
from servegate._run.runner.earlier import earlier_starts
from servegate._run.runner.hold import hold
from servegate._run.runner.lifecycle import OpenRun
from servegate._servers.footprint import can_share, expected_gib, sleeps
from servegate._servers.live import LiveServer
from servegate._servers.serve import unused_log
from servegate._system.machine import available_gib, usable_cores

_MOST_AT_ONCE = 3
# The sizes are estimates, so only this much of the available memory is given out.
_SHARE_OF_MEMORY = 2 / 3
_PAUSE_S = 0.05


def spare_gib() -> float:
    """The memory that servers may take side by side."""
    return available_gib() * _SHARE_OF_MEMORY


def waves(slots: Sequence[Slot]) -> list[list[Slot]]:
    """The slots in the order in which they run, grouped by which start together."""
    sharing = [slot for slot in slots if usable_cores() > 1 and can_share(slot.spec)]
    parrots = [
        slot for slot in sharing if model_of(slot.spec).built_as == "parrot" and not slot.work
    ]
    found: list[list[Slot]] = []
    for slot in [slot for slot in slots if slot not in parrots]:
        last = found[-1] if found else []
        # A miniature's failure is judged by whether an earlier release served it.
        miniature = model_of(slot.spec).built_as == "miniature"
        can_wait = slot in sharing and sleeps(slot.spec) and not miniature
        if can_wait and 0 < len(last) < _MOST_AT_ONCE and last[-1] in sharing:
            last.append(slot)
        else:
            found.append([parrots.pop(0), slot] if parrots and slot in sharing else [slot])
    return found + [parrots[at : at + 2] for at in range(0, len(parrots), 2)]


class _Abandoned(BaseException):
    """Unwinds a start whose server is no longer wanted."""


class _Start:
    """One server's start, in a thread. Its events wait until the main thread shows them."""

    def __init__(self, run: OpenRun, slot: Slot, wave: "Wave", after: "_Start | None") -> None:
        self.slot, self.stack = slot, ExitStack()
        self.events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        # `placed`: it has its memory, or must wait for its turn. `done`: it is up, or failed.
        self.placed, self.turn, self.done = (threading.Event() for _ in range(3))
        self.deferred = self.abandoned = False
        self.outcome: LiveServer | BaseException = _Abandoned()
        self._wave, self._after = wave, after
        self._held = hold(
            slot,
            run.results.logs,
            run.timeout,
            self._emit,
            allow_unready=True,
            earlier=earlier_starts(run, slot),
            admit=self._admit,
        )
        threading.Thread(target=self._start, daemon=True).start()

    @property
    def quiet(self) -> bool:
        return self.done.is_set() or (self.deferred and not self.turn.is_set())

    def _start(self) -> None:
        try:
            if self._after:
                self._wait_until(self._after.placed.is_set)
            self.outcome = self.stack.enter_context(self._held)
        except BaseException as error:
            self.outcome = error
        finally:
            self.placed.set()
            self.done.set()

    def _admit(self, model: Path | None) -> None:
        fits = self._wave.reserve(expected_gib(self.slot.spec, model))
        self.deferred = not fits and self._after is not None
        self.placed.set()
        if self.deferred:
            self._wait_until(self.turn.is_set)
        elif (after := self._after) and after._after:
            # A third start at once would slow the first, which the run is waiting for.
            self._wait_until(after.done.is_set)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self.abandoned):
            time.sleep(_PAUSE_S)
        if self.abandoned:
            raise _Abandoned

    def _emit(self, event: Event) -> None:
        if self.abandoned:
            raise _Abandoned
        # Only the start that is waited for shows its progress.
        if self.turn.is_set() or not isinstance(event, Progress):
            self.events.put(event)


class Wave:
    """The starts of one wave. `provide` gives each server in the order of the slots."""

    def __init__(self, run: OpenRun) -> None:
        self._run = run
        self._free_gib = spare_gib()
        self._starts: list[_Start] = []

    def add(self, slot: Slot) -> None:
        log = unused_log(self._run.results.logs, slot.scope)
        self._run.logs[slot.scope] = [log, log.with_suffix(".setup.log")]
        self._starts.append(_Start(self._run, slot, self, next(reversed(self._starts), None)))

    def reserve(self, gib: float) -> bool:
        """Whether there is room. Once one server has found none, no later one does."""
        self._free_gib -= gib
        return self._free_gib >= 0

    @contextmanager
    def provide(self, slot: Slot) -> Iterator[LiveServer]:
        own = next(start for start in self._starts if start.slot is slot)
        own.turn.set()
        for start in [own, *(self._starts if slot.work else ())]:
            self._show_until_quiet(start)
        if isinstance(own.outcome, BaseException):
            raise own.outcome
        with own.stack:
            yield own.outcome

    def close(self) -> None:
        """Stop every server, and every start that is under way."""
        with ExitStack() as stack:
            for start in self._starts:
                start.abandoned = True
                stack.callback(start.stack.close)
                stack.callback(start.done.wait)

    def _show_until_quiet(self, start: _Start) -> None:
        over = start.done.is_set()
        while not (start.quiet and start.events.empty()):
            with suppress(queue.Empty):
                event = start.events.get(timeout=_PAUSE_S)
                # The steps of a start that ended meanwhile would look as if they took no time.
                if isinstance(event, Note) or not over:
                    self._run.emit(event)


@contextmanager
def started_together(run: OpenRun, slots: Sequence[Slot]) -> Iterator[Wave]:
    wave = Wave(run)
    try:
        for slot in slots:
            wave.add(slot)
        yield wave
    finally:
        wave.close()
