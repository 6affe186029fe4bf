"""Where a run's time goes."""

import time
from typing import get_args

from servegate._records.events import Phase


class Stopwatch:
    """Each moment counts towards the phase that began last."""

    def __init__(self) -> None:
        self._spent: dict[str, float] = dict.fromkeys(get_args(Phase), 0.0)
        self._phase: Phase = "setup"
        self._since = time.monotonic()

    def begin(self, phase: Phase) -> None:
        now = time.monotonic()
        self._spent[self._phase] += now - self._since
        self._phase, self._since = phase, now

    def read(self) -> dict[str, float]:
        """The seconds of each phase so far."""
        self.begin(self._phase)
        return {phase: round(seconds, 3) for phase, seconds in self._spent.items()}
