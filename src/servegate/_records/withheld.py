"""A run without recorded text, for all that leaves the results folder.

A server may repeat a request anywhere: in a reply, an error or its log. A search for that text
would miss an escaped or shortened copy, so this goes by what a finding is about, not by its words.
"""

import re

from msgspec.structs import replace

from servegate._records.diff import TIMED
from servegate._records.finding import Finding, Verdict
from servegate._records.replies import ChangedReplies
from servegate._records.run import CaseResult, Run

WITHHELD = "its words may hold recorded text: see report.html, or use --show-recorded"
# The messages of these checks hold only figures.
_OF_FIGURES = re.compile(r"baseline(_\w+)?|ab_\w+|limits|client|sweep|counters|known_failure")
# A server's last words and its own errors may hold an earlier request, whatever it is asked.
_OF_THE_SERVER = ("alive", "log", "base")
_SERVER_ERROR = re.compile(r".*(http_5\d\d|server|server_error|not_sent)")


def is_recorded(case: CaseResult) -> bool:
    return bool(case.fingerprint and "recorded" in case.fingerprint.fields)


def holds_recorded(run: Run) -> bool:
    return any(map(is_recorded, run.cases))


def withheld(run: Run) -> Run:
    """The same verdicts and figures, and no text that may have come from a recorded file."""
    if not holds_recorded(run):
        return run
    names = {case.name.removesuffix(TIMED) for case in run.cases if is_recorded(case)}

    def is_private(case: str | None) -> bool:
        return case is not None and case.removesuffix(TIMED) in names

    def findings(found: list[Finding]) -> list[Finding]:
        return [_finding(one, is_private(one.case)) for one in found]

    diffs = [
        replace(
            diff,
            base_findings=findings(diff.base_findings),
            fixed=findings(diff.fixed),
            gained=findings(diff.gained),
        )
        for diff in run.diffs
    ]
    return replace(
        run,
        findings=findings(run.findings),
        diffs=diffs,
        cases=[_case(case) if is_private(case.name) else case for case in run.cases],
        changed_replies=[_changes(g) if is_private(g.case) else g for g in run.changed_replies],
    )


def _finding(finding: Finding, of_recorded: bool) -> Finding:
    if of_recorded:
        quotes = not _OF_FIGURES.fullmatch(finding.check)
    else:
        broken = finding.check in _OF_THE_SERVER and finding.verdict is not Verdict.PASS
        quotes = bool(broken or finding.log or _SERVER_ERROR.fullmatch(finding.code or ""))
        if not quotes:
            return finding
    message = finding.outline or (WITHHELD if quotes else finding.message)
    quoted = dict.fromkeys(
        ("expected", "received", "symptom", "log", "faulty", "script", "parameters")
    )
    return replace(finding, message=message, **quoted)


def _case(case: CaseResult) -> CaseResult:
    """Even the hashes go, since a short reply can be guessed from its own."""
    replies = case.replies and replace(case.replies, digests=[], texts={}, leads={})
    return replace(case, replies=replies)


def _changes(group: ChangedReplies) -> ChangedReplies:
    examples = [replace(example, before=None, after=None) for example in group.examples]
    return replace(group, examples=examples)
