"""A base and a head side by side: what the reports of `diff` share."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from servegate._compare.generated import CHECK as GENERATED
from servegate._compare.partings import alike
from servegate._compare.regressions import Findings, Subject, subject_of
from servegate._compare.schema import BASELINE_CHECKS
from servegate._records.diff import Diff, reference_name
from servegate._records.finding import WORST_FIRST, Finding, Verdict
from servegate._records.replies import ChangedReplies
from servegate._records.run import CaseResult, Run
from servegate._records.withheld import is_recorded
from servegate._reports import families, figures
from servegate._system.text import printable

# What the base made of the checks that need attention, from the surest regression down.
_ON_THE_BASE = ("pass", "", "fail", "n/a", "not judged")
# The checks that compare the two sides themselves.
_COMPARISONS = {*BASELINE_CHECKS, "base", "ab_timing"}
_CONTEXT, _LONGEST = 200, 1500
# A piece of text, and whether the other side lacks it.
Marked = list[tuple[str, bool]]


@dataclass(frozen=True)
class Change:
    """The findings of one check that stand alike beside the base, such as on several APIs."""

    findings: list[Finding]
    # The base's verdict, or nothing for a finding that compares the two sides itself.
    on_base: str
    base: Finding | None
    # Which server it is about, where the run has several.
    server: str

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def title(self) -> str:
        """`stop_strings (chat, messages)`, with the server if the run has several."""
        first = self.first
        where = dict.fromkeys(filter(None, (f.part or f.case for f in self.findings)))
        if first.check == GENERATED and first.code and first.part:
            # Its message has the fields, and its code has it all.
            where = {" on ".join(first.part.split(".")[:2]): None}
        name = " / ".join(filter(None, (self.server, first.check)))
        return f"{name} ({', '.join(where)})" if where else name


def worse(run: Run) -> list[Change]:
    """The findings that need attention: worst first, and those that the base passed before all."""
    changes = _changes(run, figures.needing_attention(run))
    return sorted(
        changes, key=lambda c: (WORST_FIRST.index(c.first.verdict), _ON_THE_BASE.index(c.on_base))
    )


def unchanged(run: Run) -> list[Change]:
    on_both = [finding for finding in run.findings if finding.cause == "on_base"]
    return _changes(run, families.told_once(run, on_both))


def fixed(run: Run) -> list[Change]:
    return _grouped(run, ((found, "fail", found) for diff in run.diffs for found in diff.fixed))


def gained(run: Run) -> list[Change]:
    return _changes(run, [finding for diff in run.diffs for finding in diff.gained])


def _changes(run: Run, findings: list[Finding]) -> list[Change]:
    bases: dict[str | None, Findings] = {}
    for diff in run.diffs:
        of_base = Findings(diff.base_findings, diff.references)
        bases |= {diff.head.server: of_base, diff.head.reference: of_base}

    def beside(finding: Finding) -> tuple[Finding, str, Finding | None]:
        base = bases.get(finding.server)
        if base is None or finding.check in _COMPARISONS:
            return finding, "", None
        about = figures.worst_first(base.about(finding))
        own = next((one for one in about if one.code == finding.code), about[0] if about else None)
        if own is None or own.cause == "not_run":
            return finding, "not judged", own
        verdict = Verdict.FAIL if own.verdict is Verdict.KNOWN else own.verdict
        return finding, verdict if verdict in _ON_THE_BASE else "not judged", own

    return _grouped(run, map(beside, findings))


def _server_titles(run: Run) -> dict[str | None, str]:
    """What tells each server of a diff from the others: its name in the plan, or `reference`."""
    names = run.policy.plan_names
    titles: dict[str | None, str] = {}
    for diff in run.diffs:
        name = names.get(diff.head.server, diff.head.server) if run.diffs[1:] else ""
        for side in (diff.base, diff.head):
            titles[side.server] = name
            titles[side.reference] = reference_name(name) if name else "reference"
    return titles


def _grouped(run: Run, entries: Iterable[tuple[Finding, str, Finding | None]]) -> list[Change]:
    groups: dict[tuple[object, ...], Change] = {}
    titles, members = _server_titles(run), families.members(run)
    for finding, on_base, base in entries:
        key: tuple[object, ...] = (
            finding.server,
            finding.check,
            finding.verdict,
            on_base,
            on_base or finding.scope,
            families.kind_of(finding, members.get(finding.scope)),
        )
        # Each of these is a cause of its own.
        key += (finding.code, finding.part) if finding.check == GENERATED else ()
        change = Change([], on_base, base, titles.get(finding.server, ""))
        groups.setdefault(key, change).findings.append(finding)
    return list(groups.values())


def tally(run: Run) -> str:
    """`2 checks got worse, 1 is fixed.` Each check counts once on each server."""

    def count(changes: list[Change]) -> int:
        return len({(change.first.server, change.first.check) for change in changes})

    changes = worse(run)
    parts = {
        "worse": count([c for c in changes if c.first.verdict is Verdict.FAIL]),
        "not judged": count([c for c in changes if c.first.verdict is Verdict.ERROR]),
        "undecided": count([c for c in changes if c.first.verdict is Verdict.INCONCLUSIVE]),
        "fixed": count(fixed(run)),
        "newly supported": count(gained(run)),
        "failing on both sides": count(unchanged(run)),
    }
    return ", ".join(f"{n} {words}" for words, n in parts.items() if n or words == "worse")


def case_pairs(run: Run) -> list[tuple[str, CaseResult | None, CaseResult]]:
    """Each case of each head with its title, and the base's."""
    cases, titles = {case.scope: case for case in run.cases}, _server_titles(run)
    return [
        (
            " / ".join(filter(None, (titles[diff.head.server], case.name))),
            cases.get(diff.base.scope.within(case.name)),
            case,
        )
        for diff in run.diffs
        for case in run.cases
        if case.server == diff.head.server
    ]


def case_cell(case: CaseResult | None) -> str:
    if case is None:
        return "not run"
    accuracy = "" if case.accuracy is None else f", {case.accuracy:.1%} right"
    return figures.load_cells(case)[0] + accuracy


def check_pairs(run: Run, diff: Diff) -> list[tuple[Subject, Finding | None, Finding | None]]:
    """Each subject, with its worst finding on the base and on the head."""
    own = (f for f in run.findings if f.server in (diff.head.server, diff.head.reference))
    old, new = (
        {subject_of(f, diff.references): f for f in figures.worst_first(side)[::-1]}
        for side in (diff.base_findings, own)
    )
    subjects = [*[*new][::-1], *(subject for subject in old if subject not in new)]
    return [(subject, old.get(subject), new.get(subject)) for subject in subjects]


def unit(run: Run, group: ChangedReplies) -> str:
    """What the numbers of a group's examples count."""
    recorded = any(case.scope == group.scope and is_recorded(case) for case in run.cases)
    return "line" if recorded else "request"


def marked(before: str, after: str) -> tuple[Marked, Marked]:
    """Both texts from just before they part, with the words marked that the other lacks."""
    before, after = printable(before), printable(after)
    start = max(alike(before, after) - _CONTEXT, 0) if before != after else 0
    old, new = (
        re.findall(r"\w+|\s+|.", _window(text, start), re.DOTALL) for text in (before, after)
    )
    sides: tuple[Marked, Marked] = [], []
    for kind, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        # A space that both happen to have would cut a changed passage into confetti.
        changed = kind != "equal" or (0 < a < b < len(old) and "".join(old[a:b]).isspace())
        for side, text in zip(sides, ("".join(old[a:b]), "".join(new[c:d])), strict=True):
            if side and side[-1][1] == changed:
                side[-1] = (side[-1][0] + text, changed)
            elif text:
                side.append((text, changed))
    return sides


def excerpts(before: str, after: str, width: int = 120) -> tuple[str, str]:
    """One line of each text, around the place where they part."""
    before, after = (printable(text).replace("\n", "\\n") for text in (before, after))
    start = max(alike(before, after) - width // 4, 0) if before != after else 0
    return _window(before, start, width), _window(after, start, width)


def _window(text: str, start: int, width: int = _LONGEST) -> str:
    return "…" * (start > 0) + text[start : start + width] + "…" * (len(text) > start + width)
