"""What a case's load came to. It grows as exchanges finish, and keeps few of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import asdict

from servegate._records.exchange import BUSY, Exchange
from servegate._records.finding import Scope
from servegate._records.run import CaseResult, Measured, StageResult
from servegate._traffic.load.summary import add_known

SAMPLE = 256
MOST_ERRORS = 12
# Request ids, sizes and times, which make one error look like many.
_VARIABLE = re.compile(r"(?<!^HTTP )\b[\w-]*\d[\w-]*")


@dataclass
class Failure:
    """The requests that failed in one way. The last group holds all beyond MOST_ERRORS."""

    first: Exchange
    count: int = 0
    warmup: int = 0
    mixed: bool = False


@dataclass
class LoadOutcome:
    measured: Measured = field(default_factory=lambda: Measured(planned=0))
    stages: list[StageResult] = field(default_factory=list)
    highest_rate: float | None = None
    # Warm-up requests sent.
    warmup: int = 0
    # Why it stopped early.
    stopped: str | None = None
    interrupt: KeyboardInterrupt | None = None
    # Why the client was the bottleneck, for each stage in which it was.
    doubts: list[str] = field(default_factory=list)
    # Timed requests that had to wait for a busy server.
    throttled: int = 0
    # Usage over every success, warm-up too. None if any lacked the figure.
    spent_prompt: int | None = 0
    spent_output: int | None = 0
    spent_cached: int | None = 0
    # Whether a request with no answer is no failure, such as a recorded one that was refused.
    excused: Callable[[Exchange], bool] | None = None
    _failures: dict[str, Failure] = field(default_factory=dict)
    _sample: dict[int, Exchange] = field(default_factory=dict)
    _beyond_sample: float = float("inf")

    @property
    def failures(self) -> list[Failure]:
        """In the order in which each error first came."""
        return list(self._failures.values())

    @property
    def sample(self) -> list[Exchange]:
        """The first timed exchanges, by index."""
        return [self._sample[index] for index in sorted(self._sample)]

    def add(self, exchange: Exchange) -> None:
        warming = exchange.phase == "warmup"
        self.warmup += warming
        if exchange.throttled and not warming:
            self.throttled += 1
        if not exchange.ok and self.excused and self.excused(exchange):
            return
        if not warming and exchange.index is not None and exchange.index < self._beyond_sample:
            self._sample[exchange.index] = exchange
            if len(self._sample) > SAMPLE:
                self._beyond_sample = last = max(self._sample)
                del self._sample[last]
        if exchange.ok:
            self.spent_prompt = add_known(self.spent_prompt, exchange.prompt_tokens)
            self.spent_output = add_known(self.spent_output, exchange.output_tokens)
            self.spent_cached = add_known(self.spent_cached, exchange.cached_tokens)
            return
        busy = exchange.status in BUSY and exchange.error_kind != "cancelled"
        error = _VARIABLE.sub("#", (exchange.error or "")[:300])
        key = f"{exchange.error_kind} {exchange.status}" if busy else error
        # What we caused is never mixed with what the server did, as the verdicts differ.
        mixed = key not in self._failures and len(self._failures) >= MOST_ERRORS
        mixed = mixed and not busy and exchange.error_kind not in ("client", "cancelled")
        failure = self._failures.setdefault("" if mixed else key, Failure(exchange, mixed=mixed))
        failure.count += 1
        failure.warmup += warming

    def result(self, scope: Scope, **fields: Any) -> CaseResult:
        own: dict[str, Any] = {
            "name": scope.case or "",
            "server": scope.server or "",
            "release": scope.release,
            "warmup": self.warmup,
            "stages": self.stages,
            "highest_rate": self.highest_rate,
            "timing_trusted": not (self.doubts or self.throttled),
        }
        return CaseResult(**asdict(self.measured) | own | fields)
