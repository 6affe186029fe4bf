"""Two servers, from rounds that took turns on one machine."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from servegate._compare import steady
from servegate._compare.baseline import accepted_server, pooled_length
from servegate._compare.changes import setup_changes
from servegate._compare.figures import slower_than, some, timings, titled
from servegate._compare.noisy import Evidence, Judged, gather, timing_comparison, what_else
from servegate._compare.stats.ratios import paired_ratio, round_noise
from servegate._plan.plan import Margins
from servegate._records.finding import Verdict
from servegate._records.run import CaseResult, Series, ServerResult

# One case's rounds on A and on B. Rounds at the same index are a pair.
Rounds = tuple[Sequence[CaseResult], Sequence[CaseResult]]


def compare_rounds(
    a: ServerResult, b: ServerResult, cases: list[Rounds], margins: Margins
) -> Judged:
    """Judge B, with A as its baseline."""
    context = what_else(setup_changes(a, b))
    evidence = [found for rounds in cases for found in _case(rounds, margins, context)]
    if a.model == b.model:
        slower = [
            f"{first[0].name}: {', '.join(fell)}"
            for first, second in cases
            if (fell := slower_than(_typical(first), _typical(second), margins.timing))
        ]
        old = accepted_server([a], {})
        evidence += steady.compare_kv(old, b, margins, "; ".join(slower))
        evidence += steady.compare_memory(old, b, margins)
    return gather(evidence)


def round_series(rounds: Sequence[CaseResult]) -> Iterator[Series]:
    """The numbers behind the verdict, for the report."""
    labels = [f"pair {number}" for number in range(1, len(rounds) + 1)]
    for metric, values in _columns(rounds).items():
        server, case = rounds[0].server, rounds[0].name
        yield Series(server=server, case=case, metric=metric, labels=labels, values=values)


def _columns(rounds: Sequence[CaseResult]) -> dict[str, list[float]]:
    """The metrics that every round measured."""
    rows = [timings(one) for one in rounds]
    shared = [metric for row in rows[:1] for metric in row if all(metric in r for r in rows)]
    return {metric: [row[metric] for row in rows] for metric in shared}


def _typical(rounds: Sequence[CaseResult]) -> dict[str, float]:
    return {metric: geometric_mean(values) for metric, values in _columns(rounds).items()}


def _case(rounds: Rounds, margins: Margins, context: str) -> Evidence:
    first, second = rounds
    scope = second[0].scope
    lengths = pooled_length(first), pooled_length(second)
    yield from steady.compare_length(scope, *lengths, margins.output_length)
    if untrusted := sum(not one.timing_trusted for one in (*first, *second)):
        share = f"{untrusted} of {2 * len(first)} rounds"
        text = f"the client was the bottleneck, or the server busy, in {share}"
        yield scope.finding("ab_timing", Verdict.INCONCLUSIVE, text)
        return
    before, after = _columns(first), _columns(second)
    if lacking := [titled(metric)[0] for metric in before if metric not in after]:
        text = f"measured on A, and not in every round on B: {some(lacking)}"
        yield scope.finding("ab_timing", Verdict.INCONCLUSIVE, text)
    for metric, old in before.items():
        if new := after.get(metric):
            ratio, noise = paired_ratio(old, new), f", noise {round_noise(old, new):.1%} a round"
            yield timing_comparison(
                "ab_timing", scope, metric, old, ratio, margins.timing, context, remark=noise
            )
