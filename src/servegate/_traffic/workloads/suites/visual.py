"""The built-in `visual` suite: drawn questions that a small model gets mostly right.

Most depend on detail that a blur or a downscale destroys. Colours catch swapped channels.
"""

import io
import math
from collections.abc import Callable
from random import Random
from string import ascii_uppercase as LETTERS

from PIL import Image, ImageDraw, ImageFont

from servegate._records.request import Media
from servegate._traffic.workloads.suites.draws import between, shuffled
from servegate._traffic.workloads.suites.question import Question

# Raise this whenever the pictures change: pixels are not in the fingerprint, because font
# rendering differs slightly between builds of Pillow.
VERSION = 1
_SIDE = 512
_COLOURS = {
    "red": "#e01010",
    "green": "#109020",
    "blue": "#1030e0",
    "yellow": "#f0d000",
    "purple": "#8020b0",
    "orange": "#ff8000",
}
# Corners, and the radius of every second corner.
_SHAPES = {
    "circle": (72, 1.0),
    "triangle": (3, 1.0),
    "square": (4, 1.0),
    "star": (10, 0.42),
    "hexagon": (6, 1.0),
}
# A drawing returns its question, the answer and the wrong options (none if it is open).
_Drawing = Callable[[ImageDraw.ImageDraw, Random], tuple[str, str, list[str]]]


def visual_questions(count: int, seed: int) -> list[Question]:
    """The first `count` questions. Each kind gives every letter its turn as the answer."""
    questions = []
    for index in range(count):
        turn, place = divmod(index, len(_KINDS))
        kind, draw = _KINDS[place]
        image = Image.new("RGB", (_SIDE, _SIDE), "white")
        text, answer, options = draw(ImageDraw.Draw(image), Random(f"{seed}:{index}"))
        encoded = io.BytesIO()
        image.save(encoded, "PNG", compress_level=3)
        picture = Media("image", "image/png", encoded.getvalue(), content=answer)
        if options:
            position = (turn + place) % (len(options) + 1)
            options.insert(position, answer)
            answer = LETTERS[position]
        questions.append(
            Question(
                id=f"{kind}-{index:03}",
                text=text,
                options=tuple(options),
                answers=(answer,),
                media={"image 1": picture},
            )
        )
    return questions


def _spot(rng: Random) -> tuple[int, int]:
    return between(rng, 150, _SIDE - 150), between(rng, 150, _SIDE - 150)


def _write(canvas: ImageDraw.ImageDraw, rng: Random, text: str) -> None:
    font = ImageFont.load_default(between(rng, 14, 34))
    canvas.text(_spot(rng), text, fill="black", font=font, anchor="mm")


def _outline(shape: str, centre: tuple[int, int], radius: int) -> list[tuple[float, float]]:
    corners, inner = _SHAPES[shape]
    # A square stands on a side, and the other shapes have a corner at the top.
    turn = 0.5 if shape == "square" else 0.0
    points = []
    for corner in range(corners):
        angle = math.tau * (corner + turn) / corners
        reach = radius * (inner if corner % 2 else 1)
        points.append((centre[0] + reach * math.sin(angle), centre[1] - reach * math.cos(angle)))
    return points


def _read(canvas: ImageDraw.ImageDraw, rng: Random) -> tuple[str, str, list[str]]:
    number = str(between(rng, 1000, 9999))
    _write(canvas, rng, number)
    return "What number is in the image?", number, []


def _word(canvas: ImageDraw.ImageDraw, rng: Random) -> tuple[str, str, list[str]]:
    words = ("house", "river", "table", "green", "music", "paper", "light", "stone", "bread")
    word, *others = shuffled(rng, words)[:4]
    _write(canvas, rng, word)
    return "Which word is written in the image?", word, others


def _shape(canvas: ImageDraw.ImageDraw, rng: Random) -> tuple[str, str, list[str]]:
    shape, *others = shuffled(rng, list(_SHAPES))[:4]
    canvas.polygon(_outline(shape, _spot(rng), between(rng, 16, 40)), fill="black")
    return "What shape is shown?", shape, others


def _colour(canvas: ImageDraw.ImageDraw, rng: Random) -> tuple[str, str, list[str]]:
    colour, *others = shuffled(rng, list(_COLOURS))[:4]
    canvas.polygon(_outline("circle", _spot(rng), between(rng, 12, 40)), fill=_COLOURS[colour])
    return "What color is the circle?", colour, others


def _count(canvas: ImageDraw.ImageDraw, rng: Random) -> tuple[str, str, list[str]]:
    count = between(rng, 1, 6)
    grid = [(116 + 140 * column, 116 + 140 * row) for column in range(3) for row in range(3)]
    for centre in shuffled(rng, grid)[:count]:
        canvas.polygon(_outline("circle", centre, 44), fill=_COLOURS["red"])
    return "How many red circles are there?", str(count), []


_KINDS: tuple[tuple[str, _Drawing], ...] = (
    ("number", _read),
    ("word", _word),
    ("shape", _shape),
    ("colour", _colour),
    ("count", _count),
)
