"""summary.md: the verdict and its reasons, sized for a pull request comment."""

from collections.abc import Iterable, Sequence

from servegate._compare.figures import some
from servegate._records.finding import WORST_FIRST, Scope, Verdict
from servegate._records.run import Run
from servegate._reports import families, figures, sides
from servegate._reports.markdown import code, escaped, fenced
from servegate._reports.proof import proof, warnings
from servegate._reports.reasons import Reason, heading, reasons
from servegate._system.text import printable

# GitHub refuses a comment of more than 65,536 characters. These budgets, in bytes, stay under it.
_REASONS, _TABLE, _LIST, _SHORT = 20_000, 10_000, 4_000, 2_500
_DETAILED = 5
_ICONS = {Verdict.PASS: "✅", Verdict.FAIL: "❌"}


def render_summary(run: Run) -> bytes:
    shifts = [
        f"- {escaped(Scope(s.server, None, s.case).label)}, {escaped(s.metric)}: "
        + escaped(shift.message)
        for s in run.series
        for shift in s.shifts
    ]
    tally = sides.tally(run) if run.diffs else figures.tally(run)
    accept = figures.how_to_accept(run, "RESULTS")
    blocks = [
        f"## {_ICONS.get(run.verdict, '⚠️')} servegate: {run.verdict}",
        f"{escaped(figures.headline(run))} Checks: {tally}.",
        _labelled(warnings(run)),
        _why(run),
        accept and f"If these failures may stay, record them: {code(accept)}",
        _labelled(proof(run)),
        _sides(run),
        _better(run),
        _replies(run),
        _families(run),
        _both_cases(run) if run.diffs else _cases(run),
        _differences(run),
        _setup(run),
        _known_bugs(run),
        _not_applicable(run),
        _series(run),
        shifts and "**Change points**\n\n" + _within(_LIST, shifts),
        run.notes and "**Notes**\n\n" + _within(_LIST, [f"- {escaped(n)}" for n in run.notes]),
    ]
    return ("\n\n".join(block for block in blocks if block) + "\n").encode()


def _within(budget: int, entries: Sequence[str]) -> str:
    """As many whole entries as fit, and a word about the rest."""
    for kept, entry in enumerate(entries):
        budget -= len(entry.encode()) + 1
        if budget < 0:
            return "\n".join([*entries[:kept], f"\n…and {len(entries) - kept:,} more in run.json."])
    return "\n".join(entries)


def _labelled(lines: Iterable[tuple[str, str]]) -> str:
    return _within(_LIST, [f"- **{label}:** {escaped(text)}" for label, text in lines])


def _why(run: Run) -> str:
    entries = [_reason(one, number) for number, one in enumerate(reasons(run))]
    budget = _REASONS - 3 * _SHORT * bool(run.diffs)
    return f"**{heading(run)}**\n\n" + _within(budget, entries) if entries else ""


def _sides(run: Run) -> str:
    diffs = families.main_diffs(run)
    rows = [f"| {escaped(d.base.title, 200)} | {escaped(d.head.title, 200)} |" for d in diffs]
    return _within(_SHORT, ["| Base | Head |", "| --- | --- |", *rows]) if rows else ""


def _better(run: Run) -> str:
    lines = [
        f"- Fixed: {escaped(c.title)}: {escaped(c.first.message, 200)}" for c in sides.fixed(run)
    ]
    if gained := [change.title for change in sides.gained(run)]:
        lines.append(f"- Newly supported: {escaped(', '.join(gained))}")
    return "**What got better**\n\n" + _within(_SHORT, lines) if lines else ""


def _replies(run: Run) -> str:
    """Each kind of change, with its first example."""
    entries = []
    for group in figures.worst_first(run.changed_replies):
        first = group.examples[0]
        where = f"{group.count:,} in {group.scope.label}. In {sides.unit(run, group)} {first.line}"
        entry = f"- **{group.verdict}** {escaped(f'{group.title}: {where}, {first.note}')}"
        if first.before is not None and first.after is not None:
            old, new = sides.excerpts(first.before, first.after)
            body = f"  {old}" if first.before == first.after else f"- {old}\n+ {new}"
            entry = "\n".join([entry, *(f"  {line}" for line in fenced(body, "diff"))])
        entries.append(entry)
    return "**Changed replies**\n\n" + _within(_LIST, entries) if entries else ""


def _both_cases(run: Run) -> str:
    verdicts = figures.verdicts(run)
    rows = (
        (verdicts[new.scope], [title, sides.case_cell(old), sides.case_cell(new)])
        for title, old, new in sides.case_pairs(run)
    )
    return _table(["Case", "Base", "Head"], rows, _SHORT)


def _setup(run: Run) -> str:
    changes = (change for diff in run.diffs for change in (*diff.settings, *diff.dependencies))
    both = [f"{change.title}: {change.first.message}" for change in sides.unchanged(run)]
    lists = {"What else differs": list(dict.fromkeys(changes)), "Failing on both sides": both}
    return "\n\n".join(
        _folded(title, _within(_SHORT, [f"- {escaped(line, 200)}" for line in lines]))
        for title, lines in lists.items()
        if lines
    )


def _reason(reason: Reason, number: int) -> str:
    """The first has its evidence open, and the next few have it folded."""
    finding = reason.first
    where = reason.title + (reason.on_base and f", on the base {reason.on_base}")
    entry = f"- **{finding.verdict}** {escaped(where)}: {escaped(finding.message)}"
    entry += f" (also in {escaped(some(reason.also_in, 4))})" * bool(reason.also_in)
    if number >= _DETAILED or not (evidence := figures.evidence_of(finding)):
        return entry
    body = "\n".join(f"{label}: {figures.clip(printable(text), 1200)}" for label, text in evidence)
    opening = f"<details{'' if number else ' open'}><summary>Details</summary>"
    lines = [opening, "", *fenced(body, "text"), "", "</details>", ""]
    return "\n".join([entry, *(f"  {line}".rstrip() for line in lines)])


def _known_bugs(run: Run) -> str:
    lines = [
        f"- {escaped(bug.server)}, {escaped(', '.join(bug.checks))}: {escaped(bug.told, 400)}"
        for bug in figures.known_bugs(run)
    ]
    return _folded("Known engine bugs", _within(_LIST, lines)) if lines else ""


def _not_applicable(run: Run) -> str:
    found = [finding for finding in run.findings if finding.verdict is Verdict.NOT_APPLICABLE]
    lines = dict.fromkeys(f"- {escaped(f.check)}: {escaped(f.message, 200)}" for f in found)
    return _folded("Checks that did not apply", _within(_LIST, list(lines))) if lines else ""


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _table(
    header: Sequence[str], rows: Iterable[tuple[Verdict, Sequence[str]]], budget: int = _TABLE
) -> str:
    """Worst rows first, so that those are the ones that fit. Blank columns are left out."""
    ranked = sorted(rows, key=lambda row: WORST_FIRST.index(row[0]))
    if not ranked:
        return ""
    used = [n for n in range(len(header)) if any(cells[n] for _, cells in ranked)]
    lines = [["Verdict", *(header[n] for n in used)], ["---"] * (len(used) + 1)]
    lines += [[verdict, *(escaped(cells[n], 150) for n in used)] for verdict, cells in ranked]
    table = _within(budget, [f"| {' | '.join(line)} |" for line in lines])
    return table if len(ranked) <= 12 else _folded(f"{len(ranked):,} {header[0].lower()}s", table)


def _cases(run: Run) -> str:
    verdicts = figures.verdicts(run)
    rows = ((verdicts[c.scope], [c.scope.label, *figures.case_cells(c)]) for c in run.cases)
    return _table(["Case", *figures.CASE_COLUMNS], rows)


def _families(run: Run) -> str:
    rows = sorted(families.rows(run), key=lambda row: not row.is_red)
    lines = [["Family", *families.COLUMNS], ["---"] * (len(families.COLUMNS) + 1)]
    lines += [[escaped(row.title), *row.cells] for row in rows]
    table = _within(_TABLE, [f"| {' | '.join(line)} |" for line in lines])
    return _folded(f"{len(rows)} families", table) if len(rows) > 12 else table if rows else ""


def _series(run: Run) -> str:
    """The figures of `history` over the nights. Those with a shift come first."""
    if run.command != "history" or not run.series:
        return ""
    lines = [["Series", "Runs", "First", "Latest", "The last 30"], ["---"] * 5]
    for one in sorted(run.series, key=lambda one: not one.shifts):
        title = escaped(f"{Scope(one.server, None, one.case).label}: {one.metric}", 150)
        ends = [figures.measure(one.metric, one.values[at]) for at in (0, -1)]
        lines.append([title, str(len(one.values)), *ends, _sparkline(one.values[-30:])])
    return _within(_REASONS, [f"| {' | '.join(line)} |" for line in lines])


def _sparkline(values: Sequence[float]) -> str:
    """The full height is a fifth of the largest value at least, so that noise looks flat."""
    low, high = min(values), max(values)
    span = max(high - low, high / 5) or 1
    return "".join("▁▂▃▄▅▆▇█"[round((value - low) / span * 7)] for value in values)


def _differences(run: Run) -> str:
    rows = (
        (
            d.verdict,
            [
                f"{d.scope.label}: {d.metric}",
                figures.measure(d.metric, d.before),
                figures.measure(d.metric, d.after),
                figures.change(d),
                f"{len(d.lost)} lost, {len(d.gained)} gained" if d.lost or d.gained else "",
            ],
        )
        for d in run.differences
    )
    return _table(["Comparison", *figures.side_names(run), "Change", "Items"], rows)
