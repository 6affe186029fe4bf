"""The plans of a diff against a commit: what each one starts, and what each one asks for."""

import contextlib
from dataclasses import dataclass, field, replace
from os.path import lexists, realpath
from pathlib import Path

from msgspec import structs

from servegate._plan.default import default_plan
from servegate._plan.plan import Plan
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._run.resolve.diff_plan import every_check
from servegate._run.resolve.inputs import with_texts
from servegate._run.resolve.matrix import Slot, matrix, slots_of
from servegate._run.resolve.options import Options
from servegate._run.resolve.overrides import override_servers
from servegate._run.resolve.plans import Resolved, resolve_plan
from servegate._run.resolve.sides import Tree
from servegate._run.resolve.written import Written, read_written, without_retired
from servegate._traffic.workloads.builtin import BUILTIN_CASES


@dataclass(frozen=True)
class Planned:
    """One plan. Its servers have their paths as they are in the checkout."""

    path: Path | None
    read: Written
    # The copy that holds it. None for the checkout's own.
    tree: Tree | None
    servers: dict[str, Server]
    retired: dict[str, str]
    # What it asks for under the options, which may be nothing, and then the reason.
    resolved: Resolved | None = None
    slots: list[Slot] = field(default_factory=list)
    idle: UsageError | None = None

    @property
    def written(self) -> Plan:
        return self.read.plan

    @property
    def names(self) -> set[str]:
        """All that --server can name."""
        slots = (slot for name, spec in self.servers.items() for slot in slots_of(name, spec))
        return {*self.servers, *(str(slot.scope.server) for slot in slots)}


def plan_of_checkout(path: Path | None, options: Options) -> Planned:
    return _planned(path, read_written(path, options), options)


def plan_of_commit(tree: Tree, path: Path | None, options: Options) -> Planned | None:
    """The commit's version of `path`, or its default plan. Raises UsageError if it is unusable."""
    file = tree.counterpart(path) if path else default_plan(tree.cwd)
    if not (file and file.is_relative_to(tree.root) and file.exists()):
        return None

    def present(text: str) -> str:
        """What git ignores comes from the checkout."""
        return text if lexists(text) else _in_checkout(text, tree)

    read = read_written(file, options)
    return _planned(file, read._replace(plan=with_texts(read.plan, present)), options, tree)


def asking(plan: Planned, options: Options, other: Planned | None) -> Planned:
    """The plan with its slots. The options may name what only the `other` plan has."""
    probes = plan.written.probes or bool(other and other.written.probes)

    def resolve(options: Options) -> Resolved:
        read = plan.read._replace(plan=structs.replace(plan.written, probes=probes))
        # Whether this machine has a commit's programs shows when they are started.
        remote = plan.tree is not None
        return every_check(resolve_plan(plan.path, options, remote=remote, read=read))

    try:
        options = _fitted(options, plan, other) if other else options
        resolved = resolve(options)
        slots = matrix(resolved.plan, options)
    except UsageError as error:
        if other is None:
            raise
        # A plan that is sound may have nothing for these options.
        servers = tuple(name for name in options.servers if name in plan.names)
        wide = {"cases": (), "suites": (), "modalities": (), "checks": (), "no_probes": False}
        if servers or not options.servers:
            resolve(structs.replace(options, servers=servers, **wide))
        return replace(plan, idle=error)
    slots = [replace(slot, spec=_as_in_checkout(slot.spec, plan.tree)) for slot in slots]
    return replace(plan, resolved=resolved, slots=slots)


def _planned(
    path: Path | None, read: Written, options: Options, tree: Tree | None = None
) -> Planned:
    kept, retired = without_retired(read.plan)
    servers: dict[str, Server] = {}
    for name, spec in kept.servers.items():
        servers[name] = _as_in_checkout(spec, tree)
        # Options that do not fit a server are refused if that server is chosen.
        with contextlib.suppress(UsageError):
            servers |= override_servers({name: servers[name]}, structs.replace(options, servers=()))
    return Planned(path, read, tree, servers, retired)


def _fitted(options: Options, plan: Planned, other: Planned) -> Options:
    """The options less the names that only `other` knows, unless nothing would be left."""
    titles = [{work.title for work in one.written.work} for one in (plan, other)]
    foreign = titles[1] - titles[0] - BUILTIN_CASES.keys()
    servers = tuple(name for name in options.servers if name not in other.names - plan.names)
    cases = tuple(name for name in options.cases if name not in foreign)
    suites = tuple(name for name in options.suites if name not in foreign)
    if cases or suites:
        options = structs.replace(options, cases=cases, suites=suites)
    options = structs.replace(options, servers=servers or options.servers)
    if (tree := plan.tree) is None:
        return options
    # A file that the commit's plan has keeps its name and its load there.
    files = {realpath(case.recorded or "") for case in plan.written.cases}
    files |= {realpath(suite.source) for suite in plan.written.suites}

    def own(text: str) -> str:
        file = realpath(tree.counterpart(Path(text)))
        return file if file in files else text

    return structs.replace(
        options,
        recorded=tuple(with_texts(list(options.recorded), own)),
        suites=tuple(with_texts(list(options.suites), own)),
    )


def _as_in_checkout(spec: Server, tree: Tree | None) -> Server:
    return with_texts(spec, lambda text: _in_checkout(text, tree)) if tree else spec


def _in_checkout(text: str, tree: Tree) -> str:
    return text.replace(str(tree.root), str(tree.checkout))
