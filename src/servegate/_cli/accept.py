"""`servegate accept`."""

from pathlib import Path

import click
from msgspec.structs import replace

from servegate._cli.console import say
from servegate._cli.options import PATH
from servegate._compare.accepted import can_accept, entries_for, with_accepted
from servegate._compare.figures import some
from servegate._plan.accepted import append_accepted, read_accepted
from servegate._records.accepted import ACCEPTED_FILE
from servegate._records.errors import UsageError
from servegate._records.finding import Finding, Verdict
from servegate._records.run import Policy, Run
from servegate._system.store import load_run


@click.command()
@click.argument("results", type=PATH)
@click.option("--reason", required=True, metavar="TEXT", help="Why these failures may stay.")
@click.option(
    "--code",
    "codes",
    multiple=True,
    metavar="CODE",
    help="Only the failures whose code is this, or begins with it. Repeatable.",
)
@click.option(
    "--defects",
    type=PATH,
    metavar="DIR",
    help="Write the engine's own table of defects, DIR/ENGINE/defects.yaml, instead.",
)
def command(results: Path, reason: str, codes: tuple[str, ...], defects: Path | None) -> None:
    """Record the failures in RESULTS, so that only new ones fail the gate.

    They go into servegate-accepted.yaml, beside the plan or else in this folder, which `run` and
    `diff` read. Each is excused only with its code and its wrong value, on its server and release.
    Review the file, and commit it.
    """
    if not (reason := " ".join(reason.split())):
        raise UsageError("--reason is empty: say why these failures may stay")
    run = load_run(results)
    failures = _chosen(run, codes, results)
    if defects:
        from servegate._run.results.defect_tables import update_tables

        for line in update_tables(
            defects, run, [f for f in failures if can_accept(run, f)], reason
        ):
            say(line)
        return
    path = _file_of(run)
    # What the file has gained since the run is not written twice.
    now = replace(run, findings=failures, policy=_policy_with(run, path))
    new = [finding for finding in with_accepted(now) if can_accept(run, finding)]
    if new:
        entries = entries_for(run, new, reason)
        append_accepted(path, entries)
        count = sum(len(entry.failures) for entry in entries)
        checks = some(list(dict.fromkeys(finding.check for finding in new)), 6)
        say(f"wrote {path}: {count:,} failure{'s' * (count != 1)}, in {checks}")
    elif any(can_accept(run, finding) for finding in failures):
        say(f"{path} has these failures already")
    elif not failures:
        say(f"{results} has no failure to accept")
    _tell_what_stays(run, failures, wrote=any(can_accept(run, finding) for finding in failures))


def _chosen(run: Run, codes: tuple[str, ...], results: Path) -> list[Finding]:
    failures = [f for f in run.findings if f.verdict is Verdict.FAIL and f.cause is None]
    if any(can_accept(run, finding) and not finding.symptom for finding in failures):
        raise UsageError(
            f"{results} is from servegate {run.servegate}, which did not keep the kind of each "
            "wrong value: run it again"
        )

    def has(code: str, finding: Finding) -> bool:
        return f"{finding.code}.".startswith(f"{code.rstrip('.')}.")

    for code in codes:
        if not any(has(code, finding) for finding in failures):
            found = some(list(dict.fromkeys(f.check for f in failures)), 12) or "none"
            raise UsageError(f"--code: no failure has '{code}'. The checks that failed: {found}")
    return [f for f in failures if not codes or any(has(code, f) for code in codes)]


def _file_of(run: Run) -> Path:
    """Beside the run's plan, unless the results come from a machine with other folders."""
    saved = run.policy.accepted_file
    folder = Path(saved).parent if saved else Path()
    return (folder if folder.is_dir() else Path()) / ACCEPTED_FILE


def _policy_with(run: Run, path: Path) -> Policy:
    """An entry that the run had, and that did not excuse a failure, does not do so now either."""
    policy = run.policy
    entries = read_accepted(path)
    for entry in (*policy.accepted, *policy.spent):
        if entry in entries:
            entries.remove(entry)
    return replace(policy, accepted=entries)


def _tell_what_stays(run: Run, failures: list[Finding], *, wrote: bool) -> None:
    lines = []
    if stay := [finding for finding in failures if not can_accept(run, finding)]:
        names = some(list(dict.fromkeys(finding.check for finding in stay)))
        lines.append(
            f"not accepted: {names}. A change from a baseline takes `servegate baseline accept "
            "--update`, and a server that does not start or is no parrot must be mended"
        )
    if errors := [f for f in run.findings if f.verdict in (Verdict.ERROR, Verdict.STALE)]:
        names = some(list(dict.fromkeys(finding.check for finding in errors)))
        lines.append(f"not accepted, since the run has no verdict on them: {names}")
    if lines and not wrote:
        raise UsageError("; ".join(lines))
    for line in lines:
        say(line, err=True)
