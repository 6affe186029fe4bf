"""A real model's tokenizer and chat template, for a parrot. No weights are fetched."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from servegate._models.files import is_path, read_config
from servegate._models.parrot.script import DICE, MARKER, RUNNER_UP
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._records.errors import RunnerError, UsageError
from servegate._system.files import read_bytes
from servegate._system.text import shorten

_FILES = (
    "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
    "chat_template.jinja", "chat_template.json",
)  # fmt: skip
_SETTINGS = (
    "bos_token", "eos_token", "pad_token", "unk_token", "add_bos_token", "response_template",
)  # fmt: skip
# The types for which transformers reads calls and reasoning as it does for Qwen2.
_LIKE_QWEN2 = re.compile(r"qwen(2(_5)?|3)(_moe|_next|_vl|_vl_moe)?")
_UNUSED = re.compile(r"reserved|unused|placeholder|SPECIAL_\d|control_\d")


def tokenizer_folder(model: str, revision: str | None, env: Mapping[str, str]) -> Path:
    """Where the model's small files are. One from the hub is named after its commit."""
    if not is_path(model):
        return _download(model, revision, env.get("HF_ENDPOINT"), env.get("HF_TOKEN"))
    if not (folder := Path(model).expanduser().absolute()).is_dir():
        raise UsageError(f"model: a parrot needs a folder with tokenizer.json, and {model} is none")
    return folder


def tokenizer_in(folder: Path, model: str) -> Tokenizer:
    """The tokenizer in `folder`. Its template is empty if it has none."""
    if not (folder / "tokenizer.json").is_file():
        raise UsageError(f"model: {model} has no tokenizer.json, which a parrot needs")
    document = _read(folder / "tokenizer.json")
    given = _read(folder / "special_tokens_map.json") | _read(folder / "tokenizer_config.json")
    settings = {key: _plain(given[key]) for key in _SETTINGS if given.get(key) is not None}
    qwen = _LIKE_QWEN2.fullmatch(str(read_config(folder).get("model_type")))
    # This class takes tokenizer.json as it is.
    settings["tokenizer_class"] = "Qwen2Tokenizer" if qwen else "PreTrainedTokenizerFast"
    settings["clean_up_tokenization_spaces"] = False
    return Tokenizer(
        document={"added_tokens": []} | document,
        settings=settings,
        template=template_in(folder),
        model_type="qwen2" if qwen else "llama",
    )


def borrowed_tokenizer(folder: Path, model: str, markers: Sequence[str]) -> Tokenizer:
    """The tokenizer in `folder`, with spare tokens."""
    tokenizer = tokenizer_in(folder, model)
    try:
        _prepare(tokenizer, markers)
    except UsageError as error:
        raise UsageError(f"model: no parrot can be made of {model}: {error}") from None
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise UsageError(f"model: the tokenizer.json of {model} is malformed: {error!r}") from None
    return tokenizer


def _prepare(tokenizer: Tokenizer, markers: Sequence[str]) -> None:
    document, core = tokenizer.document, tokenizer.document["model"]
    # Old files do not name their type.
    kind = core.get("type") or ("BPE" if "merges" in core else "unknown")
    if kind != "BPE" or not (tokenizer.byte_level or core.get("byte_fallback")):
        raise UsageError(
            f"its tokenizer is of the type {kind}, and a parrot needs a BPE that can spell any byte"
        )
    if not all(isinstance(merge, str | list) for merge in core["merges"]):
        raise TypeError("a merge is not a pair of tokens")
    if tokenizer.named("eos") is None:
        raise UsageError("its tokenizer names no eos_token")
    for word in (*DICE, RUNNER_UP):
        tokenizer.word(word)
    for stage in ("normalizer", "pre_tokenizer", "decoder"):
        document[stage] = _without_leading_space(document.get(stage))
    added = [token["content"] for token in document["added_tokens"]]
    theirs = [text for text in added if MARKER.fullmatch(text) and not _UNUSED.search(text)]
    tokenizer.add_spares([*dict.fromkeys([*theirs, *markers])])


def _without_leading_space(stage: Any) -> Any:
    """Some tokenizers put a space after each added token, and so would put one before a script."""
    if isinstance(stage, list):
        return [kept for part in stage if (kept := _without_leading_space(part)) is not None]
    if not isinstance(stage, dict):
        return stage
    if stage.get("type") in ("Prepend", "Strip"):
        return None
    never = {"add_prefix_space": False} if stage.get("type") == "ByteLevel" else {}
    if stage.get("type") == "Metaspace":
        kept = {key: value for key, value in stage.items() if key != "add_prefix_space"}
        return kept | {"prepend_scheme": "never"}
    return {key: _without_leading_space(value) for key, value in stage.items()} | never


def template_in(folder: Path) -> str:
    """The chat template among a model's files. Empty if there is none."""
    if (folder / "chat_template.jinja").is_file():
        return read_bytes(folder / "chat_template.jinja", "chat template").decode(errors="replace")
    settings = _read(folder / "tokenizer_config.json")
    found = settings.get("chat_template") or _read(folder / "chat_template.json").get(
        "chat_template"
    )
    if isinstance(found, list):
        named = {one.get("name"): one.get("template") for one in found if isinstance(one, dict)}
        found = named.get("default")
    return found if isinstance(found, str) else ""


def _plain(value: Any) -> Any:
    """A token's text, where it is written with its options."""
    return value.get("content", value) if isinstance(value, dict) else value


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        return msgspec.json.decode(read_bytes(path, "model file"), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"model: cannot read {path}: {error}") from None


@cache
def _download(repo: str, revision: str | None, endpoint: str | None, token: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        disable_progress_bars()
        wanted = [*_FILES]
        return Path(
            snapshot_download(
                repo, revision=revision, allow_patterns=wanted, endpoint=endpoint, token=token
            )
        )
    # The hub's client and its HTTP library, which changes between releases, share no base class.
    except Exception as error:
        cause = shorten(str(error), 300).rstrip(".") or type(error).__name__
        raise RunnerError(
            f"cannot download the tokenizer of {repo}: {cause}. Check the model's name and "
            "revision, and the way to the model hub."
        ) from None
