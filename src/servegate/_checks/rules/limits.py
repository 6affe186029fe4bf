"""The plan's absolute limits."""

from collections.abc import Iterator

from servegate._checks.define import Said, rule
from servegate._checks.outcomes import Blocked, NotSupported, Stale, Undecided, Unjudged, Wrong
from servegate._compare.figures import LATENCIES, complete, higher_is_worse, titled
from servegate._plan.cases import Limits
from servegate._records.run import CaseResult
from servegate._system.text import number


@rule(area="limits")
def limits(result: CaseResult, allowed: Limits) -> Iterator[Said]:
    """A case meets the plan's absolute limits, which hold for one workload alone."""
    if not complete(result):
        raise Blocked(f"not judged: {result.succeeded} of {result.planned} requests completed")
    current = result.fingerprint.hash if result.fingerprint else None
    if allowed.fingerprint not in (None, current):
        raise Stale(
            f"the limits were set for the workload {allowed.fingerprint}, and this is {current}: "
            f"review them, then set 'fingerprint: \"{current}\"'"
        )
    for metric in (*LATENCIES, "output_tokens_per_s", "accuracy", "duration_s"):
        if (limit := getattr(allowed, metric)) is not None:
            yield limits.finding(result.scope, _judge(result, metric, limit), part=metric)
    if allowed.fingerprint is None and current:
        add = f"add 'fingerprint: \"{current}\"'"
        unbound = NotSupported(f"the limits would outlive a change of workload: {add}")
        unbound.cause = "left_out"
        yield limits.finding(result.scope, unbound, part="fingerprint")


def _judge(result: CaseResult, metric: str, limit: float) -> Said:
    title, unit = titled(metric)
    value = getattr(result, metric)
    if value is None:
        return Unjudged(f"{title} has a limit, and was not measured")
    if metric == "duration_s" and 0 < sum(s.planned for s in result.stages) < result.planned:
        return Unjudged(f"{title} has a limit, and this run resumed an earlier one")
    if metric in LATENCIES:
        title, value = f"median {title}", value.p50
    ceiling = higher_is_worse(metric)
    bound = "most" if ceiling else "least"
    text = f"{title} is {number(value)}{unit}; the {bound} allowed is {limit:g}"
    if value <= limit if ceiling else value >= limit:
        return text
    if metric != "accuracy" and not result.timing_trusted:
        return Undecided(f"{text}, but the client was the bottleneck, or the server was busy")
    return Wrong("beyond", text)
