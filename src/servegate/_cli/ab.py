"""`servegate ab`."""

from pathlib import Path
from typing import Any

import click

from servegate._cli.console import conclude, progress
from servegate._cli.options import (
    connection_options,
    plan_argument,
    result_options,
    selection_options,
    to_options,
)
from servegate._cli.sides import each_side, pairs_option, sided_options, take_sided
from servegate._records.errors import UsageError
from servegate._run.resolve.ab_plan import ab_plan_of
from servegate._run.resolve.reproduce import flag_words, run_command
from servegate._run.runner.ab import run_ab


@click.command()
@plan_argument
@sided_options
@pairs_option
@selection_options
@connection_options
@result_options
def command(plan: Path | None, pairs: int, strict: bool, **flags: Any) -> None:
    """Judge server B against server A, in rounds that take turns on this machine.

    Give an option twice to tell the sides apart, A first; given once, it describes both. A plan
    with exactly two servers, releases or variants needs none. The same value twice measures this
    machine's noise.

    \b
      servegate ab --url http://127.0.0.1:8000 --url http://127.0.0.1:8001
      servegate ab plan.yaml --release 0.27.1 --release 0.32.0
      servegate ab plan.yaml --args '' --args '--no-enable-prefix-caching'
    """
    if flags["suites"] or flags["perception"]:
        raise UsageError("ab times cases alone: use 'servegate run' for --suite and --perception")
    sided = take_sided(flags)
    both = ab_plan_of(plan, each_side(flags, sided), list(sided["args"] * 2))
    given = sided | {"case": flags["cases"], "checks": flags["checks"], "pairs": pairs}
    again = ["servegate", "ab", *run_command(plan, to_options(flags))[2:], *flag_words(given)]
    with progress() as emit:
        run = run_ab(both, pairs, flags["out"], emit, again)
    conclude(run, flags["out"], strict)
