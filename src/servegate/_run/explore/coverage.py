"""How much a search has sent, and which features have met."""

from collections.abc import Collection
from itertools import combinations, product

from servegate._run.explore.session import Burst


class Coverage:
    """A feature counts once a request that had it was answered."""

    def __init__(self) -> None:
        self.requests = self.exact = self.bursts = 0
        self._unanswered = 0
        self._refused: set[str] = set()
        self._offered: set[str] = set()
        self._features: set[str] = set()
        # Two features, of two requests that were in flight at one time.
        self._met: set[frozenset[str]] = set()

    def offer(self, features: Collection[str]) -> None:
        self._offered.update(features)

    def withdraw(self, feature: str) -> None:
        """The server refuses it."""
        self._offered.discard(feature)
        self._refused.add(feature)

    def gap(self) -> str | None:
        """Why too little was judged for a pass, if it was."""
        if not self.requests:
            return "no request was answered, so nothing was judged"
        if len(self._refused) > len(self._offered):
            refused = f"{len(self._refused)} of {len(self._refused | self._offered)} features"
            names = ",".join(sorted(self._refused))
            return f"the server refuses {refused}. If it is meant to, add --without {names}"
        if self._unanswered > self.requests:
            sent = self._unanswered + self.requests
            return f"only {self.requests:,} of {sent:,} requests were answered, and so judged"
        return None

    def add(self, burst: Burst) -> None:
        self.bursts += 1
        spans = []
        for line, reply in zip(burst.lines, burst.replies, strict=True):
            if reply.ok or reply.hung_up:
                self.requests += 1
                self.exact += line.right is not None
                self._features |= line.ask.features
                end = reply.due_at + (reply.e2e_ms or 0) / 1000
                spans.append((reply.due_at, end, line.ask.features))
            else:
                self._unanswered += 1
        for one, other in combinations(spans, 2):
            if max(one[0], other[0]) < min(one[1], other[1]):
                self._met.update(map(frozenset, product(one[2], other[2])))

    def __str__(self) -> str:
        count = len(self._offered | self._features)
        rest = f" ({self._unanswered:,} more got no answer)" * bool(self._unanswered)
        return (
            f"{self.requests:,} requests{rest}, {len(self._features)} of {count} features, "
            f"{len(self._met):,} of {count * (count + 1) // 2:,} pairs side by side"
        )
