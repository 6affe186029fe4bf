"""The part of a plan that says what to test. descriptions.toml says what each key means."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, field, structs

from servegate._plan.cases import Amount, Case, Limits, Name, Positive, Section, Suite
from servegate._plan.margins import ServerMargins
from servegate._records.request import POOLING, Modality
from servegate._records.run import DeployedFlag

Port = Annotated[int, Meta(ge=1, le=65535)]


class Source(Section, frozen=True, kw_only=True):
    """Where the engine comes from. `{release}` in `image` or `wheel` stands for the release."""

    package: str | None = None
    wheel: str | None = None
    python: Path | None = None
    image: str | None = None
    binary: Path | None = None
    tree: Path | None = None
    packages: list[str] = []
    build_options: list[str] = []
    torch: Literal["index", "cpu"] = "index"
    as_of: str = "release"
    same_as: Path | None = None

    def __post_init__(self) -> None:
        kinds = ("package", "wheel", "python", "image", "binary")
        given = [kind for kind in kinds if getattr(self, kind) is not None]
        if len(given) > 1:
            raise ValueError(f"give one of {' and '.join(given)}")
        if given and given[0] not in kinds[:2] and (self.packages or self.torch != "index"):
            raise ValueError(f"packages and torch would be ignored: {given[0]} installs nothing")
        if self.tree and (self.image or self.binary):
            raise ValueError(
                f"tree would be ignored: the code of the {given[0]} cannot be replaced"
            )
        chooses_versions = self.as_of != "release" or self.same_as
        if given and given[0] not in kinds[:2] and chooses_versions:
            raise ValueError(f"as_of and same_as would be ignored: {given[0]} installs nothing")
        if self.same_as and self.as_of != "release":
            raise ValueError("give one of as_of and same_as")
        if self.as_of not in ("release", "today"):
            try:
                date.fromisoformat(self.as_of)
            except ValueError:
                raise ValueError("as_of takes release, today or a date like 2026-03-20") from None
        if self.build_options and not self.packages:
            raise ValueError("build_options would be ignored: there are no packages to build")


class Release(Section, frozen=True, kw_only=True):
    """A release, with the cases that it is known to fail and the reason for each."""

    release: str
    known_failures: dict[str, str] = {}


class LogRules(Section, frozen=True, kw_only=True):
    """Regular expressions that the server's log must, or must not, match."""

    must: list[str] = []
    must_not: list[str] = []


class Variant(Section, frozen=True, kw_only=True):
    """The same server with further flags and environment."""

    settings: list[str] = []
    args: list[str] = []
    env: dict[str, str] = {}
    log: LogRules = LogRules()


class Role(Section, frozen=True, kw_only=True):
    """One half of a prefill/decode pair: a running server, or settings for one that we start."""

    url: str | None = None
    gpus: list[str] = []
    port: Port | None = None
    side_channel_port: Port | None = None
    args: list[str] = []
    env: dict[str, str] = {}


class Pair(Section, frozen=True, kw_only=True):
    """A vLLM prefill/decode pair. With `router`, requests go through it."""

    prefill: Role = Role()
    decode: Role = Role()
    router: str | None = None
    min_remote_blocks: Positive = 1


class Perception(Section, frozen=True, kw_only=True):
    """How much the model must prove. The level is `read`, or `differ` for a miniature."""

    level: Literal["read", "differ", "tokens"] | None = None
    images: Annotated[int, Meta(ge=1, le=8)] = 2


class Parrot(Section, frozen=True, kw_only=True):
    """A parrot with settings. A family is given by its name, or by its file."""

    calls: str | None = None
    families: list[str] = []

    def __post_init__(self) -> None:
        if self.calls and self.families:
            raise ValueError("give one of calls and families")


class Miniature(Section, frozen=True, kw_only=True):
    """A miniature with settings. `config` has values for keys of the model's config.json."""

    config: dict[str, Any] = {}


class Deployed(Section, frozen=True, kw_only=True):
    """How a deployment starts the engine. Once its `file` has been read, the others hold that."""

    file: Path | None = None
    service: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}


class Backend(Section, frozen=True, kw_only=True):
    """The engine that servegate starts behind a gateway. It serves the gateway's model."""

    engine: str
    release: str | None = None
    args: list[str] = []


class Server(Section, frozen=True, kw_only=True):
    """A server that we start (from `engine` or `command`), or a running one (`url`)."""

    engine: str | None = None
    model: str | None = None
    revision: str | None = None
    modalities: list[Modality] = field(default_factory=lambda: ["text"])
    miniature: bool | Miniature = False
    parrot: bool | Parrot = False
    reasoning: bool = False
    tokenizer: str | None = None

    releases: list[Release] = []
    source: Source | None = None
    build: str | None = None
    command: str | None = None
    backend: Backend | None = None
    deployment: Deployed | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    secrets: list[str] = []
    gpus: list[str] = []
    chat_template: Path | None = None
    context_length: Positive | None = None
    thread_binding: str | None = None
    start_timeout: Amount = 600.0
    container_name: Name | None = None
    pair: Pair | None = None
    settings: list[str] = []
    variants: dict[Name, Variant] = {}
    log: LogRules = LogRules()

    url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    replicas: Positive = 1
    backends: list[str] = []

    perception: Perception = Perception()
    metrics: list[str] = []
    reference: str | None = None
    checks: list[str] = []
    require: list[str] = []
    allow_harm: bool = False
    waive: dict[str, str] = {}
    margins: ServerMargins = ServerMargins()
    limits: dict[str, Limits] = {}

    def limits_of(self, work: Case | Suite) -> Limits | None:
        """The limits of a case or suite here. Each of the server's own wins over the work's."""
        if (own := self.limits.get(work.title)) is None:
            return work.limits
        given = {key: value for key, value in structs.asdict(own).items() if value is not None}
        return structs.replace(work.limits or own, **given)

    @property
    def managed(self) -> bool:
        """Whether servegate starts and stops this server."""
        urls = (self.pair.prefill.url, self.pair.decode.url, self.pair.router) if self.pair else ()
        return not (self.url or any(urls))

    @property
    def engines_behind(self) -> list[str]:
        """The URLs of a gateway's engines, as its plan writes them."""
        return ["$SERVEGATE_URL"] if self.backend else self.backends

    @property
    def needs_no_cases(self) -> bool:
        """Whether checks alone can judge this server."""
        return bool(self.parrot) or not set(POOLING).isdisjoint(self.modalities)

    @property
    def builds_parrot(self) -> bool:
        """Whether servegate makes this server's parrot, and chooses how it is served."""
        return bool(self.parrot) and self.managed and self.command is None


class ResolvedServer(Server, frozen=True, kw_only=True):
    """A server as one process runs it, with what its variant and its pair decide."""

    # The names of its engine's settings that are switched on.
    switched_on: tuple[str, ...] = ()
    # Whether it is one of the servers that `settings` stands for.
    is_of_settings: bool = False
    # What has become of each flag and variable of its `deployment`.
    deployed: tuple[DeployedFlag, ...] = ()
    # Of one of a parrot's `families`: whether it is one, and whether it has its reasoning parser.
    is_of_families: bool = False
    reads_reasoning: bool = True
    # Of a server that a change has chosen: its further switches, whether it has a tool parser, and
    # whether its tokenizer begins each text with a special token, as Llama's does.
    more_flags: tuple[str, ...] = ()
    reads_calls: bool = True
    adds_bos: bool = False
    # Whether it has flags that the change suggests, with which even the base may not work.
    is_attempt: bool = False
    # Whether it is `n/a` if the engine lacks its parsers.
    is_optional: bool = False
    # The server that tries the engine's other parsers has the families that the run covers.
    beside_families: tuple[str, ...] = ()
    # Of one half of a pair that servegate starts.
    role: Literal["prefill", "decode"] | None = None
    side_channel_port: int | None = None

    @property
    def is_of_many(self) -> bool:
        """Whether it is one of the servers of `families` or of `settings`."""
        return self.is_of_families or self.is_of_settings


def resolved(spec: Server) -> ResolvedServer:
    return spec if isinstance(spec, ResolvedServer) else ResolvedServer(**structs.asdict(spec))
