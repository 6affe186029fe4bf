"""`Check`: a check from another package that reads a finished run's exchanges, and sends none."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from servegate._checks.define import Definition, Said, outcomes_of
from servegate._checks.probe import Probe
from servegate._plan.servers import Server
from servegate._records.exchange import Exchange
from servegate._records.finding import WORST_FIRST, Finding, Scope


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What a check from another package is shown, once for each release of each server."""

    scope: Scope
    server: Server
    engine: str
    # Case name -> its first 256 timed exchanges.
    cases: Mapping[str, list[Exchange]]
    probes: list[Exchange]
    # Metric family -> type, or None if the server has no metrics.
    metrics: Mapping[str, str] | None


@dataclass(frozen=True)
class Check:
    """What an entry point in the group `servegate.checks` names. Its name is the check's."""

    description: str
    judge: Callable[[Evidence], Iterable[Finding]]


def as_definition(name: str, added: Check) -> Definition:
    """Such a check belongs to `basic`, and runs after the others so as to see their probes."""

    def judge(server: Probe) -> Iterable[Said]:
        state = server._state
        found = server.metrics().metrics
        evidence = Evidence(
            scope=state.scope,
            server=server.spec,
            engine=server.engine.name,
            cases=state.cases,
            probes=list(state.probes),
            metrics=found.families if found else None,
        )
        said = list(outcomes_of(added.judge, evidence))
        own = [one for one in said if isinstance(one, Finding)]
        if own and all(finding.check != name for finding in own):
            # The run owes a verdict under this name.
            worst = min((finding.verdict for finding in own), key=WORST_FIRST.index)
            said.append(state.scope.finding(name, worst, f"the worst of its {len(own)} findings"))
        return said

    return Definition(
        name=name,
        proves=added.description,
        kind="server",
        function=judge,
        group="basic",
        area=name,
        turn=1,
    )
