"""Gives an engine that loads only GGUF a model that is in the hub's layout."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from servegate._models import files
from servegate._models.model import model_of
from servegate._models.parrot.borrowed import tokenizer_folder
from servegate._models.sources import source_digest
from servegate._plan.servers import Server
from servegate._records.events import Emit, Step
from servegate._records.finding import Scope
from servegate._servers.config import Defaults
from servegate._servers.launch.launcher import LaunchRequest
from servegate._servers.releases import launch_of
from servegate._system.cache import cached
from servegate._system.files import cache_dir


def may_need_converting(spec: Server) -> bool:
    """Whether the engine needs GGUF, and the model's name does not say that it is."""
    if spec.command is not None or model_of(spec).is_exact:
        return False
    if not (spec.model and launch_of(spec).gguf):
        return False
    if files.is_path(spec.model):
        return Path(spec.model).expanduser().is_dir()
    return not re.search("gguf|:", spec.model, re.IGNORECASE)


def with_gguf(request: LaunchRequest) -> LaunchRequest:
    """The request for the model's GGUF file, if its engine needs one. It keeps the model's name."""
    spec = request.spec
    if not may_need_converting(spec) or _left_to_the_engine(spec):
        return request
    held = converted(request.scope, spec, request.setup_log, request.emit)
    path, commit = request.stack.enter_context(held)
    flag = launch_of(spec).options.get("model_name")
    return replace(
        request,
        spec=replace(spec, model=str(path), revision=None),
        config=request.config.with_defaults(Defaults("model", {flag: spec.model} if flag else {})),
        revision=commit,
    )


@contextmanager
def converted(
    scope: Scope, spec: Server, log: Path, emit: Emit
) -> Iterator[tuple[Path, str | None]]:
    """Hold the GGUF file of `spec.model` in the cache."""
    from servegate._models import gguf_convert

    model, commit = spec.model or "", None
    folder = tokenizer_folder(model, spec.revision, spec.env)
    gguf_convert.refuse_unconvertible(folder, model)
    key = hashlib.sha256(f"{model} {folder.name}".encode())
    key.update(source_digest(Path(gguf_convert.__file__)))
    if files.is_path(model):
        for file in sorted(filter(Path.is_file, folder.iterdir())):
            key.update(f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}".encode())
    else:
        commit = folder.name
    name = re.sub(r"[^\w.-]", "_", Path(model).name)[:64]

    def build(cache: Path) -> None:
        if commit:
            emit(Step(scope, f"downloading {model}", "setup"))
            files.download(Path(sys.executable), model, commit, os.environ | spec.env, log, emit)
        emit(Step(scope, f"converting {model} to GGUF", "setup"))
        gguf_convert.convert(folder, model, cache / f"{name}.gguf")

    with cached(cache_dir() / "gguf" / f"{name}-{key.hexdigest()[:12]}", build, emit) as cache:
        yield cache / f"{name}.gguf", commit


def _left_to_the_engine(spec: Server) -> bool:
    """The engine fetches a repository that has GGUF files, and may have a copy when offline."""
    model = spec.model or ""
    if files.is_path(model) or spec.revision or launch_of(spec).modelfile:
        return False
    from huggingface_hub import HfApi

    hub = HfApi(endpoint=spec.env.get("HF_ENDPOINT"), token=spec.env.get("HF_TOKEN"))
    try:
        listed = hub.model_info(model, timeout=30).siblings or []
    # The hub's client and its HTTP library share no base class.
    except Exception:
        return files.cached_commit(model, None) is None
    return any(file.rfilename.endswith(".gguf") for file in listed)
