"""The KV cache: its size, and its hits on a shared prefix."""

from msgspec.structs import replace
from packaging.version import Version

from servegate.extend import (
    Case,
    Exchange,
    Gauge,
    NotSupported,
    Outcome,
    Prefix,
    Probe,
    Scrape,
    SentCase,
    Untestable,
    Wrong,
    build_workload,
    case_check,
    check,
    spent_on,
)


@check(group="basic", area="caches")
def capacity(server: Probe) -> str:
    """The server reports the size of its KV cache, which baselines then gate."""
    if tokens := server.kv_capacity():
        return f"{tokens:,} tokens of KV cache"
    source = server.engine.kv_capacity
    if source is None:
        raise NotSupported(f"the engine '{server.engine.name}' does not report its KV cache")
    release = server.live.release
    if isinstance(source, Gauge) and release and Version(release) < Version(source.since):
        raise NotSupported(f"{server.engine.name} reports its KV cache from release {source.since}")
    where = source.name if isinstance(source, Gauge) else source.path
    message = f"the server does not report the size of its KV cache in {where}"
    # Elsewhere it may be a gateway, which cannot be told from here.
    if server.spec.managed and server.spec.command is None:
        raise Wrong("unreported", message, expected="a token count", received="none")
    raise NotSupported(message)


@case_check(group="basic", area="caches", applies_to=lambda case: case.prefix is not None)
def prefix_cache(server: Probe, sent: SentCase) -> str:
    """In a case with a shared prefix, a typical repeat has at least half of it cached."""
    prefix, replies = sent.case.prefix, sent.outcome.sample
    assert prefix is not None
    if sent.outcome.failures and not sent.case.allowed_error_rate:
        raise Untestable("some requests failed")
    block = _block(sent.counted.after)
    try:
        return judge_hits(prefix, replies, sent.counted.grew.get("prefix_cache_hits"), block)
    except Outcome:
        # Under load a healthy cache may miss: llama.cpp cannot share a busy slot's prefix.
        (first, *repeats), hits = _repeat_alone(server, sent.case, prefix)
    # One more request than there are replicas, so one of them met a warm cache.
    warmest = max(repeats, key=lambda reply: reply.cached_tokens or 0)
    flag = server.engine.cache_report_flag
    if flag and hits is None and not (warmest.cached_tokens or server.spec.managed):
        raise NotSupported(f"{server.engine.name} reports 0 cached tokens unless it has {flag}")
    unreported = warmest.cached_tokens is None or (flag and not warmest.cached_tokens)
    if unreported and hits == 0 and server.spec.replicas > 1:
        raise Untestable("the replies report no cached tokens, and /metrics shows only one replica")
    try:
        return f"{judge_hits(prefix, [first, warmest], hits, block)}, sent alone after the case"
    except Outcome as outcome:
        outcome.message += ", sent alone after the case"
        raise


def judge_hits(prefix: Prefix, replies: list[Exchange], hits: float | None, block: int) -> str:
    """`hits` is the growth of the server's own counter. `block` is the least that it caches."""
    followers = _followers(replies)
    cached = sorted(e.cached_tokens for e in followers if e.cached_tokens is not None)
    if hits is None and all(e.cached_tokens is None for e in replies):
        raise NotSupported("the server reports neither cached tokens nor a counter of hits")
    shared = prefix.tokens if isinstance(prefix.tokens, int) else prefix.tokens.min
    # Whole blocks always cover half of a prefix, and a chat template alone does not.
    owed = max(1, shared // 2)
    if not followers:
        # Requests that overlap need not hit the cache, but if they did, it works.
        if warm := sum((e.cached_tokens or 0) >= owed for e in replies):
            return f"{warm} of {len(replies)} overlapping requests hit the cache"
        raise NotSupported("no request began after an earlier one of its group had its answer")
    typical = max(cached[len(cached) // 2] if cached else 0, (hits or 0) / len(followers))
    figure = f"{typical:.0f} cached tokens for a typical one of {len(followers)} repeats"
    if typical >= owed:
        return figure
    if shared < block:
        raise NotSupported(f"the prefix of {shared} tokens is shorter than a block of {block}")
    raise Wrong(
        "missed",
        f"a shared prefix of {shared} tokens missed the cache: {figure}",
        min(followers, key=lambda e: e.cached_tokens or 0),
        expected=f"at least {owed} cached",
        received=f"{typical:.0f}",
    )


def _repeat_alone(server: Probe, case: Case, prefix: Prefix) -> tuple[list[Exchange], float | None]:
    """Send a new prefix until some replica has had it twice. Gives the growth of the hits too."""
    count = server.replicas + 1
    again = replace(
        case,
        # Another name gives another prefix, which no earlier request has warmed.
        name=f"{case.name} again",
        prefix=replace(prefix, groups=1, prompts_per_group=count),
        turns=1,
        conversations=None,
        output_tokens=1,
    )
    workload = build_workload(again, salt=server.salt, count_tokens=None, allow_empty=True)
    server.counting.open()
    sent = [server.ask(workload.request(index), "a shared prefix") for index in range(count)]
    # Closing waits for counters that lag, which would otherwise land in the next case.
    return sent, server.counting.close(spent_on(sent)).grew.get("prefix_cache_hits")


def _block(reading: Scrape) -> int:
    """The fewest tokens that the server caches, where it says so."""
    samples = reading.metrics.samples if reading.metrics else []
    sizes = [s.labels.get("block_size", "") for s in samples if "cache_config" in s.name]
    return max((int(size) for size in sizes if size.isdecimal()), default=1)


def _followers(exchanges: list[Exchange]) -> list[Exchange]:
    """The requests that were sent once the server had computed their group's prefix."""
    done = [e for e in exchanges if e.ok and e.group is not None]
    ready: dict[int | None, float] = {}
    for e in done:
        answered = e.due_at + (e.ttft_ms or e.e2e_ms or 0.0) / 1000
        ready[e.group] = min(answered, ready.get(e.group, answered))
    return [e for e in done if e.due_at + (e.queue_ms + e.lag_ms) / 1000 >= ready[e.group]]
