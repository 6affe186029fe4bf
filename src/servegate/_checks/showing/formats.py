"""Media as people send it. Each is the same on every run, and so is a wrong reading of it."""

import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from msgspec.structs import replace
from PIL import ExifTags, Image

from servegate._apis.media import JPEG_FRAMES
from servegate._checks.showing import specimens
from servegate._checks.showing.specimens import TOKEN_SECONDS, Specimen, clip_of, picture
from servegate._models.parrot import readout
from servegate._models.parrot.readout import PATCH, of_image
from servegate._records.request import Media
from servegate._traffic.media.odd import BROKEN_EXIF
from servegate._traffic.media.painted import image_file
from servegate._traffic.media.tones import encode_sound, tone_samples
from servegate._traffic.media.video import encode_clip, turned_clockwise

Named = Iterator[tuple[str, Specimen]]


def _with_b_frames(keyframe_every: int) -> dict[str, str]:
    """H.264 as most encoders write it: frames are stored in another order than they are shown."""
    params = f"bframes=3:b-adapt=0:scenecut=0:keyint={keyframe_every}"
    return {"threads": "1", "x264-params": params}


_SIZE = (192, 128)
# By name: Pillow's format, the mode in which it is saved, and further options.
_IMAGES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "jpeg": ("jpeg", "RGB", {}),
    "progressive_jpeg": ("jpeg", "RGB", {"progressive": True}),
    "grey_jpeg": ("jpeg", "L", {}),
    "cmyk_jpeg": ("jpeg", "CMYK", {}),
    "broken_exif": ("jpeg", "RGB", {"exif": BROKEN_EXIF}),
    "grey_png": ("png", "L", {}),
    "one_bit_png": ("png", "1", {}),
    "palette_png": ("png", "P", {}),
    "opaque_alpha": ("png", "RGBA", {}),
    "webp": ("webp", "RGB", {}),
    "lossless_webp": ("webp", "RGB", {"lossless": True}),
    "gif": ("gif", "P", {}),
    "bmp": ("bmp", "RGB", {}),
    "tiff": ("tiff", "RGB", {}),
}
# EXIF's orientations, each with what is done to an upright picture before it is stored.
_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
_QUICK = {"threads": "1", "preset": "ultrafast"}
_HEVC = _QUICK | {"x265-params": "log-level=none:pools=none:qp=18"}
_VPX = {"deadline": "realtime", "crf": "4", "b": "2M"}
_AV1 = {"preset": "8", "crf": "15", "svtav1-params": "lp=1"}
# By name: the MIME subtype, and how it is encoded.
_CLIPS: dict[str, tuple[str, dict[str, Any]]] = {
    "b_frames": ("mp4", {"options": _with_b_frames(8)}),
    "ten_bits": ("mp4", {"pixels": "yuv420p10le"}),
    "mov": ("quicktime", {"container": "mov"}),
    "matroska": ("x-matroska", {"container": "matroska"}),
    "mpeg_ts": ("mp2t", {"container": "mpegts", "options": _with_b_frames(8)}),
    "hevc": ("mp4", {"codec": "libx265", "options": _HEVC}),
    "vp8": ("webm", {"container": "webm", "codec": "libvpx", "options": _VPX}),
    "vp9": ("webm", {"container": "webm", "codec": "libvpx-vp9", "options": _VPX}),
    "av1": ("mp4", {"codec": "libsvtav1", "options": _AV1}),
    "mpeg4_avi": ("x-msvideo", {"container": "avi", "codec": "mpeg4", "options": {"b": "2M"}}),
}
# By name: the rate, the channels, the MIME subtype, the container and the codec.
_SOUNDS = {
    **{f"{rate}_hz": (rate, 1, "wav", "wav", "pcm_s16le") for rate in (8000, 22_050, 48_000)},
    "stereo": (44_100, 2, "wav", "wav", "pcm_s16le"),
    "8_bits": (16_000, 1, "wav", "wav", "pcm_u8"),
    "24_bits": (16_000, 1, "wav", "wav", "pcm_s24le"),
    "floats": (16_000, 1, "wav", "wav", "pcm_f32le"),
    "flac": (44_100, 2, "flac", "flac", "flac"),
    "mp3": (44_100, 2, "mpeg", "mp3", "libmp3lame"),
    "opus_in_ogg": (48_000, 1, "ogg", "ogg", "libopus"),
    "opus_in_webm": (48_000, 2, "webm", "webm", "libopus"),
    "aac_in_mp4": (44_100, 2, "mp4", "mp4", "aac"),
    "alac_in_mp4": (16_000, 1, "mp4", "mp4", "alac"),
    "mono_flac_in_mp4": (16_000, 1, "mp4", "mp4", "flac"),
    "stereo_flac_in_mp4": (16_000, 2, "mp4", "mp4", "flac"),
    "stereo_pcm_in_matroska": (48_000, 2, "x-matroska", "matroska", "pcm_s16le"),
}
_LOSSY = ("libmp3lame", "libopus", "aac")


@cache
def formats_of(kind: str) -> list[tuple[str, Specimen]]:
    """Each with its name. Those of one name show one fault."""
    if kind in TOKEN_SECONDS:
        return [*_sounds(kind)]
    return [*_images(), *_turned(), *_transparent()] if kind == "image" else [*_clips()]


@cache
def jpeg_frames() -> list[tuple[str, Specimen]]:
    """Clips as JPEG frames, for an engine that takes those."""

    def joined(pictures: list[Image.Image], content: str) -> Media:
        data = b"".join(image_file(one, "jpeg", "").data for one in pictures)
        return Media("video", JPEG_FRAMES, data, content)

    few, (early, late) = specimens.frames("jpeg", 4, 1), specimens.frames("many", 2, 1)
    many = joined([early] * 36 + [late] * 4, of_image(late))
    return [
        ("jpeg_frames", Specimen(joined(few, readout.of_clip(few, 1)))),
        ("many_jpeg_frames", _of_its_end(many, early)),
    ]


def transparent(seed: object) -> Image.Image:
    """Every other row of its patches is transparent, and has colours all the same."""
    seen, rows = picture(seed, _SIZE), np.arange(_SIZE[1]) // PATCH % 2 * 255
    seen.putalpha(Image.fromarray(np.tile(rows.astype(np.uint8)[:, None], _SIZE[0])))
    return seen


def over(colour: str, seen: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", seen.size, colour), seen.convert("RGBA"))


def _in_mode(drawn: Image.Image, mode: str) -> Image.Image:
    if mode in ("L", "1"):
        return drawn.getchannel("G").convert(mode, dither=Image.Dither.NONE)
    return drawn.quantize(128) if mode == "P" else drawn.convert(mode)


def _images() -> Named:
    for name, (format, mode, options) in _IMAGES.items():
        drawn = _in_mode(picture(name, _SIZE), mode)
        media = image_file(drawn, format, of_image(drawn), **options)
        yield name, Specimen(media, is_optional=name != "jpeg")
    first, second = picture("first", _SIZE), picture("second", _SIZE)
    yield (
        "wrong_type",
        Specimen(replace(image_file(first, "jpeg", of_image(first)), mime="image/png")),
    )
    for format in ("gif", "webp", "png"):
        media = image_file(first, format, of_image(first), save_all=True, append_images=[second])
        yield f"animated_{format}", Specimen(media, mistakes={"its last frame": of_image(second)})
    grey, white = _in_mode(second, "L"), {"only white": of_image(Image.new("L", _SIZE, 255))}
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    yield "16_bit_grey_png", Specimen(image_file(deep, "png", of_image(grey)), mistakes=white)
    # Pillow writes no colour in 16 bits.
    data = encode_clip(
        [second], _SIZE, container="image2pipe", codec="png", options={}, pixels="rgb48be"
    )
    yield (
        "16_bit_png",
        Specimen(Media("image", "image/png", data, of_image(second)), mistakes=white),
    )


def _turned() -> Named:
    for format, number in [*(("jpeg", number) for number in _STORED), ("png", 3), ("webp", 3)]:
        upright, exif = picture(f"{format} {number}", (128, 128)), Image.Exif()
        stored, exif[ExifTags.Base.Orientation] = upright.transpose(_STORED[number]), number
        media = image_file(stored, format, of_image(upright), exif=exif.tobytes())
        mistakes = {"the picture as it is stored, not turned": of_image(stored)}
        yield f"orientation_in_{format}", Specimen(media, mistakes=mistakes)


def _transparent() -> Named:
    seen = transparent("transparent")
    grey = Image.merge("LA", (seen.getchannel("G"), seen.getchannel("A")))
    # One colour of the palette is the transparent one.
    keyed = over("#e020e0", seen).convert("RGB").quantize(128)
    key = keyed.getpixel((0, 0))
    for name, format, stored, options in (
        ("alpha_in_png", "png", seen, {}),
        ("alpha_in_webp", "webp", seen, {"lossless": True, "exact": True}),
        ("alpha_in_grey_png", "png", grey, {}),
        ("transparent_palette", "png", keyed, {"transparency": key}),
        ("transparent_gif", "gif", keyed, {"transparency": key}),
    ):
        media = image_file(stored, format, "", **options)
        opened = Image.open(io.BytesIO(media.data))
        policies = {f"on {colour}": of_image(over(colour, opened)) for colour in ("white", "black")}
        mistakes = {"the colours that transparency hides": of_image(stored)}
        yield (
            name,
            Specimen(
                replace(media, content=policies["on white"]), policies=policies, mistakes=mistakes
            ),
        )


def _of_its_end(media: Media, early: Image.Image) -> Specimen:
    """For a clip whose frames may be taken in several ways. Each must reach its last picture."""
    return Specimen(media, end_only=True, mistakes={"only the beginning": of_image(early)})


def _clips() -> Named:
    # The encoder of AV1 would describe itself on stderr. This stays out of `os.environ`.
    os.putenv("SVT_LOG", "1")
    for name, (subtype, encoding) in _CLIPS.items():
        # Under root, that encoder gives its caller's thread real-time priority for good. Servers
        # would inherit it, and starve one another. So the thread is one that ends here.
        with ThreadPoolExecutor(1) as apart:
            made = apart.submit(clip_of, specimens.frames(name, 20, 10), 10, subtype, **encoding)
        yield name, Specimen(made.result())
    rate = Fraction(30_000, 1001)
    yield "fractional_rate", Specimen(clip_of(specimens.frames("ntsc", 70, float(rate)), rate))
    upright = specimens.frames("upright", 4, 2, (96, 96))
    stored = clip_of([one.transpose(Image.Transpose.ROTATE_90) for one in upright], 2)
    turned = replace(
        stored, data=turned_clockwise(stored.data), content=readout.of_clip(upright, 2)
    )
    mistakes = {"the frames as they are stored, not turned": str(stored.content)}
    yield "turned", Specimen(turned, mistakes=mistakes)
    # As a screen is recorded: a busy second, and then a frame now and then.
    early, late = specimens.frames("variable", 2, 1)
    ticks = [*range(30), *range(30, 330, 30)]
    data = encode_clip(
        [early] * 30 + [late] * 10, early.size, rate=30, ticks=ticks, options=_with_b_frames(30)
    )
    yield "variable_rate", _of_its_end(Media("video", "video/mp4", data, of_image(late)), early)


def _sounds(kind: str) -> Named:
    for name, (rate, channels, subtype, container, codec) in _SOUNDS.items():
        # The highest tones are beyond a telephone's rate.
        notes = specimens.melody(name, 4, highest=7)
        # Silence ends a transcript.
        notes = notes[0] + "-" * (kind == "audio") + notes[1:]
        tones = "".join(note * (4 if kind == "audio" else 2) for note in notes)
        samples = tone_samples(tones, TOKEN_SECONDS[kind], rate)
        if channels == 2:
            # The first half is on the left, and the second on the right.
            is_left = np.arange(samples.shape[1]) < samples.shape[1] / 2
            samples = np.vstack([samples * is_left, samples * ~is_left])
        data = encode_sound(samples, rate, container, codec)
        media = Media("audio", f"audio/{subtype}", data, specimens.said_of(kind, tones))
        yield (
            name,
            Specimen(
                media, is_optional=codec != "pcm_s16le" or subtype != "wav", loosely=codec in _LOSSY
            ),
        )
