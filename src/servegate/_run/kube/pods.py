"""One run from the results of its pods. Every figure comes from the records, none from averages."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from servegate._plan.plan import Plan
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.run import CaseResult, Run, StageResult
from servegate._run.kube.cluster import Delivery
from servegate._run.results.merge import joined, joined_replies, remeasured
from servegate._system.store import load_run, read_exchanges

# Pods that start further apart than this, and than this share of the case, sent separate loads.
_APART_S = 1.0
_APART_SHARE = 0.1


def pod_prefix(delivery: Delivery) -> str:
    return f"p{delivery.index + 1}-"


def merge_pods(plan: Plan, deliveries: list[Delivery], pods: int) -> Run:
    """With fewer deliveries than pods, the requests of the lost ones count as unsent."""
    parts = {}
    for delivery in deliveries:
        run, name = load_run(delivery.folder), f"pod {delivery.index + 1} of {pods}"
        named = [replace(found, message=f"{name}: {found.message}") for found in run.findings]
        parts[pod_prefix(delivery)] = replace(run, findings=named)
    whole = joined(parts)
    findings = list(whole.findings)
    skew = _skew(deliveries)
    cases = []
    for scope in dict.fromkeys(case.scope for case in whole.cases):
        merged = _merge_case(plan, deliveries, [c for c in whole.cases if c.scope == scope])
        if doubt := _out_of_step(merged, deliveries, skew):
            findings.append(scope.finding("client", Verdict.INCONCLUSIVE, doubt))
            merged = replace(merged, timing_trusted=False)
        cases.append(merged)
    measured = "was not measured" if skew is None else f"is about {skew * 1000:,.0f} ms"
    notes = [*whole.notes, f"the clock skew between the pods {measured}"]
    return replace(whole, cases=cases, findings=findings, notes=notes)


def _skew(deliveries: list[Delivery]) -> float | None:
    offsets = [offset for d in deliveries if (offset := d.clock_offset) is not None]
    return max(offsets) - min(offsets) if len(offsets) == len(deliveries) > 1 else None


def _timed(delivery: Delivery, scope: Scope) -> Iterator[Exchange]:
    for exchange in read_exchanges(delivery.folder):
        if exchange.phase == "timed" and exchange.scope == scope:
            yield exchange


def _merge_case(plan: Plan, deliveries: list[Delivery], parts: list[CaseResult]) -> CaseResult:
    first = parts[0]
    case = next((case for case in plan.cases if case.name == first.name), None)
    targets = case.targets if case else None

    def records(stage: int | None = None) -> Iterator[Exchange]:
        timed = chain.from_iterable(_timed(delivery, first.scope) for delivery in deliveries)
        return (record for record in timed if stage in (None, record.stage or 0))

    planned = case.planned if case else sum(part.planned for part in parts)
    stages = [
        remeasured(
            StageResult(planned=0, rate=stage.rate, concurrency=stage.concurrency),
            records(number),
            stage.requests,
            targets,
        )
        for number, stage in enumerate(case.load if case else [])
    ]
    merged = replace(
        remeasured(first, records(), planned, targets),
        stages=stages,
        warmup=sum(part.warmup for part in parts),
        timing_trusted=all(part.timing_trusted for part in parts),
        replies=joined_replies([part.replies for part in parts if part.replies]),
    )
    if case:
        return merged
    items = [item for part in parts for item in part.items]
    expected = first.fingerprint.fields.get("items", planned) if first.fingerprint else planned
    whole = bool(items) and len(items) == expected
    return replace(
        merged,
        planned=expected,
        unsent=expected - merged.succeeded - merged.failed,
        items=sorted(items, key=lambda item: item.id),
        accuracy=sum(item.correct for item in items) / len(items) if whole else None,
        unparsed=sum(item.answer is None for item in items),
    )


def _out_of_step(case: CaseResult, deliveries: list[Delivery], skew: float | None) -> str | None:
    allowed = max(_APART_S, _APART_SHARE * (case.duration_s or 0))
    if skew is not None and skew > allowed:
        return f"the pods' clocks are {skew:.1f} s apart, so their requests did not start together"
    starts = [
        min(dues)
        for delivery in deliveries
        if (dues := [exchange.due_at for exchange in _timed(delivery, case.scope)])
    ]
    # At a rate, the pods take turns: each starts one interval after the one before.
    rate = case.stages[0].rate if case.stages else None
    turns = 5 * len(deliveries) / rate if rate else 0.0
    if starts and (apart := max(starts) - min(starts)) > allowed + turns:
        return (
            f"the pods started this case {apart:.1f} s apart, so the server did not see the "
            "planned load; raise kube.start_delay, or run one case at a time"
        )
    return None


def lost_pods(deliveries: list[Delivery], pods: int) -> list[Finding]:
    lost = sorted(set(range(pods)) - {delivery.index for delivery in deliveries})
    message = f"no results from pod {', '.join(str(index + 1) for index in lost)} of {pods}"
    return [Scope().finding("completion", Verdict.ERROR, message)] if lost and deliveries else []
