"""A head against a base: the same cases and checks on each side, and then timing.

A diff is one run. Each side is a part of it, whose findings are settled by the plan's rules alone,
so that a base can be kept in the cache. The run's own findings are the head's, as they stand beside
the base's. The timing is a third part: the rounds of `ab`, on the servers that are still up.
"""

import dataclasses
import random
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from servegate._compare.generated import CHECK as GENERATED
from servegate._compare.known import with_rules
from servegate._compare.regressions import has_started, improvements, judge_checks
from servegate._compare.sides import compare_sides, judge_base, other_changes
from servegate._records.diff import Diff, SideResult
from servegate._records.events import Emit, Note
from servegate._records.finding import FAULTS, Finding, Verdict, is_unavailable
from servegate._records.run import Policy, Run
from servegate._run.resolve.diff_plan import DiffPlan, ServerSides
from servegate._run.resolve.excuses import beside_base
from servegate._run.resolve.reproduce import flag_words
from servegate._run.resolve.sides import Side
from servegate._run.runner.changed_lines import (
    change_result,
    focus_of,
    has_missed,
    judge_share,
    named_lines,
)
from servegate._run.runner.countdown import Countdown
from servegate._run.runner.generated import confirm_differences
from servegate._run.runner.jobs import Job, can_stand_by, run_jobs, servers_at_once
from servegate._run.runner.lifecycle import (
    ALL_RUNS_THEM,
    OpenRun,
    raise_if_interrupted,
    run_and_record,
)
from servegate._run.runner.owed import Owed
from servegate._run.runner.side import SideRun
from servegate._run.runner.timing import SPEED, cases_to_time, speed_findings, time_in_turn
from servegate._servers.lines import recording_lines
from servegate._system.machine import usable_cores
from servegate._system.text import shorten


@dataclass(frozen=True, kw_only=True)
class DiffOptions:
    """How a diff runs. `argv` repeats it, less its choice of checks and timing."""

    # Pairs of timed rounds. With none, a server stops once it has been judged.
    pairs: int = 0
    fresh_base: bool = False
    argv: list[str] = field(default_factory=list)


def run_diff(plan: DiffPlan, how: DiffOptions, emit: Emit) -> Run:
    """Judge each head, and write `options.out`. An interruption is recorded, not raised."""
    options = replace(plan.options, servers=(), releases=())
    if options.salt is None:
        # A cached base must have had the prompts that the head gets.
        tree = plan.servers[0].base.tree
        options = replace(
            options, salt=random.Random(tree.commit if tree else None).getrandbits(31)
        )

    def work(run: OpenRun) -> None:
        run.fields |= {name: [] for name in ("diffs", "differences", "changed_replies", "series")}
        with ExitStack() as stack:
            if plan.change:
                _follow_change(run, plan, chosen, stack)
            for number, server in enumerate(plan.servers, start=1):
                if why := _if_missed(server):
                    if not has_missed(plan.change, _ran(run, plan)):
                        continue
                    chosen.append(why)
                    run.emit(Note(f"chosen for this change: {why}"))
                _ServerDiff(run, plan, how, server, str(number) if plan.servers[1:] else "").judge()
                countdown.one_done(run.emit)

    chosen, countdown = [*plan.chosen], Countdown(len(plan.servers))
    owed = [Owed(one.head.slot.scope, "base") for one in plan.servers if not _if_missed(one)]
    resolved = dataclasses.replace(plan.resolved, argv=[])
    return run_and_record("diff", resolved, options, [], work, emit, owed)


def _if_missed(server: ServerSides) -> str | None:
    return server.chosen.if_missed if server.chosen else None


def _follow_change(run: OpenRun, plan: DiffPlan, chosen: list[str], stack: ExitStack) -> None:
    """Have the head's servers record the changed files, and say in the end which lines ran."""
    run.focus = focus_of(plan.change)
    run.changed_lines = stack.enter_context(recording_lines([str(f.path) for f in plan.change]))
    for sentence in plan.chosen:
        run.emit(Note(f"chosen for this change: {sentence}"))

    def conclude() -> None:
        run.fields["change"] = result = change_result(plan.change, chosen, _ran(run, plan))
        run.findings += judge_share(result, plan.resolved.plan.change.must_run)

    stack.callback(conclude)


def _ran(run: OpenRun, plan: DiffPlan) -> list[dict[str, str]]:
    heads = (run.servers.get(server.head.slot.scope) for server in plan.servers)
    recorded = [one.coverage.files for one in heads if one and one.coverage]
    return [{name: lines.ran for name, lines in files.items()} for files in recorded]


class _ServerDiff:
    """The diff of one server of the plan. `number` keeps its request ids apart from the others'."""

    def __init__(
        self, run: OpenRun, plan: DiffPlan, how: DiffOptions, server: ServerSides, number: str
    ) -> None:
        self._run, self._plan, self._how, self._number = run, plan, how, number
        self._name, self._slot = server.name, server.head.slot
        self._in_plan = server.chosen.like if server.chosen else server.name
        timed = bool(how.pairs and self._slot.cases)
        generates = any(check.group == "generated" for check in self._slot.checks)
        # The base is asked the head's own requests afterwards, so both stay up.
        self._asks_base = bool(run.focus) and generates and self._slot.subject.model.is_exact

        def side_run(side: Side, base: SideRun | None = None) -> SideRun:
            prefix, keep = f"{side.role}{number}-", timed or self._asks_base
            return SideRun(run, plan.resolved.plan, side, prefix, keep=keep, base=base)

        self._base = side_run(server.base)
        self._head = side_run(server.head, self._base)

    def judge(self) -> None:
        with self._base as base, self._head as head:
            overlap = _can_overlap(base.side) and _can_overlap(head.side)
            works: list[Callable[[Job], None]] = [
                partial(side.judge, fresh=self._how.fresh_base) for side in (base, head)
            ]
            if self._slot.subject.is_attempt and not self._base_works():
                return
            try:
                jobs = servers_at_once(self._run.options, [self._slot])
                if self._asks_base:
                    jobs = self._run.options.jobs or 1
                    if not (base.result or self._how.fresh_base) and base.is_cached(self._run):
                        base.judge(Job(self._run))
                    if base.result:
                        jobs = self._run.options.jobs or usable_cores()
                        works[:1] = [base.start_early] * (overlap and jobs > 1)
                run_jobs(self._run, works, jobs if overlap else 1)
                self._run.findings += confirm_differences(Job(self._run), base, head)
            finally:
                old, new = base.result, head.result
                for part in filter(None, (old, new)):
                    self._add_figures(part)
                if old and new and not old.interrupted:
                    self._compare(old, new)
            if old and new and self._how.pairs:
                self._time(old, new)

    def _base_works(self) -> bool:
        """Flags that nobody has asked for may leave no working server, and that is no verdict."""
        self._base.judge(Job(self._run), fresh=self._how.fresh_base)
        assert self._base.result
        found = self._base.result.findings
        stopped = [f for f in found if f.verdict in FAULTS and f.check in ("start", "parrot")]
        stopped += [f for f in found if f.verdict is Verdict.ERROR or is_unavailable(f)]
        for one in stopped[:1]:
            text = f"the base does not work with these flags: {shorten(one.message, 300)}"
            self._run.findings.append(
                self._slot.scope.finding("base", Verdict.NOT_APPLICABLE, text)
            )
        return not stopped

    def _add_figures(self, part: Run) -> None:
        self._run.cases |= {case.scope: case for case in part.cases}
        self._run.servers = {server.scope: server for server in part.servers} | self._run.servers

    def _compare(self, old: Run, new: Run) -> None:
        run, head = self._run, self._slot
        findings = [f for f in judge_checks(old, new) if f.server or not new.interrupted]
        if not new.interrupted:
            margins = replace(self._plan.resolved.plan.margins, **head.spec.margins.given)
            compared = compare_sides(old, new, margins)
            findings = with_rules(new.policy.rules, findings, compared.findings)
            findings.append(judge_base(old, new, head.scope))
            run.fields["differences"] += compared.differences
            run.fields["changed_replies"] += compared.changes
        run.findings += (self._with_command(self._with_lines(one, new)) for one in findings)
        fixed, gained = improvements(old, new)
        gained += [f for f in findings if f.check == GENERATED and f.part and not f.code]
        both_ran = has_started(old) and has_started(new)
        changes = other_changes(old.servers[0], new.servers[0]) if both_ran else ([], [])
        run.fields["diffs"].append(
            Diff(
                base=_side_result(self._base),
                head=_side_result(self._head),
                base_findings=old.findings,
                fixed=fixed,
                gained=gained,
                settings=changes[0],
                dependencies=changes[1],
            )
        )
        self._keep_policy(new.policy)

    def _with_lines(self, finding: Finding, head: Run) -> Finding:
        coverage = head.servers[0].coverage
        ran = coverage.of_findings.get(finding.request_id or "") if coverage else None
        if ran is None or finding.verdict is not Verdict.FAIL:
            return finding
        return replace(finding, changed_lines=named_lines(self._plan.change, ran))

    def _keep_policy(self, policy: Policy) -> None:
        """The plan's rules have been applied. The accepted failures will be, to the whole run."""
        resolved, fields = self._plan.resolved, self._run.fields
        excuses = beside_base(resolved.accepted, resolved.accepted_files, self._base.side.tree)
        names = fields["policy"].plan_names if "policy" in fields else {}
        # Where a change has chosen servers, the report says which groups each got.
        is_told = bool(self._plan.chosen) and resolved.plan.checks == ["all"]
        left_out = [one for one in policy.left_out if not (is_told and ALL_RUNS_THEM in one)]
        fields["policy"] = replace(
            policy,
            rules=[],
            left_out=[*left_out, *([] if self._how.pairs else ["timing"])],
            accepted=excuses.accepted,
            spent=excuses.spent,
            accepted_file=next(map(str, resolved.accepted_files), None),
            plan_names=names | {str(self._slot.scope.server): self._name},
            new_excuses=[*self._plan.loosened, *excuses.new],
            not_run=self._plan.not_run,
        )

    def _time(self, old: Run, new: Run) -> None:
        run, head, sides = self._run, self._slot, (self._base, self._head)
        cases, untimed = cases_to_time(head, old, new, unpaced=self._plan.built_in)
        run.findings += untimed
        if not cases:
            return
        results = run.results.part(f"timed{self._number}-")
        timed = time_in_turn(run, results, self._plan.resolved.plan, sides, cases, self._how.pairs)
        self._add_figures(timed)
        for one in sides:
            scope = one.side.slot.scope
            logs = dict.fromkeys([*run.servers[scope].logs, *one.log_names(scope)])
            run.servers[scope] = replace(run.servers[scope], logs=list(logs))
        raise_if_interrupted(timed)
        findings = with_rules(new.policy.rules, speed_findings(timed, head.scope), [])
        run.findings += map(self._with_command, findings)
        run.fields["series"] += timed.series
        run.fields["differences"] += [
            one for one in timed.differences if one.case and one.metric != "output_length"
        ]

    def _with_command(self, finding: Finding) -> Finding:
        """The finding with the command that repeats the diff, narrowed to what it needs."""
        if finding.verdict in (Verdict.PASS, Verdict.NOT_APPLICABLE) or not self._how.argv:
            return finding
        options, head = self._plan.options, self._slot
        alone = any(one.name == finding.check and not one.every_reply for one in head.checks)
        timed = finding.area == SPEED
        checks = "generated" if finding.check == GENERATED else options.checks
        narrowed = {
            "server": self._in_plan if self._plan.servers[1:] and not options.servers else None,
            "checks": finding.check if alone else checks,
            "pairs": self._how.pairs if timed else None,
            "no_timing": not timed,
            # On a running server, the same salt would send prompts that it has cached.
            "salt": self._run.salt if head.spec.managed else None,
        }
        return replace(finding, reproduce=shlex.join([*self._how.argv, *flag_words(narrowed)]))


def _can_overlap(side: Side) -> bool:
    """A reference would run outside the side's turn."""
    return can_stand_by(side.slot) and not side.slots[1:]


def _side_result(side_run: SideRun) -> SideResult:
    side = side_run.side
    server, release = str(side.slot.scope.server), side.slot.scope.release
    return SideResult(server=server, release=release, title=side.title, cached=side_run.cached)
