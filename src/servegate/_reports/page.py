"""report.html: one file with no scripts, which loads nothing."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from servegate._records.diff import TIMED
from servegate._records.finding import Scope, Verdict
from servegate._records.run import CaseResult, Item, Run
from servegate._reports import charts, families, figures, sides
from servegate._reports.evidence import gather
from servegate._reports.proof import proof, warnings
from servegate._reports.reasons import heading, reasons
from servegate._system.text import NOT_MEASURED, number, printable

# What the page holds at most. The rest is counted there, and stays in run.json.
_MOST = {"reasons": 60, "flips": 60, "charted": 60, "rows": 1000, "examples": 5}
_FEWEST_CHARTED = 20
_LATENCIES = {"ttft_ms": "First token", "tpot_ms": "Time per token", "e2e_ms": "End to end"}


def render_page(run: Run, folder: Path) -> bytes:
    why = reasons(run)
    shown = why[: _MOST["reasons"]]
    flips = sorted(_flips(run), key=lambda flip: flip[1] != "lost")
    wanted = [one.first.request_id for one in shown if one.first.request_id]
    wanted += [item.request_id for _, _, item in flips[: _MOST["flips"]]]
    verdicts = figures.verdicts(run)
    passing = [case for case in run.cases if verdicts[case.scope] is Verdict.PASS]
    passing = [case for case in passing if not case.name.endswith(TIMED)][: _MOST["charted"]]
    examples = [
        example.after_id
        for group in figures.worst_first(run.changed_replies)[: _MOST["reasons"]]
        for example in group.examples[: _MOST["examples"]]
        if example.after_id
    ]
    bases = {diff.head.server: diff.base.server for diff in run.diffs}
    spans, sent, samples = gather(folder, wanted, examples, {c.scope for c in passing}, bases)
    scopes = [*verdicts, *(server.scope for server in run.servers)]
    moved = [abs(x) for d in run.differences for x in (d.change, d.low, d.high) if x is not None]
    reach = min(max([0.1, *moved]), 1.0)

    template = _templates().get_template("report.html")
    page = template.render(
        run=run,
        families=families,
        figures=figures,
        charts=charts,
        sides=sides,
        samples=[(case, samples[case.scope]) for case in passing if case.scope in samples],
        most=_MOST,
        reasons=why,
        heading=heading(run),
        warnings=warnings(run),
        proof=proof(run),
        # Reversed, so that a scope links to its worst finding.
        anchors={f.scope: n for n, one in [*enumerate(shown)][::-1] for f in one.findings},
        sent=sent,
        flips=flips,
        verdicts=verdicts,
        hosts=list(dict.fromkeys(scope.within(None) for scope in scopes if scope.server)),
        names=list(dict.fromkeys(scope.case for scope in verdicts if scope.server)),
        reach=reach,
        latency=[
            (case, _distributions(case, spans[case.scope]), charts.timeline(spans[case.scope]))
            for case in [case for case in run.cases if case.scope in spans][: _MOST["charted"]]
        ],
    )
    return page.encode()


@cache
def _templates() -> jinja2.Environment:
    """Compiling them takes longer than a small report does, and `diff` writes several."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader("servegate._reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _shown(value: Any) -> Any:
    """Every string on the page may come from outside. Markup is the template's own."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return printable(value)
    return "" if value is None else value


def _flips(run: Run) -> Iterator[tuple[Scope, str, Item]]:
    cases = {case.scope: case for case in run.cases}
    for difference in run.differences:
        case = cases.get(difference.scope)
        flipped = dict.fromkeys(difference.lost, "lost") | dict.fromkeys(
            difference.gained, "gained"
        )
        if case and flipped:
            yield from ((case.scope, flipped[i.id], i) for i in case.items if i.id in flipped)


def _distributions(
    case: CaseResult, spans: list[charts.Span]
) -> list[tuple[str, charts.Chart | None, str]]:
    """Each latency's title, histogram and figures. A few requests have a range, and no shape."""
    drawn = []
    for metric, title in _LATENCIES.items():
        values = [value for s in spans if s.ok and (value := getattr(s, metric)) is not None]
        spread, chart, caption = getattr(case, metric), None, NOT_MEASURED
        if spread and len(values) >= _FEWEST_CHARTED:
            ranks = figures.percentiles(spread, len(values)).items()
            caption = " · ".join(f"{rank} {value}" for rank, value in ranks) + " ms"
            chart = charts.histogram(title, values, caption)
        elif values:
            ends = dict.fromkeys((number(min(values)), number(max(values))))
            caption = f"{' to '.join(ends)} ms, in {len(values)} request{'s' * (len(values) > 1)}"
        drawn.append((title, chart, caption))
    return drawn
