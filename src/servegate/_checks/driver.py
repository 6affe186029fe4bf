"""Runs the selected checks on one live server.

The driver owns all that is the same for every check: waivers, unmet needs, order, the engine's
known defects, and a check that crashes or says nothing. The checks themselves know none of it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from servegate._checks.counting import Counting, SentCase, spent_in
from servegate._checks.defects import with_defects
from servegate._checks.define import Definition, outcomes_of
from servegate._checks.needs import NEEDS, Subject
from servegate._checks.outcomes import Fatal, NotSupported, Outcome, Unjudged, unsupported
from servegate._checks.parrot_symptoms import ParrotSymptoms
from servegate._checks.probe import Probe
from servegate._checks.replies import ReplyChecks
from servegate._checks.scrape import scrape
from servegate._checks.served import Served
from servegate._checks.state import ServerState
from servegate._plan.cases import Case
from servegate._records.events import Emit, Progress, Step, silent
from servegate._records.exchange import Exchange, Record, Watch
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client
from servegate._traffic.load.outcome import LoadOutcome

# A check, and the part of it, that sends requests.
Turn = tuple[Definition, str | None]


class Driver:
    """Call `before_case` and `after_case` around each case, then `probe` for each of the
    `turns`, then `conclude`."""

    def __init__(
        self,
        scope: Scope,
        live: LiveServer,
        subject: Subject,
        checks: Sequence[Definition],
        record: Record,
        *,
        salt: int,
        watch: Watch | None = None,
        emit: Emit = silent,
    ) -> None:
        self._scope, self._live, self._checks, self._emit = scope, live, checks, emit
        self._waived = subject.spec.waive
        wanted = [check for check in checks if check.name not in self._waived]
        self._replies = ReplyChecks(wanted)
        self.served = Served()
        self._symptoms = ParrotSymptoms()
        self._wants_refusals = {check.name for check in checks if check.wants_refusals}
        self._since = 0
        client = Client(live.target, record=self._noting(self.judging(scope, record)), watch=watch)
        self.state = self.site = ServerState(
            scope=scope,
            live=live,
            client=client,
            subject=subject,
            salt=salt,
            counting=Counting(client, subject.spec),
            reasoning=subject.spec.reasoning,
        )
        # What each comparison observed here, by the check's name.
        self.observed: dict[str, Any] = {}

    def judging(self, scope: Scope, record: Record) -> Record:
        """`record`, with the checks of a single reply added."""

        def both(exchange: Exchange, body: bytes) -> None:
            record(exchange, body)
            self._replies.judge(scope, exchange, body)

        return both

    def _noting(self, record: Record) -> Record:
        def both(exchange: Exchange, body: bytes) -> None:
            record(exchange, body)
            self.state.probes.append(exchange)
            if (exchange.check or "").partition(".")[0] not in self._wants_refusals:
                self.served.add(exchange, body)
            if self.site.subject.parrot:
                self._symptoms.add(exchange, body)

        return both

    def before_case(self) -> None:
        self.site.counting.open()

    def after_case(
        self, case: Case, outcome: LoadOutcome
    ) -> tuple[list[Finding], dict[str, float]]:
        """The findings of the case's checks, and how the server's counters grew over it."""
        site, scope = self.site, self._scope.within(case.name)
        site.cases[case.name] = outcome.sample
        if case.prompts and not case.ignore_eos:
            site.plain_cases.append(case.name)
        site.reasoning |= any(reply.reasoning for reply in outcome.sample)
        counted = site.counting.close(spent_in(outcome))
        sent = SentCase(case, outcome, counted)
        findings = [
            finding
            for check in self._checks
            if check.kind == "case" and check.applies_to(case)
            for finding in self._run(check, scope, None, sent)
        ]
        return findings, counted.grew

    def turns(self, chosen: Callable[[Definition], bool] = lambda check: True) -> Iterator[Turn]:
        """The checks that send requests, those that can hurt the server last."""
        checks = [c for c in filter(chosen, self._checks) if c.kind in ("server", "comparison")]
        if checks:
            self._emit(Step(self._scope, "checking", "checks"))
        for done, check in enumerate(checks):
            self._emit(Progress(done, len(checks), check.name))
            for part in check.parts(self.site.subject) if check.kind == "server" else [None]:
                yield check, part

    def probe(self, check: Definition, part: str | None) -> tuple[list[Finding], bool]:
        """The findings, and whether a failed request suggests that the server is gone."""
        findings = self._run(check, self._scope, part)
        failed = [
            reply for reply in self.state.probes[self._since :] if not (reply.ok or reply.hung_up)
        ]
        broke = any(finding.verdict in BROKEN for finding in findings)
        return findings, any(broke or not unsupported(reply) for reply in failed)

    def died_in(self, check: Definition, part: str | None, found: list[Finding]) -> list[Finding]:
        """What is left of the findings of the probe in which the server died.

        Evidence that was being gathered is not sent again until `forget_deaths`.
        """
        fatal = Fatal(f"the server dies on the requests of {check.name}")
        probes = self.state.probes
        lost = [n for n in range(self._since, len(probes)) if _lost(probes[n])]
        if first := [n for n in lost if n - 1 not in lost][-1:]:
            self.state.died(first[0], [probes[first[0]].fixture], fatal)
        self.observed.pop(check.name, None)
        answered = {reply.id for reply in self.site.probes if reply.ok}
        kept = [f for f in found if f.verdict is Verdict.FAIL and f.request_id in answered]
        return [*kept, check.finding(self._scope, fatal, part)]

    def forget_deaths(self) -> None:
        self.state.forget_deaths()

    def restarted(self) -> None:
        """The server's counters begin anew."""
        self.site.counting = Counting(self.site.client, self.site.subject.spec)

    def conclude(self, findings: Iterable[Finding]) -> list[Finding]:
        """This server's findings, with those about single replies, and with defects marked."""
        faults = list(self._replies.faults())
        faulty = {fault.check for fault in faults}
        # Such a check's pass would speak for every reply.
        kept = [f for f in findings if f.check not in faulty or f.part or f.verdict != "pass"]
        waived = [
            self._waiver(check, self._scope, None)
            for check in self._checks
            if check.kind == "reply" and check.name in self._waived
        ]
        everything = [*kept, *faults, *self._replies.verdicts(self._scope), *waived]
        return with_defects(self._scope, self._live, list(map(self._symptoms.refined, everything)))

    def metric_families(self) -> dict[str, str] | None:
        """Some families appear only with their first use, so ask after the cases."""
        found = scrape(self.site.client).metrics
        return found.families if found else None

    def _run(self, check: Definition, scope: Scope, part: str | None, *more: Any) -> list[Finding]:
        self._since, before = len(self.state.probes), self._live.target.given_up()
        findings = self._findings(check, scope, part, *more)
        # Whatever the check made of it, a reply that says "not now" shows nothing of the server.
        if lost := self._live.target.given_up() - before:
            what = ", ".join(path or "the model" for path in lost)
            busy = Unjudged(f"not judged, since requests to {what} kept getting HTTP 429 or 503")
            return [check.finding(scope, busy, part)]
        return findings

    def _findings(
        self, check: Definition, scope: Scope, part: str | None, *more: Any
    ) -> list[Finding]:
        subject = self.site.subject
        if check.name in self._waived and check.kind != "comparison":
            return [self._waiver(check, scope, part)]
        for need in sorted(check.needs):
            if (excuse := NEEDS[need].excuse) and not NEEDS[need].met(subject):
                return [check.finding(scope, NotSupported(excuse), part)]
        server = Probe(self.site, check.name, part)
        if check.kind == "comparison":
            return [
                check.finding(scope, said) for said in outcomes_of(self._observe, check, server)
            ]
        silence = check.finding(scope, Unjudged("the check gave no finding"), part)
        return check.findings(scope, server, *more, part=part) or [silence]

    def _observe(self, check: Definition, server: Probe) -> None:
        assert check.observe
        self.observed[check.name] = check.observe(server)

    def _waiver(self, check: Definition, scope: Scope, part: str | None) -> Finding:
        return replace(waiver(check, scope, self._waived[check.name]), part=part)


def _lost(reply: Exchange) -> bool:
    return not (reply.ok or reply.hung_up or unsupported(reply))


def waiver(check: Definition, scope: Scope, reason: str) -> Finding:
    """The finding of a check that the plan waives."""
    outcome: Outcome = NotSupported(f"waived: {reason}")
    outcome.cause = "waived"
    return check.finding(scope, outcome)
