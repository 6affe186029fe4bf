"""The flags and environment of an engine: its profile's defaults, under the plan's own."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from servegate._engines.launch import Flags, Launch, Option
from servegate._models.files import longest_context
from servegate._plan.servers import Role, Server, Source, Variant
from servegate._records.errors import UsageError
from servegate._servers.releases import engine_of
from servegate._system.machine import cpu_features, usable_cores
from servegate._system.secrets import remember, remember_given, remember_named, remember_urls

BFLOAT16 = {"avx512_bf16", "amx_bf16", "bf16"}
# The one variant that a resolved server keeps: its named settings. `args` are the user's alone.
NAMED = "settings"
# As vLLM reads them.
_UNITS = {"": 1, "k": 10**3, "K": 2**10, "m": 10**6, "M": 2**20}


def given_flags(args: Sequence[str], aliases: Mapping[str, str]) -> dict[str, str | None]:
    """The flags in `args`, each in its plain spelling, with its first value."""
    flags: dict[str, str | None] = {}
    for argument, following in zip(args, [*args[1:], None], strict=False):
        if argument.startswith("-"):
            name, equals, value = argument.partition("=")
            # vLLM also takes `--max_model_len`, `--no-enforce-eager` and `--limit.image 2`.
            name = name.split(".")[0].replace("_", "-").replace("--no-", "--", 1)
            flags[aliases.get(name, name)] = value if equals else following
    return flags


def without_flags(args: Sequence[str], flags: Flags, launch: Launch) -> list[str]:
    """`args`, less these flags in any spelling, and less their values."""
    unwanted, kept, dropping = given_flags([*flags], launch.aliases), [], False
    for word in args:
        if re.match("--?[a-zA-Z]", word):
            dropping = given_flags([word], launch.aliases).keys() <= unwanted.keys()
        kept += [] if dropping else [word]
    return kept


def named_flags(spec: Server) -> Flags:
    """The flags of its named settings. They win over our other defaults, and `args` over them."""
    if NAMED not in spec.variants:
        return {}
    known = {one.name: one for one in engine_of(spec).settings}
    chosen = (known[name].flags for name in spec.variants[NAMED].settings)
    return {flag: value for flags in chosen for flag, value in flags.items()}


def asked_flags(spec: Server, launch: Launch) -> dict[str, str | None]:
    """The flags that the plan asks for, by a setting's name or in `args`."""
    return given_flags(with_defaults(named_flags(spec), spec.args, launch), launch.aliases)


def asked_context(spec: Server, launch: Launch) -> int | None:
    """The context that the plan asks for, under whichever key. None for a word such as `auto`."""
    name = launch.options.get("context_length", "")
    given = asked_flags(spec, launch).get(name) or spec.env.get(name)
    if given is None:
        return spec.context_length
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kKmM]?)", given.strip())
    return int(float(match[1]) * _UNITS[match[2]]) or None if match else None


def engine_settings(
    launch: Launch, spec: Server, config: Mapping[str, Any], chosen: Mapping[Option, str | None]
) -> tuple[list[str], dict[str, str]]:
    """Arguments and environment. `config` is the model's, if known; `chosen` the launcher's own."""
    cpu = not spec.gpus
    flags = {**launch.flags, **(launch.cpu_flags if cpu else {})}
    env = {**launch.env, **(launch.cpu_env if cpu else {})}
    if cpu and not (spec.thread_binding or launch.options.get("thread_binding") in spec.env):
        env |= launch.unbound_env
    for pattern, needed in launch.quirks.items():
        if re.search(pattern, f"{spec.model} {config.get('model_type')}", re.IGNORECASE):
            flags |= needed
    if spec.miniature:
        flags |= launch.miniature_flags.get(str(config.get("model_type")), {})
    values: dict[Option, object] = {
        "model_name": spec.model,
        "chat_template": spec.chat_template and spec.chat_template.absolute(),
        "context_length": spec.context_length or (cpu and _cpu_context(launch, spec, config)),
        "thread_binding": spec.thread_binding,
        "threads": cpu and not spec.thread_binding and _threads(spec),
        "dtype": cpu and not BFLOAT16 & cpu_features() and "float32",
        "gpu_count": len(spec.gpus) > 1 and len(spec.gpus),
        "api_key": spec.api_key_env and api_key(spec),
        **chosen,
    }
    for setting, name in launch.options.items():
        if value := values.get(setting):
            if name.startswith("-"):
                flags[name] = str(value)
            else:
                env[name] = str(value)
    return with_defaults({**flags, **named_flags(spec)}, spec.args, launch), env | spec.env


def _threads(spec: Server) -> int:
    """The parrot computes so little that a core is better left to the API and the client."""
    return max(1, usable_cores() - bool(spec.parrot))


def with_defaults(
    defaults: Mapping[str, str | None], args: Sequence[str], launch: Launch
) -> list[str]:
    """`args`, after those of the defaults that it does not set itself."""
    given = given_flags(args, launch.aliases)
    pairs = [pair for pair in defaults.items() if pair[0] not in given]
    return [*(word for pair in pairs for word in pair if word is not None), *args]


def api_key(spec: Server) -> str | None:
    name = spec.api_key_env
    return (spec.env.get(name) or os.environ.get(name, "")).strip() or None if name else None


def chosen_port(spec: Server, launch: Launch) -> int | None:
    flags = given_flags(spec.args, launch.aliases)
    if "--port" not in flags:
        return None
    port = flags["--port"] or ""
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise UsageError(f"args: --port takes a number from 1 to 65535, not '{port}'")
    return int(port)


def remember_secrets(spec: Server) -> None:
    """Hide every secret that this server is given from all that is saved or shown."""
    roles = [spec.pair.prefill, spec.pair.decode] if spec.pair else []
    holders: list[Server | Variant | Role] = [spec, *spec.variants.values(), *roles]
    # A value that the plan looks for in the log has to stay there.
    logs = [spec.log, *(variant.log for variant in spec.variants.values())]
    patterns = [pattern.replace("\\", "") for log in logs for pattern in log.must + log.must_not]
    public = "\n".join([spec.model or "", *patterns])

    remember(api_key(spec))
    remember_named(os.environ, spec.secrets)
    remember_given(spec.headers, spec.secrets, public=public)
    _remember_words(_shell_words(spec.command or ""), spec.secrets, public)
    for holder in holders:
        remember_given(holder.env, spec.secrets, public=public)
        _remember_words(holder.args, spec.secrets, public)
    source = spec.source or Source()
    urls = [spec.url, spec.pair.router if spec.pair else None, *(role.url for role in roles)]
    remember_urls(" ".join(filter(None, [*urls, spec.model, source.wheel, *source.packages])))


def _remember_words(words: Sequence[str], listed: Sequence[str], public: str) -> None:
    """Hide the keys on a command line: in flags, variables, headers, JSON and URLs."""
    flag = ""
    for word in words:
        if word.startswith("-"):
            flag, _, word = word.partition("=")
        elif assigned := re.fullmatch(r"([A-Z_][A-Z\d_]*)=([^$].*)", word, re.DOTALL):
            remember_given({assigned[1]: assigned[2]}, listed, public=public)
        if not word:
            continue
        # The shell fills in `$KEY`, from a variable that has rules of its own.
        if not word.startswith("$"):
            remember_named({flag: word})
        flag = ""
        remember_urls(word)
        if word.startswith("{"):
            pairs = re.findall(r'"([^"]+)"\s*:\s*"([^"]+)"', word)
        else:
            pairs = re.findall(r"^([\w-]+)(?:=|:\s*)([^$\s].*)", word)
        for name, value in pairs:
            remember_named({name: value}, listed)
        # A command inside the command, as after `sh -c`.
        if (inner := _shell_words(word))[1:]:
            _remember_words(inner, listed, public)


def _shell_words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        return [word.replace("'", "").replace('"', "") for word in command.split()]


def _cpu_context(launch: Launch, spec: Server, config: Mapping[str, Any]) -> int | None:
    longest = longest_context(config)
    # A speech model's context is short, and asking for more than a model has is an error.
    if launch.cpu_context is None or (longest is None and "transcription" in spec.modalities):
        return None
    return min(launch.cpu_context, longest or launch.cpu_context)
