"""Media that are made for a parrot. The `content` of each is what the parrot must say of it."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from PIL import Image, ImageOps

from servegate._models.parrot import readout
from servegate._models.parrot.readout import PATCH, Size
from servegate._records.request import Media
from servegate._traffic.media.painted import image_file, painted
from servegate._traffic.media.tones import encode_sound, tone_samples
from servegate._traffic.media.video import encode_clip

RATE = 16_000
# How long a tone lasts for one token of the parrot that hears, and of the one that transcribes.
TOKEN_SECONDS = {"audio": 0.04, "transcription": 0.2}


@dataclass(frozen=True)
class Specimen:
    """A medium that may rightly be read in more ways than one, or that has a usual wrong way."""

    media: Media
    # Whether a server may refuse it.
    is_optional: bool = True
    # Whether a codec may shift its tones a little.
    loosely: bool = False
    # Whether its `content` is only how the readout ends.
    end_only: bool = False
    # Each acceptable way by name, with its readout, in place of `content`.
    policies: Mapping[str, str] = field(default_factory=dict)
    # Each known wrong way, as it finishes "the model got ...", with its readout.
    mistakes: Mapping[str, str] = field(default_factory=dict)


def picture(seed: object, size: Size = (128, 96), frames: int = 0) -> Image.Image:
    """It has one colour for each patch that the model gets, as an image or among `frames`."""
    width, height = readout.fitted(size, frames)
    return painted(size, (width // PATCH, height // PATCH), seed)


def image(seed: object, size: Size = (128, 96), format: str = "png") -> Media:
    drawn = picture(seed, size)
    return image_file(drawn, format, readout.of_image(drawn))


def near_twins(seed: object) -> tuple[Media, dict[str, Media]]:
    """An image, and others that a careless cache key takes for it, by what they differ in."""
    # Bands across it are bands in either shape.
    first = painted((256, 64), (1, 4), seed)
    corner = first.copy()
    corner.paste(ImageOps.invert(first.crop(box := (224, 48, 240, 64))), box)
    twins = {"shape": Image.frombytes("RGB", (128, 128), first.tobytes()), "corner": corner}
    files = {name: image_file(one, "png", readout.of_image(one)) for name, one in twins.items()}
    return image_file(first, "png", readout.of_image(first)), files


def frames(seed: object, count: int, rate: float, size: Size = (96, 64)) -> list[Image.Image]:
    taken = len(readout.frames_taken(count, rate))
    return [picture(f"{seed} {number}", size, taken) for number in range(count)]


def clip_of(
    pictures: Sequence[Image.Image], rate: Fraction | int, subtype: str = "mp4", **encoding: Any
) -> Media:
    data = encode_clip(pictures, pictures[0].size, rate=rate, **encoding)
    return Media("video", f"video/{subtype}", data, readout.of_clip(pictures, float(rate)))


def clip(seed: object, count: int = 4, rate: int = 2, size: Size = (96, 64)) -> Media:
    return clip_of(frames(seed, count, rate, size), rate)


def melody(seed: object, count: int, highest: int = 9) -> str:
    """So many tones, of which no two in a row are the same."""
    draw, tones = random.Random(str(seed)), [-1]
    for _ in range(count):
        tones.append(draw.choice([tone for tone in range(highest + 1) if tone != tones[-1]]))
    return "".join(map(str, tones[1:]))


def said_of(kind: str, tones: str) -> str:
    return readout.of_sound(tones) if kind == "audio" else tones


def sound_of(kind: str, tones: str) -> Media:
    """A WAV file with one tone for each token of the parrot of this kind."""
    data = encode_sound(tone_samples(tones, TOKEN_SECONDS[kind], RATE), RATE)
    return Media("audio", "audio/wav", data, said_of(kind, tones))


def medium(kind: str, seed: object) -> Media:
    """A small and plain image, clip, sound or recording to transcribe. Each seed gives another."""
    if kind in TOKEN_SECONDS:
        return sound_of(kind, melody(seed, 10))
    return image(seed) if kind == "image" else clip(seed)


def small(kind: str) -> Media:
    """The smallest of its kind, and the same on every run."""
    if kind in TOKEN_SECONDS:
        return sound_of(kind, "135")
    return image(kind, (64, 64)) if kind == "image" else clip(kind, size=(64, 64))
