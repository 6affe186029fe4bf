"""The engines by name. Other packages add theirs in the entry point group `servegate.engines`."""

from collections.abc import Mapping

from servegate._engines.llama_cpp import LLAMA_CPP
from servegate._engines.ollama import OLLAMA
from servegate._engines.openai import OPENAI
from servegate._engines.profile import Engine
from servegate._engines.sglang import SGLANG
from servegate._engines.tgi import TGI
from servegate._engines.transformers import TRANSFORMERS
from servegate._engines.vllm import VLLM
from servegate._records.errors import UsageError, suggest
from servegate._system.plugins import with_plugins

ENGINES: Mapping[str, Engine] = with_plugins(
    "servegate.engines",
    {one.name: one for one in (VLLM, TRANSFORMERS, LLAMA_CPP, SGLANG, OLLAMA, TGI, OPENAI)},
)


def engine_named(name: str) -> Engine:
    if name not in ENGINES:
        raise UsageError(f"unknown engine '{name}': {suggest(name, ENGINES)}")
    return ENGINES[name]
