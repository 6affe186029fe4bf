import time
from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks import scrape
from servegate._checks.api._samples import samples_of, text_apis
from servegate._checks.define import Said, check
from servegate._checks.idleness import back_at, before_hang_up, has_other_traffic, kv_used
from servegate._checks.outcomes import NotSupported, Untestable, Wrong, refused, unanswered
from servegate._checks.probe import Probe

_ENDLESS = "Write a very long story about the sea."
_BUDGET = 1500


@check(group="api", needs={"text"}, each=text_apis, hurts=True)
def hang_ups(server: Probe) -> Iterator[Said]:
    """After a hang-up on any API, running requests and used KV blocks fall back."""
    client, api = server.site.client, samples_of(server).api
    if has_other_traffic(server):
        raise Untestable("other requests are running, so ours cannot be told apart")
    before = before_hang_up(server)
    # What an earlier hang-up left running for good is not this one's fault.
    stuck = before.figures.get("running", 0)
    budget = min(_BUDGET, (server.context_length() or 2 * _BUDGET) // 2)
    request = server.request(
        _ENDLESS, api=api, stream=True, ignore_eos=True, max_tokens=budget, allow_empty=True
    )
    reply = server.hang_up(request)
    if refused(reply):
        raise NotSupported("the request to hang up on was refused", reply)
    if not reply.ok and reply.error_kind != "cancelled":
        raise unanswered("a request to hang up on", reply)

    # A wait for a busy /metrics is not the time that generation took to stop.
    free, start = back_at(server, before, stuck), time.monotonic() - client.target.paused_s()
    after = scrape.scrape_until(client, free, scrape.LAG_S)
    # A small model spends its budget within our patience. A quick one may outrun the hang-up.
    grew, ours = after.growth(before), 0
    seconds = time.monotonic() - client.target.paused_s() - start
    if seconds > 1 and grew.get("output_tokens", 0) == budget:
        message = "after a hang-up, the request ran on to its budget"
        raise Wrong("went_on", message, reply, expected="an end", received=f"{budget} tokens")
    if not free(after):
        # A slow engine sees a hang-up only at its next step, and this reply shows that one came.
        ours = server.ask(replace(request, stream=False, max_tokens=1)).prompt_tokens or 0
        after = scrape.scrape_until(client, free, scrape.LAG_S / 6)
    if free(after):
        blocks = " and used KV blocks" if server.engine.kv_usage else ""
        yield f"running requests{blocks} fell back"
        return
    crowded = after.growth(before).get("prompt_tokens", 0) > 2 * ours
    running = after.figures.get("running", 0) - stuck
    if not server.spec.managed and (crowded or running > 1):
        raise Untestable("the gauges also count other traffic, so ours cannot be told apart")
    if running > 0:
        message = f"{scrape.LAG_S:.0f} s after a hang-up, the request still runs"
        raise Wrong("went_on", message, reply, expected="0 running", received=f"{running:.0f}")
    message = "after a hang-up nothing runs, and KV blocks stay in use"
    expected, received = f"a share of {kv_used(server, before):.4g}", kv_used(server, after)
    raise Wrong("blocks_leaked", message, reply, expected=expected, received=f"{received:.4g}")
