"""The parrot's LoRA adapters. Each loads the dice for one face, and changes nothing else.

An adapter reads whether a token is the die, and adds a little of its face's code. Its effect is
spread over all its ranks, and the dice's logprobs show its scale. So a rank that is cut off, or an
option that is ignored, gives other logprobs than `dice_with` has worked out.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from servegate._engines.settings import ParrotForm
from servegate._models.parrot.forms import maps_of
from servegate._models.parrot.script import DICE, DIE
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._models.parrot.weights import (
    EMBEDDING,
    HEAD,
    LAYER,
    SURE,
    Array,
    Tensors,
    normed,
    shape_for,
)

# About how much an adapter adds to its face's logit.
_BOOST = 6.0
_ATTENTION = ("q_proj", "k_proj", "v_proj")
_MLP = ("gate_proj", "up_proj", "down_proj")
PREFIX = "base_model.model."


@dataclass(frozen=True)
class Adapter:
    """`options` go into its adapter_config.json, in PEFT's words."""

    face: str = " green"
    modules: tuple[str, ...] = _ATTENTION
    options: Mapping[str, Any] = field(default_factory=dict)
    dtype: str = "<f4"

    @property
    def config(self) -> dict[str, Any]:
        plain = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": 4, "lora_alpha": 8}
        return {**plain, "bias": "none", "target_modules": [*self.modules], **self.options}

    def rank_and_scale(self, module: str) -> tuple[int, float]:
        config = self.config
        rank = config.get("rank_pattern", {}).get(module, config["r"])
        alpha = config.get("alpha_pattern", {}).get(module, config["lora_alpha"])
        return rank, alpha / (math.sqrt(rank) if config.get("use_rslora") else rank)


# Every engine with LoRA must serve these. The first two change what is in the KV cache.
ADAPTERS = {"green": Adapter(), "blue": Adapter(" blue"), "black": Adapter(" black", _MLP)}
# An engine must honour each of these, or refuse it.
ADAPTER_OPTIONS = {
    "o_proj": Adapter(modules=("o_proj",)),
    "v_proj_alone": Adapter(modules=("v_proj",)),
    "lm_head": Adapter(modules=("lm_head",)),
    "rank_1": Adapter(options={"r": 1}),
    "rank_24": Adapter(options={"r": 24}),
    "float16": Adapter(dtype="<f2"),
    "pattern_of_modules": Adapter(options={"target_modules": r".*\.[qkv]_proj"}),
    "rslora": Adapter(options={"use_rslora": True}),
    "rank_pattern": Adapter(options={"rank_pattern": {"v_proj": 8}}),
    "alpha_pattern": Adapter(options={"alpha_pattern": {"v_proj": 32}}),
    "dora": Adapter(modules=("lm_head",), options={"use_dora": True}),
    "lora_bias": Adapter(modules=("o_proj",), options={"lora_bias": True}),
    "modules_to_save": Adapter(options={"modules_to_save": ["lm_head"]}),
}
# No engine can honour these: they are for other models, or their file is cut short.
UNFIT_ADAPTERS = ("other_width", "other_modules", "cut_file")


def adapter_tensors(adapter: Adapter, tokenizer: Tokenizer, plain: Tensors) -> Tensors:
    """By their names in PEFT's file, for the parrot with one head."""
    tensors: dict[str, Any] = {}
    options = adapter.config
    for module, writes, reads in _directions(adapter, tokenizer, plain):
        rank, scale = adapter.rank_and_scale(module)
        name = PREFIX + path_of(module)
        tensors[f"{name}.lora_A.weight"] = np.tile(reads, (rank, 1))
        tensors[f"{name}.lora_B.weight"] = np.tile(writes[:, None], rank) / (rank * scale)
        if options.get("lora_bias"):
            tensors[f"{name}.lora_B.bias"] = writes / scale / 2
        if options.get("use_dora"):
            merged = plain[HEAD] + np.outer(writes, reads)
            tensors[f"{name}.lora_magnitude_vector"] = np.linalg.norm(merged, axis=1) / 2
    if options.get("modules_to_save"):
        tensors[PREFIX + HEAD] = plain[HEAD] / 2
    return {name: np.asarray(one, adapter.dtype) for name, one in tensors.items()}


def in_form(tensors: Tensors, tokenizer: Tokenizer, form: ParrotForm) -> Tensors:
    """An adapter's tensors for the parrot in this form."""

    def widened(name: str, tensor: Array) -> Array:
        module = name.partition(".lora_")[0].removesuffix(".weight")
        after, before = maps_of(module, shape_for(tokenizer.size).hidden)
        if ".lora_B" in name:
            return tensor if after is None else (after @ tensor).astype(tensor.dtype)
        return (
            tensor if before is None or tensor.ndim == 1 else (tensor @ before).astype(tensor.dtype)
        )

    return {name: widened(name, one) if form.heads == 2 else one for name, one in tensors.items()}


def merged(adapter: Adapter, tensors: Tensors, plain: Tensors) -> Tensors:
    """The parrot's weights with the adapter in them, by PEFT's rules."""
    own = {name.removeprefix(PREFIX): one.astype(np.float32) for name, one in tensors.items()}
    result = plain | {name: one for name, one in own.items() if name in plain}
    for module in adapter.modules:
        name, (_, scale) = path_of(module), adapter.rank_and_scale(module)
        change = own[f"{name}.lora_B.weight"] @ own[f"{name}.lora_A.weight"]
        weight = result[f"{name}.weight"] + np.float32(scale) * change
        if (length := own.get(f"{name}.lora_magnitude_vector")) is not None:
            weight *= (length / np.linalg.norm(weight, axis=1))[:, None]
        if (bias := own.get(f"{name}.lora_B.bias")) is not None:
            result[f"{name}.bias"] = np.float32(scale) * bias
        result[f"{name}.weight"] = weight
    return result


def dice_with(tensors: Tensors, tokenizer: Tokenizer) -> dict[str, float]:
    """Each face's logprob under these weights. The token before a die makes no difference."""

    def applied(module: str, state: Array) -> Array:
        name = path_of(module)
        return tensors[f"{name}.weight"] @ state + tensors.get(f"{name}.bias", np.float32(0))

    before, die = tensors[EMBEDDING][[0, tokenizer.ids[DIE]]]
    state = before + applied("o_proj", applied("v_proj", normed(die)))
    gate, up = (applied(module, normed(state)) for module in _MLP[:2])
    state += applied("down_proj", gate / (1 + np.exp(-gate)) * up)
    logits = applied("lm_head", normed(state)).astype(np.float64)
    logits -= np.logaddexp.reduce(logits)
    return {face: float(logits[tokenizer.word(face)]) for face in DICE}


def path_of(module: str) -> str:
    if module == "lm_head":
        return module
    return f"{LAYER}.{'mlp' if module in _MLP else 'self_attn'}.{module}"


def _directions(
    adapter: Adapter, tokenizer: Tokenizer, plain: Tensors
) -> Iterator[tuple[str, Array, Array]]:
    """For each module, the two vectors whose product is the change to its weight."""
    shape, face = shape_for(tokenizer.size), tokenizer.word(adapter.face)
    bits, half, one_hot = shape.bits, shape.half, np.eye(shape.hidden, dtype=np.float32)
    code = plain[EMBEDDING][face] * (np.arange(shape.hidden) < bits) * np.float32(_BOOST / SURE)
    copied = np.roll(code, half)
    # Each gives 1 for the die: before the head, within it, and after it. The last, for any token.
    die = one_hot[bits] * np.float32(math.sqrt(2 / shape.hidden))
    after = np.float32(math.sqrt(3 / shape.hidden))
    its_copy, constant = one_hot[half + bits] * after, one_hot[half - 1] * after
    units = np.ones(len(plain[f"{path_of('up_proj')}.weight"]), np.float32)
    # So wide open that SiLU passes it as it is.
    gate = 16
    every = {
        "q_proj": (0 * code, die),
        "k_proj": (0 * code, die),
        "v_proj": (code, die),
        "o_proj": (copied, one_hot[bits]),
        "gate_proj": (units * gate, constant),
        "up_proj": (units, its_copy),
        "down_proj": (copied, units / (gate * len(units))),
        "lm_head": ((np.arange(tokenizer.size) == face) * np.float32(_BOOST), its_copy),
    }
    for module in adapter.modules:
        yield module, *every[module]
