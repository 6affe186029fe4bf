"""One slot's server from its start to its stop: its work, its checks, and what they found."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from servegate._checks.outcomes import refused
from servegate._checks.rules.log import log
from servegate._plan.cases import Case, Suite
from servegate._records.errors import RunnerError, ServerError, UnavailableError, UsageError
from servegate._records.events import Found, Note, Step
from servegate._records.exchange import Exchange, Record
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._records.generated import Coverage
from servegate._records.request import RawRequest
from servegate._run.resolve.matrix import Slot, family_in
from servegate._run.runner.changed_lines import as_sent, traced
from servegate._run.runner.confirm import as_failures, checks_behind, confirmed, new_failures
from servegate._run.runner.earlier import earlier_starts
from servegate._run.runner.hold import hold
from servegate._run.runner.jobs import checks_at_once
from servegate._run.runner.lifecycle import OpenRun, failure
from servegate._run.runner.replies import logging_to, reply_log
from servegate._run.runner.waits import note_waits
from servegate._run.runner.watchdog import Watchdog, during, record_death
from servegate._run.runner.work import Sent, send
from servegate._servers.live import LiveServer
from servegate._servers.ready import ask_ready
from servegate._traffic.client.client import Client

if TYPE_CHECKING:
    from servegate._checks.driver import Driver
    from servegate._checks.state import Generation
    from servegate._run.runner.probing import Probing

# Gives a slot's live server. The pytest plugin passes its own, to reuse one that it holds.
Provide = Callable[[Slot], AbstractContextManager[LiveServer]]


def run_slot(
    run: OpenRun,
    slot: Slot,
    provide: Provide | None = None,
    sending: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> None:
    """Start the server, send its work and run its checks. What is known to fail goes last.

    The other work is sent within `sending`, by which slots that run at once can take turns.
    """
    known = slot.known_failures
    with started(run, slot, provide) as server:
        if server is None:
            return
        with sending():
            for work in (work for work in slot.work if work.title not in known):
                server.send(work)
        server.probe()
        for work in (work for work in slot.work if work.title in known):
            server.send(work)
        server.probe(expected_to_fail=True)
        server.probe_again()
        server.closing_check()
        server.trace_failures()
        if server.live.result.forked and run.confirms:
            server.confirm()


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
            earlier=earlier_starts(run, slot),
        )
    )
    run.stopwatch.begin("setup")
    before, server = set(folder.iterdir()), None
    with ExitStack() as stack:
        try:
            live = stack.enter_context(held(slot))
        except UnavailableError as error:
            run.findings.append(slot.scope.finding("start", Verdict.NOT_APPLICABLE, str(error)))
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
        self._metrics: dict[str, str] | None = None
        self._probes = 0
        # For a change: the requests that can be sent again, and the lines of some.
        self._bodies: dict[str, RawRequest] = {}
        self._traced: dict[str, dict[str, str]] = {}
        # Request id -> advice, for those that failed on a size that we chose, or on our stand-ins.
        self._our_refusals: dict[str, str] = {}
        self._watchdog = Watchdog(run, slot.scope, live, self._ask, self._restarted)
        self._driver: Driver | None = None
        self._probing: Probing | None = None
        self._conclusion: list[Finding] | None = None
        # The id of a failure on a fork -> what a plain start makes of it.
        self._confirmed: dict[int, Finding] = {}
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
            from servegate._run.runner import probing

            if word := defects.word_of_a_new_release(live):
                run.emit(Note(word))
            self._driver = driver.Driver(
                scope,
                live,
                slot.subject,
                slot.checks,
                record,
                # What a fragile parser gets wrong may depend on the words, so they never change.
                salt=0 if slot.subject.is_of_families else run.salt,
                watch=self._watch,
                emit=run.emit,
                generation=self._generation(),
            )
            jobs = checks_at_once(run.options, slot)
            self._probing = probing.Probing(self._driver, self._watchdog, self.findings, jobs)

    def _generation(self) -> "Generation":
        from servegate._checks.state import Generation

        run, scope = self._run, self.slot.scope
        old = run.baseline and run.baseline.accepted(str(scope.server), scope.release)
        earlier = old.generated if old else run.generated_on_base()
        focus = run.focus if run.side == "head" else None
        return Generation(
            side=run.side, seconds=run.options.seconds or 0, earlier=earlier, focus=focus
        )

    @property
    def over(self) -> bool:
        """Whether the server is down, or the results cannot be written."""
        return bool(self._watchdog.stopped or self._run.results.trouble)

    def send(
        self,
        work: Case | Suite,
        *,
        salt: int | None = None,
        checked: bool = True,
        around: Callable[[Record], Record] = lambda record: record,
    ) -> Sent | None:
        """Send one case or suite. `checked` follows a case with its checks; `around` sees it go."""
        if not self._watchdog.is_up():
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

    def probe(self, *, expected_to_fail: bool = False) -> None:
        """Run the checks that the plan knows to fail, or else all the others."""
        if not (self._driver and self._probing):
            return
        if not expected_to_fail and self._watchdog.is_up() and not self.live.death():
            self._metrics = self._driver.metric_families()
        known = self.slot.known_failures
        if items := [i for i in self._driver.items if (i.check.name in known) == expected_to_fail]:
            self._run.emit(Step(self.slot.scope, "checking", "checks"))
            self._probing.run(items)

    def probe_again(self) -> None:
        """Give each check that met a death its second turn."""
        if self._probing:
            self._probing.run_put_off()

    def closing_check(self, *, ask: bool = True) -> None:
        """Judge that the server is alive: by a real request, or else by its process alone."""
        if self.over:
            return
        scope = self.slot.scope
        if (ask or self.live.death()) and (death := self._watchdog.death(or_failing=True)):
            self._watchdog.stop(death)
            record_death(self.findings, death)
        elif not self._watchdog.restarts:
            self.findings.append(scope.finding("alive", Verdict.PASS, "the server still answers"))

    def trace_failures(self) -> None:
        """Send each failure's request again, to see which lines of the changed files it runs."""
        generated = self._driver and self._driver.state.generated
        if self._bodies and not self.over:
            old = self._run.old_failures
            failed = [one.request_id for one in new_failures(self.slot, self._concluded(), old)]
            wanted = [*(generated.shown_ids() if generated else ()), *failed]
            self._traced = traced(
                self.live, {n: self._bodies[n] for n in wanted if n in self._bodies}
            )

    def confirm(self) -> None:
        """Run the checks that failed anew on a fork once more, on a plain start."""
        run, slot = self._run, self.slot
        engine = self.live.python, self.live.release
        if slot.subject.is_of_families and engine in run.faithful_forks:
            return
        if not (failures := new_failures(slot, self._concluded(), run.old_failures)):
            return
        run.emit(Step(slot.scope, "starting plainly, to repeat what failed on a fork", "starting"))
        plain: list[Finding] = []
        with suppress(ServerError, RunnerError):
            self.live.restart(plain=True)
            again = SlotRun(
                run, dataclasses.replace(slot, checks=checks_behind(slot, failures)), self.live
            )
            again.probe()
            again.probe_again()
            again.closing_check()
            plain = again._concluded()
        run.old_failures += as_failures(plain)
        self._confirmed = {id(found): confirmed(found, plain) for found in failures}
        if all(found.verdict is Verdict.FAIL for found in self._confirmed.values()):
            run.faithful_forks.add(engine)

    def _concluded(self) -> list[Finding]:
        if self._conclusion is None:
            if self._probing:
                self._probing.give_up()
            findings = [self._blame_our_limit(finding) for finding in self.findings]
            self._conclusion = self._driver.conclude(findings) if self._driver else findings
        return [self._confirmed.get(id(found), found) for found in self._conclusion]

    def hand_over(self) -> None:
        """Give the run all that was found, while the server's process can still be looked at."""
        run, slot, driver = self._run, self.slot, self._driver
        findings = self._concluded()
        if stopped := self._watchdog.stopped:
            findings += _not_sent(slot, stopped, findings, "had stopped answering")
        run.findings += findings
        note_waits(slot.scope, self.live.target, run.emit)
        run.observed[slot.scope] = driver.observed if driver else {}
        generated = driver.state.generated if driver else None
        run.servers[slot.scope] = replace(
            self.live.describe(),
            logs=run.servers[slot.scope].logs,
            probes=self._probes,
            parrot=slot.subject.model.is_exact,
            sense=slot.subject.model.sense,
            family=family_in(slot),
            restarts=self._watchdog.restarts,
            served=sorted(driver.served.kinds) if driver else [],
            refused=driver.served.refused if driver else {},
            reference_only=slot.reference_only,
            metrics=self._metrics,
            twins=driver.state.twins if driver else {},
            behaviours=driver.state.behaviours if driver else {},
            snapshots=driver.state.snapshots if driver else {},
            precision=driver.state.precision if driver else None,
            generated=generated.record() if generated else None,
            coverage=self._coverage(generated.lines_by_request() if generated else {}),
        )
        if slot.spec.log.must or slot.spec.log.must_not:
            run.findings += log.findings(slot.scope, slot.spec.log, self.live.log_text())

    def _coverage(self, by_request: dict[str, dict[str, str]]) -> Coverage | None:
        found = self.live.lines.coverage() if self.live.lines else None
        if self._run.options.coverage and not found:
            why = "it takes a Python server that servegate starts outside a container"
            self._run.emit(Note(f"--coverage recorded nothing of {self.slot.scope.label}: {why}"))
        return replace(found, requests=by_request, of_findings=self._traced) if found else None

    def _watch(self) -> str | None:
        trouble = self.live.death() or self._run.results.trouble
        return str(trouble) if trouble else None

    def _recorder(self, scope: Scope) -> Record:
        write = self._run.results.recorder(scope)

        def record(exchange: Exchange, body: bytes) -> None:
            self._probes += exchange.phase == "probe"
            write(exchange, body)
            if self._run.focus and self._run.side == "head" and exchange.status:
                self._bodies[exchange.id] = as_sent(exchange, body)
            if refused(exchange) and (advice := self.live.our_limit(exchange.error or "")):
                self._our_refusals[exchange.id] = advice
            elif exchange.error_kind == "timeout" and (stall := self.live.stall()):
                self._our_refusals[exchange.id] = str(stall)

        return record

    def _blame_our_limit(self, finding: Finding) -> Finding:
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

    def _restarted(self) -> None:
        self._run.stopwatch.begin("checks")
        if self._driver:
            self._driver.state.restarted()

    def _notice_death_in_case(self, scope: Scope, first: int) -> None:
        """`first` is the first of the findings that may be about the server's end."""
        if (death := self._watchdog.death(scope.case)) is None:
            return
        death = during(self._watchdog.stop(death, self.findings[first:]), str(scope.case))
        # Where the runner killed the server, the requests that failed with it are no verdict.
        self.findings[first:] = [death] + [
            replace(f, verdict=death.verdict, cause="died") if f.verdict is Verdict.FAIL else f
            for f in self.findings[first:]
        ]
