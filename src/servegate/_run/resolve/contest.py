"""The base and the head of each server that `diff` judges."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from servegate._plan.default import default_plan
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._records.finding import Scope
from servegate._run.resolve.matrix import Slot, matrix
from servegate._run.resolve.names import refuse_shared_names
from servegate._run.resolve.options import Options
from servegate._run.resolve.overrides import with_one_default_model
from servegate._run.resolve.plans import Resolved, resolve_plan
from servegate._run.resolve.servers import validate
from servegate._run.resolve.sides import refuse_same_server, split_flags

_ADVICE = (
    "Give --base-ref, or one of --release, --url, --command, --args, --model and --server twice, "
    "the base first"
)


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
class Entrant:
    """One side of one server. `slots` has that server, and then the reference that it names."""

    slots: list[Slot]
    title: str
    tree: Tree | None = None
    # What may explain a start that fails.
    hints: list[str] = field(default_factory=list)

    @property
    def slot(self) -> Slot:
        return self.slots[0]


@dataclass(frozen=True)
class Contest:
    """Each server's name in the plan with its base and head, and what they all share."""

    resolved: Resolved
    options: Options
    servers: list[tuple[str, Entrant, Entrant]]
    # Whether the cases are those of the built-in plan.
    built_in: bool = False
    # Where the head's plan asks for less than the base's and is heeded, a sentence for each.
    loosened: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        refuse_shared_names(
            (f"the reference of '{name}'" if index else f"the server '{name}'", slot)
            for name, _, head in self.servers
            for index, slot in enumerate(head.slots)
        )


def contest_of(path: Path | None, sides: list[Options], args: list[str]) -> Contest:
    """One Options whose plan has two releases or servers, or one for each side."""
    built_in = path is None and default_plan() is None
    sides = with_one_default_model(sides) if built_in else sides
    plans = [with_every_check(path, side) for side in sides]
    found = [matrix(one.plan, side) for one, side in zip(plans, sides, strict=True)]
    chosen = [[slot for slot in slots if not slot.reference_only] for slots in found]
    couples = _across(*chosen) if chosen[1:] else _within(chosen[0])
    notes = list(plans[0].notes)
    if unpaired := [s for s in chosen[-1] if not any(s in couple for couple in couples)]:
        names = ", ".join(slot.scope.label for slot in unpaired)
        notes.append(f"left out, with nothing to be compared with: {names}")
    servers = []
    for couple in couples:
        refuse_same_server(*couple)
        entrants = []
        for index, (role, slot) in enumerate(zip(("base", "head"), couple, strict=True)):
            flags = split_flags(args[index]) if args else []
            slots = with_reference(slot, found[index % len(found)])
            slots[0] = replace(slot, spec=structs.replace(slot.spec, args=slot.spec.args + flags))
            validate(slots[0].spec)
            title = _title(slot, couple[1 - index].spec, flags)
            entrants.append(Entrant(named(slots, role, several=len(couples) > 1), title))
        base, head = entrants
        servers.append((str(couple[1].scope.server), _on_the_work_of(head, base, notes), head))
    resolved = replace(plans[-1], notes=notes)
    return Contest(resolved, sides[-1], servers, built_in)


def with_every_check(path: Path | None, options: Options) -> Resolved:
    """The plan, with every group of checks unless the plan or an option chooses."""
    return every_check(resolve_plan(path, options))


def every_check(resolved: Resolved) -> Resolved:
    plan = resolved.plan
    return replace(resolved, plan=structs.replace(plan, checks=plan.checks or ["all"]))


def with_reference(slot: Slot, slots: Sequence[Slot]) -> list[Slot]:
    """The slot, and its reference with nothing to do but give its output."""
    references = [
        replace(
            other,
            spec=structs.replace(other.spec, require=[], reference=None),
            cases=[],
            suites=[],
            reference=None,
            for_checks=False,
            checks=[check for check in other.checks if check.kind == "comparison"],
        )
        for other in slots
        if other.scope == slot.reference
    ]
    return [slot, *references]


def named(slots: list[Slot], role: str, *, several: bool) -> list[Slot]:
    """The server is named `base` or `head`, and `head:NAME` where the run has several."""
    first, *references = slots
    name = f"{role}:{first.scope.server}" if several else role
    references = [
        replace(slot, scope=Scope(f"{name}:reference", slot.scope.release)) for slot in references
    ]
    first = replace(
        first,
        scope=Scope(name, first.scope.release),
        # Two containers cannot share a name.
        spec=structs.replace(first.spec, container_name=None),
        reference=references[0].scope if references else None,
    )
    return [first, *references]


def _across(bases: list[Slot], heads: list[Slot]) -> list[tuple[Slot, Slot]]:
    """Each side has options of its own. They are matched by release too, if that is needed."""
    if len(bases) == len(heads) == 1:
        return [(bases[0], heads[0])]
    couples = []
    for head in heads:
        alike = [base for base in bases if base.scope.server == head.scope.server]
        alike = [base for base in alike if base.scope == head.scope] or alike
        if len(alike) != 1:
            raise UsageError(
                f"{len(alike)} servers could be the base of {head.scope.label}: "
                "choose with --server and --release"
            )
        couples.append((alike[0], head))
    return couples


def _within(slots: list[Slot]) -> list[tuple[Slot, Slot]]:
    """The plan names both sides: two releases of each server, or else two servers."""
    by_name: dict[str | None, list[Slot]] = {}
    for slot in slots:
        by_name.setdefault(slot.scope.server, []).append(slot)
    if max(map(len, by_name.values())) == 2:
        return [(both[0], both[1]) for both in by_name.values() if both[1:]]
    chosen = slots if len({bool(slot.spec.parrot) for slot in slots}) == 1 else []
    chosen = chosen or [slot for slot in slots if not slot.spec.parrot]
    if len(chosen) != 2 or not set(chosen[0].spec.modalities) & set(chosen[1].spec.modalities):
        labels = ", ".join(slot.scope.label for slot in slots)
        raise UsageError(f"diff needs a base and a head, and this names {labels}. {_ADVICE}")
    return [(chosen[0], chosen[1])]


def _on_the_work_of(head: Entrant, base: Entrant, notes: list[str]) -> Entrant:
    """The base gets the head's checks, and only the cases and suites that the head runs too."""
    old, new = base.slot, head.slot
    if dropped := [work.title for work in old.work if work not in new.work]:
        notes.append(f"left out, since the head does not run them: {', '.join(dropped)}")
    comparisons = [check for check in old.checks if check.kind == "comparison"]
    slot = replace(
        old,
        cases=[case for case in old.cases if case in new.cases],
        suites=[suite for suite in old.suites if suite in new.suites],
        checks=[one for one in new.checks if one.kind != "comparison" or one in comparisons],
    )
    return replace(base, slots=[slot, *base.slots[1:]])


def _title(slot: Slot, other: Server, flags: list[str]) -> str:
    spec = slot.spec
    name = slot.scope.server if slot.scope.server != "server" else spec.engine
    where = spec.url or spec.command or name
    model = spec.model if spec.model != other.model else None
    return " ".join(filter(None, (where, slot.scope.release, model, shlex.join(flags))))
