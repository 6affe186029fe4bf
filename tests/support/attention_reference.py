"""Run in vLLM's Python: holds the stand-ins for attention to its definition, token by token."""

import itertools
import math

import torch

BLOCK, WIDTH, HEADS, KV_HEADS = 32, 16, 4, 2
# For each request: its length, and how many of its last tokens are queries.
REQUESTS = [(70, 70), (1, 1), (97, 1), (64, 9), (33, 2)]


def by_definition(query, key, value, place, causal, window, alibi, softcap, sinks):
    heads = []
    for head in range(HEADS):
        seen = [
            other
            for other in range(len(key))
            if (other <= place or not causal) and (window < 0 or abs(place - other) < window)
        ]
        own = head // (HEADS // KV_HEADS)
        scores = key[seen, own].double() @ query[head].double() / math.sqrt(WIDTH)
        scores = softcap * (scores / softcap).tanh() if softcap else scores
        scores = scores + (alibi[head] * (torch.tensor(seen) - place) if alibi is not None else 0)
        total = scores.exp().sum() + (sinks[head].exp() if sinks is not None else 0)
        heads.append(scores.exp() / total @ value[seen, own].double())
    return torch.stack(heads).float()


def compare(causal, window, alibi, softcap, sinks):
    table = torch.randperm(len(REQUESTS) * 4, dtype=torch.int32).view(-1, 4)
    cache = torch.full((table.numel(), KV_HEADS, 2 * BLOCK, WIDTH), math.nan)
    caches, queries, right = cache.chunk(2, dim=2), [], []
    for row, (length, count) in zip(table, REQUESTS, strict=True):
        key, value = torch.randn(2, length + 1, KV_HEADS, WIDTH)
        slots = torch.full((length + 1,), -1)
        bounds = torch.tensor([0, length])
        torch.ops._C.compute_slot_mapping_kernel_impl(
            bounds, torch.arange(length), row[None], slots, BLOCK
        )
        torch.ops._C.cpu_attn_reshape_and_cache(key, value, *caches, slots, "vec")
        for place in range(length - count, length):
            queries.append(torch.randn(HEADS, WIDTH))
            how = causal, window, alibi, softcap, sinks
            right.append(by_definition(queries[-1], key[:-1], value[:-1], place, *how))
    lengths, counts = torch.tensor(REQUESTS).T
    starts, output = torch.tensor([0, *counts.cumsum(0)]), torch.empty(len(queries), HEADS, WIDTH)
    torch.ops._C.cpu_attention_with_kv_cache(
        torch.stack(queries), *caches, output, starts, lengths, WIDTH**-0.5, causal, alibi, window,
        table, softcap, None, sinks, None, 1.0,
    )  # fmt: skip
    torch.testing.assert_close(output, torch.stack(right), atol=2e-5, rtol=1e-4)


torch.manual_seed(0)
slopes = (None, torch.rand(HEADS))
ways = list(itertools.product((True, False), (-1, 1, 40), slopes, (0, 2.0), slopes))
for way in ways:
    compare(*way)
print(len(ways), "ways agree")

# Token by token, in two places of the state, it gives what PyTorch gives for the whole sequence.
tokens, weight, bias = torch.randn(2, WIDTH, 9), torch.randn(WIDTH, 3), torch.randn(WIDTH)
states, places = torch.zeros(5, WIDTH, 2), torch.tensor([3, 1], dtype=torch.int32)
update = torch.ops._C.causal_conv1d_update_cpu_vec
steps = [update(one, states, weight, bias, "silu", places, None, -1) for one in tokens.unbind(-1)]
whole = torch.conv1d(tokens, weight[:, None], bias, padding=2, groups=WIDTH)[..., :9]
torch.testing.assert_close(torch.stack(steps, -1), torch.nn.functional.silu(whole))
print("so does the convolution")
