"""What `bisect` walks along: the releases of an engine, or the commits of a repository."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from servegate._checks.table import check_names, selectable
from servegate._compare.figures import release_order
from servegate._plan.default import default_plan
from servegate._plan.plan import Plan
from servegate._plan.releases import is_release, normalise
from servegate._plan.servers import Release, Server
from servegate._records.errors import UsageError, suggest
from servegate._records.events import Emit
from servegate._records.run import Run
from servegate._run.resolve.commits import against_commit
from servegate._run.resolve.diff_plan import DiffPlan, ServerSides, diff_plan_of
from servegate._run.resolve.options import Options
from servegate._run.resolve.parrots import beside_others
from servegate._run.resolve.plans import read_plan, resolve_plan
from servegate._run.runner.diff import DiffOptions, run_diff
from servegate._run.runner.run import execute
from servegate._servers.releases import available_releases, takes_release
from servegate._system.git import git
from servegate._system.trees import commit_of, describe, need_commit, repository_root


@dataclass(frozen=True, kw_only=True)
class Trail:
    """The steps from one end to the other, oldest first. `run` judges one, into a folder."""

    noun: str
    server: str
    plan: Plan
    steps: list[str]
    good: str
    bad: str
    run: Callable[[str, Path, Emit], Run]
    title: Callable[[str], str] = str


def checks_for(code: str | None, options: Options) -> tuple[str, ...]:
    """The checks that can show a code, unless the options choose."""
    if code is None:
        return options.checks
    name = code.partition(".")[0]
    if name not in check_names():
        raise UsageError(f"--code: no check is named '{name}'; {suggest(name, check_names())}")
    if options.checks:
        return options.checks
    if check := selectable().get(name):
        # A check of every reply may have found its fault in another check's probe.
        return ("all",) if check.every_reply else (name,)
    return {"baseline_numerics": ("numerics",), "baseline_behaviour": ("all",)}.get(name, ())


def names_commits(path: Path | None, options: Options, good: str, bad: str) -> bool:
    """Whether both ends are commits here, and cannot be meant as releases of the engine."""
    root = repository_root(Path())
    if not (root and commit_of(root, good) and commit_of(root, bad)):
        return False
    if not all(is_release(end) and not re.fullmatch("[0-9a-f]{7,}", end) for end in (good, bad)):
        return True
    servers = resolve_plan(path, structs.replace(options, releases=(good,))).plan.servers
    return not takes_release(servers[_the_server(servers, options)])


def releases(path: Path | None, options: Options, good: str, bad: str, code: str | None) -> Trail:
    good, bad = normalise(good), normalise(bad)
    resolved = resolve_plan(path, structs.replace(options, releases=(good, bad)))
    name = _the_server(resolved.plan.servers, options)
    spec = resolved.plan.servers[name]
    if not takes_release(spec):
        raise UsageError(
            "every release would be the same server: bisect needs an engine that it can install, "
            "{release} in the command or source, or --commits"
        )
    written = path or default_plan()
    planned = read_plan(written).servers[name].releases if written and not options.engine else []
    steps = _between(structs.replace(spec, releases=planned), options, good, bad)

    def run(release: str, out: Path, emit: Emit) -> Run:
        one = structs.replace(options, releases=(release,), out=out)
        one = structs.replace(one, servers=options.servers or (name,))
        if code and code.startswith("baseline") and not options.baseline:
            # Such a finding is about a difference, so it needs something to differ from.
            sides = [structs.replace(one, releases=(good,)), one]
            return _beside_good(diff_plan_of(path, sides, []), emit)
        # A mark of known failure would turn the very failure that is sought into a pass.
        only = structs.replace(spec, releases=[Release(release=release)])
        plan = structs.replace(resolved.plan, servers=resolved.plan.servers | {name: only})
        return execute(replace(resolved, plan=plan), one, emit)

    return Trail(
        noun="release", server=name, plan=resolved.plan, steps=steps, good=good, bad=bad, run=run
    )


def commits(path: Path | None, options: Options, good: str, bad: str, code: str | None) -> Trail:
    """Each commit is judged against the good one, so that failures which both have do not count."""
    if options.baseline:
        raise UsageError("--baseline would be ignored: each commit is judged against --good")
    root, base = need_commit("--good", good)
    line = _line_between(root, base, need_commit("--bad", bad)[1])
    plan = resolve_plan(path, options).plan
    name = _the_server(plan.servers, options)
    steps = [commit[:12] for commit in line]

    def run(commit: str, out: Path, emit: Emit) -> Run:
        one = structs.replace(options, out=out, servers=options.servers or (name,))
        with against_commit(path, one, base, [], head=commit) as both:
            return _beside_good(both, emit)

    def title(commit: str) -> str:
        return f"{commit} ({describe(root, commit).partition(' ')[2]})"

    ends = (steps[0], steps[-1]) if line[0] == base else (steps[-1], steps[0])
    return Trail(
        noun="commit",
        server=name,
        plan=plan,
        steps=steps,
        good=ends[0],
        bad=ends[1],
        run=run,
        title=title,
    )


def _beside_good(both: DiffPlan, emit: Emit) -> Run:
    servers = [
        ServerSides(
            name, base, replace(head, slots=[replace(s, known_failures={}) for s in head.slots])
        )
        for name, base, head, _ in both.servers
    ]
    return run_diff(replace(both, servers=servers), DiffOptions(), emit)


def _line_between(root: Path, one: str, other: str) -> list[str]:
    """Both commits and one line of those between, which takes a merged branch as one step."""
    if one == other:
        raise UsageError(f"--good and --bad are both {one:.12}")
    for oldest, newest in ((one, other), (other, one)):
        listing = git(root, "rev-list", "--ancestry-path", "--parents", f"{oldest}..{newest}")
        parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}
        if parents:
            line = [newest]
            while line[-1] != oldest:
                line.append(next(p for p in parents[line[-1]] if p in parents or p == oldest))
            return line[::-1]
    raise UsageError(
        "neither of --good and --bad is an ancestor of the other. Start from their merge base, or "
        "if the checkout is shallow, run `git fetch --unshallow`"
    )


def _the_server(servers: dict[str, Server], options: Options) -> str:
    names = {name.partition("+")[0] if name not in servers else name for name in options.servers}
    names = names or servers.keys() - beside_others(servers)
    if len(names) > 1:
        raise UsageError(
            f"bisect follows one server: choose among {', '.join(servers)} with --server"
        )
    return next(iter(names))


def _between(spec: Server, options: Options, good: str, bad: str) -> list[str]:
    """Both ends and what lies between: from --release, else the plan, else the package index."""
    if good == bad:
        raise UsageError(f"--good and --bad are both {good}")
    oldest, newest = sorted((good, bad), key=release_order)
    low, high = release_order(oldest), release_order(newest)

    def inside(names: list[str]) -> list[str]:
        return sorted(
            {name for name in names if low < release_order(name) < high}, key=release_order
        )

    given = [normalise(release) for release in options.releases]
    if outside := [name for name in given if not low <= release_order(name) <= high]:
        raise UsageError(f"--release {outside[0]} is not between {oldest} and {newest}")
    listed = inside(given or [release.release for release in spec.releases])
    return [oldest, *(listed if given or listed else inside(available_releases(spec))), newest]
