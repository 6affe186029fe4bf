"""Fills in what earlier releases did not store, as their files load."""

from msgspec.structs import replace

from servegate._records.exchange import Exchange
from servegate._records.run import Policy, Run
from servegate._system.origin import origin_of

# Before an exchange named its API, the end of its path did, and any other path was chat.
_APIS = {
    "/chat/completions": "chat",
    "/completions": "completion",
    "/audio/transcriptions": "transcription",
    "/embeddings": "embedding",
    "/responses": "responses",
    "/messages": "messages",
}


def upgraded_run(run: Run, *, has_policy: bool) -> Run:
    # A run with no policy says only that it was narrowed in some way.
    policy = run.policy if has_policy else Policy(fewer_cases=run.partial or bool(run.shard))
    if not policy.plan_names:
        heads = (diff.head.server for diff in run.diffs if ":" in diff.head.server)
        policy = replace(policy, plan_names={head: head.partition(":")[2] for head in heads})
    origins = {server.scope: origin_of(server) for server in run.servers}
    cases = [
        replace(case, origin=origins.get(case.scope.within(None)))
        if case.origin is None and not has_policy
        else case
        for case in run.cases
    ]
    return replace(run, policy=policy, cases=cases)


def upgraded_exchange(exchange: Exchange) -> Exchange:
    if exchange.api == "chat":
        route = exchange.path.partition("?")[0].rstrip("/")
        exchange.api = next((api for end, api in _APIS.items() if route.endswith(end)), "chat")
    return exchange
