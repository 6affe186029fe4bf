"""The engines by name, with the engines and the named settings that other packages add.

Those come from the entry point groups `servegate.engines` and `servegate.settings`.
"""

import dataclasses
import functools
import re
from collections import UserDict
from collections.abc import Mapping

from servegate._engines.launch import Pairing
from servegate._engines.llama_cpp import LLAMA_CPP
from servegate._engines.ollama import OLLAMA
from servegate._engines.openai import OPENAI
from servegate._engines.profile import Engine
from servegate._engines.settings import EngineSetting
from servegate._engines.sglang import SGLANG
from servegate._engines.tgi import TGI
from servegate._engines.transformers import TRANSFORMERS
from servegate._engines.vllm import VLLM
from servegate._engines.vllm.pairing import PAIRING
from servegate._records.errors import UsageError, suggest
from servegate._system.plugins import with_plugins

# What servegate starts when nothing names an engine.
DEFAULT_ENGINE = TRANSFORMERS.name
_BUILT_IN = (VLLM, TRANSFORMERS, LLAMA_CPP, SGLANG, OLLAMA, TGI, OPENAI)


class _Table(UserDict[str, Engine]):
    """It is filled on first use: a plugin imports `servegate.extend`, which imports this module."""

    def __init__(self) -> None:
        pass

    @functools.cached_property
    def data(self) -> dict[str, Engine]:  # type: ignore[override]
        engines = with_plugins("servegate.engines", {one.name: one for one in _BUILT_IN})
        for name, engine in engines.items():
            if not isinstance(engine, Engine) or engine.name != name:
                raise UsageError(
                    f"the plugin {name} (servegate.engines) must be an Engine named '{name}'"
                )
        added: dict[str, object] = with_plugins("servegate.settings", {})
        for name, setting in added.items():
            engine = _extended(engines, f"the plugin {name} (servegate.settings)", setting)
            engines[engine.name] = engine
        return engines


def _extended(engines: Mapping[str, Engine], plugin: str, setting: object) -> Engine:
    """The setting's engine, with that setting too."""
    if not isinstance(setting, EngineSetting) or setting.engine is None:
        raise UsageError(f"{plugin} must be an EngineSetting that names its `engine`")
    if setting.engine not in engines:
        why = suggest(setting.engine, engines)
        raise UsageError(f"{plugin} is for the unknown engine '{setting.engine}': {why}")
    engine = engines[setting.engine]
    if any(one.name == setting.name for one in engine.settings):
        raise UsageError(f"{plugin}: {engine.name} has a setting '{setting.name}' already")
    if not all(isinstance(value, str | None) for value in setting.flags.values()):
        raise UsageError(f"{plugin}: a flag's value must be a string, or None for a switch")
    try:
        re.compile(setting.proof if isinstance(setting.proof, str) else "")
    except re.error as error:
        raise UsageError(f"{plugin}: its `proof` is no regular expression: {error}") from None
    return dataclasses.replace(engine, settings=(*engine.settings, setting))


ENGINES: Mapping[str, Engine] = _Table()


def pairing_of(name: str | None) -> Pairing:
    """A pair whose engine is not known, or has no pairing of its own, is taken for vLLM's."""
    engine = ENGINES.get(name or "")
    return (engine and engine.pairing) or PAIRING


def engine_named(name: str) -> Engine:
    if name not in ENGINES:
        raise UsageError(f"unknown engine '{name}'; {suggest(name, ENGINES)}")
    return ENGINES[name]
