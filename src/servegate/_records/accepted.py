"""Failures that someone has looked at and excused: the one form of users' and of our own records.

These are the entries of `servegate-accepted.yaml`, and of the engines' tables of defects. A saved
run holds those that it was judged by. Add to these records, never rename.
"""

from typing import Annotated

from msgspec import Meta, Struct

from servegate._records.finding import Finding
from servegate._records.symptoms import is_same

ACCEPTED_FILE = "servegate-accepted.yaml"
Share = Annotated[str, Meta(pattern=r"^\d{1,9} of [1-9]\d{0,8}$", description="such as `1 of 40`")]


class Failure(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One way to fail. `received` is a symptom, in which `*` stands for any text."""

    code: str
    received: str
    case: str | None = None
    # How many of the case's replies had it. Clearly more are another failure.
    replies: Share | None = None

    def shows_in(self, finding: Finding) -> bool:
        """Whether the finding is this failure, however often it came."""
        same = finding.code == self.code and self.case in (None, finding.case)
        return same and is_same(self.received, finding.symptom, finding.evidence)


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The failures that have one reason."""

    reason: str
    # The upstream issue or pull request, if there is one.
    thread: str | None = None
    # Its name in the plan. An entry of an engine's table is about any server.
    server: str | None = None
    releases: list[str] = []
    # In an engine's table: the first release that it does not excuse, whether the parrot shows
    # it, and the named settings that it takes, with `+` between them.
    until: str | None = None
    parrot: bool = True
    setting: str | None = None
    failures: list[Failure]
