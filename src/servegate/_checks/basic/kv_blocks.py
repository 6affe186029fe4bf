from servegate._checks.define import rule
from servegate._checks.handoff import ADDRESS, PairEvidence, remote_blocks
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._system.text import shorten


@rule(area="prefill/decode")
def kv_blocks(evidence: PairEvidence) -> str | None:
    """The prefill server offers enough remote blocks for every prompt."""
    if evidence.routed:
        raise NotSupported("the router keeps the prefill server's reply to itself")
    offers = [h.prefill for h in evidence.handoffs if h.prefill and h.prefill.ok]
    if not offers:
        return None
    least = min(offers, key=lambda offer: remote_blocks(offer.kv_transfer_params))
    count = remote_blocks(least.kv_transfer_params)
    if count >= evidence.min_blocks:
        return f"at least {count} blocks a prompt"
    hint = "is the prompt long enough?" if count else "does it run NixlConnector?"
    raise Wrong(
        "too_few" if count else "none",
        f"the prefill server offered {count} usable remote blocks: {hint}",
        least,
        expected=f"at least {evidence.min_blocks} remote_block_ids, with {', '.join(ADDRESS)}",
        received=shorten(f"kv_transfer_params: {least.kv_transfer_params}", 400),
    )
