"""The baseline file. Every field is a promise: add to these records, never rename."""

from enum import StrEnum
from statistics import geometric_mean
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from servegate._compare.figures import release_order
from servegate._records.finding import Scope
from servegate._records.generated import Generated
from servegate._records.replies import Replies
from servegate._records.run import Fingerprint, Machine
from servegate._records.snapshot import Snapshot

BASELINE_FORMAT = 1
# The checks that judge a run against a baseline. Accepting a new baseline overrules these alone.
BASELINE_CHECKS = frozenset(
    {"baseline"}
    | {
        f"baseline_{name}"
        for name in (
            "checks",
            "accuracy",
            "timing",
            "length",
            "kv_capacity",
            "memory",
            "metrics",
            "twins",
            "behaviour",
            "numerics",
            "prompt_tokens",
            "replies",
            "requests",
            "generated",
        )
    }
)
ACCEPT = "if that is intended, run 'servegate baseline accept --update' on these results"


class Against(StrEnum):
    """What a run is compared with, as messages call it."""

    BASELINE = "the baseline"
    BASE = "the base"


Amount = Annotated[float, Meta(gt=0)]


class Length(Struct, frozen=True):
    """Output tokens per request."""

    mean: Amount
    deviation: Annotated[float, Meta(ge=0)]
    requests: Annotated[int, Meta(ge=1)]


class PromptLength(Struct, frozen=True):
    """Prompt tokens per request, and how far another salt or another day may move that."""

    mean: Amount
    slack: Annotated[float, Meta(ge=0)]


class AcceptedCase(Struct, frozen=True, kw_only=True, omit_defaults=True):
    fingerprint: Fingerprint
    machine: Machine | None = None
    # Metric -> its value in each accepted run on that machine class.
    timings: dict[str, Annotated[list[Amount], Meta(min_length=1)]] = {}
    output_length: Length | None = None
    prompt_length: PromptLength | None = None
    counters: dict[str, float] = {}
    accuracy: float | None = None
    # What a model would score by giving the commonest answer every time.
    constant_accuracy: float | None = None
    items: dict[str, Literal["right", "wrong"]] = {}
    passed: list[str] = []
    # For a case of recorded traffic.
    replies: Replies | None = None

    @property
    def typical(self) -> dict[str, float]:
        return {metric: geometric_mean(values) for metric, values in self.timings.items()}

    @property
    def gated(self) -> dict[str, list[float]]:
        """The timings with enough runs to show their noise."""
        return {metric: values for metric, values in self.timings.items() if len(values) > 1}


class AcceptedServer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    release: str | None
    engine: str
    model: str | None = None
    revision: str | None = None
    version: str | None = None
    image_digest: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    dependencies: dict[str, str] = {}
    kv_cache_tokens: int | None = None
    peak_memory_mib: float | None = None
    metrics: dict[str, str] | None = None
    twins: dict[str, bool] = {}
    behaviours: dict[str, str] = {}
    snapshots: dict[str, Snapshot] = {}
    precision: str | None = None
    # The kinds of probe that it answered in every accepted run, and those that it refused in any.
    served: list[str] = []
    refused: list[str] = []
    generated: Generated | None = None
    # The checks that passed in every accepted run, as `check` or `check/part`.
    passed: list[str] = []
    # The codes of the engine's defects that those runs had already.
    defects: list[str] = []
    cases: dict[str, AcceptedCase]

    @property
    def scope(self) -> Scope:
        return Scope(self.name, self.release)


class Baseline(Struct, frozen=True, kw_only=True):
    format: int = BASELINE_FORMAT
    servers: Annotated[list[AcceptedServer], Meta(min_length=1)]

    def accepted(self, name: str, release: str | None) -> AcceptedServer | None:
        """The same release of that server if it was accepted, else its newest."""
        return max(
            (server for server in self.servers if server.name == name),
            key=lambda server: (server.release == release, release_order(server.release)),
            default=None,
        )

    def dataset_revision(self, case_name: str) -> str | None:
        """The revision of the data set that a case was accepted on, so that a run can reuse it."""
        for server in self.servers:
            case = server.cases.get(case_name)
            if case and (revision := case.fingerprint.fields.get("dataset_revision")):
                return str(revision)
        return None

    def encode(self) -> bytes:
        """Sorted, one value a line, with no dates: the same runs give the same bytes."""
        return msgspec.json.format(msgspec.json.encode(self, order="sorted"), indent=2) + b"\n"
