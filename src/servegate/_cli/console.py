"""Progress on standard error, and the table and exit status that end a command."""

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import click

from servegate._records.events import Emit, Event, Found, Note, Progress, Step
from servegate._records.finding import Verdict, exit_code
from servegate._records.run import Run
from servegate._records.withheld import withheld
from servegate._system.files import write_atomic
from servegate._system.text import for_terminal, shorten

# Where the option of that name leaves its value, in click's context.
SHOW_RECORDED = "servegate.show_recorded"
_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.ERROR: "magenta"}
_INTERRUPTED = {"SIGINT": 130, "SIGTERM": 143}
# In a CI log, a long step reports this often: enough to show life, and few lines.
_HEARTBEAT_S = 20.0


def say(text: str, *, err: bool = False) -> None:
    click.echo(for_terminal(text), err=err)


@contextmanager
def progress() -> Iterator[Emit]:
    """A live line on a terminal, and a few plain lines anywhere else."""
    if sys.stderr.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb":
        with _live() as emit:
            yield emit
    else:
        yield _Plain()


def _line(event: Step | Note | Found) -> str:
    if isinstance(event, Step):
        return ": ".join(filter(None, (event.scope.label, event.text)))
    if isinstance(event, Note):
        return f"note: {event.text}"
    found = event.finding
    # A server's last words may hold recorded text. The report at the end knows whether they do.
    text = f"{found.scope.label} has stopped" if found.check == "alive" else found.message
    return f"{found.verdict}: {shorten(text)}"


def _how_far(event: Progress) -> str:
    count = f"{event.done:,} of {event.total:,}" if event.done is not None and event.total else ""
    return " ".join(filter(None, (count, shorten(event.detail, 100))))


class _Plain:
    def __init__(self) -> None:
        self._began = self._last = time.monotonic()
        self._last_of_run = -math.inf

    def __call__(self, event: Event) -> None:
        now = time.monotonic()
        if isinstance(event, Progress):
            if now - (self._last_of_run if event.of_run else self._last) < _HEARTBEAT_S:
                return
            self._last_of_run = now if event.of_run else self._last_of_run
        self._last = now
        minutes, seconds = divmod(int(now - self._began), 60)
        text = f"  {_how_far(event) or 'working'}" if isinstance(event, Progress) else _line(event)
        say(f"[{minutes:02}:{seconds:02}] {text}", err=True)


@contextmanager
def _live() -> Iterator[Emit]:
    from rich import progress as bars
    from rich.console import Console
    from rich.table import Column

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    detail = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=16),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[detail]}", style="dim", markup=False, table_column=detail),
    )
    # Drawing takes CPU from the requests being timed, so it is done seldom.
    with bars.Progress(
        *columns,
        console=console,
        transient=True,
        expand=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    ) as display:
        overall = ""

        def emit(event: Event) -> None:
            nonlocal overall
            if isinstance(event, Progress) and event.of_run:
                overall = f"[{_how_far(event)}] "
            elif isinstance(event, Progress):
                text = for_terminal(_how_far(event))
                for task in display.tasks:
                    display.update(task.id, completed=event.done, total=event.total, detail=text)
            elif isinstance(event, Step):
                for task in display.tasks:
                    console.print(f"  {task.description} ({task.elapsed or 0:.1f} s)", style="dim")
                    display.remove_task(task.id)
                display.add_task(for_terminal(overall + _line(event)), total=None, detail="")
            else:
                console.print(for_terminal(_line(event)))

        yield emit


def _paint(text: str, verdict: Verdict) -> str:
    if os.environ.get("NO_COLOR"):
        return text
    return click.style(text, fg=_COLOURS.get(verdict, "yellow"), bold=verdict is not Verdict.PASS)


def as_asked(run: Run, out: Path | None) -> Run:
    """The run as it may be shown. With --show-recorded it is whole, and so are the reports."""
    from servegate._reports.files import render_for_ci

    context = click.get_current_context(silent=True)
    if not (context and context.meta.get(SHOW_RECORDED)):
        return withheld(run)
    if out is not None:
        for name, data in render_for_ci(run).items():
            write_atomic(out / name, data)
    return run


def show(run: Run, out: Path | None) -> None:
    from servegate._reports.figures import how_to_accept
    from servegate._reports.terminal import render_terminal

    click.echo("\n" + render_terminal(as_asked(run, out), _paint))
    if spent := [f"{phase} {s:,.0f}" for phase, s in run.phases_s.items() if round(s)]:
        say(f"Time:   {run.duration_s:,.0f} s ({', '.join(spent)})")
    elif run.phases_s:
        say(f"Time:   {run.duration_s:.1f} s")
    if out is not None:
        say(f"Report: {out / 'report.html'}")
        if accept := how_to_accept(run, str(out)):
            say(f"Accept: {accept}")
        _append_step_summary(out / "summary.md")
    if run.change and os.environ.get("GITHUB_ACTIONS"):
        from servegate._reports.annotations import annotations

        for line in annotations(run.change):
            click.echo(line)


def conclude(run: Run, out: Path | None, strict: bool) -> NoReturn:
    """Print the outcome and exit with its status."""
    show(run, out)
    if run.interrupted:
        if any(case.items or case.unparsed is not None for case in run.cases):
            say("Add --resume to the same command to keep the suites' replies so far.")
        sys.exit(_INTERRUPTED[run.interrupted])
    sys.exit(exit_code(run.verdict, strict=strict))


def _append_step_summary(summary: Path) -> None:
    if target := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(target).open("ab") as file:
                file.write(summary.read_bytes() + b"\n")
        except OSError as error:
            say(f"note: cannot append to the step summary {target}: {error.strerror}", err=True)
