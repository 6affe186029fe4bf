"""What a client gets wrong, or gives up on, gets a 4xx or an end, and harms nothing else."""

import time
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._checks.api.samples import TEXT_APIS, all_apis, nouns, samples_of, smallest
from servegate.extend import (
    Endpoint,
    NotSupported,
    Probe,
    Said,
    Untestable,
    Wrong,
    back_at,
    before_hang_up,
    check,
    failure_code,
    has_other_traffic,
    kv_used,
    quote,
    refused,
    unanswered,
    way,
)

# No server can answer these. Any other may be forgiven, except by an engine that is strict.
_HOPELESS = ("not_json", "no_prompt")


@check(group="api", each=all_apis, hurts=True, wants_refusals=True)
def mistakes(server: Probe) -> Iterator[Said]:
    """Ordinary mistakes in a request get a 4xx and never a 5xx, and the next request works."""
    good = smallest(server, "Hello")
    api, raw = good.api, server.raw(good)
    bodies = {"not_json": raw.body[:-2]}
    for name, body in _mistaken(server.endpoint, msgspec.json.decode(raw.body)):
        bodies[name] = msgspec.json.encode(body)
    requests = [replace(raw, body=body, allow_empty=True) for body in bodies.values()]
    faults, forgiven = list[Said](), []
    for name, reply in zip(bodies, server.send_together(requests, "a mistake"), strict=True):
        if refused(reply):
            continue
        if reply.ok and name not in _HOPELESS and not server.engine.strict_requests:
            forgiven.append(name)
            continue
        code = "accepted" if reply.ok else failure_code(reply)
        got = "an answer" if reply.ok else quote(reply)
        message = f"the mistake '{name.replace('_', ' ')}' got {got}"
        faults.append(Wrong(f"{name}.{code}", message, reply, expected="a 4xx"))
    server.behaves(f"mistakes forgiven on {api}", ", ".join(forgiven) or "none")
    if not (after := server.send(good, "the request after some mistakes")).ok:
        faults.append(unanswered("the request after some mistakes", after))
    count = f"{len(bodies) - len(forgiven)} mistakes got a 4xx, {len(forgiven)} were forgiven"
    yield from faults or [f"{count}, and the next request worked"]


def _mistaken(endpoint: Endpoint, good: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each keeps the budget of one token, in case it is forgiven."""
    prompt = endpoint.fields.prompt
    yield "no_prompt", {key: value for key, value in good.items() if key != prompt}
    yield "prompt_type", good | {prompt: True}
    yield "empty_list", good | {prompt: []}
    yield "unknown_model", good | {"model": "no-such-model"}
    if temperature := endpoint.fields.temperature:
        yield "temperature_type", good | {temperature: "warm"}
        yield "negative_temperature", good | {temperature: -1}
    for name, fields in endpoint.mistakes.items():
        yield name, {**good, **fields}


@check(group="api", needs={"managed"}, each=all_apis, hurts=True, wants_refusals=True)
def too_long(server: Probe) -> Iterator[Said]:
    """A prompt beyond the context gets a 4xx, and is not cut to fit."""
    if not (limit := server.context_length()):
        raise NotSupported("the server states no context length to exceed")
    words = limit + 64
    requests = [unary := smallest(server, nouns(words))]
    if server.endpoint.fields.stream:
        requests.append(replace(unary, stream=True))
    replies = server.send_together(requests, "an over-long request")
    for request, reply in zip(requests, replies, strict=True):
        if reply.ok and (reply.prompt_tokens or words) >= words:
            yield NotSupported(f"a prompt of {words:,} words was accepted, and not seen to be cut")
        elif not refused(reply):
            how, code = way(request), "cut" if reply.ok else failure_code(reply)
            got = f"was cut to {reply.prompt_tokens} tokens" if reply.ok else f"got {quote(reply)}"
            message = f"a {how} prompt of {words:,} words, for a context of {limit:,}, {got}"
            yield Wrong(f"{how}.{code}", message, reply, expected="a 4xx")
    if all(map(refused, replies)):
        yield f"{words:,} words were refused with {replies[0].status}"


_ENDLESS = "Write a very long story about the sea."
_BUDGET = 1500


@check(group="api", needs={"text"}, each=TEXT_APIS, hurts=True)
def hang_ups(server: Probe) -> Iterator[Said]:
    """After a hang-up on any API, running requests and used KV blocks fall back."""
    client, api = server.client, samples_of(server).api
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
    after = server.metrics(free)
    # A small model spends its budget within our patience. A quick one may outrun the hang-up.
    grew, ours = after.growth(before), 0
    seconds = time.monotonic() - client.target.paused_s() - start
    if seconds > 1 and grew.get("output_tokens", 0) == budget:
        message = "after a hang-up, the request ran on to its budget"
        raise Wrong("went_on", message, reply, expected="an end", received=f"{budget} tokens")
    if not free(after):
        # A slow engine sees a hang-up only at its next step, and this reply shows that one came.
        ours = server.ask(replace(request, stream=False, max_tokens=1)).prompt_tokens or 0
        after = server.metrics(free, lags=1 / 6)
    if free(after):
        blocks = " and used KV blocks" if server.engine.kv_usage else ""
        yield f"running requests{blocks} fell back"
        return
    crowded = after.growth(before).get("prompt_tokens", 0) > 2 * ours
    running = after.figures.get("running", 0) - stuck
    if not server.spec.managed and (crowded or running > 1):
        raise Untestable("the gauges also count other traffic, so ours cannot be told apart")
    if running > 0:
        message = f"{seconds:.0f} s after a hang-up, the request still runs"
        raise Wrong("went_on", message, reply, expected="0 running", received=f"{running:.0f}")
    message = "after a hang-up nothing runs, and KV blocks stay in use"
    expected, received = f"a share of {kv_used(server, before):.4g}", kv_used(server, after)
    raise Wrong("blocks_leaked", message, reply, expected=expected, received=f"{received:.4g}")
