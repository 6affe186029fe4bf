"""Shrinks a model's config. Like `script.py`, it needs only Python's own library.

A config is a tree of sections, and a section that names layers, a width and attention heads is a
stack: the language model, or a tower for images or sound. Architectures spell these in many ways,
so keys are recognised by pattern. Whatever an engine's kernels depend on, such as the size of a
head, stays as it is.
"""

import difflib
import itertools
import re
from collections.abc import Mapping
from typing import Any

Config = dict[str, Any]

# The long prompt of the group `numerics` passes this, even on a server that gives no logprobs.
WINDOW = 512

_DEPTHS = ("num_hidden_layers", "depth", "n_layer", "encoder_layers", "decoder_layers")
_WIDTHS = ("embed_dim", "hidden_size", "d_model", "n_embd")
_HEADS = re.compile(r"(num|encoder|decoder)_attention_heads|num_heads|n_head")
_INNER = re.compile(r"intermediate_size|ffn_dim|n_inner|ffn_hidden_size")
_EXPERTS = re.compile(r"(moe_)?(num|n)_(local_|routed_)?experts")
_CHOSEN = re.compile(r"num_experts_per_tok(en)?|experts_per_token|moe_k|moe_top_?k|top_k_experts")
_WINDOWS = ("sliding_window", "attention_chunk_size")
_DRAFTS = ("num_nextn_predict_layers", "num_mtp_layers", "mtp_num_hidden_layers")
# Counts of the dense layers that come before the first with experts.
_DENSE = ("first_k_dense_replace", "num_dense_layers")
_CHOSEN_LAYERS = re.compile(r"full_attn_idxs|mlp_only_layers|moe_layers|attn_layer_indices")
_TO_TEXT = re.compile(r"hidden_size$|projection_dim$|output_dim$")
_LAYER_INDEXES = re.compile(r"_indexes$|_layers_indices$|feature_layers?$")
# Published checkpoints have these keys and engines read them, but transformers' classes lack them.
_WIDTH_COPIES = {"lfm2": ("block_dim", "conv_dim")}
_IMPLIED = {"deepseek_v3": {"scoring_func": "sigmoid", "topk_method": "noaux_tc"}}


class Refusal(Exception):
    """The architecture cannot be shrunk, for the reason given."""


class Misuse(Exception):
    """The user's settings do not suit this config."""


def text_of(config: Config) -> Config:
    """The section that describes the language model."""
    return config.get("text_config") or config


def shrink(config: Config, wanted: Mapping[str, Any] | None = None) -> Config:
    """The same architecture, with each of its stacks two heads wide and a few layers deep.

    `wanted` has the user's own values, from `placed`. The other keys are made to fit them.
    """
    wanted, text = wanted or {}, text_of(config)
    if not _is_stack(text):
        raise Refusal("its config names no layers, width and attention heads to reduce")
    of_text = wanted if text is config else wanted.get("text_config", {})
    before, after = _width(text), _width(_shrink_stack(text, of_text))

    def walk(section: Config, own: Mapping[str, Any]) -> Config:
        small, own = _shrink_stack(section, own), dict(own)
        for key, value in section.items():
            if _is_section(key, value):
                small[key] = walk(value, own.pop(key, {}))
            elif _TO_TEXT.search(key) and small[key] == before:
                small[key] = after
            elif _LAYER_INDEXES.search(key) and isinstance(value, int):
                small[key] = max(-2, min(value, 1))
            elif _LAYER_INDEXES.search(key) and isinstance(value, list | tuple) and value:
                small[key] = _indexes(key, len(value))
            elif key in _WINDOWS and section is text and isinstance(value, int):
                small[key] = min(value, WINDOW)
        small.pop("quantization_config", None)
        return small | {key: _amended(small.get(key), value) for key, value in own.items()}

    return walk(config, wanted)


def placed(config: Config, settings: Mapping[str, Any], aliases: Mapping[str, str]) -> Config:
    """The user's settings, each in its section. A key of the language model needs no section."""
    tree: Config = {}
    for name, value in settings.items():
        key, dot, rest = name.partition(".")
        key, value = aliases.get(key, key), {rest: value} if dot else value
        text = text_of(config)
        if key not in config and key in text:
            key, value = "text_config", {key: value}
        if key not in config:
            close = difflib.get_close_matches(key, [*config, *text], 1)
            raise Misuse(f"its config has no key '{key}'" + "".join(f"; try '{c}'" for c in close))
        if _is_section(key, config[key]) and isinstance(value, dict):
            value = placed(config[key], value, aliases)
        elif config[key] is not None and value is not None and _kind(value) != _kind(config[key]):
            raise Misuse(f"'{key}' takes {_kind(config[key])}, not {value!r}")
        elif _is_size(key) and not (isinstance(value, int) and value > 0):
            raise Misuse(f"'{key}' takes a whole number above 0, not {value!r}")
        tree[key] = _amended(tree.get(key), value)
    return tree


def completed(config: Config) -> Config:
    """With the keys that a config lacks if it was written from a class of transformers."""
    kind = config.get("model_type", "")
    copies = dict.fromkeys(_WIDTH_COPIES.get(kind, ()), _width(config))
    return copies | _IMPLIED.get(kind, {}) | config


def with_vocabulary(config: Config, tokens: int, own_ids: Mapping[str, int | None]) -> Config:
    """With a vocabulary that suits a tokenizer, whose `own_ids` replace those that it lacks."""
    text = text_of(config)
    size = text.get("vocab_size")
    if not isinstance(size, int) or tokens <= size <= tokens * 1.1:
        return config
    named = [
        value
        for key, value in config.items()
        if re.search(r"_token_(id|index)$", key) and key not in own_ids and isinstance(value, int)
    ]
    fitted = 64 * (max([tokens, *named]) // 64 + 1)

    def fit(section: Config) -> Config:
        sizes = {key: fitted for key in section if "vocab_size" in key and section[key] == size}
        return section | sizes | {key: own_ids[key] for key in own_ids if key in section}

    return fit(config) | ({} if text is config else {"text_config": fit(text)})


def _is_section(key: str, value: Any) -> bool:
    return key.endswith("_config") and key != "quantization_config" and isinstance(value, dict)


def _is_size(key: str) -> bool:
    return key in (*_DEPTHS, *_WIDTHS, "num_key_value_heads") or bool(_HEADS.fullmatch(key))


def _kind(value: Any) -> str:
    kinds = {bool: "true or false", str: "text", dict: "keys with values"}
    return "a list" if isinstance(value, list | tuple) else kinds.get(type(value), "a number")


def _amended(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _amended(old.get(key), value) for key, value in new.items()}


def _indexes(key: str, count: int) -> list[int]:
    """Layers of a tower that is two deep."""
    if key == "deepstack_visual_indexes":
        return [0, 1][:count]
    # Some projectors are as wide as this list is long; others need distinct entries.
    return [1] if key.endswith("_indexes") else [1] * count


def _width(section: Config) -> int | None:
    return next((section[key] for key in _WIDTHS if isinstance(section.get(key), int)), None)


def _is_stack(section: Config) -> bool:
    numbers = [key for key, value in section.items() if isinstance(value, int) and value > 0]
    deep, heads = any(key in numbers for key in _DEPTHS), any(map(_HEADS.fullmatch, numbers))
    return deep and heads and _width(section) is not None


def _shrink_stack(section: Config, wanted: Mapping[str, Any]) -> Config:
    if not _is_stack(section):
        return dict(section)
    numbers = {key: value for key, value in section.items() if type(value) is int}
    small = section | _fewer_layers(section, numbers, wanted) | _narrower(numbers, wanted)
    return small | _fewer_experts(numbers, wanted)


def _fewer_layers(section: Config, numbers: dict[str, int], wanted: Mapping[str, Any]) -> Config:
    """One layer of each kind stays: sliding and full attention, dense and mixture of experts."""
    name = next(key for key in _DEPTHS if key in numbers)
    depth = numbers[name]
    lists = {key: value for key, value in section.items() if isinstance(value, list)}
    chosen = {key: value for key, value in lists.items() if _CHOSEN_LAYERS.fullmatch(key)}
    per_layer = {
        key: value
        for key, value in lists.items()
        if "layer" in key and len(value) == depth and key not in chosen
    }
    patterns = [kinds for kinds in per_layer.values() if kinds != list(range(depth))]
    patterns += [[layer in some for layer in range(depth)] for some in chosen.values()]
    firsts = [kinds.index(kind) + 1 for kinds in patterns for kind in kinds]
    firsts += [numbers.get(key, 0) + 1 for key in (*_DENSE, "attn_layer_offset")]
    firsts.append(numbers.get("decoder_sparse_step", 0))
    layers = wanted.get(name) or min(depth, max(2, *firsts))
    small: Config = {key: min(numbers[key], layers) for key in _DEPTHS if key in numbers}
    small |= {key: 0 for key in _DRAFTS if key in numbers}
    if "max_window_layers" in numbers:
        small["max_window_layers"] = min(numbers["max_window_layers"], layers)
    for key, kinds in per_layer.items():
        small[key] = list(itertools.islice(itertools.cycle(kinds), layers))
    return small | {key: [at for at in some if at < layers] for key, some in chosen.items()}


def _narrower(numbers: dict[str, int], wanted: Mapping[str, Any]) -> Config:
    counts = [key for key, value in numbers.items() if _HEADS.fullmatch(key) and value > 0]
    name = next(key for key in _WIDTHS if key in numbers)
    width, heads = numbers[name], numbers[counts[0]]
    few = next((wanted[key] for key in counts if key in wanted), min(heads, 2))
    # The size of a head stays, because rotary sections and attention kernels depend on it.
    narrow = wanted.get(name) or min(width, few * (numbers.get("head_dim") or width // heads))
    small: Config = {name: narrow} | dict.fromkeys(counts, few)
    for key, value in numbers.items():
        if key == "num_key_value_heads":
            small[key] = 1 if value < heads else few
        elif _INNER.search(key):
            small[key] = min(value, 128 if "moe" in key else 256)
        elif value == width and re.search(r"(?<!head)_dim(_out)?$", key):
            # A copy of the width, which an engine may read in its place.
            small[key] = narrow
        elif key in ("mamba_n_heads", "mamba_d_ssm"):
            small[key] = max(1, value * narrow // width)
    if keys := numbers.get("linear_num_key_heads"):
        small["linear_num_key_heads"] = min(keys, 2)
        small["linear_num_value_heads"] = numbers["linear_num_value_heads"] * min(keys, 2) // keys
    return small


def _fewer_experts(numbers: dict[str, int], wanted: Mapping[str, Any]) -> Config:
    """A token goes to as many experts as before, in as many groups, out of twice as many."""
    chosen = [wanted.get(key) or numbers[key] for key in numbers if _CHOSEN.fullmatch(key)]
    if not chosen:
        return {}
    groups = wanted.get("n_group") or numbers.get("n_group") or 1
    enough = max(8, 2 * max(chosen), 4 * groups)
    # Kernels for routing are written for powers of two.
    experts = groups << (-(-enough // groups) - 1).bit_length()
    names = [key for key in numbers if _EXPERTS.fullmatch(key)]
    given = next((wanted[key] for key in names if key in wanted), None)
    return {key: given or min(numbers[key], experts) for key in names}
