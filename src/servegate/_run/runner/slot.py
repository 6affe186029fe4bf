"""One slot's server from its start to its stop: its work, its checks, and its deaths.

A death costs one finding. The server is started again for whatever comes next, and the check that
it died in is put off to the end, so that the few restarts go first to all that is still unjudged.
If the server dies in that check again, the check is the cause. If not, the check gets its verdict.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from servegate._checks.basic.log import log
from servegate._checks.outcomes import refused
from servegate._plan.cases import Case, Suite
from servegate._records.errors import RunnerError, ServerError, UsageError
from servegate._records.events import Found, Note
from servegate._records.exchange import Exchange, Record
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._run.resolve.matrix import Slot
from servegate._run.runner.hold import hold
from servegate._run.runner.lifecycle import OpenRun, failure
from servegate._run.runner.precedent import precedent_of
from servegate._run.runner.replies import logging_to, reply_log
from servegate._run.runner.waits import note_waits
from servegate._run.runner.watchdog import Watchdog, during
from servegate._run.runner.work import Sent, send
from servegate._servers.live import LiveServer
from servegate._servers.ready import ask_ready
from servegate._traffic.client.client import Client

if TYPE_CHECKING:
    from servegate._checks.driver import Driver, Turn

# Gives a slot's live server. The pytest plugin passes its own, to reuse one that it holds.
Provide = Callable[[Slot], AbstractContextManager[LiveServer]]


def run_slot(run: OpenRun, slot: Slot, provide: Provide | None = None) -> None:
    """Start the server, send its work and run its checks. What is known to fail goes last."""
    with started(run, slot, provide) as server:
        if server is None:
            return
        for doomed in (False, True):
            for work in slot.work:
                if (work.title in slot.known_failures) == doomed:
                    server.send(work)
            server.probe(doomed=doomed)
        server.probe_again()
        server.closing_check()


@contextmanager
def started(run: OpenRun, slot: Slot, provide: Provide | None = None) -> Iterator["SlotRun | None"]:
    """Hold the slot's server for the block. None if it did not start, which is then a finding."""
    folder = run.results.logs
    held = provide or (
        lambda slot: hold(
            slot,
            folder,
            run.timeout,
            run.emit,
            allow_unready=True,
            precedent=precedent_of(run, slot.scope),
        )
    )
    run.stopwatch.begin("setup")
    before, server = set(folder.iterdir()), None
    with ExitStack() as stack:
        try:
            live = stack.enter_context(held(slot))
        except (ServerError, RunnerError, UsageError) as error:
            stopped = failure(slot.scope, "start", error)
            run.emit(Found(stopped))
            run.findings += [stopped, *_not_sent(slot, stopped, [], "did not start")]
        else:
            server = SlotRun(run, slot, live)
            stack.callback(run.stopwatch.begin, "stopping")
            stack.callback(server.hand_over)
        finally:
            paths = run.logs.get(slot.scope) or sorted(set(folder.iterdir()) - before)
            logs = [f"logs/{path.name}" for path in paths if path.exists()]
            run.servers[slot.scope] = replace(run.servers[slot.scope], logs=logs)
        yield server


def _not_sent(slot: Slot, stopped: Finding, findings: list[Finding], why: str) -> list[Finding]:
    """Work that a server's end left unsent takes the verdict of that end."""
    judged = {finding.case for finding in findings}
    return [
        slot.scope.within(work.title).finding(
            "completion",
            stopped.verdict,
            f"not sent: the server {why}",
            code="not_sent",
            cause="not_run",
        )
        for work in slot.work
        if work.title not in judged
    ]


class SlotRun:
    """A started slot. Once its server is gone for good, its methods do nothing."""

    def __init__(self, run: OpenRun, slot: Slot, live: LiveServer) -> None:
        self.slot, self.live = slot, live
        self.findings: list[Finding] = []
        self._run = run
        # The death after which the server is still down, and whether it will stay so.
        self._stopped: Finding | None = None
        self._lost = False
        # The probes that are put off, each with its findings so far and the death that it met.
        self._put_off: list[tuple[Turn, list[Finding], Finding | None]] = []
        self._killers: set[str] = set()
        self._metrics: dict[str, str] | None = None
        self._probes = 0
        # Request id -> advice, for those that were refused because of a size that we chose.
        self._our_refusals: dict[str, str] = {}
        self._watchdog = Watchdog(slot.scope, live, self._ask, run.emit)
        self._driver: Driver | None = None
        scope, record = slot.scope, self._recorder(slot.scope)
        self._client = Client(live.target, record=record, watch=self._watch)
        if first := live.unready:
            record(first, live.unready_body)
            message = f"the first completion failed: {first.error}"
            self.findings.append(scope.finding("start", Verdict.FAIL, message, request_id=first.id))
            return
        self.findings.append(scope.finding("start", Verdict.PASS, "a real request came back"))
        if slot.checks:
            from servegate._checks import defects, driver

            if word := defects.word_of_a_new_release(live):
                run.emit(Note(word))
            self._driver = driver.Driver(
                scope,
                live,
                slot.subject,
                slot.checks,
                record,
                salt=run.salt,
                watch=self._watch,
                emit=run.emit,
            )

    @property
    def over(self) -> bool:
        """Whether the server is down, or the results cannot be written."""
        return bool(self._stopped or self._run.results.trouble)

    def send(
        self,
        work: Case | Suite,
        *,
        salt: int | None = None,
        checked: bool = True,
        around: Callable[[Record], Record] = lambda record: record,
    ) -> Sent | None:
        """Send one case or suite. `checked` follows a case with its checks; `around` sees it go."""
        if not self._is_up():
            return None
        run, scope, first = self._run, self.slot.scope.within(work.title), len(self.findings)
        record = around(self._recorder(scope))
        record = self._driver.judging(scope, record) if self._driver else record
        replies = reply_log(run, work)
        record = logging_to(replies, record) if replies else record
        driver = self._driver if checked and work in self.slot.checked_cases else None
        if driver:
            driver.before_case()
        try:
            salt = run.salt if salt is None else salt
            sent = send(run, scope, self.live, work, record, self._watch, salt)
        except (ServerError, RunnerError, UsageError) as error:
            self.findings.append(failure(scope, "completion", error))
            if isinstance(error, ServerError):
                self._notice_death_in_case(scope, first)
            return None
        run.cases[scope] = sent.result
        self.findings += sent.findings
        if sent.interrupt:
            raise sent.interrupt
        if driver and sent.outcome and isinstance(work, Case) and not self._watch():
            findings, counters = driver.after_case(work, sent.outcome)
            run.cases[scope] = replace(sent.result, counters=counters)
            self.findings += findings
        if replies:
            replies.ask_again(self._client)
            run.cases[scope] = replace(run.cases[scope], replies=replies.replies())
        broke = any(finding.verdict in BROKEN for finding in self.findings[first:])
        if broke or sent.result.succeeded < sent.result.planned or self.live.death():
            self._notice_death_in_case(scope, first)
        return sent

    def probe(self, *, doomed: bool = False) -> None:
        """Run the checks that the plan knows to fail, or else all the others."""
        if (driver := self._driver) is None:
            return
        if not doomed and self._is_up() and not self.live.death():
            self._metrics = driver.metric_families()
        known = self.slot.known_failures
        for turn in driver.turns(lambda check: (check.name in known) == doomed):
            if not self._is_up():
                return
            findings, death = self._probe(turn)
            if any(finding.cause == "died" for finding in findings):
                self._put_off.append((turn, findings, death))
            else:
                self.findings += findings

    def probe_again(self) -> None:
        """Give each probe that met a death its second turn, while there are restarts left."""
        if self._driver:
            self._driver.forget_deaths()
        while self._put_off and self._is_up():
            turn, _, earlier = self._put_off[0]
            findings, death = self._probe(turn)
            if earlier and not (death and death.symptom == earlier.symptom):
                self._record_death(earlier)
            self._put_off.pop(0)
            self._settle(turn, findings, death)

    def closing_check(self, *, ask: bool = True) -> None:
        """Judge that the server is alive: by a real request, or else by its process alone."""
        if self.over:
            return
        scope = self.slot.scope
        if (ask or self.live.death()) and (death := self._watchdog.death(scope, or_failing=True)):
            self._stop(death)
            self._record_death(death)
        elif not self._watchdog.restarts:
            self.findings.append(scope.finding("alive", Verdict.PASS, "the server still answers"))

    def hand_over(self) -> None:
        """Give the run all that was found, while the server's process can still be looked at."""
        run, slot, driver = self._run, self.slot, self._driver
        while self._put_off:
            self._settle(*self._put_off.pop(0))
        findings = [self._own_up(finding) for finding in self.findings]
        findings = driver.conclude(findings) if driver else findings
        if self._stopped:
            findings += _not_sent(slot, self._stopped, findings, "had stopped answering")
        run.findings += findings
        note_waits(slot.scope, self.live.target, run.emit)
        run.observed[slot.scope] = driver.observed if driver else {}
        run.servers[slot.scope] = replace(
            self.live.describe(),
            logs=run.servers[slot.scope].logs,
            probes=self._probes,
            parrot=bool(slot.spec.parrot),
            restarts=self._watchdog.restarts,
            served=sorted(driver.served.kinds) if driver else [],
            refused=driver.served.refused if driver else {},
            reference_only=slot.reference_only,
            metrics=self._metrics,
            twins=driver.site.twins if driver else {},
            behaviours=driver.site.behaviours if driver else {},
            snapshots=driver.site.snapshots if driver else {},
            precision=driver.site.precision if driver else None,
        )
        if slot.spec.log.must or slot.spec.log.must_not:
            run.findings += log.findings(slot.scope, slot.spec.log, self.live.log_text())

    def _watch(self) -> str | None:
        trouble = self.live.death() or self._run.results.trouble
        return str(trouble) if trouble else None

    def _recorder(self, scope: Scope) -> Record:
        write = self._run.results.recorder(scope)

        def record(exchange: Exchange, body: bytes) -> None:
            self._probes += exchange.phase == "probe"
            write(exchange, body)
            if refused(exchange) and (advice := self.live.our_limit(exchange.error or "")):
                self._our_refusals[exchange.id] = advice

        return record

    def _own_up(self, finding: Finding) -> Finding:
        """A request that failed on a limit of our choosing is no verdict on the server."""
        advice = self._our_refusals.get(finding.request_id or "")
        if advice is None or finding.verdict is not Verdict.FAIL:
            return finding
        message = f"{finding.message.rstrip('.')}. {advice}"
        return replace(finding, verdict=Verdict.ERROR, message=message)

    def _ask(self) -> Exchange:
        """One real request. Where the plan allows failures, one of them is no sign of death."""
        tolerant = any(case.allowed_error_rate for case in self.slot.cases)
        for _ in range(5 if tolerant else 1):
            exchange = ask_ready(self._client, self.slot.spec)
            if exchange.ok or exchange.error_kind in ("connect", "timeout", "busy"):
                break
        return exchange

    def _is_up(self) -> bool:
        """Whether there is a server to send to. A dead one is started again, if it can be."""
        if self._run.results.trouble or self._lost:
            return False
        if self._stopped:
            try:
                self._watchdog.restart()
            except (ServerError, RunnerError):
                self._lost = True
                self._run.emit(Note(f"{self.slot.scope.label} did not start again: see its log"))
                return False
            self._stopped = None
            self._run.stopwatch.begin("checks")
            if self._driver:
                self._driver.restarted()
        return True

    def _probe(self, turn: "Turn") -> tuple[list[Finding], Finding | None]:
        """A probe's findings, and the server's death if it came meanwhile."""
        assert self._driver
        findings, suspect = self._driver.probe(*turn)
        death = self._watchdog.death(self.slot.scope) if suspect or self.live.death() else None
        if death is None:
            return findings, None
        death = self._stop(death, findings)
        return self._driver.died_in(*turn, findings), death

    def _settle(self, turn: "Turn", findings: list[Finding], death: Finding | None) -> None:
        """A probe's last word. One that shares the fatal requests of another was not judged."""
        name = turn[0].name
        if death:
            message = f"{death.message} (during the check {name})"
            self._record_death(replace(during(death, name), message=message))
            self._killers.add(name)
        unjudged = name not in self._killers
        self.findings += [
            replace(f, cause="not_run") if f.cause == "died" and unjudged else f for f in findings
        ]

    def _notice_death_in_case(self, scope: Scope, first: int) -> None:
        """`first` is the first of the findings that may be about the server's end."""
        if (death := self._watchdog.death(scope)) is None:
            return
        death = during(self._stop(death, self.findings[first:]), str(scope.case))
        # Where the runner killed the server, the requests that failed with it are no verdict.
        self.findings[first:] = [death] + [
            replace(f, verdict=death.verdict, cause="died") if f.verdict is Verdict.FAIL else f
            for f in self.findings[first:]
        ]

    def _stop(self, death: Finding, findings: Sequence[Finding] = ()) -> Finding:
        """Gives the death with the first request that failed with it."""
        failed = (found.request_id for found in findings if found.verdict is Verdict.FAIL)
        self._stopped = replace(death, request_id=next(filter(None, failed), death.request_id))
        # What the machine did to the server once, it would do again.
        self._lost = death.verdict is Verdict.ERROR or not self._watchdog.can_restart
        self._run.emit(Found(self._stopped))
        return self._stopped

    def _record_death(self, death: Finding) -> None:
        """The same death in several parts of a check is one finding."""
        if all((f.check, f.symptom) != (death.check, death.symptom) for f in self.findings):
            self.findings.append(death)
