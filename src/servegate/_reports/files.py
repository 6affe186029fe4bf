"""The reports of a results folder."""

from pathlib import Path

import msgspec

from servegate._records.run import Run
from servegate._records.withheld import holds_recorded, withheld
from servegate._reports.junit import render_junit
from servegate._reports.page import render_page
from servegate._reports.summary import render_summary

# run.json without recorded text. A folder has it only if the rest must stay private.
PUBLIC_RUN = "public-run.json"


def render_reports(run: Run, folder: Path) -> dict[str, bytes]:
    """Each report by file name. `folder` holds the requests and bodies, if there are any."""
    public = withheld(run)
    files = render_for_ci(public) | {"report.html": render_page(run, folder)}
    return files | (
        {PUBLIC_RUN: msgspec.json.encode(public) + b"\n"} if holds_recorded(run) else {}
    )


def render_for_ci(run: Run) -> dict[str, bytes]:
    """The reports that are made to be published."""
    return {"junit.xml": render_junit(run), "summary.md": render_summary(run)}
