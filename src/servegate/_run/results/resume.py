"""Replies to a suite that an earlier run into the same folder already paid for."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from servegate._records.events import Emit, Note
from servegate._records.exchange import Exchange
from servegate._records.finding import Scope
from servegate._records.run import CaseResult, Run
from servegate._run.results.folder import Results
from servegate._run.results.merge import prefixed_case
from servegate._system.secrets import HIDDEN
from servegate._system.store import load_run, read_exchanges

_CARRIED = "earlier-"


def earlier_replies(out: Path, wanted: CaseResult, managed: bool, emit: Emit) -> list[Exchange]:
    """The earlier successes that have the fingerprint and the origin of `wanted`."""
    if not (out / "run.json").exists():
        return []
    scope = wanted.scope
    if reason := _why_not(load_run(out), wanted, managed):
        emit(Note(f"{scope.label} starts afresh: {out} holds {reason}"))
        return []
    replies = [
        exchange
        for exchange in read_exchanges(out)
        # A reply that was saved with a secret hidden in it cannot be graded.
        if _is_reply(exchange, scope) and HIDDEN not in exchange.text
    ]
    emit(Note(f"{scope.label} resumes with {len(replies)} replies from {out}"))
    return replies


def keep_unrenewed(
    results: Results, cases: Mapping[Scope, CaseResult], emit: Emit
) -> dict[Scope, CaseResult]:
    """Carry over the earlier replies of each suite that got none now, say with its server down."""
    if not (results.out / "run.json").exists():
        return {}
    earlier = load_run(results.out)
    kept = {}
    for case in earlier.cases:
        if case.items and case.scope in cases and not cases[case.scope].succeeded:
            results.adopt(results.out, _CARRIED, partial(_is_reply, scope=case.scope))
            kept[case.scope] = prefixed_case(case, _CARRIED)
            emit(Note(f"{case.scope.label} got no new reply, and keeps its {len(case.items)}"))
    return kept


def _is_reply(exchange: Exchange, scope: Scope) -> bool:
    return exchange.ok and exchange.phase == "timed" and exchange.scope == scope


def _why_not(run: Run, wanted: CaseResult, managed: bool) -> str | None:
    earlier = next((case for case in run.cases if case.scope == wanted.scope), None)
    if earlier is None or earlier.fingerprint != wanted.fingerprint:
        return "no replies to this workload"
    if earlier.origin != wanted.origin:
        return "the replies of another server"
    # The same command may start other code by now, and there is no work left to save.
    if managed and not run.interrupted and all(c.succeeded == c.planned for c in run.cases):
        return "a finished run, and this is a new start of its server"
    return None
