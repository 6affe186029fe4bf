"""junit.xml: a test suite for each release of each server, and a test case for each finding."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.run import Run
from servegate._reports.figures import clip, evidence_of, headline
from servegate._system.text import printable

# JUnit has no word for "undecided", and `skipped` at least does not claim a pass.
_TAGS = {
    Verdict.FAIL: "failure",
    Verdict.ERROR: "error",
    Verdict.STALE: "error",
    Verdict.INCONCLUSIVE: "skipped",
    Verdict.KNOWN: "skipped",
    Verdict.NOT_APPLICABLE: "skipped",
    Verdict.PASS: "system-out",
}


def render_junit(run: Run) -> bytes:
    findings = list(run.findings)
    if run.verdict is not Verdict.PASS and all(f.verdict is not run.verdict for f in findings):
        # An empty or interrupted run must not look green to a reader of this file alone.
        findings.append(Scope().finding("run", run.verdict, headline(run)))
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        label = Scope(finding.server, finding.release).label or "servegate"
        groups.setdefault(printable(label), []).append(finding)

    root = Element("testsuites", _counts(findings), name="servegate", time=f"{run.duration_s:.3f}")
    for label, members in groups.items():
        suite = SubElement(root, "testsuite", _counts(members), name=label)
        seen: Counter[str] = Counter()
        for finding in members:
            name = printable(" / ".join(filter(None, (finding.case, finding.check))))
            seen[name] += 1
            # Readers take cases with one name for retries of one test, and keep the last.
            unique = name if seen[name] == 1 else f"{name} ({seen[name]})"
            _describe(SubElement(suite, "testcase", classname=label, name=unique), finding)
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, "unicode").encode() + b"\n"


def _counts(findings: list[Finding]) -> dict[str, str]:
    tags = Counter(_TAGS[finding.verdict] for finding in findings)
    return {
        "tests": str(len(findings)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
    }


def _describe(case: Element, finding: Finding) -> None:
    tag = _TAGS[finding.verdict]
    outcome = SubElement(case, tag)
    lines = [finding.message, *(f"{label}: {text}" for label, text in evidence_of(finding))]
    outcome.text = "\n".join(clip(printable(line), 8000) for line in lines)
    message = clip(printable(finding.message), 1000)
    if tag == "skipped":
        outcome.set("message", f"{finding.verdict}: {message}")
    elif tag != "system-out":
        outcome.attrib.update(type=finding.verdict.value, message=message)
