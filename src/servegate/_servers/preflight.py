"""Whether this machine can run a server. Nothing is started, installed or asked to complete."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from servegate._engines.launch import Launch
from servegate._plan.servers import Server, Source
from servegate._records.errors import UsageError
from servegate._records.finding import Scope
from servegate._servers import containers
from servegate._servers.configure import chosen_port, plan_config
from servegate._servers.install import conda
from servegate._servers.portable import as_this_machine_installs
from servegate._servers.ports import port_in_use
from servegate._servers.release_launch import (
    kernels_left_out,
    needs_cpu_wheel,
    too_old_for_stand_ins,
)
from servegate._servers.releases import (
    LauncherName,
    choose_launcher,
    default_release,
    launch_of,
    no_program,
    takes_release,
)
from servegate._system.cache import is_finished
from servegate._system.files import cache_dir
from servegate._system.machine import (
    available_gib,
    cpu_model,
    lacking_features,
    this_machine,
)
from servegate._traffic.client.target import base_url

_GIB = 1 << 30
# An environment with PyTorch's CUDA build, and one with its CPU build.
_INSTALL_GIB = {False: 8, True: 3}


class Observation(Struct, frozen=True):
    ok: bool
    text: str


def preflight(scope: Scope, spec: Server, *, copies: int = 1) -> list[Observation]:
    """`copies` is how many such servers will run at once."""
    if spec.url:
        return [Observation(True, f"attaches to {base_url(spec.url)}, which was not contacted")]
    if spec.command is not None:
        return [Observation(True, f"runs {spec.command}")]
    launch, release = launch_of(spec), scope.release or default_release(spec)
    spec = as_this_machine_installs(spec, release)
    launcher = choose_launcher(spec, scope.release)
    found = [*_tools(spec, launch, launcher, release)]
    if launcher == "uv" and kernels_left_out(spec, launch):
        found.append(Observation(True, "runs without its kernels, so any CPU will do"))
    else:
        found += _processor(spec, launch)
    found.append(_memory(launch.memory_gib * copies))
    if port := chosen_port(plan_config(spec)):
        taken = port_in_use(port)
        found.append(Observation(not taken, f"port {port} is {'taken' if taken else 'free'}"))
    return found


def is_installed(scope: Scope, spec: Server) -> bool:
    """Whether the engine can be started with no install, build or pull."""
    from servegate._servers.install.environments import recipe_for

    launch, release = launch_of(spec), scope.release or default_release(spec)
    spec = as_this_machine_installs(spec, release)
    launcher = choose_launcher(spec, scope.release)
    if spec.build or release == "latest":
        return False
    if launcher == "conda":
        return is_finished(conda.folder_of(str(launch.conda_package), str(release)))
    if launcher == "uv":
        return not needs_cpu_wheel(spec, launch) and is_finished(
            recipe_for(spec, launch, release).folder
        )
    return launcher != "container" and all(
        one.ok for one in _tools(spec, launch, launcher, release)
    )


def refuse_unknown_release(spec: Server, release: str | None) -> None:
    """Raise UsageError for a name that no machine could install. It may ask the package index."""
    source = spec.source or Source()
    own_naming = spec.command or source.image or source.wheel or source.python or source.binary
    if own_naming or not takes_release(spec) or release in (None, "latest", default_release(spec)):
        return
    if not re.fullmatch(r"b?\d+(\.\d+)*((a|b|rc|\.post|\.dev)\d+)*([-+].+)?", str(release)):
        raise UsageError(
            f"releases: '{release}' is neither a release's number nor `latest`", key="releases"
        )
    launch = launch_of(spec)
    if launch.package and "-" not in str(release):
        from servegate._servers.install.environments import package_name
        from servegate._servers.install.index import lacks

        if lacks(name := package_name(spec, launch), str(release)):
            raise UsageError(
                f"releases: your package index has no {name} {release}", key="releases"
            )


def _tools(
    spec: Server, launch: Launch, launcher: LauncherName, release: str | None
) -> Iterator[Observation]:
    from servegate._servers.install.platforms import misfit

    if launcher == "container":
        runtime = containers.find_runtime()
        image = containers.image_name(spec, launch.image, release)
        text = f"runs {image} with {runtime}" if runtime else containers.NO_RUNTIME
        yield Observation(runtime is not None, text)
    elif launcher == "conda":
        wanted = f"{launch.conda_package} {release or 'latest'}"
        if is_finished(folder := conda.folder_of(str(launch.conda_package), str(release))):
            yield Observation(True, f"{wanted} is installed in {folder}")
        elif installer := conda.find_conda():
            yield Observation(True, f"installs {wanted} from conda-forge with {installer}")
        else:
            yield Observation(False, conda.NO_CONDA)
    elif launcher == "uv" and needs_cpu_wheel(spec, launch):
        assert launch.package
        if problem := misfit(spec, launch, release):
            yield Observation(False, problem)
            return
        yield Observation(
            True, f"installs the CPU wheel of {launch.package.name} {release}, if that is in reach"
        )
        if not too_old_for_stand_ins(launch.package, release):
            source = replace(spec.source or Source(), package=launch.package.name)
            for seen in _tools(replace(spec, source=source), launch, launcher, release):
                yield Observation(seen.ok, f"otherwise: {seen.text}")
    elif launcher == "uv":
        from servegate._servers.install.environments import recipe_for

        recipe = recipe_for(spec, launch, release)
        if is_finished(recipe.folder):
            yield Observation(True, f"{recipe.name} is installed in {recipe.folder}")
        elif problem := misfit(spec, launch, release):
            yield Observation(False, problem)
        else:
            yield Observation(True, f"installs {recipe.name} with uv")
            yield _disk(cache_dir(), _INSTALL_GIB[recipe.cpu_torch])
    elif spec.source and (program := spec.source.python or spec.source.binary):
        yield Observation(True, f"runs {program}")
    elif path := shutil.which(launch.program or ""):
        yield Observation(True, f"runs {path}")
    else:
        yield Observation(False, no_program(launch))


def _disk(folder: Path, needed: int) -> Observation:
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return Observation(False, f"cannot write to {folder}; SERVEGATE_CACHE moves the cache")
    free = shutil.disk_usage(existing).free / _GIB
    text = f"{free:.1f} GiB of disk is free for {folder}, and the install needs about {needed}"
    return Observation(free >= needed, text)


def _memory(needed: float) -> Observation:
    gib = available_gib()
    text = f"{gib:.1f} GiB of memory is available, and at least {needed:g} is needed"
    return Observation(gib >= needed, text)


def _processor(spec: Server, launch: Launch) -> Iterator[Observation]:
    if spec.gpus:
        found = this_machine().accelerator
        yield Observation(found is not None, f"has {found}" if found else "nvidia-smi finds no GPU")
    elif launch.x86_features and platform.machine() == "x86_64":
        missing = lacking_features(launch.x86_features)
        verb, features = ("lacks", missing) if missing else ("has", list(launch.x86_features))
        text = f"{cpu_model()} {verb} {', '.join(features)}, which the engine needs"
        yield Observation(not missing, text)
