"""A parrot's families in a report: one table, and each fault once, with those that have it."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from servegate._compare.figures import some
from servegate._records.diff import Diff
from servegate._records.finding import Finding, Scope, Verdict, is_unavailable
from servegate._records.run import Run

_SERVING = "Serving"
# Any other check counts towards the first column.
_PROPERTIES = {
    "call_parsing": "Calls",
    "call_streams": "Events",
    "text_beside_calls": "Text",
    "reasoning_split": "Reasoning",
    "delta_sizes": "Deltas",
    "cut_calls": "Cut",
    "malformed_calls": "Malformed",
    "odd_turns": "Odd",
    "tool_choice": "Choice",
}
COLUMNS = (_SERVING, *_PROPERTIES.values())
_WORST_FIRST = (Verdict.FAIL, Verdict.ERROR, Verdict.KNOWN, Verdict.PASS, Verdict.NOT_APPLICABLE)


class Member(NamedTuple):
    """One family's server: the server of the plan that it comes of, and the family."""

    parent: Scope
    family: str


class Row(NamedTuple):
    title: str
    cells: list[Verdict]

    @property
    def is_red(self) -> bool:
        return bool({Verdict.FAIL, Verdict.ERROR} & set(self.cells))


def members(run: Run) -> dict[Scope, Member]:
    """Each server that is one of a parrot's `families`, less the bases of a diff."""
    bases, names = {diff.base.server for diff in run.diffs}, run.policy.plan_names
    return {
        one.scope: Member(
            Scope(names.get(one.name, one.name).rpartition("+")[0], one.release), one.family
        )
        for one in run.servers
        if one.family and one.name not in bases
    }


def rows(run: Run) -> list[Row]:
    """A family's two servers share a row. Each cell has its property's worst verdict."""
    known, found = members(run), dict[Member, dict[str, set[Verdict]]]()
    for finding in run.findings:
        if (member := known.get(finding.scope)) and finding.check != "other_parsers":
            column = _PROPERTIES.get(finding.check, _SERVING)
            found.setdefault(member, {}).setdefault(column, set()).add(finding.verdict)
    several = len({member.parent for member in found}) > 1
    return [
        Row(
            f"{member.parent.label}: {member.family}" if several else member.family,
            [_worst(verdicts.get(column, ())) for column in COLUMNS],
        )
        for member, verdicts in found.items()
    ]


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return next((one for one in _WORST_FIRST if one in verdicts), Verdict.NOT_APPLICABLE)


def coverage(run: Run) -> list[tuple[str, str]]:
    """What the families cover of the engine's parsers and what they do not, as labelled lines."""
    known = members(run)
    own = [found for found in run.findings if found.check == "other_parsers"]
    lines = [("Families", found.message) for found in own if found.verdict is Verdict.PASS]
    names = [f.received for f in own if f.verdict is Verdict.NOT_APPLICABLE and f.received]
    lines += [("No family", f"for the parsers {', '.join(dict.fromkeys(names))}")] if names else []
    absent = (found.scope for found in run.findings if is_unavailable(found))
    if lacking := dict.fromkeys(known[scope].family for scope in absent if scope in known):
        lines.append(("Not here", f"the engine cannot run the families {', '.join(lacking)}"))
    return lines


def kind_of(finding: Finding, member: Member | None) -> str:
    """The fault alone: the end of its code, less the family. Empty if it is of no family."""
    parts = [part for part in (finding.code or "").split(".") if member and part != member.family]
    return parts[-1] if parts else ""


def told_once(run: Run, findings: list[Finding]) -> list[Finding]:
    """These findings, less those of later families that have a fault of an earlier one."""
    known, first, sharing = members(run), dict[object, Scope](), dict[object, dict[str, None]]()
    kept = []
    for finding in findings:
        member = known.get(finding.scope)
        key = member and (member.parent, finding.check, finding.verdict, kind_of(finding, member))
        if member:
            sharing.setdefault(key, {})[member.family] = None
        if not member or first.setdefault(key, finding.scope) == finding.scope:
            kept.append((key, finding))

    def with_others(key: object, finding: Finding) -> Finding:
        if not (others := [*sharing.get(key, ())][1:]):
            return finding
        message = f"{finding.message.rstrip('.')}. The families {some(others, 40)} have this too"
        return replace(finding, message=message)

    return [with_others(key, finding) for key, finding in kept]


def main_diffs(run: Run) -> list[Diff]:
    """The run's diffs, with one for all that have the same sides and differ in the same ways."""
    chosen: dict[object, Diff] = {}
    for diff in run.diffs:
        chosen.setdefault((diff.base.title, diff.head.title, *diff.settings), diff)
    return list(chosen.values())
