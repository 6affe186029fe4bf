"""The short table and the reasons that end a command."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator

from servegate._compare.figures import some
from servegate._records.finding import Verdict
from servegate._records.run import CaseResult, Measured, Percentiles, Run
from servegate._reports import families, figures, sides
from servegate._reports.proof import proof, warnings
from servegate._reports.reasons import Reason, heading, reasons
from servegate._system.processes.faults import root_error
from servegate._system.text import NOT_MEASURED, for_terminal, number, shorten

Paint = Callable[[str, Verdict], str]
_IN_FULL, _IN_A_LINE = 4, 40
_LOG_LINES = 12
_FAMILIES_SHOWN, _ROWS_SHOWN = 16, 24


def render_terminal(run: Run, paint: Paint) -> str:
    """`paint` colours a verdict's word. All other text is made safe for a terminal and a CI log."""
    tally = sides.tally(run) if run.diffs else figures.tally(run)
    blocks = [
        _labelled(warnings(run)),
        *_reasons(run, paint),
        _labelled(proof(run)),
        *(_diff(run, paint) if run.diffs else _run(run, paint)),
        [
            f"{paint(run.verdict.upper(), run.verdict)}  "
            + for_terminal(f"{figures.headline(run)} Checks: {tally}.")
        ],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _labelled(lines: Iterable[tuple[str, str]]) -> list[str]:
    return [for_terminal(f"{label + ':':<11} {text}") for label, text in lines]


def _run(run: Run, paint: Paint) -> list[list[str]]:
    return [_cases(run, paint), _stages(run), _differences(run, paint), _families(run, paint)]


def _families(run: Run, paint: Paint) -> list[str]:
    """A long table would push the failures off the screen, so it keeps to their rows."""
    every = families.rows(run)
    rows = every if len(every) <= _FAMILIES_SHOWN else [row for row in every if row.is_red]
    lines = _table(["Family", *families.COLUMNS], [[row.title, *row.cells] for row in rows])
    for verdict in (Verdict.FAIL, Verdict.ERROR):
        lines = [re.sub(rf"(?<=  ){verdict}\b", paint(verdict, verdict), line) for line in lines]
    if left := len(every) - len(rows):
        lines.append(f"{left} families have no new failure. Their table is in report.html.")
    return lines


def _diff(run: Run, paint: Paint) -> Iterator[list[str]]:
    for diff in families.main_diffs(run):
        lines = [("Base", diff.base.title), ("Head", diff.head.title)]
        if differing := [*diff.settings, *diff.dependencies]:
            lines.append(("Differs", some(differing, 8)))
        yield _labelled((label, figures.clip(text, 600)) for label, text in lines)
    verdicts = figures.verdicts(run)
    rows = [
        [title, sides.case_cell(old), sides.case_cell(new), verdicts[new.scope]]
        for title, old, new in sides.case_pairs(run)
    ]
    yield _table(["Case", "Base", "Head", "Verdict"], rows, paint)
    yield _differences(run, paint)
    yield _families(run, paint)
    rows = [[g.scope.label, g.title, f"{g.count:,}", g.verdict] for g in run.changed_replies]
    yield _table(["Replies", "Change", "Count", "Verdict"], rows, paint)
    lists = {"Fixed": sides.fixed, "Gained": sides.gained, "On both": sides.unchanged}
    yield [
        for_terminal(f"{label + ':':<12}{some([*dict.fromkeys(c.title for c in changes)], 12)}")
        for label, find in lists.items()
        if (changes := find(run))
    ]


def _table(header: list[str], rows: list[list[str]], paint: Paint | None = None) -> list[str]:
    """Aligned columns, less the empty ones. With `paint`, the last column holds verdicts."""
    if not rows:
        return []
    cells = [[for_terminal(shorten(cell, 64)) for cell in row] for row in (header, *rows)]
    used = [n for n in range(len(header)) if any(row[n] for row in rows)]
    widths = {n: max(len(row[n]) for row in cells) for n in used}
    for row in cells[1:] if paint else []:
        row[-1] = paint(row[-1], Verdict(row[-1])) if paint else row[-1]
    return ["  ".join(row[n].ljust(widths[n]) for n in used).rstrip() for row in cells]


def _cases(run: Run, paint: Paint) -> list[str]:
    verdicts = figures.verdicts(run)
    blank = [""] * len(figures.CASE_COLUMNS)
    rows = []
    servers = [case.scope.within(None) for case in run.cases]
    # A parrot beside them has checks and no cases.
    servers += [server.scope for server in run.servers if servers and not server.family]
    for server in dict.fromkeys(servers):
        for case in run.cases:
            if case.scope.within(None) == server:
                cells = [cell.replace(NOT_MEASURED, "-") for cell in figures.case_cells(case)]
                rows.append([server.label, case.name, *cells, verdicts[case.scope]])
        # A server that died in a case was never probed, so its start alone earns it no row.
        died = any(
            f.check == "alive" and f.case and f.scope.within(None) == server for f in run.findings
        )
        if server in verdicts and not (died and verdicts[server] is Verdict.PASS):
            rows.append([server.label, "(server checks)", *blank, verdicts[server]])
    if len(rows) > _ROWS_SHOWN:
        rows = [row for row in rows if row[-1] not in (Verdict.PASS, Verdict.KNOWN)][:_ROWS_SHOWN]
    return _table(["Server", "Case", *figures.CASE_COLUMNS, "Verdict"], rows, paint)


def _stages(run: Run) -> list[str]:
    """The fuller figures of a load measurement: each stage, or the whole case under `bench`."""
    rows = []
    for case in run.cases:
        named = [
            (f"{stage.rate:g}/s" if stage.rate else f"{stage.concurrency or 1} at once", stage)
            for stage in case.stages
        ]
        for load, stage in named if len(named) > 1 or run.command == "bench" else []:
            spreads = [
                "" if spread is None else _median_and_tail(spread, stage.succeeded)
                for spread in (
                    stage.ttft_ms,
                    stage.tpot_ms,
                    stage.gap_ms,
                    stage.e2e_ms,
                    *_queueing(stage),
                )
            ]
            rates = [
                "" if rate is None else number(rate)
                for rate in (stage.requests_per_s, stage.goodput_per_s, stage.mean_concurrency)
            ]
            rows.append(
                [case.name, load, f"{stage.succeeded:,} of {stage.planned:,}", *spreads, *rates]
            )
    header = ["Case", "Load", "Succeeded", "TTFT", "TPOT", "Gap", "End to end", "Queued", "Served"]
    lines = _table([*header, "Requests/s", "Goodput/s", "In flight"], rows)
    return (
        lines
        + (["Latencies are p50 / p99, in ms. A p99 takes 100 requests."] if lines else [])
        + [
            for_terminal(f"{case.scope.label}: the {_sweep_result(case)} is {rate:.3g}/s")
            for case in run.cases
            if (rate := case.highest_rate)
        ]
    )


def _median_and_tail(spread: Percentiles, requests: int) -> str:
    return f"{number(spread.p50)} / {figures.percentiles(spread, requests).get('p99', '-')}"


def _queueing(stage: Measured) -> tuple[Percentiles | None, Percentiles | None]:
    """Time spent waiting in the client, beside the server's own, if any request waited."""
    waited = stage.queue_ms and stage.queue_ms.p99 > 0
    return (stage.queue_ms, stage.service_ms) if waited else (None, None)


def _differences(run: Run, paint: Paint) -> list[str]:
    moved = [d for d in run.differences if d.before != d.after or not run.diffs]
    shown = [d for d in moved if len(moved) <= 12 or d.verdict != "pass"]
    rows = [
        [
            difference.scope.label,
            difference.metric,
            figures.measure(difference.metric, difference.before),
            figures.measure(difference.metric, difference.after),
            figures.change(difference),
            difference.verdict,
        ]
        for difference in shown
    ]
    return _table(
        ["Compared", "Metric", *figures.side_names(run), "Change", "Verdict"], rows, paint
    )


def _up_to_root_error(log: str) -> list[str]:
    """The lines that lead up to a log's root error, or else the last ones."""
    lines = log.splitlines()
    root = root_error(lines)[:60]
    ends = (number for number, line in enumerate(lines, start=1) if root and root in line)
    return lines[: next(ends, len(lines))][-_LOG_LINES:]


def _reasons(run: Run, paint: Paint) -> Iterator[list[str]]:
    """The first few in full, and then a line for each."""
    found, commands = reasons(run), set[str]()
    yield [f"{heading(run)}:"] if found and run.diffs else []
    yield from (_reason(one, paint, commands) for one in found[:_IN_FULL])
    yield [
        f"{paint(one.first.verdict, one.first.verdict)}  "
        + for_terminal(shorten(f"{one.title}: {one.first.message}", 240))
        for one in found[_IN_FULL:_IN_A_LINE]
    ]
    if rest := found[_IN_A_LINE:]:
        yield [f"{figures.counted(len(rest), 'more reason')}: see report.html."]


def _reason(reason: Reason, paint: Paint, commands: set[str]) -> list[str]:
    """`commands` are those that have been shown, and are not repeated."""
    finding = reason.first
    lines = [figures.clip(finding.message, 1500)]
    for label, text in figures.evidence_of(finding):
        if label == "Server log":
            tail = [shorten(line, 240) for line in _up_to_root_error(text)]
            lines += ["server log:", *(f"  | {line}" for line in tail)]
        elif label != "Reproduce":
            lines.append(f"{label.lower()}: {shorten(text, 300)}")
    if reason.also_in:
        lines.append(f"also in: {shorten(some(reason.also_in, 4), 300)}")
    elif reason.other_codes:
        lines.append(f"also: {some(reason.other_codes, 3)}")
    if base := reason.base:
        is_other = base.code not in (None, finding.code) and reason.on_base == "fail"
        said = f"{base.verdict}: {shorten(base.message, 160)}"
        lines.append(f"base: {f'fails in another way: {base.code}' if is_other else said}")
    if finding.reproduce and finding.reproduce not in commands:
        commands.add(finding.reproduce)
        lines.append(f"reproduce: {finding.reproduce}")
    body = textwrap.indent(for_terminal("\n".join(lines)), "  ")
    return [
        f"{paint(finding.verdict, finding.verdict)}  {for_terminal(shorten(reason.title))}",
        body,
    ]


def _sweep_result(case: CaseResult) -> str:
    sweep = case.fingerprint.fields.get("sweep") if case.fingerprint else None
    return "saturation rate" if "saturation" in (sweep or {}) else "highest rate within the targets"
