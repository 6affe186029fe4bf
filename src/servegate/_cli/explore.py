"""`servegate explore`."""

import random
import re
from pathlib import Path
from typing import Any

import click

from servegate._cli import options as flags
from servegate._cli.console import conclude, progress
from servegate._run.explore.search import Terms
from servegate._run.runner.explore import run_explore


@click.command()
@flags.plan_argument
@click.option(
    "--seconds",
    type=flags.Seconds(),
    default=300,
    show_default=True,
    metavar="N",
    help="How long to search, from the first answer. The servers share it.",
)
@click.option(
    "--seed", type=click.IntRange(0, 1 << 62), metavar="S", help="Repeat an earlier run's traffic."
)
@click.option(
    "--shrink-seconds",
    type=click.IntRange(0, 1_000_000),
    default=600,
    show_default=True,
    metavar="N",
    help="The most time for shrinking a failure, restarts included.",
)
@click.option(
    "--without",
    multiple=True,
    metavar="LIST",
    help="Features or engine settings to leave out. `settings` stands for all of those.",
)
@click.option(
    "--allow-harm", is_flag=True, help="Explore a server at a URL, which this may bring down."
)
@flags.server_options
@flags.server_choice
@flags.no_fork_option
@flags.result_options
def command(
    plan: Path | None,
    seconds: float,
    seed: int | None,
    shrink_seconds: int,
    without: tuple[str, ...],
    allow_harm: bool,
    strict: bool,
    **given: Any,
) -> None:
    """Search for faults with seeded mixed traffic, and shrink them.

    Valid requests of every kind overlap, under one choice of engine settings after another. On the
    parrot, which is served where nothing names a model, each has one right answer. A new fault is
    shrunk to the fewest and simplest requests, and left in --out as reproduction.jsonl, with a bug
    report and a plain script.
    """
    options = flags.to_options(given)
    terms = Terms(
        seed=random.getrandbits(31) if seed is None else seed,
        seconds=seconds,
        shrink_seconds=shrink_seconds,
        without=frozenset(re.findall(r"[^,\s]+", ",".join(without))),
    )
    with progress() as emit:
        run = run_explore(plan, options, terms, emit, allow_harm=allow_harm)
    conclude(run, options.out, strict)
