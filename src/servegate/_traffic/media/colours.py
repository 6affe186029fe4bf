"""Coloured circles. They are computed here pixel by pixel, so no library's release changes them."""

import io
from math import isqrt

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from servegate._records.request import Media
from servegate._traffic.media.drawing import Dimensions

COLOURS = {
    "orange": (255, 130, 0),
    "red": (230, 20, 20),
    "green": (20, 170, 20),
    "blue": (20, 40, 230),
}


def circle_image(colour: str, note: str = "") -> Media:
    """A PNG that is not square, nor of a size that a model takes as it is. `note` is metadata."""
    picture = _circle(colour, (400, 300), (170, 160), 110)
    return _png(picture, note, f"a circle in {COLOURS[colour]}")


def near_twins(image: Media) -> dict[str, Media]:
    """Other pictures that a careless cache key takes for this one, by what they differ in."""
    picture = Image.open(io.BytesIO(image.data))
    (width, height), marked = picture.size, picture.copy()
    marked.paste("black", (width * 3 // 4, height * 3 // 4, width, height))
    reshaped = Image.frombytes(picture.mode, (height, width), picture.tobytes())
    note = picture.info["Comment"]
    return {"shape": _png(reshaped, note), "corner": _png(marked, note)}


def circle_clip() -> Media:
    """A circle that moves to the right, and changes its colour with every frame."""
    from servegate._traffic.media.video import encode_clip

    size = (224, 168)
    frames = [_circle(c, size, (50 + 40 * n, 84), 44) for n, c in enumerate(COLOURS)]
    return Media("video", "video/mp4", encode_clip(frames, size))


def _png(picture: Image.Image, note: str, content: str | None = None) -> Media:
    about, file = PngInfo(), io.BytesIO()
    about.add_text("Comment", note)
    picture.save(file, "PNG", pnginfo=about)
    return Media("image", "image/png", file.getvalue(), content)


def _circle(colour: str, size: Dimensions, centre: tuple[int, int], radius: int) -> Image.Image:
    picture, (x, y) = Image.new("RGB", size, "white"), centre
    for row in range(-radius, radius + 1):
        half = isqrt(radius**2 - row**2)
        picture.paste(COLOURS[colour], (x - half, y + row, x + half + 1, y + row + 1))
    return picture
