"""Makes a server's config: the plan's own flags and variables, over its engine's defaults."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from servegate._engines.launch import Launch, Option
from servegate._engines.table import pairing_of
from servegate._models.files import is_path, longest_context
from servegate._models.model import model_of, settings_on
from servegate._plan.servers import Server, resolved
from servegate._records.errors import UsageError
from servegate._servers.config import Defaults, Origin, ServerConfig
from servegate._servers.releases import launch_of
from servegate._servers.secrets import api_key
from servegate._system.machine import cpu_features, usable_cores

BFLOAT16 = {"avx512_bf16", "amx_bf16", "bf16"}
# As vLLM reads them.
_UNITS = {"": 1, "k": 10**3, "K": 2**10, "m": 10**6, "M": 2**20}


def plan_config(spec: Server) -> ServerConfig:
    """Where each config begins: `args`, `env`, and what makes the server one half of a pair."""
    aliases = launch_of(spec).aliases if spec.managed and spec.command is None else {}
    config = ServerConfig.parse(spec.args, spec.env, aliases)
    if (role := resolved(spec).role) is None:
        return config
    pairing = pairing_of(spec.engine)
    env = {**pairing.env, **({} if spec.gpus else pairing.cpu_env)}
    if not (spec.gpus or spec.thread_binding):
        # An idle NIXL worker spins, so each half keeps to its share of the cores.
        env["OMP_NUM_THREADS"] = str(max(1, usable_cores() // 2))
    if port := resolved(spec).side_channel_port:
        env[pairing.port_variable] = str(port)
    return config.with_defaults(Defaults("setting", pairing.flags(role, bool(spec.gpus)), env))


def named_settings(spec: Server) -> Defaults:
    """The flags of its named settings. They win over our other defaults, and `args` over them."""
    chosen = settings_on(spec)
    flags = {flag: value for one in chosen for flag, value in one.flags.items()}
    flags |= dict.fromkeys(resolved(spec).more_flags)
    return Defaults("setting", flags, {k: value for one in chosen for k, value in one.env.items()})


def asked_config(spec: Server, config: ServerConfig | None = None) -> ServerConfig:
    """All that is decided before the engine's defaults: `config` so far, and the named settings."""
    return (config or plan_config(spec)).with_defaults(named_settings(spec))


def asked_context(spec: Server, asked: ServerConfig) -> int | None:
    """The context that the plan asks for, under whichever key. None for a word such as `auto`."""
    given = asked.value(launch_of(spec).options.get("context_length"))
    if given is None:
        return spec.context_length
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kKmM]?)", given.strip())
    return int(float(match[1]) * _UNITS[match[2]]) or None if match else None


def chosen_port(config: ServerConfig) -> int | None:
    if not config.has("--port"):
        return None
    port = config.value("--port") or ""
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise UsageError(f"args: --port takes a number from 1 to 65535, not '{port}'", key="args")
    return int(port)


def transfers_kv(spec: Server) -> bool:
    """Whether it is one half of a pair: one of ours, or by the user's own flags."""
    return any(pairing_of(spec.engine).connector in word for word in plan_config(spec).args)


def with_engine_defaults(
    config: ServerConfig,
    spec: Server,
    launch: Launch,
    model_config: Mapping[str, Any],
    chosen: Mapping[Option, str | None],
) -> ServerConfig:
    """The whole config. `model_config` is the model's, if known; `chosen` is the launcher's own."""
    cpu = not spec.gpus
    env = {**launch.env, **(launch.cpu_env if cpu else {})}
    if cpu and not (spec.thread_binding or launch.options.get("thread_binding") in spec.env):
        env |= launch.unbound_env
    options = {**_options(spec, launch, model_config), **chosen}
    given = {name: str(options[key]) for key, name in launch.options.items() if options.get(key)}
    config = config.with_defaults(
        Defaults("engine", {**launch.flags, **(launch.cpu_flags if cpu else {})}, env),
        _model_quirks(spec, launch, str(model_config.get("model_type"))),
        Defaults(
            "engine",
            {name: value for name, value in given.items() if name.startswith("-")},
            {name: value for name, value in given.items() if not name.startswith("-")},
        ),
        named_settings(spec),
    )
    return replace(config, model=model_path(spec), files=_files(spec, config))


def model_path(spec: Server) -> str:
    """The absolute path of a model on disk, or else its name on the hub."""
    model = spec.model or ""
    return str(Path(model).expanduser().absolute()) if is_path(model) else model


def _model_quirks(spec: Server, launch: Launch, model_type: str) -> Defaults:
    flags: dict[str, str | None] = {}
    for pattern, needed in launch.quirks.items():
        if re.search(pattern, f"{spec.model} {model_type}", re.IGNORECASE):
            flags |= needed
    if model_of(spec).built_as == "miniature":
        flags |= launch.miniature_flags.get(model_type, {})
    return Defaults("model", flags)


def _options(spec: Server, launch: Launch, config: Mapping[str, Any]) -> dict[Option, object]:
    """A false value leaves the option to the engine."""
    cpu = not spec.gpus
    # The parrot computes so little that a core is better left to the API and the client.
    threads = max(1, usable_cores() - model_of(spec).is_exact)
    if model_of(spec).is_exact and resolved(spec).is_of_many:
        # Each core has a server of its own.
        threads = 1
    return {
        "model_name": spec.model,
        "chat_template": spec.chat_template and spec.chat_template.absolute(),
        "context_length": spec.context_length or (cpu and _cpu_context(launch, spec, config)),
        "thread_binding": spec.thread_binding,
        "threads": cpu and not spec.thread_binding and threads,
        "dtype": cpu and not BFLOAT16 & cpu_features() and "float32",
        "gpu_count": len(spec.gpus) > 1 and len(spec.gpus),
        "api_key": spec.api_key_env and api_key(spec),
    }


def _files(spec: Server, config: ServerConfig) -> dict[Path, Origin]:
    named: list[tuple[str, Origin]] = [(model_path(spec), "model")]
    for flag in config.of("model", "setting", "user").flags:
        named += [(word, flag.origin) for word in flag.words]
    named += [(str(path), "setting") for path in config.companions.values()]
    if spec.chat_template:
        named.append((str(spec.chat_template.absolute()), "user"))
    return {Path(word): origin for word, origin in named if Path(word).is_absolute()}


def _cpu_context(launch: Launch, spec: Server, config: Mapping[str, Any]) -> int | None:
    longest = longest_context(config)
    # A speech model's context is short, and asking for more than a model has is an error.
    if launch.cpu_context is None or (longest is None and "transcription" in spec.modalities):
        return None
    return min(launch.cpu_context, longest or launch.cpu_context)
