"""The life of a run, whichever command it belongs to.

`run_and_record` lists what the run owes and opens its results folder, and then calls the command's
own work, which starts servers and adds findings. However that ends (done, interrupted, or stopped
by an error), the rules that need no server are judged, the policy gives each entry on the list a
verdict, and the files are written.

`run_part` does the same for a part of an open run whose findings must be settled apart, such as a
side of a diff. It writes no files but the records of its requests.
"""

import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import asdict

from servegate._checks.table import groups, named
from servegate._plan.plan import Plan
from servegate._records.accepted import Failure
from servegate._records.errors import BuildError, RunnerError, ServerError, Terminated
from servegate._records.events import Emit, Event, Note, Step
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.generated import Focus, Generated
from servegate._records.replies import Replies
from servegate._records.run import CaseResult, Policy, Rules, Run, ServerResult
from servegate._run.resolve.baseline import read_baseline
from servegate._run.resolve.matrix import Slot, family_in, slots_of
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved
from servegate._run.resolve.reproduce import with_commands
from servegate._run.results.folder import Results, new_run, now
from servegate._run.results.hiding import run_fit_to_save
from servegate._run.runner.owed import Owed, owed_by
from servegate._run.runner.policy import settle
from servegate._run.runner.stopwatch import Stopwatch
from servegate._servers.forks import Templates

if TYPE_CHECKING:
    from servegate._compare.schema import Baseline
    from servegate._servers.lines import Lines
    from servegate._traffic.workloads.suites.load import LoadedSuite

ALL_RUNS_THEM = "(`--checks all` runs them)"


@dataclass(kw_only=True)
class OpenRun:
    """A run in progress. It is filled as the work goes, so an interruption keeps what was found."""

    options: Options
    timeout: float
    results: Results
    salt: int
    emit: Emit
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    baseline: "Baseline | None" = None
    # Every server and case is here from the start, as not started and not sent.
    servers: dict[Scope, ServerResult] = field(default_factory=dict)
    cases: dict[Scope, CaseResult] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    suites: "dict[str, LoadedSuite]" = field(default_factory=dict)
    # What each server gave the checks that compare it with another, by the check's name.
    observed: dict[Scope, dict[str, Any]] = field(default_factory=dict)
    # Case name -> the replies of a base, which the server's will be compared with.
    earlier: dict[str, Replies] = field(default_factory=dict)
    # Whether every case keeps its replies for such a comparison, as recorded traffic always does.
    keeps_replies: bool = False
    # The logs of servers that start together, which cannot be told by when they appear.
    logs: dict[Scope, list[Path]] = field(default_factory=dict)
    # Further fields of the finished `Run`, such as `series`.
    fields: dict[str, Any] = field(default_factory=dict)
    # None where no server is to be forked.
    templates: Templates | None = None
    # The failures that are no news, so that a fork which has one needs no plain start after it.
    old_failures: list[Failure] = field(default_factory=list)
    confirms: bool = True
    # The engines whose plain start has had every failure of a fork. A family's are then trusted.
    faithful_forks: set[Hashable] = field(default_factory=set)
    # For a side of a diff: which it is, and a head's way to what the base has answered so far.
    side: Literal["base", "head"] | None = None
    generated_on_base: Callable[[], Generated | None] = lambda: None
    # For the head of a change: where its servers record the changed files, and the change's words.
    changed_lines: "Lines | None" = None
    focus: Focus | None = None


def run_and_record(
    command: str,
    resolved: Resolved,
    options: Options,
    slots: Sequence[Slot],
    work: Callable[[OpenRun], None],
    emit: Emit,
    also_owed: Iterable[Owed] = (),
) -> Run:
    """Do `work` and write `options.out`. An interruption is recorded in the run, not raised."""
    baseline = read_baseline(options)

    def tell(event: Event) -> None:
        if isinstance(event, Step):
            run.stopwatch.begin(event.phase)
        if isinstance(event, Note):
            if event.text in run.notes:
                return
            run.notes.append(event.text)
        emit(event)

    with Results(options.out) as results, Templates() as templates:
        run = OpenRun(
            options=options,
            timeout=resolved.plan.timeout,
            results=results,
            salt=random.randrange(1 << 31) if options.salt is None else options.salt,
            emit=tell,
            baseline=baseline,
            templates=None if options.no_fork else templates,
            old_failures=[failure for entry in resolved.accepted for failure in entry.failures],
        )
        whole = _run_and_settle(command, run, resolved, slots, work, also_owed)
        return results.finish(with_commands(whole, resolved.argv, list(slots)))


def run_part(
    whole: OpenRun,
    results: Results,
    plan: Plan,
    slots: Sequence[Slot],
    work: Callable[[OpenRun], None],
) -> Run:
    """Do `work`, with its requests recorded in `results`. Gives the part as it would be saved."""
    part = OpenRun(
        options=whole.options,
        timeout=whole.timeout,
        results=results,
        salt=whole.salt,
        emit=whole.emit,
        stopwatch=whole.stopwatch,
        templates=whole.templates,
        old_failures=whole.old_failures,
        faithful_forks=whole.faithful_forks,
        changed_lines=whole.changed_lines,
        focus=whole.focus,
    )
    return run_fit_to_save(_run_and_settle("diff", part, Resolved(plan), slots, work, ()))


def raise_if_interrupted(run: Run) -> None:
    """Pass on the interruption that a part or a step has recorded."""
    if run.interrupted:
        raise Terminated if run.interrupted == "SIGTERM" else KeyboardInterrupt


def _run_and_settle(
    command: str,
    run: OpenRun,
    resolved: Resolved,
    slots: Sequence[Slot],
    work: Callable[[OpenRun], None],
    also_owed: Iterable[Owed],
) -> Run:
    options, started, interrupted = run.options, now(), None
    owed = [e for slot in slots for e in owed_by(slot, fewer_cases=options.narrows_cases)]
    owed += also_owed
    run.servers |= {slot.scope: _unstarted(slot) for slot in slots}
    run.cases |= {case.scope: case for slot in slots for case in _unsent(slot)}
    try:
        for note in resolved.notes:
            run.emit(Note(note))
        work(run)
    except KeyboardInterrupt as interrupt:
        interrupted = "SIGTERM" if isinstance(interrupt, Terminated) else "SIGINT"
        message = f"interrupted by {interrupted}"
        run.findings.append(Scope().finding("completion", Verdict.ERROR, message))
    except (RunnerError, ServerError) as error:
        sent = any(case.unsent < case.planned for case in run.cases.values())
        run.findings.append(failure(Scope(), "completion" if sent else "start", error))
    for slot in slots:
        run.findings += [*_limits(slot, run), *_comparisons(slot, run)]
    phases = run.stopwatch.read()
    fields: dict[str, Any] = {
        "started": started,
        "duration_s": round(sum(phases.values()), 3),
        "phases_s": phases,
        "interrupted": interrupted,
        "shard": "{}/{}".format(*options.shard) if options.shard else None,
        "partial": options.narrows,
        "salt": run.salt,
        "notes": run.notes,
        "policy": _policy(resolved, options, slots),
        "servers": list(run.servers.values()),
        "cases": list(run.cases.values()),
    }
    return settle(new_run(command, run.findings, **fields | run.fields), owed, run.baseline)


def failure(scope: Scope, check: str, error: Exception) -> Finding:
    """The finding for an error: `fail` if it is the server's, and otherwise `error`."""
    verdict = Verdict.FAIL if isinstance(error, ServerError) else Verdict.ERROR
    code = "build" if isinstance(error, BuildError) else None
    return scope.finding(check, verdict, str(error), log=getattr(error, "log", None), code=code)


def _unstarted(slot: Slot) -> ServerResult:
    return ServerResult(
        name=str(slot.scope.server),
        release=slot.scope.release,
        engine=slot.spec.engine or "unknown",
        model=slot.spec.model,
        url=slot.spec.url,
        reference_only=slot.reference_only,
        family=family_in(slot),
    )


def _unsent(slot: Slot) -> list[CaseResult]:
    """The results of a slot that sent nothing."""
    planned = {case.name: case.planned for case in slot.cases}
    planned |= {suite.title: suite.sample or 0 for suite in slot.suites}
    server, release = str(slot.scope.server), slot.scope.release
    return [
        CaseResult(name=name, server=server, release=release, planned=count, unsent=count)
        for name, count in planned.items()
    ]


def _limits(slot: Slot, run: OpenRun) -> Iterable[Finding]:
    judged = {finding.scope for finding in run.findings if finding.check == "limits"}
    for work in slot.work:
        # A pod that ran the whole case has judged its limits already.
        allowed = slot.spec.limits_of(work)
        if allowed and (scope := slot.scope.within(work.title)) not in judged:
            from servegate._checks.rules.limits import limits

            yield from limits.findings(scope, run.cases[scope], allowed)


def _comparisons(slot: Slot, run: OpenRun) -> Iterable[Finding]:
    ours = run.observed.get(slot.scope, {})
    for check in slot.checks:
        if check.name in ours and (reference := slot.reference):
            if theirs := run.observed.get(reference, {}).get(check.name):
                yield from check.findings(slot.scope, ours[check.name], reference.label, theirs)
            else:
                message = f"{reference.label} gave no output to compare with"
                yield slot.scope.finding(check.name, Verdict.ERROR, message)


def _checks_left_out(asked: set[str], slots: Sequence[Slot]) -> list[str]:
    chosen = {check.name for check in named(asked)}
    members = {group: {check.name for check in named([group])} for group in groups()}
    if not any(slot.subject.features or slot.subject.model.pools for slot in slots):
        del members["features"]
    if not any(slot.subject.model.sense for slot in slots):
        del members["media"]
    absent = [group for group, names in members.items() if not names & chosen]
    partial = [group for group, names in members.items() if names & chosen and names - chosen]
    kinds = {"the rest of": partial, "the groups" if len(absent) > 1 else "the group": absent}
    parts = [f"{kind} {', '.join(names)}" for kind, names in kinds.items() if names]
    return [f"{'; '.join(parts)} {ALL_RUNS_THEM}"] if parts else []


def _policy(resolved: Resolved, options: Options, slots: Sequence[Slot]) -> Policy:
    plan = resolved.plan
    names = [str(s.scope.server) for key, spec in plan.servers.items() for s in slots_of(key, spec)]
    left_out = [f"the cases {', '.join(resolved.left_out)}"] if resolved.left_out else []
    if options.servers:
        left_out.append("any server that `--server` does not name")
    if resolved.releases_left_out:
        left_out.append(f"the plan's releases {', '.join(resolved.releases_left_out)}")
    if slots and not plan.probes:
        left_out.append("every check that probes the server or reads its replies")
    elif asked := {name for slot in slots for name in slot.asked}:
        left_out += _checks_left_out(asked, slots)
    return Policy(
        margins=asdict(plan.margins),
        rules=[
            Rules(
                server=str(slot.scope.server),
                release=slot.scope.release,
                require=slot.spec.require,
                known_failures=slot.known_failures,
                margins=slot.spec.margins.given,
            )
            for slot in slots
            if slot.spec.require or slot.known_failures or slot.spec.margins.given
        ],
        servers=list(dict.fromkeys(names)),
        fewer_cases=options.narrows_cases,
        fewer_checks=bool(options.checks or options.no_probes),
        left_out=left_out,
        accepted=resolved.accepted,
        accepted_file=next(map(str, resolved.accepted_files), None),
    )
