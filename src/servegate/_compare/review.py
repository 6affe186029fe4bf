"""What the person who accepts a baseline should know: its weak gates, and what it loosens."""

from collections.abc import Collection, Iterator

from servegate._apis.drift import metric_drift
from servegate._compare.accepted_replies import loosened_replies
from servegate._compare.changes import same_workload, workload_changes
from servegate._compare.figures import moved, slower_than, some
from servegate._compare.noisy import blindness
from servegate._compare.schema import AcceptedCase, AcceptedServer, Baseline
from servegate._compare.snapshots import loosened_snapshots, noisy_snapshots
from servegate._records.finding import Scope

# Timings differ a little between any two sets of runs.
_WORTH_A_LINE = 0.02
_LOST = ("right", "wrong")


def weak_gates(baseline: Baseline, only: Collection[Scope] | None = None) -> Iterator[str]:
    for server in (s for s in baseline.servers if only is None or s.scope in only):
        for name, case in server.cases.items():
            if blind := blindness(case):
                yield f"{server.scope.within(name).label}: {blind}"
        for text in noisy_snapshots(server.snapshots, server.precision):
            yield f"{server.scope.label}: {text}"
        if advisory := [name for name, case in server.cases.items() if not case.gated]:
            yield (
                f"{server.scope.label}: timing will be advisory for {some(advisory)}. To gate it, "
                "accept three or more runs from one machine class, with the client keeping up"
            )


def loosened(old: Baseline, new: Baseline) -> Iterator[str]:
    """Every way in which `new` lets through what `old` would have stopped."""
    for name in sorted({s.name for s in old.servers} - {s.name for s in new.servers}):
        yield f"{name}: no longer covered"
    for server in new.servers:
        if before := old.accepted(server.name, server.release):
            yield from (f"{server.scope.label}: {text}" for text in _server(before, server))
            for name, case in before.cases.items():
                label = server.scope.within(name).label
                yield from (f"{label}: {text}" for text in _case(case, server.cases.get(name)))


def _server(old: AcceptedServer, new: AcceptedServer) -> Iterator[str]:
    for metric, what, sign in (("kv_cache_tokens", "KV", -1), ("peak_memory_mib", "memory", 1)):
        before, after = getattr(old, metric), getattr(new, metric)
        if before and not after:
            yield f"the {what} gate is gone"
        elif before and sign * (after - before) > before * _WORTH_A_LINE:
            yield moved(metric, before, after)
    if drift := metric_drift(old.metrics or {}, new.metrics or {}):
        yield some(drift, 5)
    if lost := sorted(set(old.passed) - set(new.passed)):
        yield f"no longer held to pass: {some(lost)}"
    if twins := sorted(
        name for name, same in old.twins.items() if same > bool(new.twins.get(name))
    ):
        yield f"no longer held to its plain twin: {some(twins)}"
    yield from loosened_snapshots(old, new)
    if changed := [n for n, way in sorted(old.behaviours.items()) if new.behaviours.get(n) != way]:
        yield f"no longer held to its earlier behaviour: {some(changed)}"


def _case(old: AcceptedCase, new: AcceptedCase | None) -> Iterator[str]:
    if new is None:
        yield "no longer covered"
        return
    if not same_workload(old.fingerprint, new.fingerprint):
        yield f"another workload ({workload_changes(old.fingerprint, new.fingerprint)})"
    else:
        yield from loosened_replies(old.replies, new.replies)
    if lost := [name for name, was in old.items.items() if (was, new.items.get(name)) == _LOST]:
        yield f"{moved('accuracy', old.accuracy or 0, new.accuracy or 0)}; lost: {some(lost)}"
    if unchecked := sorted(set(old.passed) - set(new.passed)):
        yield f"no longer held to pass: {some(unchecked)}"
    yield from slower_than(old.typical, new.typical, _WORTH_A_LINE)
    if old.gated and not new.gated:
        yield "timing was gated, and is now advisory"
    if noisier := [m for m, v in new.gated.items() if _span(v) > 2 * _span(old.gated.get(m, v))]:
        yield f"the runs scatter over twice as widely in {some(noisier)}"
    if (was := old.prompt_length) and not new.prompt_length:
        yield "the gate on prompt tokens is gone"
    elif was and (now := new.prompt_length) and abs(now.mean - was.mean) > was.slack:
        yield f"prompt tokens {was.mean:g} -> {now.mean:g} a request"
    before, after = old.output_length, new.output_length
    if before and not after:
        yield "the output length gate is gone"
    elif before and after and abs(after.mean / before.mean - 1) > _WORTH_A_LINE:
        yield moved("output_length", before.mean, after.mean)


def _span(values: list[float]) -> float:
    return max(max(values) / min(values) - 1, _WORTH_A_LINE)
