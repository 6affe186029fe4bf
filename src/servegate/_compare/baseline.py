"""Making a baseline from runs that deserve it, and reading one back."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from msgspec.structs import replace

from servegate._compare.accepted_replies import accepted_replies
from servegate._compare.changes import same_workload, workload_changes
from servegate._compare.figures import complete, output_length, release_order, rounded, timings
from servegate._compare.generated import agreed
from servegate._compare.passed import defects_in_any, passed_in_all
from servegate._compare.prompt_tokens import prompt_length
from servegate._compare.schema import (
    BASELINE_CHECKS,
    BASELINE_FORMAT,
    AcceptedCase,
    AcceptedServer,
    Baseline,
    Length,
)
from servegate._compare.snapshots import accepted_snapshots, coarsest_precision
from servegate._records.errors import UsageError
from servegate._records.finding import Scope, Verdict
from servegate._records.run import RUN_FORMAT, CaseResult, Machine, Run, ServerResult
from servegate._records.withheld import withheld
from servegate._system.secrets import shown
from servegate._system.store import load_run, load_versioned
from servegate._system.text import shorten

_BROKEN = (Verdict.FAIL, Verdict.ERROR, Verdict.STALE)
Taken = list[tuple[CaseResult, Machine | None]]


def load_baseline(path: str | Path) -> Baseline:
    """Read a baseline file, or make a baseline of a results folder or its run.json."""
    path = Path(path)
    newest = max(BASELINE_FORMAT, RUN_FORMAT)
    if path.is_dir() or "verdict" in load_versioned(path, "baseline", dict[str, Any], newest):
        return make_baseline({str(path): load_run(path)})
    return load_versioned(path, "baseline", Baseline, BASELINE_FORMAT)


def make_baseline(runs: Mapping[str, Run]) -> Baseline:
    """Join named runs: repeats teach the noise, and shards add their cases."""
    servers: dict[Scope, list[ServerResult]] = defaultdict(list)
    cases: dict[Scope, dict[str, Taken]] = defaultdict(lambda: defaultdict(list))
    seen: dict[str, Run] = {}
    for label, run in sorted(runs.items(), key=lambda pair: (pair[1].started, pair[0])):
        if flaw := next(flaws(run), None):
            raise UsageError(f"{label} cannot be a baseline: {flaw}")
        if twin := next((name for name, other in seen.items() if same_run(other, run)), None):
            raise UsageError(f"{twin} and {label} are the same run, which would hide the noise")
        seen[label] = run
        started = {f.scope for f in run.findings if (f.check, f.verdict) == ("start", Verdict.PASS)}
        for server in run.servers:
            if not server.reference_only:
                servers[server.scope].append(server)
                # A server may have checks and no cases.
                if server.scope in started:
                    cases.setdefault(server.scope, defaultdict(list))
        for case in _kept(run):
            cases[case.scope.within(None)][case.name].append((case, run.machine))

    def accepted(scope: Scope) -> AcceptedServer:
        unlisted = ServerResult(name=scope.server or "", release=scope.release, engine="openai")
        own = [run for run in seen.values() if any(s in servers[scope] for s in run.servers)]
        by_name = {}
        for title, taken in cases[scope].items():
            ran = [run for run in own if any(case in run.cases for case, _ in taken)]
            passed = passed_in_all(ran, scope.within(title))
            by_name[title] = replace(accepted_case(taken), passed=passed)
        return replace(
            accepted_server(servers[scope] or [unlisted], by_name),
            passed=passed_in_all(own, scope),
            defects=defects_in_any(own, scope),
        )

    ordered = sorted(cases, key=lambda scope: (scope.server, release_order(scope.release)))
    return Baseline(servers=[accepted(scope) for scope in ordered if scope.server])


def same_run(one: Run, other: Run) -> bool:
    """Whether two results hold the same measurements, as a copy or a later comparison does."""
    return (one.started, one.cases, one.shard) == (other.started, other.cases, other.shard)


def _kept(run: Run) -> list[CaseResult]:
    """Known failures are left out, and so are the cases that their crash left unsent."""
    known = {
        f.scope
        for f in run.findings
        if f.verdict is Verdict.KNOWN
        and (f.cause not in ("defect", "accepted") or f.check in ("completion", "alive"))
    }
    crashed = {scope.within(None) for scope in known}
    return [
        case
        for case in run.cases
        if case.scope not in known and (complete(case) or case.scope.within(None) not in crashed)
    ]


def flaws(run: Run) -> Iterator[str]:
    """Why a run cannot be a baseline."""
    if run.interrupted:
        yield f"it was interrupted by {run.interrupted}"
    broken = [finding for finding in withheld(run).findings if finding.verdict in _BROKEN]
    for f in broken:
        if f.check not in BASELINE_CHECKS:
            where = f.scope.label or "the run"
            yield f"{f.check} on {where} is '{f.verdict}': {shorten(f.message)}"
    if run.verdict in _BROKEN and not broken:
        yield f"its verdict is '{run.verdict}'"
    kept = _kept(run)
    # A parrot is judged by its checks alone.
    checked = not run.cases and any(passed_in_all([run], server.scope) for server in run.servers)
    if not (kept or checked):
        yield "it measured no case"
    passed = {
        f.scope for f in run.findings if f.check == "completion" and f.verdict is Verdict.PASS
    }
    for case in kept:
        # Failed requests are in order only where the case allowed them and the check agreed.
        if not complete(case) or (case.failed and case.scope not in passed):
            yield f"{case.scope.label} completed {case.succeeded} of {case.planned} requests"


def accepted_server(results: list[ServerResult], cases: dict[str, AcceptedCase]) -> AcceptedServer:
    """The last run's setup, and only what every run achieved."""
    last = results[-1]
    families = [set(result.metrics.items()) for result in results if result.metrics is not None]
    memory = max(result.peak_memory_mib or 0 for result in results)
    twins = {name for result in results for name in result.twins}
    return AcceptedServer(
        name=last.name,
        release=last.release,
        engine=last.engine,
        model=last.model,
        revision=last.revision,
        version=last.version,
        image_digest=last.image_digest,
        args=last.args,
        env=shown(last.env),
        dependencies=last.dependencies,
        kv_cache_tokens=min(filter(None, (r.kv_cache_tokens for r in results)), default=None),
        peak_memory_mib=rounded(memory) or None,
        metrics=dict(set.intersection(*families)) if families else None,
        twins={name: all(result.twins.get(name, True) for result in results) for name in twins},
        behaviours={
            name: way
            for name, way in last.behaviours.items()
            if all(result.behaviours.get(name, way) == way for result in results)
        },
        served=sorted(set.intersection(*(set(result.served) for result in results))),
        refused=sorted({kind for result in results for kind in result.refused}),
        generated=agreed(results),
        snapshots=accepted_snapshots(results),
        precision=coarsest_precision(results),
        cases=cases,
    )


def accepted_case(taken: Taken) -> AcceptedCase:
    """One case over its runs, oldest first."""
    last, machine = taken[-1]
    values: dict[str, list[float]] = defaultdict(list)
    for case, ran_on in taken:
        if case.fingerprint is None or last.fingerprint is None:
            raise UsageError(f"{case.scope.label} has no fingerprint to bind a baseline to")
        if not same_workload(case.fingerprint, last.fingerprint):
            changes = workload_changes(case.fingerprint, last.fingerprint)
            raise UsageError(f"the runs differ in the workload of {case.scope.label}: {changes}")
        if case.timing_trusted and ran_on == machine:
            for metric, value in timings(case).items():
                values[metric].append(rounded(value))
    assert last.fingerprint is not None
    commonest = max(Counter(item.expected for item in last.items).values(), default=0)
    return AcceptedCase(
        fingerprint=last.fingerprint,
        machine=machine,
        timings={metric: sorted(found) for metric, found in values.items()},
        # Recorded replies are compared one by one, lengths included.
        output_length=None if last.replies else pooled_length([case for case, _ in taken]),
        prompt_length=None if last.replies else prompt_length([case for case, _ in taken]),
        replies=accepted_replies([case for case, _ in taken]),
        counters={
            name: median(case.counters[name] for case, _ in taken if name in case.counters)
            for name in last.counters
        },
        accuracy=last.accuracy,
        constant_accuracy=commonest / len(last.items) if last.items else None,
        # One run's answers, not a vote: a vote is steadier than any later run, which the paired
        # test would read as a loss.
        items={item.id: "right" if item.correct else "wrong" for item in last.items},
    )


def pooled_length(cases: Sequence[CaseResult]) -> Length | None:
    known = [(case, mean) for case in cases if (mean := output_length(case))]
    if not known:
        return None
    mean = fmean(own for _, own in known)
    variance = fmean((case.output_tokens_sd or 0) ** 2 + (own - mean) ** 2 for case, own in known)
    return Length(rounded(mean), rounded(variance**0.5), sum(case.succeeded for case, _ in known))
