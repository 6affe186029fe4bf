"""Whether an engine's wheels suit this machine, as far as that is known before installing."""

import platform
import re
from urllib.parse import unquote, urlsplit

from packaging.tags import sys_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from servegate._engines.launch import Launch
from servegate._plan.servers import Server, Source
from servegate._servers.install.environments import lock_for
from servegate._servers.release_launch import kernels_left_out, needs_cpu_wheel
from servegate._system.machine import glibc_version

_ADVICE = "Use another machine, or name another build or an image in `source`"


def misfit(spec: Server, launch: Launch, release: str | None) -> str | None:
    """Why the engine cannot be installed here, with what to do. None if nothing is known."""
    package, source = launch.package, spec.source or Source()
    assert package
    if source.wheel:
        return wheel_misfit(source.wheel.replace("{release}", release or ""))
    makers = kernels_left_out(spec, launch) or needs_cpu_wheel(spec, launch)
    if not makers and (source.packages or not lock_for(spec, launch, release)):
        return None
    build = f"{package.name} {release}"
    if package.platforms and _this_platform() not in package.platforms:
        return _wrong_platform(build, package.platforms)
    return _old_glibc(build, package.glibc)


def wheel_misfit(location: str) -> str | None:
    name = unquote(urlsplit(location).path).rpartition("/")[2]
    try:
        platforms = sorted({tag.platform for tag in parse_wheel_filename(name)[3]})
    except InvalidWheelFilename:
        return None
    if any(tag.platform in platforms for tag in sys_tags()):
        return None
    for tag in platforms:
        match = re.fullmatch(rf"manylinux_(\d+)_(\d+)_{platform.machine()}", tag)
        if match and (problem := _old_glibc(name, ".".join(match.groups()))):
            return problem
    return _wrong_platform(name, tuple(platforms))


def _old_glibc(build: str, needed: str | None) -> str | None:
    has = glibc_version()
    if platform.system() != "Linux" or not needed or (has and Version(has) >= Version(needed)):
        return None
    here = f"glibc {has}" if has else "another C library"
    return f"{build} needs glibc {needed} or newer, and this machine has {here}. {_ADVICE}"


def _wrong_platform(build: str, platforms: tuple[str, ...]) -> str:
    return (
        f"{build} is built for {', '.join(platforms)}, and this machine is {_this_platform()}. "
        f"{_ADVICE}"
    )


def _this_platform() -> str:
    return f"{platform.system()} {platform.machine()}"
