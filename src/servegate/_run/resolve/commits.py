"""A base from a git commit, and a head from the working tree or from another commit.

Both sides are sent what either plan asks for, so a change cannot pass by narrowing its own plan.
Each side's own plan says what is started, so a commit that changes a release or a flag is compared
with the one before it.
"""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from servegate._compare.figures import some
from servegate._plan.default import default_plan
from servegate._plan.plan import Plan
from servegate._records.errors import UsageError
from servegate._run.resolve.change import ChangedFile, changed_code
from servegate._run.resolve.commit_plans import Planned, asking, plan_of_checkout, plan_of_commit
from servegate._run.resolve.couples import Wanted, as_planned, wanted
from servegate._run.resolve.diff_plan import DiffPlan, ServerSides
from servegate._run.resolve.following import followed
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.moves import Move
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved
from servegate._run.resolve.sides import Role, Side, Tree, slots_in_role
from servegate._servers.install.local import local_path
from servegate._servers.tree import checkout_of, what_cannot_run
from servegate._system.trees import (
    changed_files,
    commit_of,
    copy_sources,
    describe,
    export_commit,
    keep_links_inside,
    need_commit,
    source_files,
)

_NOT_SERVED = re.compile(r"(tests?|docs|examples|benchmarks|scripts|tools)/|(setup|conftest)\.py")


@contextlib.contextmanager
def against_commit(
    path: Path | None, options: Options, ref: str, args: list[str], head: str | None = None
) -> Iterator[DiffPlan]:
    """The commit `head`, or else the working tree, against `ref`. The copies last for the block.

    Between two commits, the checkout's plan alone says what is asked.
    """
    root, commit = need_commit("--base-ref", ref)
    sources = frozenset(one for file in source_files(root) for one in (file, *file.parents))
    with (
        _copy_of(root, commit, sources) as old,
        _copy_of(root, head and commit_of(root, head), sources) as new,
    ):
        notes: list[str] = []
        earlier = _usable_plan(old, path, options, notes)
        later = _usable_plan(new, path, options, notes) if head else None
        ours, theirs = _both_plans(path, options, None if head else earlier, notes)
        # Whatever is noted so far kept the base's plan from being heeded.
        loosened = [] if head else [*notes, *_loosened_for_all(ours, theirs)]
        resolved = _resolved(ours, theirs)
        notes = [*resolved.notes, *(notes if head else [])]
        chosen = list(wanted(ours, theirs))
        notes += _left_out(chosen, ours, theirs)
        servers = []
        for one in chosen:
            starts = [(old, earlier), (new, later)]
            both = _sides(one, starts, args, notes, several=len(chosen) > 1)
            servers.append(ServerSides(str(one.slots[0].scope.server), *both))
            loosened += one.loosened
        changed = changed_files(root, commit, new.commit)
        change = changed_code(old.root, new.root, _served_code(servers, changed))
        judging, why = _following(servers, change, resolved.plan, options)
        yield DiffPlan(
            replace(resolved, notes=notes),
            options,
            judging,
            change=change,
            chosen=why,
            built_in=ours.path is None,
            loosened=list(dict.fromkeys(loosened)),
            not_run=list(dict.fromkeys(_not_run([one.head for one in servers], changed))),
        )


def _served_code(servers: list[ServerSides], changed: list[Path]) -> list[Path]:
    """Those of the files that are in an engine's package, or in a plugin's but not in its tests."""
    folders: list[Path] = []
    for side in (server.head for server in servers):
        spec, copy = side.slot.spec, side.tree
        if spec.source and copy:
            own = [spec.source.tree / checkout_of(spec).folder] if spec.source.tree else []
            own += [copy.cwd / path for path in map(local_path, spec.source.packages) if path]
            folders += [one.relative_to(copy.root) for one in own if one.is_relative_to(copy.root)]
    return [
        file
        for file in changed
        if any(
            file.is_relative_to(folder) and not _NOT_SERVED.match(str(file.relative_to(folder)))
            for folder in folders
        )
    ]


def _following(
    servers: list[ServerSides], change: list[ChangedFile], plan: Plan, options: Options
) -> tuple[list[ServerSides], list[str]]:
    """A plan with several parrots has made its own choice."""
    if sum(one.head.slot.spec.builds_parrot for one in servers) > 1:
        return servers, []
    judging, why = list[ServerSides](), []
    may_narrow = plan.checks == ["all"] and not options.checks
    for server in servers:
        some_servers, said = followed(
            server, change, plan, may_narrow=may_narrow and not server.head.slot.spec.checks
        )
        judging += some_servers
        why += said
    return judging, why


def _not_run(heads: list[Side], changed: list[Path]) -> Iterator[str]:
    """Of an engine's checkout, only the Python package is taken."""
    for head in heads:
        spec, copy = head.slot.spec, head.tree
        tree = spec.source and spec.source.tree
        if not (tree and copy and tree.is_relative_to(copy.root)):
            continue
        inside = tree.relative_to(copy.root)
        built, runs = what_cannot_run(
            spec, [f.relative_to(inside) for f in changed if f.is_relative_to(inside)]
        )
        if built and not runs:
            yield f"any of this change, which is only in code that must be built: {some(built)}"
        elif built:
            yield f"the change to {some(built)}, since nothing is built"
        elif changed and not runs:
            names = some(list(map(str, changed)))
            yield f"any of this change, which is outside the engine's Python package: {names}"


@contextlib.contextmanager
def _copy_of(root: Path, commit: str | None, sources: frozenset[Path]) -> Iterator[Tree]:
    """A clean copy of a commit, or of the working tree."""
    with tempfile.TemporaryDirectory(prefix="servegate-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve() / root.name
        if commit:
            export_commit(root, commit, folder)
        else:
            copy_sources(root, folder)
        keep_links_inside(root, folder)
        cwd = folder / Path.cwd().relative_to(root)
        cwd.mkdir(parents=True, exist_ok=True)
        yield Tree(folder, cwd, commit, root, sources)


def _usable_plan(
    tree: Tree, path: Path | None, options: Options, notes: list[str]
) -> Planned | None:
    try:
        return plan_of_commit(tree, path, options)
    except UsageError as error:
        notes.append(_unusable(tree, error))
        return None


def _unusable(tree: Tree, error: UsageError) -> str:
    said = str(error).replace(f"{tree.root}/", "")
    return f"The plan of {tree.commit:.7} is unusable, so today's alone says what runs: {said}"


def _both_plans(
    path: Path | None, options: Options, base: Planned | None, notes: list[str]
) -> tuple[Planned, Planned | None]:
    """The head's and the base's, with their slots. A head that has no plan takes the base's."""
    path = path or default_plan()
    if base and not (path and path.exists()):
        return asking(base, options, None), None
    if path is None and not (options.command or options.url or options.model or options.tree):
        raise UsageError(
            "nothing says how a commit becomes a server: write a plan with `servegate init`, or "
            "give --tree or --command"
        )
    head = asking(plan_of_checkout(path, options), options, base)
    if base and (tree := base.tree):
        try:
            base = asking(base, options, head)
        except UsageError as error:
            notes.append(_unusable(tree, error))
            base = None
    if head.idle and not (base and base.resolved):
        raise head.idle
    return head, base


def _loosened_for_all(head: Planned, base: Planned | None) -> Iterator[str]:
    """It does not depend on --server, since a retired server has no job to say so."""
    if head.tree:
        yield "The head deletes the plan. The base's was run this time, and no later change has one"
    if base is None:
        return
    for name, why in head.retired.items():
        if name in base.names:
            yield f"The server {name} is retired, and was not run: {why}"
    old, new = base.written.timeout, head.written.timeout
    if new > old:
        yield f"A request may now take {new:g} s, not {old:g} s"


def _resolved(head: Planned, base: Planned | None) -> Resolved:
    """The head's plan, with the servers that only the base's has."""
    theirs = base.resolved if base else None
    resolved = head.resolved or theirs
    assert resolved
    if theirs:
        servers = resolved.plan.servers
        more = {name: spec for name, spec in theirs.plan.servers.items() if name not in servers}
        resolved = replace(resolved, plan=structs.replace(resolved.plan, servers=servers | more))
    return resolved


def _left_out(chosen: list[Wanted], head: Planned, base: Planned | None) -> Iterator[str]:
    """A server that is running already is the same one for every commit."""
    slots = [slot for slot in head.slots if not (slot.spec.managed or slot.reference_only)]
    running = ", ".join(slot.scope.label for slot in slots)
    if running and not chosen:
        raise UsageError(
            f"{running} is running already, so it cannot be built from a commit: start it with a "
            "`command`, or give --url twice"
        )
    if not chosen:
        raise head.idle or UsageError("nothing to run: no server is left to judge")
    if running:
        yield f"left out, since no commit changes a running server: {running}"
    for role, plan in ((Role.HEAD, head), (Role.BASE, base)):
        if plan and plan.idle:
            said = str(plan.idle).replace(f"{plan.tree.root}/", "") if plan.tree else plan.idle
            yield f"the {role}'s plan asks for nothing under these options: {said}"
    for one in chosen:
        if one.dropped:
            yield f"{one.slots[0].scope.label} runs too, since the base's plan has it"


def _sides(
    one: Wanted,
    starts: list[tuple[Tree, Planned | None]],
    args: list[str],
    notes: list[str],
    *,
    several: bool,
) -> tuple[Side, Side]:
    """The base and the head, each started in its copy, as its own plan says."""
    sides: list[tuple[Slot, Side]] = []
    for role, (tree, plan) in zip(Role, starts, strict=True):
        planned = [as_planned(slot, plan.servers if plan else {}) for slot in one.slots]
        slots = slots_in_role(planned, role, args, several=several)
        title = describe(tree.checkout, tree.commit) if tree.commit else "the working tree"
        hints = [_how_to_retire(planned[0])] if one.dropped and role is Role.HEAD else []
        side = Move(tree).side(Side(role, slots, title, hints=hints))
        sides.append((replace(slots[0], scope=planned[0].scope), side))
    (before, base), (after, head) = sides
    notes += Move(starts[1][0]).warnings(after, before)
    return base, head


def _how_to_retire(slot: Slot) -> str:
    name, release = slot.scope.server, slot.scope.release
    alone = f"; or for this release alone, keep it as `{{release: {release}, known_failures: "
    return (
        f"the head's plan drops {slot.scope.label}, which the base's still asks for. To retire it, "
        f"write `{name}: {{waive: {{start: REASON}}}}` under `servers`"
        + (f"{alone}{{start: REASON}}}}`" if release else "")
    )
