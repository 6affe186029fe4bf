"""`servegate bisect`."""

from pathlib import Path
from typing import Any

import click

from servegate._cli.console import conclude, progress, say
from servegate._cli.options import (
    baseline_option,
    plan_argument,
    result_options,
    selection_options,
    server_options,
    to_options,
)
from servegate._records.finding import Verdict
from servegate._run.runner.bisect import Question, run_bisect
from servegate._run.runner.trails import names_commits


@click.command()
@plan_argument
@click.option("--good", required=True, metavar="X", help="A release or commit that passes.")
@click.option("--bad", required=True, metavar="X", help="One that fails, older or newer.")
@click.option("--code", metavar="CODE", help="Follow this finding alone, whatever else fails.")
@click.option("--commits", is_flag=True, help="Take ends that look like releases for git tags.")
@server_options
@selection_options
@baseline_option
@result_options
def command(
    plan: Path | None,
    good: str,
    bad: str,
    code: str | None,
    commits: bool,
    strict: bool,
    **flags: Any,
) -> None:
    """Find the first release or commit at which the verdict changes, between a good and a bad one.

    The releases in between come from --release, else the plan, else the package index. Commits are
    built in copies, and judged as `diff` judges them against --good. A step that cannot be judged,
    say because it does not install, is skipped. Exits with 0 once the change is found, and with 3
    if --good does not pass or --bad does not fail.
    """
    options = to_options(flags)
    commits = commits or names_commits(plan, options, good, bad)
    question = Question(good=good, bad=bad, code=code, commits=commits, strict=strict)
    with progress() as emit:
        run = run_bisect(plan, options, question, emit)
    say("\n".join(run.notes))
    if run.verdict is not Verdict.PASS:
        conclude(run, options.out, strict)
    noun = "commit" if commits else "release"
    say(f"\nFound: {run.findings[0].message}\nEach {noun}'s results: {options.out / f'{noun}s'}")
