"""`servegate compare`, and the options that `history` shares with it."""

from pathlib import Path
from typing import NoReturn

import click
import msgspec
from msgspec.structs import replace

from servegate._cli.console import conclude
from servegate._cli.options import PATH, group, show_recorded_option, strict_option
from servegate._compare.baseline import load_baseline
from servegate._plan.plan import Margins
from servegate._records.errors import UsageError, suggest
from servegate._records.finding import Scope, Verdict, overall
from servegate._records.run import Run
from servegate._run.results.folder import Results
from servegate._run.runner.policy import against_baseline
from servegate._system.store import load_run


def _margins(
    ctx: click.Context, param: click.Parameter, value: tuple[str, ...]
) -> dict[str, float]:
    given = {name.strip(): size for name, _, size in (text.partition("=") for text in value)}
    for name in given.keys() - set(Margins.__struct_fields__):
        raise click.BadParameter(f"no margin '{name}'; {suggest(name, Margins.__struct_fields__)}")
    try:
        margins = {name: float(size) for name, size in given.items()}
        msgspec.convert(margins, Margins)
        return margins
    except (ValueError, msgspec.ValidationError):
        raise click.BadParameter("a margin lies between 0 and 1, as in timing=0.1") from None


judging_options = group(
    click.option(
        "--margin",
        "margins",
        multiple=True,
        metavar="NAME=FRACTION",
        callback=_margins,
        help=f"One of {', '.join(Margins.__struct_fields__)}. Repeatable.",
    ),
    click.option("--out", type=PATH, help="Also write results and reports to this folder."),
    strict_option,
    show_recorded_option,
)


def deliver(run: Run, out: Path | None, strict: bool, records: Path | None = None) -> NoReturn:
    if out:
        with Results(out) as results:
            if records and (records / "requests.jsonl").is_file():
                results.adopt(records)
            run = results.finish(run)
    conclude(run, out, strict)


def keep_apart(out: Path | None, inputs: list[Path]) -> None:
    for path in inputs:
        if out and path.resolve() in (out.resolve(), out.resolve() / "run.json"):
            raise UsageError(f"--out {out} would overwrite the run that is being read")


@click.command()
@click.argument("base", type=PATH)
@click.argument("folder", metavar="DIR", type=PATH)
@judging_options
def command(
    base: Path, folder: Path, margins: dict[str, float], out: Path | None, strict: bool
) -> None:
    """Judge the results in DIR against BASE: a baseline file, or other results.

    What the run itself found still counts, so a run that failed cannot pass here. The margins and
    rules are those of the run's plan, unless --margin is given.
    """
    keep_apart(out, [base, folder])
    baseline, run = load_baseline(base), load_run(folder)
    if not run.cases and not run.servers:
        raise UsageError(f"{folder} holds no measurements to compare")
    own = list(run.findings)
    if run.verdict is not overall(run.findings) and run.verdict is not Verdict.PASS:
        own.append(Scope().finding("completion", run.verdict, "the run's own verdict"))
    if run.interrupted:
        text = f"the run was interrupted by {run.interrupted}"
        own.append(Scope().finding("completion", Verdict.ERROR, text))
    judged = against_baseline(replace(run, findings=own), baseline, **margins)
    judged = replace(judged, command="compare", interrupted=None)
    deliver(judged, out, strict, folder if folder.is_dir() else folder.parent)
