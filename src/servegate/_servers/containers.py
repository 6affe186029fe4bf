"""Running an engine's image with the user's docker or podman."""

import os
import shutil
import socket
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from servegate._engines.launch import Image
from servegate._plan.servers import Server
from servegate._records.errors import RunnerError
from servegate._records.events import Emit, Step
from servegate._records.finding import Scope
from servegate._servers.ports import LOOPBACK
from servegate._system.commands import ask
from servegate._system.processes.blame import machine_advice
from servegate._system.processes.process import run_tool
from servegate._system.text import printable, shorten

NO_RUNTIME = (
    "this server needs a container, and neither docker nor podman answers on this machine. A "
    "daemon on another host, as in Docker-in-Docker, has neither our ports nor our files. Start "
    "one here, name it in SERVEGATE_CONTAINER, or give the server another `source`"
)
_ask = partial(ask, timeout=20)
_IN_CONTAINER = (Path("/.dockerenv"), Path("/run/.containerenv"))


class NoImageError(RunnerError):
    """An image could not be pulled. `reason` is the message without its advice."""

    def __init__(self, reason: str, advice: str, log: str) -> None:
        super().__init__(f"{reason}. {advice}", log)
        self.reason = reason


def find_runtime() -> str | None:
    """The first container engine that answers. SERVEGATE_CONTAINER names one, or is `none`."""
    chosen = os.environ.get("SERVEGATE_CONTAINER")
    names = [chosen] if chosen else ["docker", "podman"]
    found = (path for name in names if name != "none" and (path := shutil.which(name)))
    return next((path for path in found if _is_here(path) and _ask(path, "info") is not None), None)


def _is_here(runtime: str) -> bool:
    """Whether the ports that it publishes are on our loopback."""
    if "podman" in Path(runtime).name:
        address = os.environ.get("CONTAINER_HOST")
    else:
        context = ("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
        address = os.environ.get("DOCKER_HOST") or _ask(runtime, *context)
    if host := urlsplit(address or "").hostname:
        return host in ("localhost", "::1") or host.startswith("127.")
    # Inside a container, a socket that is mounted leads to the daemon of the host.
    inside = any(map(Path.exists, _IN_CONTAINER))
    name = inside and _ask(runtime, "info", "--format", "{{.Name}}")
    return not name or name == socket.gethostname()


def image_name(spec: Server, image: Image | None, release: str | None) -> str:
    if spec.source and spec.source.image:
        named = spec.source.image
        if release == "latest":
            named = named.replace(":v{release}", ":{release}")
        if not release or "{release}" in named or has_tag(named):
            return named.replace("{release}", release or "latest")
        template = named + ":{tag}"
    else:
        assert image
        template = image.gpu if spec.gpus else image.cpu
    image = image or Image(cpu="", gpu="")
    if release in (None, "latest"):
        return template.format(tag=image.latest_tag)
    # llama.cpp's builds are written both as `b9222` and as `9222`.
    number = release.removeprefix("b") if image.tag.endswith("b{release}") and release else release
    return template.format(tag=image.tag.format(release=number))


def has_tag(image: str) -> bool:
    return ":" in image.rpartition("/")[2]


def pull(scope: Scope, runtime: str, image: str, log: Path, emit: Emit) -> str | None:
    """Fetch an image, and give its digest. One that is here already is kept, unless it moves."""
    inspect = ("image", "inspect", "--format")
    here = _ask(runtime, *inspect, "{{.Id}}", image)
    if here is None or scope.release == "latest":
        emit(Step(scope, f"pulling {image}", "setup"))
        ok, lines = run_tool([runtime, "pull", image], os.environ, log, emit)
        if not ok:
            advice = machine_advice(lines[-1]) or (
                "Check the release, and that this machine can reach the registry and is logged in "
                "to it."
            )
            reason = f"cannot pull {image}: {shorten(lines[-1], 400)}"
            raise NoImageError(reason, advice, printable("\n".join(lines[-40:])))
    # An image that was built here has no digest, only an id.
    return _ask(runtime, *inspect, "{{index .RepoDigests 0}}", image) or here


def refuse_taken_name(runtime: str, name: str) -> None:
    """We remove our container by name at the end, which must never hit someone else's."""
    if name in (_ask(runtime, "ps", "--all", "--format", "{{.Names}}") or "").split():
        raise RunnerError(
            f"a container named {name} exists already. Remove it, or change `container_name`."
        )


def give_back(runtime: str, image: str, folder: Path) -> None:
    """Make what a container wrote as root belong to the folder's owner."""
    if any(path.lstat().st_uid != folder.stat().st_uid for path in folder.rglob("*")):
        run = ("run", "--rm", "--user", "0", "--entrypoint", "chown", "-v", f"{folder}:/shared")
        _ask(runtime, *run, image, "-R", "--from=0", "--reference=/shared", "/shared")


def run_command(
    runtime: str,
    name: str,
    spec: Server,
    *,
    port: int | None,
    mounts: Mapping[Path, str],
    variables: Sequence[str],
) -> list[str]:
    """`docker run` up to the image. Without `port`, the container shares the host's network."""
    podman = "podman" in Path(runtime).name
    argv = [runtime, "run", "--rm", "--name", name, "--shm-size=4g"]
    argv += ["-p", f"{LOOPBACK}:{port}:{port}"] if port else ["--network", "host"]
    if podman:
        argv += ["--security-opt", "label=disable"]
        argv += [word for gpu in spec.gpus for word in ("--device", f"nvidia.com/gpu={gpu}")]
    elif spec.gpus:
        argv += ["--gpus", "all" if spec.gpus == ["all"] else f'"device={",".join(spec.gpus)}"']
    for source, destination in mounts.items():
        argv += ["-v", f"{source}:{destination}"]
    # By name alone: the values travel in the environment, where no process list shows them.
    return argv + [word for variable in variables for word in ("-e", variable)]
