"""`servegate cache`: show and prune the engine environments, miniatures and parrots."""

import contextlib
import os
import time
from pathlib import Path

import click

from servegate._cli.console import say
from servegate._models.files import hub_cache
from servegate._system import cache
from servegate._system.files import cache_dir

_DAY = 86400


@click.group("cache", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Show or prune the cached engine environments, miniatures and parrots."""
    if context.invoked_subcommand is None:
        context.invoke(show)


@command.command()
def show() -> None:
    """List what is cached, with its size and last use."""
    folders = cache.entries()
    say(f"{cache_dir()}{'' if folders else ' is empty'}")
    for folder in folders:
        with cache.unless_in_use(folder) as free:
            state = f"last used {_idle_days(folder):.0f} days ago" if free else "in use"
        say(f"{_mib(folder):>9,.0f} MiB  {_name(folder)}  ({state})")
    say(f"Models are in the model hub's own cache, {hub_cache()}.")
    if folders:
        say("Environments share files with uv's cache, which `uv cache clean` empties.")


@command.command()
@click.option(
    "--days",
    type=click.FloatRange(min=0),
    default=30.0,
    show_default=True,
    help="Keep what was used within this many days.",
)
@click.option("--all", "everything", is_flag=True, help="Remove all that is not in use.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
def prune(days: float, everything: bool, dry_run: bool) -> None:
    """Remove old entries and interrupted installs. What a run is using stays."""
    unwanted = [
        folder
        for folder in cache.entries()
        if everything or _idle_days(folder) >= days or not cache.is_finished(folder)
    ]
    for folder in unwanted:
        if dry_run:
            with cache.unless_in_use(folder) as free:
                verb = "would remove" if free else "in use, would keep"
        else:
            verb = "removed" if cache.remove(folder) else "in use, kept"
        say(f"{verb}: {_name(folder)}")
    if not unwanted:
        say("nothing to prune")


def _name(folder: Path) -> str:
    return f"{folder.parent.name}/{folder.name}"


def _idle_days(folder: Path) -> float:
    return max(time.time() - cache.last_used(folder), 0) / _DAY


def _mib(folder: Path) -> float:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            # Another run may be installing or pruning.
            with contextlib.suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total / (1 << 20)
