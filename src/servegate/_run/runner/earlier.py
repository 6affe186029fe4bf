"""Finds what the baseline and the run so far say about a server that is about to start."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from servegate._engines.table import ENGINES
from servegate._records.finding import Verdict
from servegate._servers.config import ServerConfig
from servegate._servers.earlier import EarlierStarts

if TYPE_CHECKING:
    from servegate._run.resolve.matrix import Slot
    from servegate._run.runner.lifecycle import OpenRun


def earlier_starts(run: "OpenRun", slot: "Slot") -> EarlierStarts:
    scope = slot.scope
    started = {f.scope for f in run.findings if (f.check, f.verdict) == ("start", Verdict.PASS)}
    served = {(one.model, one.revision) for one in run.servers.values() if one.scope in started}
    old = run.baseline and run.baseline.accepted(str(scope.server), scope.release)
    # No timing and no memory is taken from a fork.
    may_fork = not (slot.work or (old and old.peak_memory_mib))
    earlier = EarlierStarts(
        served=served,
        templates=run.templates,
        may_fork=may_fork,
        records_lines=run.options.coverage,
    )
    if not old:
        return earlier
    flag = ENGINES[old.engine].precision.dtype_flag if old.engine in ENGINES else None
    return replace(
        earlier,
        baseline_dtype=(ServerConfig.parse(old.args).value(flag) or "auto") if old.args else None,
        served=served | {(old.model, old.revision)},
    )
