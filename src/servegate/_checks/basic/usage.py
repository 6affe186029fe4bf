from msgspec.structs import replace

from servegate._apis.asked import Asked
from servegate._checks.define import check
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._engines.openai import OPENAI
from servegate._records.exchange import Exchange


def _can_be_true(request: Asked, reply: Exchange) -> bool:
    prompt, output = reply.prompt_tokens, reply.output_tokens
    if prompt is None or output is None:
        return False

    def wrong(code: str, what: str, expected: str, figure: int | None) -> Wrong:
        message = f"{what}: expected {expected}, and usage says {figure}"
        return Wrong(code, message, reply, expected=expected, received=str(figure))

    if reply.total_tokens not in (None, prompt + output):
        expected = f"a total of {prompt} + {output} = {prompt + output}"
        raise wrong("total", "the usage does not add up", expected, reply.total_tokens)
    # A probe's budget is judged by the check that set it.
    if reply.max_tokens is not None and reply.phase != "probe":
        most = reply.max_tokens * max(reply.n, len(reply.choices))
        if output > most:
            expected = f"at most {most} output tokens"
            raise wrong("over_budget", "the token budget was overrun", expected, output)
    if output == 0 and reply.text:
        expected = "at least 1 output token"
        raise wrong("uncounted", "text came back that was not counted", expected, output)
    if (cached := reply.cached_tokens) is not None and cached > prompt:
        expected = f"at most {prompt} cached tokens"
        raise wrong("cached", "more was cached than sent", expected, cached)
    return True


@check(group="basic", area="token counts", needs={"text"}, every_reply=_can_be_true)
def usage(server: Probe) -> str:
    """Every reply's usage adds up and keeps its budget, and streamed usage equals unary."""
    request = server.request("What is the capital of France?", tokens=16)
    streamed = server.ask(replace(request, stream=True), "a streamed question")
    unary = server.ask(request, "a unary question")
    for way, reply in (("streamed", streamed), ("unary", unary)):
        if reply.prompt_tokens is None or reply.output_tokens is None:
            message = f"the server sends no usage with a {way} reply"
            if server.engine.name == OPENAI.name:
                raise NotSupported(message)
            missing = {"output_tokens": None}
            raise Wrong(
                "missing", message, reply, expected="token counts", received="none", faulty=missing
            )
    fields = ["prompt_tokens"]
    # Greedy text may differ between a cold and a warm cache, and its length with it.
    same = (streamed.text.strip(), streamed.reasoning) == (unary.text.strip(), unary.reasoning)
    if same or streamed.finish_reason == unary.finish_reason == "length":
        fields.append("output_tokens")
    for name in fields:
        expected, received = getattr(unary, name), getattr(streamed, name)
        if expected != received:
            raise Wrong(
                f"streamed_{name}",
                f"one request counts {received} {name.replace('_', ' ')} streamed and "
                f"{expected} unary",
                streamed,
                expected=f"{expected}, as in the unary {unary.id}",
                received=str(received),
                faulty={name: None},
            )
    return "streamed and unary usage agree, and totals add up"
