"""Tells how many of a long run's servers are done, and about how long the rest will take."""

import itertools
from time import monotonic

from servegate._records.events import Emit, Progress

_FEWEST = 5


class Countdown:
    def __init__(self, total: int) -> None:
        self._total, self._count, self._first_end = total, itertools.count(1), 0.0

    def one_done(self, emit: Emit) -> None:
        """The first server installs and imports the engine, so the pace is that of the others."""
        done, now = next(self._count), monotonic()
        self._first_end = self._first_end or now
        if self._total >= _FEWEST and 2 < done < self._total:
            left = (now - self._first_end) / (done - 1) * (self._total - done)
            said = f"{left / 60:.0f} min" if left > 90 else f"{left:.0f} s"
            emit(Progress(done, self._total, f"servers, about {said} left", of_run=True))
