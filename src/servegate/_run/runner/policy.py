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
from servegate._compare.known import apply_rules
from servegate._compare.schema import BASELINE_CHECKS, Baseline
from servegate._plan.plan import Margins
from servegate._records.finding import BROKEN, Finding, Scope, Verdict, never_judged, overall
from servegate._records.run import Run
from servegate._run.runner.owed import Owed, unjudged

# The checks, or codes, of figures that vary from run to run. Only these may stay `inconclusive`.
NOISY = frozenset(
    {"client", "limits", "history", "ab_timing"}
    | {"baseline_timing", "baseline_accuracy", "baseline_length", "baseline_replies.sampled"}
)


def settle(run: Run, owed: Iterable[Owed], baseline: Baseline | None) -> Run:
    """The run with its final findings and verdict. Applying this twice changes nothing."""
    findings = run.findings
    for rules in run.policy.rules:
        findings = apply_rules(rules, findings, of_baseline=False)
    run = replace(run, findings=[*findings, *unjudged(owed, findings)])
    run = _concluded(replace(run, findings=with_accepted(run)))
    return against_baseline(run, baseline) if baseline and not run.interrupted else run


def against_baseline(run: Run, baseline: Baseline, **margins: float) -> Run:
    """Judge the run against `baseline`, in place of any earlier one. `margins` win over its own."""
    from servegate._compare.judge import compare_run

    policy = run.policy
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
        compared = apply_rules(rules, compared, of_baseline=True)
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


def _of_baseline(finding: Finding) -> bool:
    of_a_check = finding.check == "known_failure" and finding.case is None
    return (finding.part if of_a_check else finding.check) in BASELINE_CHECKS
