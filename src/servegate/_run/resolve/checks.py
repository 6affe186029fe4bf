"""Which checks a plan and its options choose, and refusing names that could have no effect."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from servegate._checks.table import check_names, named, selectable
from servegate._plan.plan import Plan
from servegate._records.errors import UsageError, suggest
from servegate._run.resolve.matrix import matrix
from servegate._run.resolve.options import Options
from servegate._traffic.workloads.builtin import BUILTIN_CASES

Keys = tuple[str | int, ...]
Error = Callable[[Keys, str], UsageError]
# Ends the name under which `diff` runs the base's version of a case that the head has changed.
OF_THE_BASE = ".base"


def choose_checks(plan: Plan, options: Options, error: Error, default: list[str]) -> Plan:
    """The plan with its lists of checks split and known. `--checks` replaces them all."""

    def known(names: Iterable[str], blame: Callable[[str], UsageError]) -> list[str]:
        listed = [name for name in re.split(r"[,\s]+", ",".join(names)) if name]
        try:
            if listed:
                named(listed)
        except UsageError as problem:
            raise blame(str(problem)) from None
        return listed

    given = known(options.checks, lambda text: UsageError(f"--checks: {text}"))
    if options.checks and not given:
        raise UsageError("--checks is empty; is a shell variable unset?")
    if given and not plan.probes:
        raise UsageError("--checks would be ignored: --no-probes, or the plan, turns checks off")
    servers = {}
    for name, spec in plan.servers.items():
        own = known(spec.checks, partial(error, ("servers", name, "checks")))
        servers[name] = replace(spec, checks=[] if given else own)
    planned = known(plan.checks, partial(error, ("checks",)))
    return replace(plan, servers=servers, checks=given or planned or default)


def check_declarations(plan: Plan, name: str, error: Error) -> None:
    """Refuse an unknown name in a server's `require`, `waive` or `known_failures`."""
    spec, keys = plan.servers[name], ("servers", name)
    for key, names in (("require", spec.require), ("waive", list(spec.waive))):
        for check in names:
            if check not in check_names():
                advice = suggest(check, check_names())
                raise error((*keys, key), f"unknown check '{check}'; {advice}")
            if key == "waive" and check not in selectable():
                raise error((*keys, key), f"'{check}' cannot be waived: it always runs")
    titles = {work.title: work.servers for work in plan.work} or {key: [] for key in BUILTIN_CASES}
    for title in spec.limits:
        if title not in titles:
            message = f"the plan has no such case or suite; {suggest(title, titles)}"
            raise error((*keys, "limits", title), message)
        if titles[title] and name not in titles[title]:
            raise error((*keys, "limits", title), "would be ignored: it runs on other servers")
    for index, release in enumerate(spec.releases):
        for known in release.known_failures:
            failable = {*check_names(), *BUILTIN_CASES, *(work.title for work in plan.work)}
            if known.removesuffix(OF_THE_BASE) not in failable and known not in failable:
                message = f"unknown case or check '{known}'; {suggest(known, failable)}"
                raise error((*keys, "releases", index, "known_failures"), message)


def refuse_idle_checks(plan: Plan, options: Options) -> None:
    """Refuse a check that is asked for by name and would not run: it would look like a pass."""
    asked = {*plan.checks, *(name for spec in plan.servers.values() for name in spec.checks)}
    if not plan.probes or asked <= {"basic", "all"}:
        return
    # Another job may run the other servers. But `--checks` must not count on a parrot that the
    # other options leave out.
    whole = replace(options, shard=None) if options.checks and not options.servers else Options()
    running = {check.name for slot in matrix(plan, whole) for check in slot.checks}
    for name in sorted((asked & selectable().keys()) - running):
        if not any(name in spec.waive for spec in plan.servers.values()):
            raise UsageError(
                f"the check '{name}' would run on no server: see what it needs with "
                "`servegate checks`"
            )
