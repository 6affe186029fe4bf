"""From a run's findings to its verdict: the one policy that every command applies.

Green means that all was judged and nothing got worse. In order, this applies what the plan requires
and knows to fail, what the run owed and never judged, the accepted failures, and the baseline. Then
it leaves nothing open: only a noisy figure may stay undecided, and no excused failure may hide
what it kept from being judged.

All but the list of what is owed is read from the saved run, so `compare` can judge it again.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from servegate._compare.accepted import with_accepted
from servegate._compare.figures import some
from servegate._compare.schema import BASELINE_CHECKS, Baseline
from servegate._plan.plan import Margins
from servegate._records.finding import BROKEN, Finding, Scope, Verdict, never_judged, overall
from servegate._records.run import Policy, Rules, Run
from servegate._records.symptoms import UNSTATED
from servegate._run.runner.owed import Owed, unjudged

# The checks, or codes, of figures that vary from run to run. Only these may stay `inconclusive`.
NOISY = frozenset(
    {"client", "limits", "history", "ab_timing"}
    | {"baseline_timing", "baseline_accuracy", "baseline_length", "baseline_replies.sampled"}
)


def settle(run: Run, owed: Iterable[Owed], baseline: Baseline | None) -> Run:
    """The run with its final findings and verdict. Applying this twice changes nothing."""
    findings = run.findings
    for rules in run.policy.rules if run.policy else ():
        findings = _apply(rules, findings, of_baseline=False)
    run = replace(run, findings=[*findings, *unjudged(owed, findings)])
    run = _concluded(replace(run, findings=with_accepted(run)))
    return against_baseline(run, baseline) if baseline and not run.interrupted else run


def against_baseline(run: Run, baseline: Baseline, **margins: float) -> Run:
    """Judge the run against `baseline`, in place of any earlier one. `margins` win over its own."""
    from servegate._compare.judge import compare_run

    # Results from before policies were saved say only that they were narrowed in some way.
    policy = run.policy or Policy(fewer_cases=run.partial or bool(run.shard))
    # What the caller gives wins over a server's own margins too.
    policy = replace(policy, rules=[replace(r, margins=r.margins | margins) for r in policy.rules])
    margins = policy.margins | margins
    own = [finding for finding in run.findings if not _of_baseline(finding)]
    run = replace(run, findings=own, policy=replace(policy, margins=margins))
    compared, differences = compare_run(
        baseline, run, Margins(**margins), partial=policy.fewer_cases
    )
    owed = []
    for rules in policy.rules:
        compared = _apply(rules, compared, of_baseline=True)
        required = [name for name in rules.require if name in BASELINE_CHECKS]
        whole = not policy.fewer_cases and any(
            c.scope.within(None) == rules.scope for c in run.cases
        )
        owed += [Owed(rules.scope, name, required=True) for name in required if whole]
    findings = own + compared
    findings += unjudged(owed, findings)
    return _concluded(replace(run, findings=findings, differences=differences))


def _concluded(run: Run) -> Run:
    """The run with nothing left open, and its verdict."""
    excused = {f.scope for f in run.findings if (f.check, f.verdict) == ("alive", Verdict.KNOWN)}
    findings = [_decided(finding, excused) for finding in run.findings]
    if not any(f.verdict in BROKEN and f.cause != "not_run" for f in findings):
        # No failure is left to explain what was not judged.
        findings = [_unexplained(f) for f in findings] + _left_over(never_judged(findings))
    return replace(run, findings=findings, verdict=overall(findings))


def _decided(finding: Finding, excused_deaths: set[Scope]) -> Finding:
    if finding.verdict is Verdict.INCONCLUSIVE and NOISY.isdisjoint((finding.check, finding.code)):
        return replace(finding, verdict=Verdict.ERROR, message=f"undecided: {finding.message}")
    with_the_death = finding.verdict is Verdict.FAIL and finding.cause == "died"
    if with_the_death and finding.scope in excused_deaths:
        return replace(finding, verdict=Verdict.KNOWN)
    return finding


def _unexplained(finding: Finding) -> Finding:
    """Work that was never sent fails only beside the failure that stopped it."""
    return replace(finding, verdict=Verdict.ERROR) if finding.verdict is Verdict.FAIL else finding


def _left_over(findings: list[Finding]) -> list[Finding]:
    names: dict[Scope, dict[str, None]] = {}
    for finding in findings:
        names.setdefault(finding.scope.within(None), {})[finding.case or finding.check] = None
    text = "a known failure kept these from being judged: {}"
    return [
        server.finding("judged", Verdict.ERROR, text.format(some(list(left), 8)))
        for server, left in names.items()
    ]


def with_rules(rules: list[Rules], own: list[Finding], compared: list[Finding]) -> list[Finding]:
    """A head's own findings and its comparisons with a base, as the plan would have them.

    Its own have met the rules once, but a known defect may have become a failure since.
    """
    for one in rules:
        compared = _apply(one, compared, of_baseline=True)
    known = {one.scope: one.known_failures for one in rules}

    def excused(finding: Finding) -> Finding:
        marks = known.get(finding.scope.within(None), {})
        reason = marks.get(finding.case or "") or marks.get(finding.check)
        return _declared(finding, reason) if reason and finding.verdict is Verdict.FAIL else finding

    return list(map(excused, [*own, *compared]))


def _declared(finding: Finding, reason: str) -> Finding:
    message = f"known to fail ({reason}): {finding.message}"
    return replace(finding, verdict=Verdict.KNOWN, cause="declared", message=message)


def _of_baseline(finding: Finding) -> bool:
    of_a_check = finding.check == "known_failure" and finding.case is None
    return (finding.part if of_a_check else finding.check) in BASELINE_CHECKS


def _apply(rules: Rules, findings: list[Finding], *, of_baseline: bool) -> list[Finding]:
    """One server's `require` and `known_failures`."""
    known = {
        name: reason
        for name, reason in rules.known_failures.items()
        if name in BASELINE_CHECKS or not of_baseline
    }
    own = [finding for finding in findings if finding.scope.within(None) == rules.scope]
    started = any(f.check == "start" and f.verdict is Verdict.PASS for f in own)
    never_started = None if started else known.get("start")

    def judged(finding: Finding) -> Finding:
        if finding.scope.within(None) != rules.scope:
            return finding
        if not never_started:
            finding = require(finding, rules.require)
        reason = never_started or known.get(finding.case or "") or known.get(finding.check)
        return _declared(finding, reason) if reason and finding.verdict is Verdict.FAIL else finding

    return [*map(judged, findings), *_no_longer_failing(rules.scope, known, own, rules.require)]


def require(finding: Finding, required: Iterable[str]) -> Finding:
    """A required check fails where it is `n/a`, or a known defect of the engine."""
    absent = finding.verdict is Verdict.NOT_APPLICABLE and finding.cause not in ("left_out", "gone")
    if finding.check not in required or not (absent or finding.cause == "defect"):
        return finding
    message = f"required by the plan, but {finding.message}"
    if finding.cause in ("not_run", "died", "untestable"):
        return replace(finding, verdict=Verdict.ERROR, message=message)
    code, symptom = finding.code or f"{finding.check}.required", finding.symptom or UNSTATED
    changes = {"code": code, "symptom": symptom, "message": message}
    return replace(finding, verdict=Verdict.FAIL, cause=None, **changes)


def _no_longer_failing(
    scope: Scope, known: dict[str, str], findings: list[Finding], required: list[str]
) -> Iterable[Finding]:
    """A mark of known failure on what now passes would hide the next failure."""
    for name, reason in known.items():
        about = [require(f, required) for f in findings if name in (f.case, f.check)]
        verdicts = {finding.verdict for finding in about}
        failed = verdicts & {*BROKEN, Verdict.KNOWN}
        told = any((f.check, f.part) == ("known_failure", name) for f in findings)
        if Verdict.PASS in verdicts and not (failed or told):
            where = scope.within(name if about[0].case == name else None)
            text = f"{name} is marked as known to fail ({reason}), but it passed: remove the mark"
            yield where.finding(
                "known_failure", Verdict.NOT_APPLICABLE, text, part=name, cause="gone"
            )
