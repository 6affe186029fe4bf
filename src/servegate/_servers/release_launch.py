"""How one release of an engine is started, where releases differ."""

import dataclasses
from pathlib import Path

from packaging.version import Version

from servegate._engines.defects import release_of
from servegate._engines.launch import Flags, Launch, WithoutKernels
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._system.commands import ask

_FOLDER_OF = (
    "import importlib.util as u, sys;"
    "print([*u.find_spec(sys.argv[1]).submodule_search_locations][0])"
)


def is_before(release: str | None, first: str) -> bool:
    """A release that has no number counts as a current one."""
    number = release_of(release)
    return number is not None and Version(number) < Version(first)


def refuse_too_old(spec: Server, launch: Launch, release: str | None) -> None:
    """Raise UsageError if the release cannot be started, or lacks a setting that the plan gives."""
    if launch.oldest and is_before(release, launch.oldest):
        raise UsageError(
            f"releases: servegate starts this engine from release {launch.oldest}, and "
            f"{release} is older. Start it with `command`",
            key="releases",
        )
    for key, flag in launch.options.items():
        if getattr(spec, key, None) and is_before(release, first := launch.since.get(flag, "0")):
            raise UsageError(f"{key}: {flag} came with release {first}, after {release}", key=key)


def launch_at(launch: Launch, release: str | None) -> Launch:
    """The launch without those of servegate's own flags that this release lacks."""

    def known(flags: Flags) -> Flags:
        return {k: v for k, v in flags.items() if not is_before(release, launch.since.get(k, "0"))}

    return dataclasses.replace(
        launch,
        flags=known(launch.flags),
        cpu_flags=known(launch.cpu_flags),
        quirks={pattern: known(flags) for pattern, flags in launch.quirks.items()},
    )


def kernels_left_out(spec: Server, launch: Launch) -> WithoutKernels | None:
    """How a server that uv installs runs, if it is the index's GPU build on a CPU."""
    own_wheel = spec.source and spec.source.wheel
    return (
        launch.package.without_kernels if launch.package and not (spec.gpus or own_wheel) else None
    )


def python_args(launch: Launch, python: Path, version: str | None) -> tuple[str, ...]:
    """What comes between `python` and the model."""
    package = launch.package
    assert package
    for first, args in package.args_before.items():
        if is_before(version, first):
            return args
    # A fork's version says little of its age, so this goes by the modules that it has.
    if package.later_args and (folder := ask(str(python), "-I", "-c", _FOLDER_OF, package.name)):
        for args in (package.python_args, *package.later_args):
            if Path(folder).parent.joinpath(*args[1].split(".")).with_suffix(".py").exists():
                return args
    return package.python_args
