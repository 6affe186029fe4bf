"""What HTTP 429 and 503 have taught us about one server: how many at once, and how long to wait.

A request that is turned away beside others of ours may have been one too many, so no more than
those others go at once. After some answers the limit rises again, since a passing 503 must not
keep a whole run from overlapping its requests. Each time it has to come back, it holds for longer.

A request that is turned away alone shows that the server is shut: a rate limit, a gateway's
circuit breaker, or other people's traffic. Then only the oldest request is tried, until any is
answered. Patience counts from when the server shut, so one that keeps answering is never given up
on, however long our queue, and one that stays shut is waited for once.

A server may also turn away one class of requests for ever, and answer the rest. So each request
that is given up leaves far less patience for the next, and all those waits have a bounded sum.
"""

import math
from collections import Counter

# sglang-router shuts an engine off for 60 seconds, and quotas are commonly by the minute.
PATIENCE_S = 90.0
# Patience is kept apart for each page, by its path, and for all requests to the model.
MODEL = ""
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 5.0
_PATIENCE_LEFT = 1 / 16
_FIRST_HOLD = 8


class Throttle:
    """Shared by every client of a server. Times are those of `time.monotonic`."""

    def __init__(self) -> None:
        # The most requests in flight, and the time before which none is sent.
        self.places = math.inf
        self.not_before = 0.0
        # How many attempts were repeated, and how long sending has stood still for them.
        self.retries = 0
        self.paused_s = 0.0
        # How many requests were given up, by page or MODEL.
        self.given_up: Counter[str] = Counter()
        self._patience_s = PATIENCE_S
        self._shut_at: float | None = None
        self._limit = math.inf
        # How many answers the limit holds for, and how many it has had.
        self._hold, self._answers = _FIRST_HOLD, 0

    def answered(self) -> None:
        """A request got any other status."""
        if self._limit < math.inf:
            self._answers += 1
            if self._answers >= self._hold:
                self._limit *= 2
        self.reopen()

    def reopen(self) -> None:
        """The server is known not to be shut."""
        self._shut_at, self.places = None, self._limit

    def turned_away(self, kind: str, others: int, asked_s: float, first: float, now: float) -> bool:
        """Whether to send a request again that was `first` turned away at that time.

        `others` are still in flight, and `asked_s` is the reply's `Retry-After`.
        """
        if others:
            self._lower_to(others)
        elif self._shut_at is None:
            self._shut_at, self.places = now, 1
        since = now if self._shut_at is None else self._shut_at
        patience = self._patience_s * _PATIENCE_LEFT ** self.given_up[kind]
        left = max(since + patience, first + patience * _PATIENCE_LEFT) - now
        if left < _SHORTEST_PAUSE_S and not others:
            self.given_up[kind] += 1
            return False
        own = min(max((now - since) / 4, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        # A server that asks for more time than we have often opens much sooner.
        pause = min(max(own, asked_s) if asked_s <= left else _LONGEST_PAUSE_S, left)
        until = max(self.not_before, now + pause)
        self.paused_s += until - max(self.not_before, now)
        self.not_before = until
        self.retries += 1
        return True

    def _lower_to(self, places: int) -> None:
        if self._answers >= self._hold:
            self._hold *= 4
        self._limit, self._answers = min(self._limit, float(places)), 0
        self.places = min(self.places, self._limit)
