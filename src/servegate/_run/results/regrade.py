"""Grades a suite's saved replies again, with today's grader and answer key. No server is needed."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from servegate._plan.cases import Suite
from servegate._records.errors import UsageError
from servegate._records.events import Emit
from servegate._records.finding import Finding, Scope, Verdict, overall
from servegate._records.run import CaseResult, Fingerprint, Run
from servegate._run.results.grades import with_grades, with_items
from servegate._system.secrets import HIDDEN
from servegate._system.store import read_exchanges
from servegate._traffic.workloads.suites.load import BUILTIN_SUITES, load_suite


def regraded(run: Run, folder: Path, source: str, emit: Emit) -> Run:
    """Every case of `run` that asked the questions of `source`, graded again."""
    cases, changed, notes = [], set(), []
    for case in run.cases:
        if after := _regraded(case, folder, source, emit):
            notes.append(
                f"{case.scope.label} was graded again: {_right(case)} right answers before, "
                f"and {_right(after)} now"
            )
            if set(after.items) != set(case.items):
                changed.add(case.scope)
        cases.append(after or case)
    if not notes:
        names = ", ".join(sorted({case.name for case in run.cases if case.items})) or "none"
        raise UsageError(
            f"{folder} has no replies to the questions of {source}; its suites are: {names}. "
            "Only the answer key may differ"
        )
    findings = [_outdated(finding, changed) for finding in run.findings]
    differences = [
        difference
        for difference in run.differences
        if difference.metric != "accuracy" or difference.scope not in changed
    ]
    return replace(
        run,
        verdict=overall(findings),
        cases=cases,
        findings=findings,
        differences=differences,
        notes=run.notes + notes,
    )


def _regraded(case: CaseResult, folder: Path, source: str, emit: Emit) -> CaseResult | None:
    was = case.fingerprint.fields if case.fingerprint else {}
    if was.get("suite") != (source if source in BUILTIN_SUITES else "file"):
        return None
    same = ("selection", "seed", "prompt", "max_tokens", "concurrency")
    settings = {key: was[key] for key in same if key in was} | {
        "source": source,
        "revision": was.get("dataset_revision"),
        "sample": was.get("items") if "seed" in was else None,
    }
    suite = load_suite(msgspec.convert(settings, Suite), emit=emit)
    if any(suite.fingerprint[key] != was.get(key) for key in ("item_ids", "questions")):
        return None
    replies = [
        exchange
        for exchange in read_exchanges(folder)
        if exchange.phase == "timed" and exchange.scope == case.scope
    ]
    graded = with_grades(case, suite, replies)
    # A reply that was saved with a secret hidden in it keeps the grade that it got before that.
    hidden = {reply.item for reply in replies if HIDDEN in reply.text}
    if kept := {item.id: item for item in case.items if item.id in hidden}:
        graded = with_items(graded, [kept.get(item.id, item) for item in graded.items])
    if len(graded.items) < len(case.items):
        raise UsageError(f"{folder / 'requests.jsonl'} lacks replies of {case.scope.label}")
    if graded.items != case.items:
        graded = replace(graded, right_again=None)
    return replace(graded, fingerprint=Fingerprint.of(was | suite.fingerprint))


def _right(case: CaseResult) -> int:
    return sum(item.correct for item in case.items)


def _outdated(finding: Finding, changed: set[Scope]) -> Finding:
    """A verdict on the old grades says nothing about the new ones."""
    # A finding that names no limit may be about any.
    is_limit = finding.check == "limits" and finding.part in ("accuracy", None)
    on_grades = is_limit or finding.check == "baseline_accuracy"
    judged = on_grades and finding.verdict is not Verdict.NOT_APPLICABLE
    if not judged or finding.scope not in changed:
        return finding
    message = "the grades have changed since this was judged; 'servegate compare' judges them anew"
    return replace(finding, verdict=Verdict.STALE, message=message, request_id=None)
