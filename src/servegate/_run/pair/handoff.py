"""Plays the router between a prefill and a decode server, and gathers what the checks judge."""

import secrets
import time
from collections.abc import Sequence

from msgspec.structs import replace

from servegate._checks.handoff import Handoff, Transfer, decoded, remote_blocks, shortfall
from servegate._checks.scrape import scrape
from servegate._engines.table import pairing_of
from servegate._records.request import Request
from servegate._traffic.client.client import Client

# vLLM can count a transfer a moment after the answer has ended.
SETTLE_SECONDS = 5.0
Counters = dict[str, float | None]


def hand_off(
    prefill: Client | None, decode: Client, requests: Sequence[Request], wave: Sequence[Handoff]
) -> None:
    """Send `requests` together and fill in `wave`. With no `prefill`, `decode` is a router."""
    ready = [(_uncached(request), handoff) for request, handoff in zip(requests, wave, strict=True)]
    if prefill is not None:
        ask = {"do_remote_decode": True, "do_remote_prefill": False}
        firsts = [
            replace(
                _with(request, kv_transfer_params=ask),
                stream=False,
                max_tokens=1,
                top_logprobs=None,
                allow_empty=True,
            )
            for request, _ in ready
        ]
        offers = prefill.send_all(firsts, concurrency=len(wave))
        for offer, handoff in zip(offers, wave, strict=True):
            handoff.prefill = offer
        ready = [
            (_with(request, kv_transfer_params=offer.kv_transfer_params), handoff)
            for (request, handoff), offer in zip(ready, offers, strict=True)
            if offer.ok and remote_blocks(offer.kv_transfer_params)
        ]
    answers = decode.send_all([r for r, _ in ready], concurrency=len(wave), phase="timed")
    for answer, (_, handoff) in zip(answers, ready, strict=True):
        handoff.decode = answer


def ask_alone(
    server: Client, requests: Sequence[Request], wave: Sequence[Handoff], concurrency: int
) -> None:
    """Have one server compute, from nothing, each prompt that the pair answered."""
    ready = [(r, h) for r, h in zip(requests, wave, strict=True) if h.decode and h.decode.ok]
    answers = server.send_all([_uncached(r) for r, _ in ready], concurrency=concurrency)
    for answer, (_, handoff) in zip(answers, ready, strict=True):
        handoff.alone = answer


def read_counters(decoder: Client) -> Counters | str:
    """The decoder's transfer counters, or why they cannot be read."""
    reading = scrape(decoder)
    if (metrics := reading.metrics) is None:
        return reading.problem
    counters = pairing_of(decoder.target.engine.name).counters
    return {key: metrics.total(name, **labels) for key, (name, labels) in counters.items()}


def transfer_since(
    decoder: Client, before: Counters | str, handoffs: list[Handoff]
) -> Transfer | str:
    """How the counters grew, once they account for every answer or have had time to."""
    answers, deadline = decoded(handoffs), time.monotonic() + SETTLE_SECONDS
    counters = pairing_of(decoder.target.engine.name).counters
    while True:
        after = read_counters(decoder)
        if isinstance(before, str) or isinstance(after, str):
            return before if isinstance(before, str) else str(after)
        if absent := [counters[key][0] for key in ("bytes", "failed") if after[key] is None]:
            return f"/metrics has no {' or '.join(absent)}"
        growth = Transfer(
            **{key: now - (before[key] or 0) for key, now in after.items() if now is not None}
        )
        settled = growth.failed or not answers or not shortfall(growth, answers)
        if settled or time.monotonic() >= deadline:
            return growth
        time.sleep(0.25)


def _uncached(request: Request) -> Request:
    """A prompt found in the decoder's own cache needs no transfer, and is no second opinion."""
    return _with(request, cache_salt=secrets.token_hex(16))


def _with(request: Request, **fields: object) -> Request:
    return replace(request, extra_body=request.extra_body | fields)
