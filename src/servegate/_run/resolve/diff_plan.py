"""The base and the head of each server that `diff` judges."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from servegate._models.model import model_of
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._run.resolve.change import ChangedFile
from servegate._run.resolve.matrix import Slot, matrix
from servegate._run.resolve.names import refuse_shared_names
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved, resolve_plan
from servegate._run.resolve.servers import validate
from servegate._run.resolve.sides import (
    Role,
    Side,
    options_of_sides,
    refuse_same_server,
    slots_in_role,
    split_flags,
)

_ADVICE = (
    "Give --base-ref, or one of --release, --url, --command, --args, --model and --server twice, "
    "the base first"
)


class Chosen(NamedTuple):
    """Of a server that a change has chosen. `like` is the plan's server that it is made from."""

    like: str
    # If it runs only where a changed function has not run by its turn: why it was chosen.
    if_missed: str | None = None


class ServerSides(NamedTuple):
    """The two sides of the server that has this `name` in the plan."""

    name: str
    base: Side
    head: Side
    chosen: Chosen | None = None


@dataclass(frozen=True)
class DiffPlan:
    """The base and the head of each server, and what they all share."""

    resolved: Resolved
    options: Options
    servers: list[ServerSides]
    # Whether the cases are those of the built-in plan.
    built_in: bool = False
    # Where the head's plan asks for less than the base's and is heeded, a sentence for each.
    loosened: list[str] = field(default_factory=list)
    # What of the change its servers cannot run, a sentence for each.
    not_run: list[str] = field(default_factory=list)
    # The Python files that it changes, and the servers that it has chosen, each with the reason.
    change: list[ChangedFile] = field(default_factory=list)
    chosen: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        refuse_shared_names(
            (f"the reference of '{name}'" if index else f"the server '{name}'", slot)
            for name, _, head, _ in self.servers
            for index, slot in enumerate(head.slots)
        )


def diff_plan_of(path: Path | None, sides: list[Options], args: list[str]) -> DiffPlan:
    """One Options whose plan has two releases or servers, or one for each side."""
    sides, built_in = options_of_sides(path, sides)
    plans = [every_check(resolve_plan(path, side)) for side in sides]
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
        both = []
        for index, (role, slot) in enumerate(zip(Role, couple, strict=True)):
            flags = split_flags(args[index]) if args else []
            slots = with_reference(slot, found[index % len(found)])
            slots = slots_in_role(slots, role, flags, several=len(couples) > 1)
            validate(slots[0].spec)
            both.append(Side(role, slots, _title(slot, couple[1 - index].spec, flags)))
        base, head = both
        name = str(couple[1].scope.server)
        servers.append(ServerSides(name, _on_the_work_of(head, base, notes), head))
    resolved = replace(plans[-1], notes=notes)
    return DiffPlan(resolved, sides[-1], servers, built_in)


def every_check(resolved: Resolved) -> Resolved:
    """The plan, with every group of checks unless the plan or an option chooses."""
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
    chosen = [slot for slot in slots if not model_of(slot.spec).is_exact] or slots
    if len(chosen) != 2 or not set(chosen[0].spec.modalities) & set(chosen[1].spec.modalities):
        labels = ", ".join(slot.scope.label for slot in slots)
        raise UsageError(f"diff needs a base and a head, and this names {labels}. {_ADVICE}")
    return [(chosen[0], chosen[1])]


def _on_the_work_of(head: Side, base: Side, notes: list[str]) -> Side:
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
