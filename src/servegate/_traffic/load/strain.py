"""The client's check of itself: whether its own delays are large beside what it measured."""

from array import array
from bisect import bisect_left

from msgspec import Struct

from servegate._records.run import Measured
from servegate._traffic.load.summary import percentiles

TICK = 0.01
# A delay matters when it passes both this share of the latency and a floor, in milliseconds.
# Below the floors is what any shared machine's scheduler does to a process.
_SHARE = 0.10
_FLOORS = {"p50": 20.0, "p99": 100.0}
_SATURATED = 0.9


class Delay(Struct, frozen=True):
    """The client's own delays to one request, in milliseconds."""

    # Being late to send, plus the longest that its first token can have waited to be read.
    late: float
    # In closed loop, how long its place in flight stood empty.
    starved: float


class Stalls:
    """When the loop was not listening, seen from a timer that should fire every TICK."""

    def __init__(self, now: float) -> None:
        self._expected = now + TICK
        self._began, self._ended = array("d"), array("d")

    def tick(self, now: float) -> None:
        if now - self._expected > 0.002:
            self._began.append(self._expected)
            self._ended.append(now)
        self._expected = now + TICK

    def before(self, stamp: float) -> float:
        """The seconds that bytes stamped at `stamp` may have lain unread."""
        if stamp > self._expected:
            return stamp - self._expected
        last = bisect_left(self._began, stamp) - 1
        if last < 0 or stamp > self._ended[last] + TICK:
            return 0.0
        return min(stamp, self._ended[last]) - self._began[last]


class Strain:
    """The delays of one stage's successful requests."""

    def __init__(self) -> None:
        self.late, self.starved = array("f"), array("f")
        # The share of a core that the busiest sending process used.
        self.cpu = 0.0

    def add(self, delay: Delay) -> None:
        self.late.append(delay.late)
        self.starved.append(delay.starved)

    def doubt(self, measured: Measured) -> str | None:
        """Why the stage's timings say more about the client than about the server, if they do."""
        for what, delays, latency in (
            ("it was late to send or read by", self.late, measured.ttft_ms or measured.e2e_ms),
            ("places in flight waited for a request for", self.starved, measured.e2e_ms),
        ):
            ours = percentiles(delays)
            for name, floor in _FLOORS.items() if ours and latency else ():
                delay, whole = getattr(ours, name), getattr(latency, name)
                if delay > max(floor, _SHARE * whole):
                    return f"{what} {delay:,.0f} ms at {name}, beside a latency of {whole:,.0f} ms"
        if self.cpu > _SATURATED and (measured.duration_s or 0) > 1:
            return f"it used {self.cpu:.0%} of a core"
        return None
