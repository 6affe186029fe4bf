"""Converting a Llama to GGUF, read back by llama.cpp's own library."""

import json
import struct

import gguf
import numpy as np
import pytest

from servegate._models.family import Family
from servegate._models.parrot.tokenizer import own_tokenizer
from servegate._plan.servers import Server, Source
from servegate._records.errors import UsageError
from servegate._records.events import silent
from servegate._records.finding import Scope
from servegate._servers.launch.gguf import converted
from servegate._servers.validate import validate_server
from support.launching import executable, serving

QUERY = "model.layers.0.self_attn.q_proj.weight"
ROWS = np.arange(8, dtype="<f4").repeat(8).reshape(8, 8)


def write_model(folder, kind="BF16", **changes):
    folder.mkdir(exist_ok=True)
    tokenizer = own_tokenizer("", Family())
    config = {
        "model_type": "llama",
        "num_hidden_layers": 1,
        "max_position_embeddings": 64,
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_attention_heads": 2,
        "vocab_size": tokenizer.size + 3,
        "rope_parameters": {"rope_type": "default", "rope_theta": 500},
    }
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer.document))
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer.settings))
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    for number, (name, values) in enumerate(
        {"model.norm.weight": ROWS[1, :3], QUERY: ROWS}.items()
    ):
        halves = np.ascontiguousarray(values).view("<u2")[..., 1::2]
        data = {"BF16": halves, "F16": values.astype("<f2")}.get(kind, values).tobytes()
        entry = {"dtype": kind, "shape": values.shape, "data_offsets": [0, len(data)]}
        header = json.dumps({name: entry}).encode()
        shard = struct.pack("<Q", len(header)) + header + data
        (folder / f"model-{number}.safetensors").write_bytes(shard)
    return Server(engine="llama.cpp", model=str(folder))


def convert(spec, tmp_path):
    with converted(Scope("s"), spec, tmp_path / "log", silent) as (path, _):
        return path


@pytest.mark.parametrize("kind", ["BF16", "F16", "F32"])
def test_weights_keep_their_values_and_rotary_rows_become_neighbours(tmp_path, kind):
    read = gguf.GGUFReader(convert(write_model(tmp_path / "m", kind), tmp_path))
    tensors = {tensor.name: tensor.data.tolist() for tensor in read.tensors}
    assert tensors == {
        "output_norm.weight": [1, 1, 1],
        "blk.0.attn_q.weight": ROWS[[0, 2, 1, 3, 4, 6, 5, 7]].tolist(),
    }
    facts = {name: field.contents() for name, field in read.fields.items()}
    assert facts["llama.rope.freq_base"] == 500
    assert facts["tokenizer.chat_template"] == "{{ messages }}"
    assert len(facts["tokenizer.ggml.tokens"]) == facts["llama.vocab_size"]


def test_a_folder_is_served_under_its_own_name_and_converted_again_when_it_changes(tmp_path):
    spec = write_model(tmp_path / "m")
    binary = executable(tmp_path / "llama", '#!/bin/sh\necho "$@"; exec PYTHON -S MOCK "$@"')
    with serving(tmp_path, engine="llama.cpp", model=spec.model, source=Source(binary=binary)) as s:
        assert s.target.model == spec.model
    first = convert(spec, tmp_path)
    assert f"--model {first} " in s.log_text()
    assert convert(write_model(tmp_path / "m", "F32"), tmp_path) != first


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "gemma3"}, "its type is 'gemma3'"),
        ({"rope_parameters": {"rope_type": "llama3"}}, "positions are scaled"),
        ({"quantization_config": {}}, "it is quantised"),
        ({"hidden_size": 1 << 15}, "over 2,000,000,000 parameters"),
        ({"vocab_size": None}, "has no vocab_size"),
    ],
)
def test_what_cannot_be_converted_faithfully_is_refused(tmp_path, changes, words):
    with pytest.raises(UsageError, match=f"{words}.*convert_hf_to_gguf"):
        validate_server(write_model(tmp_path / "m", **changes))


def test_weights_that_are_cut_short_are_named(tmp_path):
    spec, shard = write_model(tmp_path / "m"), tmp_path / "m/model-1.safetensors"
    shard.write_bytes(shard.read_bytes()[:-10])
    with pytest.raises(UsageError, match=r"the weights of .* cannot be read"):
        convert(spec, tmp_path)
