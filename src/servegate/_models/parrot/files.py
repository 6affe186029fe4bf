"""Writing a parrot: as a folder in the hub's layout, and as one GGUF file."""

import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from servegate._models.gguf_file import Tensor, write_gguf_file
from servegate._models.parrot.forms import Built
from servegate._models.parrot.gguf_tokens import gguf_vocabulary
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._models.parrot.weights import EPSILON, THETA, Array


def common_config(tokenizer: Tokenizer, context: int) -> dict[str, Any]:
    """The keys that describe the text side of every parrot."""
    return {
        "vocab_size": tokenizer.size,
        "hidden_act": "silu",
        "max_position_embeddings": context,
        "rms_norm_eps": EPSILON,
        "rope_theta": THETA,
        **_named_tokens(tokenizer),
    }


def _named_tokens(tokenizer: Tokenizer) -> dict[str, int | None]:
    return {f"{role}_token_id": tokenizer.named(role) for role in ("bos", "eos", "pad")}


def write_folder(folder: Path, tokenizer: Tokenizer, built: Built) -> None:
    """What vLLM, transformers and SGLang load."""
    every_end = [tokenizer.named("eos"), *tokenizer.other_ends]
    ends = {"eos_token_id": every_end} if tokenizer.other_ends else {}
    documents = {
        "config.json": built.config | {"torch_dtype": "float32"},
        # Without `do_sample`, transformers ignores a request's temperature.
        "generation_config.json": _named_tokens(tokenizer) | ends | {"do_sample": True},
        **built.documents,
    }
    if tokenizer.tekken:
        documents["tekken.json"] = tokenizer.tekken
    else:
        settings = tokenizer.settings | {"chat_template": tokenizer.template or None}
        documents |= {"tokenizer.json": tokenizer.document, "tokenizer_config.json": settings}
    folder.mkdir(exist_ok=True)
    for name, document in documents.items():
        (folder / name).write_bytes(json.dumps(document, ensure_ascii=False).encode())
    if tokenizer.template and not tokenizer.tekken:
        (folder / "chat_template.jinja").write_bytes(tokenizer.template.encode())
    write_safetensors(folder / "model.safetensors", built.tensors)


def write_gguf(path: Path, tokenizer: Tokenizer, context: int, built: Built) -> None:
    """What llama.cpp and Ollama load. As Qwen2, whose rotary pairs lie as they do in the folder.

    The config's `gguf` may name another architecture, and its further keys.
    """
    keys = {
        "block_count": built.config["num_hidden_layers"],
        "context_length": context,
        "embedding_length": built.config["hidden_size"],
        "feed_forward_length": built.config["intermediate_size"],
        "attention.head_count": built.config["num_attention_heads"],
        "attention.head_count_kv": built.config["num_key_value_heads"],
        "attention.layer_norm_rms_epsilon": EPSILON,
        "rope.freq_base": THETA,
        **built.config.get("gguf", {}),
    }
    architecture = keys.pop("architecture", "qwen2")
    metadata = {
        "general.name": "parrot",
        "general.file_type": 0,
        **{f"{architecture}.{key}": value for key, value in keys.items()},
        "tokenizer.chat_template": tokenizer.template,
        **{f"tokenizer.ggml.{key}": value for key, value in gguf_vocabulary(tokenizer).items()},
    }
    # Qwen2 has these biases, which the folder of another type of model leaves out.
    zeros = np.zeros(built.config["hidden_size"], np.float32)
    biases = {
        name.replace(".weight", ".bias"): zeros
        for name in built.tensors
        if name.endswith(("q_proj.weight", "k_proj.weight", "v_proj.weight"))
        and architecture == "qwen2"
    }
    write_gguf_file(path, architecture, metadata, _lazily(built.tensors | biases))


def write_projector(path: Path, encoder: Built) -> None:
    """The file that llama.cpp loads beside a model which sees or hears."""
    metadata = {f"clip.{key}": value for key, value in encoder.config.items()}
    write_gguf_file(path, "clip", metadata, _lazily(encoder.tensors))


def _lazily(tensors: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: Tensor(one.shape, one.view, one.dtype.type) for name, one in tensors.items()}


def write_safetensors(path: Path, tensors: Mapping[str, Array]) -> None:
    index: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    offset = 0
    for name, tensor in tensors.items():
        ends = [offset, offset := offset + tensor.nbytes]
        index[name] = {
            "dtype": f"F{8 * tensor.itemsize}",
            "shape": tensor.shape,
            "data_offsets": ends,
        }
    header = json.dumps(index).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.writelines(tensor.tobytes() for tensor in tensors.values())
