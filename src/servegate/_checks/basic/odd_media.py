import re
from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks.define import Said, check
from servegate._checks.media import media_request
from servegate._checks.outcomes import Wrong, failure_code, quote, refused, unanswered
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Media


@check(
    group="basic",
    area="media",
    needs={"media"},
    each=lambda subject: [kind for kind in subject.media if kind != "video"],
    hurts=True,
)
def odd_media(server: Probe) -> Iterator[Said]:
    """Odd but ordinary files get an answer or a refusal, and the next request works."""
    from servegate._traffic.media.odd import odd_images, odd_sounds

    kind = server.part
    plain, odd = odd_images() if kind == "image" else odd_sounds()
    replies = {name: _send(server, name, media) for name, media in odd.items()}
    twin = _send(server, f"a plain {kind} after odd ones", plain)
    handled = []
    for name, reply in replies.items():
        alike = reply.ok and twin.ok and reply.text.strip() == twin.text.strip()
        server.site.twins[f"{kind}: {name}"] = alike
        if reply.ok:
            handled.append(f"{name} was answered {'like' if alike else 'unlike'} its plain twin")
        elif refused(reply):
            handled.append(f"{name} was refused with {reply.status}")
        else:
            code = f"{re.sub('[^a-z0-9]+', '_', name.lower())}.{failure_code(reply)}"
            message = f"{name} caused {quote(reply)}"
            yield Wrong(code, message, reply, expected="an answer, or a 4xx refusal")
    if not twin.ok:
        raise unanswered(f"a plain {kind} after odd ones", twin)
    if handled:
        yield "; ".join(handled)


def _send(server: Probe, what: str, media: Media) -> Exchange:
    request = media_request(server, server.part, media)
    # A miniature's text soon wanders off on rounding errors alone.
    budget = 2 if server.site.subject.miniature else request.max_tokens
    return server.send(replace(request, allow_empty=True, max_tokens=budget), what)
