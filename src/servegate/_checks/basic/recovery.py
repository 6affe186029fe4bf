import time

from servegate._checks import scrape
from servegate._checks.define import check
from servegate._checks.media import about, medium
from servegate._checks.outcomes import NotSupported, Wrong, quote, unanswered
from servegate._checks.probe import Probe
from servegate._records.request import Media


@check(group="basic", area="resilience", needs={"text", "managed"}, hurts=True, wants_refusals=True)
def recovery(server: Probe) -> str:
    """After an over-long request is rejected, its image or text works again."""
    limit = server.context_length()
    if not limit:
        raise NotSupported("the server states no context length to exceed")
    parts: tuple[str | Media, ...] = ("Write a very long story about the sea.",)
    taken = 0
    if "image" in server.site.subject.media:
        # Where the text fits and only the image tips it over, the image is processed and cached
        # before the refusal. That is the state which has wedged servers.
        parts, taken = about("image", medium("image", server.numbers.draw())), _image_cost(server)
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
    parts = about("image", medium("image", server.numbers.draw()))
    request = server.request(*parts, max_tokens=1, allow_empty=True)
    return server.ask(request, "one image").prompt_tokens or 0


def _may_be_drift(server: Probe, *, image: bool) -> bool:
    """Whether the engine failed on purpose, to mend its media cache. Its log says so."""
    text = server.engine.cache_drift_log
    if not server.spec.managed:
        # There is no log to read, so the pattern must do.
        return bool(text) and image
    # The line may come a moment after the reply that it explains.
    deadline = time.monotonic() + scrape.LAG_S / 12
    while text and text not in server.log() and time.monotonic() < deadline:
        time.sleep(0.02)
    return text is not None and text in server.log()
