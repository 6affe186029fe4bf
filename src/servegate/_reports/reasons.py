"""Why a run is not green: one entry for each cause, and the most basic first.

Findings have one cause if they are about one request, quote one error, or have one code, whatever
their servers and checks. Of two failures, the more basic is the one whose request asks for less.
"""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from servegate._compare.generated import CHECK as GENERATED
from servegate._records.finding import WORST_FIRST, Finding, Scope, Verdict
from servegate._records.run import Run
from servegate._records.symptoms import is_error, of_error
from servegate._reports import families, figures, sides

_API_AREAS = ("api", "sampling", "structured", "tools")
# Nothing else works without these.
_FOUNDATIONS = ("start", "alive", "parrot", "completion")
# What every request has, and what a smaller request has had taken away.
_USUAL = re.compile(r"max_\w*tokens|temperature|stream_options|chat_template_kwargs")
_TAKEN_AWAY = {"system", "tools", "response_format", "text", "chat_template_kwargs"}


@dataclass
class Reason:
    title: str
    findings: list[Finding]
    # In a diff: the base's verdict in that check, and its finding.
    on_base: str = ""
    base: Finding | None = None
    # The titles of the other checks and servers that show this cause.
    also_in: list[str] = field(default_factory=list)

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def other_codes(self) -> list[str]:
        codes = dict.fromkeys(finding.code for finding in self.findings)
        return [code for code in codes if code and code != self.first.code]


def reasons(run: Run) -> list[Reason]:
    found = (
        [Reason(one.title, [*one.findings], one.on_base, one.base) for one in sides.worse(run)]
        if run.diffs
        else _of_each_check(run)
    )
    for one in found:
        one.findings.sort(key=_size)
    found.sort(key=lambda one: (WORST_FIRST.index(one.first.verdict), _size(one.first)))
    kept, known = list[Reason](), dict[Hashable, Reason]()
    for reason in found:
        marks = [*_marks(reason.first)]
        earlier = next((known[mark] for mark in marks if mark in known), None)
        if earlier:
            earlier.findings += reason.findings
            is_new = reason.title not in (earlier.title, *earlier.also_in)
            earlier.also_in += [reason.title] * is_new
        else:
            kept.append(reason)
        for mark in marks:
            known.setdefault(mark, earlier or reason)
    return kept


def heading(run: Run) -> str:
    if not run.diffs:
        return "Why"
    if run.verdict is not Verdict.FAIL:
        return "What needs attention"
    is_upgrade = any(diff.base.release != diff.head.release for diff in run.diffs)
    return "What will change for clients" if is_upgrade else "What got worse"


def _size(finding: Finding) -> tuple[bool, int]:
    asked = [name for name in finding.parameters or () if not _USUAL.fullmatch(name)]
    # A check knows the right answer, so it says more than a difference from the base does.
    return finding.check not in _FOUNDATIONS, len(asked) + 100 * (finding.check == GENERATED)


def _marks(finding: Finding) -> Iterator[Hashable]:
    """What it has in common with any other finding of its cause."""
    if finding.verdict is not Verdict.FAIL:
        return
    if finding.request_id:
        yield finding.request_id
    if finding.code and finding.case is None:
        yield finding.code, finding.symptom
    if is_error(finding.symptom):
        yield finding.symptom
    refusal = re.fullmatch(r"HTTP \d+: (.+)", finding.received or "")
    if refusal and is_error(said := of_error(refusal[1])):
        yield said
    if finding.check == GENERATED and (finding.part or "").count(".") > 1:
        kind, _, edited = str(finding.part).split(".", 2)
        if fields := frozenset(edited.split("+")) - _TAKEN_AWAY:
            yield kind, fields, "_scene" in edited and str(finding.code).rpartition(".")[2]
        if finding.changed_lines not in (None, "none"):
            yield kind, finding.changed_lines


def _of_each_check(run: Run) -> list[Reason]:
    """Findings that differ only in their case are one, as are a check's on several APIs."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    members, apis = families.members(run), figures.api_titles()
    for finding in figures.needing_attention(run):
        what = None if finding.part in apis or finding.area in _API_AREAS else finding.message
        kind = families.kind_of(finding, members.get(finding.scope))
        key = (finding.server, finding.release, finding.check, finding.verdict, what, kind)
        groups.setdefault(key, []).append(finding)
    found = []
    for first, *others in groups.values():
        cases = ", ".join(dict.fromkeys(one.case for one in (first, *others) if one.case))
        where = Scope(first.server, first.release, cases).label
        if any(one.case != first.case and one.reproduce != first.reproduce for one in others):
            first = replace(first, reproduce=None)
        found.append(Reason(": ".join(filter(None, (where, first.check))), [first, *others]))
    return found
