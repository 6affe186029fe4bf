"""Two servers, both up, loaded in turn. Taking turns cancels the machine's drift."""

import contextlib
import dataclasses
import random
import time
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from servegate._compare.rounds import Rounds, compare_rounds, round_series
from servegate._plan.cases import Case
from servegate._records.events import Emit, Step
from servegate._records.exchange import Exchange, Record
from servegate._records.finding import BROKEN, WORST_FIRST, Finding, Scope, Verdict
from servegate._records.run import CaseResult, Run
from servegate._run.resolve.ab_plan import AbPlan
from servegate._run.results.merge import remeasured
from servegate._run.runner.lifecycle import OpenRun, run_and_record
from servegate._run.runner.owed import Owed
from servegate._run.runner.slot import Provide, SlotRun, run_slot, started

PAIRS = 6
# An engine's OpenMP threads spin for 0.2 s after their last work, on the cores of the other side.
SETTLE_S = 0.3


def run_ab(plan: AbPlan, pairs: int, out: Path, emit: Emit, argv: list[str] | None = None) -> Run:
    """Judge B against A. The number of pairs is fixed before any is seen. `argv` repeats it."""
    why = "ab times only the cases that both sides can run, and no suite"
    owed = [Owed(scope, "completion", excuse=("left_out", why)) for scope in plan.left_out]
    resolved = dataclasses.replace(plan.resolved, argv=argv or [])
    options = replace(plan.options, out=out, servers=(), releases=())
    slots = [*plan.slots, *plan.references]
    return run_and_record(
        "ab", resolved, options, slots, lambda run: time_rounds(run, plan, pairs), emit, owed
    )


def time_rounds(run: OpenRun, plan: AbPlan, pairs: int, provide: Provide | None = None) -> None:
    """Send each case in pairs of rounds, and judge the second side's speed by the first's."""
    finished: list[Rounds] = []
    for scope, case in run.cases.items():
        run.cases[scope] = replace(case, planned=case.planned * pairs, unsent=case.unsent * pairs)
    try:
        _time_both(run, plan, pairs, finished, provide)
        for reference in plan.references:
            run_slot(run, reference)
    finally:
        if finished:
            a, b = (run.servers[slot.scope] for slot in plan.slots)
            margins = replace(plan.resolved.plan.margins, **plan.slots[1].spec.margins.given)
            findings, differences = compare_rounds(a, b, finished, margins)
            run.findings += findings
            series = [one for both in finished for side in both for one in round_series(side)]
            run.fields |= {"differences": differences, "series": series}


def _time_both(
    run: OpenRun, plan: AbPlan, pairs: int, finished: list[Rounds], provide: Provide | None
) -> None:
    with contextlib.ExitStack() as stack:
        servers = []
        for slot in plan.slots:
            server = stack.enter_context(started(run, slot, provide))
            if server is None or _broken(server.findings):
                return
            servers.append(server)
        for case in plan.cases:
            a, b = sides = [_CaseOnSide(server, case) for server in servers]
            try:
                whole = _take_turns(run, sides, pairs)
            finally:
                for side in sides:
                    run.cases[side.scope] = side.total(run.cases[side.scope], pairs)
            for side in sides:
                side.sum_up(whole)
            if not whole:
                return
            finished.append((a.rounds, b.rounds))
        for server in servers:
            server.probe()
            server.probe(expected_to_fail=True)
            server.probe_again()
            server.closing_check(ask=False)


def _take_turns(run: OpenRun, sides: "list[_CaseOnSide]", pairs: int) -> bool:
    """An untimed pair, then AB, BA, AB and so on. The first round that breaks ends it all."""
    # One server under both names would answer a pair's second round from its cache.
    shared_cache = len({side.server.live.target.url for side in sides}) == 1
    for pair in range(pairs + 1):
        salt = random.getrandbits(31)
        for side in sides if pair % 2 else sides[::-1]:
            run.emit(Step(side.scope, f"pair {pair} of {pairs}" if pair else "warming up"))
            time.sleep(SETTLE_S)
            if not side.round(random.getrandbits(31) if shared_cache else salt, warm=not pair):
                return False
    return True


def _broken(findings: list[Finding]) -> bool:
    return any(finding.verdict in BROKEN for finding in findings)


@dataclass
class _CaseOnSide:
    """One case on one side, over all its rounds."""

    server: SlotRun
    case: Case
    rounds: list[CaseResult] = field(default_factory=list)
    _timed: list[Exchange] = field(default_factory=list)
    _warmup: int = 0
    # The worst finding so far of each check, since every round has findings of its own.
    _worst: dict[tuple[str, str | None], Finding] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return self.server.slot.scope.within(self.case.name)

    def round(self, salt: int, *, warm: bool) -> bool:
        """Send the case once. False if that broke. Checks follow the untimed round alone."""
        # Every round is summed as stages of its own, so the other side's turns take no time.
        stages = 1 + max((one.stage or 0 for one in self._timed), default=-1)

        def around(save: Record) -> Record:
            def record(exchange: Exchange, body: bytes) -> None:
                timed = exchange.phase == "timed"
                kept = replace(exchange, phase="warmup") if warm and timed else exchange
                save(kept, body)
                exchange.id = kept.id
                self._warmup += kept.phase == "warmup"
                if kept.phase == "timed":
                    self._timed.append(replace(kept, stage=stages + (kept.stage or 0)))

            return record

        findings = self.server.findings
        first = len(findings)
        sent = self.server.send(self.case, salt=salt, checked=warm, around=around)
        if sent and not warm:
            self.rounds.append(sent.result)
        if sent is None or _broken(sent.findings) or self.server.over:
            return False
        for found in findings[first:]:
            if not (warm and found in sent.findings):
                both = (self._worst.get((found.check, found.code), found), found)
                worst = min(both, key=lambda one: WORST_FIRST.index(one.verdict))
                self._worst[found.check, found.code] = worst
        del findings[first:]
        return True

    def sum_up(self, whole: bool) -> None:
        """Add the findings that stand for all the rounds. Unless they were `whole`, none passes."""
        message = f"{sum(one.ok for one in self._timed)} of {len(self._timed)} requests completed"
        for found in self._worst.values():
            if found.verdict is not Verdict.PASS:
                self.server.findings.append(found)
            elif whole:
                text = message if found.check == "completion" else found.message
                self.server.findings.append(replace(found, message=text))

    def total(self, latest: CaseResult, pairs: int) -> CaseResult:
        planned = sum(one.planned for one in self.rounds)
        planned += (pairs - len(self.rounds)) * self.case.planned
        return replace(
            remeasured(latest, self._timed, planned, self.case.targets),
            stages=[],
            counters={},
            warmup=self._warmup,
            timing_trusted=all(one.timing_trusted for one in self.rounds),
        )
