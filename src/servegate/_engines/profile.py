"""What servegate needs to know about an engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from servegate._engines.arithmetic import Arithmetic, Precision
from servegate._engines.deploying import Deploying
from servegate._engines.launch import Flags, Launch, Pairing
from servegate._engines.media import MediaHandling
from servegate._engines.parsers import Parsers
from servegate._engines.settings import Controls, EngineSetting, Signature
from servegate._records.request import Dialect, Modality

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

    def value_in(self, document: object) -> object:
        """None if the document lacks it."""
        for key in self.keys:
            document = document.get(key) if isinstance(document, dict) else None
        return document


@dataclass(frozen=True, kw_only=True)
class Gauge:
    """A sample in /metrics: its value, or that of its `label`."""

    name: str
    label: str | None = None
    # The first release that has it.
    since: str = "0"


@dataclass(frozen=True, kw_only=True)
class Pins:
    """Regular expressions for the names under which a deployment's files pin an engine."""

    # The last part of an image's name.
    image: str | None = None
    # A Python package.
    package: str | None = None


@dataclass(frozen=True, kw_only=True)
class Starter:
    """What the plan and the workflow that `init` writes have for this engine."""

    # A vision model that it serves. On a CPU the plan has the parrots for media in its place.
    # None: a text model.
    vision_model: str | None = None
    # Whether the plan has a parrot beside that model, in its place, or none.
    parrot: Literal["beside", "alone", "never"] = "beside"
    needs_gpu_runner: bool = False
    # What it logs when it goes on without a plugin.
    plugin_failure_log: str | None = None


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
    # The named settings that it takes to show it, with `+` between them.
    setting: str | None = None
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
class Generating:
    """What generated requests need to know of an engine."""

    # The fields and routes that it adds to the published ones, where it has no /openapi.json.
    surface: Path | None = None
    # How many requests a parrot gets in a run, and in all on each side of a diff.
    requests: tuple[int, int] = (400, 1200)
    # Whether a parrot that transcribes gets them too. The engine must survive many sounds at once.
    transcriptions: bool = False
    # Each request header that it reads -> its word in the code. A change with that word is sent it.
    headers: Mapping[str, str] = field(default_factory=dict)
    # A regular expression for the samples in /metrics that grow alike whenever a request is sent.
    metrics: str | None = None
    # One for the paths in a reply under which it tells how long its steps took.
    clocks: str | None = None
    # One for a finding's code and symptom -> why that is by design.
    by_design: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Engine:
    """One engine's profile. The defaults suit an engine of which nothing is known."""

    name: str
    # Whether it stands for any unknown server, which owes nothing beyond OpenAI's API.
    generic: bool = False
    dialect: Dialect = field(default_factory=Dialect)
    sampler: Sampler = field(default_factory=Sampler)
    parsers: Parsers = field(default_factory=Parsers)
    arithmetic: Arithmetic = field(default_factory=Arithmetic)
    precision: Precision = field(default_factory=Precision)
    media: MediaHandling = field(default_factory=MediaHandling)
    generating: Generating = field(default_factory=Generating)
    tokenize: Tokenize | None = None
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
    # Its known defects: a table as `servegate accept --defects` writes it, and further ones.
    defect_table: Path | None = None
    defects: tuple[Defect, ...] = ()
    # The flag without which `usage` reports 0 cached tokens.
    cache_report_flag: str | None = None
    # The prefix of the names in `counters`, and another that some front ends use in its place.
    metric_prefixes: tuple[str, str] | None = None
    # The metric families that a timer adds, some seconds after the start. They may be absent.
    late_metrics: tuple[str, ...] = ()
    # The flag without which a server has no /metrics.
    metrics_flag: str | None = None
    # How long to leave it alone between readings of /metrics, once the first few have not sufficed.
    scrape_pause_s: float = 0.5
    # A page that answers 503 until the server has finished the requests that it sends itself.
    warming_page: str | None = None
    signatures: tuple[Signature, ...] = ()
    version: Reading | None = None
    # Where a running server tells its chat template.
    chat_template: Reading | None = None
    kv_capacity: Gauge | Reading | None = None
    # How many requests it works on at once, if that is a fixed few.
    slots: Reading | None = None
    # A plan can name them, and `explore` crosses them.
    settings: tuple[EngineSetting, ...] = ()
    controls: Controls = field(default_factory=Controls)
    # None for an engine that servegate can only attach to, or start through a command.
    launch: Launch | None = None
    # None for an engine whose servers servegate cannot pair.
    pairing: Pairing | None = None
    pins: Pins = field(default_factory=Pins)
    # None for an engine whose deployments servegate cannot read.
    deploying: Deploying | None = None
    starter: Starter = field(default_factory=Starter)
    # The Python package that its plugins import. Their entry point groups begin with it.
    plugin_package: str | None = None

    @property
    def parrots(self) -> Mapping[Modality, Flags]:
        """Each modality for which servegate can serve a parrot on it, with the flags for that."""
        return {"text": {}, **self.controls.pooling, **self.media.parrots}
