"""The two servers that `ab` compares, and what both of them run."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from servegate._plan.cases import Case
from servegate._records.errors import UsageError
from servegate._records.finding import Scope
from servegate._run.resolve.matrix import Slot, matrix
from servegate._run.resolve.names import refuse_shared_names
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved, resolve_plan
from servegate._run.resolve.servers import validate
from servegate._run.resolve.sides import as_side, options_of_sides, refuse_same_server, split_flags


@dataclass(frozen=True)
class AbPlan:
    """The two sides, named A and B, and the cases that both can run."""

    resolved: Resolved
    slots: tuple[Slot, Slot]
    cases: list[Case]
    # The servers that a side names in `reference`, unless that is the other side.
    references: list[Slot]
    # The work that is not run: suites, and the cases that only one side can run.
    left_out: list[Scope]
    # What both sides share: the choice of cases and checks.
    options: Options


def ab_plan_of(path: Path | None, sides: list[Options], args: list[str]) -> AbPlan:
    """One Options whose plan has two entries, or one for each side. `args`: each side's flags."""
    sides, built_in = options_of_sides(path, sides)
    plans = [_timing_only(resolve_plan(path, side, trained=True), side) for side in sides]
    found = [s for one, side in zip(plans, sides, strict=True) for s in matrix(one.plan, side)]
    chosen = [slot for slot in found if not slot.reference_only]
    # A parrot with no case has nothing to time.
    chosen = [slot for slot in chosen if slot.work] or chosen
    if len(chosen) != 2:
        raise UsageError(
            f"ab compares two servers, and this names {len(chosen)} "
            f"({', '.join(slot.scope.label for slot in chosen)}). Give --url, --command, "
            "--release, --args or --server twice; the same value twice measures the noise"
        )
    first, second = chosen
    refuse_same_server(first, second)
    cases = [case for case in first.cases if case in second.cases]
    if not cases:
        raise UsageError("no case runs on both servers; ab times cases, and runs no suites")
    names = {
        slot.scope: Scope(name, slot.scope.release)
        for name, slot in zip("AB", chosen, strict=True)
        if slot.parity
    }
    left_out = [
        Scope(name, slot.scope.release, work.title)
        for name, slot in zip("AB", chosen, strict=True)
        for work in slot.work
        if work not in cases
    ]
    if built_in:
        # The built-in cases are paced for a smoke test, which would hide throughput and idle.
        cases = [structs.replace(case, rate=None) for case in cases]
    notes, slots = list(plans[0].notes), []
    for index, (name, slot) in enumerate(zip("AB", chosen, strict=True)):
        flags = split_flags(args[index]) if args else []
        side = as_side(slot, name, flags)
        validate(side.spec)
        # A server that is known not to start, or to fail a case, cannot be timed.
        excusable = {"log", "limits", *(check.name for check in slot.checks)}
        slots.append(
            replace(
                side,
                cases=cases,
                suites=[],
                known_failures={k: v for k, v in slot.known_failures.items() if k in excusable},
                reference=slot.reference and names.get(slot.reference, slot.reference),
            )
        )
        where = slot.spec.url or slot.spec.command or slot.scope.label
        notes.append(f"{name} is {where} {shlex.join(flags)}".strip())
    references = {s.scope: s for s in found if s.reference_only and s.scope not in names}
    refuse_shared_names(
        [(f"side {slot.scope.server}", slot) for slot in slots]
        + [(f"the reference '{slot.scope.server}'", slot) for slot in references.values()]
    )
    resolved = replace(plans[0], notes=notes)
    return AbPlan(resolved, (slots[0], slots[1]), cases, [*references.values()], left_out, sides[0])


def _timing_only(resolved: Resolved, options: Options) -> Resolved:
    """Unless `--checks` asks for more, only what the plan requires is checked."""
    if options.checks:
        return resolved
    plan = resolved.plan
    servers = {name: structs.replace(spec, checks=[]) for name, spec in plan.servers.items()}
    return replace(resolved, plan=structs.replace(plan, servers=servers, checks=["start"]))
