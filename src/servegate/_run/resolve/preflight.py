"""What can be learned before a run: what would run, and whether this machine could run it."""

import os
from collections.abc import Iterator
from pathlib import Path

from servegate._engines.table import ENGINES
from servegate._plan.servers import Server
from servegate._records.errors import RunnerError, UsageError
from servegate._records.finding import Scope
from servegate._run.pair.servers import preflight_pair
from servegate._run.resolve.baseline import read_baseline
from servegate._run.resolve.matrix import Slot, matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved
from servegate._run.results.folder import refuse_foreign_files
from servegate._servers.engine_settings import too_new_a_setting
from servegate._servers.gateway import backend_scope
from servegate._servers.preflight import (
    Observation,
    is_installed,
    preflight,
    refuse_unknown_release,
)
from servegate._servers.releases import backend_of


def check_only(
    resolved: Resolved, options: Options, *, machine: bool = True
) -> list[tuple[Slot, list[Observation]]]:
    """Serves nothing, installs nothing and writes no results."""
    slots = matrix(resolved.plan, options)
    read_baseline(options)
    _check_writable(options.out)
    refuse_foreign_files(options.out)
    for slot in slots:
        for scope, spec in _started(slot):
            refuse_unknown_release(spec, scope.release)
    return [(slot, [*_observations(slot, machine=machine)]) for slot in slots]


def _observations(slot: Slot, *, machine: bool) -> Iterator[Observation]:
    yield from _machine(slot) if machine else ()
    yield from _fields_left_out(slot)
    if why := too_new_a_setting(slot.spec, slot.scope.release):
        yield Observation(True, f"it will be n/a, since {why}")
    if slot.subject.deployed:
        yield from _deployment(slot, machine=machine)


def _deployment(slot: Slot, *, machine: bool) -> Iterator[Observation]:
    """Only an engine that is installed is asked. It reads the flags, and exits."""
    from servegate._servers.deployed_flags import refused_flags

    is_asked = machine and is_installed(slot.scope, slot.spec)
    try:
        refused = refused_flags(slot.scope, slot.spec) if is_asked else {}
    except RunnerError as error:
        refused = {}
        yield Observation(False, str(error))
    for flag in slot.subject.deployed:
        why = refused.get(flag.name)
        text = f"it will not start: {why}" if why else flag.fate_in_words
        yield Observation(not why, f"{flag.name}: {text}")
    if not is_asked:
        yield Observation(True, "a run will say whether this release takes those flags")


def only_embeds_at_url(resolved: Resolved, options: Options) -> bool:
    """Whether a URL, of which no option says what it serves, gives embeddings and no text."""
    from servegate._servers.embedding import only_embeds

    if not (options.url and resolved.plan.probes) or options.narrows or options.parrot:
        return False
    # A mistake in the options is refused before anything is sent.
    _check_writable(options.out)
    refuse_foreign_files(options.out)
    return all(map(only_embeds, resolved.plan.servers.values()))


def _machine(slot: Slot) -> list[Observation]:
    look = preflight_pair if slot.spec.pair else preflight
    return [one for scope, spec in _started(slot) for one in look(scope, spec)]


def _started(slot: Slot) -> Iterator[tuple[Scope, Server]]:
    yield slot.scope, slot.spec
    if slot.spec.backend:
        backend = backend_of(slot.spec)
        yield backend_scope(slot.scope, backend), backend


def _check_writable(out: Path) -> None:
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write results to {out}: {nearest} is not a writable folder")


def _fields_left_out(slot: Slot) -> list[Observation]:
    engine = ENGINES.get(slot.spec.engine or "")
    wanted = any(case.ignore_eos and case.api != "transcription" for case in slot.cases)
    if engine and wanted and not engine.dialect.ignore_eos:
        return [Observation(True, f"{engine.name} lacks ignore_eos, so it is left out")]
    return []
