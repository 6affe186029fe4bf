"""The evidence that the `kv_` checks judge: did the right KV cache move from prefill to decode?

A decoder that gets no parameters recomputes the prompt, and one that gets another request's
continues that other prompt. Both answer HTTP 200.
"""

from typing import Any

from msgspec import Struct

from servegate._records.exchange import Exchange

ADDRESS = ("remote_engine_id", "remote_host", "remote_port")


class Handoff(Struct, kw_only=True):
    """One prompt's requests. None was not sent; behind a router, `prefill` is out of our sight."""

    prefill: Exchange | None = None
    decode: Exchange | None = None
    alone: Exchange | None = None


class Transfer(Struct, frozen=True, kw_only=True):
    """Growth of the decoder's counters. None is a counter that it does not have."""

    bytes: float | None = None
    transfers: float | None = None
    failed: float | None = None
    remote_tokens: float | None = None
    cached_tokens: float | None = None


class PairEvidence(Struct, frozen=True, kw_only=True):
    handoffs: list[Handoff]
    # Or why the counters could not be read.
    transfer: Transfer | str
    # Role -> what it logged during the case. Empty for servers that we did not start.
    logs: dict[str, str] = {}
    routed: bool = False
    # False when a router is all that we can reach.
    sees_decoder: bool = True
    # Why this release has no counters of transfers, if it is too old for them.
    uncounted: str | None = None
    # Each prompt's right answer, on the parrot.
    scripts: list[str] = []
    precision: str | None = None
    min_blocks: int = 1
    stopped: str | None = None


def remote_blocks(params: dict[str, Any] | None) -> int:
    """The blocks on offer. 0 also stands for an offer with no address, which can kill a decoder."""
    if not params or any(params.get(key) is None for key in ADDRESS):
        return 0
    ids = params.get("remote_block_ids")
    if not isinstance(ids, list):
        return 0
    # Newer releases give one list for each KV cache group.
    return max(map(len, ids)) if ids and all(isinstance(i, list) for i in ids) else len(ids)


def decoded(handoffs: list[Handoff]) -> list[Exchange]:
    return [h.decode for h in handoffs if h.decode and h.decode.ok]


def shortfall(transfer: Transfer, answers: list[Exchange]) -> str | None:
    """What the counters lack, if every one of these answers came from a transferred cache."""
    if not transfer.bytes:
        return "no bytes moved"
    lengths = [answer.prompt_tokens or 0 for answer in answers]
    if transfer.remote_tokens is not None and lengths and all(lengths):
        # The decoder may recompute a prompt's last token, so only a whole prompt's worth counts.
        missing = sum(lengths) - transfer.remote_tokens - (transfer.cached_tokens or 0)
        if missing >= min(lengths) or not transfer.remote_tokens:
            return f"{transfer.remote_tokens:,.0f} of {sum(lengths):,} prompt tokens were received"
    elif transfer.transfers is not None and transfer.transfers < len(answers):
        return f"{len(answers)} requests made {transfer.transfers:.0f} transfers"
    return None
