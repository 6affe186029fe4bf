"""What the parrots that see and hear must say of a medium, worked out from its pixels or tones.

An image reads as `[(MG)(WW)]`. It is resized to whole cells of 32 pixels, and each token is one
cell of a column: on the diagonal, and past its end mostly on the bottom row. The two letters are
the colours of its top right and bottom left quarters. A clip has such a row for each two frames,
after their time. A sound reads as `[(3)(3)(-)]`, a tone or silence for each 40 ms, and its
transcript as `33`, a digit for each 200 ms. `?` stands for a letter that could go either way.
"""

import math
import re
from collections.abc import Sequence
from itertools import groupby, product

import numpy as np
import numpy.typing as npt
from PIL import Image

from servegate._models.parrot.weights import THETA

Levels = npt.NDArray[np.float64]
Size = tuple[int, int]
PATCH = 16
CELL = 2 * PATCH
# The fewest and the most pixels that its processor leaves: of an image, and of all of a clip.
PIXELS = {"image": (4096, 65_536), "video": (4096, 524_288)}
# By whether red, green and blue are over half.
_COLOURS = "KBGCRMYW"
COLOUR_PAIRS = tuple(f"({one}{other})" for one, other in product(_COLOURS, repeat=2))
TONE_TOKENS = tuple(f"({tone})" for tone in "0123456789-")
# Where each tone of `_traffic/media/tones.py` is, among so many mel bins.
TONE_BINS = {
    128: (20, 31, 42, 53, 63, 72, 80, 89, 97, 106),
    80: (12, 19, 26, 33, 39, 45, 50, 55, 61, 66),
}
# A pair's logit is GAIN times its signs times the six levels, each scaled to between -1 and 1.
SIGNS = np.array([*product((-1, 1), repeat=6)], np.float32)
GAIN = 8
TOKEN = re.compile(rf"\((?:[{_COLOURS}?]{{2}}|[0-9?-])\)")
# The rotary pair, of 32, by which the head chooses a row, and how sharply.
ROW_PAIR, ROW_SHARPNESS = 4, 450
# Lossy coding and another resize can tip a level that is as near to half as this.
_DOUBTFUL = 24
_MIDDLE = 127.5


def fitted(size: Size, frames: int = 0, most: int | None = None) -> Size:
    """The size at which an image reaches the model, or a clip of so many `frames`."""
    least, usual = PIXELS["video" if frames else "image"]
    most, rounded = most or usual, [round(side / CELL) * CELL for side in size]
    pixels, given = math.prod(rounded) * (frames + frames % 2 or 1), math.prod(size) * (frames or 1)
    if pixels > most:
        rounded = [max(1, int(side / math.sqrt(given / most) / CELL)) * CELL for side in size]
    elif pixels < least:
        rounded = [math.ceil(side * math.sqrt(least / given) / CELL) * CELL for side in size]
    return rounded[0], rounded[1]


def levels_of(first: Image.Image, second: Image.Image, size: Size) -> Levels:
    """For each token, the mean red, green and blue of its two patches, from 0 to 255."""
    columns, rows = size[0] // CELL, size[1] // CELL
    column = np.arange(columns)
    row, found = _row_scores(size).argmax(1), []
    for picture, down, right in ((first, 0, 1), (second, 1, 0)):
        pixels = np.asarray(picture.convert("RGB").resize(size, Image.Resampling.BICUBIC), float)
        patches = pixels.reshape(rows, 2, PATCH, columns, 2, PATCH, 3).mean((2, 5))
        found.append(patches[row, down, column, right])
    return np.hstack(found)


def _row_scores(size: Size) -> Levels:
    """For each column, how the head scores each of its rows."""
    distances = np.subtract.outer(*(np.arange(side // CELL) for side in size))
    return np.asarray(ROW_SHARPNESS * np.cos(distances * THETA ** (-ROW_PAIR / 32)))


def levels_in(logprobs: dict[str, float]) -> tuple[Levels, float] | None:
    """The six levels that a token's likeliest rivals imply, and the most that one is off by.

    None if those are too few to tell.
    """
    rivals = [token for token in logprobs if token in COLOUR_PAIRS]
    signs = np.column_stack([SIGNS[[*map(COLOUR_PAIRS.index, rivals)]], np.ones(len(rivals))])
    given = np.array([logprobs[token] for token in rivals])
    fit, _, rank, _ = np.linalg.lstsq(signs, given, rcond=None)
    return (_MIDDLE * (fit[:6] / GAIN + 1), max(abs(signs @ fit - given))) if rank == 7 else None


def of_image(picture: Image.Image, most: int | None = None) -> str:
    """`most` is a limit on its pixels, if a request sets one."""
    return _of_frames(picture, picture, fitted(picture.size, most=most))


def of_clip(frames: Sequence[Image.Image], rate: float, chosen: Sequence[int] = ()) -> str:
    """Of the `chosen` frames, or else of those that its processor takes."""
    chosen = [*(chosen or frames_taken(len(frames), rate))]
    size = fitted(frames[0].size, len(chosen))
    chosen += chosen[-1:] * (len(chosen) % 2)
    return "".join(
        f"<{(a / rate + b / rate) / 2:.1f} seconds>{_of_frames(frames[a], frames[b], size)}"
        for a, b in zip(chosen[::2], chosen[1::2], strict=True)
    )


def frames_taken(count: int, rate: float, per_second: float = 2) -> list[int]:
    """Evenly from the first to the last, and at least four."""
    return spread_over(count, max(int(per_second * count / rate), 4))


def spread_over(count: int, wanted: int) -> list[int]:
    return [*map(int, np.linspace(0, count - 1, min(wanted, count)).round())]


def of_sound(tones: str) -> str:
    """`tones` has a digit or `-` for each 40 ms."""
    return "[" + "".join(f"({tone})" for tone in tones) + "]"


def pattern_of(readout: str, *, loosely: bool = False) -> str:
    """A regular expression for what the parrot may say. White space is left out of both.

    `loosely` is for sound that a codec delays or blurs: each tone may be a bit longer or shorter.
    """
    if loosely:
        return _loosely(readout)
    parts = re.split(f"({TOKEN.pattern})", "".join(readout.split()))
    pattern = "".join(re.escape(part) for part in parts)
    # Past the last column of a tall image the head has no aim, and may say anything.
    pattern = pattern.replace(r"\(\?\)", ".{0,4}?").replace(r"\?", "[A-Z]")
    # Some engines put one more pair of brackets around a clip.
    return rf"\[?{pattern}\]?" if "seconds" in readout else pattern


def _loosely(readout: str) -> str:
    is_transcript = readout.isdecimal()
    runs = groupby(readout if is_transcript else TOKEN.findall(readout))
    lengths = [(re.escape(tone), len([*run])) for tone, run in runs]
    if is_transcript:
        return "".join(f"{tone}{{{max(1, n - 1)},{n + 1}}}" for tone, n in lengths)
    any_tone = f"(?:{TOKEN.pattern})"
    tones = f"{any_tone}?".join(f"(?:{tone}){{{max(1, n - 1)},{n + 1}}}" for tone, n in lengths)
    return rf"\[{any_tone}{{0,2}}{tones}{any_tone}{{0,2}}\]"


def _of_frames(first: Image.Image, second: Image.Image, size: Size) -> str:
    tokens = [f"({_letter(one[:3])}{_letter(one[3:])})" for one in levels_of(first, second, size)]
    scores = _row_scores(size)
    # Where two rows score nearly alike, the head reads a blend of them.
    for column in np.flatnonzero((scores > scores.max(1, keepdims=True) - 12).sum(1) > 1):
        tokens[column] = "(??)"
    return "[" + "".join(tokens) + "(?)" * (max(size) // CELL - len(tokens)) + "]"


def _letter(levels: Levels) -> str:
    if min(abs(levels - _MIDDLE)) < _DOUBTFUL:
        return "?"
    return _COLOURS[int((levels > _MIDDLE) @ (4, 2, 1))]
