"""Progress events. The runner emits them; the terminal and the Kubernetes log show them."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from servegate._records.finding import Finding, Scope

# What a step's time is counted as. `setup` is installing, downloading and building.
Phase = Literal["setup", "starting", "requests", "checks", "stopping"]


class Step(Struct, frozen=True):
    """A step began: installing, downloading, starting, probing."""

    scope: Scope
    text: str
    phase: Phase = "requests"


class Progress(Struct, frozen=True):
    """How far the current step is. `detail` may be a tool's latest line."""

    done: int | None = None
    total: int | None = None
    detail: str = ""
    # Whether it is about the whole run, and counts servers.
    of_run: bool = False


class Note(Struct, frozen=True):
    """Something the user should know that is no verdict. It is kept in run.json."""

    text: str


class Found(Struct, frozen=True):
    finding: Finding


Event = Step | Progress | Note | Found
Emit = Callable[[Event], None]


def silent(event: Event) -> None:
    """An `Emit` for callers that show no progress."""
