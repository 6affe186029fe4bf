"""What a run proved and what it did not, by area, in a few lines."""

from collections import Counter

from servegate._compare.figures import some
from servegate._records.accepted import ACCEPTED_FILE
from servegate._records.diff import ChangeResult
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.run import Run, ServerResult
from servegate._reports import families
from servegate._reports.figures import EXCUSED, api_titles, counted, known_bugs
from servegate._system.text import shorten

_AREAS = {
    "start": "serving",
    "alive": "serving",
    "completion": "serving",
    "judged": "serving",
    "known_failure": "serving",
    "base": "same replies as the base",
    "ab_timing": "speed against A",
    "baseline_accuracy": "accuracy against the baseline",
    "baseline_timing": "speed against the baseline",
}
_MOST_GAPS, _MOST_REACHED = 5, 2


def warnings(run: Run) -> list[tuple[str, str]]:
    """What a reviewer must read before any verdict: a change's own excuses, and what cannot run."""
    lines = [("Not run", text) for text in run.policy.not_run]
    return lines + [("Loosened", text) for text in run.policy.new_excuses]


def proof(run: Run) -> list[tuple[str, str]]:
    """Each line's label and text. An area is proved only as far as its checks passed.

    After failures, it says only what was not judged.
    """
    areas: dict[str, list[Finding]] = {}
    members = families.members(run)
    for finding in run.findings:
        # The table of families, and the lines beside it, say what did not apply to each.
        if finding.verdict is not Verdict.NOT_APPLICABLE or finding.scope not in members:
            areas.setdefault(_area(finding), []).append(finding)
    proved, failed, skipped = [], [], []
    absent = _absent_apis(run)
    # What each gap is called, and its whole line.
    named = [_gap_of_api(api, findings) for api, findings in absent.items()]
    told = {id(finding) for findings in absent.values() for finding in findings}
    for area, findings in areas.items():
        open_ = [finding for finding in findings if finding.verdict is not Verdict.PASS]
        own = [finding for finding in open_ if finding.cause not in (*EXCUSED, "not_run", "gone")]
        if any(finding.verdict is Verdict.FAIL for finding in open_):
            failed.append(area)
            continue
        if len(open_) < len(findings):
            proved.append(f"{area} (in part)" if open_ else area)
        if untold := [finding for finding in own if id(finding) not in told]:
            named.append((area, _gap(area, untold)))
        elif not own and any(finding.cause == "not_run" for finding in open_):
            skipped.append(area)
    gaps = [line for _, line in named]
    most = 1 if failed else _MOST_GAPS
    if len(gaps) > most:
        rest = [name for name, _ in named[most - 1 :]]
        gaps[most - 1 :] = [f"{', '.join(rest)}: the reasons are in run.json"]
    if skipped:
        gaps.append(f"{', '.join(skipped)}: something else failed first")
    lines = [("Engine", engines)] if (engines := _engines(run)) else []
    lines += _change(run.change) if run.change else []
    lines += [] if failed else [("Proved", ", ".join(proved) or "nothing")]
    lines += [("Not proved", gap) for gap in gaps]
    left_out = [("Left out", "; ".join(run.policy.left_out))] if run.policy.left_out else []
    lines += families.coverage(run)
    bases = {diff.base.server for diff in run.diffs}
    deployed = {_deployed(one): None for one in run.servers if one.name not in bases}
    lines += [("Flags", text) for text in deployed if text]
    if failed:
        return lines + left_out
    if bugs := known_bugs(run):
        count, checks = counted(len(bugs), "known engine bug"), [c for b in bugs for c in b.checks]
        servers = [*dict.fromkeys(bug.server for bug in bugs)]
        who = f"{some(servers, 3)} {'have' if servers[1:] else 'has'}"
        lines.append(("Known", f"{who} {count}, in {_some(checks)}"))
    if accepted := [finding.check for finding in run.findings if finding.cause == "accepted"]:
        count = counted(len(accepted), "failure")
        lines.append(("Accepted", f"{count} of {ACCEPTED_FILE}, in {_some(accepted)}"))
    reached = filter(None, (_reach(one) for one in run.servers if one.name not in bases))
    lines += [("Reached", text) for text in [*reached][:_MOST_REACHED]]
    stood_in = {f"{one.engine}'s {one.stood_in}": None for one in run.servers if one.stood_in}
    lines += [("Stood in", f"for {text}") for text in stood_in]
    return lines + left_out


def _engines(run: Run) -> str:
    """Each engine with its release, and how many servers it ran."""
    bases = {diff.base.server for diff in run.diffs}
    counts = Counter(
        " ".join(filter(None, (one.engine, one.release or one.version)))
        for one in run.servers
        if one.name not in bases and one.engine not in (None, "unknown")
    )
    return some([f"{name} ({n} servers)" if n > 1 else name for name, n in counts.items()], 6)


def _change(change: ChangeResult) -> list[tuple[str, str]]:
    """That a line ran does not mean that a fault in it would have been noticed."""
    lines, ran = [("Chosen", "; ".join(change.chosen))] * bool(change.chosen), change.statements
    if ran.of:
        lines.append(("Ran", f"{ran.reached:,} of {counted(ran.of, 'changed statement')}"))
    missed = [f"{path}:{one.missed}" for path, one in change.files.items() if one.missed]
    return lines + ([("Never ran", some(missed, 10))] if missed else [])


def _deployed(server: ServerResult) -> str:
    words = {"tested": "tested", "adapted": "adapted", "beyond": "beyond a CPU"}
    names = {
        said: [f.name for f in server.deployed if f.fate == fate] for fate, said in words.items()
    }
    return "; ".join(f"{said}: {', '.join(some_)}" for said, some_ in names.items() if some_)


def _reach(server: ServerResult) -> str:
    parts = []
    if (sent := server.generated) and sent.routes and sent.fields:
        parts.append(f"{sent.routes.reached} of {sent.routes.of} routes")
        parts.append(f"{sent.fields.reached} of their {sent.fields.of} fields")
        parts[-1] += f" in {len(sent.replies):,} generated requests"
    if server.coverage and not server.coverage.partial and (ran := server.coverage.statements):
        parts.append(f"{ran.reached / ran.of:.0%} of {ran.of:,} imported statements")
    return f"{server.scope.label}: {', '.join(parts)}" if parts else ""


def _absent_apis(run: Run) -> dict[str, list[Finding]]:
    """The findings of each API on the servers where no check could judge anything of it."""
    by_api: dict[tuple[str, Scope], list[Finding]] = {}
    apis = api_titles()
    for finding in run.findings:
        if finding.part in apis and finding.cause != "not_run":
            by_api.setdefault((str(finding.part), finding.scope), []).append(finding)
    absent: dict[str, list[Finding]] = {}
    for (api, _), findings in by_api.items():
        if findings[1:] and all(f.verdict is Verdict.NOT_APPLICABLE for f in findings):
            absent.setdefault(api, []).extend(findings)
    return absent


def _gap_of_api(api: str, findings: list[Finding]) -> tuple[str, str]:
    servers = _some([finding.scope.label for finding in findings])
    reason = Counter(f.message.removeprefix(f"{api}: ") for f in findings).most_common(1)[0][0]
    name = f"the {api_titles()[api]} API of {servers}"
    return name, f"{name}: {shorten(reason, 110)}"


def _area(finding: Finding) -> str:
    against = "the baseline" if finding.check.startswith("baseline") else finding.check
    return finding.area or _AREAS.get(finding.check, against)


def _some(checks: list[str]) -> str:
    return some([*dict.fromkeys(checks)], 4)


def _gap(area: str, findings: list[Finding]) -> str:
    """The checks that did not pass, and their commonest reason."""
    names = _some([finding.check for finding in findings])
    reasons = Counter(finding.message for finding in findings)
    example = "for example, " if len(reasons) > 1 else ""
    which = "" if names == area else f" ({names})"
    return f"{area}{which}: {example}{shorten(reasons.most_common(1)[0][0], 110)}"
