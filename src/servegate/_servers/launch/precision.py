"""Chooses the precision of an engine on a CPU, where servegate has the model's files.

Logprobs in float32 show faults a thousand times smaller than in bfloat16, and are the same on
every CPU. But weights and cache take twice the memory, so only a small model is given it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from servegate._engines.launch import Option
from servegate._models.files import read_config, weight_bytes
from servegate._models.model import model_of
from servegate._plan.servers import Server
from servegate._records.events import Emit, Note
from servegate._servers.config import ServerConfig
from servegate._servers.configure import BFLOAT16
from servegate._servers.earlier import EarlierStarts
from servegate._servers.live import LiveServer
from servegate._servers.releases import engine_of, launch_of
from servegate._system.machine import cpu_features

_MOST_WEIGHT_BYTES = 2 << 30
# In float32, a context of 4,096 such tokens fits the 1 GiB of KV cache that a CPU gets.
_MOST_CACHED_NUMBERS = 60_000


def started_in_float32(live: LiveServer) -> bool:
    """Whether its flags say so. On a GPU, float32 kernels may round their inputs to fewer bits."""
    precision = live.target.engine.precision
    if live.spec.gpus or live.model_folder is None or live.config.has(*precision.coarsening_flags):
        return False
    quantised = "quantization_config" in read_config(live.model_folder)
    return live.config.value(precision.dtype_flag) in ("float32", "float") and not quantised


def quantises_cache(live: LiveServer) -> bool:
    """Whether its flags say so. It may then agree closely with itself, and with no other server."""
    types = map(live.config.value, live.target.engine.precision.cache_type_flags)
    return any(one.startswith(("q", "iq", "fp8")) for one in types if one)


def chosen_precision(
    spec: Server, asked: ServerConfig, folder: Path, earlier: EarlierStarts, emit: Emit
) -> dict[Option, str | None]:
    """The option, if there is a reason to depart from the engine's usual one."""
    launch, precision, config = launch_of(spec), engine_of(spec).precision, read_config(folder)
    flag = launch.options.get("dtype")
    if spec.gpus or not config or flag is None or asked.has(flag):
        return {}
    if precision.needs_bfloat16 and precision.needs_bfloat16(config, cpu_features()):
        return {"dtype": "bfloat16"}
    context = asked.value(launch.options.get("context_length")) or str(spec.context_length or 0)
    short = context.isdecimal() and int(context) <= (launch.cpu_context or 0)
    fits = short and not asked.has(*precision.sizing_flags) and _is_small(folder, config)
    if not (fits or model_of(spec).built_as == "miniature"):
        return {}
    if earlier.baseline_dtype == "auto":
        if BFLOAT16 & cpu_features():
            text = "The baseline was made in the engine's own precision, so this run keeps it. One "
            emit(
                Note(f"{text}from a run with `{flag} float32` in `args` shows far smaller faults.")
            )
        return {}
    return {"dtype": "float32"}


def _is_small(folder: Path, config: Mapping[str, Any]) -> bool:
    if "quantization_config" in config or not 0 < weight_bytes(folder) <= _MOST_WEIGHT_BYTES:
        return False
    heads = config.get("num_attention_heads") or 1
    head = config.get("head_dim") or config.get("hidden_size", 0) // heads
    cached = 2 * config.get("num_hidden_layers", 0) * (config.get("num_key_value_heads") or heads)
    return bool(cached * head <= _MOST_CACHED_NUMBERS)
