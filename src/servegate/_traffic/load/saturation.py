"""The rate at which a server works off a burst, and stages up to it, as in inference-perf."""

import math
from array import array
from bisect import bisect_right
from itertools import pairwise

from servegate._plan.cases import Saturation, Stage
from servegate._records.exchange import Exchange

# The burst is sent over this long, and the requests in flight are counted this often.
BURST_S = 5.0
_SAMPLE_S = 0.5


class Burst:
    """When each request of the burst was in flight."""

    def __init__(self, spec: Saturation) -> None:
        self._spec = spec
        self._sent, self._ended = array("d"), array("d")

    def add(self, exchange: Exchange) -> None:
        self._sent.append(exchange.due_at + (exchange.queue_ms + exchange.lag_ms) / 1000)
        # One that got no answer was never worked off.
        self._ended.append(
            exchange.due_at + (exchange.e2e_ms or 0) / 1000 if exchange.ok else math.inf
        )

    def saturation(self) -> float | None:
        """A percentile of the rates at which the number in flight fell. None if it hardly did."""
        sent, ended = sorted(self._sent), sorted(filter(math.isfinite, self._ended))
        if not ended:
            return None
        steps = range(math.ceil((ended[-1] - sent[0]) / _SAMPLE_S) + 1)
        moments = (sent[0] + step * _SAMPLE_S for step in steps)
        in_flight = (bisect_right(sent, at) - bisect_right(ended, at) for at in moments)
        falls = sorted((a - b) / _SAMPLE_S for a, b in pairwise(in_flight) if b < a)
        if len(falls) < 2:
            return None
        rank, weight = divmod(self._spec.percentile / 100 * (len(falls) - 1), 1)
        low, high = falls[int(rank)], falls[min(int(rank) + 1, len(falls) - 1)]
        return round(low + (high - low) * weight, 2)


def stages_up_to(rate: float, spec: Saturation, concurrency: int | None) -> list[Stage]:
    """From 1 a second to `rate`. Geometric steps grow closer as they near it."""
    shares = [step / max(1, spec.stages - 1) for step in range(spec.stages)]
    if spec.spacing == "linear":
        rates = [1 + (rate - 1) * share for share in shares]
    else:
        rates = [1 + rate - rate ** (1 - share) for share in shares]
    return [
        Stage(requests=max(1, int(each * spec.stage_s)), rate=each, concurrency=concurrency)
        for each in (round(each, 2) for each in rates)
    ]
