"""all-MiniLM-L6-v2, a small embedding model, in llama.cpp's format."""

import json
from pathlib import Path

import numpy as np
from filelock import FileLock

from servegate._system.files import cache_dir

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


def embedder_file():
    """The path of the GGUF, which is converted on first use."""
    path = cache_dir() / "gguf" / REVISION[:12] / "all-MiniLM-L6-v2-f32.gguf"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _convert(partial := path.with_suffix(".partial"))
            partial.replace(path)
    return path


def _download(name):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(MODEL, name, revision=REVISION))


def _convert(path):
    import gguf

    config = json.loads(_download("config.json").read_bytes())
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)

    vocabulary = json.loads(_download("tokenizer.json").read_bytes())["model"]["vocab"]
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_token_list([_spelled(token) for token in sorted(vocabulary, key=vocabulary.get)])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    data = _download("model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name.endswith((".weight", ".bias")) and not name.startswith("pooler"):
            first, last = (start + offset for offset in entry["data_offsets"])
            weight = np.frombuffer(data[first:last], "<f4").reshape(entry["shape"])
            writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), weight)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _spelled(token):
    """WordPiece marks what continues a word, and llama.cpp what begins one."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token[2:] if token.startswith("##") else "\u2581" + token
