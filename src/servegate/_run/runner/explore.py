"""`explore`: a search with mixed traffic on each slot in turn."""

import dataclasses
import itertools
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from servegate._engines.settings import EngineSetting
from servegate._engines.table import ENGINES
from servegate._models.model import model_of
from servegate._plan.default import default_plan
from servegate._records.errors import RunnerError, ServerError, UsageError, suggest
from servegate._records.events import Emit, Note
from servegate._records.finding import BROKEN
from servegate._records.run import Run
from servegate._run.explore import files
from servegate._run.explore.failure import Failure
from servegate._run.explore.features import FEATURES
from servegate._run.explore.judge import AREA, CHECK
from servegate._run.explore.pairwise import Row
from servegate._run.explore.rig import Rig
from servegate._run.explore.search import Search, Terms
from servegate._run.explore.session import NoParrot
from servegate._run.resolve.matrix import Slot, matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.parrots import beside_others
from servegate._run.resolve.plans import Resolved, resolve_plan
from servegate._run.resolve.reproduce import flag_words
from servegate._run.runner.earlier import earlier_starts
from servegate._run.runner.hold import hold
from servegate._run.runner.lifecycle import OpenRun, failure, run_and_record
from servegate._run.runner.owed import Owed
from servegate._run.runner.slot import started
from servegate._servers.engine_settings import are_exclusive, is_free, settings_of, with_settings
from servegate._servers.live import LiveServer

ALL_SETTINGS = "settings"


class _NotStarted(Exception):
    """The first start failed, and that is a finding already."""


def run_explore(
    path: Path | None, options: Options, terms: Terms, emit: Emit, *, allow_harm: bool = False
) -> Run:
    """Explore the plan's servers, which share `terms.seconds` equally, and write `options.out`."""
    chooses_model = options.url or options.command or options.model or options.modalities
    if not (path or default_plan() or chooses_model):
        options = replace(options, parrot=True)
    options = replace(options, salt=terms.seed)
    resolved = resolve_plan(path, options, servers_only=True)
    slots, notes = _slots(resolved, options, allow_harm=allow_harm)
    _refuse_unknown_names(terms.without)
    share = dataclasses.replace(terms, seconds=terms.seconds / len(slots))
    again = {"seed": terms.seed, "seconds": f"{terms.seconds:g}", "allow_harm": allow_harm}
    again |= {"without": sorted(terms.without), "server": options.servers}
    argv = ["servegate", "explore", *resolved.argv[2:], *flag_words(again)]
    argv += flag_words({"release": options.releases})

    def work(run: OpenRun) -> None:
        run.emit(Note(f"the seed is {terms.seed}"))
        if folder := files.set_aside(options.out):
            run.emit(Note(f"the files of an earlier failure were moved to {folder}"))
        failures = 0
        for slot in slots:
            if not run.results.trouble:
                failures += _explore(run, slot, share, shlex.join(argv), failures)

    left_out = [work.title for work in resolved.plan.work] if path or default_plan() else []
    whole = Resolved(resolved.plan, resolved.notes + notes, [], left_out)
    owed = [Owed(slot.scope, CHECK, area=AREA) for slot in slots]
    return run_and_record("explore", whole, options, slots, work, emit, owed)


def _slots(
    resolved: Resolved, options: Options, *, allow_harm: bool
) -> tuple[list[Slot], list[str]]:
    """The slots to explore, parrots first, and a note on all that is left out."""
    slots, notes, unfit = [], [], []
    elsewhere = (options.names_a_server or options.model) and not options.servers
    passed_over = beside_others(resolved.plan.servers) if elsewhere else []
    for slot in matrix(replace(resolved.plan, cases=[], suites=[]), options, idle=True):
        spec, label = slot.spec, slot.scope.label
        if str(slot.scope.server).partition("+")[0] in passed_over:
            unfit.append(f"{label} is left out, since the options name another server")
        elif spec.pair or "text" not in spec.modalities:
            why = "is a prefill/decode pair" if spec.pair else "takes no text"
            unfit.append(f"{label} is left out, since it {why}")
        elif not (spec.managed or spec.allow_harm or allow_harm):
            unfit.append(
                f"{label} is left out, since servegate does not start it, and exploring can bring "
                "a server down. If it is yours to break, add --allow-harm"
            )
        else:
            if spec.require or spec.reference:
                notes.append(f"{label}: `require` and `reference` are judged by `run`, not here")
            slots.append(dataclasses.replace(slot, spec=replace(spec, require=[], reference=None)))
    if not slots:
        raise UsageError(f"nothing to explore: {'; '.join(unfit)}")
    return sorted(slots, key=lambda slot: not model_of(slot.spec).is_exact), notes + unfit


def _refuse_unknown_names(without: frozenset[str]) -> None:
    settings = (one.name for engine in ENGINES.values() for one in engine.settings)
    names = {*FEATURES, *settings, ALL_SETTINGS}
    for name in sorted(without - names):
        raise UsageError(f"--without: unknown feature or setting '{name}'; {suggest(name, names)}")


def _explore(run: OpenRun, slot: Slot, terms: Terms, command: str, earlier: int) -> int:
    """Gives the number of failures that left files, of which the run has `earlier` ones."""
    scope = slot.scope
    kept: dict[Path, Failure] = {}
    earlier_logs, starts = set(run.results.logs.iterdir()), itertools.count()

    @contextmanager
    def serve(settings: Row, plain: bool) -> Iterator[LiveServer]:
        """The first start is the plan's own, and is judged as in any run."""
        if next(starts):
            varied = dataclasses.replace(slot, spec=with_settings(slot.spec, settings))
            earlier = replace(earlier_starts(run, varied), may_fork=not plain)
            with hold(varied, run.results.logs, run.timeout, run.emit, earlier=earlier) as live:
                yield live
            return
        with started(run, slot) as server:
            if server is None or server.live.unready:
                raise _NotStarted
            yield server.live

    def keep(failures: list[Failure]) -> None:
        now = {files.folder_of(run.options.out, n): one for n, one in enumerate(failures, earlier)}
        kept.update(now)
        for folder, one in now.items():
            files.write_files(folder, one, slot.spec, terms.seed)

    rig = Rig(scope, serve, slot.settings, run.results.recorder(scope), terms.seed)
    findings, search = [], None
    try:
        rig.start(())
        crossed = _crossed(run, slot, terms)
        search = Search(rig, terms, crossed, slot.known_failures, keep, run.emit)
        search.run()
    except _NotStarted:
        pass
    except NoParrot as problem:
        findings.append(problem.finding)
    except (ServerError, RunnerError) as error:
        findings.append(failure(scope, CHECK, error))
    finally:
        findings += search.findings() if search else ()
        run.findings += [
            replace(f, reproduce=command) if f.verdict in BROKEN else f for f in findings
        ]
        for folder, one in kept.items():
            replay = shlex.join(["servegate", "run", str(folder / files.PLAN)])
            run.findings.append(replace(one.finding(), reproduce=replay))
            run.emit(Note(f"{scope.label}: {one.code} is reported in {folder / files.REPORT}"))
        if search:
            run.emit(Note(f"{scope.label}: covered {search.summary()}"))
        rig.stop()
        logs = sorted(set(run.results.logs.iterdir()) - earlier_logs)
        run.servers[scope] = replace(run.servers[scope], logs=[f"logs/{p.name}" for p in logs])
    return len(kept)


def _crossed(run: OpenRun, slot: Slot, terms: Terms) -> list[EngineSetting]:
    """The engine's settings, less those that are not wanted or that the plan has decided."""

    def fits(one: EngineSetting) -> bool:
        is_apart = one.signature or one.modality or not one.crossed
        clashes = any(are_exclusive(one, other) for other in slot.subject.switched_on)
        return not (is_apart or clashes or (one.needs_parrot and not slot.spec.parrot))

    wanted = [
        one
        for name, one in settings_of(slot.spec).items()
        if fits(one) and not {name, ALL_SETTINGS} & terms.without and name not in slot.settings
    ]
    if fixed := [one.name for one in wanted if not is_free(slot.spec, one)]:
        names = ", ".join(fixed)
        run.emit(Note(f"{slot.scope.label}: not crossed, since the plan sets their flags: {names}"))
    return [one for one in wanted if one.name not in fixed]
