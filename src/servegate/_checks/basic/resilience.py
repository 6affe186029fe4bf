"""The server is none the worse for a hang-up, a rejected request or recorded traffic."""

import time

from servegate.extend import (
    Exchange,
    Media,
    NotSupported,
    Probe,
    SentCase,
    Wrong,
    case_check,
    check,
    expect_idle,
    expect_stop_at_hang_up,
    media_prompt,
    number_media,
    quote,
    unanswered,
)

_ENDLESS = "Write a very long story about the sea."
# A line of the log may come a moment after the reply that it explains.
_LOG_LAG_S = 1.0


@check(group="basic", area="resilience", needs={"text"}, hurts=True)
def cancellation(server: Probe) -> str:
    """Generation stops when the client hangs up."""

    def hang_up(budget: int) -> Exchange:
        return server.hang_up(
            server.request(_ENDLESS, stream=True, ignore_eos=True, max_tokens=budget)
        )

    return expect_stop_at_hang_up(server, hang_up, budgets=(2000, 400, 100))


@case_check(group="basic", area="resilience", applies_to=lambda case: case.recorded is not None)
def idle(server: Probe, sent: SentCase) -> str:
    """After recorded traffic, no request still runs or holds KV blocks."""
    return expect_idle(server, sent.counted.before)


@check(group="basic", area="resilience", needs={"text", "managed"}, hurts=True, wants_refusals=True)
def recovery(server: Probe) -> str:
    """After an over-long request is rejected, its image or text works again."""
    limit = server.context_length()
    if not limit:
        raise NotSupported("the server states no context length to exceed")
    parts: tuple[str | Media, ...] = (_ENDLESS,)
    taken = 0
    if "image" in server.subject.media:
        # Where the text fits and only the image tips it over, the image is processed and cached
        # before the refusal. That is the state which has wedged servers.
        parts, taken = (
            media_prompt("image", number_media("image", server.numbers.draw())),
            _image_cost(server),
        )
    filler = " the" * (max(limit - taken, 0) + 8)
    overlong = server.request(*parts, filler, max_tokens=1, allow_empty=True)
    rejected = server.send(overlong, "an over-long request")
    what = f"after the over-long request {rejected.id}, an ordinary one"
    ordinary = server.request(*parts, max_tokens=4, allow_empty=True)
    after = server.send(ordinary, what)
    if not after.ok:
        if _may_be_drift(server, image=taken > 0) and server.send(ordinary, what).ok:
            message = f"{what} failed once ({quote(after)}) and then worked"
            raise Wrong("failed_once", message, after, expected="an answer")
        raise unanswered(what, after)
    if rejected.ok:
        raise NotSupported("the server accepted a prompt beyond its context, so none was rejected")
    return f"an over-long request was rejected with {rejected.status}, and the next succeeded"


def _image_cost(server: Probe) -> int:
    """The prompt tokens of a question about one image."""
    parts = media_prompt("image", number_media("image", server.numbers.draw()))
    request = server.request(*parts, max_tokens=1, allow_empty=True)
    return server.ask(request, "one image").prompt_tokens or 0


def _may_be_drift(server: Probe, *, image: bool) -> bool:
    """Whether the engine failed on purpose, to mend its media cache. Its log says so."""
    text = server.engine.cache_drift_log
    if not server.spec.managed:
        # There is no log to read, so the pattern must do.
        return bool(text) and image
    deadline = time.monotonic() + _LOG_LAG_S
    while text and text not in server.log() and time.monotonic() < deadline:
        time.sleep(0.02)
    return text is not None and text in server.log()
