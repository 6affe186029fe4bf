"""The parrot is built to the plan's sizes, and built again when its code changes."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import gguf
import pytest

from servegate._models import sources
from servegate._models.files import read_config
from servegate._records.errors import UsageError
from servegate._servers.launch.parrot import with_parrot
from support.launching import launch_request


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVEGATE_CACHE", str(tmp_path))
    with ExitStack() as stack:
        yield lambda **keys: with_parrot(launch_request(tmp_path, stack, parrot=True, **keys))


@pytest.mark.parametrize(
    ("keys", "positions"),
    [
        ({"engine": "vllm", "args": ["--max-model-len", "32768"]}, 32768),
        ({"engine": "vllm", "args": ["--max_model_len=32K"], "context_length": 8192}, 32768),
        ({"engine": "vllm", "args": ["--max-model-len", "25.6k"]}, 25600),
        ({"engine": "vllm", "args": ["--max-model-len", "auto"]}, 4096),
        ({"engine": "sglang", "args": ["--context-length", "9000"]}, 9000),
        ({"engine": "transformers", "args": ["--max-model-len", "9000"]}, 9000),
        ({"engine": "llama.cpp", "args": ["-c", "9000"]}, 9000),
        ({"engine": "ollama", "env": {"OLLAMA_CONTEXT_LENGTH": "9000"}}, 9000),
    ],
)
def test_it_has_the_positions_that_the_plan_asks_for(built, keys, positions):
    path = Path(built(**keys).spec.model)
    if path.is_dir():
        assert read_config(path)["max_position_embeddings"] == positions
    else:
        assert gguf.GGUFReader(path).fields["qwen2.context_length"].contents() == positions


def test_each_of_many_slots_gets_a_whole_context(built):
    config = built(engine="llama.cpp", args=["-np", "64"]).config
    assert config.value("--ctx-size") == str(64 * 4096)


@pytest.mark.parametrize(
    ("keys", "least"),
    [
        ({"engine": "vllm", "context_length": 256}, "1,024"),
        ({"engine": "llama.cpp", "args": ["-c", "1024"]}, "4,096"),
        ({"engine": "llama.cpp", "args": ["-c", "4096", "--parallel", "8"]}, "8,192"),
    ],
)
def test_a_context_that_its_prompts_do_not_fit_is_refused(built, keys, least):
    with pytest.raises(UsageError, match=f"its prompts need {least}"):
        built(**keys)


@pytest.mark.parametrize(
    ("builder", "fixed", "again"),
    [
        ("parrot/build", "gguf_file", True),
        ("parrot/build", "parrot/tokenizer", True),
        ("gguf_convert", "parrot/tokenizer", True),
        ("gguf_convert", "parrot/borrowed", True),
        ("miniature/script", "miniature/shrink", True),
        ("miniature/script", "gguf_file", False),
    ],
)
def test_a_fix_to_any_code_that_builds_a_model_changes_its_key(
    tmp_path, monkeypatch, builder, fixed, again
):
    models = tmp_path / "servegate" / "_models"
    shutil.copytree(sources._PACKAGE / "_models", models, ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(sources, "_PACKAGE", models.parent)
    digest = sources.source_digest.__wrapped__
    before = digest(models / f"{builder}.py")
    with (models / f"{fixed}.py").open("a") as file:
        file.write("FIXED = True\n")
    assert (digest(models / f"{builder}.py") != before) == again


def test_other_code_builds_another_parrot(built, monkeypatch):
    first = built(engine="vllm").spec.model
    assert built(engine="vllm").spec.model == first
    monkeypatch.setattr("servegate._models.parrot.build.source_digest", lambda builder: b"fixed")
    assert built(engine="vllm").spec.model != first
