"""A text prompt gets the same logprobs in a batch, from the cache, and decoded or prefilled."""

from servegate._checks.numerics._answers import fixed_answers
from servegate._checks.numerics._false_hits import cache_not_shown, not_cold, refuse_false_hit
from servegate.extend import NotSupported, Probe, Untestable, check, expect_agreement, tolerance_of

# All that the twins share is six words, and what a chat template puts before them.
_SHARED_TOKENS = 16


@check(group="numerics", needs={"text", "no_parrot"})
def batch_numbers(server: Probe) -> str:
    """Prompts of mixed lengths get the same logprobs together as alone."""
    found = fixed_answers(server)
    closeness = expect_agreement(found.batched, "in a batch", found.precision)
    return f"{len(found.batched)} prompts together and alone: {closeness}"


@check(group="numerics", needs={"text", "no_parrot"})
def cache_numbers(server: Probe) -> str:
    """A cache hit gives the logprobs of a cold prompt, and a changed word is never a hit."""
    found = fixed_answers(server)
    if found.repeated is None:
        raise NotSupported(f"{server.engine.name} has no prefix cache")
    cold, again = found.repeated.plain.reply, found.repeated.other.reply
    reused = found.twin and found.twin.cold and found.twin.cold.reply.cached_tokens
    if found.twin and not reused:
        # The question has at least as many tokens as the chat template adds.
        chat = found.twin.first.request.api == "chat"
        template = (found.alone[0].reply.prompt_tokens or 0) if chat else 0
        refuse_false_hit(found.twin.first.reply, _SHARED_TOKENS + template)
    hit = again.cached_tokens or round(found.counted_hits)
    situation = "after a cache hit" if hit else "when the prompt is repeated"
    closeness = expect_agreement(found.cached, situation, found.precision)
    if not hit:
        raise cache_not_shown(
            server, f"no hit on a repeated prompt was reported, though {closeness}"
        )
    if found.twin and found.twin.cold and reused:
        raise not_cold(server, found.twin.cold.reply)
    # The server has seen the long story before, and cannot be told to forget it.
    twin_hit = found.twin and found.twin.again.reply.cached_tokens
    if (cold.cached_tokens or 0) > hit / 2:
        if not twin_hit:
            raise Untestable(f"the prompt was cached from the start, though {closeness}")
        hit = twin_hit
    return f"a hit of {hit:,} tokens against cold: {closeness}"


@check(group="numerics", needs={"text", "no_parrot"})
def decode_numbers(server: Probe) -> str:
    """A decoded token has the same logprobs as when all before it is sent as the prompt."""
    found = fixed_answers(server)
    pairs = list(found.prefilled)
    # A faulty cache is another check's finding.
    first = found.repeated.gap if found.repeated else None
    if first is None or first.at > 0 or first.size <= tolerance_of(found.precision):
        pairs += found.prefilled_behind_cache
    if not any(answer.request.api == "completion" for answer in found.alone):
        raise NotSupported("it takes /v1/completions, with the logprobs that chat gives")
    if not pairs:
        raise Untestable("an answer cannot be sent back to /v1/completions as the same tokens")
    closeness = expect_agreement(pairs, "between decode and prefill", found.precision)
    lengths = " and ".join(f"{pair.other.reply.prompt_tokens or 0:,}" for pair in pairs)
    return f"decode and prefill at position {lengths}: {closeness}"
