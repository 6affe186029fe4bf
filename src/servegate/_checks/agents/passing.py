"""What a gateway must pass on at once: each token of a stream, and a client's hang-up."""

from itertools import cycle, islice

from servegate._checks.agents._shapes import agent_apis
from servegate._checks.agents.requests import require_api
from servegate.extend import (
    Exchange,
    Probe,
    Subject,
    Untestable,
    Wrong,
    check,
    expect_stop_at_hang_up,
    parrot_of,
)

_TRIES = 3
# A shorter generation is lost in the noise of a busy machine.
_LEAST_MS = 25.0
_PATIENCE_S = 0.3


@check(group="agents", needs={"parrot"}, each=agent_apis)
def stream_pace(server: Probe) -> str:
    """A stream arrives as it is made, and is not held back until its end."""
    require_api(server)
    parrot = parrot_of(server)

    def streamed(words: int) -> Exchange:
        # Ollama gives up on a model that says one token again and again.
        text = "one" + "".join(islice(cycle((" two", " one")), words))
        said = parrot.say(text, server.api, stream=True, tokens=words + 16)
        return server.ask(said.request, "a long stream")

    # A short one is enough for nearly every healthy server, and a slow one takes long.
    for words in (60, *[parrot.longest_script - 8] * _TRIES):
        reply = streamed(words)
        first, whole = reply.ttft_ms or 0.0, reply.e2e_ms or 0.0
        if first < whole / 2:
            return f"the first of {words} tokens came after {first:.0f} ms of {whole:.0f}"
    # What is not spent on generating, such as a queue or a slow network, delays a short one too.
    overhead = max(streamed(1).e2e_ms or 0.0 for _ in range(_TRIES))
    if first - overhead < max(_LEAST_MS, (whole - overhead) / 2):
        raise Untestable("the answer is made too quickly to tell whether it is held back")
    message = f"a stream is held back: its first token came after {first:.0f} ms of {whole:.0f}"
    expected = f"after about {overhead:.0f} ms, as in a short answer"
    raise Wrong("buffered", message, reply, expected=expected, received="at the stream's end")


def _once(subject: Subject) -> list[None]:
    return [None] * bool(agent_apis(subject))


@check(group="agents", needs={"parrot"}, each=_once, hurts=True)
def unary_cancellation(server: Probe) -> str:
    """Generation stops when the client of a request that is not streamed hangs up."""

    def given_up(budget: int) -> Exchange:
        request = server.request("Go on.", ignore_eos=True, max_tokens=budget, allow_empty=True)
        if (reply := server.client.give_up(request, _PATIENCE_S)).ok:
            raise Untestable("the answer came before the client could hang up")
        return reply

    return expect_stop_at_hang_up(server, given_up, budgets=(3800, 900))
