"""The rules that judge a prefill/decode pair."""

import re
from collections.abc import Iterator
from itertools import combinations

from servegate._checks.define import Said, rule
from servegate._checks.handoff import (
    ADDRESS,
    PairEvidence,
    Transfer,
    decoded,
    remote_blocks,
    shortfall,
)
from servegate._checks.outcomes import NotSupported, Untestable, Wrong
from servegate._checks.parrot_prompts import words_in
from servegate._compare.gaps import sensitivity, shown, tolerance_of
from servegate._compare.greedy import gap_between, nearly_chose, said
from servegate._compare.partings import alike
from servegate._records.exchange import Exchange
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


_DAMAGED = "the KV cache that arrived is not the one that this prompt gives"


@rule(area="prefill/decode")
def kv_answer(evidence: PairEvidence) -> str | None:
    """A prefill/decode pair answers as one server does alone, and on the parrot as scripted."""
    both = [
        (h.decode, h.alone)
        for h in evidence.handoffs
        if h.decode and h.decode.ok and h.alone and h.alone.ok
    ]
    alone_way = "the decode server alone" if evidence.sees_decoder else "requests sent one by one"
    tolerance = tolerance_of(evidence.precision)
    references = [said(alone) for _, alone in both]
    differing = [(got, alone) for got, alone in both if said(got) != said(alone)]
    # Batching changes the order of sums, which is enough to swap two close tokens.
    wrong = [
        (got, alone)
        for got, alone in differing
        if not (nearly_chose(got, alone, tolerance) and nearly_chose(alone, got, tolerance))
    ]
    if wrong:
        crossed = [(got, alone) for got, alone in wrong if _anothers(got, alone, references)]
        got, alone = (crossed or wrong)[0]
        cause = (
            "a request got another prompt's answer, so kv_transfer_params or blocks were crossed"
            if crossed
            else _DAMAGED
        )
        raise Wrong(
            "crossed" if crossed else "damaged",
            f"{len(wrong)} of {len(both)} answers differ from those of {alone_way}: {cause}",
            got,
            expected=shorten(said(alone)),
            received=shorten(said(got)),
        )
    gaps = [(gap, got, alone) for got, alone in both if (gap := gap_between(alone, got))]
    if moved := [found for found in gaps if found[0].size > tolerance]:
        gap, got, alone = max(moved, key=lambda found: found[0].size)
        raise Wrong(
            "damaged",
            f"in {len(moved)} of {len(both)} answers a logprob is up to {gap.size:.2g} from that "
            f"of {alone_way}, where {tolerance:g} is allowed: {_DAMAGED}",
            got,
            expected=shown(said(alone), gap.token, gap.before),
            received=shown(said(got), gap.token, gap.after),
            faulty={"logprobs": None},
        )
    for handoff, script in zip(evidence.handoffs, evidence.scripts, strict=False):
        if (reply := handoff.decode) and reply.ok and words_in(reply) != script.split():
            message = "the parrot did not say its script, which it reads from the KV cache"
            raise Wrong("script", message, reply, expected=script, received=shorten(said(reply)))
    if len(both) < len(evidence.handoffs):
        if all(h.decode and h.decode.ok for h in evidence.handoffs) and evidence.stopped:
            raise Wrong("stopped", f"the answers were not compared: {evidence.stopped}")
        return None
    apart = (gap_between(one, other) for (_, one), (_, other) in combinations(both, 2))
    if len(set(references)) < 2 and not any(gap and gap.size > 2 * tolerance for gap in apart):
        raise Untestable(
            "every prompt has the same answer, so crossed parameters would not show: raise "
            "output_tokens, or give the case prompts that this model tells apart"
        )
    ties = f" ({len(differing)} up to a near-tie)" if differing else ""
    exact = ", and their scripts" if evidence.scripts else ""
    closeness = f". Of logprobs, {sensitivity(evidence.precision)}" if gaps else ""
    return f"{len(both)} answers match those of {alone_way}{ties}{exact}{closeness}"


def _anothers(got: Exchange, alone: Exchange, references: list[str]) -> bool:
    """Whether an answer follows another prompt's for longer than chance would have it."""
    text = said(got)
    longest = max(alike(text, reference) for reference in references)
    return text in references or longest >= alike(text, said(alone)) + 4


_TRANSFER_ERROR = re.compile(
    r"NIXL transfer failure|KV load failure|invalid KVTransferParams|NIXL_ERR_|\bUCX +ERROR"
    r"|Declining expired remote read|Releasing expired KV blocks|Potentially invalid KV blocks"
)


@rule(area="prefill/decode")
def kv_log(evidence: PairEvidence) -> Iterator[Said]:
    """Neither log of a prefill/decode pair holds a transfer error."""
    if not evidence.logs:
        raise NotSupported("servegate did not start these servers, so it cannot read their logs")
    errors = {
        role: lines
        for role, text in evidence.logs.items()
        if (lines := [line for line in text.splitlines() if _TRANSFER_ERROR.search(line)])
    }
    for role, lines in errors.items():
        message = f"the {role} server logged a transfer error: {shorten(lines[0], 300)}"
        yield Wrong(role, message, log="\n".join(lines[:10]))
    if not errors:
        yield "no transfer error in either log"
