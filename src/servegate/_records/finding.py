"""Verdicts, and the findings that carry them."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from servegate._records.symptoms import symptom_of


class Verdict(StrEnum):
    """The outcome of a check or a run. `n/a` and `known` appear on findings only."""

    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    FAIL = "fail"
    ERROR = "error"
    STALE = "stale"
    NOT_APPLICABLE = "n/a"
    KNOWN = "known"


WORST_FIRST = (
    Verdict.FAIL,
    Verdict.ERROR,
    Verdict.STALE,
    Verdict.INCONCLUSIVE,
    Verdict.KNOWN,
    Verdict.PASS,
    Verdict.NOT_APPLICABLE,
)


BROKEN = (Verdict.FAIL, Verdict.ERROR)
FAULTS = (Verdict.FAIL, Verdict.KNOWN)
ONLY_ON_FORKS = (
    "it failed on a forked server and not on a plain start, so the fork may be the cause "
    "(--no-fork starts all servers plainly)"
)
# Why a finding is `known` or `n/a`, where that is not the check's own conclusion.
Cause = Literal[
    "declared",  # known: the plan's `known_failures` has it
    "defect",  # known: the engine's table of defects has it
    "accepted",  # known: `servegate accept` has recorded it
    "on_base",  # known: the base of a `diff` fails in the same way
    "waived",  # n/a: the plan's `waive` has it
    "left_out",  # n/a: an option, or the command, leaves it out
    "untestable",  # n/a: by chance, or for what the model said; never held against a head
    "model",  # n/a: the model's answers to these prompts give the check nothing to judge
    "not_run",  # something else failed first
    "died",  # it ended with the server's death, and the finding about that stands for it
    "gone",  # n/a: word of an excuse for a failure that no longer shows
]


class Finding(Struct, frozen=True, kw_only=True):
    """What one check concluded. `case` is None for a check of the whole server."""

    server: str | None
    release: str | None
    case: str | None
    check: str
    verdict: Verdict
    message: str
    expected: str | None = None
    received: str | None = None
    request_id: str | None = None
    log: str | None = None
    reproduce: str | None = None
    # The stable identity of one way to fail the check, such as `odd_media.image.http_500`.
    code: str | None = None
    # What this finding covers, for a check that runs once for each medium, API or limit.
    part: str | None = None
    # The heading under which reports say that it was proved.
    area: str | None = None
    cause: Cause | None = None
    # For the cause `defect`: the sentence of the engine's table.
    defect: str | None = None
    # The fields of the reply that were wrong, each with its right value where that is known.
    faulty: dict[str, Any] | None = None
    # What was received, in words that do not vary between runs. See `symptoms`.
    symptom: str | None = None
    # Where many replies were judged: how many had this fault, and of how many.
    share: tuple[int, int] | None = None
    # For recorded traffic: what reports that leave the results folder say in place of `message`.
    outline: str | None = None
    # The changed lines that its request runs, as in `vllm/outputs.py:12,40-44`.
    changed_lines: str | None = None
    # For a request to a parrot: what it was to say, and the request's other fields, as JSON.
    script: str | None = None
    parameters: dict[str, str] | None = None

    def __hash__(self) -> int:
        # `faulty` has no hash, and findings may be kept in sets.
        return hash((self.scope, self.check, self.verdict, self.message))

    @property
    def scope(self) -> "Scope":
        return Scope(self.server, self.release, self.case)

    @property
    def evidence(self) -> str:
        """The texts that may quote the server's error."""
        return f"{self.received or ''} {self.message}"


class Scope(Struct, frozen=True):
    """The server, release and case that findings are about."""

    server: str | None = None
    release: str | None = None
    case: str | None = None

    def within(self, case: str | None) -> "Scope":
        return Scope(self.server, self.release, case)

    def finding(
        self,
        check: str,
        verdict: Verdict,
        message: str,
        *,
        expected: str | None = None,
        received: str | None = None,
        request_id: str | None = None,
        log: str | None = None,
        code: str | None = None,
        part: str | None = None,
        cause: Cause | None = None,
    ) -> Finding:
        """`code` names the way to fail. The finding's code has the check and the part before it."""
        coded = code is not None or verdict is Verdict.FAIL
        return Finding(
            code=".".join(filter(None, (check, part, code))) if coded else None,
            symptom=symptom_of(received, expected) if coded else None,
            part=part,
            cause=cause,
            server=self.server,
            release=self.release,
            case=self.case,
            check=check,
            verdict=verdict,
            message=message,
            expected=expected,
            received=received,
            request_id=request_id,
            log=log or None,
        )

    @property
    def label(self) -> str:
        """`vlm 0.32.0 / images`, less the parts that are absent."""
        server = " ".join(filter(None, (self.server, self.release)))
        return " / ".join(filter(None, (server, self.case)))


def never_judged(findings: Sequence[Finding]) -> list[Finding]:
    """What an earlier failure kept from being judged, less what that failure is the verdict on."""
    declared = {f.scope for f in findings if (f.check, f.cause) == ("start", "declared")}
    failed = {
        f.scope
        for f in findings
        if f.case and f.check in ("completion", "alive") and f.verdict in FAULTS
        if f.cause != "not_run"
    }
    return [
        finding
        for finding in findings
        if finding.cause == "not_run"
        and finding.scope not in failed
        and finding.scope.within(None) not in declared
    ]


def overall(findings: Iterable[Finding]) -> Verdict:
    """The verdict of a run. A pass is earned: with nothing judged, it is an error."""
    seen = {finding.verdict for finding in findings} - {Verdict.NOT_APPLICABLE}
    worst = min(seen, key=WORST_FIRST.index, default=Verdict.ERROR)
    return Verdict.PASS if worst is Verdict.KNOWN else worst


def exit_code(verdict: Verdict, *, strict: bool = False) -> int:
    if verdict is Verdict.FAIL:
        return 1
    if verdict in (Verdict.ERROR, Verdict.STALE):
        return 3
    return 3 if strict and verdict is Verdict.INCONCLUSIVE else 0


def is_unavailable(finding: Finding) -> bool:
    """Whether it says that the engine lacks what its server needs, so that nothing more is owed."""
    is_absent = finding.verdict is Verdict.NOT_APPLICABLE and finding.cause is None
    return is_absent and finding.check == "start"
