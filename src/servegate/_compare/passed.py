"""Which checks passed in a baseline, and whether they still do."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from servegate._compare.figures import some
from servegate._compare.regressions import as_lost
from servegate._compare.schema import ACCEPT, BASELINE_CHECKS, AcceptedServer
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._records.run import Run

# These pass in every run that can be accepted, or say nothing about the server.
_UNINFORMATIVE = {"start", "alive", "completion", "client", "ab_timing", *BASELINE_CHECKS}


def passed_in_all(runs: Sequence[Run], scope: Scope) -> list[str]:
    """The checks of a server, or of a case, that passed in each of these runs."""
    passes = [
        {_key(f) for f in run.findings if f.scope == scope and f.verdict is Verdict.PASS}
        for run in runs
    ]
    keys = set.intersection(*passes) if passes else set()
    return sorted(key for key in keys if key.partition("/")[0] not in _UNINFORMATIVE)


def defects_in_any(runs: Iterable[Run], scope: Scope) -> list[str]:
    findings = (f for run in runs for f in run.findings if f.scope.within(None) == scope)
    return sorted({f.code for f in findings if f.cause in ("defect", "accepted") and f.code})


def compare_checks(
    old: AcceptedServer, scope: Scope, run: Run, *, narrowed: bool
) -> Iterator[Finding]:
    """A check that passed may not turn into a known defect, an `n/a`, or nothing at all.

    `narrowed`: options left out some cases or checks, so those that did not run are only noted.
    """
    own = [finding for finding in run.findings if finding.scope.within(None) == scope]
    ran = {case.name for case in run.cases if case.scope.within(None) == scope}
    passed: list[tuple[str | None, str]] = [(None, key) for key in old.passed]
    passed += [
        (name, key) for name in sorted(old.cases.keys() & ran) for key in old.cases[name].passed
    ]
    held, absent, weaker = 0, [], []
    for case, key in passed:
        # A check of every reply finds its faults in any case. A check may have gained parts.
        now = [f for f in own if case in (None, f.case) and key in (_key(f), f.check)]
        for found in now:
            if found.cause == "defect" and found.code not in old.defects:
                message = f"{key} passed in the baseline, and now fails: {found.message}"
                weaker.append(_restated(found, Verdict.FAIL, message))
        if any(f.verdict is not Verdict.NOT_APPLICABLE for f in now):
            held += any(f.verdict is Verdict.PASS for f in now)
        elif refusals := [f for f in now if f.cause is None]:
            message = f"{key} passed in the baseline, and is now n/a: {refusals[0].message}"
            weaker.append(_restated(as_lost(refusals[0]), Verdict.FAIL, message))
        elif all(f.cause == "left_out" for f in now):
            absent.append(key)
        elif now[0].cause in ("waived", "untestable", "model"):
            message = f"{key} passed in the baseline, and is not judged now: {now[0].message}"
            yield replace(_restated(now[0], Verdict.NOT_APPLICABLE, message), cause=now[0].cause)
    yield from weaker
    yield from _lost_with_defects(old, own)
    if absent:
        broke = any(finding.verdict in BROKEN for finding in own)
        verdict = Verdict.NOT_APPLICABLE if narrowed or broke else Verdict.STALE
        names = some(list(dict.fromkeys(absent)))
        message = f"passed in the baseline, and not run now: {names}"
        message += f"; {ACCEPT}" * (verdict is Verdict.STALE)
        yield scope.finding("baseline_checks", verdict, message, cause="left_out")
    if held and not weaker:
        message = f"{held} of the {len(passed)} checks that passed in the baseline pass again"
        yield scope.finding("baseline_checks", Verdict.PASS, message)
    heard = {key.partition("/")[0] for _, key in passed}
    new = {f.check for f in own if f.verdict is Verdict.PASS} - heard - _UNINFORMATIVE
    if new:
        message = f"passed now, and the baseline does not hold them to it: {some(sorted(new))}"
        yield scope.finding("baseline_checks", Verdict.NOT_APPLICABLE, message, cause="left_out")


def _lost_with_defects(old: AcceptedServer, own: list[Finding]) -> Iterator[Finding]:
    """What the baseline served with a known defect may not be refused now."""
    by_key: dict[str, list[Finding]] = {}
    for finding in own:
        if finding.case is None and _key(finding) not in old.passed:
            by_key.setdefault(_key(finding), []).append(finding)
    for key, now in by_key.items():
        had = any(f"{code}.".startswith(key.replace("/", ".") + ".") for code in old.defects)
        if had and all(f.verdict is Verdict.NOT_APPLICABLE and f.cause is None for f in now):
            message = f"{key} was served in the baseline, and is now n/a: {now[0].message}"
            yield _restated(as_lost(now[0]), Verdict.FAIL, message)


def _key(finding: Finding) -> str:
    return f"{finding.check}/{finding.part}" if finding.part else finding.check


def _restated(finding: Finding, verdict: Verdict, message: str) -> Finding:
    changes = {"check": "baseline_checks", "part": None, "area": None, "cause": None}
    return replace(finding, verdict=verdict, message=message, **changes)
