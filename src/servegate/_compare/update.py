"""`baseline accept --update`: a baseline in which only what some runs cover has been replaced."""

from collections.abc import Mapping

from msgspec.structs import replace

from servegate._compare.baseline import flaws, make_baseline
from servegate._compare.figures import release_order
from servegate._compare.schema import AcceptedServer, Baseline
from servegate._records.errors import UsageError
from servegate._records.finding import Finding, Scope, Verdict, overall
from servegate._records.run import Run


def sound_parts(runs: Mapping[str, Run]) -> tuple[dict[str, Run], list[str]]:
    """Each run without the servers that cannot be accepted, and a line about each of those."""
    sound, left_out = {}, []
    for label, run in runs.items():
        scopes = {s.scope: None for s in run.servers if not s.reference_only}
        scopes |= {case.scope.within(None): None for case in run.cases}
        why = {scope: next(flaws(_part(run, {scope})), None) for scope in scopes}
        left_out += [f"{scope.label} of {label}: {flaw}" for scope, flaw in why.items() if flaw]
        if kept := {scope for scope, flaw in why.items() if not flaw}:
            sound[label] = _part(run, kept)
    if not sound:
        raise UsageError("\n  ".join(["no server of these runs can be accepted", *left_out]))
    return sound, left_out


def _part(run: Run, scopes: set[Scope]) -> Run:
    """What went wrong with the run as a whole counts against the servers that had not ended."""
    own = [finding for finding in run.findings if finding.scope.within(None) in scopes]
    ended = {f.scope for f in own if (f.check, f.verdict) == ("alive", Verdict.PASS)} >= scopes
    findings = own if ended else own + [f for f in run.findings if f.server is None]
    explained = run.verdict is overall(run.findings)
    return replace(
        run,
        verdict=overall(findings) if explained else run.verdict,
        interrupted=None if ended else run.interrupted,
        servers=[server for server in run.servers if server.scope in scopes],
        cases=[case for case in run.cases if case.scope.within(None) in scopes],
        findings=findings,
    )


def updated(old: Baseline | None, runs: Mapping[str, Run]) -> Baseline:
    """`old`, with the servers of these sound runs in place of its own."""
    new = make_baseline(runs)
    if old is None:
        return new
    servers = {server.scope: server for server in old.servers}
    for server in new.servers:
        own = [run for run in runs.values() if any(s.scope == server.scope for s in run.servers)]
        before = old.accepted(server.name, server.release)
        servers[server.scope] = _completed(server, before, own) if before else server
    order = sorted(servers, key=lambda scope: (scope.server, release_order(scope.release)))
    return Baseline(servers=[servers[scope] for scope in order])


def _completed(new: AcceptedServer, old: AcceptedServer, runs: list[Run]) -> AcceptedServer:
    """Where options narrowed every run, what they left out stays as it was.

    A case that a whole run lacks has left the plan, and goes.
    """
    fewer_cases = all(run.policy.fewer_cases for run in runs)
    fewer_checks = all(run.policy.fewer_checks for run in runs)
    if not (fewer_cases or fewer_checks) or (old.model, old.revision) != (new.model, new.revision):
        return new
    judged = {(f.case, f.check) for run in runs for f in run.findings if _judges(f, new.scope)}
    anywhere = {check for _, check in judged}

    def unjudged(passed: list[str], case: str | None) -> set[str]:
        checks = {check for where, check in judged if where == case} if case else anywhere
        return {key for key in passed if key.partition("/")[0] not in checks}

    cases = dict(old.cases) if fewer_cases else {}
    for name, case in new.cases.items():
        kept = unjudged(old.cases[name].passed, name) if name in old.cases else set()
        cases[name] = replace(case, passed=sorted({*case.passed, *kept}))
    return replace(
        new,
        cases=cases,
        passed=sorted({*new.passed, *unjudged(old.passed, None)}),
        defects=sorted({*old.defects, *new.defects}),
        # Less work reaches a lower peak.
        peak_memory_mib=max(old.peak_memory_mib or 0, new.peak_memory_mib or 0) or None,
        metrics=old.metrics if new.metrics is None else new.metrics,
        served=sorted({*old.served, *new.served} - (set(new.refused) - set(new.served))),
        refused=sorted({*old.refused, *new.refused}),
        twins=old.twins | new.twins,
        behaviours=old.behaviours | new.behaviours,
        snapshots=old.snapshots | new.snapshots,
        generated=new.generated or old.generated,
        precision=new.precision or old.precision,
    )


def _judges(finding: Finding, server: Scope) -> bool:
    return finding.scope.within(None) == server and finding.cause != "left_out"
