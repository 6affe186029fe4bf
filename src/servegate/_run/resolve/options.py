"""What a caller may change about a run without editing the plan."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from servegate._plan.cases import Size
from servegate._records.request import Modality

DEFAULT_OUT = Path("servegate-results")


class Options(Struct, frozen=True, kw_only=True):
    # Which plan runs where there is no file. None: the parrots, unless something needs training.
    builtin: Literal["parrots", "trained"] | None = None
    url: str | None = None
    command: str | None = None
    engine: str | None = None
    prefill_url: str | None = None
    decode_url: str | None = None
    model: str | None = None
    parrot: bool = False
    families: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    package: str | None = None
    tree: Path | None = None
    torch_cpu: bool = False
    no_fork: bool = False
    api_key_env: str | None = None
    headers: dict[str, str] = {}
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    backends: tuple[str, ...] = ()
    tokenizer: str | None = None
    start_timeout: float | None = None
    perception: str | None = None

    servers: tuple[str, ...] = ()
    releases: tuple[str, ...] = ()
    modalities: tuple[Modality, ...] = ()
    cases: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    # Files of recorded traffic, which are sent beside a plan's cases.
    recorded: tuple[Path, ...] = ()
    checks: tuple[str, ...] = ()
    size: Size | None = None
    max_tokens: int | None = None
    timeout: float | None = None
    no_probes: bool = False
    # (I, N), with I counted from 1: this job's share of the matrix.
    shard: tuple[int, int] | None = None
    # (i, n), with i counted from 0: this pod's share of every case's requests.
    part: tuple[int, int] = (0, 1)
    start_at: float | None = None
    salt: int | None = None
    # How long generated requests are searched for, and whether the lines that run are recorded.
    seconds: float | None = None
    coverage: bool = False
    # How many checks of one server, and how many servers, may be judged at once.
    # None: one, but for families and settings.
    jobs: int | None = None

    # Whether its servers are the sides of a diff.
    in_diff: bool = False

    baseline: Path | None = None
    out: Path = DEFAULT_OUT
    resume: bool = False

    @property
    def names_a_server(self) -> bool:
        return any(
            value is not None
            for value in (self.url, self.command, self.engine, self.prefill_url, self.decode_url)
        )

    @property
    def narrows_cases(self) -> bool:
        return bool(self.cases or self.suites or self.modalities)

    @property
    def narrows(self) -> bool:
        """Whether only a part of the plan runs, even once its shards are merged."""
        return self.narrows_cases or bool(self.servers or self.releases)
