"""`servegate report`."""

from pathlib import Path

import click

from servegate._cli.console import as_asked, conclude, progress, say
from servegate._cli.options import PATH, show_recorded_option, strict_option
from servegate._records.errors import UsageError
from servegate._system.files import write_atomic
from servegate._system.store import load_run


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=PATH)
@click.option("--out", type=PATH, help="Write to this folder. Shards need it. [default: DIR]")
@click.option("--regrade", metavar="NAME|FILE", help="Grade this suite's saved replies again.")
@strict_option
@show_recorded_option
def command(folders: tuple[Path, ...], out: Path | None, regrade: str | None, strict: bool) -> None:
    """Render the reports of a results folder again, or merge the folders of shards.

    No server is needed. Merging and regrading exit with the status of the new verdict; rendering
    alone exits with 0.
    """
    from servegate._reports.files import render_reports
    from servegate._run.results.folder import Results
    from servegate._run.results.merge import merge_shards

    saved = [(path if path.is_dir() else path.parent, load_run(path)) for path in folders]
    folder, run = saved[0]
    merging = len(saved) > 1 or bool(out and run.shard)
    if merging and out is None:
        raise UsageError("merging shards needs --out, the folder for the whole run")
    if merging and regrade:
        raise UsageError("merge the shards first, then regrade the merged folder")
    prefixes = {folder: ""}
    if merging:
        run, prefixes = merge_shards(saved)
    elif regrade:
        from servegate._run.results.regrade import regraded

        with progress() as emit:
            run = regraded(run, folder, regrade, emit)

    if out or regrade:
        folder = out or folder
        with Results(folder) as results:
            for source, prefix in prefixes.items():
                if (source / "requests.jsonl").exists():
                    results.adopt(source, prefix)
            run = results.finish(run)
    else:
        for name, data in render_reports(run, folder).items():
            write_atomic(folder / name, data)
    if merging or regrade:
        conclude(run, folder, strict)
    say(f"Verdict: {as_asked(run, folder).verdict}\nReport: {folder / 'report.html'}")
