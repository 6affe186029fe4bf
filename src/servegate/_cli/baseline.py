"""`servegate baseline accept`."""

from pathlib import Path

import click

from servegate._compare.baseline import flaws, load_baseline, make_baseline
from servegate._compare.figures import some
from servegate._compare.review import loosened, weak_gates
from servegate._compare.schema import BASELINE_CHECKS, Baseline
from servegate._compare.update import sound_parts, updated
from servegate._records.errors import UsageError
from servegate._records.finding import Verdict
from servegate._records.run import Run
from servegate._reports.figures import counted
from servegate._system.files import write_atomic
from servegate._system.store import load_run
from servegate._system.text import for_terminal


@click.group()
def command() -> None:
    """Turn passing runs into a baseline."""


@command.command()
@click.argument(
    "folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    help="The baseline file to write.",
)
@click.option(
    "--update",
    is_flag=True,
    help="Replace only what the runs cover, and keep the rest of the file.",
)
def accept(folders: tuple[Path, ...], output: Path, update: bool) -> None:
    """Write a baseline, a JSON file to review and commit, from the results in each DIR.

    Give three or more runs to gate timing too. A run that failed, ended in an error or was cut
    short is refused, unless all that it failed was the comparison with an older baseline. With
    --update, only the servers that this is true of are left out.
    """
    runs = {str(folder): load_run(folder) for folder in folders}
    replaced = _replaced(output)
    runs, left_out = sound_parts(runs) if update else (runs, [])
    baseline = updated(replaced, runs) if update else _whole(runs)
    lines = [f"loosens {text}" for text in loosened(replaced, baseline)] if replaced else []
    overruled = {
        (f.scope.label, f.check): f
        for run in runs.values()
        for f in run.findings
        if f.check in BASELINE_CHECKS and f.verdict in (Verdict.FAIL, Verdict.ERROR, Verdict.STALE)
    }
    lines += [
        f"overrules {f.verdict} on {where}: {f.message}" for (where, _), f in overruled.items()
    ]
    if replaced and not lines:
        lines.append("it loosens nothing")
    ran = {server.scope for run in runs.values() for server in run.servers}
    lines += [f"warning: left out {text}" for text in left_out]
    if others := [s.scope.label for s in baseline.servers if update and s.scope not in ran]:
        lines.append(f"kept as they were: {some(others)}")
    if replaced and {s.name for s in replaced.servers} - {s.name for s in baseline.servers}:
        lines.append("warning: servers that these runs lack are gone; --update would keep them")
    lines += [f"warning: {text}" for text in weak_gates(baseline, ran if update else None)]
    write_atomic(output, baseline.encode())
    held = counted(len(baseline.servers), "server")
    if cases := sum(len(server.cases) for server in baseline.servers):
        held += f" with {counted(cases, 'case')}"
    done = f"wrote {output}: {held}, from {', '.join(runs)}"
    click.echo(for_terminal("\n".join([done, *lines])))


def _whole(runs: dict[str, Run]) -> Baseline:
    try:
        return make_baseline(runs)
    except UsageError as error:
        scopes = {server.scope for run in runs.values() for server in run.servers}
        if len(scopes) > 1 and any(next(flaws(run), None) for run in runs.values()):
            raise UsageError(f"{error}\n--update accepts the servers that passed") from None
        raise


def _replaced(path: Path) -> Baseline | None:
    if path.name == "run.json":
        raise UsageError(f"{path} is the name of a run's own results; choose another")
    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        return load_baseline(path)
    except UsageError as error:
        raise UsageError(f"{error}. To replace that file, remove it first") from None
