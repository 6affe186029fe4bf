"""Pictures of coloured patches, for the parrot that sees."""

import io
import random
from typing import Any

from PIL import Image

from servegate._records.request import Media
from servegate._traffic.media.drawing import Dimensions

# Each channel is well under or well over half, so that no codec tips it.
_LEVELS = bytes(16 + byte // 2 % 32 + byte % 2 * 192 for byte in range(256))


def painted(size: Dimensions, grid: Dimensions, seed: object) -> Image.Image:
    """A picture of `size`, with so many patches across and down. The seed decides their colours."""
    levels = random.Random(str(seed)).randbytes(3 * grid[0] * grid[1]).translate(_LEVELS)
    return Image.frombytes("RGB", grid, levels).resize(size, Image.Resampling.NEAREST)


def image_file(picture: Image.Image, format: str, content: str, **options: Any) -> Media:
    """`options` are Pillow's for that format."""
    picture.save(file := io.BytesIO(), format, **options)
    return Media("image", f"image/{format}", file.getvalue(), content)
