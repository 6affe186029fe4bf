"""Caches beyond one engine's own: a KV connector's store, and those of data-parallel ranks."""

from servegate._checks.features._scripts import expect_script, fresh_script, reciting
from servegate.extend import (
    Message,
    NotSupported,
    Probe,
    Wrong,
    check,
    send_with_header,
    use_control,
)

# Tokens before the script, so that it lies at other places in the blocks.
_SHIFTS = (0, 50, 120, 250)


@check(group="features", area="KV connector", needs={"parrot", "kv_connector"})
def kv_connector(server: Probe) -> str:
    """With the engine's own cache emptied, a connector gives each prompt its own KV data back."""
    controls = server.engine.controls
    scripts = [fresh_script(server) for _ in _SHIFTS]
    requests = [
        reciting(server, script, before=[Message("system", (" so" * shift,))] if shift else [])
        for script, shift in zip(scripts, _SHIFTS, strict=True)
    ]
    # As long as the first, and with all but its script in common.
    scripts.append(scripts[0].replace("One ", "Two "))
    requests.append(reciting(server, scripts[-1]))
    for request, script in zip(requests, scripts, strict=True):
        expect_script(server.send(request), script, "stored", "a new prompt")
    loaded = 0.0
    for code, at_once in (("loaded", 1), ("loaded_together", len(requests))):
        use_control(server, controls.empty_cache, "empty the prefix cache")
        before, replies = server.metrics(), server.client.send_all(requests, concurrency=at_once)
        for reply, script in zip(replies, scripts, strict=True):
            expect_script(reply, script, code, "a prompt whose KV data the connector has")
        hits = str(controls.connector_hits)
        after = server.metrics(lambda now: now.grown(before, hits) > 0)  # noqa: B023
        if not after.grown(before, hits):
            message = f"the connector loaded nothing of prompts that it had seen, by {hits}"
            raise Wrong("unused", message, replies[0], expected="some tokens", received="none")
        loaded += after.grown(before, hits)
    return f"{len(requests)} prompts were right, with {loaded:,.0f} tokens from the connector"


@check(group="features", area="data parallelism", needs={"parrot", "data_parallel"})
def ranks(server: Probe) -> str:
    """A request goes to the data-parallel rank that it names, which has a cache of its own."""
    header, script = server.engine.controls.rank_header, fresh_script(server)
    if header is None:
        raise NotSupported(f"{server.engine.name} has no header that names a rank")
    request, cached = reciting(server, script), []
    for rank in "0011":
        reply = send_with_header(server, request, header, rank)
        expect_script(reply, script, "named", f"a request for rank {rank}")
        cached.append(reply.cached_tokens or 0)
    if not any(cached):
        raise NotSupported("it reports no cached tokens, by which the ranks are told apart")
    if not (cached[1] > cached[0] and cached[3] > cached[2]):
        message = "one prompt, sent twice to each rank, is not cached just the second time on each"
        wrong = Wrong("routing", message, reply, expected="0, many, 0, many", received=str(cached))
        wrong.symptom = "other cached tokens"
        raise wrong
    return f"twice to each of two ranks, a prompt had {cached} cached tokens"
