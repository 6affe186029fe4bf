"""Finds what the baseline and the run so far say about a server that is about to start."""

from typing import TYPE_CHECKING

from servegate._records.finding import Scope, Verdict
from servegate._servers.precedent import Precedent
from servegate._servers.settings import given_flags

if TYPE_CHECKING:
    from servegate._run.runner.lifecycle import OpenRun


def precedent_of(run: "OpenRun", scope: Scope) -> Precedent:
    started = {f.scope for f in run.findings if (f.check, f.verdict) == ("start", Verdict.PASS)}
    served = {(one.model, one.revision) for one in run.servers.values() if one.scope in started}
    old = run.baseline and run.baseline.accepted(str(scope.server), scope.release)
    if not old:
        return Precedent(served=served)
    return Precedent(
        engines_precision=bool(old.args) and "--dtype" not in given_flags(old.args, {}),
        served=served | {(old.model, old.revision)},
    )
