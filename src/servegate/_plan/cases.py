"""The part of a plan that says what to send. descriptions.toml says what each key means."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from servegate._records.request import Modality

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Name = Annotated[
    str,
    Meta(pattern=r"^\w[\w.+-]{0,62}$", description="up to 63 letters, digits and . _ + -"),
]
Resolution = Annotated[
    str,
    Meta(
        pattern=r"^([1-9]\d{0,3}x[1-9]\d{0,3}|360p|720p|1080p|4k)$",
        description="WIDTHxHEIGHT, 360p, 720p, 1080p or 4k",
    ),
]
Size = Literal["cpu", "full"]

_NAMED_RESOLUTIONS = {
    "360p": "640x360",
    "720p": "1280x720",
    "1080p": "1920x1080",
    "4k": "3840x2160",
}


def dimensions(resolution: str) -> tuple[int, int]:
    """Width and height in pixels."""
    width, height = _NAMED_RESOLUTIONS.get(resolution, resolution).split("x")
    return int(width), int(height)


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mapping in a plan. `__post_init__` raises ValueError for keys that do not go together."""


class Distribution(Section, frozen=True, kw_only=True):
    """Whole numbers, clipped to `min` and `max`.

    By default `mean` is midway between them, and `std_dev` a sixth of the distance. A
    `shifted_lognormal` begins at `min`, where a `lognormal` begins at 0.
    """

    type: Literal[
        "uniform", "normal", "skew_normal", "lognormal", "shifted_lognormal", "poisson"
    ] = "uniform"
    min: Count
    max: Count
    mean: float | None = None
    std_dev: Annotated[float, Meta(ge=0)] | None = None
    skew: float = 0.0

    def __post_init__(self) -> None:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max})")
        unused = {"uniform": ("mean", "std_dev"), "poisson": ("std_dev",)}.get(self.type, ())
        for key in unused:
            if getattr(self, key) is not None:
                raise ValueError(f"{key} would be ignored by type {self.type}; try type: normal")
        if self.skew and self.type != "skew_normal":
            raise ValueError("skew needs type: skew_normal")
        if self.type in ("lognormal", "poisson") and self.mean is not None and self.mean <= 0:
            raise ValueError(f"type {self.type} needs a mean above 0")


class Images(Section, frozen=True, kw_only=True):
    """Images in each request. `at` is their place in the text: 0 first, 1 last, null random."""

    count: Count | Distribution = 1
    sizes: list[Resolution] = field(default_factory=lambda: ["64x64"])
    weights: list[float] = []
    format: Literal["png", "jpeg", "webp"] = "png"
    at: Fraction | None = 0.0
    files: list[Path] = []


class Video(Section, frozen=True, kw_only=True):
    """Clips in each request, as MP4 or as one image per frame."""

    count: Count | Distribution = 1
    sizes: list[Resolution] = field(default_factory=lambda: ["64x64"])
    frames: list[Positive] = field(default_factory=lambda: [4])
    weights: list[float] = []
    format: Literal["mp4", "png_frames", "jpeg_frames"] = "mp4"
    at: Fraction | None = 1.0
    files: list[Path] = []


class Audio(Section, frozen=True, kw_only=True):
    """Sounds in each request."""

    count: Count | Distribution = 1
    seconds: list[Amount] = field(default_factory=lambda: [1.0])
    weights: list[float] = []
    at: Fraction | None = 0.5
    files: list[Path] = []


class Prefix(Section, frozen=True, kw_only=True):
    """Text and media that open every prompt of a group, byte for byte."""

    groups: Positive = 2
    prompts_per_group: Positive | None = None
    tokens: Count | Distribution = 256
    images: Images | None = None
    video: Video | None = None
    audio: Audio | None = None


class Dataset(Section, frozen=True, kw_only=True):
    """Real prompts in place of generated ones. Without `path`, they come from the model hub."""

    kind: Literal["visionarena", "sharegpt", "jsonl"]
    path: Path | None = None
    repo: str | None = None
    revision: str | None = None
    rows: Positive | None = None
    reply_lengths: bool | None = None
    max_images: Positive = 1
    at: Fraction | None = 0.0
    history: bool = False
    prompt_range: list[Count] = []
    reply_range: list[Count] = []


class Stage(Section, frozen=True, kw_only=True):
    """A number of requests at a rate (open loop) or a concurrency (closed loop).

    With both, `concurrency` caps the requests in flight. With neither, they go one at a time.
    """

    requests: Positive
    rate: Amount | None = None
    concurrency: Positive | None = None


class Targets(Section, frozen=True, kw_only=True):
    """What a request must meet to count towards goodput."""

    ttft_ms: Amount | None = None
    tpot_ms: Amount | None = None
    e2e_ms: Amount | None = None


class Saturation(Section, frozen=True, kw_only=True):
    """A burst shows how fast the server can work. Stages then climb from 1 a second to that."""

    spacing: Literal["linear", "geometric"] = "linear"
    burst: Positive = 2000
    burst_timeout_s: Amount = 60.0
    percentile: Annotated[float, Meta(ge=0, le=100)] = 95.0
    stages: Positive = 5
    stage_s: Amount = 180.0


class Sweep(Section, frozen=True, kw_only=True):
    """Search for the highest rate at which `attainment` of the requests meet the targets."""

    min_rate: Amount = 1.0
    max_rate: Amount = 1000.0
    steps: Positive = 8
    attainment: Fraction = 0.95
    saturation: Saturation | None = None


class Sessions(Section, frozen=True, kw_only=True):
    """Long conversations, each sent as one growing completion, and begun again when it ends."""

    count: Positive
    turns: Positive | Distribution = 10
    shared_tokens: Count = 0
    own_tokens: Count | Distribution = 0
    pause_s: Count | Distribution = 0
    context: Positive = 225_000


class Trace(Section, frozen=True, kw_only=True):
    """CSV files with a time and two lengths in each row. Every stage starts at the first row."""

    times: Path | None = None
    lengths: Path | None = None


class Limits(Section, frozen=True, kw_only=True):
    """Absolute limits, on medians for latency. They hold for the workload `fingerprint` alone."""

    fingerprint: str | None = None
    ttft_ms: Amount | None = None
    tpot_ms: Amount | None = None
    e2e_ms: Amount | None = None
    output_tokens_per_s: Amount | None = None
    accuracy: Fraction | None = None
    duration_s: Amount | None = None


class Expect(Section, frozen=True, kw_only=True):
    """What every reply of a case must have. `text` and `pattern` may be anywhere in the answer."""

    text: str | None = None
    pattern: str | None = None
    tool: str | None = None
    finish_reason: Literal["stop", "length", "tool_calls"] | None = None


class RecordedFields(Section, frozen=True, kw_only=True):
    """Where the rows of a log have their request, as keys with dots between them."""

    body: str | None = None
    path: str | None = None
    api: str | None = None


class Case(Section, frozen=True, kw_only=True):
    """Requests of one shape, and the load at which they are sent."""

    name: Name
    # Only a plan's reader applies these three: in a case made in Python, they fill in nothing.
    base: str | None = None
    size: Size | None = None
    config: Path | None = None
    servers: list[str] = []

    api: str = "chat"
    stream: bool = True
    ignore_eos: bool = True
    extra_body: dict[str, Any] = {}
    models: dict[str, Annotated[float, Meta(ge=0)]] = {}
    prompts: list[str] = []
    input_tokens: Count | Distribution = 32
    output_tokens: Positive | Distribution = 8
    images: Images | None = None
    video: Video | None = None
    audio: Audio | None = None
    prefix: Prefix | None = None
    turns: Positive = 1
    conversations: Positive | None = None
    sessions: Sessions | None = None
    trace: Trace | None = None
    dataset: Dataset | None = None
    fresh: bool = True
    recorded: Path | None = None
    recorded_fields: RecordedFields = RecordedFields()
    keep_model: bool = False
    keep_text: bool = False
    prefill_decode: bool = False
    seed: Count = 0

    requests: Positive = 4
    rate: Amount | None = None
    concurrency: Positive | None = None
    arrival: Literal["constant", "poisson", "scattered"] = "constant"
    stages: list[Stage] = []
    stage_pause: Annotated[float, Meta(ge=0)] = 0.0
    sweep: Sweep | None = None
    warmup: Count = 0
    workers: Positive = 1

    allowed_error_rate: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    expect: Expect | None = None
    targets: Targets | None = None
    limits: Limits | None = None

    @property
    def load(self) -> list[Stage]:
        """The stages, or the single one that `requests`, `rate` and `concurrency` describe."""
        return self.stages or [
            Stage(requests=self.requests, rate=self.rate, concurrency=self.concurrency)
        ]

    @property
    def title(self) -> str:
        return self.name

    @property
    def planned(self) -> int:
        return sum(stage.requests for stage in self.load)

    @property
    def media_kinds(self) -> set[Modality]:
        """The kinds of media on the wire, but for those in a user's file of prompts."""
        kinds: set[Modality] = set()
        holders: list[Case | Prefix] = [self, self.prefix] if self.prefix else [self]
        for holder in holders:
            for spec in (holder.images, holder.video, holder.audio):
                if spec and (spec.count if isinstance(spec.count, int) else spec.count.max):
                    clip = isinstance(spec, Video) and spec.format == "mp4"
                    kinds.add("audio" if isinstance(spec, Audio) else "video" if clip else "image")
        if self.dataset and self.dataset.kind == "visionarena":
            kinds.add("image")
        return kinds


class Suite(Section, frozen=True, kw_only=True):
    """Questions with known answers."""

    source: str
    name: Name | None = None
    servers: list[str] = []
    revision: str | None = None
    sample: Positive | None = None
    selection: Literal["seeded", "first"] = "seeded"
    seed: Count = 0
    prompt: Literal["direct", "step_by_step"] = "direct"
    max_tokens: Positive | None = None
    concurrency: Positive = 4
    workers: Positive = 1
    extra_body: dict[str, Any] = {}
    limits: Limits | None = None

    @property
    def title(self) -> str:
        """The name of the suite's case in the results."""
        return self.name or Path(self.source).stem
