"""Runs the selected checks on one live server.

The driver owns all that is the same for every check: skips, overlap, the engine's known defects,
and a check that crashes or says nothing. The checks themselves know none of it.
"""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from servegate._checks.counting import Counting, SentCase, spent_in
from servegate._checks.defects import with_defects
from servegate._checks.define import Definition, outcomes_of
from servegate._checks.needs import Subject
from servegate._checks.off_format import unless_off_format
from servegate._checks.outcomes import Fatal, Unjudged, unsupported
from servegate._checks.parrot_symptoms import ParrotSymptoms
from servegate._checks.probe import Probe, sender_name
from servegate._checks.replies import ReplyChecks
from servegate._checks.scrape import scrape
from servegate._checks.selection import Item, items
from servegate._checks.served import Served
from servegate._checks.state import Generation, ServerState
from servegate._plan.cases import Case
from servegate._records.events import Emit, Progress, silent
from servegate._records.exchange import Exchange, Record, Watch
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client
from servegate._traffic.load.outcome import LoadOutcome

Found = dict[Item, list[Finding]]


@dataclass(frozen=True)
class Suspects:
    """The items that were running when requests failed as if the server were gone."""

    found: Found
    # How many probes had ended before that could be.
    since: int
    overlapped: bool


class Driver:
    """Call `before_case` and `after_case` around each case, then `probe` until all the `items` are
    judged, then `conclude`."""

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
        generation: Generation | None = None,
    ) -> None:
        self._scope, self._live, self._checks, self._emit = scope, live, checks, emit
        self._replies = ReplyChecks(c for c in checks if c.name not in subject.spec.waive)
        self._symptoms = ParrotSymptoms()
        self.served = Served()
        # The items that send requests, in their order.
        self.items = [item for item in items(checks, subject) if item.check.kind != "reply"]
        self._wanting_refusals = {
            sender_name(item.check.name, item.part)
            for item in self.items
            if item.check.wants_refusals
        }
        self._record, self._recording = self.judging(scope, record), threading.Lock()
        self._watch, self._interrupted = watch, threading.Event()
        client = Client(live.target, record=self._record_probe, watch=self._why_stop)
        self.state = ServerState(
            scope=scope,
            live=live,
            client=client,
            subject=subject,
            salt=salt,
            counting=Counting(client, subject.spec),
            record_unjudged=record,
            emit=emit,
            generation=generation or Generation(),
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

    def before_case(self) -> None:
        self.state.counting.open()

    def after_case(
        self, case: Case, outcome: LoadOutcome
    ) -> tuple[list[Finding], dict[str, float]]:
        """The findings of the case's checks, and how the server's counters grew over it."""
        state = self.state
        state.cases[case.name] = outcome.sample
        if case.prompts and not case.ignore_eos:
            state.plain_cases.append(case.name)
        state.reasoning |= any(reply.reasoning for reply in outcome.sample)
        counted = state.counting.close(spent_in(outcome))
        sent = SentCase(case, outcome, counted)
        owed = (item for item in items(self._checks, state.subject, [case]) if item.case)
        return [finding for item in owed for finding in self._run(item, sent)], counted.grew

    def probe(self, waiting: Sequence[Item], found: Found, jobs: int = 1) -> Suspects | None:
        """Run the first item, or all the first ones that may overlap, up to `jobs` at a time.

        Their findings go into `found`. At a sign that the server is gone, no more are started, and
        those that were running are returned instead. Nothing runs once this has returned.
        """
        subject, since = self.state.subject, len(self.state.probes)
        sharing = list(takewhile(lambda item: not item.check.needs_server_alone(subject), waiting))
        # A server that has asked us to wait gets no more at once.
        if jobs > 1 and sharing[1:] and not self._live.target.paused_s():
            suspects = self._overlap(sharing, found, jobs, since)
            return Suspects(suspects, since, overlapped=True) if suspects else None
        self._show_progress(item := waiting[0])
        if self._seems_gone(findings := self._run(item), since):
            return Suspects({item: findings}, since, overlapped=False)
        found[item] = findings
        return None

    def died_in(self, suspects: Suspects) -> Found:
        """What is left of their findings, now that the server is known to have died.

        The fixture that was being sent is not sent again until `forget_deaths`. If checks
        overlapped, that is each one that lost a request.
        """
        names = " or ".join(dict.fromkeys(item.check.name for item in suspects.found))
        fatal, probes = Fatal(f"the server dies on the requests of {names}"), self.state.probes
        lost = [n for n in range(suspects.since, len(probes)) if _is_lost(probes[n])]
        if not suspects.overlapped:
            # Errors after which the server answered again were not its death.
            lost = [n for n in lost if n - 1 not in lost][-1:]
        if lost:
            self.state.died(lost[0], {probes[n].fixture for n in lost}, fatal)
        answered, left = {reply.id for reply in probes if reply.ok}, {}
        for item, found in suspects.found.items():
            self.observed.pop(item.check.name, None)
            kept = [f for f in found if f.verdict is Verdict.FAIL and f.request_id in answered]
            left[item] = [*kept, item.check.finding(self._scope, fatal, item.part)]
        return left

    def forget_deaths(self) -> None:
        self.state.forget_deaths()

    def conclude(self, findings: Iterable[Finding]) -> list[Finding]:
        """This server's findings, with those about single replies, and with defects marked."""
        faults = list(self._replies.faults())
        faulty = {fault.check for fault in faults}
        # Such a check's pass would speak for every reply.
        kept = [f for f in findings if f.check not in faulty or f.part or f.verdict != "pass"]
        waived = [
            item.check.finding(self._scope, item.skip)
            for item in items(self._checks, self.state.subject)
            if item.check.kind == "reply" and item.skip
        ]
        everything = [*kept, *faults, *self._replies.verdicts(self._scope), *waived]
        everything = [unless_off_format(self._live, self._symptoms.refined(f)) for f in everything]
        return with_defects(self._scope, self._live, everything)

    def metric_families(self) -> dict[str, str] | None:
        """Some families appear only with their first use, so ask after the cases."""
        found = scrape(self.state.client).metrics
        return found.families if found else None

    def _overlap(self, waiting: list[Item], found: Found, jobs: int, since: int) -> Found:
        """Each item gets a thread. Gives those that ended after the first sign of a death."""
        running: dict[Future[list[Finding]], Item] = {}
        suspects: Found = {}
        with ThreadPoolExecutor(jobs, "check") as threads:
            try:
                while running or (waiting and not suspects):
                    # The parts of one check would only wait for the same fixture.
                    busy = {item.check.name for item in running.values()}
                    item = next((one for one in waiting if one.check.name not in busy), None)
                    if item and len(running) < jobs and not suspects:
                        waiting.remove(item)
                        self._show_progress(item)
                        running[threads.submit(self._run, item)] = item
                        continue
                    for ended in wait(running, return_when=FIRST_COMPLETED).done:
                        findings = ended.result()
                        doubtful = suspects or self._seems_gone(findings, since)
                        (suspects if doubtful else found)[running.pop(ended)] = findings
                    if self._live.target.paused_s() or self._why_stop():
                        waiting.clear()
            except BaseException:
                # Only this thread gets the signal. The others end as their requests are cancelled.
                self._interrupted.set()
                raise
        return {item: suspects[item] for item in self.items if item in suspects}

    def _run(self, item: Item, *evidence: Any) -> list[Finding]:
        check, part, scope = item.check, item.part, self._scope.within(item.case)
        if skip := item.skip:
            return [check.finding(scope, skip, part)]
        server, before = Probe(self.state, check.name, part), self._live.target.given_up()
        if check.kind == "comparison":
            outcomes = outcomes_of(self._observe, check, server)
            findings = [check.finding(scope, said) for said in outcomes]
        else:
            silence = check.finding(scope, Unjudged("the check gave no finding"), part)
            findings = check.findings(scope, server, *evidence, part=part) or [silence]
        # Whatever the check made of it, a reply that says "not now" shows nothing of the server.
        if lost := self._live.target.given_up() - before:
            what = ", ".join(path or "the model" for path in lost)
            busy = Unjudged(f"not judged, since requests to {what} kept getting HTTP 429 or 503")
            return [check.finding(scope, busy, part)]
        return findings

    def _observe(self, check: Definition, server: Probe) -> None:
        assert check.observe
        self.observed[check.name] = check.observe(server)

    def _record_probe(self, exchange: Exchange, body: bytes) -> None:
        with self._recording:
            self._record(exchange, body)
            self.state.probes.append(exchange)
            if exchange.check not in self._wanting_refusals:
                self.served.add(exchange, body)
            if self.state.subject.model.is_exact:
                self._symptoms.add(exchange, body)

    def _why_stop(self) -> str | None:
        return "interrupted" if self._interrupted.is_set() else self._watch and self._watch()

    def _seems_gone(self, findings: list[Finding], since: int) -> bool:
        """A refusal counts only beside a failure: a gateway with no backend may give one."""
        failed = [reply for reply in self.state.probes[since:] if not (reply.ok or reply.hung_up)]
        broke = any(finding.verdict in BROKEN for finding in findings)
        return any(broke or _is_lost(reply) for reply in failed) or bool(self._live.death())

    def _show_progress(self, item: Item) -> None:
        self._emit(Progress(self.items.index(item), len(self.items), item.check.name))


def _is_lost(reply: Exchange) -> bool:
    return not (reply.ok or reply.hung_up or unsupported(reply))
