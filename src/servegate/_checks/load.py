"""Applies the rules of `rules.serving` to a load."""

from servegate._checks.outcomes import Undecided, Unjudged
from servegate._checks.rules.serving import client, completion, sweep, was_shed
from servegate._plan.cases import Case
from servegate._records.finding import Finding, Scope
from servegate._traffic.load.outcome import LoadOutcome


def judge_load(scope: Scope, case: Case, outcome: LoadOutcome) -> list[Finding]:
    """Did every request complete, and can the timings be trusted?"""
    findings = completion.findings(scope, case, outcome)
    measured = outcome.measured
    if measured.succeeded and outcome.throttled:
        waited = f"{outcome.throttled:,} of {measured.planned:,} requests waited"
        message = f"{waited} after HTTP 429 or 503, so the timings are not the server's"
        findings.append(client.finding(scope, Undecided(message)))
    elif measured.succeeded:
        findings += client.findings(scope, outcome)
    if case.sweep and not measured.succeeded and any(map(was_shed, outcome.failures)):
        findings.append(sweep.finding(scope, Unjudged("the server was busy at the lowest rate")))
    elif case.sweep and not outcome.stopped:
        findings += sweep.findings(scope, case.sweep, outcome)
    return findings
