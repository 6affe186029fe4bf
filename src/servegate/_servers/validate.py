"""Refusing a server whose keys do not go together. Each error names the key at fault."""

import glob
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from servegate._engines.launch import Launch, Option
from servegate._engines.table import engine_named
from servegate._models.files import is_path
from servegate._models.model import has_own_family, model_of
from servegate._plan.servers import Parrot, Server, Source, resolved
from servegate._records.errors import UsageError
from servegate._records.request import POOLING, Modality
from servegate._servers.command import command_words, is_handed_down
from servegate._servers.config import ServerConfig
from servegate._servers.configure import chosen_port, plan_config
from servegate._servers.engine_settings import too_new_a_setting
from servegate._servers.launch.gguf import may_need_converting
from servegate._servers.launch.modelfile import validate_modelfile
from servegate._servers.live import target_for
from servegate._servers.release_launch import refuse_too_old
from servegate._servers.releases import (
    backend_of,
    current_release,
    engine_of,
    launch_of,
    named_launcher,
    takes_release,
)
from servegate._servers.secrets import api_key, remember_secrets
from servegate._servers.tree import validate_tree
from servegate._servers.workspace import Workspace
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import backend_url, base_url

T = TypeVar("T")

_OPTIONS: tuple[Option, ...] = ("chat_template", "context_length", "thread_binding")
_FOR_AN_ENGINE = ("source", "miniature", "container_name", *_OPTIONS)
_FOR_A_PROCESS = ("build", "command", "args", "env", "gpus", "start_timeout", "variants", "log")
_FOR_A_URL = ("ca_file", "client_cert", "client_key")
_PARROTS: tuple[set[Modality], ...] = (
    {"text", "image", "video"},
    {"text", "audio"},
    {"transcription"},
    *({one} for one in POOLING),
)
_SECRET_FLAGS = ("--api-key", "--admin-api-key", "--hf-token", "-hft")


def validate_server(spec: Server, workspace: Workspace | None = None) -> None:
    """Raise UsageError for a key that would be ignored, a missing file or an unset API key."""
    remember_secrets(spec)
    workspace, is_parrot = workspace or Workspace(), model_of(spec).is_exact
    if spec.engine is not None:
        _keyed("engine", engine_named, spec.engine)
    if is_parrot:
        _check_parrot(spec)
    if spec.backend:
        _check_backend(spec)
    # A parrot's template tells the checks how it writes calls, whoever serves it.
    unused = [key for key in _FOR_AN_ENGINE if not (is_parrot and key == "chat_template")]
    if spec.url is not None:
        _refuse(spec, (*unused, *_FOR_A_PROCESS), "a server at a url is running already")
    else:
        _refuse(spec, _FOR_A_URL, "it is for a server at a url")
        _check_environment(spec)
        if spec.command is None:
            _refuse(spec, ["replicas"], "servegate starts one")
            _refuse(spec, ["backends"], "they are for a gateway, at a url or from a command")
            _check_engine(spec, _keyed("engine", launch_of, spec), workspace)
        else:
            _refuse(spec, unused, "the command alone decides how the server starts")
            _check_command(spec, workspace)
    if spec.releases[1:] and not takes_release(spec):
        raise UsageError(
            "releases would all test the same server: give one at most"
            + (", or put {release} in the command or the source" if spec.managed else ""),
            key="releases",
        )
    return _check_connection(spec)


def _check_backend(spec: Server) -> None:
    if spec.command is None:
        why = "it is for a gateway that a `command` starts. Name a running engine in `backends`"
        _refuse(spec, ["backend"], why)
    if not all(map(is_handed_down, spec.backends)):
        _refuse(spec, ["backends"], "the metrics are those of its `backend`")
    if not (spec.parrot or spec.model):
        raise UsageError("backend has nothing to serve: add `parrot: true`", key="backend")
    try:
        validate_server(backend_of(spec))
    except UsageError as error:
        raise UsageError(str(error), key="backend") from None


def _check_parrot(spec: Server) -> None:
    from servegate._models.parrot.build import family_of

    _keyed("parrot", family_of, spec)
    _need_file("chat_template", spec.chat_template)
    _refuse(spec, ["miniature"], "a parrot has weights of its own")
    _keyed("modalities", check_parrot_modalities, spec)
    if model_of(spec).built_as != "parrot":
        return
    if not spec.model:
        _refuse(spec, ["revision"], "this parrot has no `model`")
    elif ".gguf" in spec.model or ":" in spec.model:
        raise UsageError(
            "model: a parrot takes its tokenizer from a repository or a folder with "
            "tokenizer.json, and not from a GGUF file",
            key="model",
        )


def check_parrot_modalities(spec: Server, engine_known: bool = True) -> None:
    """Raise UsageError unless one parrot has all of them, and the engine can serve that."""
    model, given = model_of(spec), set(spec.modalities)
    if not any(given <= one for one in _PARROTS):
        raise UsageError(
            "a parrot takes text, with image and video or with audio; or one of "
            f"{', '.join(('transcription', *POOLING))}. Give each its own server"
        )
    if (modality := model.pools or model.sense) is None:
        return
    if has_own_family(spec) or (isinstance(spec.parrot, Parrot) and spec.parrot.families):
        raise UsageError(f"a parrot for {modality} has no other tokenizer, template or family")
    for one in spec.modalities if spec.builds_parrot and engine_known else ():
        if one not in (engine := engine_of(spec)).parrots:
            raise UsageError(f"servegate cannot serve a parrot for {one} on {engine.name}")


def _check_connection(spec: Server) -> None:
    if spec.api_key_env is not None and not api_key(spec):
        # The likeliest mistake is to give the key itself, which must not be repeated.
        named = re.fullmatch(r"[A-Z_][A-Z0-9_]*", spec.api_key_env)
        variable = f"the environment variable {named[0]}" if named else "the variable that it names"
        raise UsageError(f"api_key_env: {variable} is not set", key="api_key_env")
    for key in ("ca_file", "client_cert", "client_key"):
        _need_file(key, getattr(spec, key))
    if spec.client_key and not spec.client_cert:
        raise UsageError("client_key would be ignored without client_cert", key="client_key")
    for backend in spec.backends:
        if not is_handed_down(backend):
            _keyed("backends", backend_url, backend)
    if spec.engines_behind:
        _refuse(spec, ["replicas"], "the metrics of all `backends` are added up")
    if spec.url is not None:
        _keyed("url", base_url, spec.url)
        if not spec.url.strip().lower().startswith("https://"):
            _refuse(spec, ("ca_file", "client_cert"), "the url is not https")
    # Making a client sends nothing, and refuses a bad header or certificate.
    Client(target_for(spec, spec.url or "localhost", 1.0))


def _check_environment(spec: Server) -> None:
    for env in (spec.env, *(variant.env for variant in spec.variants.values())):
        for name, value in env.items():
            if not re.fullmatch(r"[^=\0\s]+", name) or "\0" in value:
                raise UsageError(
                    f"env: {name!r} cannot be set as an environment variable", key="env"
                )
    if "all" in spec.gpus and spec.gpus[1:]:
        raise UsageError("gpus: give `all` alone, or a list of devices", key="gpus")


def _check_command(spec: Server, workspace: Workspace) -> None:
    program = _keyed("command", command_words, spec, 0, "{release}")[0]
    templates = " ".join([spec.command or "", *spec.args, *spec.env.values()])
    if "{port}" not in templates:
        raise UsageError(
            "command needs {port}, where servegate puts the port to listen on", key="command"
        )
    for name, value in (("model", spec.model), ("release", spec.releases)):
        if re.search(rf"(?<!\$)\{{{name}\}}", templates) and not value:
            raise UsageError(f"command has {{{name}}}, but no {name} is given", key="command")
    made_later = spec.build or "{release}" in program
    if not made_later and not workspace.which(program, spec.env.get("PATH")):
        why = "is not executable" if (workspace.cwd / program).is_file() else "was not found"
        raise UsageError(f"command: the program {program} {why}", key="command")


def _check_engine(spec: Server, launch: Launch, workspace: Workspace) -> None:
    engine, source = engine_of(spec).name, spec.source or Source()
    launcher, built_as = named_launcher(spec), model_of(spec).built_as
    if not (spec.model or built_as == "parrot"):
        raise UsageError(
            f"model is needed to start {engine}: name one in the plan, or with --model", key="model"
        )
    if spec.model and is_path(spec.model):
        _need_file("model", Path(spec.model).expanduser())
        _refuse(spec, ["revision"], "the model is on disk")
    lacking = [key for key in _OPTIONS if key not in launch.options]
    if built_as == "parrot" or launch.modelfile:
        # The template goes into the parrot's files, or into the Modelfile.
        lacking = [key for key in lacking if key != "chat_template"]
    elif launch.package:
        # The launcher fetches the revision itself, and can put a template in the model's folder.
        lacking = [key for key in lacking if key != "chat_template" or ":" in str(spec.model)]
    elif "revision" not in launch.options and not may_need_converting(spec):
        lacking.append("revision")
    _refuse(spec, lacking, f"{engine} has no such setting")
    if "api_key" not in launch.options:
        _refuse(spec, ["api_key_env"], f"{engine} takes no key from its environment")
    if spec.gpus:
        _refuse(spec, ["thread_binding"], "it is for an engine on the CPU")
    _need_file("chat_template", spec.chat_template)
    if launch.modelfile:
        validate_modelfile(spec)

    if launcher in ("uv", "python") and not launch.package:
        key = "source" if spec.source else "miniature"
        raise UsageError(f"{key} needs a Python package, and {engine} is none", key=key)
    if launcher == "binary" and not launch.program:
        raise UsageError(
            f"source: {engine} is started through Python, not as a binary", key="source"
        )
    if launcher == "conda":
        _refuse(spec, ["gpus"], "servegate installs only CPU builds from conda-forge")
        if source != Source(package=source.package):
            raise UsageError("source: a package from conda-forge takes no other key", key="source")
    if may_need_converting(spec) and is_path(str(spec.model)):
        from servegate._models.gguf_convert import refuse_unconvertible

        refuse_unconvertible(Path(str(spec.model)).expanduser(), str(spec.model))
    if launcher in ("container", "binary", "conda"):
        _refuse(spec, ["miniature"], "it is built in the engine's Python environment")
    if launcher != "container":
        _refuse(spec, ["container_name"], "this server does not run in a container")
    elif not launch.image:
        raise UsageError(f"source: {engine} has no image; start yours with `command`", key="source")
    _check_source(spec, source, launch, workspace)
    if spec.model and (built_as == "miniature" or not is_path(spec.model)):
        from servegate._models.miniature.build import validate_miniature

        validate_miniature(spec)
    chosen_port(plan_config(spec))
    every = [*spec.args, *(word for variant in spec.variants.values() for word in variant.args)]
    if flag := next(filter(ServerConfig.parse(every).has, _SECRET_FLAGS), None):
        raise UsageError(
            f"args: {flag} would show its secret in the process list; use `api_key_env` or `env`",
            key="args",
        )


def _check_source(spec: Server, source: Source, launch: Launch, workspace: Workspace) -> None:
    releases = [release.release for release in spec.releases] or [
        current_release(spec, launch) or ""
    ]
    if source.package and not re.fullmatch(r"[A-Za-z0-9][\w.-]*", source.package):
        raise UsageError(
            "source: package takes a name alone; its versions go in `releases`", key="source"
        )
    if source.torch == "cpu" and spec.gpus:
        raise UsageError("source: `torch: cpu` cannot use the gpus", key="source")
    if source.tree:
        validate_tree(spec, source.tree)
    for release in releases if not resolved(spec).is_of_settings else ():
        if why := too_new_a_setting(spec, release):
            raise UsageError(f"settings: {why}", key="variants")
    for package in source.packages:
        if package.startswith("-") or "\n" in package or not package.strip():
            raise UsageError(
                f"source: packages takes requirements and paths, not '{package}'", key="source"
            )
        if package.startswith((".", "/")) and not spec.build:
            _need_match(package.partition("[")[0])
    for release in releases:
        if not re.fullmatch(r"[\w.+!-]*", release):
            raise UsageError(f"releases: '{release}' is not a version or a tag", key="releases")
        if takes_release(spec):
            refuse_too_old(spec, launch, release)
        if source.same_as and launch.package and release != "latest":
            from servegate._servers.install.dependencies import recorded_versions

            recorded_versions(source.same_as, source.package or launch.package.name, release)
        if spec.build:
            # Its files are checked once they are built.
            continue
        for program in filter(None, (source.python, source.binary)):
            if not workspace.which(path := str(program).replace("{release}", release)):
                raise UsageError(f"source: {path} is missing, or not executable", key="source")
        if source.wheel and "://" not in source.wheel and release != "latest":
            _need_match(source.wheel.replace("{release}", release))


def _need_match(pattern: str) -> None:
    if not glob.glob(pattern):  # noqa: PTH207 (it may be absolute)
        _need_file("source", Path(pattern))


def _refuse(spec: Server, keys: Iterable[str], why: str) -> None:
    plain = Server()
    for key in keys:
        if getattr(spec, key) != getattr(plain, key):
            raise UsageError(f"{key} would be ignored: {why}", key=key)


def _need_file(key: str, path: Path | None) -> None:
    if path is not None and not os.access(path, os.R_OK):
        raise UsageError(f"{key}: {path} is missing, or cannot be read", key=key)


def _keyed(key: str, function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    except UsageError as error:
        raise UsageError(f"{key}: {error}", key=key) from None
