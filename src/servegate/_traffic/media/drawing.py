"""The picture that every generated image and frame shows: a black number on white.

All that varies lies in one horizontal band, so an encoder can reuse the rest.
"""

from functools import lru_cache
from hashlib import shake_128

from PIL import Image, ImageDraw, ImageFont

Dimensions = tuple[int, int]

# A band starts and ends on a row of JPEG's coding units.
BAND_STEP = 16
_STAMP_CELLS = 16
# Greys too faint to distract a model, and far enough apart to survive lossy coding.
_STAMP_GREYS = bytes(255 - 3 * (byte % 16) for byte in range(256))


def band_rows(size: Dimensions) -> tuple[int, int]:
    """The first row of the band, and the row after its last."""
    height = size[1]
    rows = -(-(_font_pixels(size) * 3 // 4 + 16) // BAND_STEP) * BAND_STEP
    top = max(0, round((height - rows) / 2 / BAND_STEP)) * BAND_STEP
    return top, min(height, top + rows)


def draw_tile(text: str, size: Dimensions, seed: int) -> Image.Image:
    """The middle of the band, in grey: `text`, above a faint stripe that is unique to `seed`."""
    top, bottom = band_rows(size)
    pixels = _font_pixels(size)
    if (needed := _font(pixels).getlength(text)) > size[0] * 0.9:
        pixels = max(1, int(pixels * size[0] * 0.9 / needed))
    width = min(size[0], max(int(needed) + 16, _STAMP_CELLS * 8))
    tile = Image.new("L", (width, bottom - top), 255)
    stripe = max(1, min(8, tile.height // 6))
    greys = shake_128(b"%d" % seed).digest(_STAMP_CELLS).translate(_STAMP_GREYS)
    cells = Image.frombytes("L", (_STAMP_CELLS, 1), greys)
    tile.paste(cells.resize((width, stripe), Image.Resampling.NEAREST), (0, tile.height - stripe))
    baseline = (tile.height - stripe + pixels * 0.7) // 2
    ImageDraw.Draw(tile).text((width // 2, baseline), text, 0, _font(pixels), anchor="ms")
    return tile


def draw_number(text: str, size: Dimensions, seed: int = 0) -> Image.Image:
    """The whole picture, in RGB."""
    tile = draw_tile(text, size, seed)
    picture = Image.new("RGB", size, "white")
    picture.paste(tile, ((size[0] - tile.width) // 2, band_rows(size)[0]))
    return picture


def _font_pixels(size: Dimensions) -> int:
    # The upper bound keeps the band of a large image cheap to encode.
    return min(max(24, min(size) * 80 // 384), 128, max(1, size[1] * 2 // 3))


@lru_cache(maxsize=32)
def _font(pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(pixels)
