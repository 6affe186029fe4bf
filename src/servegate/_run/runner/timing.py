"""The timing part of a diff: the rounds of `ab`, on the cases that both sides have completed."""

from msgspec.structs import replace

from servegate._compare.schema import BASELINE_CHECKS
from servegate._plan.cases import Case
from servegate._plan.plan import Plan
from servegate._plan.servers import LogRules
from servegate._records.diff import TIMED
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._records.run import Run
from servegate._run.resolve.ab_plan import AbPlan
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.plans import Resolved
from servegate._run.results.folder import Results
from servegate._run.runner.ab import time_rounds
from servegate._run.runner.jobs import Job
from servegate._run.runner.lifecycle import OpenRun, run_part
from servegate._run.runner.side import SideRun

SPEED = "speed against the base"
# What a side's own run has judged already.
_UNJUDGED = {"require": [], "waive": {}, "log": LogRules(), "reference": None}


def cases_to_time(
    head: Slot, old: Run, new: Run, *, unpaced: bool
) -> tuple[list[Case], list[Finding]]:
    """The cases under their timed names, and a finding for each that cannot be timed.

    `unpaced` sends them back to back: the pace of the built-in cases would hide throughput.
    """
    # These do not run in the rounds, so their failures would not end them.
    apart = {"limits", *(check.name for check in head.checks)}
    faulty = {
        finding.case
        for finding in (*old.findings, *new.findings)
        if finding.verdict in (*BROKEN, Verdict.KNOWN) and finding.check not in apart
    }
    unsent = {case.name for case in (*old.cases, *new.cases) if not case.succeeded}
    fit = {case.name for case in old.cases} - faulty - unsent
    cases = [
        replace(case, name=case.name + TIMED, limits=None, rate=None if unpaced else case.rate)
        for case in head.cases
        if case.name in fit
    ]
    names = ", ".join(case.name for case in head.cases if case.name not in fit)
    if cases and not names:
        return cases, []
    why = f"not timed, since a side fails it: {names}" if names else "there is no case to time"
    return cases, [
        replace(head.scope.finding("ab_timing", Verdict.NOT_APPLICABLE, why), area=SPEED)
    ]


def time_in_turn(
    run: OpenRun,
    results: Results,
    plan: Plan,
    sides: tuple[SideRun, SideRun],
    cases: list[Case],
    pairs: int,
) -> Run:
    """The rounds, as a part of `run`, on the servers that the sides have kept up."""
    by_scope = {one.side.slot.scope: one for one in sides}
    a, b = (
        Slot(scope, replace(one.side.slot.spec, **_UNJUDGED), cases)
        for scope, one in by_scope.items()
    )
    rounds = AbPlan(Resolved(plan), (a, b), cases, [], [], run.options)

    def work(part: OpenRun) -> None:
        time_rounds(part, rounds, pairs, lambda slot: by_scope[slot.scope].provide(Job(part), slot))

    return run_part(run, results, plan, (a, b), work)


def speed_findings(timed: Run, head: Scope) -> list[Finding]:
    """The verdicts on speed, and whatever kept the rounds from ending."""
    findings = []
    for found in timed.findings:
        if found.verdict in BROKEN and found.server not in (None, head.server):
            text = f"timing stopped, since the base broke: {found.message}"
            verdict = Verdict.INCONCLUSIVE if found.verdict is Verdict.FAIL else Verdict.ERROR
            findings.append(head.finding("ab_timing", verdict, text, request_id=found.request_id))
        elif found.check == "ab_timing" or (
            found.verdict in BROKEN and found.check not in BASELINE_CHECKS
        ):
            findings.append(found)
    return [replace(found, area=SPEED) for found in findings]
