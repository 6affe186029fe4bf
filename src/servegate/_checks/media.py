"""Media with a number in it, and the question that asks for that number."""

from servegate._checks.probe import PADDING, Probe
from servegate._records.request import Media, Request

QUESTIONS = {
    "image": "What number is in the image?",
    "video": "What number is shown in the video?",
    "audio": "Which digits are spoken in the recording?",
}
# Any instruction about order or brevity makes SmolVLM2 drop or swap a number.
SEVERAL = "What numbers are in the images?"


def medium(kind: str, number: str) -> Media:
    """Media of one kind all have one size, so that they must cost the same tokens."""
    if kind == "image":
        from servegate._traffic.media.images import number_image

        return number_image(number)
    if kind == "video":
        from servegate._traffic.media.video import number_clip

        # Every clip opens on the same blank frame: a decoder that is stuck there sees no number.
        return number_clip(["", *[number] * 7], (224, 224))
    from servegate._traffic.media.audio import spoken_number

    return spoken_number(number, seconds=4.0)


def about(kind: str, *media: Media, padding: int = 0) -> tuple[str | Media, ...]:
    """The parts of a question about `media`, which have no text between them."""
    if kind == "transcription":
        return media
    return (*media, PADDING * padding + (SEVERAL if len(media) > 1 else QUESTIONS[kind]))


def media_request(
    server: Probe, kind: str, *media: Media, padding: int = 0, tokens: int | None = None
) -> Request:
    api = "transcription" if kind == "transcription" else "chat"
    parts = about(kind, *media, padding=padding)
    return server.request(*parts, tokens=tokens or 24 + 24 * len(media), api=api)
