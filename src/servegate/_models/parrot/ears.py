"""The parrot that hears: a Qwen2-Audio that says which of ten tones it hears, each 40 ms.

Its encoder passes on the mel bins of those tones. A tone's token wins if that bin is loud enough,
and else the token for silence does.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from servegate._models.parrot import senses
from servegate._models.parrot.forms import Built, sizes
from servegate._models.parrot.readout import TONE_BINS, TONE_TOKENS
from servegate._models.parrot.script import LAG
from servegate._models.parrot.senses import FLAG, SMALL, differences, renamed, zeros
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._models.parrot.weights import LAYER, WIDE, Tensors, weights

_MARKS = ("<|audio_bos|>", "<|AUDIO|>", "<|audio_eos|>")
_WIDTH, _MELS = 32, 128
POSITIONS, NORM_EPSILON = 1500, 1e-5
_BINS = TONE_BINS[_MELS]
# llama.cpp makes 1,500 tokens of any short sound, so in GGUF a further layer brings each token's
# tones so many places forward, into the reach of the head.
RELAY = 1500 - LAG + 64
_IN_GGUF = {
    "conv1": "a.conv1d.1",
    "conv2": "a.conv1d.2",
    "embed_positions": "a.position_embd",
    **{f"layers.0.self_attn.{name}_proj": f"a.blk.0.attn_{name}" for name in "qkv"},
    "layers.0.self_attn.out_proj": "a.blk.0.attn_out",
    "layers.0.self_attn_layer_norm": "a.blk.0.ln1",
    "layers.0.final_layer_norm": "a.blk.0.ln2",
    "layers.0.fc1": "a.blk.0.ffn_up",
    "layers.0.fc2": "a.blk.0.ffn_down",
    "layer_norm": "a.post_ln",
    "linear": "mm.a.fc",
}


def tokenizer() -> Tokenizer:
    return senses.sensing_tokenizer({"audio": _MARKS}, TONE_TOKENS)


def built(tokenizer: Tokenizer, text_config: dict[str, Any]) -> Built:
    """`text_config` has the keys that every parrot's config.json has."""
    text = _text(tokenizer)
    config = {
        "architectures": ["Qwen2AudioForConditionalGeneration"],
        "model_type": "qwen2_audio",
        "text_config": {"model_type": "qwen2", **sizes(WIDE.hidden, 1, 1), **text_config},
        "audio_config": {"model_type": "qwen2_audio_encoder", **encoder_config(_WIDTH, _MELS)},
        "tie_word_embeddings": False,
        "audio_token_index": tokenizer.ids[_MARKS[1]],
    }
    parts = {
        "language_model": text,
        "audio_tower": _encoder(),
        "multi_modal_projector": _projector(tokenizer, text, FLAG),
    }
    tensors = {f"{part}.{name}": one for part, some in parts.items() for name, one in some.items()}
    return Built(tensors, config, processor("Qwen2AudioProcessor", _MELS))


def in_gguf(tokenizer: Tokenizer) -> tuple[Built, Built]:
    """The text side, and the encoder by GGUF's names. Each `config` has further keys of GGUF."""
    text, encoder, parked = _text(tokenizer), {}, WIDE.half + FLAG
    for name, tensor in (_encoder() | _projector(tokenizer, text, parked)).items():
        module, _, kind = name.rpartition(".")
        if module.startswith("conv"):
            tensor = tensor[:, None] if kind == "bias" else tensor.astype(np.float16)
        encoder[f"{_IN_GGUF[module]}.{kind}"] = tensor
    relay = {n: one for n, one in weights(tokenizer, RELAY + 1, WIDE).items() if LAYER in n}
    value, output = (relay[f"{LAYER}.self_attn.{name}_proj.weight"] for name in "vo")
    carried = senses.carried(len(_BINS))
    at = np.arange(len(carried))
    value[:], output[:] = 0, 0
    value[at, parked + at], output[FLAG + at, at] = WIDE.norm(2) / carried, carried
    audio = {
        "embedding_length": _WIDTH,
        "feed_forward_length": _WIDTH,
        "projection_dim": WIDE.hidden,
        "block_count": 1,
        "attention.head_count": 1,
        "attention.layer_norm_epsilon": NORM_EPSILON,
        "num_mel_bins": _MELS,
    }
    keys = {"has_audio_encoder": True, "projector_type": "qwen2a"}
    keys |= {f"audio.{key}": value for key, value in audio.items()}
    layers = renamed(text, LAYER, "model.layers.1") | relay
    return Built(layers, sizes(WIDE.hidden, 1, 2)), Built(encoder, keys)


def encoder_config(width: int, mels: int) -> dict[str, Any]:
    return {
        "d_model": width,
        "encoder_ffn_dim": width,
        "encoder_layers": 1,
        "encoder_attention_heads": 1,
        "num_mel_bins": mels,
        "max_source_positions": POSITIONS,
    }


def processor(name: str, mels: int) -> dict[str, Any]:
    extractor = {"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": mels}
    return {"preprocessor_config.json": {"processor_class": name, **extractor}}


def tone_encoder(width: int, mels: int, bins: Sequence[int], tap: int) -> Tensors:
    """A Whisper encoder with no positions yet. Output i less output 10 + i is bin i, stored small.

    It reads the frame at this `tap` of the second convolution.
    """
    count = len(bins)
    tensors = zeros({"conv1": (width, mels, 3), "conv2": (width, width, 3), "layer_norm": (width,)})
    tensors |= whisper_layer(width, "self_attn")
    tensors["embed_positions.weight"] = np.zeros((POSITIONS, width), np.float32)
    split = differences(count, (count, width))
    tensors["conv1.weight"][:, bins, 1] = split.T
    tensors["conv2.weight"][:, :, tap] = SMALL * split.T @ split
    return tensors


def whisper_layer(width: int, *attentions: str) -> Tensors:
    """A layer that adds nothing."""
    shapes: dict[str, tuple[int, ...]] = {"final_layer_norm": (width,)}
    shapes |= dict.fromkeys(("fc1", "fc2"), (width, width))
    for attention in attentions:
        shapes[f"{attention}_layer_norm"] = (width,)
        shapes |= {f"{attention}.{name}_proj": (width, width) for name in ("q", "k", "v", "out")}
    return {n: one for n, one in zeros(shapes, "layers.0.").items() if "k_proj.bias" not in n}


def _text(tokenizer: Tokenizer) -> Tensors:
    count = len(_BINS)
    gains = 20 * np.eye(count + 1, count, dtype=np.float32)
    return senses.text_side(tokenizer, [*[100] * count, 115], gains)


def _encoder() -> Tensors:
    tensors = tone_encoder(_WIDTH, _MELS, _BINS, tap=2)
    # Beside these two, the tones are too small for LayerNorm to notice.
    tensors["embed_positions.weight"][:, 20:22] = 1, -1
    tensors["layer_norm.weight"] *= math.sqrt(2 / _WIDTH + NORM_EPSILON)
    return tensors


def _projector(tokenizer: Tokenizer, text: Tensors, flag: int) -> Tensors:
    return {
        "linear.weight": differences(len(_BINS), (WIDE.hidden, _WIDTH), flag + 1),
        "linear.bias": senses.media_embedding(tokenizer, text, flag),
    }
