"""The operators of vLLM's C++ extension that its CPU platform cannot do without, in PyTorch.

A KV cache is [block, head, offset in the block, width]. Each operator takes surplus arguments,
since releases add some.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention, silu

from .errors import standing_in

OPERATORS: dict[str, Callable[..., Any]] = {}


def _operator(function: Callable[..., Any]) -> Callable[..., Any]:
    OPERATORS[function.__name__] = standing_in(function.__name__)(function)
    return function


def _only_looked_up(*_: object) -> None:
    raise NotImplementedError("vLLM was expected to run its own PyTorch code in its place")


# The layers of these activations fetch their operator when they are built, and then do not use it.
OPERATORS |= {
    name: standing_in(name)(_only_looked_up)
    for name in (
        *("gelu_and_mul", "gelu_fast", "gelu_new", "gelu_quick", "gelu_tanh", "gelu_tanh_and_mul"),
        *("fatrelu_and_mul", "mul_and_silu", "relu_squared", "silu_and_mul"),
        "silu_and_mul_with_clamp",
    )
}


@_operator
def init_cpu_memory_env(*_: object) -> None:
    """It binds memory to a NUMA node, which changes no result."""


@_operator
def get_scheduler_metadata(*_: object) -> None:
    """It divides attention among threads, which PyTorch does by itself."""


@_operator
def compute_slot_mapping_kernel_impl(
    starts: Tensor, positions: Tensor, table: Tensor, slots: Tensor, block_size: int, *_: object
) -> None:
    """Where each token of an encoder goes in its scratch cache."""
    requests = torch.repeat_interleave((starts[1:] - starts[:-1]).long())
    positions = positions[: len(requests)]
    blocks = table[requests, positions // block_size].long()
    slots[: len(requests)] = blocks * block_size + positions % block_size


@_operator
def cpu_attn_reshape_and_cache(
    key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slots: Tensor, *_: object
) -> None:
    """A token with a negative slot is padding."""
    if key_cache.itemsize == 1:
        raise NotImplementedError("a KV cache of 8 bits")
    tokens: slice | Tensor = slice(len(slots))
    if (slots < 0).any():
        tokens = (slots >= 0).nonzero()[:, 0]
        slots = slots[tokens]
    blocks, offsets = slots // key_cache.shape[2], slots % key_cache.shape[2]
    key_cache[blocks, :, offsets] = key[tokens].to(key_cache.dtype)
    value_cache[blocks, :, offsets] = value[tokens].to(value_cache.dtype)


@_operator
def causal_conv1d_update_cpu_vec(
    tokens: Tensor,
    states: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    places: Tensor | None,
    starts: Tensor | None,
    padding: int,
    *_: object,
) -> Tensor:
    """One step of a short convolution. `states` is [place, channel, earlier token]."""
    if starts is not None or tokens.dim() != 2:
        raise NotImplementedError("several tokens of one request")
    places = torch.arange(len(tokens)) if places is None else places.long()
    real, output = places != padding, tokens.clone()
    seen = torch.cat([states[places[real], :, : weight.shape[1] - 1], tokens[real, :, None]], -1)
    states[places[real], :, : weight.shape[1] - 1] = seen[..., 1:].to(states.dtype)
    summed = (seen * weight).sum(-1) + (0 if bias is None else bias)
    output[real] = (silu(summed) if activation else summed).to(output.dtype)
    return output


@_operator
def cpu_attention_with_kv_cache(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    output: Tensor,
    starts: Tensor,
    lengths: Tensor,
    scale: float,
    causal: bool,
    alibi: Tensor | None,
    window: int,
    table: Tensor,
    softcap: float,
    metadata: None,
    sinks: Tensor | None,
    causal_of_each: Tensor | None = None,
    *_: object,
) -> None:
    """A request's queries are the last of its `length` tokens."""
    bounds, block_size = starts.tolist(), key_cache.shape[2]
    query, output = query.transpose(0, 1)[None], output.view(query.shape).transpose(0, 1)[None]
    for request, length in enumerate(lengths.tolist()):
        rows = slice(bounds[request], bounds[request + 1])
        count = rows.stop - rows.start
        if not (count and length):
            continue
        # Blocks that have left the window may hold another request's data, or anything at all.
        first = max(0, length - count - window + 1) if window > 0 else 0
        blocks = table[request, first // block_size : math.ceil(length / block_size)]
        kept = slice(first % block_size, first % block_size + length - first)
        key, value = (
            cache.index_select(0, blocks)
            .transpose(0, 1)
            .flatten(1, 2)[None, :, kept]
            .to(query.dtype)
            for cache in (key_cache, value_cache)
        )
        is_causal = causal if causal_of_each is None else bool(causal_of_each[request])
        output[:, :, rows] = _attend(
            query[:, :, rows], key, value, scale, is_causal, window, alibi, softcap, sinks
        )


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale: float,
    causal: bool,
    window: int,
    alibi: Tensor | None,
    softcap: float,
    sinks: Tensor | None,
) -> Tensor:
    """Each tensor is [1, head, token, width]."""
    count, length = query.shape[2], key.shape[2]
    plain = alibi is None and sinks is None and not softcap
    if plain and (count == 1 or (count == length and window <= 0)):
        return scaled_dot_product_attention(
            query, key, value, is_causal=causal and count > 1, scale=scale, enable_gqa=True
        )
    behind = torch.arange(length - count, length)[:, None] - torch.arange(length)
    seen = behind >= (0 if causal else -length)
    if window > 0:
        seen &= behind.abs() < window
    if plain:
        return scaled_dot_product_attention(query, key, value, seen, scale=scale, enable_gqa=True)
    sharing = query.shape[1] // key.shape[1]
    key, value = (one.float().repeat_interleave(sharing, 1) for one in (key, value))
    scores = query.float() @ key.mT * scale
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    if alibi is not None:
        scores -= alibi[:, None, None] * behind
    scores = scores.masked_fill(~seen, -math.inf)
    if sinks is not None:
        # A sink takes its share of the softmax, and adds nothing.
        scores = torch.cat([scores, sinks.float()[:, None, None].expand(1, -1, count, 1)], -1)
    return (scores.softmax(-1)[..., :length] @ value).to(query.dtype)
