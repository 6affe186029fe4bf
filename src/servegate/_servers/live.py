"""A server that answers: where it is, what it is, and whether it is still alive."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from servegate._apis.prometheus import MetricsError, parse_metrics
from servegate._engines.defects import release_of
from servegate._engines.openai import OPENAI
from servegate._engines.profile import Gauge, Reading
from servegate._engines.table import engine_named
from servegate._plan.servers import Server
from servegate._records.errors import RunnerError, ServerError
from servegate._records.exchange import Exchange
from servegate._records.run import Fingerprint, ServerResult
from servegate._servers.config import ServerConfig
from servegate._servers.detect import read_value
from servegate._servers.secrets import api_key
from servegate._system.processes.faults import root_error
from servegate._system.processes.process import Process
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target

if TYPE_CHECKING:
    from servegate._servers.lines import Lines


@dataclass(kw_only=True)
class LiveServer:
    """`process` is None for a server that someone else started."""

    target: Target
    spec: Server
    result: ServerResult
    # What we started it with.
    config: ServerConfig = field(default_factory=ServerConfig)
    process: Process | None = None
    # The first request, if the server failed it, and the bytes that were sent.
    unready: Exchange | None = None
    unready_body: bytes = b""
    prefill: "LiveServer | None" = None
    # The engine that we started behind a gateway. Its death is the gateway's too.
    backend: "LiveServer | None" = None
    # For a server that we started in a Python environment: that Python, and the model's files.
    python: Path | None = None
    model_folder: Path | None = None
    lines: "Lines | None" = None
    notes: list[str] = field(default_factory=list)
    # Stops `process`, and starts another in its place, at the same address. True forbids a fork.
    relaunch: Callable[[bool], None] | None = None
    # Whether a start that fails is an answer, and no reason to try a plain one.
    is_trial: bool = False
    _earlier_output: str = ""

    @property
    def managed(self) -> bool:
        return self.process is not None

    @property
    def release(self) -> str | None:
        """The number of the engine's release, as the server tells it or else as the plan does."""
        return release_of(self.result.version) or release_of(self.result.release)

    def death(self, wait: float = 0.0) -> ServerError | RunnerError | None:
        """Why the server can serve no more, waiting up to `wait` seconds for it to exit."""
        if self.backend and (death := self.backend.death(wait)):
            return type(death)(f"behind the gateway, {death}", death.log)
        return self.process.death(0.0 if self.backend else wait) if self.process else None

    def root_error(self) -> str:
        """The error with which a dead server's log explains its end, if it does."""
        if self.backend and self.backend.death():
            return self.backend.root_error()
        return root_error(self.process.lines()) if self.process else ""

    @property
    def can_restart(self) -> bool:
        return self.relaunch is not None

    def restart(self, *, plain: bool = False) -> None:
        """Whoever holds this server keeps it. Raises ServerError or RunnerError."""
        assert self.relaunch
        self._earlier_output, self.result = self.log_text(), self.describe()
        if self.backend:
            self.backend.restart()
        self.relaunch(plain)

    def watch(self) -> str | None:
        """The `Watch` that ends requests once this server has died."""
        return str(death) if (death := self.death()) else None

    def fingerprint(self, workload: dict[str, Any]) -> Fingerprint:
        """The workload's fields with the model's. A local model goes by name, as folders differ."""
        model = self.result.model or ""
        name = PurePath(model).name if model.startswith(("/", ".")) else model
        return Fingerprint.of(workload | {"model": name, "model_revision": self.result.revision})

    def stall(self) -> RunnerError | None:
        """A known runner fault that explains why the server has stopped answering, if it has."""
        return self.process.stall() if self.process else None

    def our_limit(self, error: str) -> str | None:
        """Advice, if a request was refused with `error` because of a size that servegate chose."""
        return self.process.setup.limit_advice(error) if self.process else None

    def log_text(self) -> str:
        return self._earlier_output + self.process.whole_output() if self.process else ""

    def log_tail(self, lines: int = 40) -> str:
        return self.process.tail(lines) if self.process else ""

    def kv_cache_tokens(self) -> int | None:
        """The capacity of the KV cache. Once it is known, the server is not asked again."""
        source = self.target.engine.kv_capacity
        if self.result.kv_cache_tokens is None and source and not self.death():
            each = [_capacity(target, source) for target in self.target.engines()]
            tokens = sum(filter(None, each)) if all(each) else None
            self.result = replace(self.result, kv_cache_tokens=tokens)
        return self.result.kv_cache_tokens

    def describe(self) -> ServerResult:
        """What is under test, with its peak memory so far. It sends no request."""
        # A container launcher's process is only a client, and a fork shares most of its memory.
        if self.process is None or self.result.launcher == "container" or self.result.forked:
            return self.result
        peaks = self.result.peak_memory_mib, self.process.peak_memory_mib()
        return replace(self.result, peak_memory_mib=max(filter(None, peaks), default=None))


def target_for(spec: Server, url: str, timeout: float) -> Target:
    """What the plan says about reaching a server. Detection fills in the rest."""
    return Target(
        url=url,
        model=spec.model or "default",
        engine=engine_named(spec.engine) if spec.engine else OPENAI,
        timeout=timeout,
        api_key=api_key(spec),
        headers=spec.headers,
        ca_file=spec.ca_file,
        client_cert=spec.client_cert,
        client_key=spec.client_key,
    )


def _capacity(target: Target, source: Gauge | Reading) -> int | None:
    client = Client(target)
    with contextlib.suppress(MetricsError, ValueError, KeyError):
        if isinstance(source, Reading):
            tokens = float(read_value(client, source) or 0)
        else:
            samples = parse_metrics(client.get("/metrics", timeout=5).text).matching(source.name)
            tokens = sum(
                float(s.labels[source.label] if source.label else s.value) for s in samples
            )
        return int(tokens) if 0 < tokens < math.inf else None
    return None
