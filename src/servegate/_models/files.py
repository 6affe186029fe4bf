"""Models on disk: downloading one, and reading what the launch needs from it."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from servegate._records.errors import RunnerError
from servegate._records.events import Emit, Note, Progress
from servegate._system.processes import faults
from servegate._system.processes.process import run_tool
from servegate._system.text import shorten


def is_path(model: str) -> bool:
    """Whether a plan's model names a file or folder, rather than a repository on the hub."""
    gguf = model.endswith(".gguf") and ":" not in model
    return gguf or model.startswith(("/", ".", "~")) or os.path.exists(model)  # noqa: PTH110


def download(
    python: Path, repo: str, revision: str | None, env: Mapping[str, str], log: Path, emit: Emit
) -> Path:
    """Fetch a model with the engine's own hub client. The folder is named after its commit."""
    script = Path(__file__).with_name("download_script.py")
    quiet = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", **env}
    # The answer comes in a file, because output is redacted and a path may hold a secret's text.
    with tempfile.NamedTemporaryFile("r") as answer:
        argv = [str(python), "-I", "-u", str(script), repo, revision or "main", answer.name]
        ok, lines = run_tool(argv, quiet, log, emit, _progress)
        folder = answer.read()
    said = dict(line.split(" ", 1) for line in lines if " " in line)
    if not ok:
        root, excerpt, advice = faults.summary([x for x in lines if not x.startswith("progress ")])
        advice = advice or "Check the model's name and revision, and the way to the model hub."
        raise RunnerError(f"cannot download {repo}: {root.rstrip('.')}. {advice}", excerpt)
    if "offline" in said:
        emit(Note(f"The model hub gave no answer ({said['offline']}): using the cached {repo}."))
    return Path(folder)


def link(model: Path, folder: Path, chat_template: Path | None) -> None:
    """Make `folder` stand for `model`, with another chat template if one is given."""
    try:
        files = {file.name: file for file in model.iterdir()}
        if chat_template:
            files.pop("chat_template.json", None)
            files["chat_template.jinja"] = chat_template.absolute()
        folder.mkdir(parents=True)
        for name, file in files.items():
            (folder / name).symlink_to(file)
    except OSError as error:
        raise RunnerError(f"cannot link {model} into {folder}: {error.strerror}") from None


def hub_cache() -> Path:
    """Where the hub's client keeps models."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "huggingface"
    default = Path(os.environ.get("HF_HOME") or home) / "hub"
    return Path(os.environ.get("HF_HUB_CACHE") or default).expanduser().absolute()


def cached_commit(repo: str, revision: str | None) -> str | None:
    """The commit that a revision stood for when the model was last fetched."""
    try:
        return (_in_hub_cache(repo) / "refs" / (revision or "main")).read_text().strip()
    except OSError:
        return revision


def cached_folder(repo: str, revision: str | None) -> Path | None:
    """Where the hub's client has put that commit's files."""
    commit = cached_commit(repo, revision)
    return _in_hub_cache(repo) / "snapshots" / commit if commit else None


def _in_hub_cache(repo: str) -> Path:
    return hub_cache() / f"models--{repo.replace('/', '--')}"


def weight_bytes(model: Path) -> int:
    """The size of a GGUF file, or of a folder's safetensors."""
    files = [model] if model.is_file() else model.glob("*.safetensors")
    return sum(file.stat().st_size for file in files if file.exists())


def read_config(folder: Path) -> dict[str, Any]:
    """A model's config.json, with that of its language model folded in. Empty if unreadable."""
    try:
        config = msgspec.json.decode((folder / "config.json").read_bytes(), type=dict[str, Any])
    except (OSError, msgspec.DecodeError):
        return {}
    text = config.get("text_config")
    return text | config if isinstance(text, dict) else config


def hub_config(model: str, revision: str | None) -> dict[str, Any]:
    """`read_config` of a model on the hub. Empty for any other, and if the hub has none to give."""
    if is_path(model) or ":" in model:
        return {}
    from huggingface_hub import hf_hub_download

    try:
        file = hf_hub_download(model, "config.json", revision=revision, cache_dir=hub_cache())
    except Exception:  # The engine asks the hub too, and says what is wrong.
        return {}
    return read_config(Path(file).parent)


def hub_token() -> str | None:
    from huggingface_hub import get_token

    return get_token()


def longest_context(config: Mapping[str, Any]) -> int | None:
    keys = ("max_position_embeddings", "max_target_positions", "n_positions", "seq_length")
    return min((config[key] for key in keys if isinstance(config.get(key), int)), default=None)


def _progress(line: str) -> Progress:
    if match := re.fullmatch(r"progress (\d+) (\d+)", line):
        done, total = (int(number) >> 20 for number in match.groups())
        return Progress(done, total, "MiB") if total else Progress(detail=f"{done:,} MiB")
    return Progress(detail=shorten(line, 100))
