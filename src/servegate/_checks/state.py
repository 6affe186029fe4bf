"""What the run has learned of one live server. Checks see it only through their `Probe`."""

import threading
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from typing import TypeVar, cast

from servegate._checks.counting import Counting
from servegate._checks.needs import Subject
from servegate._checks.outcomes import Fatal, Outcome
from servegate._records.exchange import Exchange
from servegate._records.finding import Scope
from servegate._records.snapshot import Snapshot
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client

T = TypeVar("T")


@dataclass
class _Kept:
    """A fixture's value or outcome, and how many probes had ended by then."""

    name: str
    value: object
    ended_at: int


@dataclass(kw_only=True)
class ServerState:
    """All of a server's probes share this, from several threads if checks run at once."""

    scope: Scope
    live: LiveServer
    client: Client
    subject: Subject
    salt: int
    counting: Counting
    reasoning: bool = False
    # Case name -> its first timed exchanges.
    cases: dict[str, list[Exchange]] = field(default_factory=dict)
    # Cases whose prompts are ordinary text, answered to their natural end.
    plain_cases: list[str] = field(default_factory=list)
    # The requests of checks and fixtures, in the order in which they ended.
    probes: list[Exchange] = field(default_factory=list)
    # Baselines keep these four. Twins: odd medium -> whether it was answered like its plain twin.
    twins: dict[str, bool] = field(default_factory=dict)
    behaviours: dict[str, str] = field(default_factory=dict)
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    precision: str | None = None
    _fixtures: dict[Hashable, _Kept] = field(default_factory=dict)
    _locks: dict[Hashable, threading.RLock] = field(default_factory=dict)

    def once(self, key: Hashable, name: str, make: Callable[[], T]) -> T:
        """What the fixture `name` gives or raises. Whoever asks while it is being sent waits."""
        with self._locks.setdefault(key, threading.RLock()):
            if key not in self._fixtures:
                try:
                    value: object = make()
                except Outcome as outcome:
                    value = outcome
                self._fixtures[key] = _Kept(name, value, len(self.probes))
        if isinstance(found := self._fixtures[key].value, Outcome):
            raise _copied(found)
        return cast(T, found)

    def died(self, probe: int, during: Collection[str | None], fatal: Fatal) -> None:
        """The server was dead from this probe on, so no fixture that ended later can be trusted.

        Those that it died `during` raise `fatal` until `forget_deaths`. The others are sent again.
        """
        for key, kept in list(self._fixtures.items()):
            if kept.ended_at > probe and kept.name in during:
                kept.value = fatal
            elif kept.ended_at > probe:
                del self._fixtures[key]

    def forget_deaths(self) -> None:
        self._fixtures = {k: v for k, v in self._fixtures.items() if not isinstance(v.value, Fatal)}


def _copied(outcome: Outcome) -> Outcome:
    """A check may add to the code or the message of an outcome that it catches."""
    copy = type(outcome).__new__(type(outcome), *outcome.args)
    vars(copy).update(vars(outcome))
    return copy
