"""Whether a server that has nothing to do still runs requests, or holds KV blocks."""

import time
from collections.abc import Callable, Sequence

from servegate._checks import scrape
from servegate._checks.outcomes import NotSupported, Untestable, Wrong, refused, unanswered
from servegate._checks.probe import Probe, fixture
from servegate._records.exchange import Exchange
from servegate._servers.ready import ask_ready

# How long to wait for the gauges each time. The first wait is enough for most engines.
_PATIENCE_S = (0.5, scrape.LAG_S, scrape.LAG_S / 6)
# How many times `LAG_S` a request that an earlier check hung up on may take to end.
_DRAINING = 5
# Our own prompt is a line of text in a chat template. More than this is someone else's.
_OUR_PROMPT_TOKENS = 150


def insist_on_gauge(server: Probe, reading: scrape.Scrape) -> None:
    """Raise `NotSupported` unless the reading shows all of the server's running requests."""
    if "running" not in reading.figures:
        raise NotSupported("no metric shows the running requests")
    if server.spec.replicas > 1:
        raise NotSupported("/metrics shows only one of the replicas")


def before_hang_up(server: Probe) -> scrape.Scrape:
    """The reading to come back to, once the requests that earlier checks hung up on have ended."""
    first = _before_any_hang_up(server)
    insist_on_gauge(server, first)
    patience = _DRAINING * scrape.LAG_S
    mark = first.figures["running"]
    return scrape.scrape_until(
        server.client, lambda now: now.figures.get("running", 0) <= mark, patience
    )


def has_other_traffic(server: Probe) -> bool:
    """Whether requests that are not ours were running before the first hang-up."""
    first = _before_any_hang_up(server)
    return not server.spec.managed and bool(first.figures.get("running"))


@fixture
def _before_any_hang_up(server: Probe) -> scrape.Scrape:
    # The gauge may still show the last probe.
    patience = scrape.LAG_S if server.spec.managed else scrape.LAG_S / 6
    return scrape.scrape_until(server.client, lambda now: not now.figures.get("running"), patience)


def kv_used(server: Probe, reading: scrape.Scrape) -> float:
    """The share of the KV cache that is in use, or 0 if the server does not say."""
    totals = (reading.metrics.total(name) for name in server.engine.kv_usage if reading.metrics)
    return next((total for total in totals if total is not None), 0.0)


def back_at(
    server: Probe, before: scrape.Scrape, running: float = 0
) -> Callable[[scrape.Scrape], bool]:
    """A test of a later reading: at most `running` run, in no more KV blocks than `before`."""
    used = kv_used(server, before)
    return lambda now: now.figures.get("running", 0) <= running and kv_used(server, now) <= used


def expect_idle(server: Probe, before: scrape.Scrape) -> str:
    """Raise `Wrong` unless the gauges fall back to where they were `before` our requests."""
    client = server.client
    insist_on_gauge(server, before)
    if before.figures["running"] and not server.spec.managed:
        raise Untestable("other requests are running, so ours cannot be told apart")

    free = back_at(server, before)
    first, ours = None, 0
    for patience in _PATIENCE_S:
        if first:
            # An engine may renew its gauges only at its next step.
            ours += ask_ready(client, server.spec).prompt_tokens or 0
        after = scrape.scrape_until(client, free, patience)
        if after.metrics is None:
            raise NotSupported(after.problem)
        if free(after):
            return "nothing still runs" + " or holds KV blocks" * bool(server.engine.kv_usage)
        first = first or after
    assert first
    if not server.spec.managed and after.growth(first).get("prompt_tokens", 0) > 2 * ours:
        raise Untestable("the gauges also count other traffic, so ours cannot be told apart")
    if running := after.figures.get("running"):
        message = f"{sum(_PATIENCE_S):.0f} s after the last client has left, requests still run"
        raise Wrong("still_running", message, expected="0 running", received=f"{running:.0f}")
    raise Wrong(
        "blocks_leaked",
        "nothing runs, and KV blocks stay in use",
        expected=f"a share of {kv_used(server, before):.4g}",
        received=f"{kv_used(server, after):.4g}",
    )


def expect_stop_at_hang_up(
    server: Probe, hang_up: Callable[[int], Exchange], budgets: Sequence[int]
) -> str:
    """Raise `Wrong` unless generation stops once `hang_up` has left a request with that budget."""
    client, managed = server.client, server.spec.managed
    before = before_hang_up(server)
    gauge, idle = server.engine.counters["running"], before.figures.get("running", 0.0)
    for budget in budgets:
        # A refusal means that the context is too short for this budget.
        if not refused(reply := hang_up(budget)):
            break
    if not reply.ok and reply.error_kind != "cancelled":
        raise unanswered("a request to hang up on", reply)
    # A wait for a busy /metrics is not the time that generation took to stop.
    start = time.monotonic() - client.target.paused_s()
    after = server.metrics(lambda now: now.figures.get("running", 0) <= idle)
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
