"""How an engine serves the parrots that see and hear, and what it is known to do to their media."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from servegate._engines.launch import Flags
from servegate._records.request import Modality

# What a request's option must do: leave an image 16,384 pixels, put what is transparent on blue,
# subtract a mean of 0.75, take one frame for each second, or take six frames.
Effect = Literal["fewer_pixels", "blue_background", "higher_mean", "one_per_second", "six_frames"]


@dataclass(frozen=True)
class MediaOption:
    """Fields of a chat request. A server may refuse them, and must not ignore them."""

    name: str
    effect: Effect
    fields: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class MediaHandling:
    # The flags with which it serves a parrot, for each kind of media that it can.
    parrots: Mapping[Modality, Flags] = field(default_factory=dict)
    # The flag that names the encoder's file, where that is not in the model's own.
    projector_flag: str | None = None
    # Whether it resizes as the model's processor says. If not, its own way is recorded.
    resizes_as_model: bool = False
    # How many tokens it makes of a short sound, if it pads each to one length.
    sound_tokens: int | None = None
    # Whether it takes a clip as JPEG frames in one data URL, at one frame a second.
    takes_jpeg_frames: bool = False
    options: tuple[MediaOption, ...] = ()
