"""Miniatures: a model's real architecture at tiny dimensions, with seeded random weights."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import Any

import msgspec

from servegate._models.files import is_path
from servegate._models.miniature.configs import BUILT_IN
from servegate._models.sources import source_digest
from servegate._plan.servers import Miniature, Server
from servegate._records.errors import RunnerError, UsageError
from servegate._records.events import Emit
from servegate._system.cache import cached
from servegate._system.files import cache_dir, read_bytes
from servegate._system.processes import faults
from servegate._system.processes.packages import installed
from servegate._system.processes.process import run_tool
from servegate._system.text import printable, shorten

_LOG = "build.log"


def validate_miniature(spec: Server) -> None:
    """Refuse what a built-in miniature does not have."""
    if spec.model not in BUILT_IN:
        return
    if not spec.miniature:
        raise UsageError(f"{spec.model} is a built-in miniature: add `miniature: true`")
    if spec.revision:
        raise UsageError(f"revision would be ignored: {spec.model} is built in", key="revision")
    takes = BUILT_IN[spec.model].modalities
    if extra := [modality for modality in spec.modalities if modality not in takes]:
        raise UsageError(
            f"the miniature {spec.model} takes {', '.join(takes)}, not {extra[0]}", key="modalities"
        )


def settings_of(spec: Server) -> dict[str, Any]:
    """The plan's own values for keys of the config."""
    return spec.miniature.config if isinstance(spec.miniature, Miniature) else {}


def revision_of(spec: Server) -> str:
    """Other settings make another model, to which a baseline does not apply."""
    digest = hashlib.sha256(_settings_json(spec)).hexdigest()[:8]
    return f"{spec.revision or 'main'} (miniature{f' {digest}' if settings_of(spec) else ''})"


def _settings_json(spec: Server) -> bytes:
    return msgspec.json.encode(settings_of(spec), order="sorted")


def build_miniature(python: Path, spec: Server, emit: Emit) -> Path:
    """Build the miniature of `spec.model` with the engine's `python`, or find it in the cache."""
    model, script = spec.model or "", Path(__file__).with_name("script.py")
    version = installed(python).get("transformers")
    if version is None:
        raise RunnerError(f"a miniature is built with transformers, which {python} does not have")
    settings = _settings_json(spec).decode()
    key = hashlib.sha256(f"{spec.revision} {version} {settings}".encode())
    key.update(source_digest(script))
    if model not in BUILT_IN and is_path(model):
        model = str(Path(model).expanduser().absolute())
        for file in sorted(Path(model).glob("*")):
            if file.suffix in (".json", ".jinja", ".txt", ".model"):
                key.update(read_bytes(file, "model file"))
    else:
        key.update(model.encode())

    def build(folder: Path) -> None:
        argv = [str(python), "-I", "-u", str(script), model, spec.revision or "", str(folder)]
        ok, lines = run_tool([*argv, settings], {**os.environ, **spec.env}, folder / _LOG, emit)
        if not ok:
            raise _failure(spec, model, lines)

    name = re.sub(r"[^\w.-]", "_", Path(model).name)[:64]
    with cached(cache_dir() / "miniatures" / f"{name}-{key.hexdigest()[:12]}", build, emit) as path:
        return path


def refuse_taken(folder: Path) -> None:
    """Raise unless `export` may write there."""
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder: remove it, or choose another place")


def export(built: Path, folder: Path) -> None:
    """Copy a miniature out of the cache."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in built.iterdir():
            if file.name != _LOG and not file.name.startswith("."):
                (shutil.copytree if file.is_dir() else shutil.copyfile)(file, folder / file.name)
    except OSError as error:
        raise UsageError(f"cannot write {folder}: {error.strerror}") from None


def _failure(spec: Server, model: str, lines: list[str]) -> RunnerError | UsageError:
    kinds = ("refused: ", "unavailable: ", "misused: ")
    last = next((line for line in reversed(lines) if line.startswith(kinds)), "")
    kind, _, reason = last.partition(": ")
    root, _, advice = faults.summary(lines)
    reason, log = shorten(reason or root, 400).rstrip("."), printable("\n".join(lines[-40:]))
    if kind == "misused":
        return UsageError(f"a setting does not suit the miniature of {model}: {reason}")
    if kind == "refused" and not advice:
        advice = (
            "Check the values that you set in its config."
            if settings_of(spec)
            else "Serve it at full size, set sizes that fit with `miniature: {config: {KEY: "
            f"VALUE}}}}`, or use a built-in miniature ({', '.join(BUILT_IN)})."
        )
        return RunnerError(f"cannot shrink {model}: {reason}. {advice}", log)
    return RunnerError(
        f"cannot build a miniature of {model}: {reason}. {advice or ''}".strip(), log
    )
