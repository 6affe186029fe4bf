"""What comparing an engine's numbers needs to know of it: its cache and its precision."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Arithmetic:
    """The defaults suit an engine of which nothing is known."""

    has_cache: bool = True
    # From a new word: the fields of a request that must be computed afresh, and those of later
    # requests that may reuse its work.
    cold: Callable[[str], dict[str, Any]] | None = None
    warm: Callable[[str], dict[str, Any]] = lambda word: {}
    # The fields that make a reply list the ids of its prompt's tokens, and of its own.
    token_ids: Mapping[str, Any] = field(default_factory=dict)
    # A path that takes `messages` and these fields, and gives the prompt as text.
    rendering: tuple[str, Mapping[str, Any]] | None = None
    # The precision in which it computes with float32 weights.
    best_precision: str = "float32"
    # Whether /v1/models tells the size of the weights, and nothing else shows their precision.
    lists_weights: bool = False
    # The flags of a parrot on a CPU, whose KV cache a check can then fill.
    small_cache: Mapping[str, str] = field(default_factory=dict)


def _salted(word: str) -> dict[str, Any]:
    return {"cache_salt": word}


_KNOWN = {
    "vllm": Arithmetic(
        cold=_salted,
        warm=_salted,
        token_ids={"return_token_ids": True},
        rendering=("/tokenize", {"return_token_strs": True}),
        small_cache={"--num-gpu-blocks-override": "128"},
    ),
    "llama.cpp": Arithmetic(
        cold=lambda word: {"cache_prompt": False},
        rendering=("/apply-template", {}),
        # Its KV cache is float16 whatever the weights are.
        best_precision="mixed",
        lists_weights=True,
    ),
    "transformers": Arithmetic(has_cache=False),
}


def arithmetic_of(engine: str) -> Arithmetic:
    return _KNOWN.get(engine, Arithmetic())
