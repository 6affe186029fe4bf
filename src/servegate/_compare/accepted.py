"""A run's failures against those that the user has accepted, and the entries that accept them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from servegate._compare.figures import some
from servegate._compare.known import as_known
from servegate._compare.regressions import LOST
from servegate._compare.schema import BASELINE_CHECKS
from servegate._compare.stats.fisher import clearly_more_often
from servegate._engines.defects import release_of
from servegate._records.accepted import ACCEPTED_FILE, Entry, Failure
from servegate._records.finding import FAULTS, Finding, Scope, Verdict
from servegate._records.run import Run

# With one of these excused, nothing would be left to judge.
_FOUNDATIONS = ("start", "parrot")


def with_accepted(run: Run) -> list[Finding]:
    """The run's findings, with `known` for what its policy accepts, and word of unused entries."""
    entries = run.policy.accepted
    if not entries:
        return run.findings
    findings = [_excused(run, f, entries) if can_accept(run, f) else f for f in run.findings]
    told = any(finding.part == ACCEPTED_FILE for finding in findings)
    return findings if told else [*findings, *_unused(run, entries)]


def can_accept(run: Run, finding: Finding) -> bool:
    """A failure of its own on some server. What a baseline finds is accepted by updating that."""
    own = finding.verdict is Verdict.FAIL and finding.cause is None and finding.server is not None
    of_baseline = finding.check in BASELINE_CHECKS and not run.diffs
    return own and not of_baseline and finding.check not in _FOUNDATIONS


def entries_for(run: Run, findings: Iterable[Finding], reason: str) -> list[Entry]:
    """The entries that excuse these failures of the run, and no others."""
    by_server: dict[tuple[str, str | None], dict[Failure, None]] = {}
    for found in findings:
        assert found.code
        assert found.symptom
        # Which probes are sent depends on the checks that run, so only a case has a share.
        share = "{} of {}".format(*found.share) if found.case and found.share else None
        failure = Failure(code=found.code, received=found.symptom, case=found.case, replies=share)
        by_server.setdefault(_identity(run, found.scope), {})[failure] = None
    return [
        Entry(reason=reason, server=name, releases=[release] if release else [], failures=[*some])
        for (name, release), some in by_server.items()
    ]


def is_change(failure: Failure) -> bool:
    """Whether it is a difference from a base. Once that is merged, there is nothing to excuse."""
    check = failure.code.partition(".")[0]
    return check in (*BASELINE_CHECKS, "ab_timing") or failure.code.endswith(f".{LOST}")


def _identity(run: Run, scope: Scope) -> tuple[str, str | None]:
    """A server's name in the plan, and its release.

    A server that is built here may call each commit a new version, so only a running one is asked.
    """
    label, release = scope.server or "", scope.release
    server = next((one for one in run.servers if one.scope == scope.within(None)), None)
    if server and (release in ("latest", "nightly") or (server.launcher == "url" and not release)):
        release = release_of(server.version) or release
    return run.policy.plan_names.get(label, label), release


def _holds_on(entry: Entry, release: str | None) -> bool:
    return not entry.releases or release in [one.removeprefix("v") for one in entry.releases]


def _excused(run: Run, finding: Finding, entries: list[Entry]) -> Finding:
    name, release = _identity(run, finding.scope)
    nearly = ""
    for entry in (entry for entry in entries if entry.server in (None, name)):
        for failure in entry.failures:
            if failure.code != finding.code or failure.case not in (None, finding.case):
                continue
            if not failure.shows_in(finding):
                nearly = f"with `{failure.received}`, and this is `{finding.symptom}`"
            elif not _holds_on(entry, release):
                nearly = f"on {', '.join(entry.releases)}, and this is {release or 'no release'}"
            elif _more_often(failure, finding):
                nearly = f"in {failure.replies} replies"
            else:
                return as_known(finding, "accepted", entry.reason)
    note = f". It is accepted only {nearly}"
    return replace(finding, message=finding.message.rstrip(".") + note) if nearly else finding


def _more_often(failure: Failure, finding: Finding) -> bool:
    if not (failure.replies and finding.share):
        return False
    count, total = map(int, failure.replies.split(" of "))
    return clearly_more_often((count, total), finding.share)


def _unused(run: Run, entries: list[Entry]) -> Iterator[Finding]:
    """An entry for what no longer fails would hide a relapse."""
    for server in dict.fromkeys(finding.scope.within(None) for finding in run.findings):
        name, release = _identity(run, server)
        own = [finding for finding in run.findings if finding.scope.within(None) == server]
        ran = {None, *(case.name for case in run.cases if case.scope.within(None) == server)}
        gone = [
            failure.code
            for entry in entries
            if entry.server in (None, name) and _holds_on(entry, release)
            for failure in entry.failures
            if failure.case in ran and is_gone(failure.code, own, failure.case)
        ]
        if codes := list(dict.fromkeys(gone)):
            text = f"accepted, and not seen in this run: {some(codes, 8)}. If that is fixed, "
            text += f"remove it from {ACCEPTED_FILE}"
            verdict = Verdict.NOT_APPLICABLE
            yield server.finding("known_failure", verdict, text, part=ACCEPTED_FILE, cause="gone")


def is_gone(code: str, findings: Iterable[Finding], case: str | None = None) -> bool:
    """Whether one server's findings judged the code's check, and lack the code."""
    about = [
        finding
        for finding in findings
        if f"{code}.".startswith(".".join(filter(None, (finding.check, finding.part))) + ".")
        and (case is None or finding.case in (None, case))
    ]
    judged = any(finding.verdict in (Verdict.PASS, *FAULTS) for finding in about)
    # A new failure may have kept the check from getting that far.
    return judged and not any(f.code == code or f.verdict is Verdict.FAIL for f in about)
