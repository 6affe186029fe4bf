"""The parrot that sees: a Qwen3-VL that says the colours of images and of a clip's frames.

Its encoder takes the mean colour of each patch. Of a cell of four patches, the merger passes on the
top right one of the first frame, and DeepStack the bottom left one of the second frame. The first
text layer is empty, so that DeepStack has been added when the second copies.

In M-RoPE the cells of one column share a position. The head is aimed by the column's frequencies,
and far more weakly by one of the row's. So it reads one cell for each column: down the diagonal,
and then mostly along the bottom row. `readout.py` says the same from the pixels.
"""

import math
from typing import Any

import numpy as np

from servegate._models.parrot import senses
from servegate._models.parrot.forms import Built, sizes
from servegate._models.parrot.readout import (
    COLOUR_PAIRS,
    GAIN,
    PATCH,
    PIXELS,
    ROW_PAIR,
    ROW_SHARPNESS,
    SIGNS,
)
from servegate._models.parrot.script import LAG
from servegate._models.parrot.senses import FLAG, SMALL, differences, renamed, zeros
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._models.parrot.weights import EPSILON, LAYER, THETA, WIDE, Tensors

_OPENER, _CLOSER = "<|vision_start|>", "<|vision_end|>"
_PADS = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
_WIDTH, _HEAD = 16, 64
_SECTIONS = [12, 10, 10]
# The size of the key, and how sharply the head is aimed at a column.
_KEY, _SHARPNESS = 256, 6000
_VISUAL = "model.visual."
_MERGER, _DEEPSTACK = "merger", "deepstack_merger_list.0"
_IN_GGUF = {
    "patch_embed.proj": "v.patch_embd",
    "pos_embed": "v.position_embd",
    "blocks.0.norm1": "v.blk.0.ln1",
    "blocks.0.norm2": "v.blk.0.ln2",
    "blocks.0.attn.qkv": "v.blk.0.attn_qkv",
    "blocks.0.attn.proj": "v.blk.0.attn_out",
    "blocks.0.mlp.linear_fc1": "v.blk.0.ffn_up",
    "blocks.0.mlp.linear_fc2": "v.blk.0.ffn_down",
    f"{_MERGER}.norm": "v.post_ln",
    f"{_MERGER}.linear_fc1": "mm.0",
    f"{_MERGER}.linear_fc2": "mm.2",
    f"{_DEEPSTACK}.norm": "v.deepstack.0.norm",
    f"{_DEEPSTACK}.linear_fc1": "v.deepstack.0.fc1",
    f"{_DEEPSTACK}.linear_fc2": "v.deepstack.0.fc2",
}


def tokenizer() -> Tokenizer:
    media = {kind: (_OPENER, pad, _CLOSER) for kind, pad in _PADS.items()}
    return senses.sensing_tokenizer(media, COLOUR_PAIRS)


def built(tokenizer: Tokenizer, text_config: dict[str, Any]) -> Built:
    """`text_config` has the keys that every parrot's config.json has."""
    text = _text(tokenizer)
    rope = {"rope_type": "default", "mrope_interleaved": True, "mrope_section": _SECTIONS}
    language = sizes(WIDE.hidden, 1, 2) | {"head_dim": _HEAD, "rope_scaling": rope}
    config = {
        "architectures": ["Qwen3VLForConditionalGeneration"],
        "model_type": "qwen3_vl",
        "text_config": {"model_type": "qwen3_vl_text", **language, **text_config},
        "vision_config": {
            "depth": 1,
            "hidden_size": _WIDTH,
            "intermediate_size": _WIDTH,
            "num_heads": 1,
            "patch_size": PATCH,
            "spatial_merge_size": 2,
            "temporal_patch_size": 2,
            "out_hidden_size": WIDE.hidden,
            "num_position_embeddings": 16,
            "deepstack_visual_indexes": [0],
        },
        "tie_word_embeddings": False,
        "vision_start_token_id": tokenizer.ids[_OPENER],
        "vision_end_token_id": tokenizer.ids[_CLOSER],
        **{f"{kind}_token_id": tokenizer.ids[pad] for kind, pad in _PADS.items()},
    }
    documents = {
        "preprocessor_config.json": _processor("image", "Qwen2VLImageProcessorFast"),
        "video_preprocessor_config.json": _processor("video", "Qwen3VLVideoProcessor"),
    }
    vision = {_VISUAL + name: one for name, one in _vision(tokenizer, text).items()}
    return Built(renamed(text, "model.", "model.language_model.") | vision, config, documents)


def in_gguf(tokenizer: Tokenizer) -> tuple[Built, Built]:
    """The text side, and the encoder by GGUF's names. Each `config` has further keys of GGUF."""
    text, encoder = _text(tokenizer), {}
    for name, tensor in _vision(tokenizer, text).items():
        module, _, kind = name.rpartition(".")
        encoder[f"{_IN_GGUF[module]}.{kind}"] = tensor
    frames = encoder["v.patch_embd.weight"]
    encoder |= {"v.patch_embd.weight": frames[:, :, 0], "v.patch_embd.weight.1": frames[:, :, 1]}
    language = {
        "architecture": "qwen3vl",
        "attention.key_length": _HEAD,
        "attention.value_length": _HEAD,
        "rope.dimension_sections": [*_SECTIONS, 0],
        "n_deepstack_layers": 1,
    }
    vision = {
        "image_size": 4 * PATCH,
        "patch_size": PATCH,
        "embedding_length": _WIDTH,
        "feed_forward_length": _WIDTH,
        "projection_dim": WIDE.hidden,
        "block_count": 1,
        "attention.head_count": 1,
        "attention.layer_norm_epsilon": EPSILON,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
        "spatial_merge_size": 2,
        "is_deepstack_layers": [True],
    }
    keys = {"has_vision_encoder": True, "projector_type": "qwen3vl_merger", "use_gelu": True}
    keys |= {f"vision.{key}": value for key, value in vision.items()}
    return Built(text, sizes(WIDE.hidden, 1, 2) | {"gguf": language}), Built(encoder, keys)


def _processor(kind: str, name: str) -> dict[str, Any]:
    return {
        "processor_class": "Qwen3VLProcessor",
        f"{kind}_processor_type": name,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
        "patch_size": PATCH,
        "merge_size": 2,
        "temporal_patch_size": 2,
        "size": dict(zip(("shortest_edge", "longest_edge"), PIXELS[kind], strict=True)),
    }


def _text(tokenizer: Tokenizer) -> Tensors:
    plain = senses.text_side(tokenizer, 100.0, GAIN * SIGNS)
    attention, pairs = f"{LAYER}.self_attn", np.arange(_HEAD // 2)
    # Qwen3 norms each query and key, so both are made of ones, and their norms' weights aim.
    ones = np.zeros((_HEAD, WIDE.hidden))
    ones[:, WIDE.half - 1] = 1
    sharpness = np.where(pairs % 3 == 2, _SHARPNESS, ROW_SHARPNESS * (pairs == ROW_PAIR))
    angles = THETA ** (-pairs / len(pairs)) * (LAG - 1)
    turned = np.concatenate([sharpness * np.cos(angles), -sharpness * np.sin(angles)])
    own = {
        "q_proj": ones,
        "k_proj": ones,
        "v_proj": plain[f"{attention}.v_proj.weight"][:_HEAD],
        "o_proj": plain[f"{attention}.o_proj.weight"][:, :_HEAD],
        "q_norm": turned * math.sqrt(_HEAD) / _KEY,
        "k_norm": np.repeat([_KEY, 0], len(pairs)),
    }
    tensors = {name: one for name, one in plain.items() if not name.endswith(".bias")}
    tensors |= {f"{attention}.{name}.weight": np.array(one, "<f4") for name, one in own.items()}
    empty = {name: one * ("norm" in name) for name, one in tensors.items() if LAYER in name}
    return renamed(tensors, LAYER, "model.layers.1") | empty


def _vision(tokenizer: Tokenizer, text: Tensors) -> Tensors:
    square, cell = (_WIDTH, _WIDTH), 4 * _WIDTH
    block = {"norm1": (_WIDTH,), "norm2": (_WIDTH,), "attn.qkv": (3 * _WIDTH, _WIDTH)}
    block |= dict.fromkeys(("attn.proj", "mlp.linear_fc1", "mlp.linear_fc2"), square)
    tensors = zeros(block, "blocks.0.") | zeros({"patch_embed.proj": (_WIDTH, 3, 2, PATCH, PATCH)})
    tensors["pos_embed.weight"] = np.zeros((16, _WIDTH), np.float32)
    for frame, channel in np.ndindex(2, 3):
        for sign, first in ((1, 0), (-1, 6)):
            at = first + 3 * frame + channel, channel, frame
            tensors["patch_embed.proj.weight"][at] = sign * SMALL / PATCH**2
    # Beside these two, the colours are too small for LayerNorm to notice.
    tensors["patch_embed.proj.bias"][12:14] = 1, -1
    for merger, width, read, written in (
        (_MERGER, _WIDTH, _WIDTH, FLAG + 1),
        (_DEEPSTACK, cell, 2 * _WIDTH + 3, FLAG + 4),
    ):
        shapes = {"norm": (width,), "linear_fc1": (cell, cell), "linear_fc2": (WIDE.hidden, cell)}
        tensors |= zeros(shapes, f"{merger}.")
        tensors[f"{merger}.norm.weight"] *= math.sqrt(2 / _WIDTH + EPSILON)
        tensors[f"{merger}.linear_fc1.weight"] += differences(3, (cell, cell), read).T
        tensors[f"{merger}.linear_fc2.weight"] += differences(3, (WIDE.hidden, cell), written)
    tensors[f"{_MERGER}.linear_fc2.bias"] = senses.media_embedding(tokenizer, text)
    return tensors
