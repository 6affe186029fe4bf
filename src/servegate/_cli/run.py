"""`servegate run`."""

import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from servegate._cli import options as flags
from servegate._cli.console import conclude, progress, say
from servegate._plan.default import default_plan
from servegate._records.errors import UsageError
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved, resolve_plan
from servegate._run.runner.run import execute


@click.command()
@flags.plan_argument
@flags.server_options
@click.option("--prefill-url", metavar="URL", help="The prefill server of a running pair.")
@click.option("--decode-url", metavar="URL", help="The decode server of that pair.")
@flags.selection_options
@click.option("--shard", metavar="I/N", callback=flags.shard, help="Run this share of the matrix.")
@flags.baseline_option
@flags.salt_option
@flags.search_options
@flags.jobs_option
@flags.no_fork_option
@click.option("--resume", is_flag=True, help="Keep the suite replies that --out already holds.")
@click.option("--check-only", is_flag=True, help="Check the plan and this machine; start nothing.")
@click.option("--any-machine", is_flag=True, help="With --check-only: check the plan alone.")
@flags.result_options
def command(
    plan: Path | None, check_only: bool, any_machine: bool, strict: bool, **given: Any
) -> None:
    """Start the servers, send the cases and give a verdict.

    PLAN is a plan or an inference-perf config, servegate.yaml by default. With neither a plan nor
    a server option, the parrots run on vLLM, which is installed in a cache of its own.
    """
    if any_machine and not check_only:
        raise UsageError("--any-machine goes with --check-only")
    options = flags.to_options(given)
    resolved = resolve_plan(plan, options, thorough=True)
    if any_machine:
        _preflight(resolved, options, machine=False)
        return
    if options.url and not (check_only or plan or default_plan()):
        from servegate._run.resolve.preflight import only_embeds_at_url

        if only_embeds_at_url(resolved, options):
            options = replace(options, modalities=("embedding",))
            resolved = resolve_plan(plan, options, thorough=True)
            resolved.notes.append("the server gives embeddings and no text, so those are judged")
    gate(resolved, options, check_only=check_only, strict=strict)


def gate(resolved: Resolved, options: Options, *, check_only: bool, strict: bool) -> None:
    """Run a plan and exit with its verdict's status, or only check it."""
    if check_only:
        _preflight(resolved, options)
        return
    with progress() as emit:
        run = execute(resolved, options, emit)
    conclude(run, options.out, strict)


def _preflight(resolved: Resolved, options: Options, *, machine: bool = True) -> None:
    from servegate._run.resolve.preflight import check_only

    problems = 0
    for slot, observations in check_only(resolved, options, machine=machine):
        spec = slot.spec
        what = ", ".join(filter(None, (spec.engine, spec.model, spec.url, spec.command)))
        say(f"{slot.scope.label}: {what}")
        for case in slot.cases:
            say(f"  would run {case.name}: {case.planned:,} requests")
        for suite in slot.suites:
            say(f"  would run the suite {suite.title}")
        if slot.checks:
            say(f"  would check {', '.join(check.name for check in slot.checks)}")
        for observation in observations:
            say(f"  {'ok' if observation.ok else 'missing'}: {observation.text}")
            problems += not observation.ok
    for note in resolved.notes:
        say(f"note: {note}")
    if problems:
        say(f"The plan is valid, but this machine cannot run it: {problems} missing.")
        say("--any-machine checks the plan alone.")
        sys.exit(3)
    say("preflight ok" if machine else "plan ok; this machine was not checked")
