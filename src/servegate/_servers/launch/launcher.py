"""What every launcher is given, and what it offers.

A server is launched in two steps. A function of a `LaunchRequest` installs the engine, fetches the
model, and gives a `Launcher` and the whole `ServerConfig`. `Launcher.start(config)` then gives a
process, the first time and for each restart.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Struct

from servegate._models.files import is_path
from servegate._plan.servers import Server
from servegate._records.events import Emit
from servegate._records.finding import Scope
from servegate._servers.blame import setup_of
from servegate._servers.config import Defaults, ServerConfig
from servegate._servers.earlier import FIRST_START, EarlierStarts
from servegate._servers.hooking import hooked
from servegate._servers.releases import default_release, launch_of
from servegate._servers.workspace import Workspace
from servegate._system.processes.blame import Setup
from servegate._system.processes.process import Process, Reaper, supervise

# A worker that dies of a signal then says so in the log, where its parent gives only status 1.
_CRASH_LOGGING_ENV = {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1"}


class LaunchRequest(Struct, frozen=True, kw_only=True):
    """What to start. Whatever must last as long as the server goes on `stack`."""

    scope: Scope
    # Once a model is built or converted, this names its files.
    spec: Server
    # What the plan and the model ask for, without the engine's defaults.
    config: ServerConfig
    # The model's revision, as far as it is known before the launcher fetches it.
    revision: str | None = None
    port: int
    log: Path
    stack: ExitStack
    emit: Emit
    workspace: Workspace
    earlier: EarlierStarts = FIRST_START
    # What the server is to hook, whichever way it is started, if it runs on Python.
    hooks: dict[str, Any] = {}

    @property
    def release(self) -> str | None:
        return self.scope.release or default_release(self.spec)

    @property
    def setup_log(self) -> Path:
        """For the output of installs and downloads."""
        return self.log.with_suffix(".setup.log")


class LaunchCommand(Struct, frozen=True, kw_only=True):
    """A command to supervise."""

    argv: list[str]
    environ: dict[str, str]
    # None: the workspace's.
    cwd: Path | None = None
    # The supervisor runs this at the end, even if servegate was killed.
    cleanup: list[str] = []


@dataclass(frozen=True, kw_only=True)
class Launcher(ABC):
    """Starts an installed engine. Its fields say what was installed and fetched."""

    request: LaunchRequest
    # The name under which the server will know the model.
    model_name: str | None
    revision: str | None = None
    version: str | None = None
    image_digest: str | None = None
    dependencies: dict[str, str] = field(default_factory=dict)
    python: Path | None = None
    model_folder: Path | None = None
    # Advice for a failure to start, if the model that servegate built may be its cause.
    model_advice: str | None = None
    # What servegate stands in for.
    stood_in: str | None = None

    @abstractmethod
    def command(self, config: ServerConfig) -> LaunchCommand: ...

    def start(self, config: ServerConfig) -> AbstractContextManager[Process]:
        """A process of the server, which is stopped when the block ends."""
        return self._supervised(config, self.command(config))

    def start_ended(self) -> None:
        """Called once a plain start has answered, or has failed."""
        return

    def fork(self, config: ServerConfig) -> AbstractContextManager[Process] | None:
        """As `start`, but as a copy of a template, if there can be one. Raises CannotForkError."""
        return None

    @contextmanager
    def _supervised(
        self,
        config: ServerConfig,
        command: LaunchCommand,
        new_reaper: Callable[[], Reaper] | None = None,
    ) -> Iterator[Process]:
        with ExitStack() as stack:
            stack.callback(self.after_stop)
            yield stack.enter_context(
                supervise(
                    command.argv,
                    hooked(command.environ, **self.request.hooks),
                    self.request.log,
                    cwd=command.cwd or self.request.workspace.cwd,
                    cleanup=command.cleanup,
                    setup=self.setup(config, command),
                    new_reaper=new_reaper,
                )
            )

    def load_command(self, config: ServerConfig) -> LaunchCommand | None:
        """What gives the server its model once it listens, if it starts without one."""
        return None

    def after_stop(self) -> None:  # noqa: B027
        """Called each time that a process has stopped, however it ended."""

    def setup(self, config: ServerConfig, command: LaunchCommand) -> Setup:
        """What servegate chose, and will take the blame for."""
        return setup_of(self.request.spec, config, command.argv)

    def environ(self, env: Mapping[str, str]) -> dict[str, str]:
        """All the variables of a process on this machine that is given `env`."""
        gpus = self.request.spec.gpus
        visible = {} if gpus in ([], ["all"]) else {"CUDA_VISIBLE_DEVICES": ",".join(gpus)}
        return {**self.request.workspace.environ, **with_crash_logging({**visible, **env})}


Prepared = tuple[Launcher, ServerConfig]


def with_crash_logging(env: Mapping[str, str]) -> dict[str, str]:
    return {**_CRASH_LOGGING_ENV, **env}


def served_name(spec: Server, config: ServerConfig) -> str:
    return config.value(launch_of(spec).options.get("model_name")) or spec.model or ""


def listening_args(spec: Server, config: ServerConfig, host: str, port: int) -> list[str]:
    """The config's flags, after those that say where to listen."""
    address = {launch_of(spec).host_flag: host, "--port": str(port)}
    return config.with_defaults(Defaults("engine", address)).args


def model_args(spec: Server, config: ServerConfig) -> list[str]:
    """How a program or an image is told its model."""
    launch = launch_of(spec)
    flag = launch.path_flag if is_path(config.model) else launch.hub_flag
    return [flag, config.model] if flag else [config.model]
