"""A head against a base: the same cases and checks on each in turn, and then timing.

Each side is a whole run in a folder of its own, with the plan's rules applied, so that a base can
be kept in the cache. The timing is a run of `ab` on the servers that are still up. The run of the
diff takes over their records, and holds the head's findings as they stand beside the base's.
"""

import contextlib
import dataclasses
import random
import shlex
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from servegate._compare.regressions import improvements, judge_checks, started
from servegate._compare.sides import compare_sides, judge_base, other_changes
from servegate._records.diff import Diff, Side
from servegate._records.errors import Terminated
from servegate._records.events import Emit, Note
from servegate._records.finding import Finding, Verdict
from servegate._records.run import Policy, Run
from servegate._run.resolve.contest import Contest, Entrant
from servegate._run.resolve.excuses import beside_base
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.options import Options
from servegate._run.resolve.reproduce import flag_words
from servegate._run.results.merge import prefixed
from servegate._run.runner import bases
from servegate._run.runner.entrants import Runner
from servegate._run.runner.lifecycle import OpenRun, conduct
from servegate._run.runner.owed import Owed
from servegate._run.runner.policy import with_rules
from servegate._run.runner.timing import SPEED, cases_to_time, speed_findings, time_in_turn


@dataclass(frozen=True, kw_only=True)
class Terms:
    """How a diff runs. `argv` repeats it, less its choice of checks and timing."""

    # Pairs of timed rounds. With none, only one server is up at a time.
    pairs: int = 0
    fresh_base: bool = False
    argv: list[str] = field(default_factory=list)


def run_diff(contest: Contest, terms: Terms, emit: Emit) -> Run:
    """Judge each head, and write `options.out`. An interruption is recorded, not raised."""
    options = contest.options
    if options.salt is None:
        # A cached base must have had the prompts that the head gets.
        tree = contest.servers[0][1].tree
        options = replace(
            options, salt=random.Random(tree.commit if tree else None).getrandbits(31)
        )

    def work(run: OpenRun) -> None:
        run.fields |= {name: [] for name in ("diffs", "differences", "changed_replies", "series")}
        for name, base, head in contest.servers:
            with contextlib.ExitStack() as stack:
                _OneServer(run, contest, terms, stack, name).judge(base, head)

    owed = [Owed(head.slot.scope, "base") for _, _, head in contest.servers]
    resolved = dataclasses.replace(contest.resolved, argv=[])
    return conduct(
        "diff", resolved, replace(options, servers=(), releases=()), [], work, emit, owed
    )


class _OneServer:
    """The diff of one server of the plan. Its servers and folders last as long as `stack`."""

    def __init__(
        self, run: OpenRun, contest: Contest, terms: Terms, stack: contextlib.ExitStack, name: str
    ) -> None:
        self._run, self._contest, self._terms, self._stack = run, contest, terms, stack
        self._name = name
        # Request ids stay apart by it.
        self._number = str(len(run.fields["diffs"]) + 1) if contest.servers[1:] else ""
        scratch = tempfile.TemporaryDirectory(dir=run.results.logs.parent)
        self._scratch = Path(stack.enter_context(scratch))

    def judge(self, base: Entrant, head: Entrant) -> None:
        run, resolved = self._run, self._contest.resolved
        keep = bool(self._terms.pairs and head.slot.cases)
        first, second = (
            self._stack.enter_context(Runner(run, side, keep=keep)) for side in (base, head)
        )
        old, cached = self._base(first)
        _stop_if_interrupted(old)
        options = self._options(self._scratch / "head")
        new = self._take(second.run(resolved, options, old), options.out, "head")

        margins = replace(resolved.plan.margins, **head.slot.spec.margins.given)
        likeness = compare_sides(old, new, margins)
        assert new.policy
        findings = [f for f in judge_checks(old, new) if f.server or not new.interrupted]
        if not new.interrupted:
            findings = with_rules(new.policy.rules, findings, likeness.findings)
            findings.append(judge_base(old, new, head.slot.scope))
            run.fields["differences"] += likeness.differences
            run.fields["changed_replies"] += likeness.changes
        run.findings += [self._with_command(finding, head.slot) for finding in findings]
        fixed, gained = improvements(old, new)
        both_ran = started(old.findings) and started(new.findings)
        changes = other_changes(old.servers[0], new.servers[0]) if both_ran else ([], [])
        run.fields["diffs"].append(
            Diff(
                base=_side(base, cached),
                head=_side(head, False),
                base_findings=old.findings,
                fixed=fixed,
                gained=gained,
                settings=changes[0],
                dependencies=changes[1],
            )
        )
        left_out = [*new.policy.left_out, *([] if self._terms.pairs else ["timing"])]
        self._keep_policy(replace(new.policy, rules=[], left_out=left_out), base, head)
        _stop_if_interrupted(new)
        if self._terms.pairs:
            self._time(first, second, old, new)

    def _keep_policy(self, policy: Policy, base: Entrant, head: Entrant) -> None:
        """The plan's rules have been applied. The accepted failures will be, to the whole run."""
        resolved, fields = self._contest.resolved, self._run.fields
        excuses = beside_base(resolved.accepted, resolved.accepted_files, base.tree)
        names = fields["policy"].plan_names if "policy" in fields else {}
        fields["policy"] = replace(
            policy,
            accepted=excuses.accepted,
            spent=excuses.spent,
            accepted_file=next(map(str, resolved.accepted_files), None),
            plan_names=names | {str(head.slot.scope.server): self._name},
            new_excuses=[*self._contest.loosened, *excuses.new],
        )

    def _options(self, out: Path) -> Options:
        return replace(self._run.options, out=out)

    def _base(self, runner: Runner) -> tuple[Run, bool]:
        """The base's run, and whether it comes from the cache."""
        run, base, resolved = self._run, runner.entrant, self._contest.resolved

        def make(out: Path) -> Run:
            return runner.run(resolved, self._options(out))

        if base.tree is None:
            return self._take(make(self._scratch / "base"), self._scratch / "base", "base"), False
        folder = bases.folder_for(base, resolved.plan, run.salt)
        with bases.kept(folder, make, run.emit, fresh=self._terms.fresh_base) as (old, cached):
            if cached:
                run.emit(Note(f"the results of {base.slot.scope.label} come from the cache"))
            return self._take(old, folder, "base", logs=cached), cached

    def _take(self, part: Run, folder: Path, role: str, *, logs: bool = False) -> Run:
        """Take over a part's records. Gives the part with the ids that they have now."""
        prefix = f"{role}{self._number}-"
        self._run.results.adopt(folder, prefix, None if logs else lambda exchange: True)
        part = prefixed(part, prefix)
        self._run.cases |= {case.scope: case for case in part.cases}
        self._run.servers = {server.scope: server for server in part.servers} | self._run.servers
        return part

    def _time(self, first: Runner, second: Runner, old: Run, new: Run) -> None:
        run, head = self._run, second.entrant.slot
        cases, untimed = cases_to_time(head, old, new, unpaced=self._contest.built_in)
        run.findings += untimed
        if not cases:
            return
        options = self._options(self._scratch / "timing")
        plan, pairs = self._contest.resolved.plan, self._terms.pairs
        timed = time_in_turn((first, second), cases, plan, options, pairs, run.emit)
        timed = self._take(timed, options.out, "timed")
        for runner in (first, second):
            scope = runner.entrant.slot.scope
            logs = dict.fromkeys([*run.servers[scope].logs, *runner.log_names(scope)])
            run.servers[scope] = replace(run.servers[scope], logs=list(logs))
        _stop_if_interrupted(timed)
        assert new.policy
        findings = with_rules(new.policy.rules, speed_findings(timed, head.scope), [])
        run.findings += [self._with_command(finding, head) for finding in findings]
        run.fields["series"] += timed.series
        run.fields["differences"] += [
            one for one in timed.differences if one.case and one.metric != "output_length"
        ]

    def _with_command(self, finding: Finding, head: Slot) -> Finding:
        """The finding with the command that repeats the diff, narrowed to what it needs."""
        if finding.verdict in (Verdict.PASS, Verdict.NOT_APPLICABLE) or not self._terms.argv:
            return finding
        options = self._contest.options
        alone = any(one.name == finding.check and not one.every_reply for one in head.checks)
        timed = finding.area == SPEED
        narrowed = {
            "server": self._name if self._contest.servers[1:] and not options.servers else None,
            "checks": finding.check if alone else options.checks,
            "pairs": self._terms.pairs if timed else None,
            "no_timing": not timed,
            # On a running server, the same salt would send prompts that it has cached.
            "salt": self._run.salt if head.spec.managed else None,
        }
        return replace(finding, reproduce=shlex.join([*self._terms.argv, *flag_words(narrowed)]))


def _side(entrant: Entrant, cached: bool) -> Side:
    scope = entrant.slot.scope
    return Side(server=str(scope.server), release=scope.release, title=entrant.title, cached=cached)


def _stop_if_interrupted(part: Run) -> None:
    if part.interrupted:
        raise Terminated if part.interrupted == "SIGTERM" else KeyboardInterrupt
