"""`servegate history`."""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from servegate._cli.compare import deliver, judging_options, keep_apart
from servegate._cli.console import say
from servegate._cli.options import PATH
from servegate._compare.baseline import same_run
from servegate._compare.figures import complete, some
from servegate._compare.history import read_history
from servegate._plan.plan import Margins
from servegate._records.errors import UsageError
from servegate._records.finding import Scope, Verdict
from servegate._records.run import Run
from servegate._run.results.folder import new_run
from servegate._system.store import load_run


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=PATH)
@judging_options
def command(
    folders: tuple[Path, ...], margins: dict[str, float], out: Path | None, strict: bool
) -> None:
    """Find plateau shifts in saved runs. Each DIR holds results, at any depth.

    Exits with 1 if a figure shifted for the worse and has not come back. Finding a shift takes
    ten runs of one workload, with three on each side of it; fewer are inconclusive.
    """
    runs: dict[str, Run] = {}
    notes: list[str] = []
    for path, run in (found for folder in folders for found in _results_in(folder, notes)):
        if run.started and any(same_run(run, other) for other in runs.values()):
            notes.append(f"left out {path}: the same run was given before")
        else:
            keep_apart(out, [path])
            runs[str(path)] = run
            if broken := [case.scope.label for case in run.cases if not complete(case)]:
                notes.append(f"left out of {path}, as incomplete: {some(broken)}")
    findings, series = read_history(runs, Margins(), **margins)
    for note in notes:
        say(f"note: {note}", err=True)
    if not series and not findings:
        raise UsageError("none of these runs completed a case, so there is no history to read")
    # The closing summary gives reasons for trouble only, and here the good news is the answer too.
    for found in findings:
        if found.verdict is Verdict.PASS:
            say(f"{Scope(found.server, None, found.case).label}: {found.message}")
    deliver(new_run("history", findings, series=series, notes=notes), out, strict)


def _results_in(top: Path, notes: list[str]) -> Iterator[tuple[Path, Run]]:
    """The runs in and below a folder. What lies inside a run's own folder is a part of that run."""
    if not top.is_dir():
        yield top, load_run(top)
        return
    seen: set[Path] = set()
    for parent, folders, files in os.walk(top, followlinks=True):
        path = Path(parent)
        seen.add(path.resolve())
        folders[:] = [name for name in sorted(folders) if (path / name).resolve() not in seen]
        if "run.json" not in files:
            continue
        try:
            run = load_run(path)
        except UsageError as error:
            if path == top:
                raise
            # One damaged night, or another tool's file of that name, must not end every later look.
            notes.append(f"left out {path}: {error}")
            continue
        if run.cases or run.servers:
            folders.clear()
            yield path, run
        else:
            notes.append(f"left out {path}: it holds no measurements")
