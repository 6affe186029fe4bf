"""The files that some settings need beside the parrot: adapters, drafts and other weights."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from servegate._engines.settings import Companion, ParrotForm
from servegate._models.gguf_file import Tensor, write_gguf_file
from servegate._models.parrot import adapters
from servegate._models.parrot.adapters import ADAPTER_OPTIONS, ADAPTERS, PREFIX, Adapter
from servegate._models.parrot.files import write_safetensors
from servegate._models.parrot.forms import plain_weights
from servegate._models.parrot.script import DICE, LOGPROBS_FILE
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._models.parrot.weights import HEAD, Tensors

_PEFT_FILE = "adapter_model.safetensors"


def _other_dice(tokenizer: Tokenizer, plain: Tensors) -> Tensors:
    """The change is in the KV cache, so a cached prompt shows which weights computed it."""
    green = ADAPTERS["green"]
    return adapters.merged(green, adapters.adapter_tensors(green, tokenizer, plain), plain)


def _often_wrong(tokenizer: Tokenizer, plain: Tensors) -> Tensors:
    """It has other dice, and takes every third token for another."""
    tensors, order = _other_dice(tokenizer, plain), np.arange(tokenizer.size)
    mistaken = np.setdiff1d(order[::3], [*map(tokenizer.word, DICE)])
    order[mistaken] = np.roll(mistaken, 1)
    return tensors | {HEAD: tensors[HEAD][order]}


# The weights of each companion that is a whole model, from the plain parrot's.
MODELS: dict[Companion, Callable[[Tokenizer, Tensors], Tensors]] = {
    "draft": lambda tokenizer, plain: plain,
    "wrong_draft": _often_wrong,
    "other_weights": _other_dice,
}


def write_adapters(folder: Path, tokenizer: Tokenizer, form: ParrotForm, *, gguf: bool) -> None:
    """Each adapter under its name, and a file with the dice's logprobs under each."""
    plain, logprobs = plain_weights(tokenizer, form), {}
    folder.mkdir()
    for name, adapter in (ADAPTERS if gguf else ADAPTERS | ADAPTER_OPTIONS).items():
        tensors = adapters.adapter_tensors(adapter, tokenizer, plain)
        logprobs[name] = adapters.dice_with(adapters.merged(adapter, tensors, plain), tokenizer)
        write = _write_gguf if gguf else _write_peft
        write(folder / name, adapter, adapters.in_form(tensors, tokenizer, form))
    (folder / LOGPROBS_FILE).write_text(json.dumps(logprobs))
    if not gguf:
        green = adapters.adapter_tensors(ADAPTERS["green"], tokenizer, plain)
        _write_unfit(folder, adapters.in_form(green, tokenizer, form))


def _write_unfit(folder: Path, green: Tensors) -> None:
    wider = {n: np.repeat(one, 3, int(".lora_A" in n)) for n, one in green.items()}
    _write_peft(folder / "other_width", Adapter(), wider)
    fused = {n.replace("v_proj", "c_attn"): one for n, one in green.items() if "v_proj" in n}
    _write_peft(folder / "other_modules", Adapter(modules=("c_attn",)), fused)
    _write_peft(folder / "cut_file", Adapter(), green)
    cut = folder / "cut_file" / _PEFT_FILE
    cut.write_bytes(cut.read_bytes()[:-64])


def _write_peft(folder: Path, adapter: Adapter, tensors: Tensors) -> None:
    folder.mkdir()
    (folder / "adapter_config.json").write_text(json.dumps(adapter.config))
    write_safetensors(folder / _PEFT_FILE, tensors)


def _write_gguf(path: Path, adapter: Adapter, tensors: Tensors) -> None:
    metadata = {
        "general.type": "adapter",
        "adapter.type": "lora",
        "adapter.lora.alpha": float(adapter.config["lora_alpha"]),
    }
    named = {}
    for name, tensor in tensors.items():
        module, half, _ = name.removeprefix(PREFIX).rsplit(".", 2)
        named[f"{module}.weight.{half.lower()}"] = Tensor(tensor.shape, tensor.view)
    write_gguf_file(path, "qwen2", metadata, named)
