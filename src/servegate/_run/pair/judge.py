"""The findings of a case that went through a pair."""

from collections.abc import Iterator

from servegate._checks.define import Said
from servegate._checks.handoff import PairEvidence, decoded
from servegate._checks.outcomes import Wrong, failure_code
from servegate._checks.rules.kv import kv_answer, kv_blocks, kv_log, kv_transfer
from servegate._checks.rules.serving import completion
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope

PAIR_RULES = (kv_blocks, kv_transfer, kv_log, kv_answer)


def judge_pair(scope: Scope, evidence: PairEvidence) -> list[Finding]:
    """A rule that an earlier failure left with nothing to judge gives no finding."""
    findings = [completion.finding(scope, said) for said in _completion(evidence)]
    return findings + [found for rule in PAIR_RULES for found in rule.findings(scope, evidence)]


def _completion(evidence: PairEvidence) -> Iterator[Said]:
    planned, done = len(evidence.handoffs), len(decoded(evidence.handoffs))
    groups: dict[tuple[str, str | None], list[Exchange]] = {}
    for handoff in evidence.handoffs:
        for where, exchange in (
            ("at the prefill server", handoff.prefill),
            ("through the router" if evidence.routed else "at the decode server", handoff.decode),
            ("when sent alone", handoff.alone),
        ):
            if exchange and not exchange.ok:
                groups.setdefault((where, exchange.error), []).append(exchange)
    for (where, error), failed in groups.items():
        message = f"{len(failed)} of {planned} requests failed {where}: {error}"
        yield Wrong(failure_code(failed[0]), message, failed[0])
    if groups:
        return
    if done == planned:
        yield f"{done} of {planned} requests succeeded"
    else:
        why = evidence.stopped or "the prefill server offered no blocks for them"
        yield Wrong("not_sent", f"{planned - done} of {planned} requests were not decoded: {why}")
