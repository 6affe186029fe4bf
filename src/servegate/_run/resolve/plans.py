"""From a file and options to the plan that runs, with every name resolved and checked."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from servegate._engines.table import ENGINES
from servegate._models.files import is_path
from servegate._models.model import model_of
from servegate._plan.accepted import accepted_files, read_accepted
from servegate._plan.cases import Case, Size, Suite
from servegate._plan.default import default_plan
from servegate._plan.plan import Plan
from servegate._plan.servers import Server
from servegate._records.accepted import Entry
from servegate._records.errors import UsageError, suggest
from servegate._run.resolve.builtin import describes_a_server
from servegate._run.resolve.checks import check_declarations, choose_checks, refuse_idle_checks
from servegate._run.resolve.matrix import (
    can_run,
    needs,
    reference_of,
    slots_of,
    started_for_checks,
)
from servegate._run.resolve.names import owned_slots, refuse_shared_names
from servegate._run.resolve.options import Options
from servegate._run.resolve.overrides import override_servers
from servegate._run.resolve.parrots import (
    beside_others,
    notes_on_parrots,
    on_chosen_parrots,
    without_replaced_work,
)
from servegate._run.resolve.reproduce import run_command
from servegate._run.resolve.servers import validate
from servegate._run.resolve.written import Written, read_written, without_retired
from servegate._servers.secrets import remember_secrets
from servegate._traffic.workloads.builtin import BUILTIN_CASES, validate_case

Keys = tuple[str | int, ...]
T = TypeVar("T", Case, Suite)


@dataclass(frozen=True)
class Resolved:
    """A plan that is ready to run. `argv` is the command that findings are reproduced from."""

    plan: Plan
    notes: list[str] = field(default_factory=list)
    argv: list[str] = field(default_factory=list)
    # The plan's cases and suites that options leave out.
    left_out: list[str] = field(default_factory=list)
    releases_left_out: list[str] = field(default_factory=list)
    # The failures that the user has accepted, and the files in which they were sought.
    accepted: list[Entry] = field(default_factory=list)
    accepted_files: list[Path] = field(default_factory=list)


def read_plan(path: Path, size: Size | None = None) -> Plan:
    """A plan or an inference-perf config as written, with no options applied."""
    return read_written(path, Options(size=size)).plan


def resolve_plan(
    path: Path | None,
    options: Options,
    *,
    servers_only: bool = False,
    remote: bool = False,
    thorough: bool = False,
    trained: bool = False,
    read: Written | None = None,
) -> Resolved:
    """Raises UsageError for anything that could not run, before anything is started.

    A `remote` plan runs on another machine, so this one need not have its keys and programs.
    `thorough` runs every group of checks where neither a plan nor an option chooses what runs.
    With no plan, `trained` takes the built-in one of trained models, as `servers_only` does.
    `read` stands for the file, if the caller has read it.
    """
    if options.builtin and (path or describes_a_server(options)):
        raise UsageError(
            "--builtin would be ignored beside a plan, or options that describe a server"
        )
    path = None if options.builtin else path or default_plan()
    # Other tools and timings need a model that answers whatever it is asked.
    chosen_plan = options.builtin or ("trained" if servers_only or trained else None)
    written, notes, document = read or read_written(path, replace(options, builtin=chosen_plan))

    def error(keys: Keys, message: str) -> UsageError:
        return document.error(keys, message) if document else UsageError(message)

    written, retirements = without_retired(written)
    notes = [*notes, *(f"'{name}' is retired: {why}" for name, why in retirements.items())]
    if not written.servers:
        raise error(("servers",), "name at least one server")
    plan = replace(
        written,
        servers=override_servers(written.servers, options),
        timeout=options.timeout or written.timeout,
        probes=written.probes and not options.no_probes,
    )
    plan = _declare_modalities(plan, options, from_flags=path is None and "server" in plan.servers)
    chosen = options.cases or options.suites or options.recorded
    everything = thorough and path is None and not chosen
    plan = choose_checks(plan, options, error, default=["all"] if everything else [])
    for name, spec in plan.servers.items():
        _check_server(plan, name, spec, error, remote=remote)
    try:
        refuse_shared_names(owned_slots(plan))
    except UsageError as problem:
        raise error(("servers",), str(problem)) from None
    left_out = []
    if not servers_only:
        planned = [work.title for work in plan.work]
        plan = without_replaced_work(plan, written, options)
        plan, more = _select(plan, options, error, built_in=path is None)
        notes += more
        left_out = [title for title in planned if title not in {w.title for w in plan.work}]
        refuse_idle_checks(plan, options)
    replaced = sorted(_releases(written) - _releases(plan)) if options.releases else []
    files = accepted_files(path)
    argv = run_command(path, options)
    return Resolved(plan, notes, argv, left_out, replaced, read_accepted(*files), files)


def _releases(plan: Plan) -> set[str]:
    return {one.release for spec in plan.servers.values() for one in spec.releases}


def _declare_modalities(plan: Plan, options: Options, *, from_flags: bool) -> Plan:
    """`--modalities` declares what a server from the options serves. On a plan it only narrows."""
    if not (from_flags or options.names_a_server):
        return plan
    declared = set(options.modalities)
    if from_flags and not declared:
        if options.cases or options.suites or not options.recorded:
            declared.add("text")
        declared.update(*(needs(_case_for(file)) for file in options.recorded))
        declared.update(*(needs(Suite(source=source)) for source in options.suites))
    if not declared:
        return plan
    servers = {
        name: replace(spec, modalities=sorted(declared))
        if name in options.servers or not (options.servers or name in beside_others(plan.servers))
        else spec
        for name, spec in plan.servers.items()
    }
    return replace(plan, servers=servers)


def _check_server(
    plan: Plan, name: str, spec: Server, error: Callable[[Keys, str], UsageError], *, remote: bool
) -> None:
    keys = ("servers", name)
    if spec.engine is not None and spec.engine not in ENGINES:
        advice = suggest(spec.engine, ENGINES)
        raise error((*keys, "engine"), f"unknown engine '{spec.engine}'; {advice}")
    if not spec.modalities:
        raise error((*keys, "modalities"), "name at least one modality")
    releases = [release.release for release in spec.releases]
    for index, release in enumerate(releases):
        if release in releases[:index]:
            raise error((*keys, "releases", index), f"{release} is listed twice")
    check_declarations(plan, name, error)
    try:
        for slot in slots_of(name, spec):
            _validate(slot.spec, remote=remote)
            for pattern in slot.spec.log.must + slot.spec.log.must_not:
                re.compile(pattern)
            reference_of(plan, slot)
    except re.error as problem:
        raise error(
            (*keys, "log"), f"bad regular expression {problem.pattern!r}: {problem}"
        ) from None
    except UsageError as problem:
        raise error((*keys, *_key_of(problem)), str(problem)) from None


def _validate(spec: Server, *, remote: bool) -> None:
    if remote:
        remember_secrets(spec)
        # Its programs and a local model are in an image, so only the pod can check those.
        if spec.managed and (spec.command or spec.source or is_path(spec.model or "")):
            return
        spec = replace(spec, api_key_env=None, client_key=None, client_cert=None)
    validate(spec)


def _key_of(problem: UsageError) -> Keys:
    """The key at fault, so that its line is shown."""
    return (problem.key,) if problem.key else ()


def _select(
    plan: Plan, options: Options, error: Callable[[Keys, str], UsageError], *, built_in: bool
) -> tuple[Plan, list[str]]:
    """The cases and suites that run, and notes on those that the options leave out."""
    cases = plan.cases or ([] if plan.suites else _allowed_builtins(plan))
    # A file that the plan has already keeps its name and its load.
    planned = {case.recorded.resolve(): case for case in cases if case.recorded}
    recorded = {f.resolve(): planned.get(f.resolve()) or _case_for(f) for f in options.recorded}
    if built_in and recorded and not options.cases:
        cases = []
    suites = plan.suites
    written: list[Case | Suite] = [*cases, *suites]
    places: dict[str, Keys] = {}
    for key, section in (("cases", cases), ("suites", suites)):
        for index, title in enumerate(work.title for work in section):
            if title in places:
                raise error((key, index), f"'{title}' is listed twice; give one another name")
            places[title] = (key, index)
    taken = places.keys() | BUILTIN_CASES.keys()
    added = [
        case if case in cases or case.name not in taken else _renamed(case)
        for case in recorded.values()
    ]
    if options.cases or options.suites:
        suites = [_suite(name, suites) for name in dict.fromkeys(options.suites)]
        cases = [_case(name, cases + added, plan.size) for name in dict.fromkeys(options.cases)]
        added = [case for case in added if case not in cases]
        cases, suites = (
            on_chosen_parrots(plan, cases, options),
            on_chosen_parrots(plan, suites, options),
        )
    cases = cases + on_chosen_parrots(plan, [case for case in added if case not in cases], options)
    titles = [work.title for work in replace(plan, cases=cases, suites=suites).work]
    if twice := {title for title in titles if titles.count(title) > 1}:
        raise UsageError(f"two of the cases and suites are named '{twice.pop()}'")

    notes: list[str] = []

    def runnable(work: T) -> bool:
        where: Keys = places[work.title] if work in written else ()
        try:
            return _check_work(plan, work, options, notes)
        except UsageError as problem:
            key: Keys = _key_of(problem) if isinstance(work, Case) else ()
            raise (error((*where, *key), str(problem)) if where else problem) from None

    cases, suites = list(filter(runnable, cases)), list(filter(runnable, suites))
    cases = [_with_its_load(case) for case in cases]
    notes += filter(None, map(_left_unsent, cases))
    notes += notes_on_parrots(replace(plan, cases=cases, suites=suites), options)
    if not (cases or suites or started_for_checks(plan, options)):
        raise UsageError("; ".join(["nothing to run", *notes]))
    if options.max_tokens:
        cases = [c if c.recorded else _with_budget(c, options.max_tokens) for c in cases]
        if any(case.recorded for case in cases):
            notes.append("--max-tokens does not change recorded requests")
        suites = [replace(suite, max_tokens=options.max_tokens) for suite in suites]
    plan = replace(plan, cases=cases, suites=suites)
    references = {(spec.reference or "").split("@")[0] for spec in plan.servers.values()}
    for name, spec in plan.servers.items():
        idle = not (spec.needs_no_cases or any(can_run(plan, name, work) for work in plan.work))
        if idle and name not in references and not (options.narrows or options.shard):
            raise error(("servers", name), f"no case or suite would run on the server '{name}'")
    return plan, notes


def _case_for(file: Path) -> Case:
    from servegate._traffic.workloads.recorded import case_for

    return case_for(file)


def _renamed(case: Case) -> Case:
    """A file such as chat.jsonl must not take the place of the case `chat`."""
    return replace(case, name=f"{case.name[:54]}.recorded")


def _with_its_load(case: Case) -> Case:
    if not case.recorded:
        return case
    from servegate._traffic.workloads.recorded import with_its_load

    return with_its_load(case)


def _left_unsent(case: Case) -> str | None:
    if not (case.dataset and case.dataset.kind == "jsonl" and case.dataset.path):
        return None
    from servegate._traffic.workloads.datasets import rows_wanted
    from servegate._traffic.workloads.own_prompts import left_unsent

    note = left_unsent(case.dataset.path, rows_wanted(case))
    return note and f"{case.name}: {note}"


def _with_budget(case: Case, tokens: int) -> Case:
    dataset = case.dataset and replace(case.dataset, reply_lengths=False)
    return replace(case, output_tokens=tokens, dataset=dataset)


def _check_work(plan: Plan, work: Case | Suite, options: Options, notes: list[str]) -> bool:
    if isinstance(work, Case):
        validate_case(work)
        _with_its_load(work)
    title, wanted = work.title, needs(work)
    for name in work.servers:
        if name not in plan.servers:
            raise UsageError(f"servers: unknown server '{name}'; {suggest(name, plan.servers)}")
    named = bool(options.cases or options.suites)
    if options.modalities and not named and not wanted <= set(options.modalities):
        notes.append(f"--modalities leaves out {title}")
        return False
    able = [name for name in plan.servers if can_run(plan, name, work)]
    if not able or any(name not in able for name in work.servers):
        if isinstance(work, Case) and work.prefill_decode:
            raise UsageError(
                f"no server can run {title}: it needs a `pair`, or --prefill-url and --decode-url"
            )
        raise UsageError(
            f"{'a server that it names cannot' if able else 'no server can'} run {title}: "
            f"it needs the modalities {','.join(sorted(wanted))}. "
            "Declare them under `modalities`, or with --modalities"
        )
    return True


def _allowed_builtins(plan: Plan) -> list[Case]:
    builtins = (make(plan.size) for make in BUILTIN_CASES.values())
    return [
        case
        for case in builtins
        if case.dataset is None
        and any(
            can_run(plan, name, case) and not model_of(spec).is_exact
            for name, spec in plan.servers.items()
        )
    ]


def _case(name: str, cases: list[Case], size: Size) -> Case:
    by_name = {case.name: case for case in cases}
    if name in by_name:
        return by_name[name]
    if name in BUILTIN_CASES:
        return BUILTIN_CASES[name](size)
    raise UsageError(f"--case: unknown case '{name}'; {suggest(name, {*by_name, *BUILTIN_CASES})}")


def _suite(name: str, suites: list[Suite]) -> Suite:
    sources = (name, str(Path(name).absolute()))
    planned = (suite for suite in suites if suite.title == name or suite.source in sources)
    return next(planned, Suite(source=name))
