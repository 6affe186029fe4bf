"""Media as base64 in a JSON body, and back."""

import re
from typing import Literal

import msgspec
import pybase64

from servegate._records.request import Media

Kind = Literal["image", "video", "audio"]
# A clip as JPEG files end to end. Its data URL has a comma between them.
JPEG_FRAMES = "video/jpeg"
_SOUND_FORMATS = {"mpeg": "mp3", "wave": "wav", "quicktime": "mov"}


def as_base64(media: Media, prefix: str = "") -> msgspec.Raw:
    # Raw spares the encoder a scan of megabytes for characters to escape.
    opening = msgspec.json.encode(prefix)[:-1]
    return msgspec.Raw(b"".join((opening, pybase64.b64encode(media.data), b'"')))


def as_data_url(media: Media) -> msgspec.Raw:
    prefix = f"data:{media.mime};base64,"
    if media.mime != JPEG_FRAMES:
        return as_base64(media, prefix)
    frames = map(pybase64.b64encode_as_string, re.split(rb"(?<=\xff\xd9)(?=\xff\xd8)", media.data))
    return msgspec.Raw(msgspec.json.encode(prefix + ",".join(frames)))


def sound_format(media: Media) -> str:
    subtype = media.mime.partition("/")[2].removeprefix("x-")
    return _SOUND_FORMATS.get(subtype, subtype)


def read_media(kind: Kind, text: str, mime: str) -> Media | None:
    """The medium in a data URL, or in bare base64 of the type `mime`. None for anything else."""
    head, *pieces = text.split(",") if "," in text else ("", text)
    named = head.removeprefix("data:").removesuffix(";base64")
    try:
        return Media(
            kind, named or mime, b"".join(pybase64.b64decode(p, validate=True) for p in pieces)
        )
    except ValueError:
        return None
