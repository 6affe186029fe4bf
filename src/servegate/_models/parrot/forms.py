"""The parrot in the forms that some settings need. Each is made from the plain one's weights."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from servegate._engines.settings import ParrotForm
from servegate._models.parrot.script import LAG
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._models.parrot.weights import (
    EMBEDDING,
    EPSILON,
    HEAD,
    INTERMEDIATE,
    LAYER,
    Array,
    Tensors,
    normed,
    shape_for,
    weights,
)

_ARCHITECTURES = {"qwen2": "Qwen2ForCausalLM", "llama": "LlamaForCausalLM"}
# How far back the hybrid's convolution reads.
_CONVOLVED = 2
# The hybrid's head is tied to its embedding, where it is stored so much smaller.
_FAINT = 2.0**-20


@dataclass(frozen=True)
class Built:
    """A model's tensors, and the keys of its config.json that depend on its form."""

    tensors: Tensors
    config: dict[str, Any]
    # Its further files by name, such as a processor's.
    documents: dict[str, Any] = field(default_factory=dict)


def plain_weights(tokenizer: Tokenizer, form: ParrotForm) -> Tensors:
    """The weights of one head and one layer, aimed as this form needs.

    Under a sliding window the head aims just beyond the window's edge, and gets the last token
    inside it. So a window that is one token too long or too short shifts every script.
    """
    return weights(tokenizer, LAG + {"sliding": 1, "hybrid": -_CONVOLVED}.get(form.attention, 0))


def in_form(tensors: Tensors, tokenizer: Tokenizer, form: ParrotForm) -> Built:
    """`tensors` are the `plain_weights`, or a variation of them."""
    hidden = shape_for(tokenizer.size).hidden
    if form.attention == "hybrid":
        return _hybrid(tensors, tokenizer)
    is_sliding = form.attention == "sliding"
    layers, kind = max(form.layers, 1 + is_sliding), tokenizer.model_type
    config: dict[str, Any] = {"architectures": [_ARCHITECTURES[kind]], "model_type": kind}
    if is_sliding:
        config = {"architectures": ["MistralForCausalLM"], "model_type": "mistral"}
        config |= {"sliding_window": LAG, "layer_types": ["sliding_attention", "full_attention"]}
    norms = _neutral_norms(tensors) if form.attention == "normed" else {}
    if norms:
        config = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "head_dim": hidden}
    if config["model_type"] != "qwen2":
        tensors = {name: one for name, one in tensors.items() if not name.endswith(".bias")}
    if form.heads == 2:
        tensors = {name: _widened(name, one, hidden) for name, one in tensors.items()}
    tensors = tensors | norms
    if layers == 2:
        # It adds nothing, and must pass on what the first has found.
        tensors = tensors | {
            name.replace(LAYER, "model.layers.1"): one * ("norm" in name)
            for name, one in tensors.items()
            if name.startswith(LAYER)
        }
    return Built(tensors, config | sizes(hidden, form.heads, layers))


def _neutral_norms(tensors: Tensors) -> Tensors:
    """Every token has the same query and key, so a norm can give them back as they were."""
    state, norms = normed(tensors[EMBEDDING][0]), {}
    for name in ("q", "k"):
        vector = tensors[f"{LAYER}.self_attn.{name}_proj.weight"] @ state
        size = np.sqrt((vector**2).mean() + EPSILON)
        norms[f"{LAYER}.self_attn.{name}_norm.weight"] = np.full_like(vector, size)
    return norms


def maps_of(module: str, hidden: int) -> tuple[Array | None, Array | None]:
    """With two heads a module's weight W becomes `after @ W @ before`. None: as it is.

    The model is twice as wide, with zeros in its second half. Both heads look at the same place.
    One copies the even dimensions and the other the odd ones.
    """
    same = np.eye(hidden, dtype=np.float32)
    padded, twice = np.vstack([same, 0 * same]), np.vstack([same, same])
    even = np.arange(hidden) % 2 == 0
    maps: dict[str, tuple[Array | None, Array | None]] = {
        "q_proj": (twice, padded.T),
        "k_proj": (twice, padded.T),
        "v_proj": (np.vstack([same * even, same * ~even]), padded.T),
        "o_proj": (padded, twice.T),
        "down_proj": (padded, None),
    }
    return maps.get(module.rpartition(".")[2], (None, padded.T))


def _widened(name: str, tensor: Array, hidden: int) -> Array:
    module, _, kind = name.rpartition(".")
    if "norm" in module:
        # Twice the width halves the mean square.
        return np.tile(tensor, 2) / np.float32(math.sqrt(2))
    after, before = maps_of(module, hidden)
    tensor = tensor if after is None else after @ tensor
    return tensor if before is None or kind == "bias" else tensor @ before


def sizes(head: int, heads: int, layers: int) -> dict[str, Any]:
    return {
        "hidden_size": head * heads,
        "intermediate_size": INTERMEDIATE,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": heads,
        "tie_word_embeddings": False,
    }


def _hybrid(plain: Tensors, tokenizer: Tokenizer) -> Built:
    """An LFM2, twice as wide. Its quarters hold a token, the convolution's copy, and the head's."""
    shape = shape_for(tokenizer.size)
    hidden, half, wide = shape.hidden, shape.half, 2 * shape.hidden
    # What RMSNorm divides by while a state has 2, 3 and 4 codes' worth of length.
    first, second, last = (math.sqrt(n * shape.bits / wide + EPSILON) for n in (2, 3, 4))
    before, after = shape.norm(2), shape.norm(3)
    constant, carried = half - 1, np.arange(half - 1)

    gates = np.zeros((3, wide, wide))
    gates[:2, :, constant] = first / math.sqrt(shape.bits)
    gates[2, carried, carried] = first
    kernel, moved = np.zeros((wide, 1, _CONVOLVED + 1)), np.zeros((wide, wide))
    kernel[:, 0, 0] = moved[half + carried, carried] = 1
    convolution = {"in_proj": gates.reshape(-1, wide), "conv": kernel, "out_proj": moved}

    own = {name: plain[f"{LAYER}.self_attn.{name}_proj.weight"] for name in "qkvo"}
    q, k, v, o = (_widened(f"{name}_proj.weight", own[name], hidden) for name in "qkvo")
    attention = {
        "q_proj": q,
        "k_proj": k,
        "v_proj": np.roll(v, half, 1) * second / before,
        "out_proj": np.roll(o, half, 0),
        # Each undoes the scale that its norm gives to a vector of ones and zeros, or of cosines.
        "q_layernorm": np.full(hidden, shape.sharpness * math.sqrt(hidden / 2)),
        "k_layernorm": np.full(hidden, math.sqrt(1 / 2)),
    }
    rest = {"operator_norm": np.ones(wide), "ffn_norm": np.ones(wide)}
    rest |= {f"feed_forward.{name}": np.zeros((INTERMEDIATE, wide)) for name in ("w1", "w3")}
    rest["feed_forward.w2"] = np.zeros((wide, INTERMEDIATE))

    embedding, reading = np.zeros((tokenizer.size, wide)), np.zeros(wide)
    embedding[:, :half] = plain[EMBEDDING][:, :half]
    embedding[:, hidden : hidden + half] = plain[HEAD][:, half:] * last / after * _FAINT
    reading[hidden : hidden + half] = 1 / _FAINT
    tensors = {EMBEDDING: embedding, "model.embedding_norm.weight": reading}
    for number, (kind, own_part) in enumerate((("conv", convolution), ("self_attn", attention))):
        layer = {f"{kind}.{name}": one for name, one in own_part.items()} | rest
        tensors |= {f"model.layers.{number}.{name}.weight": one for name, one in layer.items()}
    config = sizes(hidden, 2, 2) | {
        "architectures": ["Lfm2ForCausalLM"],
        "model_type": "lfm2",
        "layer_types": ["conv", "full_attention"],
        "tie_word_embeddings": True,
        "norm_eps": EPSILON,
        "conv_L_cache": _CONVOLVED + 1,
        "conv_bias": False,
        "conv_dim": wide,
        "block_dim": wide,
        "block_ff_dim": INTERMEDIATE,
        "block_auto_adjust_ff_dim": False,
    }
    return Built({name: np.asarray(one, "<f4") for name, one in tensors.items()}, config)
