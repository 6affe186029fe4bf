"""How a failure becomes `known`, and what a plan declares about failures.

Four things excuse a failure. They apply in this order, and each sees only what still fails:

1. `defect`: the engine's table has it. It applies as a server's checks end (`_checks/defects.py`).
2. `declared`: the plan's `known_failures` names its case or check. `require` takes back a defect.
3. `on_base`: the base of a diff fails in the same way (`regressions`). A defect that the base lacks
   is a failure again, so the plan has a second say.
4. `accepted`: `servegate accept` has recorded it (`accepted`).
"""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from servegate._compare.schema import BASELINE_CHECKS
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._records.run import Rules
from servegate._records.symptoms import UNSTATED

Excuse = Literal["defect", "declared", "on_base", "accepted"]
_WORDS: dict[Excuse, str] = {
    "defect": "{message}. A known defect of {reason}",
    "declared": "known to fail ({reason}): {message}",
    "on_base": "also on the base: {message}",
    "accepted": "accepted ({reason}): {message}",
}


def as_known(finding: Finding, excuse: Excuse, reason: str = "") -> Finding:
    message = _WORDS[excuse].format(message=finding.message, reason=reason)
    return replace(finding, verdict=Verdict.KNOWN, cause=excuse, message=message)


def if_declared(finding: Finding, known: Mapping[str, str], reason: str | None = None) -> Finding:
    """`known` if it fails and the plan names its case or its check. `reason` covers all."""
    reason = reason or known.get(finding.case or "") or known.get(finding.check)
    failed = finding.verdict is Verdict.FAIL
    return as_known(finding, "declared", reason) if reason and failed else finding


def with_rules(rules: list[Rules], own: list[Finding], compared: list[Finding]) -> list[Finding]:
    """A head's own findings and its comparisons with a base, as the plan would have them.

    Its own have met the rules once, but a known defect may have become a failure since.
    """
    for one in rules:
        compared = apply_rules(one, compared, of_baseline=True)
    known = {one.scope: one.known_failures for one in rules}
    return [if_declared(f, known.get(f.scope.within(None), {})) for f in (*own, *compared)]


def apply_rules(rules: Rules, findings: list[Finding], *, of_baseline: bool) -> list[Finding]:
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
        return if_declared(finding, known, never_started)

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
