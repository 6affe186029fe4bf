"""The fixed coloured image, clip and sound, each asked about once for all of the group's checks."""

import uuid
from collections.abc import Iterable

from servegate._checks.media import about, medium
from servegate._checks.needs import Subject
from servegate._checks.numerics._answers import fixed_answers
from servegate._checks.numerics._asking import Answer, Asker
from servegate._checks.numerics._precision import precision_of
from servegate._checks.probe import Probe
from servegate._records.request import Media, Request

# Any exchange of two channels turns orange into another colour.
FIRST_COLOUR = "orange"
COLOUR_QUESTION = "What color is the circle?"


def kinds_of_media(subject: Subject) -> Iterable[str]:
    return subject.media


def circle(colour: str) -> Media:
    """The pixels never change. The file does, so that no cache has seen it."""
    from servegate._traffic.media.colours import circle_image

    return circle_image(colour, note=uuid.uuid4().hex)


def first_sight(server: Probe) -> tuple[Asker, Answer]:
    """The answer about the kind of media in `server.part`."""
    asker = Asker(server)
    return asker, asker.keep(asker.first(server.part, _request(asker, server.part)))


def media_precision(server: Probe) -> str | None:
    """Text shows the precision best, where the server takes any."""
    if server.site.subject.text_api:
        return server.gathered(fixed_answers).precision
    _, first = server.gathered(first_sight, server.part)
    server.site.precision = precision_of(server, [first], [])
    return server.site.precision


def _request(asker: Asker, kind: str) -> Request:
    if kind == "image":
        return asker.request(circle(FIRST_COLOUR), COLOUR_QUESTION, tokens=10)
    if kind == "video":
        from servegate._traffic.media.colours import circle_clip

        return asker.request(circle_clip(), "What happens in the video?", tokens=6)
    api = "transcription" if kind == "transcription" else "chat"
    return asker.request(*about(kind, medium("audio", "4071")), tokens=12, api=api)
