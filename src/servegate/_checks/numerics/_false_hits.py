"""Judges the count of cached tokens in a reply that the cache had no right to serve."""

from servegate.extend import Exchange, NotSupported, Outcome, Probe, Untestable, Wrong


def refuse_false_hit(reply: Exchange, shared: int) -> None:
    """The prompt has at most `shared` tokens in common with the start of any earlier one."""
    if (reply.cached_tokens or 0) > shared:
        raise Wrong(
            "false_hit",
            "a prompt was served from the cache of another, which differs in an early word",
            reply,
            expected=f"at most {shared} cached tokens",
            received=str(reply.cached_tokens),
            faulty={"cached_tokens": None},
        )


def cache_not_shown(server: Probe, message: str) -> NotSupported:
    """Among replicas, it is chance whether a request finds what an earlier one left."""
    return (Untestable if server.replicas > 1 else NotSupported)(message)


def not_cold(server: Probe, reply: Exchange) -> Outcome:
    """For a request that was told to leave the cache alone, and used it."""
    reused = reply.cached_tokens
    message = f"a request that was told to leave the cache alone reused {reused} tokens"
    # Token ids show that the engine's own fields reach it.
    if not (server.spec.managed or reply.prompt_token_ids):
        message += ", so no answer is surely cold. Does a gateway drop fields?"
        return cache_not_shown(server, message)
    return Wrong(
        "not_cold",
        message,
        reply,
        expected="0 cached tokens",
        received=str(reused),
        faulty={"cached_tokens": 0},
    )
