"""Which launcher starts a server, and which releases it can have."""

from typing import Literal

from packaging.utils import canonicalize_name

from servegate._engines.launch import Launch
from servegate._engines.profile import Engine
from servegate._engines.table import DEFAULT_ENGINE, engine_named
from servegate._models.model import model_of
from servegate._plan.releases import normalise
from servegate._plan.servers import Release, Server, Source
from servegate._records.errors import UsageError
from servegate._servers.containers import find_runtime, has_tag
from servegate._servers.install.conda import find_conda, releases_of
from servegate._servers.workspace import Workspace
from servegate._system.machine import lacking_features

LauncherName = Literal["url", "command", "container", "binary", "python", "uv", "conda"]


def engine_of(spec: Server) -> Engine:
    """The engine of a server that servegate starts by itself."""
    return engine_named(spec.engine or DEFAULT_ENGINE)


def launch_of(spec: Server) -> Launch:
    engine = engine_of(spec)
    if engine.launch is None:
        raise UsageError(
            f"servegate cannot start the engine {engine.name}: give a url or a command"
        )
    return engine.launch


def named_launcher(spec: Server) -> LauncherName | None:
    """The launcher that the plan decides. None leaves it to what the machine has."""
    source = spec.source or Source()
    if not spec.managed:
        return "url"
    if spec.command is not None:
        return "command"
    if source.binary:
        return "binary"
    if source.python:
        return "python"
    if source.image:
        return "container"
    if source.package and source.package == launch_of(spec).conda_package:
        return "conda"
    if source != Source() or model_of(spec).built_as == "miniature":
        return "uv"
    return "container" if spec.container_name else None


def choose_launcher(
    spec: Server, release: str | None, workspace: Workspace | None = None
) -> LauncherName:
    if named := named_launcher(spec):
        return named
    launch = launch_of(spec)
    # A program on PATH is whichever release it is.
    on_path = (
        release is None and launch.program and (workspace or Workspace()).which(launch.program)
    )
    if launch.image is None:
        from_conda = launch.conda_package and not (on_path or spec.gpus)
        return "uv" if launch.package else "conda" if from_conda else "binary"
    fits = spec.gpus or not lacking_features(launch.x86_features)
    if launch.image.preferred and fits and find_runtime():
        return "container"
    if launch.package:
        return "uv"
    if on_path:
        return "binary"
    if find_runtime():
        return "container"
    return without_image(spec) or ("binary" if launch.program and release is None else "container")


def without_image(spec: Server) -> LauncherName | None:
    """The launcher for a release whose image is out of reach, unless the plan asks for that."""
    launch = launch_of(spec)
    if named_launcher(spec):
        return None
    if launch.package:
        return "uv"
    return "conda" if launch.conda_package and not spec.gpus and find_conda() else None


def takes_release(spec: Server) -> bool:
    """Whether the release decides what is started. Where it does not, it is only a label."""
    source = spec.source or Source()
    templates = (spec.command, source.wheel, source.image, source.python, source.binary)
    if not spec.managed:
        return False
    if not any(templates) or (source.image and not has_tag(source.image)):
        return True
    used = [*templates, *spec.args, *spec.env.values()] if spec.command else templates
    return any("{release}" in str(template) for template in used)


def backend_of(gateway: Server) -> Server:
    """The server that its `backend` stands for. With a parrot, `model` is only a name."""
    assert gateway.backend
    release = gateway.backend.release
    return Server(
        engine=gateway.backend.engine,
        releases=[Release(release=normalise(release))] if release else [],
        args=gateway.backend.args,
        model=None if gateway.parrot else gateway.model,
        parrot=gateway.parrot,
        modalities=gateway.modalities,
        chat_template=gateway.chat_template,
    )


def default_release(spec: Server) -> str | None:
    if spec.command is not None or not takes_release(spec):
        return None
    return current_release(spec, launch_of(spec))


def current_release(spec: Server, launch: Launch) -> str | None:
    """The engine's default release, or the last one of a rebuild that has ended."""
    rebuild = launch.package and launch.package.rebuild
    named = canonicalize_name((spec.source or Source()).package or "")
    return rebuild.last_release if rebuild and named == rebuild.name else launch.default_release


def available_releases(spec: Server) -> list[str]:
    """The engine's releases in the user's package index, oldest first."""
    # Imported here, like the rest of the installer, so that attaching to a URL does not load it.
    from servegate._servers.install.environments import package_name
    from servegate._servers.install.index import versions

    if takes_release(spec) and choose_launcher(spec, "latest") == "conda":
        return releases_of(str(launch_of(spec).conda_package))
    if spec.command is not None or not takes_release(spec) or not launch_of(spec).package:
        raise UsageError("no package index lists this server's releases: name them with --release")
    return versions(package_name(spec, launch_of(spec)))


def no_program(launch: Launch) -> str:
    if launch.image is None:
        return f"{launch.program} is not on PATH: name it in `source: {{binary: PATH}}`"
    return (
        f"{launch.program} is not on PATH, and neither docker nor podman answers. "
        f"Install one of them{' or micromamba' if launch.conda_package else ''}, "
        "or name the program in `source: {binary: PATH}`"
    )
