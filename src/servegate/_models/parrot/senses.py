"""What the parrots that see and hear have in common: their tokenizer, and their text side.

Each is a text parrot of the wide shape. Its encoder measures a few numbers in the media, and
passes them on unchanged. A media token's embedding is that of `?`, plus a flag and those numbers,
which are stored so small that no norm notices them. The head copies them as it copies a code.
`lm_head` has a row for each readout token, which the flag lifts above all text and the numbers then
choose among. So the parrot repeats its prompt, and where that has media, says what it measured.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt

from servegate._models.family import family_named
from servegate._models.family_template import template_of
from servegate._models.parrot.tokenizer import Tokenizer, own_tokenizer
from servegate._models.parrot.weights import EMBEDDING, HEAD, LAYER, WIDE, Array, Tensors, weights

# The size at which a measured 1 is stored, and that of the flag. At the smaller size, the flag's
# weights would overflow half precision.
SMALL, _FLAG_SIZE = 2.0**-10, 2.0**-6
# The flag's dimension. The numbers follow it.
FLAG = WIDE.bits + 2


def sensing_tokenizer(media: Mapping[str, Sequence[str]], readouts: Sequence[str]) -> Tokenizer:
    """`media` has each kind's opener, placeholder and closer. They come out as `[`, `?` and `]`."""
    family = family_named(None)
    template = template_of(family, {kind: "".join(marks) for kind, marks in media.items()})
    tokenizer = own_tokenizer(template, family, readouts=readouts)
    for marks in media.values():
        for mark, said in zip(marks, "[?]", strict=True):
            tokenizer.stand_ins[tokenizer.add(mark, special=True)] = tokenizer.word(said)
    return tokenizer


def text_side(tokenizer: Tokenizer, bases: npt.ArrayLike, gains: Array) -> Tensors:
    """A readout token's logit is its base, plus its row of `gains` times the measured numbers."""
    tensors, sizes = weights(tokenizer, shape=WIDE), carried(gains.shape[1])
    places = FLAG + np.arange(len(sizes))
    tensors[f"{LAYER}.self_attn.v_proj.weight"][places, places] = WIDE.norm(2) / sizes
    tensors[f"{LAYER}.self_attn.o_proj.weight"][WIDE.half + places, places] = sizes
    rows = np.column_stack([np.broadcast_to(bases, len(gains)), gains])
    tensors[HEAD][np.array(tokenizer.readouts)[:, None], WIDE.half + places] = (
        rows / sizes * WIDE.norm(3)
    )
    return tensors


def carried(numbers: int) -> Array:
    """The sizes of the flag and of so many numbers."""
    return np.array([_FLAG_SIZE, *[SMALL] * numbers], np.float32)


def media_embedding(tokenizer: Tokenizer, text: Tensors, flag: int = FLAG) -> Array:
    """A media token's embedding, less what was measured."""
    embedding: Array = text[EMBEDDING][tokenizer.word("?")].copy()
    embedding[flag] = _FLAG_SIZE
    return embedding


def differences(count: int, shape: tuple[int, int], row: int = 0, column: int = 0) -> Array:
    """A matrix that writes input i less input `count + i` to output `row + i`, from `column` on.

    gelu(z) - gelu(-z) is z, so a number passes an activation as a pair of opposite signs.
    """
    matrix, at = np.zeros(shape, np.float32), np.arange(count)
    matrix[row + at, column + at], matrix[row + at, column + count + at] = 1, -1
    return matrix


def zeros(shapes: Mapping[str, tuple[int, ...]], prefix: str = "") -> Tensors:
    """A weight of each shape and its bias, all 0. A norm has one dimension, and weights of 1."""
    tensors = {}
    for name, shape in shapes.items():
        tensors[f"{prefix}{name}.weight"] = np.full(shape, len(shape) == 1, np.float32)
        tensors[f"{prefix}{name}.bias"] = np.zeros(shape[0], np.float32)
    return tensors


def renamed(tensors: Tensors, old: str, new: str) -> Tensors:
    return {name.replace(old, new, 1): tensor for name, tensor in tensors.items()}
