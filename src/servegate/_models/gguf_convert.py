"""Converts a small Llama, such as SmolLM2, from the hub's layout to GGUF in float32.

A generic CPU build computes float32 up to three times as fast as float16, and it keeps the weights
exact, so that the answers can be compared with those of the model's own code.
"""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from servegate._models.files import read_config
from servegate._models.gguf_file import Tensor, write_gguf_file
from servegate._models.parrot.borrowed import tokenizer_in
from servegate._models.parrot.gguf_tokens import gguf_vocabulary
from servegate._records.errors import UsageError

_MOST_PARAMETERS = 2_000_000_000
_NUMBERS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_SIZES = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "vocab_size": "vocab_size",
}


def refuse_unconvertible(folder: Path, model: str) -> None:
    """Raise UsageError unless the config and the tokenizer in `folder` can be converted."""
    if why := _obstacle(folder, model):
        raise UsageError(
            f"model: {model} is not GGUF, and servegate cannot convert it, since {why}. Name a "
            "GGUF file or repository, or convert it with llama.cpp's convert_hf_to_gguf.py"
        )


def _obstacle(folder: Path, model: str) -> str | None:
    config = read_config(folder)
    if not config:
        return "it has no readable config.json"
    if config.get("model_type") != "llama":
        return f"its type is {config.get('model_type')!r}, and not 'llama'"
    if missing := [key for key in _SIZES.values() if not isinstance(config.get(key), int)]:
        return f"its config has no {missing[0]}"
    rope = _rope(config)
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        return "its positions are scaled"
    if "quantization_config" in config or config.get("hidden_act", "silu") != "silu":
        return "it is quantised, or has an unusual activation"
    width, inner = config["hidden_size"], config["intermediate_size"]
    if config["num_hidden_layers"] * width * (4 * width + 3 * inner) > _MOST_PARAMETERS:
        return f"it has over {_MOST_PARAMETERS:,} parameters"
    if not (folder / "tokenizer.json").is_file():
        return "it has no tokenizer.json"
    tokenizer = tokenizer_in(folder, model)
    if not tokenizer.byte_level or tokenizer.named("eos") is None:
        return "its tokenizer is not a byte-level BPE with an end token"
    return None


def convert(folder: Path, model: str, path: Path) -> None:
    """`model` is the name to record. The weights are read one tensor at a time."""
    config, tokenizer = read_config(folder), tokenizer_in(folder, model)
    heads = config["num_attention_heads"]
    kv_heads = config.get("num_key_value_heads") or heads
    head = config.get("head_dim") or config["hidden_size"] // heads
    own = {name: config[key] for name, key in _SIZES.items()} | {
        "attention.head_count_kv": kv_heads,
        "attention.key_length": head,
        "attention.value_length": head,
        "attention.layer_norm_rms_epsilon": float(config.get("rms_norm_eps", 1e-6)),
        "rope.dimension_count": head,
        "rope.freq_base": float(config.get("rope_theta") or _rope(config).get("rope_theta", 1e4)),
    }
    vocabulary = gguf_vocabulary(tokenizer, config["vocab_size"])
    metadata = {"general.name": model, "general.file_type": 0}
    metadata |= {f"llama.{key}": value for key, value in own.items()}
    metadata |= {f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()}
    if tokenizer.template:
        metadata["tokenizer.chat_template"] = tokenizer.template
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise UsageError(f"model: {model} has neither GGUF nor safetensors weights")
    try:
        tensors = dict(one for file in files for one in _tensors(file, head))
        write_gguf_file(path, "llama", metadata, tensors)
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"model: the weights of {model} cannot be read: {error!r}") from None


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_parameters") or config.get("rope_scaling") or {}


def _tensors(file: Path, head: int) -> Iterator[tuple[str, Tensor]]:
    data = np.memmap(file, dtype=np.uint8, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__" and not name.endswith(".inv_freq"):
            first, last = (start + offset for offset in entry["data_offsets"])
            stored = data[first:last].view(_NUMBERS[entry["dtype"]]).reshape(entry["shape"])
            rotated = ".q_proj." in name or ".k_proj." in name
            yield name, Tensor(stored.shape, partial(_values, stored, head if rotated else None))


def _values(stored: Any, head: int | None) -> Any:
    # numpy has no bfloat16, which is the upper half of a float32.
    values = (stored.astype("<u4") << 16).view("<f4") if stored.dtype.kind == "u" else stored
    if head is None:
        return values
    # transformers rotates the two halves of a head, and llama.cpp rotates neighbouring rows.
    halves = values.reshape(-1, 2, head // 2, *values.shape[1:])
    return halves.swapaxes(1, 2).reshape(values.shape)
