"""Runs someone else's command against each server in turn, for `up -- CMD`."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from servegate._checks.scrape import LAG_S, Scrape, scrape, scrape_until
from servegate._compare.known import if_declared
from servegate._records.errors import RunnerError, ServerError, UsageError
from servegate._records.finding import Finding, Verdict
from servegate._run.resolve.matrix import Slot
from servegate._run.runner.lifecycle import failure
from servegate._servers.live import LiveServer
from servegate._system.processes.process import run_on_terminal
from servegate._traffic.client.client import Client


def refuse_missing(command: Sequence[str]) -> None:
    """Before any server starts, since a start can take minutes."""
    if not command:
        raise UsageError("no command follows --; is a shell variable unset?")
    if not shutil.which(command[0]):
        why = "is not executable" if Path(command[0]).is_file() else "was not found"
        hint = ". For a line of shell, write: -- sh -c 'LINE'" if " " in command[0] else ""
        raise UsageError(f"the command '{command[0]}' {why}{hint}")


def not_started(slot: Slot, error: ServerError | RunnerError) -> Finding:
    return if_declared(failure(slot.scope, "start", error), slot.known_failures)


def run_command(
    slot: Slot, live: LiveServer, url: str, command: Sequence[str], *, strict: bool
) -> Finding:
    """The command is given `url`. `strict` asks the server's counters whether it was used."""
    client = Client(live.target)
    before = scrape(client) if strict else None
    status = run_on_terminal(command, os.environ | _variables(slot, live, url))
    # A death explains the command's failure, and may be the machine's fault.
    if death := live.death(wait=1.0 if status else 0.0):
        return failure(slot.scope, "alive", death)
    name = shlex.quote(command[0])
    if status:
        end = f"exited with {status}" if status > 0 else f"was killed by signal {-status}"
        return slot.scope.finding("command", Verdict.FAIL, f"{name} {end}")
    if before and _unused(client, before):
        text = f"{name} passed, but sent the server no prompt: it must send to $SERVEGATE_URL"
        return slot.scope.finding("command", Verdict.ERROR, text)
    return slot.scope.finding("command", Verdict.PASS, f"{name} passed")


def _variables(slot: Slot, live: LiveServer, url: str) -> dict[str, str]:
    variables = {
        "SERVEGATE_URL": url,
        "SERVEGATE_MODEL": live.target.model,
        "SERVEGATE_RELEASE": slot.scope.release or "",
        "SERVEGATE_SERVER": slot.scope.server or "",
    }
    return variables | ({"SERVEGATE_PREFILL_URL": live.prefill.target.url} if live.prefill else {})


def _unused(client: Client, before: Scrape) -> bool:
    """False where the server has no counters to tell by."""

    def grown(after: Scrape) -> bool:
        return any(amount > 0 for amount in after.growth(before).values())

    if "output_tokens" not in before.figures:
        return False
    after = scrape_until(client, grown, LAG_S)
    return after.metrics is not None and not grown(after)
