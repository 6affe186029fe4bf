"""What a run owes: every entry on this list ends in a finding, however the run ends."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from msgspec.structs import replace

from servegate._checks.selection import items
from servegate._compare.schema import BASELINE_CHECKS
from servegate._plan.cases import Case, Limits
from servegate._plan.servers import LogRules
from servegate._records.finding import BROKEN, Cause, Finding, Scope, Verdict, is_unavailable
from servegate._run.resolve.matrix import Slot

PROBES_OFF = "the probes are off, so nothing was compared"
_PAIR_RULES = ("kv_blocks", "kv_transfer", "kv_log", "kv_answer")


@dataclass(frozen=True)
class Owed:
    """A check of a server, or of a case on it."""

    scope: Scope
    check: str
    part: str | None = None
    area: str | None = None
    required: bool = False
    # Why it will not run, where that is known from the start.
    excuse: tuple[Cause, str] | None = None


def owed_by(slot: Slot, *, fewer_cases: bool) -> list[Owed]:
    """The slot's start and end, its cases, its checks, and whatever else its plan declares."""
    scope, spec = slot.scope, slot.spec
    entries = list(_entries(slot))
    if reason := spec.waive.get("parity"):
        entries.append(Owed(scope, "parity", excuse=("waived", f"waived: {reason}")))
    elif spec.reference and not slot.checks:
        entries.append(Owed(scope, "parity", excuse=("left_out", PROBES_OFF)))
    for check in spec.require:
        # Requiring a baseline's check says nothing about a run with no baseline, such as the first.
        if check not in BASELINE_CHECKS and all(entry.check != check for entry in entries):
            elsewhere: tuple[Cause, str] = ("left_out", "the cases that it follows are not run")
            narrowed = fewer_cases or slot.reference_only
            entries.append(Owed(scope, check, excuse=elsewhere if narrowed else None))
    return [dataclasses.replace(entry, required=entry.check in spec.require) for entry in entries]


def _entries(slot: Slot) -> Iterator[Owed]:
    scope = slot.scope
    yield Owed(scope, "start")
    for work in slot.work:
        limited = slot.spec.limits_of(work) not in (None, Limits())
        names = ["completion", "limits"] if limited else ["completion"]
        if isinstance(work, Case):
            names += _PAIR_RULES if work.prefill_decode else ["sweep"] if work.sweep else []
            names += ["expect"] if work.expect else []
        yield from (Owed(scope.within(work.title), name) for name in names)
    for item in items(slot.checks, slot.subject, slot.checked_cases):
        # What a reference gives is judged in the slot that refers to it.
        if item.check.kind != "comparison" or slot.reference:
            yield Owed(scope.within(item.case), item.check.name, item.part, item.check.area)
    yield Owed(scope, "alive")
    if slot.spec.log != LogRules():
        yield Owed(scope, "log")


def unjudged(owed: Iterable[Owed], findings: list[Finding]) -> Iterator[Finding]:
    """A finding for each entry that has none.

    It is `n/a` where another finding says what went wrong first. With no such reason, or if the
    plan requires the check, it is an `error`, since a pass would not be earned.
    """
    # An entry that names no release, case or part is met by a finding about any.
    judged = {
        (f.server, *narrower, f.check)
        for f in findings
        for narrower in product((f.release, None), (f.case, None), (f.part, None))
    }
    broken = any(finding.verdict in BROKEN for finding in findings)
    declared = {(f.scope.within(None), f.check) for f in findings if f.cause == "declared"}
    # A death explains what follows it, even if it is a known defect.
    died = {f.scope.within(None) for f in findings if f.check == "alive" and f.code}
    unavailable = {f.scope for f in findings if is_unavailable(f)}
    for entry in owed:
        scope, server = entry.scope, entry.scope.within(None)
        if server in unavailable and not entry.required:
            continue
        if (scope.server, scope.release, scope.case, entry.part, entry.check) in judged:
            continue
        cause, message = entry.excuse or ("not_run", "not run, since something else failed first")
        verdict = Verdict.NOT_APPLICABLE
        explained = broken or server in died or any(where == server for where, _ in declared)
        # Only an option that leaves out a required check's cases excuses it.
        insisted = entry.required and (cause != "left_out" or entry.check == "parity")
        if insisted and (server, "start") not in declared:
            verdict, message = Verdict.ERROR, "required by the plan, but no case or probe ran it"
        elif not (entry.excuse or explained):
            verdict, message = Verdict.ERROR, "the run ended without judging it"
        found = scope.finding(entry.check, verdict, message, part=entry.part, cause=cause)
        yield replace(found, area=entry.area)
