"""How an engine is installed and started: the part of its profile that the launchers read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

# Flag -> its value, or None for a switch.
Flags = Mapping[str, str | None]
# What a plan or the machine decides, and an engine takes as a flag or an environment variable.
Option = Literal[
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

    path: Path
    newest_python: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Limit:
    """A size that servegate chooses, and what the engine says when it does not fit."""

    # The flag or environment variable.
    name: str
    pattern: str
    advice: str
    # Flags with which a user makes that choice in another way.
    replaced_by: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class WithoutKernels:
    """How the GPU build of an engine runs on any CPU, on PyTorch's own operators."""

    # A package that runs in the engine's Python. Its AFTER_IMPORT maps modules to their patches.
    stand_ins: Path
    # What those stand in for, in words.
    stood_in: str
    # What the engine says when they fail, or lack something.
    errors: str = "StandInError"
    # The engine's requirements that are of use only with a GPU, and what it needs in their place.
    left_out: tuple[str, ...]
    requirements: tuple[str, ...] = ()
    # The first release that runs so.
    since: str = "0"
    lock: Lock | None = None
    # Beyond the launch's `cpu_env` and `cpu_flags`.
    env: Mapping[str, str]
    flags: Flags


@dataclass(frozen=True, kw_only=True)
class CpuWheels:
    """The maker's CPU builds, where they are files of a GitHub release and not on the index."""

    # Both have `{release}`. The listing names the files.
    listing: str
    # For when the listing is refused: the names that they have had, with `{arch}`.
    guesses: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Rebuild:
    """A third party's build for CPUs, on the index under another name."""

    name: str
    last_release: str
    # `-m MODULE ...` to try in turn, since the engine's own command needs its own name.
    python_args: tuple[tuple[str, ...], ...]
    # The flags and variables that only that command heeds.
    ignores: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class OptionSources:
    """Where a checkout declares its options, as annotated names with defaults."""

    # A pattern of files in the package -> the flag for a `name` that is declared there. A flag that
    # is only the name must be spelt out in the file `listed_in`, unless the pattern is in `whole`.
    flags: Mapping[str, str]
    listed_in: str | None = None
    whole: tuple[str, ...] = ()
    variables: str | None = None
    # The options that are never tried: they open something, need a GPU, or leave no server.
    never: str


@dataclass(frozen=True, kw_only=True)
class Checkout:
    """An engine's repository, for `source: {tree: PATH}`."""

    # The Python package's folder in it.
    folder: str
    # A file that tells it from a project which only has a folder of that name.
    landmark: str
    # The package's modules that a build makes or fetches, besides compiled ones.
    built: tuple[str, ...] = ()
    # The package's folders that hold its tool and reasoning parsers.
    parsers: tuple[str, ...] = ()
    # The functions that its plain parrot never runs, and the families and settings that do.
    runners: Path | None = None
    # Flags that switch routes and fields on, for the servers that a change adds.
    more_flags: tuple[str, ...] = ()
    options: "OptionSources | None" = None
    # A variable that turns a built program on -> the variable for its path, and its file's name.
    programs: Mapping[str, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Forking:
    """How the servers of an engine can be forked from a process that has imported it."""

    # The variables that no import acts on, and in which servers of one template may thus differ.
    per_server: tuple[str, ...] = ()
    # The beginnings of the names of modules that the engine itself must import, in its own time.
    late: tuple[str, ...] = ()
    # What its imports open and a CPU never uses, as /proc names it. Any other forbids forks.
    idle: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Package:
    """How to install an engine into a Python environment, and start it there."""

    name: str
    extras: str = ""
    python_args: tuple[str, ...]
    # The first release that takes `python_args` -> what earlier ones take.
    args_before: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    requirements: tuple[str, ...] = ()
    # Further requirements that are known to work with the default release only.
    with_default_release: tuple[str, ...] = ()
    # Without either of these two, the index's build runs on a CPU as it is.
    cpu_wheels: CpuWheels | None = None
    without_kernels: WithoutKernels | None = None
    rebuild: Rebuild | None = None
    checkout: Checkout | None = None
    forking: Forking | None = None
    lock: Lock | None = None
    # What the maker's builds need: one of these systems, and on Linux this version of glibc.
    platforms: tuple[str, ...] = ()
    glibc: str | None = None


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
    # For `docker run`.
    run_flags: tuple[str, ...] = ()
    hub_cache: str = "/root/.cache/huggingface/hub"
    # In place of the launch's `default_model`, if the image cannot serve that.
    default_model: str | None = None


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to start an engine. A plan's `args` and `env` win over everything here."""

    default_release: str | None = None
    # What it serves when the command line names the engine, and no model.
    default_model: str | None = None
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
    # How a user would start it on a model's files, with `{model}` for those. It is only shown.
    example: tuple[str, ...] = ()
    # A name with a leading dash is a flag; any other is an environment variable.
    options: Mapping[Option, str] = field(default_factory=dict)
    flags: Flags = field(default_factory=dict)
    cpu_flags: Flags = field(default_factory=dict)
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
    # A model's type -> the flags that a miniature of it needs.
    miniature_flags: Mapping[str, Flags] = field(default_factory=dict)
    # Another spelling of a flag -> the one used here.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # What it says at its start about a setting that this release or this build lacks.
    cannot_run: str | None = None
    # What the least of its models needs, for the preflight.
    memory_gib: float = 1.0
    # Whether an idle server takes no CPU, so that it can wait while another is timed.
    sleeps: bool = False
    x86_features: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """How two of its servers become a prefill/decode pair, and how their transfers are counted."""

    # The flags and variables of a half, from its role and from whether it has GPUs.
    flags: Callable[[Literal["prefill", "decode"], bool], Flags]
    env: Mapping[str, str]
    cpu_env: Mapping[str, str]
    # The variable for the port on which the halves find each other.
    port_variable: str
    # The connector's name in a server's arguments, and the package that it needs.
    connector: str
    requirement: str
    # Without one of these flags, a server takes all of a GPU's memory.
    gpu_memory_flags: tuple[str, ...]
    # A field of `Transfer` -> the sample in the decoder's /metrics, and its labels.
    counters: Mapping[str, tuple[str, Mapping[str, str]]]
    # The first release that has those.
    counted_since: str
