"""`servegate up`."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from servegate._cli import options as flags
from servegate._cli.console import progress, say
from servegate._records.errors import RunnerError, ServerError, UsageError
from servegate._records.finding import Finding, Verdict, exit_code, overall
from servegate._run.resolve.matrix import Slot, servers_to_hold
from servegate._run.resolve.options import DEFAULT_OUT
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.hand_over import not_started, refuse_missing, run_command
from servegate._run.runner.hold import hold
from servegate._servers.breaker import relay_to


class _WithCommand(click.Command):
    """Takes all that follows `--` as a command, where click would take its first word as PLAN."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            at = args.index("--")
            args, ctx.obj = args[:at], args[at + 1 :]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- CMD...]"]


@click.command(cls=_WithCommand)
@flags.plan_argument
@flags.server_options
@flags.server_choice
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default=DEFAULT_OUT,
    show_default=True,
    help="Server logs go under logs/up in this folder.",
)
@click.option(
    "--strict",
    is_flag=True,
    help="Exit with 3 if the server's counters show that CMD sent nothing.",
)
@click.option(
    "--breakable",
    is_flag=True,
    help="Give CMD the server through a relay, with which the checks of a gateway break it.",
)
@click.pass_obj
def command(
    words: list[str] | None, /, plan: Path | None, strict: bool, breakable: bool, **given: Any
) -> None:
    """Start the plan's servers and hold them until interrupted, or run CMD against each.

    Each URL is printed on a line of its own on standard output when its server is ready.
    Everything else goes to standard error. Beside other servers, a parrot starts only if --server
    names it.

    With CMD, each release in turn is started, CMD runs with SERVEGATE_URL, SERVEGATE_MODEL and
    SERVEGATE_RELEASE set, and the release is stopped. The exit status is 1 if CMD ever fails.
    """
    if words is not None:
        refuse_missing(words)
    elif strict or breakable:
        flag = "--strict" if strict else "--breakable"
        raise UsageError(f"{flag} would be ignored without a command after --")
    options = flags.to_options(given)
    resolved = resolve_plan(plan, options, servers_only=True)
    logs = options.out / "logs" / "up"
    try:
        logs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write logs to {logs}: {error.strerror}") from None
    slots, timeout = servers_to_hold(resolved.plan, options), resolved.plan.timeout
    if breakable and not all(slot.spec.managed for slot in slots):
        raise UsageError("--breakable is for a server that servegate starts, not one at a url")
    if words is None:
        _hold_all(slots, logs, timeout)
    else:
        ran = [_run_on(slot, words, logs, timeout, strict, breakable) for slot in slots]
        _conclude(ran, logs, strict)


def _hold_all(slots: list[Slot], logs: Path, timeout: float) -> None:
    with ExitStack() as stack:
        servers = []
        for slot in slots:
            with progress() as emit:
                live = stack.enter_context(hold(slot, logs, timeout, emit))
            servers.append(live)
            halves = [(" (prefill)", live.prefill), (" (decode)", live)] if live.prefill else []
            for role, server in halves or [("", live)]:
                say(f"{slot.scope.label}{role} serves {server.target.model} at:", err=True)
                say(server.target.url)
        say("Ready. Press Ctrl-C to stop.", err=True)
        while not (death := next(filter(None, (live.death() for live in servers)), None)):
            time.sleep(0.25)
        raise death


def _run_on(
    slot: Slot, words: list[str], logs: Path, timeout: float, strict: bool, breakable: bool
) -> Finding:
    with ExitStack() as stack:
        try:
            with progress() as emit:
                live = stack.enter_context(hold(slot, logs, timeout, emit))
        except (ServerError, RunnerError) as error:
            return not_started(slot, error)
        url = stack.enter_context(relay_to(live.target.url)) if breakable else live.target.url
        say(f"{slot.scope.label} serves {live.target.model} at {url}", err=True)
        return run_command(slot, live, url, words, strict=strict)


def _conclude(findings: list[Finding], logs: Path, strict: bool) -> None:
    say("", err=True)
    say(f"The servers' logs are in {logs}", err=True)
    for found in findings:
        # Where the command fails and the server lives, that is no verdict on the server.
        form = "{1}, using {0}" if found.check == "command" else "{0}: {1}"
        say(f"{found.verdict:5}  {form.format(found.scope.label, found.message)}", err=True)
        if found.log:
            say(found.log, err=True)
    if all(found.verdict is Verdict.KNOWN for found in findings):
        raise RunnerError("the command never ran: every release is known not to start")
    sys.exit(exit_code(overall(findings), strict=strict))
