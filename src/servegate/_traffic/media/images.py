"""Images with a known number in them, and users' own media files."""

import base64
import io
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, UnidentifiedImageError

from servegate._records.errors import UsageError
from servegate._records.request import Media
from servegate._system.files import read_bytes
from servegate._traffic.media.drawing import Dimensions, draw_number, draw_tile
from servegate._traffic.media.splice import splice_jpeg, splice_png

if TYPE_CHECKING:
    from av.container import InputContainer

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 256 << 20

IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
# Signature, FFmpeg's name for the container, and the MIME subtype. The container is never left
# for FFmpeg to guess, because it would also follow a playlist to other files and hosts.
_CONTAINERS = (
    (rb"RIFF....WAVE", "wav", "wav"),
    (rb"RIFF....AVI ", "avi", "x-msvideo"),
    (rb"....ftypqt", "mov", "quicktime"),
    (rb"....ftyp(?!avif|hei|mif1)", "mov", "mp4"),
    (rb"\x1aE\xdf\xa3", "matroska", "webm"),
    (rb"fLaC", "flac", "flac"),
    (rb"OggS", "ogg", "ogg"),
    (rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", "mp3", "mpeg"),
)


def number_image(
    text: str, size: Dimensions = (384, 384), format: str = "png", seed: int = 0
) -> Media:
    """`text` in black on white, as png, jpeg or webp. Each seed gives different pixels."""
    if format == "webp":
        file = io.BytesIO()
        draw_number(text, size, seed).save(file, "WEBP", quality=90, method=0)
        data = file.getvalue()
    else:
        data = {"png": splice_png, "jpeg": splice_jpeg}[format](draw_tile(text, size, seed), size)
    return Media("image", f"image/{format}", data, text)


def load_media(path: Path, kind: str | None = None) -> Media:
    """A user's file, byte for byte. It must be of `kind`, if that is given."""
    what = f"{kind or 'media'} file"
    media = sniff(read_bytes(path, what, limit=MAX_FILE_BYTES), f"the {what} {path}")
    if kind not in (None, media.kind):
        raise UsageError(f"the {what} {path} holds {media.mime}, not {kind}")
    return media


def load_image(path: Path) -> Media:
    return load_media(path, "image")


def from_base64(text: str, what: str) -> Media:
    """The medium in base64 text, such as the end of a data URL."""
    try:
        data = base64.b64decode(text)
    except ValueError:
        raise UsageError(f"{what} is not valid base64") from None
    return sniff(data, what)


def sniff(data: bytes, what: str) -> Media:
    """Tell an image, clip or sound by its content. `what` names it in errors.

    It is decoded here, so that a damaged file is not blamed on the server.
    """
    if known := _container(data):
        return _recording(data, known[1], what)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with open_image(data, what) as image:
                # MPO is a camera's JPEG with further pictures after the first.
                subtype = "jpeg" if image.format == "MPO" else str(image.format).lower()
                image.draft(None, (1, 1))
                image.load()
    except Image.DecompressionBombError:
        raise _bomb(what) from None
    except UnidentifiedImageError:
        raise UsageError(
            f"{what} is not an image ({', '.join(IMAGE_FORMATS)}), a clip (MP4, MOV, WebM, AVI) "
            "or a sound (WAV, MP3, FLAC, Ogg)"
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UsageError(f"{what} is damaged: {error}") from None
    return Media("image", f"image/{subtype}", data)


def open_image(data: bytes, what: str = "the image") -> Image.Image:
    """An image that is not decoded yet. Raises UsageError for a decompression bomb."""
    image = Image.open(io.BytesIO(data), formats=IMAGE_FORMATS)
    _refuse_bomb(image.width, image.height, what)
    return image


def open_recording(data: bytes, what: str = "the recording") -> "InputContainer":
    """A clip or a sound, opened as the container that its first bytes name."""
    import av

    if not (known := _container(data)):
        raise UsageError(f"{what} is not a clip or a sound")
    limit = {"max_pixels": str(MAX_PIXELS)}
    return av.open(io.BytesIO(data), "r", format=known[0], options=limit, metadata_errors="ignore")


def _container(data: bytes) -> tuple[str, str] | None:
    """FFmpeg's name for the container, and the MIME subtype."""
    return next((entry[1:] for entry in _CONTAINERS if re.match(entry[0], data, re.DOTALL)), None)


def _recording(data: bytes, subtype: str, what: str) -> Media:
    import av

    try:
        with open_recording(data, what) as file:
            cover = av.stream.Disposition.attached_pic
            for video in (s for s in file.streams.video if not s.disposition & cover):
                if video.codec_context is not None:
                    _refuse_bomb(video.width, video.height, what)
                    if next(file.decode(video), None) is not None:
                        return Media("video", f"video/{subtype}", data)
            if file.streams.audio and next(file.decode(audio=0), None) is not None:
                return Media("audio", f"audio/{subtype}", data)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise UsageError(f"{what} is damaged: {getattr(error, 'strerror', error)}") from None
    raise UsageError(f"{what} holds no frames and no sound")


def _refuse_bomb(width: int, height: int, what: str) -> None:
    if width * height > MAX_PIXELS:
        raise _bomb(what)


def _bomb(what: str) -> UsageError:
    return UsageError(
        f"{what} has more than {MAX_PIXELS:,} pixels, and is refused as a decompression bomb"
    )
