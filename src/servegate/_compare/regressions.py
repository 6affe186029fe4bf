"""The head's checks against the base's: what broke, what was broken already, what was fixed."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from servegate._core.finding import Finding, Verdict
from servegate._core.run import Run

_FAULTS = (Verdict.FAIL, Verdict.KNOWN)


class Subject(NamedTuple):
    """What a finding is about, on whichever side."""

    of_reference: bool
    case: str | None
    check: str
    part: str | None


def subject_of(finding: Finding) -> Subject:
    of_reference = (finding.server or "").endswith(":reference")
    return Subject(of_reference, finding.case, finding.check, finding.part)


class Findings:
    """One side's findings, by their subject."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self._by_subject: dict[Subject, list[Finding]] = {}
        for finding in findings:
            self._by_subject.setdefault(subject_of(finding), []).append(finding)

    def about(self, finding: Finding) -> list[Finding]:
        """The findings on the subject of the other side's `finding`.

        A check of every reply has its faults in any case, and its pass on the whole server.
        """
        subject = subject_of(finding)
        if own := self._by_subject.get(subject):
            return own
        return [
            found
            for other, findings in self._by_subject.items()
            if other._replace(case=subject.case) == subject
            for found in findings
        ]

    def faults(self, finding: Finding) -> set[str | None]:
        return {found.code for found in self.about(finding) if found.verdict in _FAULTS}

    def passed(self, finding: Finding) -> bool:
        return any(found.verdict is Verdict.PASS for found in self.about(finding))


def judge_checks(base: Run, head: Run) -> list[Finding]:
    """The head's findings, each with the verdict that it has beside the base."""
    old, new = Findings(base.findings), Findings(head.findings)
    completed = {case.name: case.succeeded for case in base.cases}
    fewer = {
        c.name: completed[c.name] for c in head.cases if c.succeeded < completed.get(c.name, 0)
    }

    def judged(finding: Finding) -> Finding:
        def restated(verdict: Verdict, lead: str) -> Finding:
            cause = "on_base" if verdict is Verdict.KNOWN else None
            message = f"{lead}: {finding.message}"
            return replace(finding, verdict=verdict, cause=cause, message=message)

        before = old.faults(finding)
        if finding.verdict is Verdict.FAIL:
            if finding.code not in before or finding.check == "start":
                return finding
            if finding.check == "completion" and finding.case in fewer:
                return restated(
                    Verdict.FAIL, f"the base completed {fewer[finding.case]:,} requests"
                )
            return restated(Verdict.KNOWN, "also on the base")
        if finding.cause == "defect" and finding.code not in before:
            # A fault of the base that is gone may have hidden this one.
            if not before <= new.faults(finding):
                return restated(Verdict.INCONCLUSIVE, "the base fails this in another way")
            if before or old.passed(finding):
                return restated(Verdict.FAIL, "not on the base")
        silent = all(found.verdict is Verdict.NOT_APPLICABLE for found in new.about(finding))
        if silent and finding.cause is None and old.passed(finding):
            return restated(Verdict.INCONCLUSIVE, "passed on the base, and is now n/a")
        if finding.code == "start.build" and started(base.findings):
            return restated(Verdict.FAIL, "the base builds")
        return finding

    return list(map(judged, head.findings))


def improvements(base: Run, head: Run) -> tuple[list[Finding], list[Finding]]:
    """The base's faults that the head lacks, and the head's passes of what the base cannot do."""
    old, new = Findings(base.findings), Findings(head.findings)

    def is_fixed(fault: Finding) -> bool:
        left = new.faults(fault)
        # A new fault may hide the old one.
        judged = new.passed(fault) or bool(left)
        return judged and fault.code not in left and left <= old.faults(fault)

    def is_gained(finding: Finding) -> bool:
        before = {(found.verdict, found.cause) for found in old.about(finding)}
        return before == {(Verdict.NOT_APPLICABLE, None)}

    return (
        [f for f in base.findings if f.verdict in _FAULTS and is_fixed(f)],
        [f for f in head.findings if f.verdict is Verdict.PASS and is_gained(f)],
    )


def started(findings: Iterable[Finding]) -> bool:
    """Whether the side with these findings had its own server answer."""
    subject = Subject(False, None, "start", None)
    return any(subject_of(f) == subject and f.verdict is Verdict.PASS for f in findings)
