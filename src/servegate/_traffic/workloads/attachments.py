"""The media of a request, and its place in the text.

`shape` keys decide counts, sizes and places, and `content` keys what is drawn or spoken.
The encoders are imported on first use, so that text cases never pay for them.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from servegate._plan.cases import Audio, Case, Images, Prefix, Video, dimensions
from servegate._records.request import Media
from servegate._traffic.workloads.draws import choose, draw, key_number

MediaSpec = Images | Video | Audio
Placed = tuple[float, Sequence[Media]]
# Longer numbers are misheard more often, and prove no more.
_MOST_SPOKEN_DIGITS = 4


class Artist(Protocol):
    """Makes a case's media. Each seed gives other content."""

    def image(self, size: tuple[int, int], format: str, seed: int) -> Media: ...
    def frames(self, size: tuple[int, int], count: int, format: str, seed: int) -> list[Media]:
        """One clip for `mp4`, and else an image for each frame."""

    def sound(self, seconds: float, seed: int) -> Media: ...


class NumberArtist:
    """Draws and speaks numbers, which a trained model can read back."""

    def image(self, size: tuple[int, int], format: str, seed: int) -> Media:
        return self.frames(size, 1, format, seed)[0]

    def frames(self, size: tuple[int, int], count: int, format: str, seed: int) -> list[Media]:
        texts = _numbers(seed, count)
        if format == "mp4":
            from servegate._traffic.media.video import number_clip

            return [number_clip(texts, size, seed)]

        from servegate._traffic.media.images import number_image

        return [number_image(text, size, format, seed + n) for n, text in enumerate(texts)]

    def sound(self, seconds: float, seed: int) -> Media:
        from servegate._traffic.media.audio import digits_that_fit, spoken_number

        digits = min(max(1, digits_that_fit(seconds)), _MOST_SPOKEN_DIGITS)
        return spoken_number(_numbers(seed, 1)[0][:digits], seconds, seed)


def media_specs(holder: Case | Prefix | None) -> dict[str, MediaSpec]:
    """The `images`, `video` and `audio` that are set."""
    specs = {key: getattr(holder, key, None) for key in ("images", "video", "audio")}
    return {key: spec for key, spec in specs.items() if spec is not None}


def load_files(case: Case) -> dict[Path, Media]:
    """The user's own media files. Raises UsageError for one that is missing or bad."""
    loaded = {}
    for holder in (case, case.prefix):
        for key, spec in media_specs(holder).items():
            for path in spec.files:
                from servegate._traffic.media.images import load_media

                loaded[path] = load_media(path, key.removesuffix("s"))
    return loaded


def attachments(
    holder: Case | Prefix,
    files: Mapping[Path, Media],
    number: int,
    shape: str,
    content: str,
    artist: Artist,
) -> list[Placed]:
    """The media of the request or prefix `number`. Own files are taken in turn."""
    placed: list[Placed] = []
    for key, spec in media_specs(holder).items():
        count = draw(spec.count, f"{shape}/{key}")
        for item in range(count):
            item_shape = f"{shape}/{key}/{item}"
            if spec.files and not spec.weights:
                media = [files[spec.files[(number * count + item) % len(spec.files)]]]
            elif spec.files:
                media = [files[spec.files[choose(len(spec.files), spec.weights, item_shape)]]]
            else:
                media = _generate(spec, item_shape, key_number(f"{content}/{key}/{item}"), artist)
            placed.append((position(spec.at, item_shape), media))
    return placed


def position(at: float | None, shape: str) -> float:
    return key_number(f"{shape}/at") / 2**64 if at is None else at


def interleave(text: str, placed: Sequence[Placed]) -> tuple[str | Media, ...]:
    """Put media between words. The pieces of text add up to `text`."""
    parts: list[str | Media] = []
    words = text.split(" ") if placed else []
    start = 0
    for at, media in sorted(placed, key=lambda entry: entry[0]):
        end = len(" ".join(words[: round(at * len(words))]))
        parts += [text[start:end], *media]
        start = end
    return tuple(part for part in (*parts, text[start:]) if part)


def _generate(spec: MediaSpec, shape: str, seed: int, artist: Artist) -> list[Media]:
    if isinstance(spec, Audio):
        return [artist.sound(spec.seconds[choose(len(spec.seconds), spec.weights, shape)], seed)]
    if isinstance(spec, Images):
        size = dimensions(spec.sizes[choose(len(spec.sizes), spec.weights, shape)])
        return [artist.image(size, spec.format, seed)]
    option = choose(max(len(spec.sizes), len(spec.frames)), spec.weights, shape)
    size = dimensions(spec.sizes[option % len(spec.sizes)])
    count = spec.frames[option % len(spec.frames)]
    return artist.frames(size, count, spec.format.removesuffix("_frames"), seed)


def _numbers(seed: int, count: int) -> list[str]:
    return [str(1000 + key_number(f"{seed}/{item}") % 9000) for item in range(count)]
