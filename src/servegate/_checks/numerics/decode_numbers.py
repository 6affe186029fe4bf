from servegate._checks.define import check
from servegate._checks.numerics._agreement import agreement
from servegate._checks.numerics._answers import fixed_answers
from servegate._checks.outcomes import NotSupported, Untestable
from servegate._checks.probe import Probe
from servegate._compare.gaps import tolerance_of


@check(group="numerics", needs={"text", "no_parrot"})
def decode_numbers(server: Probe) -> str:
    """A decoded token has the same logprobs as when all before it is sent as the prompt."""
    found = server.gathered(fixed_answers)
    pairs = list(found.prefilled)
    # A faulty cache is another check's finding.
    first = found.repeated.gap if found.repeated else None
    if first is None or first.at > 0 or first.size <= tolerance_of(found.precision):
        pairs += found.prefilled_behind_cache
    if not any(answer.request.api == "completion" for answer in found.alone):
        raise NotSupported("it takes /v1/completions, with the logprobs that chat gives")
    if not pairs:
        raise Untestable("an answer cannot be sent back to /v1/completions as the same tokens")
    closeness = agreement(pairs, "between decode and prefill", found.precision)
    lengths = " and ".join(f"{pair.other.reply.prompt_tokens or 0:,}" for pair in pairs)
    return f"decode and prefill at position {lengths}: {closeness}"
