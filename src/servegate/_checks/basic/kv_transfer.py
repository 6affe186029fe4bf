from servegate._checks.define import rule
from servegate._checks.handoff import PairEvidence, Transfer, decoded, shortfall
from servegate._checks.outcomes import NotSupported, Wrong


@rule(area="prefill/decode")
def kv_transfer(evidence: PairEvidence) -> str | None:
    """The decoder's counters show every prompt's KV cache arriving, with no failure."""
    transfer, answers = evidence.transfer, decoded(evidence.handoffs)
    if isinstance(transfer, Transfer) and transfer.failed:
        message = f"the decode server counted {transfer.failed:.0f} failed KV transfers"
        raise Wrong("failed", message)
    if not answers:
        return None
    if isinstance(transfer, str):
        message = f"no transfer is proved: {transfer}"
        if evidence.uncounted:
            raise NotSupported(f"{message}, since {evidence.uncounted}")
        if evidence.sees_decoder:
            raise Wrong("unreadable", message)
        advice = "Name the decode server behind the router in pair.decode.url"
        raise NotSupported(f"{message}. {advice}")
    if lacking := shortfall(transfer, answers):
        raise Wrong(
            "recomputed",
            f"the decode server recomputed prompts itself ({lacking}): were the "
            "kv_transfer_params dropped on the way?",
        )
    return f"{transfer.bytes:,.0f} bytes moved, and no transfer failed"
