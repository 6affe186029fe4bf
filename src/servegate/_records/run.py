"""The contents of run.json. Every field is a promise: add to these records, never rename."""

import hashlib
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from servegate._records.accepted import Entry
from servegate._records.diff import ChangeResult, Diff
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.generated import Coverage, Generated
from servegate._records.replies import ChangedReplies, Replies
from servegate._records.snapshot import Snapshot

RUN_FORMAT = 1


class Percentiles(Struct, frozen=True):
    mean: float
    p50: float
    p90: float
    p99: float


class Fingerprint(Struct, frozen=True):
    """What a measurement was taken on. Results with different hashes are never compared."""

    version: int
    hash: str
    fields: dict[str, Any]

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Fingerprint":
        canonical = msgspec.json.encode(fields, order="sorted")
        return cls(1, hashlib.sha256(canonical).hexdigest()[:16], msgspec.json.decode(canonical))


class Machine(Struct, frozen=True):
    """The machine class. It limits timing comparisons only."""

    cpu: str
    cores: int
    accelerator: str | None = None


class Item(Struct, frozen=True):
    """One graded question of a suite. `answer` is None when the reply could not be parsed."""

    id: str
    correct: bool
    answer: str | None
    expected: str
    request_id: str


class Measured(Struct, frozen=True, kw_only=True):
    """Counts and timings of timed requests. `planned` is `succeeded + failed + unsent`."""

    planned: int
    succeeded: int = 0
    failed: int = 0
    unsent: int = 0
    prompt_tokens: int | None = 0
    output_tokens: int | None = 0
    # The standard deviation of output tokens over the successes.
    output_tokens_sd: float | None = None
    ttft_ms: Percentiles | None = None
    tpot_ms: Percentiles | None = None
    gap_ms: Percentiles | None = None
    e2e_ms: Percentiles | None = None
    # From the moment of sending: `e2e_ms` less `queue_ms` and `lag_ms`.
    service_ms: Percentiles | None = None
    queue_ms: Percentiles | None = None
    lag_ms: Percentiles | None = None
    duration_s: float | None = None
    requests_per_s: float | None = None
    output_tokens_per_s: float | None = None
    goodput_per_s: float | None = None
    mean_concurrency: float | None = None
    peak_concurrency: int | None = None


class StageResult(Measured, frozen=True, kw_only=True):
    rate: float | None = None
    concurrency: int | None = None


class CaseResult(Measured, frozen=True, kw_only=True):
    """One case or suite on one release of one server."""

    name: str
    server: str
    release: str | None
    warmup: int = 0
    fingerprint: Fingerprint | None = None
    prompt_lengths: Literal["exact", "approximate"] | None = None
    stages: list[StageResult] = []
    highest_rate: float | None = None
    # False when the client was the bottleneck, so the timings say little about the server.
    timing_trusted: bool = True
    # Growth of the server's own counters over the case, under the names in `Engine.counters`.
    counters: dict[str, float] = {}
    accuracy: float | None = None
    unparsed: int | None = None
    items: list[Item] = []
    # The items that were right when the suite was asked again, to confirm a narrow loss.
    right_again: list[str] | None = None
    # A digest of the server that answered a suite. `--resume` keeps only the same one's replies.
    origin: str | None = None
    # For a case of recorded traffic.
    replies: Replies | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.server, self.release, self.name)


# What becomes of a deployment's flag: it is passed on, changed to fit, or beyond a CPU.
Fate = Literal["tested", "adapted", "beyond"]


class DeployedFlag(Struct, frozen=True):
    """A flag or a variable of a deployment."""

    name: str
    fate: Fate
    why: str = ""

    @property
    def fate_in_words(self) -> str:
        fate = "beyond a CPU" if self.fate == "beyond" else self.fate
        return f"{fate} ({self.why})" if self.why else fate


class ServerResult(Struct, frozen=True, kw_only=True):
    """One release of one server: what was under test, and its capacity."""

    name: str
    release: str | None
    engine: str
    model: str | None = None
    revision: str | None = None
    launcher: str | None = None
    url: str | None = None
    version: str | None = None
    image_digest: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    dependencies: dict[str, str] = {}
    start_s: float | None = None
    peak_memory_mib: float | None = None
    kv_cache_tokens: int | None = None
    # Metric family -> type. None when the server has no metrics.
    metrics: dict[str, str] | None = None
    # Odd medium -> whether its answer equalled that of its plain twin.
    twins: dict[str, bool] = {}
    # What the server does where engines may differ, such as with white space before a tool call.
    behaviours: dict[str, str] = {}
    # Its answers to the fixed prompts by their names, and the precision in which it computed them.
    snapshots: dict[str, Snapshot] = {}
    precision: str | None = None
    generated: Generated | None = None
    # With `--coverage`, for a Python server that servegate started.
    coverage: Coverage | None = None
    probes: int = 0
    # The kinds of probe that it answered. Those that it refused, each with one request's id.
    served: list[str] = []
    refused: dict[str, str] = {}
    restarts: int = 0
    # Whether it was forked from a process that had imported the engine. It then has no start time
    # and no peak memory.
    forked: bool = False
    # What servegate stood in for, where the engine ran without its kernels.
    stood_in: str | None = None
    # The names of the engine's settings that it had.
    settings: list[str] = []
    # Those of the plan's `deployment`.
    deployed: list[DeployedFlag] = []
    parrot: bool = False
    # For a parrot that sees, hears or transcribes: `image`, `audio` or `transcription`.
    sense: str | None = None
    # The name of its family, if it is one of a parrot's `families`.
    family: str | None = None
    # It was started only to give its output to the servers that name it in `reference`.
    reference_only: bool = False
    logs: list[str] = []

    @property
    def scope(self) -> Scope:
        return Scope(self.name, self.release)


class Difference(Struct, frozen=True, kw_only=True):
    """One figure against its baseline. Changes are fractions: of 1 for accuracy, else relative."""

    server: str
    release: str | None
    case: str | None
    metric: str
    verdict: Verdict
    before: float
    after: float
    change: float | None = None
    low: float | None = None
    high: float | None = None
    lost: list[str] = []
    gained: list[str] = []

    @property
    def scope(self) -> Scope:
        return Scope(self.server, self.release, self.case)


class Shift(Struct, frozen=True):
    """A change point: `index` is the first point of the new plateau."""

    index: int
    before: float
    after: float
    worse: bool
    message: str


class Series(Struct, frozen=True, kw_only=True):
    """One metric over saved runs with one fingerprint. Each label names a run."""

    server: str
    case: str | None
    metric: str
    labels: list[str]
    values: list[float]
    shifts: list[Shift] = []


class Rules(Struct, frozen=True, kw_only=True):
    """What the plan declares about the findings of one release of one server."""

    server: str
    release: str | None
    require: list[str] = []
    known_failures: dict[str, str] = {}
    # The server's own margins, which win over the policy's.
    margins: dict[str, float] = {}

    @property
    def scope(self) -> Scope:
        return Scope(self.server, self.release)


class Policy(Struct, frozen=True, kw_only=True):
    """How a run is judged. It is saved, so that `compare` judges it in the same way."""

    margins: dict[str, float] = {}
    rules: list[Rules] = []
    # Every server of the plan, also those that an option or another shard takes from this run.
    servers: list[str] = []
    # Whether options left out some of the plan's cases, and some of its checks.
    fewer_cases: bool = False
    fewer_checks: bool = False
    # What this run does not cover, in words.
    left_out: list[str] = []
    accepted: list[Entry] = []
    # Those that accept a change which the base of a diff has merged already, and so excuse nothing.
    spent: list[Entry] = []
    # Where `servegate accept` adds to those.
    accepted_file: str | None = None
    # A server's name in this run -> its name in the plan, where the two differ.
    plan_names: dict[str, str] = {}
    # What the head of a diff excuses and its base did not, in words.
    new_excuses: list[str] = []
    # What of the change no server of a diff could run, in words.
    not_run: list[str] = []


class Run(Struct, frozen=True, kw_only=True):
    """Everything that a run found."""

    format: int = RUN_FORMAT
    verdict: Verdict
    command: str = "run"
    servegate: str = ""
    started: str = ""
    duration_s: float = 0.0
    # Where that time went: setup, starting, requests, checks and stopping.
    phases_s: dict[str, float] = {}
    # The name of the signal that cut the run short.
    interrupted: str | None = None
    commit: str | None = None
    shard: str | None = None
    # Whether options narrowed the run to a part of its plan.
    partial: bool = False
    salt: int | None = None
    machine: Machine | None = None
    notes: list[str] = []
    policy: Policy = field(default_factory=Policy)
    servers: list[ServerResult] = []
    cases: list[CaseResult] = []
    findings: list[Finding] = []
    differences: list[Difference] = []
    series: list[Series] = []
    changed_replies: list[ChangedReplies] = []
    diffs: list[Diff] = []
    change: ChangeResult | None = None
