"""A run against a baseline."""

from collections.abc import Collection
from urllib.parse import urlsplit

from msgspec.structs import replace

from servegate._compare.changes import (
    counter_changes,
    same_workload,
    setup_changes,
    workload_changes,
)
from servegate._compare.comparisons import compare_case, compare_server
from servegate._compare.figures import complete, slower_than, some, timings, titled
from servegate._compare.gaps import coarsest
from servegate._compare.noisy import (
    Evidence,
    Judged,
    difference,
    gather,
    timing_comparison,
    what_else,
)
from servegate._compare.passed import compare_checks
from servegate._compare.replies import compare_replies
from servegate._compare.schema import ACCEPT, AcceptedCase, AcceptedServer, Against, Baseline
from servegate._compare.stats.ratios import predicted_ratio
from servegate._plan.plan import Margins
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._records.run import CaseResult, Machine, Run, ServerResult

_DROP = (
    "if it has left the plan for good, accept a run of the whole plan without --update, which "
    "drops every server that the run lacks"
)
# A few stored runs can agree by luck, and a sweep's steps are coarse.
_LEAST_NOISE = 0.01
_LEAST_SWEEP_NOISE = 0.05
# An advisory timing speaks up only for a slowdown that a busy machine seldom explains.
_GROSS_RATIO = 1.5
_GROSS_MS = 50


def compare_run(baseline: Baseline, run: Run, margins: Margins, *, partial: bool) -> Judged:
    """Judge every server and case of either side. `partial`: options left out some cases."""
    servers = {server.scope: server for server in run.servers if not server.reference_only}
    for case in run.cases:
        unlisted = ServerResult(name=case.server, release=case.release, engine="openai")
        servers.setdefault(unlisted.scope, unlisted)
    evidence = [
        found
        for new in servers.values()
        for found in _server(baseline, run, new, margins_of(new.scope, run, margins), partial)
    ]
    used = [baseline.accepted(new.name, new.release) for new in servers.values()]
    for old in baseline.servers:
        if old not in used:
            # Dropping an old release from the table loses no cover while another one runs.
            replaced = any(new.name == old.name for new in servers.values())
            elsewhere = old.name in run.policy.servers
            # One with no cases is a parrot, which only options keep from running.
            narrowed = run.partial or run.shard not in (None, "1/1") or not old.cases
            elsewhere = elsewhere and narrowed
            evidence.append(_not_run(old.scope, run, excused=partial or replaced or elsewhere))
    return gather(evidence)


def margins_of(server: Scope, run: Run, margins: Margins) -> Margins:
    """`margins`, but for those that the run's plan sets for this server."""
    rules = run.policy.rules
    return replace(margins, **next((one.margins for one in rules if one.scope == server), {}))


def _server(
    baseline: Baseline, run: Run, new: ServerResult, margins: Margins, partial: bool
) -> Evidence:
    old = baseline.accepted(new.name, new.release)
    cases = [case for case in run.cases if case.scope.within(None) == new.scope]
    if old is None and not cases:
        text = "the baseline has not heard of this server, so its checks are not compared"
        yield new.scope.finding("baseline", Verdict.NOT_APPLICABLE, text)
        return
    if old is None:
        names = some(sorted({server.name for server in baseline.servers}))
        text = f"the baseline has no server '{new.name}', only {names}; {ACCEPT}"
        yield new.scope.finding("baseline", Verdict.STALE, text)
        return
    comparable, slower = [], []
    for case in cases:
        accepted = old.cases.get(case.name)
        if accepted and accepted.replies and case.fingerprint == accepted.fingerprint:
            # Also when few requests were answered, since that may be the change.
            precision = coarsest(old.precision, new.precision)
            yield from compare_replies(accepted.replies, case, precision=precision)[0]
        if obstacle := _obstacle(accepted, case, run):
            yield obstacle
        elif accepted:
            comparable.append(case)
            against = f"release {old.release}" if old.release else "the baseline"
            yield case.scope.finding("baseline", Verdict.PASS, f"the same workload as {against}")
            yield from _case(old, new, accepted, case, run.machine, margins)
            if fell := slower_than(accepted.typical, timings(case), margins.timing):
                slower.append(f"{case.name}: {', '.join(fell)}")
    for name in sorted(old.cases.keys() - {case.name for case in cases}):
        yield _not_run(new.scope.within(name), run, excused=partial)

    # Another model has its own capacity and answers, and its cases are stale already.
    if (old.model, old.revision) != (new.model, new.revision) and not comparable:
        return
    narrowed = partial or run.policy.fewer_checks
    rest = [
        *compare_server(
            old,
            new,
            margins,
            Against.BASELINE,
            same_work=len(comparable) == len(cases),
            same_machine=_same_machine(old, new, run),
            narrowed=narrowed,
            slower="; ".join(slower),
        ),
        *compare_checks(old, new.scope, run, narrowed=narrowed),
    ]
    # A server that broke has been blamed once; what it then could not report adds nothing.
    broke = _broke(new.scope, run, ["start"])
    yield from (found for found in rest if not (broke and found.verdict is Verdict.ERROR))


def _same_machine(old: AcceptedServer, new: ServerResult, run: Run) -> bool:
    """Whether the server ran on the baseline's class of machine. A remote one may be on any."""
    local = urlsplit(new.url or "").hostname in ("127.0.0.1", "localhost", "::1")
    return local and {case.machine for case in old.cases.values()} == {run.machine}


def _broke(scope: Scope, run: Run, checks: Collection[str] = ()) -> bool:
    """Whether the server failed, or the plan knows it to fail one of `checks`."""
    return any(
        finding.scope.within(None) == scope.within(None)
        and (
            finding.verdict in BROKEN
            or (finding.verdict is Verdict.KNOWN and finding.check in checks)
        )
        for finding in run.findings
    )


def _not_run(scope: Scope, run: Run, *, excused: bool) -> Finding:
    text = "in the baseline, and not in this run"
    if excused or run.interrupted:
        return scope.finding("baseline", Verdict.NOT_APPLICABLE, text)
    return scope.finding("baseline", Verdict.STALE, f"{text}; {ACCEPT if scope.case else _DROP}")


def _obstacle(old: AcceptedCase | None, new: CaseResult, run: Run) -> Finding | None:
    """Why a case cannot be compared."""
    verdict = Verdict.STALE
    if old and new.fingerprint and not same_workload(old.fingerprint, new.fingerprint):
        changes = workload_changes(old.fingerprint, new.fingerprint)
        text = f"the baseline describes another workload ({changes}); {ACCEPT}"
    elif not complete(new):
        verdict = (
            Verdict.NOT_APPLICABLE if _broke(new.scope, run, ["completion"]) else Verdict.ERROR
        )
        text = f"not compared: {new.succeeded} of {new.planned} requests completed"
    elif old is None:
        text = f"the baseline has no case '{new.name}' on this server; {ACCEPT}"
    elif new.fingerprint is None:
        verdict, text = Verdict.ERROR, "not compared: the run has no fingerprint for this case"
    elif odd := sorted(old.items.keys() ^ {item.id for item in new.items}):
        text = f"these items are on one side only: {some(odd)}; {ACCEPT}"
    else:
        return None
    return new.scope.finding("baseline", verdict, text)


def _case(
    old_server: AcceptedServer,
    new_server: ServerResult,
    old: AcceptedCase,
    new: CaseResult,
    machine: Machine | None,
    margins: Margins,
) -> Evidence:
    setup = setup_changes(old_server, new_server)
    yield from compare_case(old, new, margins, Against.BASELINE, what_else(setup))

    context = what_else(counter_changes(old.counters, new.counters) + setup)
    if (old_server.kv_cache_tokens or 0) * (1 - margins.kv_capacity) > (
        new_server.kv_cache_tokens or float("inf")
    ):
        context += "; the smaller KV capacity is the likely cause"
    now = timings(new)
    gated = old.gated
    if machine is None or machine != old.machine:
        why = f"the baseline is from {_machine(old.machine)}, and this is {_machine(machine)}"
        yield from _advisory(old, new, why, margins.timing, context, may_warn=False)
    elif not gated:
        why = "one stored run cannot show the noise (accept three or more to gate it)"
        why = why if old.timings else "the baseline holds no trusted timings"
        yield from _advisory(old, new, why, margins.timing, context, may_warn=new.timing_trusted)
    elif not new.timing_trusted:
        text = "the client was the bottleneck, or the server busy, so these timings say little"
        yield new.scope.finding("baseline_timing", Verdict.INCONCLUSIVE, text)
    else:
        if lacking := [titled(metric)[0] for metric in gated if metric not in now]:
            text = f"in the baseline, and not measured now: {some(lacking)}"
            yield new.scope.finding("baseline_timing", Verdict.INCONCLUSIVE, text)
        for metric, value in now.items():
            if stored := gated.get(metric):
                noise = _LEAST_SWEEP_NOISE if metric == "highest_rate" else _LEAST_NOISE
                ratio = predicted_ratio(stored, value, noise)
                yield timing_comparison(
                    "baseline_timing", new.scope, metric, stored, ratio, margins.timing, context
                )


def _advisory(
    old: AcceptedCase, new: CaseResult, why: str, margin: float, context: str, *, may_warn: bool
) -> Evidence:
    now = timings(new)
    pairs = {metric: (was, now[metric]) for metric, was in old.typical.items() if metric in now}
    gross = may_warn and any(
        metric.endswith("_ms") and after > max(before * _GROSS_RATIO, before + _GROSS_MS)
        for metric, (before, after) in pairs.items()
    )
    text = f"timing is advisory, since {why}"
    if fell := slower_than(old.typical, now, margin):
        text += f"; it looks {'much ' * gross}slower: {', '.join(fell)}{context}"
    verdict = Verdict.INCONCLUSIVE if gross and fell else Verdict.NOT_APPLICABLE
    yield new.scope.finding("baseline_timing", verdict, text)
    for metric, pair in pairs.items():
        yield difference(new.scope, metric, Verdict.NOT_APPLICABLE, *pair)


def _machine(machine: Machine | None) -> str:
    if machine is None:
        return "an unknown machine"
    return " with ".join(
        filter(None, (f"{machine.cores} cores of {machine.cpu}", machine.accelerator))
    )
