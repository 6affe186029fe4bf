"""Odd media for generated requests: damaged files, and sound ones at the edges of their formats.

Each has a placeholder: `$data.NAME` for its data URL, and `$base64.NAME` for its bytes alone.
`$ones.4.128` is a numpy file with an array of that shape, and `$integers.1.4.4` has those numbers.
"""

import base64
import io
import os
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from servegate._traffic.generated.variation import apply, at_pointer
from servegate._traffic.media.painted import image_file, painted

MEDIA = ("image", "video", "audio")
_FORMS = _URL, _BARE = "$data.", "$base64."
_TONE = np.sin(np.arange(1920) / 4)
# One black pixel.
_PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQ"
    "AAAABJRU5ErkJggg=="
)


def _png(size: tuple[int, int] = (64, 64), format: str = "png") -> bytes:
    return image_file(painted(size, (1, 1), 0), format, "").data


def _wav(samples: Any = _TONE, rate: int = 16_000, channels: int = 1) -> bytes:
    """Of floats, with whatever header is asked for."""
    data, frame = np.asarray(samples, "<f4").tobytes(), 4 * channels
    head = struct.pack("<4sIHHIIHH", b"fmt ", 16, 3, channels, rate, rate * frame, frame, 32)
    body = b"WAVE" + head + b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _mp4(count: int = 4, size: tuple[int, int] = (64, 64), rate: int = 2) -> bytes:
    from servegate._traffic.media.video import encode_clip

    frames: list[Image.Image] = [painted(size, (1, 1), number) for number in range(count)]
    return encode_clip(frames, size, rate=rate)


def _saved(array: Any) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def _array(dtype: str) -> bytes:
    return _saved(np.ones((2, 4), dtype))


def _half(data: bytes) -> bytes:
    return data[: len(data) // 2]


# By name: the MIME type, and what makes the bytes.
ODD_MEDIA: Mapping[str, tuple[str, Callable[[], bytes]]] = {
    **{f"empty_{kind}": (f"{kind}/mp4", bytes) for kind in MEDIA},
    **{f"no_{kind}": (f"{kind}/mp4", lambda: b"This is a text." * 8) for kind in MEDIA},
    "png": ("image/png", _png),
    "half_a_png": ("image/png", lambda: _half(_png())),
    "half_a_jpeg": ("image/jpeg", lambda: _png((256, 256), "jpeg")[:-200]),
    "one_pixel": ("image/png", lambda: _png((1, 1))),
    "three_rows": ("image/png", lambda: _png((64, 3))),
    "one_column": ("image/png", lambda: _png((1, 600))),
    "png_of_no_type": ("", _png),
    "png_with_parameter": ("image/png;charset=utf-8", _png),
    "png_in_capitals": ("IMAGE/PNG", _png),
    "svg": ("image/svg+xml", lambda: b'<svg width="8" height="8"/>'),
    "wav": ("audio/wav", _wav),
    "half_a_wav": ("audio/wav", lambda: _half(_wav())),
    "no_samples": ("audio/wav", lambda: _wav([])),
    "one_sample": ("audio/wav", lambda: _wav([0.5])),
    "silence": ("audio/wav", lambda: _wav(_TONE * 0)),
    "not_a_number": ("audio/wav", lambda: _wav([*_TONE, np.nan])),
    "infinite": ("audio/wav", lambda: _wav([*_TONE, np.inf])),
    "too_loud": ("audio/wav", lambda: _wav(_TONE * 1e4)),
    "no_rate": ("audio/wav", lambda: _wav(rate=0)),
    "low_rate": ("audio/wav", lambda: _wav(_TONE[:100], 100)),
    "odd_rate": ("audio/wav", lambda: _wav(rate=11_025)),
    "six_channels": ("audio/wav", lambda: _wav(_TONE.repeat(6), channels=6)),
    "more_channels_than_samples": ("audio/wav", lambda: _wav(_TONE[:16], channels=8)),
    "mp4": ("video/mp4", _mp4),
    "half_an_mp4": ("video/mp4", lambda: _half(_mp4())),
    "one_frame": ("video/mp4", lambda: _mp4(1)),
    "three_quick_frames": ("video/mp4", lambda: _mp4(3, rate=240)),
    "tiny_frames": ("video/mp4", lambda: _mp4(size=(2, 2))),
    "one_jpeg_frame": ("video/jpeg", lambda: _png(format="jpeg")),
    "half_a_jpeg_frame": ("video/jpeg", lambda: _half(_png(format="jpeg"))),
    # For the fields that take embeddings.
    "array": ("application/octet-stream", lambda: _array("<f4")),
    "big_endian_array": ("application/octet-stream", lambda: _array(">f4")),
    "array_of_texts": ("application/octet-stream", lambda: _array("<U1")),
}
EMBEDDINGS = [_BARE + name for name in ODD_MEDIA if "array" in name or name.endswith("_image")]
# A sound one of each kind, and not that of a scene.
ANOTHER = {"image": "png", "video": "mp4", "audio": "wav"}
_ARRAYS: Mapping[str, Callable[[list[int]], Any]] = {
    "ones": lambda shape: np.ones(shape, "<f4"),
    "integers": lambda numbers: np.array(numbers, "<i8"),
}


@cache
def _encoded(name: str) -> str:
    return base64.b64encode(ODD_MEDIA[name][1]()).decode()


class MediaWords(Mapping[str, str]):
    """What the placeholders of media stand for. Each is made when it is first asked for."""

    def __getitem__(self, word: str) -> str:
        form, _, name = word.partition(".")
        if word == "image":
            return _PIXEL
        if form in _ARRAYS:
            return base64.b64encode(_saved(_ARRAYS[form]([*map(int, name.split("."))]))).decode()
        if f"${form}." not in _FORMS:
            raise KeyError(word)
        return f"data:{ODD_MEDIA[name][0]};base64," * (f"${form}." == _URL) + _encoded(name)

    def __iter__(self) -> Iterator[str]:
        return iter(["image", *(form[1:] + name for form in _FORMS for name in ODD_MEDIA)])

    def __len__(self) -> int:
        return 1 + len(_FORMS) * len(ODD_MEDIA)


def media_in(value: Any, pointer: str = "") -> Iterator[tuple[str, str]]:
    """Each place in a body that holds a medium, with how a placeholder there begins."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from media_in(item, f"{pointer}/{key}")
    elif isinstance(value, str) and value.startswith("data:"):
        yield pointer, _URL
    elif isinstance(value, str) and pointer.endswith("/data") and len(value) > 64:
        yield pointer, _BARE


def new_mark() -> bytes:
    """An empty box of MP4. After the end of a PNG or a WAV, it is not read either."""
    return struct.pack(">I4s16s", 24, b"free", os.urandom(16))


def mark_media(body: Any, mark: bytes) -> None:
    """Append `mark` to each medium. A cache then has none of them, and the model gets the same."""
    for pointer, _ in [*media_in(body)]:
        head, comma, data = at_pointer(body, pointer).rpartition(",")
        apply(
            body, pointer, head + comma + base64.b64encode(base64.b64decode(data) + mark).decode()
        )
