"""Writing a parrot: as a folder in the hub's layout, and as one GGUF file."""

import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from servegate._models.gguf_file import Tensor, write_gguf_file
from servegate._models.parrot.gguf_tokens import gguf_vocabulary
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._models.parrot.weights import EPSILON, INTERMEDIATE, THETA, Array, shape_for, weights

_ARCHITECTURES = {"qwen2": "Qwen2ForCausalLM", "llama": "LlamaForCausalLM"}


def write_folder(folder: Path, tokenizer: Tokenizer, context: int) -> None:
    """What vLLM, transformers and SGLang load."""
    tensors = weights(tokenizer)
    if tokenizer.model_type == "llama":
        tensors = {name: tensor for name, tensor in tensors.items() if not name.endswith(".bias")}
    tokens = {f"{role}_token_id": tokenizer.named(role) for role in ("bos", "eos", "pad")}
    config = {
        "architectures": [_ARCHITECTURES[tokenizer.model_type]],
        "model_type": tokenizer.model_type,
        "vocab_size": tokenizer.size,
        "hidden_size": shape_for(tokenizer.size).hidden,
        "intermediate_size": INTERMEDIATE,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "hidden_act": "silu",
        "max_position_embeddings": context,
        "rms_norm_eps": EPSILON,
        "rope_theta": THETA,
        "tie_word_embeddings": False,
        "torch_dtype": "float32",
        **tokens,
    }
    every_end = [tokenizer.named("eos"), *tokenizer.other_ends]
    ends = {"eos_token_id": every_end} if tokenizer.other_ends else {}
    documents = {
        "config.json": config,
        # Without `do_sample`, transformers ignores a request's temperature.
        "generation_config.json": tokens | ends | {"do_sample": True},
    }
    if tokenizer.tekken:
        documents["tekken.json"] = tokenizer.tekken
    else:
        settings = tokenizer.settings | {"chat_template": tokenizer.template}
        documents |= {"tokenizer.json": tokenizer.document, "tokenizer_config.json": settings}
        (folder / "chat_template.jinja").write_bytes(tokenizer.template.encode())
    for name, document in documents.items():
        (folder / name).write_bytes(json.dumps(document, ensure_ascii=False).encode())
    _write_safetensors(folder / "model.safetensors", tensors)


def write_gguf(path: Path, tokenizer: Tokenizer, context: int) -> None:
    """What llama.cpp and Ollama load. As Qwen2, whose rotary pairs lie as they do in the folder."""
    metadata = {
        "general.name": "parrot",
        "general.file_type": 0,
        "qwen2.block_count": 1,
        "qwen2.context_length": context,
        "qwen2.embedding_length": shape_for(tokenizer.size).hidden,
        "qwen2.feed_forward_length": INTERMEDIATE,
        "qwen2.attention.head_count": 1,
        "qwen2.attention.head_count_kv": 1,
        "qwen2.attention.layer_norm_rms_epsilon": EPSILON,
        "qwen2.rope.freq_base": THETA,
        "tokenizer.chat_template": tokenizer.template,
        **{f"tokenizer.ggml.{key}": value for key, value in gguf_vocabulary(tokenizer).items()},
    }
    tensors = {name: Tensor(one.shape, one.view) for name, one in weights(tokenizer).items()}
    write_gguf_file(path, "qwen2", metadata, tensors)


def _write_safetensors(path: Path, tensors: Mapping[str, Array]) -> None:
    index: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    offset = 0
    for name, tensor in tensors.items():
        ends = [offset, offset := offset + tensor.nbytes]
        index[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": ends}
    header = json.dumps(index).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.writelines(tensor.data for tensor in tensors.values())
