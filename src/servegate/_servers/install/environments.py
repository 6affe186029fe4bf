"""A Python environment for each release of an engine, installed by uv and kept in the cache."""

import contextlib
import hashlib
import platform
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from importlib.metadata import Distribution, distributions
from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from servegate._engines.launch import Launch, Lock
from servegate._engines.table import pairing_of
from servegate._plan.servers import Server, Source
from servegate._records.errors import RunnerError
from servegate._records.events import Emit, Note, Step
from servegate._records.finding import Scope
from servegate._servers.configure import transfers_kv
from servegate._servers.install.dependencies import date_options, recorded_versions, release_day
from servegate._servers.install.index import each_index, resolve, uv_command, uv_environment
from servegate._servers.install.local import content_digest, expanded, local_path
from servegate._servers.release_launch import kernels_left_out
from servegate._servers.releases import current_release
from servegate._system.cache import cached
from servegate._system.files import cache_dir
from servegate._system.processes import faults
from servegate._system.processes.process import run_tool
from servegate._system.text import printable, shorten

# These have wheels that bring their C library along, and one that expects it of the system.
_BUNDLING = ("soundfile",)
# PyTorch's own indexes have other files of the same versions, so these are locked without hashes.
_MANY_BUILDS = ("torch", "torchvision", "triton")
_FROM_PYTORCH = (*_MANY_BUILDS, "torchaudio", "torchcodec")
_TORCH_ADVICE = (
    "This build asks for PyTorch's CPU build, which your index lacks: --torch-cpu, or "
    "`source: {torch: cpu}` in a plan, takes it from PyTorch's own index."
)


class Recipe(Struct, frozen=True):
    """What to install."""

    name: str
    engine: str
    extras: str
    requirements: tuple[str, ...]
    cpu_torch: bool
    # The text of the lock file, if there is one.
    lock: str = ""
    # Whether the user has added to the requirements.
    extended: bool = False
    # The dependencies are those of this day, or else of the day of one of these requirements.
    day: date | None = None
    dated_by: tuple[str, ...] = ()
    # The user's own requirements, which are as new as they ask for.
    undated: tuple[str, ...] = ()
    # Requirements of the engine that are not installed.
    left_out: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        # A wheel of the user's own goes by its content, wherever it lies.
        path = local_path(self.engine)
        engine = f"{path.name} {content_digest(path).hex()}" if path else self.engine
        recipe = msgspec.structs.replace(self, engine=engine)
        key = hashlib.sha256(
            msgspec.json.encode([recipe, sys.version_info[:2], platform.machine()])
        )
        name = re.sub(r"[^\w.+-]", "_", self.name)[:64]
        return cache_dir() / "environments" / f"{name}-{key.hexdigest()[:12]}"


def package_name(spec: Server, launch: Launch) -> str:
    assert launch.package
    return (spec.source and spec.source.package) or launch.package.name


def recipe_for(spec: Server, launch: Launch, release: str | None) -> Recipe:
    """`release` is a version, not `latest`."""
    package, source = launch.package, spec.source or Source()
    assert package
    name, cpu_torch = package_name(spec, launch), source.torch == "cpu"
    engine = f"{name}=={release}"
    if source.wheel:
        engine = expanded(source.wheel.replace("{release}", release or ""))
    stand_ins, ours = kernels_left_out(spec, launch), [*package.requirements]
    if stand_ins:
        ours += stand_ins.requirements
    elif release == current_release(spec, launch) and not source.wheel:
        ours += package.with_default_release
    if transfers_kv(spec):
        ours.append(pairing_of(spec.engine).requirement)
    # The user's own files are no part of the engine's environment: they are layered on it.
    packages = [one for one in source.packages if not local_path(one)]
    theirs = set(map(_project, packages))
    wanted = {*packages, *(one for one in ours if _project(one) not in theirs)}
    label = "-".join(filter(None, (name, release)))
    lock = lock_for(spec, launch, release)
    locked = "".join(_pins(lock, theirs)) if lock else ""
    if source.same_as:
        versions = recorded_versions(source.same_as, name, release).items()
        locked = "".join(f"{one}=={version}\n" for one, version in versions if one not in theirs)
    # A rebuild is younger than the release. A wheel of the user's own may be of any age.
    by_release = source.as_of == "release" and not (locked or source.wheel)
    dated_by = dict.fromkeys(f"{one}=={release}" for one in (package.name, name) if by_release)
    return Recipe(
        label,
        engine,
        package.extras,
        tuple(sorted(wanted)),
        cpu_torch,
        locked,
        extended=bool(theirs),
        day=None if source.as_of in ("release", "today") else date.fromisoformat(source.as_of),
        dated_by=tuple(dated_by),
        undated=tuple(sorted(theirs)),
        left_out=stand_ins.left_out if stand_ins else (),
    )


def lock_for(spec: Server, launch: Launch, release: str | None) -> Lock | None:
    """The lock that holds for this server: only the maker's default release has one."""
    package, source = launch.package, spec.source or Source()
    lock = package.lock if package and not (source.package or source.wheel) else None
    if (stand_ins := kernels_left_out(spec, launch)) and platform.machine() == "x86_64":
        lock = stand_ins.lock
    if not lock or release != launch.default_release:
        return None
    if source.as_of != "release" or source.same_as:
        return None
    return lock if sys.version_info[:2] <= lock.newest_python else None


def _pins(lock: Lock, replaced: set[str]) -> Iterator[str]:
    for pin in re.split(r"(?m)^(?=\w)", lock.path.read_text()):
        if _project(pin) not in replaced:
            yield pin.partition("\\")[0] + "\n" if _project(pin) in _MANY_BUILDS else pin


@contextlib.contextmanager
def environment(scope: Scope, recipe: Recipe, log: Path, emit: Emit) -> Iterator[Path]:
    """Hold the environment of a recipe, installing it if need be. Gives its python."""
    # A branch moves, so the cache goes by the commit that it is at.
    pinned = tuple(
        resolve([one], "--no-deps")[0] if "git+" in one else one for one in recipe.requirements
    )
    recipe = msgspec.structs.replace(recipe, requirements=pinned)

    def build(folder: Path) -> None:
        emit(Step(scope, f"installing {recipe.name}", "setup"))
        _Installer(recipe, folder, log, emit).run()

    with cached(recipe.folder, build, emit) as folder:
        yield folder / "bin" / "python"


class _NoSolutionError(RunnerError):
    """The requirements contradict each other, or the index lacks one of them."""


class _Installer:
    """Fills one environment."""

    def __init__(self, recipe: Recipe, folder: Path, log: Path, emit: Emit) -> None:
        self._recipe, self._folder, self._log, self._emit = recipe, folder, log, emit
        self._env = uv_environment(for_project=recipe.extended)
        self._lock_options: list[str] = []
        self._public_torch = False

    def run(self) -> None:
        recipe, folder = self._recipe, self._folder
        self._uv(["venv", "--quiet", "--no-project", "--python", sys.executable, str(folder)])
        if recipe.lock:
            lock = folder / "lock.txt"
            lock.write_text(recipe.lock)
            # As constraints, so that PyTorch's CPU build can leave the CUDA libraries out.
            self._lock_options = ["--constraints", str(lock), "--build-constraints", str(lock)]
        if recipe.lock and not recipe.extended:
            # The lock says what is right, so any index that has it may give it.
            self._env["UV_INDEX_STRATEGY"] = "unsafe-best-match"
        # Alone at first, so that its metadata is there.
        self._install([engine := recipe.engine], ["--no-deps"])
        (found,) = self._distributions()
        project = found.name + recipe.extras
        if "/" not in engine and "==" in engine:
            wanted = f"{project}=={found.version}"
        else:
            url = engine if "://" in engine else Path(engine).absolute().as_uri()
            wanted = f"{project} @ {url}"
        self._install_all([wanted, *recipe.requirements], found.name, found.requires or [])
        for package in self._distributions():
            if package.name in _BUNDLING and not package.read_text("direct_url.json"):
                self._prefer_bundled(package)
        (site,) = folder.glob("lib/*/site-packages")
        # A start compiles only what it imports, which is a small part, and must keep the result.
        (site / "keep-bytecode.pth").write_text("import sys; sys.dont_write_bytecode = False\n")

    def _install_all(self, requirements: list[str], engine: str, needs: list[str]) -> None:
        """A lock or a date of our own choosing gives way, with a note, if it has no solution."""
        recipe = self._recipe
        day = recipe.day or release_day(recipe.dated_by)
        if recipe.dated_by and day is None:
            self._emit(
                Note(f"The index has no date for {recipe.name}, so it gets today's packages.")
            )
        try:
            self._install(requirements, self._options(day, engine, needs))
        except _NoSolutionError:
            if recipe.lock and recipe.extended:
                why = f"`packages` does not fit the lock of {recipe.name}, so it is not used."
            elif day and not recipe.day:
                why = f"The packages of {day} do not suffice for {recipe.name}, so it gets today's."
            else:
                raise
            self._emit(Note(why))
            self._env, self._lock_options = uv_environment(for_project=recipe.extended), []
            self._install(requirements, self._options(None, engine, needs))

    def _options(self, day: date | None, engine: str, needs: list[str]) -> list[str]:
        recipe = self._recipe
        # PyTorch's own index need not have dates.
        elsewhere = _FROM_PYTORCH if recipe.cpu_torch else ()
        options = date_options(day, [engine, *recipe.undated, *elsewhere])
        files = {"--excludes": recipe.left_out}
        if recipe.cpu_torch:
            options += ["--torch-backend", "cpu"]
        else:
            files["--overrides"] = _public_pins(needs, options)
            self._public_torch = bool(files["--overrides"])
        for option, lines in files.items():
            if lines:
                (file := self._folder / f"{option.lstrip('-')}.txt").write_text("\n".join(lines))
                options += [option, str(file)]
        return options

    def _prefer_bundled(self, package: Distribution) -> None:
        """uv takes a version from the first index that has it, even if another has a better wheel.

        If none has, the library may still be on the machine; otherwise the server's log names it.
        """
        pin, options = f"{package.name}=={package.version}", ["--no-deps", "--no-build"]
        failures = []

        def is_bundled() -> bool:
            return "-none-any" not in (package.read_text("WHEEL") or "")

        for env in each_index(self._env):
            if is_bundled():
                return
            try:
                self._install([pin], [*options, "--reinstall"], env)
            except _NoSolutionError:
                continue
            except RunnerError as failure:
                failures.append(failure)
        # A download that failed once must not leave the lesser wheel in the cache for good.
        if failures and not is_bundled():
            raise failures[0]

    def _distributions(self) -> list[Distribution]:
        sites = self._folder.glob("lib/*/site-packages")
        return list(distributions(path=[str(site) for site in sites]))

    def _install(
        self, requirements: list[str], options: list[str], env: Mapping[str, str] | None = None
    ) -> None:
        # A requirement's URL may hold a password, so it stays off the command line.
        listed = self._folder / "requirements.txt"
        listed.write_text("\n".join(one for one in requirements if not local_path(one)))
        # Named in a file, a changed folder would come from uv's cache without being rebuilt.
        local = filter(local_path, requirements)
        command = ["pip", "install", "--python", str(self._folder), "-r", str(listed)]
        try:
            self._uv([*command, *self._lock_options, *options, *local], env)
        finally:
            listed.unlink()

    def _uv(self, arguments: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        ok, lines = run_tool(uv_command(*arguments), env or self._env, self._log, self._emit)
        if ok:
            return
        first = next((i for i, line in enumerate(lines) if re.match("error|  \xd7", line)), 1)
        said = shorten(" ".join(lines[first:]), 500)
        advice = "Check the release and the package index; `source` in a plan names another build."
        if self._public_torch and "No solution found" in said:
            advice = _TORCH_ADVICE
        elif self._lock_options:
            advice = (
                "Check the package index. If it lacks the locked files, `source: {as_of: today}` "
                "in a plan takes what it has."
            )
        advice = faults.summary(lines)[2] or advice
        kind = _NoSolutionError if "No solution found" in said else RunnerError
        message = f"cannot install {self._recipe.name}: {said.rstrip('.')}. {advice}"
        raise kind(message, printable("\n".join(lines[-40:])))


def _public_pins(requires: list[str], dates: list[str]) -> tuple[str, ...]:
    """Overrides for pins such as `torch==2.13.0+cpu`, which only PyTorch's own index can meet."""
    needs = [Requirement(line) for line in requires]
    needs = [need for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    if not any("+" in str(need.specifier) for need in needs):
        return ()
    # An override also voids the torch version that torchvision asks for, so uv would take one that
    # does not import. Resolving the family beforehand gives builds that belong together.
    family: dict[str, str] = {
        canonicalize_name(need.name): re.sub(r"\+[\w.]+", "", f"{need.name}{need.specifier}")
        for need in needs
        if need.name.startswith("torch") or "+" in str(need.specifier)
    }
    wanted = list(family.values())
    if family.get("torchaudio") == "torchaudio" and "torch==" in family.get("torch", ""):
        # A torchaudio that is newer than torch may accept it and still fail to load.
        wanted.append(family["torch"].replace("torch==", "torchaudio<="))
    try:
        return tuple(pin for pin in resolve(wanted, *dates) if _project(pin) in family)
    except RunnerError as error:
        raise _NoSolutionError(f"{str(error).rstrip('.')}. {_TORCH_ADVICE}", error.log) from None


def _project(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])
