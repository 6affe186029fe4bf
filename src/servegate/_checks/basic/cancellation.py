import time

from servegate._checks import scrape
from servegate._checks.define import check
from servegate._checks.idleness import before_hang_up, has_other_traffic
from servegate._checks.outcomes import Untestable, Wrong, refused, unanswered
from servegate._checks.probe import Probe

_ENDLESS = "Write a very long story about the sea."
# Our own prompt is a line of text in a chat template. More than this is someone else's.
_OUR_PROMPT_TOKENS = 150


@check(group="basic", area="resilience", needs={"text"}, hurts=True)
def cancellation(server: Probe) -> str:
    """Generation stops when the client hangs up."""
    client, managed = server.site.client, server.spec.managed
    before = before_hang_up(server)
    gauge, idle = server.engine.counters["running"], before.figures.get("running", 0.0)
    for budget in (2000, 400, 100):
        request = server.request(_ENDLESS, stream=True, ignore_eos=True, max_tokens=budget)
        # A refusal means that the context is too short for this budget.
        if not refused(reply := server.hang_up(request)):
            break
    if not reply.ok and reply.error_kind != "cancelled":
        raise unanswered("a request to hang up on", reply)
    # A wait for a busy /metrics is not the time that generation took to stop.
    start = time.monotonic() - client.target.paused_s()
    after = scrape.scrape_until(
        client, lambda now: now.figures.get("running", 0) <= idle, scrape.LAG_S
    )
    seconds, grew = time.monotonic() - client.target.paused_s() - start, after.growth(before)
    if (running := after.figures.get("running")) is None:
        problem = after.problem or f"{gauge} is gone"
        message = f"after a hang-up, {problem}"
        raise Wrong("unreadable", message, reply, expected=gauge, received=problem)
    # A server that is done within moments may simply have been faster than the hang-up.
    ran_to_the_end = seconds > 2 and grew.get("output_tokens", 0) >= budget
    if running <= idle and not ran_to_the_end:
        return f"{gauge} was back at {running:.0f} after {seconds:.1f} s"
    crowded = not managed and grew.get("prompt_tokens", 0) > _OUR_PROMPT_TOKENS
    if crowded or has_other_traffic(server):
        raise Untestable(f"{gauge} also counts other traffic, so ours cannot be told apart")
    still = f"{gauge} at {running:.0f} after {seconds:.0f} s"
    raise Wrong(
        "went_on",
        "generation went on after the client hung up",
        reply,
        expected=f"{gauge} back at {idle:.0f}, with the answer cut short",
        received=still if running > idle else f"all {budget} tokens generated",
    )
