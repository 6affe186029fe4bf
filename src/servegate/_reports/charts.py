"""Charts as SVG paths. Each has a bounded number of marks, however many requests it shows."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from servegate._records.run import Difference, Series
from servegate._reports.figures import measure
from servegate._system.text import number

# The page stretches this box, and draws the labels itself so that they keep their size.
WIDTH, HEIGHT = 1000, 200
_BINS, _ROWS, _COLUMNS = 32, 60, 120


class Span(NamedTuple):
    """One timed request: when it was due, in seconds, and its latencies."""

    due_at: float
    ok: bool
    ttft_ms: float | None
    tpot_ms: float | None
    e2e_ms: float | None


@dataclass(frozen=True)
class Chart:
    """`paths` and `legend` are keyed by CSS class. Labels are spread evenly, `y` from the top."""

    title: str
    paths: dict[str, str]
    x: Sequence[str]
    y: Sequence[str] = ()
    caption: str = ""
    legend: dict[str, str] = field(default_factory=dict)


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    if high <= low:
        return lambda value: (start + end) / 2
    return lambda value: round(start + (value - low) / (high - low) * (end - start), 1)


def _box(left: float, right: float, top: float, bottom: float) -> str:
    return f"M{left:.4g} {top:.4g}H{max(right, left + 2):.4g}V{bottom:.4g}H{left:.4g}Z"


def histogram(title: str, values: list[float], caption: str) -> Chart | None:
    if not values:
        return None
    values.sort()
    low, high = values[0], values[-1]
    # A long tail would otherwise squeeze the bulk into one bar.
    logarithmic = low > 0 and high / low > 20

    def at(share: float) -> float:
        return low * (high / low) ** share if logarithmic else low + (high - low) * share

    bins = min(max(2 * math.isqrt(len(values)), 12), _BINS)
    ends = [0, *(bisect_right(values, at(n / bins)) for n in range(1, bins)), len(values)]
    counts = [end - start for start, end in pairwise(ends)]
    step, tallest = WIDTH / bins, max(counts)
    bars = (
        _box(n * step + 3, (n + 1) * step - 3, min(1 - count / tallest, 0.98) * HEIGHT, HEIGHT)
        for n, count in enumerate(counts)
        if count
    )
    labels = [number(at(share), " ms") for share in ((0, 0.5, 1) if high > low else (0,))]
    return Chart(
        f"{title} (log scale)" if logarithmic else title,
        {"solid": "".join(bars)},
        labels,
        (),
        caption,
    )


def timeline(spans: list[Span]) -> Chart | None:
    """A bar for each request while they can be told apart, else latency against time."""
    if not spans:
        return None
    spans.sort(key=lambda span: span.due_at)
    origin = spans[0].due_at
    length = max(span.due_at + (span.e2e_ms or 0) / 1000 for span in spans) - origin
    if length <= 0:
        return None
    x = _scale(origin, origin + length, 0, WIDTH - 2)
    labels = [number(length * share, " s") for share in (0, 0.25, 0.5, 0.75, 1)]
    return (_waterfall if len(spans) <= _ROWS else _envelope)(spans, x, labels)


def _waterfall(spans: list[Span], x: Callable[[float], float], labels: list[str]) -> Chart:
    paths = dict.fromkeys(("soft", "solid", "bad"), "")
    step = HEIGHT / max(len(spans), 6)
    for row, span in enumerate(spans):
        end = span.due_at + (span.e2e_ms or 0) / 1000
        first = span.due_at + span.ttft_ms / 1000 if span.ok and span.ttft_ms else end
        top, bottom = row * step, (row + 0.75) * step
        paths["soft" if span.ok else "bad"] += _box(x(span.due_at), x(first), top, bottom)
        if first < end:
            paths["solid"] += _box(x(first), x(end), top, bottom)
    legend = {"soft": "waiting", "solid": "receiving tokens", "bad": "failed"}
    return Chart("Requests over time", paths, labels, legend=legend)


def _envelope(spans: list[Span], x: Callable[[float], float], labels: list[str]) -> Chart:
    step = WIDTH / _COLUMNS
    latencies: dict[int, list[float]] = {}
    failed = set()
    for span in spans:
        column = int(x(span.due_at) / step)
        if not span.ok:
            failed.add(column)
        elif span.e2e_ms is not None:
            latencies.setdefault(column, []).append(span.e2e_ms)
    highest = max(map(max, latencies.values()), default=0.0)
    y = _scale(0, highest, HEIGHT, 0)

    def bars(pick: Callable[[list[float]], float]) -> str:
        tops = ((n, min(y(pick(values)), HEIGHT - 2)) for n, values in latencies.items())
        return "".join(_box(n * step, (n + 0.8) * step, top, HEIGHT) for n, top in tops)

    marks = "".join(_box(n * step, (n + 0.8) * step, 0, 14) for n in sorted(failed))
    return Chart(
        "End-to-end latency over time",
        {"soft": bars(max), "solid": bars(median), "bad": marks},
        labels,
        [number(highest, " ms"), "0"] if latencies else (),
        legend={"solid": "median", "soft": "slowest", "bad": "a request failed"},
    )


def trend(series: Series) -> Chart | None:
    """The values of a series, its plateaus and the points at which they change."""
    values = series.values
    if not values or not all(map(math.isfinite, values)):
        return None
    # Noise must not fill the chart and look like change.
    pad = max((max(values) - min(values)) * 0.15, abs(median(values)) * 0.05)
    low, high = min(values) - pad, max(values) + pad
    low = max(low, 0) if min(values) >= 0 else low
    x, y = _scale(-0.5, len(values) - 0.5, 0, WIDTH), _scale(low, high, HEIGHT, 0)
    points = [f"{x(n)} {y(value)}" for n, value in enumerate(values)]
    edges = sorted({0, len(values), *(s.index for s in series.shifts if 0 < s.index < len(values))})
    plateaus = (
        f"M{x(start - 0.5)} {y(median(values[start:end]))}H{x(end - 0.5)}"
        for start, end in pairwise(edges)
    )
    paths = {
        "level": "".join(plateaus),
        "line": "M" + "L".join(points),
        "dots": "".join(f"M{point}h0" for point in points),
        "worse": "".join(f"M{x(s.index - 0.5)} 0V{HEIGHT}" for s in series.shifts if s.worse),
        "better": "".join(f"M{x(s.index - 0.5)} 0V{HEIGHT}" for s in series.shifts if not s.worse),
    }
    title = " / ".join(filter(None, (series.server, series.case, series.metric)))
    bounds = [measure(series.metric, bound) for bound in (high, low)]
    legend = {"level": "median", "worse": "changed for the worse", "better": "for the better"}
    return Chart(title, paths, series.labels[:1] + series.labels[1:][-1:], bounds, legend=legend)


def interval(difference: Difference, reach: float) -> dict[str, str]:
    """A change and its interval on an axis from `-reach` to `reach`."""
    if difference.change is None:
        return {}
    scale = _scale(-reach, reach, 40, WIDTH - 40)
    low, middle, high = (
        scale(max(-reach, min(reach, difference.change if value is None else value)))
        for value in (difference.low, difference.change, difference.high)
    )
    return {
        "level": f"M{WIDTH // 2} 0V{HEIGHT}",
        "line": f"M{low} {HEIGHT // 2}H{high}",
        "dots": f"M{middle} {HEIGHT // 2}h0",
    }
