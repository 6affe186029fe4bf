"""An engine's named settings, and the routes by which checks work the features that those give."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from servegate._engines.launch import Flags
from servegate._records.request import Modality

# What a setting gives a server that has checks of its own.
Feature = Literal[
    "lora", "speculation", "data_parallel", "kv_connector", "sleep", "reload", "shutdown", "drain"
]
# What servegate makes beside the parrot: its LoRA adapters, a draft that is the parrot itself, one
# that is often wrong, the parrot with other dice, and an empty folder.
Companion = Literal["adapters", "draft", "wrong_draft", "other_weights", "scratch"]


@dataclass(frozen=True, kw_only=True)
class Signature:
    """A regular expression that the page at `path` matches."""

    path: str
    pattern: str


@dataclass(frozen=True, kw_only=True)
class Growth:
    """How much a counter grows over some traffic, if a setting has taken effect.

    The traffic is one prompt of 600 tokens for one token; that `twice`; a `crowd` of 8 prompts of
    400 tokens at once, for 120 tokens each; or 48 tokens after a prompt that is a `refrain`.
    """

    counter: str
    traffic: Literal["prompt", "twice", "crowd", "refrain"]
    at_least: float = 0
    at_most: float = math.inf


@dataclass(frozen=True, kw_only=True)
class ParrotForm:
    """How the parrot is built. In each form it says the same."""

    # With two, each carries half of every token, so that both shards are needed.
    heads: Literal[1, 2] = 1
    layers: Literal[1, 2] = 1
    # `sliding` is right only with a window of the very size that its config has. `hybrid` has a
    # convolution before its attention, and needs the state of both. `normed` is a Qwen3, for what
    # an engine serves only on current architectures.
    attention: Literal["full", "sliding", "hybrid", "normed"] = "full"


@dataclass(frozen=True, kw_only=True)
class EngineSetting:
    """Flags or variables that take the engine down other paths, and must not change an answer."""

    name: str
    # In a value, `{draft}` stands for the path of that one of `files`.
    flags: Flags = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    # A counter, a page, or a regular expression for the log. None where its model or the checks of
    # its `features` could not pass without it.
    proof: Growth | Signature | str | None
    features: tuple[Feature, ...] = ()
    files: tuple[Companion, ...] = ()
    parrot: ParrotForm = ParrotForm()
    # What the parrot then serves in place of text.
    modality: Modality | None = None
    # A change to a checkout chooses it by these regular expressions: for the path of a file, and
    # for a changed line. If it `owns_code`, a server without it hardly runs those files.
    code: str | None = None
    mentions: str | None = None
    owns_code: bool = False
    # The engine's name, for a setting that is not listed in its engine's own profile.
    engine: str | None = None
    # The first release that has it.
    since: str = "0"
    # Whether it changes how requests are read. Among `settings`, others get fewer generated ones.
    of_the_api: bool = False
    # Whether `explore` crosses it with the others. Not if only its own checks use what it gives.
    crossed: bool = True
    # For one that replaces a part of the engine, as another frontend does: how a running server
    # shows that. `explore` does not cross it with the others.
    signature: Signature | None = None

    @property
    def needs_parrot(self) -> bool:
        """Whether it means nothing on another model."""
        built_for = set(self.files) - {"scratch"}
        return bool(built_for or self.modality or self.parrot.attention != "full")


@dataclass(frozen=True)
class Control:
    """A POST that changes a running server. `{name}` and `{path}` in its body are filled in."""

    path: str
    body: Mapping[str, Any] = field(default_factory=dict)


def _as_the_model(model: str, name: str, place: int) -> dict[str, Any]:
    return {"model": name}


@dataclass(frozen=True, kw_only=True)
class Controls:
    """How the features of an engine's settings are worked and watched."""

    # The fields that ask for an adapter, from the model's name, the adapter's, and its place among
    # those that the server was started with.
    adapter: Callable[[str, str, int], dict[str, Any]] = _as_the_model
    # The APIs that drop those fields.
    without_adapters: tuple[str, ...] = ()
    # The adapters that its setting starts it with.
    adapters_at_start: tuple[str, ...] = ()
    # The key that its settings start it with, if the requests below need one.
    admin_key: str | None = None
    load_adapter: Control | None = None
    unload_adapter: Control | None = None
    # Whether a request for an adapter that was unloaded loads it again.
    loads_on_demand: bool = False
    # Empties the engine's own prefix cache, and not a connector's store.
    empty_cache: Control | None = None
    # Each way to halt it, by name, with the way back.
    sleeps: Mapping[str, tuple[Control, Control]] = field(default_factory=dict)
    reload_weights: Control | None = None
    # The header that sends a request to one data-parallel rank.
    rank_header: str | None = None
    # Counters of the tokens that were drafted, that were accepted, and that a connector loaded.
    drafted: str | None = None
    accepted: str | None = None
    connector_hits: str | None = None
    # The flags with which it serves a pooling parrot, by that one's modality.
    pooling: Mapping[Modality, Flags] = field(default_factory=dict)
    # The names of the routes in `_apis/pooling.py` that it has, where it lacks or changes some.
    pooling_routes: tuple[str, ...] | None = None
