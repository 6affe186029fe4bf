"""`servegate diff`."""

import contextlib
from pathlib import Path
from typing import Any

import click

from servegate._cli import options as shared
from servegate._cli.console import conclude, progress
from servegate._cli.sides import each_side, pairs_option, sided_options, take_sided
from servegate._records.errors import UsageError
from servegate._run.resolve.diff_plan import diff_plan_of
from servegate._run.resolve.reproduce import flag_words, run_command
from servegate._run.resolve.sides import split_flags
from servegate._run.runner.diff import DiffOptions, run_diff


@click.command()
@shared.plan_argument
@click.option("--base-ref", metavar="REF", help="Judge the working tree against this git commit.")
@sided_options
@shared.parrot_options
@shared.tree_option
@click.option("--torch-cpu", is_flag=True, help="Install PyTorch's much smaller CPU build.")
@click.option(
    "--start-timeout", type=shared.Seconds(), help="Time allowed to start. [default: 600]"
)
@click.option("--tokenizer", metavar="FILE", help="A tokenizer.json, for exact prompt lengths.")
@shared.selection_options
@click.option(
    "--no-timing", is_flag=True, help="Time nothing, so that one server at a time will do."
)
@pairs_option
@click.option("--fresh-base", is_flag=True, help="Run the base again, though it is in the cache.")
@shared.salt_option
@shared.search_options
@shared.jobs_option
@shared.no_fork_option
@shared.connection_options
@shared.result_options
def command(
    plan: Path | None,
    base_ref: str | None,
    no_timing: bool,
    pairs: int,
    fresh_base: bool,
    strict: bool,
    **flags: Any,
) -> None:
    """Judge a head against a base: fail on what got worse, and list what got better.

    Both get every check, the plan's cases and suites on the same prompts, and then timed rounds in
    turn. Name the base with --base-ref, or give an option twice, the base first. A plan with two
    releases needs neither.

    \b
      servegate diff --base-ref origin/main --no-timing
      servegate diff --release 0.35.0 --release 0.36.0 --recorded traffic.jsonl
      servegate diff --url http://127.0.0.1:8000 --url http://127.0.0.1:4000
    """
    sided, flags = take_sided(flags), flags | {"in_diff": True}
    if base_ref is None:
        if fresh_base:
            raise UsageError("--fresh-base would be ignored: only --base-ref caches the base")
        sides = each_side(flags, sided)
    else:
        if twice := [name for name, values in sided.items() if values[1:] and name != "server"]:
            raise UsageError(f"--base-ref names the base already, so give --{twice[0]} once")
        sides = each_side(flags | {"servers": sided["server"]}, sided | {"server": ()})
    given = sided | {"base_ref": base_ref, "case": flags["cases"], "suite": flags["suites"]}
    again = ["servegate", "diff", *run_command(plan, shared.to_options(flags))[2:]]
    how = DiffOptions(
        pairs=0 if no_timing else pairs, fresh_base=fresh_base, argv=again + flag_words(given)
    )
    with contextlib.ExitStack() as stack:
        if base_ref is None:
            both = diff_plan_of(plan, sides, list(sided["args"] * 2))
        else:
            from servegate._run.resolve.commits import against_commit

            args = split_flags("".join(sided["args"]))
            both = stack.enter_context(against_commit(plan, sides[0], base_ref, args))
        run = run_diff(both, how, stack.enter_context(progress()))
    conclude(run, flags["out"], strict)
