"""Clips with a known number in each frame."""

import io
from collections.abc import Iterable, Sequence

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


def encode_clip(pictures: Iterable[Image], size: Dimensions) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=FRAMES_PER_SECOND, options=_X264)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = size
        stream.pix_fmt = "yuv420p"
        for picture in pictures:
            frame = av.VideoFrame.from_image(picture)  # type: ignore[no-untyped-call]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()
