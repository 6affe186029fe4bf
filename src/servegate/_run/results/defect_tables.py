"""Brings the engines' tables of defects up to date with a run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace
from packaging.version import Version

from servegate._compare.accepted import is_gone
from servegate._engines.defects import as_one_setting, release_of, table_in
from servegate._plan.accepted import dump_entries, read_accepted
from servegate._records.accepted import Entry, Failure
from servegate._records.errors import UsageError
from servegate._records.finding import Finding, Verdict
from servegate._records.run import Run, ServerResult
from servegate._system.files import write_atomic

_HEADER = "# The known defects of {}, written by `servegate accept --defects`.\n\n"


@dataclass
class _Table:
    engine: str
    rows: list[Entry]
    # What this run has brought to it.
    releases: dict[str, None] = field(default_factory=dict)
    new: int = 0


def update_tables(folder: Path, run: Run, failures: list[Finding], reason: str) -> Iterator[str]:
    """Add `failures`, note the release on what showed again, and end what did not show."""
    tables: dict[Path, _Table] = {}
    for server in run.servers:
        scopes = {one.scope for one in run.servers if _share_defects(one, server)}
        own = [f for f in run.findings if f.scope.within(None) in scopes]
        new = [f for f in failures if f.scope.within(None) == server.scope]
        # Each of a family's servers shows only some of its defects.
        family = None if run.partial else server.family
        if not (new or family or any(finding.cause in ("defect", "gone") for finding in own)):
            continue
        if (release := release_of(server.version) or release_of(server.release)) is None:
            raise UsageError(f"{server.scope.label} tells no release: name it in the plan")
        path = table_in(folder, server.engine, of_families=bool(server.family))
        if path not in tables:
            tables[path] = _Table(server.engine, _rows_in(path))
        table = tables[path]
        rows = [_brought_up(row, own, release, family) for row in table.rows]
        table.rows = [*rows, *_new_rows(rows, new, server, release, reason)]
        table.releases[release] = None
        table.new += len(new)
    for path, table in tables.items():
        text = _HEADER.format(table.engine) + dump_entries(_joined(table.rows))
        write_atomic(path, text.encode())
        ended = sum(row.until in table.releases for row in table.rows)
        named = ", ".join(table.releases)
        yield f"wrote {path}: {table.new:,} new in {named}, and {ended:,} fixed"


def _share_defects(one: ServerResult, other: ServerResult) -> bool:
    if one.family:
        return (one.engine, one.release, one.family) == (other.engine, other.release, other.family)
    return one is other


def _rows_in(path: Path) -> list[Entry]:
    """One failure a row, so that each can have releases of its own."""
    return [
        replace(entry, failures=[one]) for entry in read_accepted(path) for one in entry.failures
    ]


def _brought_up(row: Entry, findings: list[Finding], release: str, family: str | None) -> Entry:
    (failure,) = row.failures
    if row.until:
        return row
    if any(f.verdict is Verdict.KNOWN and failure.shows_in(f) for f in findings):
        return replace(row, releases=sorted({*row.releases, release}, key=Version))
    later = all(Version(release) > Version(seen) for seen in row.releases)
    gone = any((f.cause, f.code) == ("gone", failure.code) for f in findings)
    gone |= family in failure.code.split(".") and is_gone(failure.code, findings)
    return replace(row, until=release) if row.parrot and later and gone else row


def _new_rows(
    rows: list[Entry], findings: list[Finding], server: ServerResult, release: str, reason: str
) -> Iterator[Entry]:
    found = dict.fromkeys(Failure(code=str(f.code), received=str(f.symptom)) for f in findings)
    for failure in found:
        row = Entry(
            reason=reason,
            releases=[release],
            parrot=server.parrot and not server.sense,
            setting=as_one_setting(server.settings),
            failures=[failure],
        )
        if row not in rows:
            yield row


def _joined(rows: list[Entry]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for row in rows:
        blank = replace(row, failures=[])
        entries.setdefault(repr(blank), blank).failures.extend(row.failures)
    return list(entries.values())
