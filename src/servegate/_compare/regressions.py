"""The head's checks against the base's: what broke, what was broken already, what was fixed."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from msgspec.structs import replace

from servegate._compare.known import as_known
from servegate._compare.stats.fisher import clearly_more_often
from servegate._records.finding import FAULTS, Finding, Verdict, is_unavailable
from servegate._records.run import Run
from servegate._records.symptoms import is_same, symptom_of

# The code of a check that had a verdict before, and is now `n/a`.
LOST = "no_longer_served"


class Subject(NamedTuple):
    """What a finding is about, on whichever side."""

    of_reference: bool
    case: str | None
    check: str
    part: str | None


def subject_of(finding: Finding, references: Set[str]) -> Subject:
    """`references` are the names of both sides' reference servers."""
    return Subject(finding.server in references, finding.case, finding.check, finding.part)


class Findings:
    """One side's findings, by their subject."""

    def __init__(self, findings: Iterable[Finding], references: Set[str]) -> None:
        self._references = references
        self._by_subject: dict[Subject, list[Finding]] = {}
        for finding in findings:
            self._by_subject.setdefault(subject_of(finding, references), []).append(finding)

    def about(self, finding: Finding) -> list[Finding]:
        """The findings on the subject of the other side's `finding`.

        A check of every reply has its faults in any case, and its pass on the whole server.
        """
        subject = subject_of(finding, self._references)
        if own := self._by_subject.get(subject):
            return own
        return [
            found
            for other, findings in self._by_subject.items()
            if other._replace(case=subject.case) == subject
            for found in findings
        ]

    def faults(self, finding: Finding) -> set[str | None]:
        return {found.code for found in self.about(finding) if found.verdict in FAULTS}

    def passed(self, finding: Finding) -> bool:
        return any(found.verdict is Verdict.PASS for found in self.about(finding))


def _findings_of(base: Run, head: Run) -> tuple[Findings, Findings]:
    """A side's own server comes first, and then its reference."""
    references = {server.name for side in (base, head) for server in side.servers[1:]}
    return Findings(base.findings, references), Findings(head.findings, references)


def judge_checks(base: Run, head: Run) -> list[Finding]:
    """The head's findings, each with the verdict that it has beside the base."""
    old, new = _findings_of(base, head)
    completed = {case.name: case.succeeded for case in base.cases}
    fewer = {
        c.name: completed[c.name] for c in head.cases if c.succeeded < completed.get(c.name, 0)
    }

    def judged(finding: Finding) -> Finding:
        before = old.about(finding)
        if finding.code == "start.build" and has_started(base):
            return _restated(finding, Verdict.FAIL, "the base builds")
        if is_unavailable(finding) and has_started(base):
            return as_lost(_restated(finding, Verdict.FAIL, "the base runs it"))
        if finding.check == "start":
            return finding
        if finding.cause == "defect" or (finding.verdict is Verdict.FAIL and not finding.cause):
            lost = fewer.get(finding.case or "") if finding.check == "completion" else None
            return _fault(finding, before, lost)
        now = new.about(finding)
        silent = all(found.verdict is Verdict.NOT_APPLICABLE for found in now)
        if silent and finding is _first_absence(now):
            return _absence(finding, before)
        return finding

    return list(map(judged, head.findings))


def _fault(finding: Finding, before: list[Finding], completed_before: int | None) -> Finding:
    """A failure of the head is excused only by that very failure on the base."""
    faults = [found for found in before if found.verdict in FAULTS and found.cause != "not_run"]
    coded = [found for found in faults if found.code == finding.code]
    same = [found for found in coded if is_same(found.symptom, finding.symptom, finding.evidence)]
    if coded and not same:
        lead = f"the base gives `{coded[0].symptom}` here, and the head `{finding.symptom}`"
        return _restated(finding, Verdict.FAIL, lead)
    if same and completed_before:
        return _restated(finding, Verdict.FAIL, f"the base completed {completed_before:,} requests")
    shares = [found.share for found in same if found.share]
    if shares and finding.share and clearly_more_often(max(shares), finding.share):
        lead = "the base has this in only {:,} of {:,} replies".format(*max(shares))
        return _restated(finding, Verdict.FAIL, lead)
    if finding.verdict is Verdict.FAIL:
        return as_known(finding, "on_base") if same else finding
    if not same and _had_verdict(before):
        return _restated(finding, Verdict.FAIL, "not on the base")
    return finding if same else _unless_unjudged(finding, before)


def _absence(finding: Finding, before: list[Finding]) -> Finding:
    """What the base served, rightly or not, the head must serve too."""
    if _had_verdict(before):
        return as_lost(_restated(finding, Verdict.FAIL, "judged on the base, and not on the head"))
    return _unless_unjudged(finding, before)


def as_lost(finding: Finding) -> Finding:
    """An `n/a` finding with the code of something that used to be served."""
    code = ".".join(filter(None, (finding.check, finding.part, LOST)))
    return replace(finding, code=code, symptom=symptom_of(None, None))


def _first_absence(findings: list[Finding]) -> Finding | None:
    return next((finding for finding in findings if finding.cause in (None, "model")), None)


def _had_verdict(findings: list[Finding]) -> bool:
    """A required check that was `n/a` fails, and was not served all the same."""
    return any(
        found.verdict in (Verdict.PASS, *FAULTS)
        and found.cause != "not_run"
        and found.code != f"{found.check}.required"
        for found in findings
    )


def _unless_unjudged(finding: Finding, before: list[Finding]) -> Finding:
    """Where the base was not judged, nothing says that the head is no worse."""
    if error := next((found for found in before if found.verdict is Verdict.ERROR), None):
        lead = f"the base could not be judged here ({error.message})"
        return _restated(finding, Verdict.ERROR, lead)
    return finding


def _restated(finding: Finding, verdict: Verdict, lead: str) -> Finding:
    return replace(finding, verdict=verdict, cause=None, message=f"{lead}: {finding.message}")


def improvements(base: Run, head: Run) -> tuple[list[Finding], list[Finding]]:
    """The base's faults that the head lacks, and the head's passes of what the base cannot do."""
    old, new = _findings_of(base, head)

    def is_fixed(fault: Finding) -> bool:
        left = new.faults(fault)
        # A new fault may hide the old one.
        judged = new.passed(fault) or bool(left)
        return judged and fault.code not in left and left <= old.faults(fault)

    def is_gained(finding: Finding) -> bool:
        before = {(found.verdict, found.cause) for found in old.about(finding)}
        return before == {(Verdict.NOT_APPLICABLE, None)}

    return (
        [f for f in base.findings if f.verdict in FAULTS and is_fixed(f)],
        [f for f in head.findings if f.verdict is Verdict.PASS and is_gained(f)],
    )


def has_started(side: Run) -> bool:
    """Whether the side's own server answered."""
    return any(started(side.findings, server.name) for server in side.servers[:1])


def started(findings: Iterable[Finding], server: str) -> bool:
    return any((f.server, f.check, f.verdict) == (server, "start", Verdict.PASS) for f in findings)
