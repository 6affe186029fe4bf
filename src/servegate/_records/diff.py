"""What run.json holds about a base and a head. Add to these records, never rename."""

from msgspec import Struct

from servegate._records.finding import Finding, Scope
from servegate._records.generated import FileLines, Share

# A case is sent again under its name and this, for the timed rounds.
TIMED = " (timed)"


def reference_name(side: str) -> str:
    """What the server is called that a side names in `reference`."""
    return f"{side}:reference"


class SideResult(Struct, frozen=True, kw_only=True):
    """One of the two servers. `title` says what tells it from the other."""

    server: str
    release: str | None
    title: str
    # Whether its results come from the cache, so that its checks were not run again.
    cached: bool = False

    @property
    def scope(self) -> Scope:
        return Scope(self.server, self.release)

    @property
    def reference(self) -> str:
        return reference_name(self.server)


class Diff(Struct, frozen=True, kw_only=True):
    """One server's base and head. The head's findings are the run's own."""

    base: SideResult
    head: SideResult
    base_findings: list[Finding] = []
    # The base's failures that the head lacks, and the head's passes where the base had `n/a`.
    fixed: list[Finding] = []
    gained: list[Finding] = []
    # What else differs, each as `name: base -> head`.
    settings: list[str] = []
    dependencies: list[str] = []

    @property
    def references(self) -> set[str]:
        return {self.base.reference, self.head.reference}


class ChangeResult(Struct, frozen=True, kw_only=True):
    """What the head's servers ran of the Python code that it changes."""

    # The families and settings that were added for it, each with the reason.
    chosen: list[str] = []
    statements: Share
    # By each file's path in the repository.
    files: dict[str, FileLines]
