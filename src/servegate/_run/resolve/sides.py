"""A side: one of the two servers that `diff` or `ab` compares."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from msgspec import structs

from servegate._plan.default import default_plan
from servegate._records.diff import reference_name
from servegate._records.errors import UsageError
from servegate._records.finding import Scope
from servegate._run.resolve.builtin import with_one_default_model
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.options import Options
from servegate._servers.releases import takes_release


class Role(StrEnum):
    """The head is judged by the base. `ab` calls them A and B."""

    BASE = "base"
    HEAD = "head"


@dataclass(frozen=True)
class Tree:
    """A copy of the repository, from which one side is built and started."""

    root: Path
    # The counterpart of the current folder.
    cwd: Path
    # None for the working tree, whose results are never cached.
    commit: str | None
    # The root of the user's repository, and from there, the files and folders that git does not
    # ignore in it.
    checkout: Path
    sources: frozenset[Path] = field(repr=False)

    def counterpart(self, path: Path) -> Path:
        """This copy's version of a file of the checkout. A file from elsewhere is itself."""
        path = path.parent.resolve() / path.name
        inside = path.is_relative_to(self.checkout)
        return self.root / path.relative_to(self.checkout) if inside else path


@dataclass(frozen=True)
class Side:
    """One side of one server. `slots` has that server, and then the reference that it names."""

    role: Role
    slots: list[Slot]
    title: str
    tree: Tree | None = None
    # What may explain a start that fails.
    hints: list[str] = field(default_factory=list)

    @property
    def slot(self) -> Slot:
        return self.slots[0]


def options_of_sides(path: Path | None, sides: list[Options]) -> tuple[list[Options], bool]:
    """Each side's options, and whether the built-in plan runs, for want of another."""
    built_in = path is None and default_plan() is None
    return with_one_default_model(sides) if built_in else sides, built_in


def as_side(slot: Slot, name: str, flags: list[str]) -> Slot:
    """The slot under a side's name, and with that side's further flags."""
    # Two containers cannot share a name.
    spec = structs.replace(slot.spec, args=slot.spec.args + flags, container_name=None)
    return replace(slot, scope=Scope(name, slot.scope.release), spec=spec)


def slots_in_role(
    slots: Sequence[Slot], role: Role, flags: list[str], *, several: bool
) -> list[Slot]:
    """The server is named `base` or `head`, and `head:NAME` where the run has `several`."""
    first, *references = slots
    name = f"{role}:{first.scope.server}" if several else role.value
    references = [
        replace(slot, scope=Scope(reference_name(name), slot.scope.release)) for slot in references
    ]
    first = replace(first, reference=references[0].scope if references else None)
    return [as_side(first, name, flags), *references]


def refuse_same_server(first: Slot, second: Slot) -> None:
    same = structs.replace(first.spec, releases=second.spec.releases) == second.spec
    if same and first.scope.release != second.scope.release and not takes_release(first.spec):
        raise UsageError("both releases would be the same server: put {release} in its command")


def split_flags(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--args {text}: {error}") from None
