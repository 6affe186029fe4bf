"""How one release of an engine is started, where releases differ."""

import dataclasses
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from servegate._engines.defects import release_of
from servegate._engines.launch import Flags, Launch, Package, WithoutKernels
from servegate._plan.servers import Server, Source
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
    stood_in = launch.package if spec.source and not spec.source.image else None
    if (
        stood_in
        and kernels_left_out(spec, launch)
        and (why := too_old_for_stand_ins(stood_in, release))
    ):
        raise UsageError(f"releases: {why}", key="releases")
    for key, flag in launch.options.items():
        if getattr(spec, key, None) and is_before(release, first := launch.since.get(flag, "0")):
            raise UsageError(f"{key}: {flag} came with release {first}, after {release}", key=key)


def flags_at(launch: Launch, release: str | None, flags: Flags) -> Flags:
    """Those of servegate's own flags that this release has."""
    return {k: v for k, v in flags.items() if not is_before(release, launch.since.get(k, "0"))}


def launch_at(launch: Launch, release: str | None) -> Launch:
    """The launch without those of servegate's own flags that this release lacks."""
    known = partial(flags_at, launch, release)
    return dataclasses.replace(
        launch,
        flags=known(launch.flags),
        cpu_flags=known(launch.cpu_flags),
        quirks={pattern: known(flags) for pattern, flags in launch.quirks.items()},
    )


def needs_cpu_wheel(spec: Server, launch: Launch) -> bool:
    """Whether the plan leaves the build to us, and the maker has one for CPUs."""
    source = spec.source or Source()
    named = source.package or source.wheel or source.tree
    return bool(launch.package and launch.package.cpu_wheels and not (named or spec.gpus))


def kernels_left_out(spec: Server, launch: Launch) -> WithoutKernels | None:
    """How a server that uv installs runs, if it is the index's GPU build on a CPU."""
    package, source = launch.package, spec.source or Source()
    if not package or spec.gpus or source.wheel or needs_cpu_wheel(spec, launch):
        return None
    is_makers = canonicalize_name(source.package or package.name) == package.name
    return package.without_kernels if is_makers and not source.python else None


def too_old_for_stand_ins(package: Package, release: str | None) -> str | None:
    if not (package.without_kernels and is_before(release, first := package.without_kernels.since)):
        return None
    text = f"The index's {package.name} runs on a CPU from release {first}, and {release} is older"
    if rebuild := package.rebuild:
        text += (
            f": `--package {rebuild.name}`, or `source: {{package: {rebuild.name}}}` in a plan, "
        )
        text += "takes a third party's rebuild"
    return text


def package_folder(python: Path, name: str) -> Path | None:
    """Where that Python has this package installed."""
    folder = ask(str(python), "-I", "-c", _FOLDER_OF, name)
    return Path(folder) if folder else None


def python_args(
    launch: Launch, python: Path, version: str | None, *, is_rebuild: bool
) -> tuple[str, ...]:
    """What comes between `python` and the model."""
    package = launch.package
    assert package
    for first, args in package.args_before.items():
        if is_before(version, first):
            return args
    # A fork's version says little of its age, so this goes by the modules that it has.
    if package.rebuild and (folder := package_folder(python, package.name)):
        own = [] if is_rebuild else [package.python_args]
        for args in (*own, *package.rebuild.python_args):
            if folder.parent.joinpath(*args[1].split(".")).with_suffix(".py").exists():
                return args
    return package.python_args
