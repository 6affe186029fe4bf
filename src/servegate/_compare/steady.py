"""Comparisons that depend little on the machine's mood: capacity, memory, length and names."""

from collections.abc import Iterator

from servegate._apis.drift import metric_drift
from servegate._compare.changes import setup_changes
from servegate._compare.figures import moved, some
from servegate._compare.noisy import difference, what_else
from servegate._compare.schema import AcceptedServer, Against, Length
from servegate._compare.stats.ratios import welch_p
from servegate._engines.table import ENGINES
from servegate._plan.plan import Margins
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.run import Difference, ServerResult
from servegate._system.text import number

Outcome = Iterator[Finding | Difference]
# The allocator alone moves a small process by this much.
_MEMORY_SLACK_MIB = 16
# Lengths stay outside Holm's family, so they answer to a level of their own.
_LENGTH_LEVEL = 0.002


def compare_kv(old: AcceptedServer, new: ServerResult, margins: Margins, slower: str) -> Outcome:
    """`slower` names the timings that fell, of which a smaller cache is the likely cause."""
    before, after = old.kv_cache_tokens, new.kv_cache_tokens
    if before and after is None:
        text = f"KV capacity was {number(before)} tokens, and this run could not read it"
        yield new.scope.finding("baseline_kv_capacity", Verdict.ERROR, text)
    elif before and after is not None:
        fell = after < before * (1 - margins.kv_capacity)
        why = f"; it is the likely cause of the slowdown in {slower}" if slower else ""
        why += what_else(setup_changes(old, new, capacity=False))
        yield from _against(
            new.scope, "baseline_kv_capacity", "kv_cache_tokens", before, after, fell, why
        )


def compare_memory(old: AcceptedServer, new: ServerResult, margins: Margins) -> Outcome:
    before, after = old.peak_memory_mib, new.peak_memory_mib
    if before and after is None:
        text = f"peak memory was {number(before)} MiB; this run could not see the server's"
        yield new.scope.finding("baseline_memory", Verdict.NOT_APPLICABLE, text)
    elif before and after is not None:
        grew = after > before + max(before * margins.memory, _MEMORY_SLACK_MIB)
        yield from _against(new.scope, "baseline_memory", "peak_memory_mib", before, after, grew)


def compare_length(scope: Scope, old: Length | None, new: Length | None, margin: float) -> Outcome:
    """Either direction is a change: shorter replies also make every timing look better."""
    if old and not new:
        text = f"output length was {number(old.mean)} tokens a request, and now there is no count"
        yield scope.finding("baseline_length", Verdict.ERROR, text)
    elif old and new:
        verdict, text = Verdict.PASS, moved("output_length", old.mean, new.mean)
        # Engines differ by one token over whether the end of a reply counts.
        if abs(new.mean - old.mean) > max(old.mean * margin, 1):
            verdict = Verdict.FAIL
            samples = [(side.mean, side.deviation, side.requests) for side in (old, new)]
            if min(old.requests, new.requests) < 2 or welch_p(*samples) > _LENGTH_LEVEL:
                verdict, text = Verdict.INCONCLUSIVE, f"too few requests to say: {text}"
        yield scope.finding("baseline_length", verdict, text)
        yield difference(scope, "output_length", verdict, old.mean, new.mean)


def compare_names(old: AcceptedServer, new: ServerResult, against: Against) -> Outcome:
    if not old.metrics:
        return
    late = ENGINES[new.engine].late_metrics if new.engine in ENGINES else ()
    owed = {name: kind for name, kind in old.metrics.items() if name not in late}
    if new.metrics is None:
        verdict = Verdict.ERROR
        text = f"{against} has {len(old.metrics)} metric families, and this run read no metrics"
    elif drift := metric_drift(owed, new.metrics):
        verdict, text = Verdict.FAIL, some(drift, 10)
    else:
        verdict, text = Verdict.PASS, f"all {len(owed)} accepted metric families are there"
    yield new.scope.finding("baseline_metrics", verdict, text)


def compare_twins(
    old: AcceptedServer, new: ServerResult, against: Against, *, partial: bool
) -> Outcome:
    equal = sorted(name for name, same in old.twins.items() if same)
    if not equal:
        return
    if changed := [name for name in equal if new.twins.get(name) is False]:
        verdict, text = Verdict.FAIL, f"no longer answered like its plain twin: {some(changed)}"
    elif untried := [name for name in equal if name not in new.twins]:
        verdict = Verdict.NOT_APPLICABLE if partial else Verdict.ERROR
        text = f"equal to its plain twin in {against}, and not compared now: {some(untried)}"
    else:
        verdict, text = Verdict.PASS, f"{len(equal)} odd media are still answered like their twins"
    yield new.scope.finding("baseline_twins", verdict, text)


# The way of a server that turns something down. Any other way is then a gain.
REFUSED = "refused"
# That of one which gives HTTP 5xx, where no answer is owed. It is worse than any other.
BROKEN_WAY = "a server error"


def _is_worse(old: str, new: str) -> bool:
    return old not in (new, BROKEN_WAY) and (old != REFUSED or new == BROKEN_WAY)


def compare_behaviours(old: AcceptedServer, new: ServerResult) -> Outcome:
    """Each way is acceptable, but clients have come to rely on the one that they get."""
    shared = sorted(old.behaviours.keys() & new.behaviours.keys())
    changed = [name for name in shared if _is_worse(old.behaviours[name], new.behaviours[name])]
    for name in changed:
        text = f"{name} changed: {old.behaviours[name]} -> {new.behaviours[name]}"
        yield new.scope.finding(
            "baseline_behaviour", Verdict.FAIL, text, code=name, received=new.behaviours[name]
        )
    if shared and not changed:
        text = f"{len(shared)} behaviours on which engines differ are unchanged"
        yield new.scope.finding("baseline_behaviour", Verdict.PASS, text)


def _against(
    scope: Scope, check: str, metric: str, before: float, after: float, failed: bool, why: str = ""
) -> Outcome:
    verdict = Verdict.FAIL if failed else Verdict.PASS
    yield scope.finding(check, verdict, moved(metric, before, after) + (why if failed else ""))
    yield difference(scope, metric, verdict, before, after)
