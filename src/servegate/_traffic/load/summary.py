"""Counts, percentiles and rates, from the records of requests alone."""

import math
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain

from servegate._plan.cases import Targets
from servegate._records.exchange import Exchange
from servegate._records.run import Measured, Percentiles

_SERIES = ("ttft_ms", "tpot_ms", "e2e_ms", "service_ms", "queue_ms", "lag_ms")


class StageTotals:
    """What the figures of one stage need: under 100 bytes a request, however long its answer."""

    def __init__(self, targets: Targets | None = None) -> None:
        self.targets = targets
        self.succeeded = self.failed = self.good = 0
        self.prompt_tokens: int | None = 0
        self.output_tokens = array("q")
        self.series = {name: array("d") for name in _SERIES}
        # Gaps are rounded, so a count of each value is exact and stays small.
        self.gaps: Counter[float] = Counter()
        self.first_due = math.inf
        self.sent, self.ended = array("d"), array("d")

    def add(self, exchange: Exchange) -> None:
        waited = exchange.queue_ms + exchange.lag_ms
        e2e = max(exchange.e2e_ms or 0.0, waited)
        self.first_due = min(self.first_due, exchange.due_at)
        self.sent.append(exchange.due_at + waited / 1000)
        self.ended.append(exchange.due_at + e2e / 1000)
        if not exchange.ok:
            self.failed += 1
            return
        self.succeeded += 1
        self.good += self.targets is not None and meets(exchange, self.targets)
        self.prompt_tokens = add_known(self.prompt_tokens, exchange.prompt_tokens)
        if exchange.output_tokens is not None:
            self.output_tokens.append(exchange.output_tokens)
        for name, series in self.series.items():
            value = e2e - waited if name == "service_ms" else getattr(exchange, name)
            if value is not None:
                series.append(value)
        if exchange.gaps_ms:
            self.gaps.update(exchange.gaps_ms)


def meets(exchange: Exchange, targets: Targets) -> bool:
    """An answer that came all at once has no time per token to miss; its first token is its end."""
    first = exchange.e2e_ms if exchange.ttft_ms is None else exchange.ttft_ms
    # Without usage, the mean gap is the longest that a token can have taken.
    gaps = exchange.gaps_ms or [0.0]
    per_token = sum(gaps) / len(gaps) if exchange.tpot_ms is None else exchange.tpot_ms
    pairs = (
        (first, targets.ttft_ms),
        (per_token, targets.tpot_ms),
        (exchange.e2e_ms, targets.e2e_ms),
    )
    return all(limit is None or (value is not None and value <= limit) for value, limit in pairs)


def add_known(total: int | None, more: int | None) -> int | None:
    """A sum that is unknown once any term is."""
    return None if total is None or more is None else total + more


def summarise(
    exchanges: Iterable[Exchange], planned: int, targets: Targets | None = None
) -> Measured:
    """The figures of the timed requests among `exchanges`, in any order."""
    stages: defaultdict[int | None, StageTotals] = defaultdict(lambda: StageTotals(targets))
    for exchange in exchanges:
        if exchange.phase == "timed":
            stages[exchange.stage].add(exchange)
    return measure(list(stages.values()), planned)


def measure(stages: Sequence[StageTotals], planned: int) -> Measured:
    """The figures of stages that ran one after another. The pauses between them do not count."""
    stages = [stage for stage in stages if stage.sent]
    succeeded, failed = sum(s.succeeded for s in stages), sum(s.failed for s in stages)
    lengths = list(chain.from_iterable(s.output_tokens for s in stages))
    output = sum(lengths) if len(lengths) == succeeded else None
    prompts = [s.prompt_tokens for s in stages if s.prompt_tokens is not None]
    duration = sum(max(s.ended) - s.first_due for s in stages)
    busy = sum(end - start for s in stages for start, end in zip(s.sent, s.ended, strict=True))

    def per_second(count: int | None) -> float | None:
        return round(count / duration, 4) if count is not None and succeeded and duration else None

    def over(name: str) -> Percentiles | None:
        return percentiles(chain.from_iterable(s.series[name] for s in stages))

    return Measured(
        planned=planned,
        succeeded=succeeded,
        failed=failed,
        unsent=planned - succeeded - failed,
        prompt_tokens=sum(prompts) if len(prompts) == len(stages) else None,
        output_tokens=output,
        output_tokens_sd=None if output is None else _deviation(lengths),
        ttft_ms=over("ttft_ms"),
        tpot_ms=over("tpot_ms"),
        gap_ms=percentiles(sum((s.gaps for s in stages), Counter[float]())),
        e2e_ms=over("e2e_ms"),
        service_ms=over("service_ms"),
        queue_ms=over("queue_ms"),
        lag_ms=over("lag_ms"),
        duration_s=round(duration, 6) if stages else None,
        requests_per_s=per_second(succeeded),
        output_tokens_per_s=per_second(output),
        goodput_per_s=per_second(
            sum(s.good for s in stages) if stages and stages[0].targets else None
        ),
        mean_concurrency=round(busy / duration, 2) if duration else None,
        peak_concurrency=max(map(_peak, stages), default=None),
    )


def percentiles(values: Iterable[float]) -> Percentiles | None:
    """Interpolated as numpy's are by default. A `Counter` stands for its elements."""
    counts = Counter(values)
    if not counts:
        return None
    distinct = sorted(counts)
    ranks = list(accumulate(counts[value] for value in distinct))
    size = ranks[-1]

    def at(share: float) -> float:
        rank, weight = divmod(share * (size - 1), 1)
        low, high = (distinct[bisect_right(ranks, min(r, size - 1))] for r in (rank, rank + 1))
        return round(low + (high - low) * weight, 4)

    mean = math.fsum(value * count for value, count in counts.items()) / size
    return Percentiles(round(mean, 4), at(0.5), at(0.9), at(0.99))


def _deviation(values: list[int]) -> float | None:
    size = len(values)
    if size < 2:
        return None
    spread = size * sum(value * value for value in values) - sum(values) ** 2
    return round(math.sqrt(spread / (size * (size - 1))), 4)


def _peak(stage: StageTotals) -> int:
    ends = sorted(stage.ended)
    starts = enumerate(sorted(stage.sent), start=1)
    return max(1, *(started - bisect_right(ends, start) for started, start in starts))
