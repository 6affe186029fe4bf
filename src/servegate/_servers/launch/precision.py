"""Chooses the precision of an engine on a CPU, where servegate has the model's files.

Logprobs in float32 show faults a thousand times smaller than in bfloat16, and are the same on
every CPU. But weights and cache take twice the memory, so only a small model is given it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from servegate._engines.launch import Option
from servegate._models.files import read_config, weight_bytes
from servegate._plan.servers import Server
from servegate._records.events import Emit, Note
from servegate._servers.live import LiveServer
from servegate._servers.precedent import Precedent
from servegate._servers.releases import engine_of, launch_of
from servegate._servers.settings import BFLOAT16, asked_flags, given_flags
from servegate._system.machine import cpu_features

_MOST_WEIGHT_BYTES = 2 << 30
# In float32, a context of 4,096 such tokens fits the 1 GiB of KV cache that a CPU gets.
_MOST_CACHED_NUMBERS = 60_000


def started_in_float32(live: LiveServer) -> bool:
    """Whether its flags say so. On a GPU, float32 kernels may round their inputs to fewer bits."""
    flags, precision = given_flags(live.result.args, {}), live.target.engine.precision
    if live.spec.gpus or live.model_folder is None or flags.keys() & precision.coarsening_flags:
        return False
    quantised = "quantization_config" in read_config(live.model_folder)
    return flags.get(precision.dtype_flag or "") in ("float32", "float") and not quantised


def quantises_cache(live: LiveServer) -> bool:
    """Whether its flags say so. It may then agree closely with itself, and with no other server."""
    flags = given_flags(live.result.args, {})
    types = (flags.get(name) or "" for name in live.target.engine.precision.cache_type_flags)
    return any(one.startswith(("q", "iq", "fp8")) for one in types)


def chosen_precision(
    spec: Server, folder: Path, precedent: Precedent, emit: Emit
) -> dict[Option, str | None]:
    """The setting, if there is a reason to depart from the engine's usual one."""
    launch, config = launch_of(spec), read_config(folder)
    flag, given = launch.options.get("dtype"), asked_flags(spec, launch)
    if spec.gpus or not config or flag is None or flag in given:
        return {}
    precision = engine_of(spec).precision
    if precision.needs_bfloat16 and precision.needs_bfloat16(config, cpu_features()):
        return {"dtype": "bfloat16"}
    context = given.get(launch.options.get("context_length", "")) or str(spec.context_length or 0)
    short = context.isdecimal() and int(context) <= (launch.cpu_context or 0)
    sized = given.keys() & precision.sizing_flags
    if not (spec.miniature or (short and not sized and _is_small(folder, config))):
        return {}
    if precedent.engines_precision:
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
