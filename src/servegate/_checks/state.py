"""What the run has learned of one live server. Checks see it only through their `Probe`."""

import threading
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from servegate._checks.counting import Counting
from servegate._checks.needs import Subject
from servegate._checks.outcomes import Fatal, Outcome
from servegate._records.events import Emit, silent
from servegate._records.exchange import Exchange, Record
from servegate._records.finding import Scope
from servegate._records.generated import Focus, Generated
from servegate._records.snapshot import Snapshot
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client

if TYPE_CHECKING:
    from servegate._checks.generating.session import GeneratedReplies

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Generation:
    """How far generated requests go on a server."""

    # A side of a diff gets several times as many.
    side: Literal["base", "head"] | None = None
    seconds: float = 0
    # The replies of the base or the baseline, whose requests are sent too.
    earlier: Generated | None = None
    # A head also gets requests about its change, which the base is then asked too.
    focus: Focus | None = None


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
    # Saves an exchange that no check of every reply is to judge.
    record_unjudged: Record = lambda exchange, body: None
    emit: Emit = silent
    generation: Generation = Generation()
    generated: "GeneratedReplies | None" = None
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

    def restarted(self) -> None:
        """The server's counters begin anew."""
        self.counting = Counting(self.client, self.subject.spec)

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
