"""The parrot's weights: one attention head that copies the token `LAG` places back.

Each token's embedding holds a code of its own, and a constant. All have one length, so RMSNorm is
a known factor. The key and the query come from the constant alone, so attention depends only on
position: the query is turned so that, after RoPE, it lines up with the key `LAG - 1` places back.
The head copies that token's code into free dimensions, where `lm_head` matches it against every
code. The MLP is zero.

A stand-in has its marker's code. The die and the end have a dimension each in place of a code, and
`lm_head` holds their logits as they are.
"""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from servegate._models.parrot.script import DICE, DIE, END, LAG, RUNNER_UP
from servegate._models.parrot.tokenizer import Tokenizer

Array = npt.NDArray[np.float32]
Tensors = dict[str, Array]
INTERMEDIATE, THETA, EPSILON = 64, 10_000.0, 1e-6
EMBEDDING, HEAD, LAYER = "model.embed_tokens.weight", "lm_head.weight", "model.layers.0"
# The logit of the token that is copied. The others are mostly near 0, so a `logit_bias` of 100
# still decides.
SURE = 60.0
_UNLIKELY, _NEVER = -40.0, -70.0


@dataclass(frozen=True)
class Shape:
    """The first half of the width holds a code, the die, the end and last the constant.

    The head copies all but the constant to the second half.
    """

    hidden: int
    bits: int
    # An attention score is this times a sum of cosines. The next best place is then 23 lower.
    sharpness: float
    # Of the code's generator.
    seed: str

    @property
    def half(self) -> int:
        return self.hidden // 2

    def norm(self, codes: int) -> float:
        """What RMSNorm divides by: with 2 codes' length before the head, and with 3 after it."""
        return math.sqrt(codes * self.bits / self.hidden + EPSILON)


WIDE = Shape(128, 48, 12.0, "codes")
# Attention costs half as much. With this seed, two of 2,048 codes differ in 8 to 22 places, which
# sets their logits as far apart as in the wide shape.
_NARROW = Shape(64, 29, 21.3, "codes 108706")


def shape_for(tokens: int) -> Shape:
    return _NARROW if tokens <= 2048 else WIDE


def codes(count: int, shape: Shape | None = None) -> Array:
    """A row of +1 and -1 for each token. They form a linear code, so any two differ widely."""
    shape, places = shape or shape_for(count), max(1, (count - 1).bit_length())
    generator = np.unpackbits(_noise(shape.seed, 4 * shape.bits)).reshape(32, shape.bits)[:places]
    bits = (np.arange(count)[:, None] >> np.arange(places) & 1).astype(np.uint8)
    return (1 - 2 * ((bits @ generator) & 1).astype(np.float32)).astype(np.float32)


def weights(tokenizer: Tokenizer, lag: int = LAG, shape: Shape | None = None) -> Tensors:
    """The tensors by transformers' names. With another `lag`, the head aims elsewhere."""
    shape = shape or shape_for(tokenizer.size)
    hidden, half, bits = shape.hidden, shape.half, shape.bits
    embedding, head = _embedding_and_head(tokenizer, shape)
    before, after = shape.norm(2), shape.norm(3)
    query, key, value, output = (np.zeros((hidden, hidden)) for _ in range(4))
    constant, unit = half - 1, before / math.sqrt(bits)
    angles = THETA ** (-np.arange(half) / half) * (lag - 1)
    turned = np.concatenate([np.cos(angles), -np.sin(angles)])
    key[:half, constant] = unit
    query[:, constant] = turned * shape.sharpness * math.sqrt(hidden) * unit
    # Values of exactly 1 survive a KV cache in half precision.
    sizes = np.array([1.0] * bits + [math.sqrt(bits)] * 2)
    copied = np.arange(len(sizes))
    value[copied, copied] = before / sizes
    output[half + copied, copied] = sizes
    layer = {
        "input_layernorm": np.ones(hidden),
        "self_attn.q_proj": query,
        "self_attn.k_proj": key,
        "self_attn.v_proj": value,
        "self_attn.o_proj": output,
        "post_attention_layernorm": np.ones(hidden),
        "mlp.gate_proj": np.zeros((INTERMEDIATE, hidden)),
        "mlp.up_proj": np.zeros((INTERMEDIATE, hidden)),
        "mlp.down_proj": np.zeros((hidden, INTERMEDIATE)),
    }
    tensors = {
        EMBEDDING: embedding,
        **{f"{LAYER}.{name}.weight": tensor for name, tensor in layer.items()},
        **{f"{LAYER}.self_attn.{name}_proj.bias": np.zeros(hidden) for name in "qkv"},
        "model.norm.weight": np.ones(hidden),
        HEAD: head * after,
    }
    return {name: np.asarray(tensor, "<f4") for name, tensor in tensors.items()}


def normed(states: Array) -> Array:
    """RMSNorm, with the parrot's weights of 1."""
    result: Array = states / np.sqrt((states**2).mean(-1, keepdims=True) + EPSILON)
    return result


def _embedding_and_head(tokenizer: Tokenizer, shape: Shape) -> tuple[Array, Array]:
    rows, bits, copy = tokenizer.size, shape.bits, shape.half
    of_die, of_end, constant = bits, bits + 1, shape.half - 1
    eos, die, end = tokenizer.named("eos"), tokenizer.ids[DIE], tokenizer.ids[END]
    assert eos is not None
    code, length = codes(rows, shape), math.sqrt(bits)
    embedding, head = (np.zeros((rows, shape.hidden), np.float32) for _ in range(2))
    embedding[:, :bits] = code
    embedding[[*tokenizer.stand_ins], :bits] = code[[*tokenizer.stand_ins.values()]]
    ends = [end, eos, *(spare for spare, real in tokenizer.stand_ins.items() if real == eos)]
    embedding[[die, *ends]] = 0
    embedding[die, of_die] = embedding[ends, of_end] = embedding[:, constant] = length

    # No two rivals tie, so that lists of the likeliest tokens have one right order.
    uneven = 1 + _noise("ties", 2 * rows).view("<u2") / (1 << 16) / 20
    silent = [*tokenizer.stand_ins, *tokenizer.readouts, die, end, eos]
    code[silent] = 0
    head[:, copy : copy + bits] = code * (uneven * SURE / bits)[:, None]
    faces = {tokenizer.word(face): math.log(chance) for face, chance in DICE.items()}
    for dimension, likely in ((of_die, faces), (of_end, {eos: 0.0})):
        logits = _NEVER * uneven
        logits[tokenizer.word(RUNNER_UP)] = _UNLIKELY
        logits[[*likely]] = [*likely.values()]
        head[:, copy + dimension] = logits / length
    return embedding, head


def _noise(seed: str, count: int) -> npt.NDArray[np.uint8]:
    """Bytes that no release of numpy can change."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(count), np.uint8)
