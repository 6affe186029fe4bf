"""SERVEGATE_INSTALL=portable: installs that run on any x86 runner, and fit a hosted one's disk."""

import os

from msgspec.structs import replace

from servegate._plan.servers import Server, Source
from servegate._records.errors import UsageError
from servegate._servers.release_launch import too_old_for_stand_ins
from servegate._servers.releases import engine_of, named_launcher

_VARIABLE = "SERVEGATE_INSTALL"


def as_this_machine_installs(spec: Server, release: str | None) -> Server:
    """The server with PyTorch's CPU build, and without its kernels unless it names a build."""
    if (asked := os.environ.get(_VARIABLE, "")) not in ("", "portable"):
        raise UsageError(f"{_VARIABLE} is '{asked}'; leave it unset, or set it to portable")
    if not asked or spec.gpus or named_launcher(spec) not in (None, "uv"):
        return spec
    launch, source = engine_of(spec).launch, spec.source or Source()
    if not (package := launch and launch.package):
        return spec
    if package.without_kernels and not (source.package or source.wheel):
        if too_old_for_stand_ins(package, release):
            return spec
        source = replace(source, package=package.name)
    return replace(spec, source=replace(source, torch="cpu"))
