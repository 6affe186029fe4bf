"""Media with a number in it, and the question that asks for that number."""

from servegate._checks.probe import PADDING, Probe
from servegate._records.request import Media, Request

_QUESTIONS = {
    "image": "What number is in the image?",
    "video": "What number is shown in the video?",
    "audio": "Which digits are spoken in the recording?",
}
# Any instruction about order or brevity makes SmolVLM2 drop or swap a number.
_SEVERAL = "What numbers are in the images?"


def number_media(kind: str, number: str) -> Media:
    """An image, clip or sound with this number in it. All of a kind cost the same tokens."""
    if kind == "image":
        from servegate._traffic.media.images import number_image

        return number_image(number)
    if kind == "video":
        from servegate._traffic.media.video import number_clip

        # Every clip opens on the same blank frame: a decoder that is stuck there sees no number.
        return number_clip(["", *[number] * 7], (224, 224))
    from servegate._traffic.media.audio import spoken_number

    return spoken_number(number, seconds=4.0)


def odd_files(kind: str) -> tuple[Media, dict[str, Media]]:
    """A plain image or sound, and by name the same in odd but valid encodings."""
    from servegate._traffic.media.odd import odd_images, odd_sounds

    return odd_images() if kind == "image" else odd_sounds()


def media_question(kind: str, count: int = 1) -> str:
    """The question that asks for the numbers in so many `number_media`."""
    return _SEVERAL if count > 1 else _QUESTIONS[kind]


def media_prompt(kind: str, *media: Media, padding: int = 0) -> tuple[str | Media, ...]:
    """The parts of a question about `media`, which have no text between them."""
    if kind == "transcription":
        return media
    return (*media, PADDING * padding + media_question(kind, len(media)))


def media_request(
    server: Probe, kind: str, *media: Media, padding: int = 0, tokens: int | None = None
) -> Request:
    """A request that asks for the numbers in `media`, on chat or as a transcription."""
    api = "transcription" if kind == "transcription" else "chat"
    parts = media_prompt(kind, *media, padding=padding)
    return server.request(*parts, tokens=tokens or 24 + 24 * len(media), api=api)
