"""Which requests a process sends, and when. Every process computes the same whole schedule."""

import random
from collections.abc import Iterator
from itertools import accumulate, count

from msgspec import Struct

from servegate._plan.cases import Case, Stage
from servegate._records.exchange import Phase
from servegate._records.request import Timed, Workload


class Batch(Struct, frozen=True):
    """The warm-up, a stage, or a step of a sweep. It ends before the next one begins."""

    phase: Phase
    number: int | None
    first: int
    stage: Stage
    # What is unanswered after this many seconds is given up.
    limit_s: float | None = None
    # Whether a request that gets HTTP 429 or 503 is sent again.
    waits: bool = True

    @property
    def indexes(self) -> range:
        if self.phase == "warmup":
            return range(-1, -1 - self.stage.requests, -1)
        return range(self.first, self.first + self.stage.requests)


def measures_shedding(case: Case) -> bool:
    """Whether the case overloads a server on purpose, so that HTTP 429 and 503 are its result."""
    return bool(case.sweep or (case.allowed_error_rate and not case.recorded))


def cap_of(stage: Stage) -> int | None:
    """The most requests in flight."""
    return stage.concurrency or (None if stage.rate else 1)


class Share:
    """The part (i, n) of a case. The n parts together send exactly what one process would."""

    def __init__(self, case: Case, workload: Workload, part: tuple[int, int]) -> None:
        self._case, self._workload = case, workload
        self._mine, self._parts = part
        most = case.requests * case.sweep.steps if case.sweep else case.planned
        # The last request of each conversation, after which its history can go.
        turns = range(0 if workload.conversation(0) is None else most)
        self.last_turns = {workload.conversation(index): index for index in turns}
        if self.last_turns:
            # A conversation stays in one process, which so needs a place in flight in every stage.
            self._parts = min(self._parts, *(cap_of(stage) or self._parts for stage in case.load))

    def places(self, batch: Batch) -> int | None:
        """This part's share of the cap in flight."""
        cap = cap_of(batch.stage)
        if cap is None:
            return None
        return max(1, len(range(self._mine, cap, self._parts)))

    def requests(self, batch: Batch) -> Iterator[tuple[int, float | None]]:
        """Each index, and the seconds from the start at which it is due (None in closed loop)."""
        cap = cap_of(batch.stage)
        for index, offset in zip(batch.indexes, self._offsets(batch), strict=False):
            if self._parts > 1 and self.last_turns and batch.phase == "timed":
                conversation = self._workload.conversation(index)
                lane = index if conversation is None else conversation
            else:
                lane = index % cap if cap else index
            if lane % self._parts == self._mine:
                yield index, offset

    def _offsets(self, batch: Batch) -> Iterator[float | None]:
        rate, workload = batch.stage.rate, self._workload
        if rate and isinstance(workload, Timed) and workload.due(batch.first) is not None:
            return map(workload.due, batch.indexes)
        if rate and self._case.arrival == "poisson":
            draw = random.Random(f"{self._case.seed}/{batch.number}").expovariate
            return accumulate((draw(rate) for _ in count()), initial=0.0)
        if rate and self._case.arrival == "scattered":
            return _scattered(batch.stage.requests, rate, f"{self._case.seed}/{batch.number}")
        return (step / rate if rate else None for step in count())


def _scattered(requests: int, rate: float, seed: str) -> Iterator[float]:
    """Exponential gaps, scaled so that the last request is due when the stage's time is up."""

    def gaps() -> Iterator[float]:
        draw = random.Random(seed).expovariate
        return (draw(1) for _ in range(requests))

    scale = requests / rate / sum(gaps())
    return (scale * moment for moment in accumulate(gaps()))
