"""Launchers of a program on this machine: the plan's own command, or an engine's binary."""

import dataclasses
import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from servegate._plan.servers import Source
from servegate._records.errors import RunnerError
from servegate._servers.command import command_words, fill, refuse_missing_backend
from servegate._servers.config import ServerConfig
from servegate._servers.configure import with_engine_defaults
from servegate._servers.install.conda import installed_programs, version_of
from servegate._servers.launch.launcher import (
    LaunchCommand,
    Launcher,
    LaunchRequest,
    Prepared,
    listening_args,
    model_args,
    served_name,
)
from servegate._servers.launch.modelfile import imported_name, modelfile
from servegate._servers.ports import LOOPBACK
from servegate._servers.releases import launch_of, no_program
from servegate._system.processes.blame import USERS_OWN, Setup


@dataclass(frozen=True, kw_only=True)
class CommandLauncher(Launcher):
    def command(self, config: ServerConfig) -> LaunchCommand:
        spec, port, release = self.request.spec, self.request.port, self.request.release
        env = {name: fill(value, spec, port, release) for name, value in config.env.items()}
        argv = command_words(replace(spec, args=config.args), port, release)
        return LaunchCommand(argv=argv, environ=self.environ(env))

    def setup(self, config: ServerConfig, command: LaunchCommand) -> Setup:
        return USERS_OWN


@dataclass(frozen=True, kw_only=True)
class BinaryLauncher(Launcher):
    program: str

    def command(self, config: ServerConfig) -> LaunchCommand:
        spec = self.request.spec
        flags = listening_args(spec, config, LOOPBACK, self.request.port)
        argv = [self.program, *model_args(spec, config), *flags]
        return LaunchCommand(argv=argv, environ=self.environ(config.env))


@dataclass(frozen=True, kw_only=True)
class ModelfileLauncher(Launcher):
    """A home of its own keeps the user's models and keys out of it."""

    program: str
    home: Path

    def command(self, config: ServerConfig) -> LaunchCommand:
        return self._running(config, "serve")

    def load_command(self, config: ServerConfig) -> LaunchCommand:
        file = self.home / "Modelfile"
        file.write_text(modelfile(self.request.spec, config.model), "utf-8")
        return self._running(config, "create", imported_name(config.model), "--file", str(file))

    def _running(self, config: ServerConfig, *words: str) -> LaunchCommand:
        place = {
            "HOME": str(self.home),
            "OLLAMA_MODELS": str(self.home / "models"),
            "OLLAMA_HOST": f"{LOOPBACK}:{self.request.port}",
        }
        return LaunchCommand(argv=[self.program, *words], environ=self.environ(config.env | place))


def from_command(request: LaunchRequest) -> Prepared:
    refuse_missing_backend(request.spec, request.workspace.environ)
    return CommandLauncher(request=request, model_name=request.spec.model), request.config


def from_binary(request: LaunchRequest) -> Prepared:
    launch = launch_of(request.spec)
    program = str((request.spec.source or Source()).binary or launch.program)
    if program == launch.program and not request.workspace.which(program):
        raise RunnerError(no_program(launch))
    return _from_program(request, program)


def from_conda(request: LaunchRequest) -> Prepared:
    launch = launch_of(request.spec)
    package = str(launch.conda_package)
    version = version_of(package, request.release, request.emit)
    held = installed_programs(request.scope, package, version, request.setup_log, request.emit)
    program = request.stack.enter_context(held) / str(launch.program)
    launcher, config = _from_program(request, str(program))
    return dataclasses.replace(launcher, version=version), config


def _from_program(request: LaunchRequest, program: str) -> Prepared:
    spec, launch = request.spec, launch_of(request.spec)
    config = with_engine_defaults(request.config, spec, launch, {}, {"revision": spec.revision})
    program = fill(program, spec, request.port, request.release)
    if not launch.modelfile:
        name = served_name(spec, config)
        return BinaryLauncher(request=request, model_name=name, program=program), config
    home = Path(request.stack.enter_context(tempfile.TemporaryDirectory(prefix="servegate-")))
    name = imported_name(config.model)
    return ModelfileLauncher(request=request, model_name=name, program=program, home=home), config
