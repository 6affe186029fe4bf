"""The server's /metrics: its families, and its counters of tokens."""

from collections.abc import Iterator, Mapping

from servegate.extend import (
    BUSY,
    Engine,
    NotSupported,
    Probe,
    Said,
    SentCase,
    Unjudged,
    Untestable,
    Verdicts,
    Wrong,
    case_check,
    check,
    counter_names,
    metric_drift,
    spent_in,
)


# What a refusal, a hang-up or an embedding adds to the counters differs between engines.
@case_check(group="basic", area="metrics", applies_to=lambda case: not case.recorded)
def counters(server: Probe, sent: SentCase) -> str:
    """Over each case, the server's token counters grow by exactly the client's totals."""
    engine, spec, counted = server.engine, server.spec, sent.counted
    if not engine.counters:
        raise NotSupported(f"the engine '{engine.name}' has no known token counters")
    if counted.after.status in BUSY:
        raise Unjudged(f"not judged, since {counted.after.problem} for too long")
    if counted.before.metrics is None:
        raise NotSupported(counted.before.problem)
    if sent.outcome.failures or not sent.outcome.sample:
        raise Untestable("some requests failed, and their tokens are unknown")
    if spent_in(sent.outcome) is None:
        raise NotSupported("the replies have no usage to compare with")
    example = sent.outcome.sample[0]
    if problem := counted.after.problem:
        message = f"after the case, {problem}"
        raise Wrong("unreadable", message, example, expected="counters", received=problem)
    rows = [
        (name, counted.grew[role], counted.owed[role])
        for role, name in engine.counters.items()
        if role in counted.owed and role in counted.grew
    ]
    if not rows:
        raise NotSupported("/metrics has no token counters")
    figures = "; ".join(f"{name} grew by {grew:.0f} for our {owed}" for name, grew, owed in rows)
    if all(grew == owed for _, grew, owed in rows):
        return figures
    if spec.replicas > 1:
        raise Untestable(f"/metrics shows one of {spec.replicas} replicas: {figures}")
    for name, grew, owed in rows:
        if grew < owed or (grew > owed and spec.managed and not spec.engines_behind):
            message = f"{name} grew by {grew:.0f}, but the replies' usage adds up to {owed}"
            if not (spec.managed or spec.engines_behind):
                message += ". If the URL leads to several replicas, declare `replicas` in the plan"
                message += ", or name them in `backends`"
            code = "too_few" if grew < owed else "too_many"
            wrong = Wrong(code, message, example, expected=str(owed), received=f"{grew:.0f}")
            if grew > owed and example.choices:
                wrong.message += ". Does usage count only one of a request's choices?"
                wrong.symptom = "too many, with several choices"
            raise wrong
    return f"the server has other traffic too: {figures}"


@check(group="basic", area="metrics")
def metrics(server: Probe) -> Verdicts:
    """/metrics parses, and no family that servegate reads or the plan lists is gone or retyped."""
    now, engine, spec = server.metrics(), server.engine, server.spec
    if now.metrics is not None and (engine.counters or spec.metrics):
        return judge_names(engine, spec.metrics, now.metrics.families)
    if now.metrics is not None and now.metrics.families:
        return f"/metrics parses, with {len(now.metrics.families)} families"
    absent = now.status in (401, 403, 404, 405, 501)
    if not (spec.metrics or now.mangled):
        if not engine.counters:
            also = f", and {now.problem}" if now.problem else ""
            raise NotSupported(f"the engine '{engine.name}' promises no metrics{also}")
        if absent and engine.metrics_flag and (spec.command or not spec.managed):
            only = f"{engine.name} serves it only with {engine.metrics_flag}"
            raise NotSupported(f"{now.problem}: {only}")
        if absent and not spec.managed and spec.engine is None:
            always = f"though {engine.name} always serves it; a gateway may hold it back"
            raise NotSupported(f"{now.problem}, {always}")
    code = "absent" if absent else "unreadable"
    raise Wrong(code, now.problem, expected="HTTP 200 with Prometheus text", received=now.problem)


def judge_names(engine: Engine, listed: list[str], found: Mapping[str, str]) -> Iterator[Said]:
    """`found` has the type of each family, and `listed` the names that the plan adds."""
    expected: dict[str, str | None] = dict.fromkeys(listed)
    for role, sample in counter_names(engine, found).items():
        family = sample.removesuffix("_sum")
        kind = "gauge" if role == "running" else "counter" if family == sample else "histogram"
        # No verdict rests on the first two, and SGLang's hit counter appears with its first hit.
        optional = role in ("media_cache_hits", "preemptions") or "cached_tokens" in sample
        if family in found or not optional:
            expected[family] = kind
    # A histogram's `_sum` or `_count` is as good a way to list it as its family's name.
    for name in listed:
        stem, _, suffix = name.rpartition("_")
        if suffix in ("sum", "count", "bucket") and found.get(stem) in ("histogram", "summary"):
            del expected[name]
    wrong = [
        Wrong(
            f"{'retyped' if name in found else 'gone'}.{name}",
            sentence,
            expected=f"{name} ({kind or 'any type'})",
            received=found.get(name, "no such family"),
        )
        for name, kind in expected.items()
        # The other expected names are left out, so that none is offered as a successor.
        for sentence in metric_drift(
            {name: kind}, {n: k for n, k in found.items() if n == name or n not in expected}
        )
    ]
    yield from wrong
    if not wrong:
        yield f"{len(found)} families, with all {len(expected)} that are relied on or listed"
