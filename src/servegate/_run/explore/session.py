"""One start of a server: sending it bursts, and judging each with the state that it leaves."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from servegate._checks.basic.parrot import parrot
from servegate._checks.basic.settings import settings
from servegate._checks.counting import Counting
from servegate._checks.idleness import expect_idle
from servegate._checks.needs import Subject
from servegate._checks.outcomes import NotSupported, Outcome, Unjudged, Wrong, unanswered
from servegate._checks.parrot import measured_prompts
from servegate._checks.parrot_driver import ParrotDriver
from servegate._checks.probe import Probe
from servegate._checks.scrape import scrape
from servegate._checks.state import ServerState
from servegate._checks.table import named
from servegate._records.errors import RunnerError, ServerError
from servegate._records.exchange import Exchange, Record
from servegate._records.finding import Finding, Scope
from servegate._records.request import RawRequest, Request
from servegate._records.symptoms import of_error
from servegate._run.explore.features import Ask
from servegate._run.explore.judge import Fault, faults_in, finding_of
from servegate._run.explore.writer import Line, Writer
from servegate._servers.live import LiveServer
from servegate._servers.ready import ask_ready
from servegate._traffic.client.client import Client

# An engine answers 500 for a few seconds between the death of its worker and its own exit.
_DYING_S = 15.0
_LONGEST_HELLO_S = 60.0
_BURSTS_KEPT = 64


@dataclass(frozen=True)
class Burst:
    """Requests that were sent together, and all that came of them."""

    lines: list[Line]
    replies: list[Exchange]
    faults: list[Fault]
    seconds: float

    @property
    def asks(self) -> list[Ask]:
        return [line.ask for line in self.lines]

    @property
    def longest_reply_s(self) -> float:
        """Unlike `seconds`, this leaves out any wait for a busy server."""
        return max((reply.e2e_ms or 0 for reply in self.replies), default=0) / 1000


class NoParrot(Exception):
    """The server does not say its scripts, even to one request at a time."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


class _InTurn(Probe):
    """Measures with one request at a time. A fault that needs several must show in a burst."""

    def send_together(
        self, requests: Sequence[Request | RawRequest], what: str = "a probe"
    ) -> list[Exchange]:
        return [Probe.send_together(self, [request], what)[0] for request in requests]


class Session:
    """Raises NoParrot."""

    def __init__(self, scope: Scope, live: LiveServer, record: Record, seed: int) -> None:
        self.live, self._scope, self._record = live, scope, record
        self.history: deque[Burst] = deque(maxlen=_BURSTS_KEPT)
        # What the last look at the gauges showed, or why they show nothing.
        self.idleness: Outcome | None = None
        # Whether the server is dead, stuck or leaking, so that no further burst would be fair.
        self.ruined = False
        spec = live.spec
        client = Client(live.target, record=self._save, watch=live.watch)
        api = ask_ready(client, spec).api
        self._state = ServerState(
            scope=scope,
            live=live,
            client=client,
            subject=Subject(spec, api),
            salt=seed,
            counting=Counting(client, spec),
        )
        self._server = _InTurn(self._state, "explore")
        self.writer = Writer(self._server, self._parrot() if self._server.model.is_exact else None)
        self._checks = [c for c in named(["all"]) if c.every_reply and c.name not in spec.waive]
        self._at_rest = scrape(client)

    def play(self, asks: Sequence[Ask], salt: str, timeout: float | None = None) -> Burst:
        """Send the requests, each at its time. Raises RunnerError for a fault of the machine."""
        lines = self._written(asks, salt)
        client, began = self._state.client, time.monotonic()
        client.target = replace(self.live.target, timeout=timeout or self.live.target.timeout)
        replies = client.send_at([(line.ask.at, line.request) for line in lines])
        seconds = time.monotonic() - began
        for reply in replies:
            if reply.error_kind == "client":
                raise RunnerError(f"this machine could not send a request: {reply.error}")
        faults = [
            fault
            for place, (line, reply) in enumerate(zip(lines, replies, strict=True))
            for fault in faults_in(self._scope, self._checks, place, line, reply)
        ]
        victims = (replies[fault.victim or 0] for fault in faults if not fault.unjudged)
        failed = next((reply for reply in victims if not reply.ok), None)
        if not (end := self._end(failed)) and (leak := self._leak()):
            # The server may have been dying all the while.
            end, faults = self._end(failed), [leak, *faults]
        if end:
            faults = [*faults, end] if end.unjudged else [end]
        # What could not be judged ends the search, and must not hide what could.
        faults.sort(key=lambda fault: fault.unjudged)
        self.ruined = any(fault.victim is None for fault in faults)
        self.history.append(burst := Burst(lines, replies, faults, seconds))
        return burst

    def prove_settings(self) -> list[Finding]:
        """Whether each setting took effect."""
        return [
            finding
            for name in (one.name for one in self._server.subject.switched_on if one.proof)
            for finding in settings.findings(
                self._scope, Probe(self._state, "settings", name), part=name
            )
        ]

    def counted(self) -> dict[str, float]:
        """How the server's own counters have grown."""
        return scrape(self._state.client).growth(self._at_rest)

    def _parrot(self) -> ParrotDriver:
        try:
            # Not as a fixture, whose own probe would send its requests together.
            return ParrotDriver(measured_prompts.make(self._server), self._server.request)
        except Outcome as problem:
            raise NoParrot(parrot.finding(self._scope, problem)) from None

    def _written(self, asks: Sequence[Ask], salt: str) -> list[Line]:
        try:
            return [self.writer.write(ask, salt) for ask in asks]
        except (Outcome, ServerError) as problem:
            if self._end(None):
                # Then the burst is empty, and its fault is that of the one before.
                return []
            raise RunnerError(f"a request could not be written: {problem}") from None

    def _end(self, culprit: Exchange | None) -> Fault | None:
        """The fault of a server that no longer answers."""
        live, client = self.live, self._state.client
        patience = min(_LONGEST_HELLO_S, client.target.timeout)
        for wait in (1.0, _DYING_S):
            reply = None if live.death() else ask_ready(client, live.spec, patience)
            if reply and reply.ok:
                return None
            if live.death(wait) or (reply and reply.error_kind in ("timeout", "busy")):
                break
        end = live.death() or live.stall()
        if isinstance(end, RunnerError):
            raise end
        if end:
            wrong = Wrong("died", str(end), culprit, log=end.log)
            wrong.symptom = of_error(live.root_error() or "it ended")
        elif reply and reply.error_kind == "busy":
            wrong = unanswered("a plain request", reply)
        else:
            assert reply
            code = "died" if reply.error_kind == "connect" else "stopped_answering"
            message = f"the server no longer answers: {reply.error}"
            wrong = Wrong(code, message, culprit or reply, log=live.log_tail())
        return Fault(finding_of(self._scope, wrong))

    def _leak(self) -> Fault | None:
        try:
            self.idleness = Outcome(expect_idle(self._server, self._at_rest))
        except NotSupported as outcome:
            self.idleness = self.idleness or outcome
            if self._server.engine.counters and self.live.target.given_up()["/metrics"]:
                self.idleness = Unjudged("not judged, since /metrics kept giving HTTP 429 or 503")
        except Wrong as wrong:
            return Fault(finding_of(self._scope, wrong))
        return None

    def _save(self, reply: Exchange, body: bytes) -> None:
        """A long search has many replies, so the saved copy of a good one leaves out its bulk."""
        saved = replace(reply, raw_reply=None, logprobs=None, gaps_ms=None) if reply.ok else reply
        self._record(saved, body)
        reply.id = saved.id
