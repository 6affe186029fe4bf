"""The Python door onto the runner. `servegate` exports these names."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from servegate._records.errors import Terminated
from servegate._records.run import Run
from servegate._run.resolve.options import DEFAULT_OUT, Options
from servegate._run.resolve.plans import Resolved, resolve_plan
from servegate._run.runner.run import execute
from servegate._system.secrets import remember_environment


class Plan:
    """A checked plan, as `load_plan` returns it."""

    def __init__(self, resolved: Resolved, options: Options) -> None:
        self._resolved, self._options = resolved, options

    @property
    def servers(self) -> list[str]:
        """The names of its servers."""
        return list(self._resolved.plan.servers)

    @property
    def cases(self) -> list[str]:
        """The names of the cases and suites that will run."""
        return [work.title for work in self._resolved.plan.work]

    def __repr__(self) -> str:
        return f"Plan(servers={self.servers}, cases={self.cases})"


def load_plan(
    path: str | os.PathLike[str] | None = None,
    *,
    builtin: Literal["parrots", "trained"] | None = None,
    url: str | None = None,
    model: str | None = None,
    servers: Iterable[str] = (),
    releases: Iterable[str] = (),
    cases: Iterable[str] = (),
    suites: Iterable[str] = (),
    checks: Iterable[str] = (),
) -> Plan:
    """Read and check a plan, as `servegate run` does with the flags of the same names.

    Unless the plan or `checks` chooses, the group `basic` runs. Nothing is started.
    Raises UsageError, naming the file, line and key.
    """
    remember_environment()
    options = Options(
        builtin=builtin,
        url=url,
        model=model,
        servers=_names(servers),
        releases=_names(releases),
        cases=_names(cases),
        suites=_names(suites),
        checks=_names(checks),
    )
    return Plan(resolve_plan(None if path is None else Path(path), options), options)


def run_plan(
    plan: Plan,
    *,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    baseline: str | os.PathLike[str] | None = None,
) -> Run:
    """Run a plan and write its results to `out`. A broken server is a finding, not an exception."""
    options = replace(
        plan._options, out=Path(out), baseline=None if baseline is None else Path(baseline)
    )
    run = execute(plan._resolved, options)
    if run.interrupted:
        raise Terminated if run.interrupted == "SIGTERM" else KeyboardInterrupt
    return run


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
