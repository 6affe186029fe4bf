"""Plateau shifts in saved runs. A night with no measurement is left out, never filled in."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from servegate._compare.changes import counter_changes, setup_changes
from servegate._compare.figures import (
    complete,
    higher_is_worse,
    moved,
    output_length,
    release_order,
    some,
    timings,
    titled,
)
from servegate._compare.judge import margins_of
from servegate._compare.noisy import what_else
from servegate._compare.stats.shifts import FEWEST_POINTS, find_shifts
from servegate._plan.plan import Margins
from servegate._records.finding import BROKEN, WORST_FIRST, Finding, Scope, Verdict
from servegate._records.run import Run, Series, ServerResult, Shift
from servegate._records.withheld import withheld
from servegate._system.text import shorten

# As many broken runs in a row as a shift needs on each side.
_PLATEAU = 3


class _Key(NamedTuple):
    scope: Scope
    metric: str
    # What must be equal for two values to be comparable.
    workload: object


class _Point(NamedTuple):
    label: str
    value: float
    commit: str | None
    server: ServerResult
    counters: dict[str, float]


def read_history(
    runs: Mapping[str, Run], margins: Margins, **given: float
) -> tuple[list[Finding], list[Series]]:
    """Judge the latest series of each metric. Earlier workloads are drawn, and not judged.

    The margins of a server's latest run win over `margins`, and those `given` over both.
    """
    own: dict[Scope, Margins] = {}
    points: dict[_Key, list[_Point]] = defaultdict(list)
    latest: dict[Scope, dict[str, _Key]] = defaultdict(dict)
    for label, run in sorted(runs.items(), key=lambda pair: pair[1].started):
        for key, point in _points(label, run):
            points[key].append(point)
            latest[key.scope][key.metric] = key
            planned = replace(margins, **run.policy.margins)
            own[key.scope] = replace(margins_of(point.server.scope, run, planned), **given)
    series = {key: _series(key, found, own[key.scope]) for key, found in points.items()}
    findings = [
        finding
        for scope, keys in latest.items()
        for finding in _judge(scope, [series[key] for key in keys.values()], own[scope])
    ]
    return [*_failing_lately(runs), *findings], list(series.values())


def _failing_lately(runs: Mapping[str, Run]) -> Iterator[Finding]:
    """A broken run adds no point, so the series alone would go on passing."""
    streaks: dict[str, list[tuple[str, Finding]]] = {}
    for label, run in sorted(runs.items(), key=lambda pair: pair[1].started):
        findings = withheld(run).findings
        for name in {server.name for server in run.servers}:
            broken = [f for f in findings if f.verdict in BROKEN and f.server in (name, None)]
            worst = min(broken, key=lambda f: WORST_FIRST.index(f.verdict), default=None)
            streaks[name] = [*streaks.get(name, []), (label, worst)] if worst else []
    for name, streak in sorted(streaks.items()):
        if streak:
            (since, _), (_, last) = streak[0], streak[-1]
            failed = sum(finding.verdict is Verdict.FAIL for _, finding in streak)
            verdict = Verdict.FAIL if failed >= _PLATEAU else Verdict.ERROR
            text = (
                f"the last {len(streak)} of its runs did not pass, from {since} on "
                f"({last.check}: {shorten(last.message)})"
            )
            yield Scope(name).finding("history", verdict, text, code="broken_runs")


def _points(label: str, run: Run) -> Iterator[tuple[_Key, _Point]]:
    for server in run.servers:
        # The newest release continues the server's line, so an upgrade shows as a shift in it.
        newest = max((s.release for s in run.servers if s.name == server.name), key=release_order)
        line = Scope(server.name if server.release == newest else server.scope.label)
        cases = [case for case in run.cases if case.scope.within(None) == server.scope]
        figures: list[tuple[_Key, float | None, dict[str, float]]] = [
            (_Key(line, "kv_cache_tokens", server.model), server.kv_cache_tokens or None, {})
        ]
        if all(map(complete, cases)):
            work = frozenset(case.fingerprint and case.fingerprint.hash for case in cases)
            figures.append(
                (_Key(line, "peak_memory_mib", work), server.peak_memory_mib or None, {})
            )
        for case in filter(complete, cases):
            scope, mark = line.within(case.name), case.fingerprint and case.fingerprint.hash
            steady = {"accuracy": case.accuracy, "output_length": output_length(case)}
            timed = timings(case) if case.timing_trusted else {}
            figures += [
                (_Key(scope, metric, (mark, metric in timed and run.machine)), value, case.counters)
                for metric, value in {**steady, **timed}.items()
            ]
        for key, value, counters in figures:
            if value is not None:
                yield key, _Point(label, value, run.commit, server, counters)


def _margin(metric: str, margins: Margins) -> float:
    """On the scale that is searched: points for accuracy, and logarithms for the rest."""
    relative = {
        "output_length": margins.output_length,
        "kv_cache_tokens": margins.kv_capacity,
        "peak_memory_mib": margins.memory,
    }
    if metric == "accuracy":
        return margins.accuracy
    return math.log1p(relative.get(metric, margins.timing))


def _scaled(metric: str, value: float) -> float:
    return value if metric == "accuracy" else math.log(value)


def _worsening(metric: str, before: float, after: float) -> float:
    rise = _scaled(metric, after) - _scaled(metric, before)
    return abs(rise) if metric == "output_length" else rise if higher_is_worse(metric) else -rise


def _series(key: _Key, points: list[_Point], margins: Margins) -> Series:
    values = [point.value for point in points]
    scaled = [_scaled(key.metric, value) for value in values]
    edges = [0, *find_shifts(scaled, _margin(key.metric, margins)), len(values)]
    shifts = []
    for start, cut, end in zip(edges, edges[1:], edges[2:], strict=False):
        before, after = median(values[start:cut]), median(values[cut:end])
        last, first = points[cut - 1 : cut + 1]
        text = f"{moved(key.metric, before, after)} between {last.label} and {first.label}"
        if last.commit and first.commit and last.commit != first.commit:
            text += f", commits {last.commit[:12]}..{first.commit[:12]}"
        changes = setup_changes(last.server, first.server, capacity=key.metric != "kv_cache_tokens")
        changes += counter_changes(last.counters, first.counters)
        text += what_else(changes)
        shifts.append(Shift(cut, before, after, _worsening(key.metric, before, after) > 0, text))
    return Series(
        server=key.scope.server or "",
        case=key.scope.case,
        metric=key.metric,
        labels=[point.label for point in points],
        values=values,
        shifts=shifts,
    )


def _judge(scope: Scope, series: list[Series], margins: Margins) -> Iterator[Finding]:
    """A shift for the worse fails for as long as the latest plateau has not made it good."""
    for one in series:
        for shift in one.shifts:
            # Output length has no better side, so only its first plateau is the right one.
            start = one.shifts[0] if one.metric == "output_length" else shift
            left = _worsening(one.metric, start.before, one.shifts[-1].after)
            if shift.worse and left > _margin(one.metric, margins):
                yield scope.finding("history", Verdict.FAIL, shift.message)
            else:
                kind = "since undone" if shift.worse else "an improvement"
                yield scope.finding("history", Verdict.PASS, f"{kind}: {shift.message}")
    if short := [one for one in series if len(one.values) < FEWEST_POINTS]:
        names = some([f"{titled(one.metric)[0]} ({len(one.values)})" for one in short])
        text = (
            f"finding a shift takes {FEWEST_POINTS} comparable runs, and these have fewer: {names}"
        )
        yield scope.finding("history", Verdict.INCONCLUSIVE, text)
    if flat := [one for one in series if one not in short and not one.shifts]:
        names = some([f"{titled(one.metric)[0]} ({len(one.values)} runs)" for one in flat])
        yield scope.finding("history", Verdict.PASS, f"no shift in {names}")
