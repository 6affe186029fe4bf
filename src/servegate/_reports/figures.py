"""The words and figures that every report shares."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from servegate._apis.table import text_endpoints
from servegate._compare.accepted import can_accept
from servegate._compare.figures import some, titled
from servegate._compare.regressions import started
from servegate._records.finding import WORST_FIRST, Finding, Scope, Verdict, overall
from servegate._records.replies import ChangedReplies
from servegate._records.run import CaseResult, Difference, Measured, Percentiles, Run
from servegate._reports import families
from servegate._reports.sent import in_a_line
from servegate._system.text import NOT_MEASURED, number
from servegate._system.text import clip as clip
from servegate._system.text import shorten as shorten

Judged = TypeVar("Judged", Finding, Difference, ChangedReplies)
CASE_COLUMNS = ("Succeeded", "TTFT p50", "TPOT p50", "Output tokens/s", "Accuracy")
# The causes of known failures that are counted, and not told one by one.
EXCUSED = ("defect", "accepted", "on_base")
_QUIET = (Verdict.PASS, Verdict.NOT_APPLICABLE)
_MEANINGS = {
    Verdict.PASS: "Every check that ran held.",
    Verdict.INCONCLUSIVE: "Nothing failed, but a noisy figure could not be decided.",
    Verdict.FAIL: "The server or the change is at fault.",
    Verdict.ERROR: "There is no verdict on the server: the run could not judge it in full.",
    Verdict.STALE: "The baseline describes another workload.",
}
_OF_A_DIFF = {
    Verdict.PASS: "Nothing that was checked got worse.",
    Verdict.FAIL: "The head is worse than the base.",
    Verdict.ERROR: "There is no verdict on the head: the sides could not be compared in full.",
}
# A percentile needs a request beyond it.
_FEWEST = {"p50": 1, "p90": 10, "p99": 100}


def api_titles() -> dict[str, str]:
    """The parts of checks that stand for an API, each with what reports call it."""
    return {endpoint.name: endpoint.title for endpoint in text_endpoints()}


def headline(run: Run) -> str:
    """What the verdict means for this run."""
    meaning = _MEANINGS.get(run.verdict, "")
    if run.verdict is Verdict.PASS and any(f.verdict is Verdict.KNOWN for f in run.findings):
        meaning = f"Passed. {_known_seen(run)}."
    if run.diffs:
        meaning = _OF_A_DIFF.get(run.verdict, meaning)
        a_base_started = any(started(d.base_findings, d.base.server) for d in run.diffs)
        if run.verdict is Verdict.FAIL and not a_base_started:
            meaning = "The head failed, and the base did not start."
    if run.verdict is Verdict.FAIL and (names := _failed_servers(run)):
        meaning = f"{meaning.removesuffix('.')}: {some([shorten(n, 40) for n in names], 3)}."
    return f"{meaning} Interrupted by {run.interrupted}." if run.interrupted else meaning


def _failed_servers(run: Run) -> list[str]:
    """By their names in the plan. One that options describe has none."""
    failed = (f.server for f in run.findings if f.verdict is Verdict.FAIL and f.server)
    names = dict.fromkeys(run.policy.plan_names.get(name, name) for name in failed)
    return [name for name in names if name not in ("server", "head")]


def _known_seen(run: Run) -> str:
    bugs = len(known_bugs(run))
    others = sum(f.verdict is Verdict.KNOWN and f.cause != "defect" for f in run.findings)
    counts = {"known engine bug": bugs, "expected failure": others}
    seen = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    return f"{seen} {'was' if bugs + others == 1 else 'were'} seen"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tally(run: Run) -> str:
    """`2 fail, 31 pass`. Known engine bugs have a count of their own."""
    counts = Counter(finding.verdict for finding in run.findings if finding.cause != "defect")
    parts = [f"{counts[verdict]:,} {verdict}" for verdict in WORST_FIRST if counts[verdict]]
    return ", ".join(parts) or "none ran"


def needing_attention(run: Run) -> list[Finding]:
    """Worst first."""

    def is_news(finding: Finding) -> bool:
        if finding.verdict is Verdict.KNOWN:
            return finding.cause not in (*EXCUSED, "died")
        return finding.cause == "gone" or finding.verdict not in _QUIET

    return families.told_once(run, worst_first(filter(is_news, run.findings)))


def how_to_accept(run: Run, results: str) -> str | None:
    """The command that makes this red run green, or greener, if there is one."""
    if not any(can_accept(run, finding) for finding in run.findings):
        return None
    return shlex.join(["servegate", "accept", results, "--reason", "WHY THEY MAY STAY"])


class KnownBug(NamedTuple):
    """An entry of an engine's table of defects, as one server showed it."""

    server: str
    summary: str
    checks: list[str]
    request_id: str | None
    families: list[str]

    @property
    def told(self) -> str:
        """Its summary, with the families that have it."""
        return f"{self.summary} ({', '.join(self.families)})" if self.families else self.summary


def known_bugs(run: Run) -> list[KnownBug]:
    """Each counts once for a release, however many servers, checks and families met it."""
    bugs: dict[tuple[str | None, str], KnownBug] = {}
    members = families.members(run)
    for found in run.findings:
        if found.cause == "defect":
            member = members.get(found.scope)
            server, told = (
                (member.parent if member else found.scope.within(None)),
                found.defect or "",
            )
            first = KnownBug(server.label, told, [], found.request_id, [])
            bug = bugs.setdefault((found.release, told), first)
            family = member.family if member else None
            for listed, name in ((bug.checks, found.check), (bug.families, family)):
                listed += [name] if name and name not in listed else []
    return list(bugs.values())


def worst_first(records: Iterable[Judged]) -> list[Judged]:
    return sorted(records, key=lambda record: WORST_FIRST.index(record.verdict))


def verdicts(run: Run) -> dict[Scope, Verdict]:
    """The worst verdict of each case, and of each server's own checks."""
    found: dict[Scope, list[Finding]] = {}
    for finding in run.findings:
        found.setdefault(finding.scope, []).append(finding)
    worst = {
        scope: min((finding.verdict for finding in findings), key=WORST_FIRST.index)
        for scope, findings in found.items()
    }
    # A case that nothing judged has not earned a pass.
    return {case.scope: overall(()) for case in run.cases} | worst


def side_names(run: Run) -> list[str]:
    return ["Base", "Head"] if run.diffs else ["Before", "After"]


def metric_name(metric: str) -> str:
    """`latency, ms`."""
    title, unit = titled(metric)
    return f"{title},{unit}" if unit else title


def percentiles(spread: Percentiles, requests: int) -> dict[str, str]:
    """Those that so many requests can show, by their names."""
    return {rank: number(getattr(spread, rank)) for rank, n in _FEWEST.items() if requests >= n}


def measure(metric: str, value: float) -> str:
    """A value of a compared metric."""
    return f"{value:.1%}" if metric == "accuracy" else number(value)


def load_cells(load: Measured) -> list[str]:
    counts = {"failed": load.failed, "unsent": load.unsent}
    if isinstance(load, CaseResult) and load.replies:
        excused = {"refused": load.replies.refused, "hung up on": load.replies.hung_up}
        counts |= excused | {"failed": load.failed - sum(excused.values())}
    rest = [f"{n:,} {word}" for word, n in counts.items() if n]
    return [
        f"{load.succeeded:,} of {load.planned:,}" + (f" ({', '.join(rest)})" if rest else ""),
        number(load.ttft_ms.p50 if load.ttft_ms else None, " ms"),
        number(load.tpot_ms.p50 if load.tpot_ms else None, " ms"),
        number(load.output_tokens_per_s),
    ]


def case_cells(case: CaseResult) -> list[str]:
    """A case's figures, in the order of CASE_COLUMNS. Accuracy is blank unless it is a suite."""
    if case.accuracy is None:
        return [*load_cells(case), "" if case.unparsed is None else NOT_MEASURED]
    unparsed = f" ({case.unparsed:,} unparsed)" if case.unparsed else ""
    return [*load_cells(case), f"{case.accuracy:.1%}{unparsed}"]


def change(difference: Difference) -> str:
    """`-12.0% (-15.1% to -8.7%)`, or in points for accuracy."""
    if difference.change is None:
        return NOT_MEASURED
    unit = " pt" if difference.metric == "accuracy" else "%"
    middle, low, high = (
        None if value is None else f"{value * 100:+.1f}{unit}"
        for value in (difference.change, difference.low, difference.high)
    )
    if low and high:
        return f"{middle} ({low} to {high})"
    bound = f" (at least {low})" if low else f" (at most {high})" if high else ""
    return f"{middle}{bound}"


def evidence_of(finding: Finding) -> list[tuple[str, str]]:
    """The labelled parts of a finding beyond its message."""
    parts = (
        ("Script", finding.script and json.dumps(finding.script, ensure_ascii=False)),
        ("Parameters", in_a_line(finding.parameters) if finding.parameters else None),
        ("Expected", finding.expected),
        ("Received", finding.received),
        ("Code", finding.code),
        ("Request", finding.request_id),
        ("Changed lines", finding.changed_lines),
        ("Server log", finding.log),
        ("Reproduce", finding.reproduce),
    )
    return [(label, text or "(empty)") for label, text in parts if text is not None]
