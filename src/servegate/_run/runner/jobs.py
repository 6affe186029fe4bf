"""Judges several servers at once, for `--jobs`.

Each job has a thread. Jobs prepare their servers one after another, and a server starts once there
is memory for it. Starts and checks then overlap. Cases never do, since even those that are not
timed judge whether the client kept up: a job sends them in its `turn`, while the others stand idle.

The main thread shows the jobs' events, and takes the signals. After an interruption, or an error in
one job, each job meets a KeyboardInterrupt when it next polls, and unwinds as the main one would.
"""

import dataclasses
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from enum import IntEnum, auto
from pathlib import Path

from servegate._models.model import model_of
from servegate._plan.servers import Server, resolved
from servegate._records.events import Event, Progress, Step
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.options import Options
from servegate._run.runner.head_start import spare_gib
from servegate._run.runner.lifecycle import OpenRun
from servegate._run.runner.stopwatch import Stopwatch
from servegate._servers.footprint import can_share, expected_gib
from servegate._system.machine import usable_cores

_PAUSE_S = 0.05
_CHECKS_OF_A_FAMILY = 8


def can_overlap(spec: Server) -> bool:
    """A URL or a command may lead to another job's backend, and has no known size."""
    # A miniature's failure is judged by whether an earlier release served it.
    return can_share(spec) and model_of(spec).built_as != "miniature"


def can_stand_by(slot: Slot) -> bool:
    """Whether it can be up during other jobs' turns, and they during its own."""
    # Work that is known to fail would run outside its turn.
    late = any(work.title in slot.known_failures for work in slot.work)
    # Only limits and a sweep would show an idle server that spins beside the other's cases.
    timed = any(slot.spec.limits_of(work) for work in slot.work) or any(c.sweep for c in slot.cases)
    return can_overlap(slot.spec) and not (late or timed)


def servers_at_once(options: Options, slots: Sequence[Slot]) -> int:
    """Families and settings are many, and small, so they get every core unless `--jobs` says."""
    are_many = any(resolved(slot.spec).is_of_many for slot in slots)
    return options.jobs or (usable_cores() if are_many else 1)


def checks_at_once(options: Options, slot: Slot) -> int:
    """A family's checks take less time together, since they then share the engine's steps."""
    return _CHECKS_OF_A_FAMILY if slot.subject.is_of_families else options.jobs or 1


class _Stage(IntEnum):
    PREPARING = auto()
    # For memory, or for the cases of other jobs.
    WAITING = auto()
    STARTING = auto()
    READY_TO_SEND = auto()
    CHECKING = auto()
    DONE = auto()


class Job:
    """One server's share of `run`. With no other job beside it, it never waits."""

    def __init__(self, run: OpenRun, memory_gib: float = 0.0) -> None:
        self.run = run
        self._earlier: Sequence[Job] = ()
        self._later: Sequence[Job] = ()
        self._stage, self._memory_gib, self._taken_gib = _Stage.PREPARING, memory_gib, 0.0

    def admit(self, spec: Server, model: Path | None) -> None:
        """Wait until the server fits beside those of the other jobs, or until they have ended."""
        if not (self._earlier or self._later):
            return
        self._taken_gib = expected_gib(spec, model)

        def fits() -> bool:
            taken = [job._taken_gib for job in self._earlier if job._stage < _Stage.DONE]
            return not taken or sum(taken) + self._taken_gib <= self._memory_gib

        if not fits():
            self._stage = _Stage.WAITING
            self._wait_until(fits)
        self._stage = _Stage.STARTING

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Have the machine alone, after the earlier jobs. For jobs that all run at once."""
        idle = (_Stage.WAITING, _Stage.READY_TO_SEND, _Stage.DONE)
        self._stage = _Stage.READY_TO_SEND
        self._wait_until(
            lambda: (
                all(job._stage >= _Stage.CHECKING for job in self._earlier)
                and all(job._stage in idle for job in self._later)
            )
        )
        yield
        self._stage = _Stage.CHECKING
        self._wait_until(lambda: all(job._stage != _Stage.READY_TO_SEND for job in self._later))

    def _do(self, work: "Callable[[Job], None]", senders: int) -> None:
        try:
            if len(self._earlier) >= senders > 0:
                self._stage = _Stage.WAITING
                self._wait_until(
                    lambda: all(j._stage >= _Stage.CHECKING for j in self._earlier[:senders])
                )
            self._wait_until(lambda: all(job._stage >= _Stage.STARTING for job in self._earlier))
            work(self)
        finally:
            self._stage = _Stage.DONE

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not self.run.results.interrupted.is_set():
            if condition():
                return
            time.sleep(_PAUSE_S)
        raise KeyboardInterrupt


def run_jobs(
    run: OpenRun, works: Sequence[Callable[[Job], None]], at_once: int, senders: int = 0
) -> None:
    """Do each work as a job. Their findings join the run's in the order of `works`.

    The others begin once the first `senders` have had their `turn`.
    """
    if at_once == 1:
        for work in works:
            work(Job(run))
        return
    events: queue.SimpleQueue[Event] = queue.SimpleQueue()
    jobs = _jobs_of(run, len(works), events)
    try:
        with ThreadPoolExecutor(at_once) as threads:
            try:
                left = [
                    threads.submit(job._do, w, senders) for job, w in zip(jobs, works, strict=True)
                ]
                while left or not events.empty():
                    with suppress(queue.Empty):
                        run.emit(events.get(timeout=_PAUSE_S))
                    for ended in [future for future in left if future.done()]:
                        left.remove(ended)
                        ended.result()
            except BaseException:
                run.results.interrupted.set()
                raise
    finally:
        run.findings += [finding for job in jobs for finding in job.run.findings]


def _jobs_of(run: OpenRun, count: int, events: queue.SimpleQueue[Event]) -> list[Job]:
    """They share the run's servers and cases, in which each changes only its own."""

    def emit(event: Event) -> None:
        if run.results.interrupted.is_set() and isinstance(event, Step | Progress):
            raise KeyboardInterrupt
        events.put(event)

    def own() -> OpenRun:
        results, stopwatch = run.results.part(), Stopwatch()
        return dataclasses.replace(
            run, results=results, emit=emit, stopwatch=stopwatch, findings=[]
        )

    memory = spare_gib()
    jobs = [Job(own(), memory) for _ in range(count)]
    for index, job in enumerate(jobs):
        job._earlier, job._later = jobs[:index], jobs[index + 1 :]
    return jobs
