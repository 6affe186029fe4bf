"""What comparing an engine's numbers needs to know of it: its cache and its precision."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any


def _no_fields(word: str) -> dict[str, Any]:
    return {}


@dataclass(frozen=True, kw_only=True)
class Arithmetic:
    """How to make it compute a prompt afresh, and how to learn what it computed on."""

    has_cache: bool = True
    # From a new word: the fields of a request that must be computed afresh, and those of later
    # requests that may reuse its work.
    cold: Callable[[str], dict[str, Any]] | None = None
    warm: Callable[[str], dict[str, Any]] = _no_fields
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


@dataclass(frozen=True, kw_only=True)
class Precision:
    """The flags that decide the precision of its numbers."""

    # The flag that names the type of the weights and activations.
    dtype_flag: str | None = None
    # With any of these, it computes in fewer bits than that type has.
    coarsening_flags: tuple[str, ...] = ()
    # These name the type of the KV cache.
    cache_type_flags: tuple[str, ...] = ()
    # With any of these, the user has sized the server for the model's own precision.
    sizing_flags: tuple[str, ...] = ()
    # From a model's config and a CPU's features: whether its kernels take nothing finer.
    needs_bfloat16: Callable[[Mapping[str, Any], Collection[str]], bool] | None = None
