"""The server that a search runs on. It is started again whenever a burst has ruined it."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack

from servegate._records.exchange import Record
from servegate._records.finding import Scope
from servegate._run.explore.features import Ask
from servegate._run.explore.pairwise import Row
from servegate._run.explore.session import Burst, Session
from servegate._servers.live import LiveServer

# Starts the server with these of its engine's settings, or connects to it. True forbids a fork.
Serve = Callable[[Row, bool], AbstractContextManager[LiveServer]]
# A start that takes no longer than this is not worth avoiding.
_CHEAP_START_S = 5.0


class Rig:
    """`always` are the settings that the plan itself names."""

    def __init__(self, scope: Scope, serve: Serve, always: Row, record: Record, seed: int) -> None:
        self.scope = scope
        self.settings: Row = ()
        self.start_s = 0.0
        self._serve, self._always, self._record = serve, always, record
        self._stack = ExitStack()
        self._session: Session | None = None
        self._seed, self._bursts = seed, 0

    @property
    def session(self) -> Session:
        assert self._session
        return self._session

    @property
    def named_settings(self) -> Row:
        return (*self._always, *self.settings)

    @property
    def starts_cheaply(self) -> bool:
        return self.session.live.managed and self.start_s <= _CHEAP_START_S

    def start(self, settings: Row, *, plain: bool = False) -> None:
        """Raises ServerError, RunnerError or NoParrot."""
        self.stop()
        began, self.settings = time.monotonic(), settings
        live = self._stack.enter_context(self._serve(settings, plain))
        self._session = Session(self.scope, live, self._record, self._seed)
        # A first start may also install the engine, which no later one repeats.
        first = live.result.start_s if not self.start_s else None
        self.start_s = first or time.monotonic() - began

    def stop(self) -> None:
        if self._session:
            self._session.ruined = True
        self._stack.close()

    def play(self, asks: Sequence[Ask], timeout: float | None = None) -> Burst:
        """No burst shares the start of a prompt with an earlier one, so none leans on a cache."""
        self._bursts += 1
        return self.session.play(asks, f"{self._seed} {self._bursts}", timeout)
