"""Runs a case's load: the warm-up, then its stages or its sweep."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import asdict

from servegate._plan.cases import Case, Saturation, Stage, Targets
from servegate._records.errors import UsageError
from servegate._records.events import Emit, Progress, silent
from servegate._records.exchange import Exchange, Record, Watch
from servegate._records.request import Workload
from servegate._records.run import StageResult
from servegate._traffic.client.loop import deferred_interrupts
from servegate._traffic.client.target import Target
from servegate._traffic.load.outcome import LoadOutcome
from servegate._traffic.load.saturation import BURST_S, Burst, stages_up_to
from servegate._traffic.load.schedule import Batch, Share, cap_of, measures_shedding
from servegate._traffic.load.sender import Job, Sender
from servegate._traffic.load.strain import Delay, Strain
from servegate._traffic.load.summary import StageTotals, measure
from servegate._traffic.load.sweep import next_rate
from servegate._traffic.load.workers import WorkerPool, worker_pool


def run_load(
    target: Target,
    workload: Workload,
    case: Case,
    record: Record,
    *,
    watch: Watch | None = None,
    emit: Emit = silent,
    part: tuple[int, int] = (0, 1),
    start_at: float | None = None,
    excused: Callable[[Exchange], bool] | None = None,
) -> LoadOutcome:
    """Send the share `part` = (i, n) of `case`, its timed requests from the epoch `start_at`.

    An interruption is returned in the outcome, for the caller to raise once it has the result.
    """
    if case.sweep and not case.sweep.saturation and (case.targets or Targets()) == Targets():
        raise UsageError(f"the sweep of the case {case.name} needs targets to search within")
    if case.sweep and part[1] > 1:
        raise UsageError(f"the sweep of the case {case.name} cannot be split over pods")
    job = Job(target, workload, case, part)
    with deferred_interrupts() as interrupts:
        ledger = _Ledger(job, LoadOutcome(excused=excused), record, watch, emit, interrupts)
        try:
            with _senders(job, ledger) as sender:
                for batch in ledger.batches():
                    start = start_at if batch.number == 0 and start_at else time.time()
                    start += case.stage_pause if batch.number else 0.0
                    ledger.strain.cpu = sender.send(batch, start)
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)
        return ledger.close()


def _senders(job: Job, ledger: "_Ledger") -> AbstractContextManager[Sender | WorkerPool]:
    if job.case.workers > 1:
        return worker_pool(job, ledger.add, ledger.reason_to_stop)
    return nullcontext(Sender(job, ledger.add, ledger.reason_to_stop))


class _Ledger:
    """Counts each exchange, and from the counts decides what is sent next."""

    def __init__(
        self,
        job: Job,
        outcome: LoadOutcome,
        record: Record,
        watch: Watch | None,
        emit: Emit,
        interrupts: list[KeyboardInterrupt],
    ) -> None:
        self._job, self._case = job, job.case
        self._record, self._watch, self._emit, self._interrupts = record, watch, emit, interrupts
        self._outcome = outcome
        self._stages: list[tuple[Batch, int, StageTotals, Strain]] = []
        self.strain = Strain()
        self._done = self._strikes = 0
        self._answered_at = self._reported_at = 0.0
        self._burst: Burst | None = None
        if not self._case.sweep:
            for stage in self._case.load:
                self._plan(stage)

    def _plan(self, stage: Stage) -> None:
        first = sum(batch.stage.requests for batch, *_ in self._stages)
        waits = not measures_shedding(self._case)
        batch = Batch("timed", len(self._stages), first, stage, waits=waits)
        (mine, parts), workers = self._job.part, self._case.workers
        planned = stage.requests
        if parts > 1:
            ours = [(mine + parts * number, parts * workers) for number in range(workers)]
            shares = (Share(self._case, self._job.workload, part) for part in ours)
            planned = sum(1 for share in shares for _ in share.requests(batch))
        self._stages.append((batch, planned, StageTotals(self._case.targets), Strain()))

    def batches(self) -> Iterator[Batch]:
        case = self._case
        search = case.sweep if case.sweep and not case.sweep.saturation else None
        if search:
            self._plan_step(search.min_rate)
        elif case.sweep and case.sweep.saturation:
            yield from self._saturate(case.sweep.saturation)
        if case.warmup and not self.reason_to_stop():
            concurrency = case.load[0].concurrency or 1
            yield Batch("warmup", None, 0, Stage(requests=case.warmup, concurrency=concurrency))
        missed = None
        # A sweep adds to the list as it goes.
        for batch, planned, totals, strain in self._stages:
            if self.reason_to_stop():
                return
            self.strain = strain
            yield batch
            if search and not self._outcome.stopped:
                if totals.good >= math.ceil(round(search.attainment * planned, 6)):
                    self._outcome.highest_rate = batch.stage.rate
                else:
                    missed = batch.stage.rate
                rate = next_rate(search, self._outcome.highest_rate, missed)
                if rate and len(self._stages) < search.steps:
                    self._plan_step(rate)

    def _saturate(self, spec: Saturation) -> Iterator[Batch]:
        """The burst counts as a warm-up. Then the stages are known."""
        cap, self._burst = self._case.concurrency, Burst(spec)
        burst = Stage(requests=spec.burst, rate=spec.burst / BURST_S, concurrency=cap)
        yield Batch("warmup", None, 0, burst, spec.burst_timeout_s, waits=False)
        if not self.reason_to_stop() and (rate := self._burst.saturation()):
            self._outcome.highest_rate = rate
            for stage in stages_up_to(rate, spec, cap):
                self._plan(stage)
        self._burst = None

    def _plan_step(self, rate: float) -> None:
        case = self._case
        self._plan(Stage(requests=case.requests, rate=rate, concurrency=case.concurrency))

    def add(self, exchange: Exchange, body: bytes, delay: Delay) -> None:
        self._record(exchange, body)
        if self._burst:
            self._burst.add(exchange)
            if exchange.error_kind == "cancelled" and not self._outcome.stopped:
                # The burst is meant to be more than the server can answer in time.
                return
        self._outcome.add(exchange)
        self._notice_death(exchange)
        if exchange.stage is not None:
            _, _, totals, strain = self._stages[exchange.stage]
            totals.add(exchange)
            self._done += 1
            if exchange.ok:
                strain.add(delay)

    def _notice_death(self, exchange: Exchange) -> None:
        """A server is dead when request after request gets nothing, and none gets anything."""
        kind = exchange.error_kind
        sent = exchange.due_at + (exchange.queue_ms + exchange.lag_ms) / 1000
        silence = kind == "timeout" and sent >= self._answered_at
        # A port forwarder with nothing behind it accepts, and then hangs up.
        dropped = kind == "truncated" and exchange.status is None
        if exchange.ok or exchange.chunks:
            self._strikes = 0
            self._answered_at = exchange.due_at + (exchange.e2e_ms or 0.0) / 1000
        elif kind == "connect" or silence or dropped:
            self._strikes += 1
            if self._strikes >= (20 if dropped or self._case.allowed_error_rate else 3):
                reason = f"the server stopped answering ({exchange.error})"
                self._outcome.stopped = self._outcome.stopped or reason

    def reason_to_stop(self) -> str | None:
        outcome = self._outcome
        if (now := time.monotonic()) - self._reported_at > 0.25:
            self._reported_at = now
            failed = sum(failure.count for failure in outcome.failures)
            total = sum(planned for _, planned, *_ in self._stages)
            self._emit(Progress(self._done, total, f"{failed:,} failed" if failed else ""))
        if not outcome.stopped:
            outcome.stopped = "interrupted" if self._interrupts else self._watch and self._watch()
        return outcome.stopped or None

    def close(self) -> LoadOutcome:
        outcome = self._outcome
        if self._interrupts:
            outcome.interrupt = self._interrupts[0]
            outcome.stopped = outcome.stopped or "interrupted"
        for batch, planned, totals, strain in self._stages:
            outcome.measured = measure([totals], planned)
            rate, cap = batch.stage.rate, cap_of(batch.stage)
            outcome.stages.append(
                StageResult(**asdict(outcome.measured), rate=rate, concurrency=cap)
            )
            if doubt := strain.doubt(outcome.measured):
                where = f"in stage {len(outcome.stages)} " if len(self._stages) > 1 else ""
                outcome.doubts.append(where + doubt)
        if len(self._stages) > 1:
            planned = sum(stage.planned for stage in outcome.stages)
            outcome.measured = measure([totals for _, _, totals, _ in self._stages], planned)
        return outcome
