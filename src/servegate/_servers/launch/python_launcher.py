"""Starts an engine that is installed in a Python environment, plainly or as a fork."""

import dataclasses
import os
import sys
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from servegate._engines.launch import Forking, Launch, WithoutKernels
from servegate._plan.servers import Server
from servegate._servers.config import ServerConfig
from servegate._servers.forks import HEARTBEAT, ForkedReaper, Templates
from servegate._servers.hooking import bytecode_folder, hooked
from servegate._servers.install.environments import package_name
from servegate._servers.launch.launcher import (
    LaunchCommand,
    Launcher,
    LaunchRequest,
    listening_args,
)
from servegate._servers.launch.miniature import with_size_advice
from servegate._servers.ports import LOOPBACK
from servegate._servers.releases import launch_of
from servegate._servers.tree import built_programs, tree_hook
from servegate._system.processes.blame import Setup
from servegate._system.processes.process import Process

_OUR_STAND_INS = (
    "That is a limit of servegate's stand-ins for the engine's kernels, and no fault of the "
    "engine. Use another model or flags, or name a build that has kernels in `source`."
)


@dataclass
class Hooks:
    """What a server's Python is to hook, and the variables that go with that."""

    job: dict[str, Any] = dataclasses.field(default_factory=dict)
    env: dict[str, str] = dataclasses.field(default_factory=dict)
    # A file that the stand-ins touch while they work.
    heartbeat: Path | None = None


def hooks_for(
    request: LaunchRequest, python: Path, config: ServerConfig, stand_ins: WithoutKernels | None
) -> Hooks:
    spec, hooks = request.spec, Hooks()
    if stand_ins:
        folder = request.stack.enter_context(tempfile.TemporaryDirectory(prefix="servegate-"))
        hooks.heartbeat = Path(folder, "heartbeat")
        hooks.heartbeat.touch()
        os.utime(hooks.heartbeat, (0, 0))
        hooks.job["stand_ins"], hooks.env[HEARTBEAT] = stand_ins.stand_ins, str(hooks.heartbeat)
    if tree := spec.source and spec.source.tree:
        hooks.job["tree"] = tree_hook(spec, request.workspace.cwd / tree)
        hooks.job["bytecode"] = request.stack.enter_context(bytecode_folder())
        hooks.env |= built_programs(spec, config.env, python)
    return hooks


@dataclass(frozen=True, kw_only=True)
class PythonLauncher(Launcher):
    python: Path = dataclasses.field()
    # What comes between `python` and the model.
    python_args: tuple[str, ...]
    # Whether the environment is servegate's, which the inherited PYTHONPATH must not alter.
    isolated: bool
    cwd: Path | None
    stand_ins: WithoutKernels | None
    hooks: Hooks

    def command(self, config: ServerConfig) -> LaunchCommand:
        path = f"{self.python.parent}:{self.request.workspace.environ.get('PATH', os.defpath)}"
        # Run in an engine's checkout, `python -m` would import that instead of the release.
        own = {"PYTHONSAFEPATH": "1", "PATH": path}
        if self.request.earlier.side:
            # A reply may follow the order of a set, which must be the same on both sides.
            own["PYTHONHASHSEED"] = "0"
        environ = self.environ(own | self.hooks.env | config.env)
        for variable in {"PYTHONPATH", "PYTHONHOME"} - set(config.env) if self.isolated else ():
            environ.pop(variable, None)
        flags = listening_args(self.request.spec, config, LOOPBACK, self.request.port)
        argv = [str(self.python), *self.python_args, config.model, *flags]
        return LaunchCommand(argv=argv, environ=hooked(environ, **self.hooks.job), cwd=self.cwd)

    def start(self, config: ServerConfig) -> AbstractContextManager[Process]:
        command, templates = self.command(config), self.request.earlier.templates
        if templates and self._forking(config):
            imports = templates.first_start(self._engine, self.python)
            command = replace(command, environ=hooked(command.environ, imports=imports))
        return self._supervised(config, command)

    def fork(self, config: ServerConfig) -> AbstractContextManager[Process] | None:
        templates, forking = self.request.earlier.templates, self._forking(config)
        if templates and forking and self.request.earlier.forks_first:
            templates.recall(self._engine, self.python)
        if templates and forking and templates.has_started(self._engine):
            return self._forked(config, templates, forking)
        return None

    def start_ended(self) -> None:
        if (templates := self.request.earlier.templates) and templates.has_started(self._engine):
            templates.start_ended(self._engine)

    def setup(self, config: ServerConfig, command: LaunchCommand) -> Setup:
        setup = with_size_advice(super().setup(config, command), self.model_advice)
        if self.stand_ins is None:
            return setup
        limits = {self.stand_ins.errors: _OUR_STAND_INS, **setup.limits}
        return replace(setup, limits=limits, heartbeat=self.hooks.heartbeat)

    @property
    def _engine(self) -> Hashable:
        return self.python, str(self.hooks.job.get("tree")), self.request.earlier.side

    def _forking(self, config: ServerConfig) -> Forking | None:
        """A copy cannot bind its threads, load a library first, or share a GPU's context."""
        spec, launch = self.request.spec, launch_of(self.request.spec)
        binding = launch.options.get("thread_binding", "")
        is_bound = spec.thread_binding or config.of("user").value(binding)
        preloads = {**self.request.workspace.environ, **config.env}.get("LD_PRELOAD")
        fits = sys.platform == "linux" and not (spec.gpus or is_bound or preloads)
        return launch.package.forking if launch.package and fits else None

    @contextmanager
    def _forked(
        self, config: ServerConfig, templates: Templates, forking: Forking
    ) -> Iterator[Process]:
        command, request = self.command(config), self.request
        own = _distributions(request.spec, launch_of(request.spec))
        # It imports the files whose lines are recorded, and each fork says where to record them.
        hooks = {**request.hooks}
        if "lines" in hooks:
            hooks["lines"] = {k: v for k, v in hooks["lines"].items() if k != "folder"}
        environ = hooked(command.environ, **hooks)
        held = templates.template(
            self._engine, forking, command.argv, environ, own=own, emit=request.emit
        )
        with (
            held as address,
            self._supervised(config, command, lambda: ForkedReaper(address)) as process,
        ):
            yield process


def _distributions(spec: Server, launch: Launch) -> list[str]:
    """The names under which the engine itself may be installed."""
    assert launch.package
    rebuild = launch.package.rebuild
    return [package_name(spec, launch), launch.package.name, *([rebuild.name] if rebuild else [])]
