"""A new failure of a forked server is reported only if a plain start has it too."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from servegate._checks.define import Definition
from servegate._records.accepted import Failure
from servegate._records.finding import FAULTS, ONLY_ON_FORKS, Finding, Verdict
from servegate._run.resolve.matrix import Slot


def as_failures(findings: Iterable[Finding]) -> list[Failure]:
    """The faults among these, in the form that tells whether a later one is the same."""
    faults = (found for found in findings if found.verdict in FAULTS and found.code)
    return [Failure(code=str(found.code), received=found.symptom or "*") for found in faults]


def new_failures(slot: Slot, findings: Iterable[Finding], old: Sequence[Failure]) -> list[Finding]:
    return [
        found
        for found in findings
        if found.verdict is Verdict.FAIL and found.check not in slot.known_failures
        if not any(failure.shows_in(found) for failure in old)
    ]


def checks_behind(slot: Slot, failures: Sequence[Finding]) -> list[Definition]:
    """A death, or a fault in any reply, may come of any check's requests."""
    alone = {check.name: check for check in slot.checks if not check.every_reply}
    names = {found.check for found in failures}
    return (
        [one for one in alone.values() if one.name in names]
        if names <= alone.keys()
        else slot.checks
    )


def confirmed(found: Finding, plain: Sequence[Finding]) -> Finding:
    """Which way a check fails may be chance, so any failure of the same check confirms it."""
    if any(other.check == found.check and other.verdict is Verdict.FAIL for other in plain):
        return found
    return replace(found, verdict=Verdict.ERROR, message=f"{ONLY_ON_FORKS}: {found.message}")
