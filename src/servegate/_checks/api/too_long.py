from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks.api._samples import all_apis, smallest
from servegate._checks.api.whole_prompt import nouns
from servegate._checks.define import Said, check
from servegate._checks.outcomes import NotSupported, Wrong, failure_code, quote, refused, way
from servegate._checks.probe import Probe


@check(group="api", needs={"managed"}, each=all_apis, hurts=True, wants_refusals=True)
def too_long(server: Probe) -> Iterator[Said]:
    """A prompt beyond the context gets a 4xx, and is not cut to fit."""
    if not (limit := server.context_length()):
        raise NotSupported("the server states no context length to exceed")
    words = limit + 64
    requests = [unary := smallest(server, nouns(words))]
    if unary.api != "embedding":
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
