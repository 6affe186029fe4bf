from collections.abc import Iterator, Mapping

from servegate._apis.drift import metric_drift
from servegate._checks.define import Said, Verdicts, check
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._checks.scrape import counter_names, scrape
from servegate._engines.profile import Engine


@check(group="basic", area="metrics")
def metrics(server: Probe) -> Verdicts:
    """/metrics parses, and no family that servegate reads or the plan lists is gone or retyped."""
    now, engine, spec = scrape(server.site.client), server.engine, server.spec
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
