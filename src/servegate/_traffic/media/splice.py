"""PNG and JPEG files made by splicing a fresh band into a background that is encoded once.

Both formats have points at which the coder forgets its state: a zlib full flush, and a JPEG
restart marker. What lies between two of them can be replaced without touching the rest.
"""

import io
import re
import struct
import zlib
from functools import lru_cache

from PIL import Image

from servegate._traffic.media.drawing import BAND_STEP, Dimensions, band_rows

_ADLER_MODULUS = 65521
_LAST_DEFLATE_BLOCK = b"\x03\x00"
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")


def splice_png(tile: Image.Image, size: Dimensions) -> bytes:
    """An RGB PNG of `size` that is white but for `tile`, centred in the band."""
    width, height = size
    top, bottom = band_rows(size)
    left = (width - tile.width) // 2
    # Each row opens with its filter type: 0, none.
    before, after = b"\0" + b"\xff" * 3 * left, b"\xff" * 3 * (width - left - tile.width)
    pixels, stride = tile.convert("RGB").tobytes(), 3 * tile.width
    rows = (pixels[start : start + stride] for start in range(0, len(pixels), stride))
    band = before + (after + before).join(rows) + after

    above, above_sum = _white_rows(width, top)
    below, below_sum = _white_rows(width, height - bottom)
    below_length = (height - bottom) * (3 * width + 1)
    checksum = _join_adler(zlib.adler32(band, above_sum), below_sum, below_length)
    stream = b"".join(
        (b"\x78\x01", above, _deflate(band), below, _LAST_DEFLATE_BLOCK, checksum.to_bytes(4))
    )
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = (_chunk(b"IHDR", header), _chunk(b"IDAT", stream), _chunk(b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def splice_jpeg(tile: Image.Image, size: Dimensions) -> bytes:
    """A baseline colour JPEG of `size` that is white but for `tile`, centred in the band."""
    band = Image.new("RGB", (size[0], tile.height), "white")
    band.paste(tile, ((size[0] - tile.width) // 2, 0))
    fresh = _jpeg_rows(band)[1]
    header, background = _white_jpeg(size)
    first = band_rows(size)[0] // BAND_STEP
    rows = [*background[:first], *fresh, *background[first + len(fresh) :]]
    marked = (row + bytes((0xFF, 0xD0 + number % 8)) for number, row in enumerate(rows[:-1]))
    return b"".join((header, *marked, rows[-1], b"\xff\xd9"))


@lru_cache(maxsize=64)
def _white_rows(width: int, count: int) -> tuple[bytes, int]:
    rows = (b"\0" + b"\xff" * 3 * width) * count
    return _deflate(rows), zlib.adler32(rows)


def _deflate(data: bytes) -> bytes:
    # Grey pixels are runs of equal bytes, which is all that Z_RLE looks for.
    coder = zlib.compressobj(1, wbits=-15, strategy=zlib.Z_RLE)
    return coder.compress(data) + coder.flush(zlib.Z_FULL_FLUSH)


def _join_adler(first: int, second: int, second_length: int) -> int:
    """The Adler-32 of two pieces end to end, from that of each."""
    carried = (first & 0xFFFF) - 1
    low = (carried + (second & 0xFFFF)) % _ADLER_MODULUS
    high = ((first >> 16) + (second >> 16) + carried * second_length) % _ADLER_MODULUS
    return high << 16 | low


def _chunk(name: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)


@lru_cache(maxsize=32)
def _white_jpeg(size: Dimensions) -> tuple[bytes, list[bytes]]:
    return _jpeg_rows(Image.new("RGB", size, "white"))


def _jpeg_rows(image: Image.Image) -> tuple[bytes, list[bytes]]:
    """The headers, and the coded data of each row of 16 pixels. All images get the same tables."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90, subsampling="4:2:0", restart_marker_rows=1)
    data = file.getvalue()
    position, marker = 2, 0
    while marker != 0xDA:  # Start of scan, the last header.
        marker = data[position + 1]
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    return data[:position], _RESTART.split(data[position:-2])
