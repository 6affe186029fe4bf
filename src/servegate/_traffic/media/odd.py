"""Media as phones, scanners and editors really save it, each with a plain twin.

The content never changes, because a baseline records which ones were answered like their twin.
"""

import io

from PIL import ExifTags, Image

from servegate._records.request import Media
from servegate._traffic.media.audio import RATE, spoken_number, wav_samples
from servegate._traffic.media.images import number_image, open_image

_NUMBER = "3058"
# An EXIF segment with no valid TIFF header. Pillow opens it, and then raises on a copy.
BROKEN_EXIF = b"Exif\0\0XX\0\x2a\0\0\0\x08\xff\xff\x01\x12"


def odd_images() -> tuple[Media, dict[str, Media]]:
    """A plain image, and odd ones that a correct decoder turns into the same picture."""
    picture = open_image(number_image(_NUMBER).data).convert("L")
    turn = Image.Exif()
    turn[ExifTags.Base.Orientation] = 6
    # Black all over, with the digits in the alpha channel alone.
    ink = Image.new("RGBA", picture.size)
    ink.putalpha(picture.point(lambda value: 255 - value))
    upright = picture.convert("RGB")
    return _image(upright, "jpeg"), {
        "a JPEG with malformed EXIF": _image(upright, "jpeg", BROKEN_EXIF),
        "a JPEG rotated by EXIF": _image(upright.rotate(90, expand=True), "jpeg", turn.tobytes()),
        "a PNG with transparency": _image(ink, "png"),
    }


def _image(picture: Image.Image, format: str, exif: bytes = b"") -> Media:
    out = io.BytesIO()
    picture.save(out, format, quality=100, exif=exif)
    return Media("image", f"image/{format}", out.getvalue(), _NUMBER)


def odd_sounds() -> tuple[Media, dict[str, Media]]:
    """A mono recording, and the same one on both channels."""
    import av
    import numpy as np

    plain = spoken_number(_NUMBER)
    samples = np.frombuffer(wav_samples(plain.data), "<i2")

    def stereo(container: str, mime: str) -> Media:
        out = io.BytesIO()
        with av.open(out, "w", format=container) as file:
            stream = file.add_stream("pcm_s16le", rate=RATE, layout="stereo")
            frame = av.AudioFrame.from_ndarray(samples.repeat(2)[None], "s16", "stereo")
            frame.sample_rate = RATE
            file.mux([*stream.encode(frame), *stream.encode(None)])
        return Media("audio", mime, out.getvalue(), _NUMBER)

    return plain, {
        "a stereo WAV": stereo("wav", "audio/wav"),
        "stereo PCM in MOV": stereo("mov", "video/quicktime"),
    }
