"""What servegate needs to know about an engine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from servegate._records.request import Dialect

Counter = Literal[
    "prompt_tokens",
    "output_tokens",
    "prefix_cache_hits",
    "media_cache_hits",
    "preemptions",
    "running",
]


@dataclass(frozen=True, kw_only=True)
class Tokenize:
    """An endpoint that counts the tokens of a text, sent in the body's `field`."""

    path: str
    field: str


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A value in the JSON at `path`, found by following `keys`."""

    path: str
    keys: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Gauge:
    """A sample in /metrics: its value, or that of its `label`."""

    name: str
    label: str | None = None
    # The first release that has it.
    since: str = "0"


@dataclass(frozen=True, kw_only=True)
class Signature:
    """A regular expression that the page at `path` matches on this engine alone."""

    path: str
    pattern: str


# Flag -> its value, or None for a switch.
Flags = Mapping[str, str | None]
# What a plan or the machine decides, and an engine takes as a flag or an environment variable.
Setting = Literal[
    "model_name",
    "revision",
    "chat_template",
    "context_length",
    "thread_binding",
    "threads",
    "dtype",
    "gpu_count",
    "api_key",
]


@dataclass(frozen=True, kw_only=True)
class Lock:
    """Every package of a default release's environment, with hashes. scripts/lock writes it."""

    # Its name in the folder `locks`.
    file: str
    newest_python: tuple[int, int]

    @property
    def path(self) -> Path:
        return Path(__file__).with_name("locks") / self.file


@dataclass(frozen=True, kw_only=True)
class Limit:
    """A size that servegate chooses, and what the engine says when it does not fit."""

    # The flag or environment variable.
    setting: str
    pattern: str
    advice: str
    # Flags with which a user makes that choice in another way.
    replaced_by: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class WithoutKernels:
    """How the GPU build of an engine runs on any CPU, on PyTorch's own operators."""

    # The package that it imports its kernels from, which gets a stand-in.
    module: str
    # Its requirements that are of use only with a GPU.
    left_out: tuple[str, ...]
    # In place of the launch's `cpu_env`, and beyond its `cpu_flags`.
    env: Mapping[str, str]
    flags: Flags


@dataclass(frozen=True, kw_only=True)
class Package:
    """How to install an engine into a Python environment, and start it there."""

    name: str
    extras: str = ""
    python_args: tuple[str, ...]
    # The first release that takes `python_args` -> what earlier ones take.
    args_before: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Other `-m MODULE ...` to try in turn, where the module of `python_args` is gone.
    later_args: tuple[tuple[str, ...], ...] = ()
    requirements: tuple[str, ...] = ()
    # Further requirements that are known to work with the default release only.
    with_default_release: tuple[str, ...] = ()
    # Where the maker's CPU build may be, if the index has only a GPU build. None: there is none.
    cpu_wheels: tuple[str, ...] | None = ()
    without_kernels: WithoutKernels | None = None
    lock: Lock | None = None
    # What `cpu_wheels` or `lock` needs: one of these systems, and on Linux this version of glibc,
    # by the first release that needs it.
    platforms: tuple[str, ...] = ()
    glibc: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Image:
    """The maker's container images, with `{tag}` for the release."""

    cpu: str
    gpu: str
    tag: str = "{release}"
    latest_tag: str = "latest"
    # Whether a container is the first choice wherever a container engine answers.
    preferred: bool = False
    # What comes between the image and the model.
    command: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    hub_cache: str = "/root/.cache/huggingface/hub"


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to start an engine. A plan's `args` and `env` win over everything here."""

    default_release: str | None = None
    # The first release that can be started.
    oldest: str | None = None
    # A flag -> the first release that has it.
    since: Mapping[str, str] = field(default_factory=dict)
    package: Package | None = None
    image: Image | None = None
    program: str | None = None
    # The package on conda-forge whose `cpu` builds have `program`.
    conda_package: str | None = None
    # What comes before the model, when `program` is run: for a local path, and for a hub name.
    path_flag: str | None = None
    hub_flag: str | None = None
    host_flag: str = "--host"
    # A name with a leading dash is a flag; any other is an environment variable.
    settings: Mapping[Setting, str] = field(default_factory=dict)
    flags: Flags = field(default_factory=dict)
    cpu_flags: Flags = field(default_factory=dict)
    gpu_flags: Flags = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    cpu_env: Mapping[str, str] = field(default_factory=dict)
    # Further variables on a CPU, unless the plan binds the engine's threads to cores.
    unbound_env: Mapping[str, str] = field(default_factory=dict)
    # The context on a CPU, for an engine that reserves memory for all of it.
    cpu_context: int | None = None
    # Whether it loads GGUF files, and not folders in the hub's layout.
    gguf: bool = False
    # Whether it starts with no model, and then imports one from a Modelfile, as Ollama does.
    modelfile: bool = False
    # The context for a parrot, on an engine whose concurrent requests share one.
    parrot_context: int | None = None
    # The flag that says among how many requests such an engine divides it.
    slots_flag: str | None = None
    # Further variables for a parrot on a CPU, unless the plan gives the engine arguments.
    parrot_env: Mapping[str, str] = field(default_factory=dict)
    limits: tuple[Limit, ...] = ()
    # A regular expression for the model's name or type -> the flags that it needs.
    quirks: Mapping[str, Flags] = field(default_factory=dict)
    # Another spelling of a flag -> the one used here.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # What the least of its models needs, for the preflight.
    memory_gib: float = 1.0
    # Whether an idle server takes no CPU, so that it can wait while another is timed.
    sleeps: bool = False
    x86_features: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Defect:
    """A fault that some releases of an engine are known to have. It is shown, and does not fail."""

    # A finding's whole code, so that another bug in the same feature still fails.
    code: str
    # A version specifier, such as ">=0.32,<0.35". llama.cpp's builds count as versions.
    releases: str
    summary: str
    # The failure's symptom, as `servegate accept` writes it. None: whatever was received.
    received: str | None = None
    # The upstream issue or pull request, if there is one.
    thread: str | None = None
    # False where it takes another model to show it. On the parrot, the code then still fails.
    parrot: bool = True
    # For a crash that `explore` finds: words of the server's last error, which tell it from others.
    log: str = ""


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """What an engine's sampler claims beyond OpenAI's API. The checks hold it to that."""

    # Any of top_k, min_p, min_tokens and repetition_penalty -> its name in a request's body.
    additions: Mapping[str, str] = field(default_factory=dict)
    # The settings that it always applies in this order. Any order of the others is accepted.
    order: tuple[str, ...] = ()
    # Whether `response_format` also holds on completions.
    formats_completions: bool = False
    # How often a token may come in a row, if the engine then gives the answer up as a loop.
    longest_run: int | None = None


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
class EngineSetting:
    """Flags that take the engine down other paths, and must not change an answer."""

    name: str
    flags: Flags
    # Where no counter shows it: a regular expression that the log then matches.
    proof: Growth | str


@dataclass(frozen=True, kw_only=True)
class Engine:
    """One engine's profile."""

    name: str
    dialect: Dialect = field(default_factory=Dialect)
    sampler: Sampler = field(default_factory=Sampler)
    tokenize: Tokenize | None = None
    # No effect: the checks go by what the replies' `usage` holds.
    reports_cached_tokens: bool = False
    # The sample name behind each figure that the checks read. Empty if there is no /metrics.
    counters: Mapping[Counter, str] = field(default_factory=dict)
    # Whether the prompt counter also counts tokens that came from the cache.
    counts_cached_tokens: bool = True
    # The gauge of the share of KV blocks in use, under each name that it has had.
    kv_usage: tuple[str, ...] = ()
    # Whether it refuses every mistake in a request. Others forgive some, such as a model's name.
    strict_requests: bool = False
    # Whether it takes a completion's prompt as it is. Ollama puts it into the chat template.
    raw_completions: bool = True
    # What it logs when it fails a request once, on purpose, to mend its media cache.
    cache_drift_log: str | None = None
    # For an engine from another package. Those of the built-in ones are files in `defects/`.
    defects: tuple[Defect, ...] = ()
    # The flag without which `usage` reports 0 cached tokens.
    cache_report_flag: str | None = None
    # The prefix of the names in `counters`, and another that some front ends use in its place.
    metric_prefixes: tuple[str, str] | None = None
    # The flag without which a server has no /metrics.
    metrics_flag: str | None = None
    # A page that answers 503 until the server has finished the requests that it sends itself.
    warming_page: str | None = None
    # The first release that counts the KV transfers of a prefill/decode pair.
    counts_transfers_since: str = "0"
    signatures: tuple[Signature, ...] = ()
    version: Reading | None = None
    kv_capacity: Gauge | Reading | None = None
    # How many requests it works on at once, if that is a fixed few.
    slots: Reading | None = None
    # Those worth crossing: `explore` covers them pairwise, and a plan's variant can name them.
    settings: tuple[EngineSetting, ...] = ()
    # None for an engine that servegate can only attach to, or start through a command.
    launch: Launch | None = None
