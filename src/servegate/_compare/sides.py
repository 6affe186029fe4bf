"""A head against a base: two finished runs of one server each, on the same prompts.

The base is no baseline: it may have failures of its own. So whatever both sides measured is
compared as a baseline's figures are, and the rest is said to be uncompared.
"""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from servegate._compare import steady
from servegate._compare.baseline import accepted_case, accepted_server, pooled_length
from servegate._compare.changes import setup_changes
from servegate._compare.figures import complete, some
from servegate._compare.gaps import tolerance_of
from servegate._compare.noisy import (
    Evidence,
    accuracy_comparison,
    blindness,
    gather,
    what_else,
)
from servegate._compare.prompt_tokens import compare_prompt_length, prompt_length
from servegate._compare.regressions import started
from servegate._compare.replies import CHECK as REPLIES
from servegate._compare.replies import compare_replies
from servegate._compare.served import compare_served
from servegate._compare.snapshots import compare_snapshots
from servegate._plan.plan import Margins
from servegate._records.finding import BROKEN, FAULTS, Finding, Scope, Verdict, never_judged
from servegate._records.replies import ChangedReplies
from servegate._records.run import CaseResult, Difference, Run, ServerResult
from servegate._records.withheld import is_recorded
from servegate._system.text import shorten

AREA = "likeness to the base"


class Likeness(NamedTuple):
    findings: list[Finding]
    differences: list[Difference]
    changes: list[ChangedReplies]


def compare_sides(base: Run, head: Run, margins: Margins) -> Likeness:
    """Replies, fingerprints, accuracy, capacity and names. Timing needs rounds of its own."""
    if not (started(base.findings) and started(head.findings)):
        return Likeness([], [], [])
    findings, differences = gather(_evidence(base, head, margins))
    changes = []
    earlier = {case.name: case for case in base.cases}
    precision = max(base.servers[0].precision, head.servers[0].precision, key=tolerance_of)
    for case in head.cases:
        if case.replies and (old := earlier.get(case.name)):
            found, changed = _replies(old, case, precision)
            findings += found
            changes += changed
    # A server that broke has been blamed once; what it then could not report adds nothing.
    broke = any(f.verdict in BROKEN and f.check == "alive" for f in head.findings)
    kept = [
        replace(f, verdict=Verdict.NOT_APPLICABLE, cause="not_run")
        if broke and f.verdict is Verdict.ERROR
        else f
        for f in findings
    ]
    return Likeness(list(map(worded, kept)), differences, changes)


def _replies(
    old: CaseResult, new: CaseResult, precision: str | None
) -> tuple[list[Finding], list[ChangedReplies]]:
    if old.replies is None:
        return [], []
    if old.prompt_lengths != new.prompt_lengths:
        text = "the prompts differ, since one side alone counts tokens: give both a --tokenizer"
        return [new.scope.finding(REPLIES, Verdict.NOT_APPLICABLE, text)], []
    findings, changes = compare_replies(old.replies, new, precision=precision, against="the base")
    if not is_recorded(new):
        findings = [
            replace(f, message=re.sub(r"\bline(?=s? \d)", "request", f.message)) for f in findings
        ]
    return findings, changes


def worded(finding: Finding) -> Finding:
    """A baseline's finding, as a diff says it."""
    message = finding.message.replace("the baseline", "the base")
    area = "accuracy against the base" if finding.check == "baseline_accuracy" else AREA
    return replace(finding, message=message, area=area)


def judge_base(base: Run, head: Run, scope: Scope) -> Finding:
    """Whether the base ran far enough for a pass of the head to mean something."""
    errors = [
        f
        for f in base.findings
        if f.verdict is Verdict.ERROR and f.check in ("start", "alive", "completion")
    ]
    faults = sorted(
        (f for f in base.findings if f.verdict in FAULTS),
        key=lambda f: (f.check not in ("start", "alive"), f.verdict is Verdict.KNOWN),
    )
    if not started(base.findings):
        text = "the base did not start, so nothing was compared"
    elif not _proved(head):
        text = "the base fails too, and no case or check of the head passed"
        if not (errors or any(f.verdict is Verdict.FAIL for f in faults)):
            return scope.finding("base", Verdict.NOT_APPLICABLE, "nothing passed", cause="not_run")
    elif errors:
        text = "the base could not be judged in full"
    elif left := never_judged(base.findings):
        names = some(list(dict.fromkeys(f.case or f.check for f in left)))
        text = f"{names} could not be compared, since the base failed first"
    else:
        return replace(scope.finding("base", Verdict.PASS, "the base ran to its end"), area=AREA)
    ends = errors or faults
    why = f": {shorten(ends[0].message, 600)}" if ends else ""
    log = ends[0].log if ends else None
    return replace(scope.finding("base", Verdict.ERROR, text + why, log=log), area=AREA)


def other_changes(old: ServerResult, new: ServerResult) -> tuple[list[str], list[str]]:
    """The settings that differ, and the dependencies."""
    settings = setup_changes(replace(old, dependencies={}), new)
    dependencies = setup_changes(old, new)[len(settings) :]
    for name, a, b in (("model", old.model, new.model), ("revision", old.revision, new.revision)):
        if a != b:
            settings.append(f"{name}: {a or 'unset'} -> {b or 'unset'}")
    return settings, dependencies


def _proved(run: Run) -> bool:
    """Whether anything held, beyond the first request."""
    passed = {f.check for f in run.findings if f.verdict is Verdict.PASS} - {
        "start",
        "alive",
        "log",
    }
    return bool(passed) or any(case.succeeded for case in run.cases)


def _evidence(base: Run, head: Run, margins: Margins) -> Evidence:
    old, new = accepted_server(base.servers[:1], {}), head.servers[0]
    earlier = {case.name: case for case in base.cases}
    context = what_else(setup_changes(old, new))
    for case in head.cases:
        yield from _case(earlier.get(case.name), case, margins, context)
    yield from steady.compare_kv(old, new, margins, "")
    if all(case.name in earlier and complete(earlier[case.name]) for case in head.cases):
        yield from steady.compare_memory(old, new, margins)
    yield from steady.compare_names(old, new)
    yield from steady.compare_twins(old, new, partial=False)
    yield from steady.compare_behaviours(old, new)
    yield from compare_served(old, new)
    if old.snapshots:
        hosts = {urlsplit(run.servers[0].url or "").hostname for run in (base, head)}
        yield from compare_snapshots(old, new, same_machine=len(hosts) == 1)


def _case(old: CaseResult | None, new: CaseResult, margins: Margins, context: str) -> Evidence:
    if is_recorded(new):
        # Its replies are compared one by one, whichever of them failed.
        return
    if old is None or not (complete(old) and complete(new)):
        text = f"not compared, since the {'base' if complete(new) else 'head'} did not complete it"
        yield new.scope.finding("baseline", Verdict.NOT_APPLICABLE, text)
        return
    if old.items:
        yield from _accuracy(old, new, margins, context)
    if not (old.failed or new.failed):
        lengths = pooled_length([old]), pooled_length([new])
        yield from steady.compare_length(new.scope, *lengths, margins.output_length)
    yield from compare_prompt_length(prompt_length([old]), new)


def _accuracy(old: CaseResult, new: CaseResult, margins: Margins, context: str) -> Evidence:
    accepted = accepted_case([(old, None)])
    if odd := sorted(accepted.items.keys() ^ {item.id for item in new.items}):
        text = f"not compared, since these items are on one side only: {some(odd)}"
        yield new.scope.finding("baseline_accuracy", Verdict.ERROR, text)
        return
    yield accuracy_comparison(accepted, new, margins.accuracy, context)
    if blind := blindness(accepted):
        yield new.scope.finding("baseline_accuracy", Verdict.NOT_APPLICABLE, blind)
