"""The `servegate` command. Subcommands are imported only when they run, to keep --help quick."""

import contextlib
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any, NoReturn

import click

from servegate._cli.streams import outlive_readers
from servegate._records.errors import ServegateError, Terminated, suggest
from servegate._system.version import __version__

COMMANDS = {
    "run": "Start the servers, send the cases and give a verdict.",
    "diff": "Judge a pull request or an upgrade against its base.",
    "accept": "Record a run's failures with a reason, so that only new ones fail.",
    "explore": "Search for faults with seeded mixed traffic, and shrink them.",
    "checks": "List the checks: what each proves, and what it needs.",
    "up": "Start the plan's servers and hold them for other tools.",
    "bench": "Take one load measurement, with the same strict checks.",
    "baseline": "Turn passing runs into a baseline.",
    "compare": "Judge a saved run against a baseline or another run.",
    "ab": "Compare two servers in interleaved rounds.",
    "history": "Find plateau shifts in saved nightly runs.",
    "bisect": "Find the first release at which the verdict changes.",
    "report": "Render the reports again, or merge shards.",
    "replay": "Send one saved request again, byte for byte.",
    "tiers": "Check, list and run test tiers.",
    "kube": "Run a plan on Kubernetes.",
    "init": "Write a plan and a GitHub workflow to start from.",
    "parrot": "Write the parrot, a model that says any script, to serve it yourself.",
    "miniature": "Write a model's architecture at tiny dimensions, to serve it yourself.",
    "cache": "Show or prune the cached engines, miniatures and parrots.",
    "schema": "Print the JSON Schema of a plan.",
    "completion": "Print the script that completes commands in a shell.",
}


class _Commands(click.Group):
    def __call__(self, *args: Any, **keywords: Any) -> Any:
        outlive_readers()
        return super().__call__(*args, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command '{cmd_name}'; {suggest(cmd_name, COMMANDS)}")
        command: click.Command = importlib.import_module(f"servegate._cli.{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from servegate._system.scratch import own_temporary_folder
        from servegate._system.secrets import remember_environment

        remember_environment()
        if threading.current_thread() is threading.main_thread():
            ctx.with_resource(_ending_in_order())
            # On a read-only machine, only a command that needs a temporary file has to fail.
            with contextlib.suppress(OSError):
                ctx.with_resource(own_temporary_folder())
        try:
            return super().invoke(ctx)
        except ServegateError as error:
            log = getattr(error, "log", "")
            _stop(f"error: {error}" + (f"\n{log}" if log else ""), error.exit_code)
        except KeyboardInterrupt as interrupt:
            _stop("interrupted", 143 if isinstance(interrupt, Terminated) else 130)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            # Python's own status for a crash is 1, which would blame the server.
            if os.environ.get("SERVEGATE_TRACEBACK"):
                raise
            _stop(
                f"error: servegate itself failed: {type(error).__name__}: {error}\n"
                "Set SERVEGATE_TRACEBACK=1 to see where, and please report it.",
                3,
            )


@contextlib.contextmanager
def _ending_in_order() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind as Ctrl-C does. Under `nohup`, SIGHUP stays ignored."""
    earlier = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    signal.signal(signal.SIGTERM, _terminate)
    if earlier[signal.SIGHUP] != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _terminate)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _terminate(number: int, frame: object) -> None:
    # A terminal that closes sends SIGHUP twice, and the second would cut the cleaning short.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise Terminated


def _stop(message: str, status: int) -> NoReturn:
    from servegate._system.text import for_terminal

    click.echo(for_terminal(message), err=True)
    sys.exit(status)


@click.group(
    "servegate",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="servegate %(version)s")
def main() -> None:
    """The merge gate for LLM and VLM serving.

    \b
    Exit status: 0 pass, 1 the server is at fault, 2 bad usage or input,
    3 no verdict (the runner is at fault, or the baseline is stale).
    """
