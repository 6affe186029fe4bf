"""When the engine behind a gateway breaks, the gateway's client must learn of it."""

from collections.abc import Iterator

from servegate._checks.agents._shapes import agent_apis
from servegate._checks.agents.requests import require_api
from servegate.extend import (
    NO_FINISH,
    Exchange,
    Probe,
    Said,
    Subject,
    Wrong,
    check,
    error_goes_unnoticed,
    parrot_of,
    reply_when_broken,
)

# How the engine breaks, whether in a stream, and that in words.
_BREAKS = (
    ("dies", True, "died in a stream"),
    ("dies", False, "died before its reply"),
    ("stalls", True, "stalled in a stream, and then died"),
    ("busy", True, "answered 429"),
)
_UNNOTICED = "unnoticed", "got an error in a form that the API's official client skips"


def _behind_a_gateway(subject: Subject) -> list[str]:
    return agent_apis(subject) if len(subject.spec.engines_behind) == 1 else []


def _fault(reply: Exchange) -> tuple[str, str] | None:
    """An error status, an error event and a connection that breaks all make a client raise."""
    if reply.error_kind == "timeout":
        return "hangs", "was left waiting"
    if reply.ok or reply.error_kind == "empty" or NO_FINISH in str(reply.error):
        return "clean_end", "got a reply that ends cleanly, with no error"
    return None


@check(group="agents", needs={"parrot"}, each=_behind_a_gateway, hurts=True, wants_refusals=True)
def broken_backend(server: Probe) -> Iterator[Said]:
    """If the engine behind a gateway dies, stalls or answers 429, the client gets an error."""
    require_api(server)
    plain, faults = parrot_of(server).say("one", server.api).request, list[Said]()
    for how, stream, words in _BREAKS:
        fault = _fault(reply := reply_when_broken(server, how, stream=stream))
        # This waits for a gateway that has shut its engine off for a while.
        server.ask(plain, after := f"a request after the engine {words}")
        if reply.error_kind == "server":
            fault = _UNNOTICED if error_goes_unnoticed(server, how, stream=stream) else None
            server.ask(plain, after)
        if fault:
            code = f"{how}.{'streamed' if stream else 'unary'}.{fault[0]}"
            message = f"the engine {words}, and the client {fault[1]}"
            faults.append(Wrong(code, message, reply, expected="an error", received=fault[1]))
    yield from faults or [f"each of {len(_BREAKS)} breaks reached the client as an error"]
