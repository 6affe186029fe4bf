"""One slot's server from its start to its stop: its work, its checks, and noticing its death."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from servegate._checks.basic.log import log
from servegate._checks.outcomes import refused
from servegate._client.client import Client
from servegate._core.errors import RunnerError, ServerError, UsageError
from servegate._core.events import Found
from servegate._core.exchange import Exchange, Record
from servegate._core.finding import Finding, Scope, Verdict
from servegate._plan.cases import Case, Suite
from servegate._resolve.matrix import Slot
from servegate._runner.cooldown import Cooldown
from servegate._runner.hold import hold
from servegate._runner.lifecycle import OpenRun, failure
from servegate._runner.precedent import precedent_of
from servegate._runner.replies import logging_to, reply_log
from servegate._runner.work import Sent, send
from servegate._servers.live import LiveServer
from servegate._servers.ready import ask_ready

if TYPE_CHECKING:
    from servegate._checks.driver import Driver

# Gives a slot's live server. The pytest plugin passes its own, to reuse one that it holds.
Provide = Callable[[Slot], AbstractContextManager[LiveServer]]
# An engine answers 500 for a few seconds between the death of its worker and its own exit.
_DYING_S = 15.0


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
            "completion", stopped.verdict, f"not sent: the server {why}", code="not_sent"
        )
        for work in slot.work
        if work.title not in judged
    ]


class SlotRun:
    """A started slot. Once its server has stopped answering, its methods do nothing."""

    def __init__(self, run: OpenRun, slot: Slot, live: LiveServer) -> None:
        self.slot, self.live = slot, live
        self.findings: list[Finding] = []
        self._run = run
        self._stopped: Finding | None = None
        self._metrics: dict[str, str] | None = None
        self._probes = 0
        # Request id -> advice, for those that were refused because of a size that we chose.
        self._our_refusals: dict[str, str] = {}
        self._dying_s = _DYING_S
        self._cooldown = Cooldown(slot.scope.server or "the server", run.emit)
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
            from servegate._checks import driver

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
        if self.over:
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
                self._gone(scope, first)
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
        if sent.result.succeeded < sent.result.planned or self.live.death():
            self._gone(scope, first)
        return sent

    def probe(self, *, doomed: bool = False) -> None:
        """Run the checks that the plan knows to fail, or else all the others."""
        if self._driver is None or self.over:
            return
        if not doomed and not self.live.death():
            self._metrics = self._driver.metric_families()
        known = self.slot.known_failures
        for findings, suspect in self._driver.probe(lambda check: (check.name in known) == doomed):
            first = len(self.findings)
            self.findings += findings
            if (suspect or self.live.death()) and self._gone(self.slot.scope, first):
                return

    def closing_check(self, *, ask: bool = True) -> None:
        """Judge that the server is alive: by a real request, or else by its process alone."""
        if self.over:
            return
        reply = self._ask() if ask else None
        if reply.ok if reply else not self.live.death():
            alive = self.slot.scope.finding("alive", Verdict.PASS, "the server still answers")
            self.findings.append(alive)
        else:
            self._wait_for_death()
            self._stop(self.slot.scope, len(self.findings), reply)

    def hand_over(self) -> None:
        """Give the run all that was found, while the server's process can still be looked at."""
        run, slot, driver = self._run, self.slot, self._driver
        findings = [self._own_up(finding) for finding in self.findings]
        findings = driver.conclude(findings) if driver else findings
        if self._stopped:
            findings += _not_sent(slot, self._stopped, findings, "had stopped answering")
        run.findings += findings
        run.observed[slot.scope] = driver.observed if driver else {}
        run.servers[slot.scope] = replace(
            self.live.describe(),
            logs=run.servers[slot.scope].logs,
            probes=self._probes,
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
            if exchange.ok or exchange.error_kind in ("connect", "timeout"):
                break
        return exchange

    def _gone(self, scope: Scope, first: int) -> bool:
        """After a failure: stop if the server is gone, so the rest is unsent and not timed out."""
        reply = None if self.live.death() else self._cooldown.outwait(self._ask)
        if reply and reply.ok:
            return False
        if reply and not self._wait_for_death() and reply.error_kind not in ("connect", "timeout"):
            return False
        self._stop(scope, first, reply)
        return True

    def _wait_for_death(self) -> bool:
        """Only the first wait is long: a server that outlived it is failing, not dying."""
        wait, self._dying_s = self._dying_s, 1.0
        return self.live.death(wait=wait) is not None

    def _stop(self, scope: Scope, first: int, reply: Exchange | None) -> None:
        """`first` is the first of the findings that may be about the server's end."""
        findings = self.findings
        failed = [found.request_id for found in findings[first:] if found.verdict is Verdict.FAIL]
        silent = f"the server no longer answers: {reply.error if reply else ''}"
        end = self.live.death() or self.live.stall() or ServerError(silent, self.live.log_tail())
        stopped = failure(scope, "alive", end)
        if stopped.verdict is Verdict.ERROR:
            # The runner killed the server, so the requests that failed with it are no verdict.
            findings[first:] = [
                replace(found, verdict=Verdict.ERROR) if found.verdict is Verdict.FAIL else found
                for found in findings[first:]
            ]
        culprit = next(filter(None, failed), reply.id if reply else None)
        self._stopped = replace(stopped, request_id=culprit)
        findings.insert(first, self._stopped)
        self._run.emit(Found(self._stopped))
