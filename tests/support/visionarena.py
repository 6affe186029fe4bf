"""Writes a small Parquet file with the columns of VisionArena-Chat, and generated content.

python tests/support/visionarena.py FILE [ROWS]
"""

import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet

from servegate._traffic.media.images import number_image

SHAPES = [((320, 240), "jpeg"), ((200, 360), "png"), ((256, 256), "webp")]


def arena_row(question, images):
    """`images` is the bytes of each."""
    return {
        "images": [{"bytes": data, "path": None} for data in images],
        "conversation": [
            [{"role": "user", "content": question}],
            [{"role": "assistant", "content": "It shows a number."}],
            [{"role": "user", "content": "Are you sure?"}],
        ],
        "language": "English",
    }


def arena_rows(count=8):
    """Every second row has two images."""
    rows = []
    for row in range(count):
        size, format = SHAPES[row % len(SHAPES)]
        numbers = [str(1000 + 37 * row + extra) for extra in range(1 + row % 2)]
        images = [number_image(number, size, format).data for number in numbers]
        rows.append(arena_row(f"What number is in picture {row}?", images))
    return rows


def write_visionarena(path, rows=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pyarrow.Table.from_pylist(arena_rows() if rows is None else rows)
    pyarrow.parquet.write_table(table, path, row_group_size=4, write_statistics=False)
    return path


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    write_visionarena(sys.argv[1], arena_rows(*map(int, sys.argv[2:])))
