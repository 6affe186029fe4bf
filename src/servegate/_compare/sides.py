"""A head against a base: the two finished sides of one server, on the same prompts.

The base is no baseline: it may have failures of its own. So whatever both sides measured is
compared as a baseline's figures are, and the rest is said to be uncompared.
"""

from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from servegate._compare.baseline import accepted_case, accepted_server
from servegate._compare.changes import setup_changes
from servegate._compare.comparisons import compare_case, compare_server
from servegate._compare.figures import complete, some
from servegate._compare.gaps import coarsest
from servegate._compare.noisy import (
    Evidence,
    gather,
    what_else,
)
from servegate._compare.regressions import has_started
from servegate._compare.replies import CHECK as REPLIES
from servegate._compare.replies import compare_replies
from servegate._compare.schema import Against
from servegate._plan.plan import Margins
from servegate._records.finding import (
    BROKEN,
    FAULTS,
    Finding,
    Scope,
    Verdict,
    is_unavailable,
    never_judged,
)
from servegate._records.replies import ChangedReplies
from servegate._records.run import CaseResult, Difference, Run, ServerResult
from servegate._records.withheld import is_recorded
from servegate._system.text import shorten

AREA = "same replies as the base"


class Compared(NamedTuple):
    findings: list[Finding]
    differences: list[Difference]
    changes: list[ChangedReplies]


def compare_sides(base: Run, head: Run, margins: Margins) -> Compared:
    """Replies, fingerprints, accuracy, capacity and names. Timing needs rounds of its own."""
    if not (has_started(base) and has_started(head)):
        return Compared([], [], [])
    findings, differences = gather(_evidence(base, head, margins))
    changes = []
    earlier = {case.name: case for case in base.cases}
    precision = coarsest(base.servers[0].precision, head.servers[0].precision)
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
    return Compared(list(map(_in_its_area, kept)), differences, changes)


def _replies(
    old: CaseResult, new: CaseResult, precision: str | None
) -> tuple[list[Finding], list[ChangedReplies]]:
    if old.replies is None:
        return [], []
    if old.prompt_lengths != new.prompt_lengths:
        text = "the prompts differ, since one side alone counts tokens: give both a --tokenizer"
        return [new.scope.finding(REPLIES, Verdict.NOT_APPLICABLE, text)], []
    unit: Literal["line", "request"] = "line" if is_recorded(new) else "request"
    return compare_replies(old.replies, new, precision=precision, against=Against.BASE, unit=unit)


def _in_its_area(finding: Finding) -> Finding:
    area = "accuracy against the base" if finding.check == "baseline_accuracy" else AREA
    return replace(finding, area=area)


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
    if any(map(is_unavailable, base.findings)):
        text = "the base cannot run it" + ", so the head is judged alone" * has_started(head)
        return replace(scope.finding("base", Verdict.NOT_APPLICABLE, text), area=AREA)
    if not has_started(base):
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
    old, new = accepted_server([replace(base.servers[0], generated=None)], {}), head.servers[0]
    # A baseline would not keep which requests the base has confirmed.
    old = replace(old, generated=base.servers[0].generated)
    earlier = {case.name: case for case in base.cases}
    context = what_else(setup_changes(old, new))
    for case in head.cases:
        yield from _case(earlier.get(case.name), case, margins, context)
    same_work = all(case.name in earlier and complete(earlier[case.name]) for case in head.cases)
    hosts = {urlsplit(run.servers[0].url or "").hostname for run in (base, head)}
    yield from compare_server(
        old, new, margins, Against.BASE, same_work=same_work, same_machine=len(hosts) == 1
    )


def _case(old: CaseResult | None, new: CaseResult, margins: Margins, context: str) -> Evidence:
    if is_recorded(new):
        # Its replies are compared one by one, whichever of them failed.
        return
    if old is None or not (complete(old) and complete(new)):
        text = f"not compared, since the {'base' if complete(new) else 'head'} did not complete it"
        yield new.scope.finding("baseline", Verdict.NOT_APPLICABLE, text)
        return
    accepted = accepted_case([(replace(old, replies=None), None)])
    if old.failed or new.failed:
        accepted = replace(accepted, output_length=None)
    if old.items and (odd := sorted(accepted.items.keys() ^ {item.id for item in new.items})):
        text = f"not compared, since these items are on one side only: {some(odd)}"
        yield new.scope.finding("baseline_accuracy", Verdict.ERROR, text)
        accepted = replace(accepted, items={})
    yield from compare_case(accepted, new, margins, Against.BASE, context)
