"""The launcher of an engine's image."""

import os
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from servegate._engines.launch import Image
from servegate._models.files import hub_cache, hub_config, hub_token, read_config
from servegate._plan.servers import Server
from servegate._records.errors import RunnerError
from servegate._servers import containers
from servegate._servers.blame import setup_of
from servegate._servers.config import ServerConfig
from servegate._servers.configure import (
    model_path,
    plan_config,
    transfers_kv,
    with_engine_defaults,
)
from servegate._servers.launch.launcher import (
    LaunchCommand,
    Launcher,
    LaunchRequest,
    Prepared,
    listening_args,
    model_args,
    served_name,
    with_crash_logging,
)
from servegate._servers.ports import LOOPBACK
from servegate._servers.releases import launch_of
from servegate._system.processes.blame import Setup
from servegate._system.secrets import remember

# What a container needs from the host, to reach the model hub as the host does.
_FORWARDED = re.compile(
    r"HF_(TOKEN|ENDPOINT|HUB_(OFFLINE|DISABLE_\w+|\w+_TIMEOUT))|(?i:(https?|no)_proxy)"
)
_EVERY_ADDRESS = "0.0.0.0"


@dataclass(frozen=True, kw_only=True)
class ContainerLauncher(Launcher):
    runtime: str
    image: str
    container_name: str
    # The token that `hf auth login` keeps in a file, which the container does not have.
    hub_token: dict[str, str]

    def command(self, config: ServerConfig) -> LaunchCommand:
        spec, port = self.request.spec, self.request.port
        inherited, env = self.request.workspace.environ, with_crash_logging(config.env)
        inherited = {**self.hub_token, **inherited}
        profile = launch_of(spec).image or Image(cpu="", gpu="")
        # Files keep their paths inside, so that flags which name them need no change.
        mounts = {path: f"{path}:ro" for path in config.files if os.path.exists(path)}  # noqa: PTH110
        # The halves of a pair reach each other on ports that they choose themselves.
        shares_network = transfers_kv(spec)
        run = containers.run_command(
            self.runtime,
            self.container_name,
            spec,
            port=None if shares_network else port,
            mounts={hub_cache(): profile.hub_cache, **mounts},
            variables=sorted({*env, *spec.secrets, *filter(_FORWARDED.fullmatch, inherited)}),
        )
        inside = image_args(spec, config, LOOPBACK if shares_network else _EVERY_ADDRESS, port)
        return LaunchCommand(
            argv=[*run, *profile.run_flags, self.image, *inside],
            environ={**inherited, **env},
            cleanup=[self.runtime, "rm", "--force", self.container_name],
        )

    def after_stop(self) -> None:
        containers.give_back(self.runtime, self.image, hub_cache())

    def setup(self, config: ServerConfig, command: LaunchCommand) -> Setup:
        return setup_of(self.request.spec, config, command.argv, in_container=True)


def from_container(request: LaunchRequest) -> Prepared:
    spec, runtime = request.spec, containers.find_runtime()
    if runtime is None:
        raise RunnerError(containers.NO_RUNTIME)
    image = containers.image_name(spec, launch_of(spec).image, request.release)
    name = spec.container_name or f"servegate-{request.scope.server}-{uuid.uuid4().hex[:8]}"
    name = re.sub(r"[^A-Za-z0-9_.-]", "-", name)
    containers.refuse_taken_name(runtime, name)
    digest = containers.pull(request.scope, runtime, image, request.setup_log, request.emit)
    try:
        # Otherwise the container engine makes it, as root.
        hub_cache().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RunnerError(f"cannot write {hub_cache()}: {error.strerror}") from None
    config = container_config(spec, request.config, hub_config(spec.model or "", spec.revision))
    token = hub_token()
    remember(token)
    launcher = ContainerLauncher(
        request=request,
        model_name=served_name(spec, config),
        image_digest=digest,
        runtime=runtime,
        image=image,
        container_name=name,
        hub_token={"HF_TOKEN": token} if token else {},
    )
    return launcher, config


def container_config(
    spec: Server, config: ServerConfig, of_hub: Mapping[str, Any] | None = None
) -> ServerConfig:
    """`config`, with the defaults of an engine in a container. `of_hub` is the model's config."""
    model_config, launch = of_hub or read_config(Path(model_path(spec))), launch_of(spec)
    config = with_engine_defaults(config, spec, launch, model_config, {"revision": spec.revision})
    # The profile names this machine's loopback interface, but a container is always Linux.
    if config.value(name := "GLOO_SOCKET_IFNAME") == "lo0":
        linux = replace(config.variables[name], value="lo")
        return replace(config, variables={**config.variables, name: linux})
    return config


def image_args(spec: Server, config: ServerConfig, host: str, port: int) -> list[str]:
    """The words that follow an engine's image."""
    image = launch_of(spec).image
    command = image.command if image else ()
    return [*command, *model_args(spec, config), *listening_args(spec, config, host, port)]


def pod_command(spec: Server, port: int) -> tuple[list[str], dict[str, str]]:
    """The arguments and variables of an engine's image on another machine."""
    config = container_config(replace(spec, api_key_env=None), plan_config(spec))
    # The count of threads is this machine's, and says nothing of that one.
    threads = launch_of(spec).options.get("threads")
    if threads and config.of("user").value(threads) is None:
        config = config.without(threads)
    return image_args(spec, config, _EVERY_ADDRESS, port), config.env
