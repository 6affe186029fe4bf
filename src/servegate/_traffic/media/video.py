"""Encoding clips, and those with a known number in each frame."""

import io
import struct
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import av
from PIL.Image import Image

from servegate._records.request import Media
from servegate._traffic.media.drawing import Dimensions, draw_number

# Models that sample a clip by time commonly take two frames a second, and so see every frame.
FRAMES_PER_SECOND = 2
# One keyframe shows up a decoder that seeks to keyframes. With a constant quantiser and no
# lookahead, how a frame is coded does not depend on the frames after it.
_X264 = {
    "preset": "ultrafast",
    "tune": "zerolatency",
    "qp": "18",
    "x264-params": "keyint=infinite:scenecut=0:threads=1",
}


def number_clip(frames: Sequence[str], size: Dimensions = (384, 384), seed: int = 0) -> Media:
    """An H.264 MP4 with one text in each frame. Both sides of `size` must be even."""
    data = encode_clip((draw_number(text, size, seed) for text in frames), size)
    return Media("video", "video/mp4", data, " ".join(frames))


def encode_clip(
    pictures: Iterable[Image],
    size: Dimensions,
    *,
    rate: Fraction | int = FRAMES_PER_SECOND,
    container: str = "mp4",
    codec: str = "libx264",
    options: Mapping[str, str] = _X264,
    pixels: str = "yuv420p",
    ticks: Sequence[int] = (),
) -> bytes:
    """With `ticks`, each picture is shown at that many frames of `rate` from the start."""
    file = io.BytesIO()
    with av.open(file, "w", format=container) as clip:
        stream = clip.add_stream(codec, rate=rate, options=dict(options))
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = size
        stream.pix_fmt = pixels
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture)  # type: ignore[no-untyped-call]
            if ticks:
                frame.pts, frame.time_base = ticks[number], 1 / Fraction(rate)
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())
    return file.getvalue()


def turned_clockwise(mp4: bytes) -> bytes:
    """The clip with the matrix by which a phone says that it was held upright."""
    at = mp4.rindex(b"tkhd") + 44
    matrix = struct.pack(">9i", 0, 1 << 16, 0, -(1 << 16), 0, 0, 0, 0, 1 << 30)
    return mp4[:at] + matrix + mp4[at + len(matrix) :]
