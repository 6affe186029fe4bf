import time

from servegate._checks import scrape
from servegate._checks.define import check
from servegate._checks.idleness import insist_on_gauge
from servegate._checks.outcomes import NotSupported, Wrong, refused, unanswered
from servegate._checks.probe import Probe

_ENDLESS = "Write a very long story about the sea."
# Our own prompt is a line of text in a chat template. More than this is someone else's.
_OUR_PROMPT_TOKENS = 150


@check(group="basic", area="resilience", needs={"text"}, hurts=True)
def cancellation(server: Probe) -> str:
    """Generation stops when the client hangs up."""
    client, managed = server.site.client, server.spec.managed
    insist_on_gauge(server, scrape.scrape(client))
    gauge = server.engine.counters["running"]
    # The gauge may still show the last probe, which would raise the mark to come back to.
    patience = scrape.LAG_S if managed else scrape.LAG_S / 6
    before = scrape.scrape_until(client, lambda now: not now.figures.get("running"), patience)
    idle = 0.0 if managed else before.figures.get("running", 0.0)
    for budget in (2000, 400, 100):
        request = server.request(_ENDLESS, stream=True, ignore_eos=True, max_tokens=budget)
        # A refusal means that the context is too short for this budget.
        if not refused(reply := server.hang_up(request)):
            break
    if not reply.ok and reply.error_kind != "cancelled":
        raise unanswered("a request to hang up on", reply)
    start = time.monotonic()
    after = scrape.scrape_until(
        client, lambda now: now.figures.get("running", 0) <= idle, scrape.LAG_S
    )
    seconds, grew = time.monotonic() - start, after.growth(before)
    if (running := after.figures.get("running")) is None:
        problem = after.problem or f"{gauge} is gone"
        message = f"after a hang-up, {problem}"
        raise Wrong("unreadable", message, reply, expected=gauge, received=problem)
    # A server that is done within moments may simply have been faster than the hang-up.
    ran_to_the_end = seconds > 2 and grew.get("output_tokens", 0) >= budget
    if running <= idle and not ran_to_the_end:
        return f"{gauge} was back at {running:.0f} after {seconds:.1f} s"
    if not managed and (idle > 0 or grew.get("prompt_tokens", 0) > _OUR_PROMPT_TOKENS):
        raise NotSupported(f"{gauge} also counts other traffic, so ours cannot be told apart")
    still = f"{gauge} at {running:.0f} after {seconds:.0f} s"
    raise Wrong(
        "went_on",
        "generation went on after the client hung up",
        reply,
        expected=f"{gauge} back at {idle:.0f}, with the answer cut short",
        received=still if running > idle else f"all {budget} tokens generated",
    )
