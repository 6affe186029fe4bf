"""What kind of repository this is, from its files. Nothing in it is run or imported."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from servegate._engines.launch import Checkout
from servegate._engines.profile import Engine
from servegate._engines.table import ENGINES
from servegate._engines.vllm import VLLM
from servegate._plan.default import PLAN_NAMES
from servegate._plan.deployments.command import Command
from servegate._plan.deployments.read import commands_in
from servegate._plan.pins import pinned_releases
from servegate._records.errors import UsageError
from servegate._system.files import read_text

KINDS = ("engine", "plugin", "server", "gateway", "client", "deployment")
_PYTHON_PROJECT = ("pyproject.toml", "setup.cfg", "setup.py")
_MANIFESTS = (*_PYTHON_PROJECT, "package.json", "go.mod", "Cargo.toml", "requirements.txt")
_CODE = re.compile(r".*\.(py|go|rs|[cm]?[jt]s|cpp|cc|java|kt|rb|cs)")
_SETTINGS = re.compile(
    r"(?i).*(docker|container)file.*|.*\.(ya?ml|tf|tfvars|env|service|container|sh)"
    r"|(requirements|constraints).*\.(txt|in)"
)
_FOREIGN = re.compile(r"\..*|node_modules|vendor|third.?party|site-packages|build|dist|target")
_TESTS = re.compile(r"(?i)(^|[/_.-])(tests?|testing|spec|e2e|conftest)([/_.-]|$)")
# What is in these shows how the product is used, and is not the product.
_SIDE_SHOWS = re.compile(
    r"(?i)(^|/)(examples?|samples?|demos?|docs?|bench(marks?)?)/|(^|[/_-])(mock|fake)"
)
# In these two, PACKAGE stands for any package whose plugins an engine loads.
_ENTRY_POINT = (
    r"""(?m)^[^#\n]*?\b((PACKAGE)\.[\w.]*(?:plugins|platforms|logits_processors))"""
    r"""["']?\s*[\]=:]"""
)
_IMPORT = r"""(?m)(?:^\s*(?:from|import) |when_imported\(["'])(PACKAGE)\b"""
_ROUTE = re.compile(
    r"(@[\w.]+|#\[\w+|\b(app|router|server|svr|mux|fastify|web|ctx_http|v1|r|e)(\.|->)(?i:post|all)"
    r"|\bHandle(Func)?|\badd_(post|route|api_route|url_rule)|\b[Rr]oute)"
    r"""\s*\(\s*(["']POST["'],\s*)?[^()\n"'`]{0,40}["'`](POST )?[\w/{}]*/chat/completions"""
)
_MAY_START = re.compile(r"vllm|sglang|llama|tensor.parallel|max.model.len|gpu.memory.util")
_YAML = (".yaml", ".yml")
_FORWARDS = re.compile(r"(?i)gateway|\brouter\b|prox(y|ies)|load.?balanc")
_CALLS = re.compile(r"/v1/(chat/)?completions|chat\.completions|\b(openai|anthropic|litellm)\b")


@dataclass(frozen=True)
class Service:
    """`name` is None where the file has just this one."""

    file: str
    name: str | None
    engine: str
    is_pinned: bool


@dataclass(frozen=True, kw_only=True)
class Repository:
    """`reason` finishes the sentence "this is a KIND, since ..."."""

    kind: str
    reason: str
    engine: str = VLLM.name
    # The file that pins the engine's release, and other files that pin an engine too.
    pinned_in: str | None = None
    also_pinned_in: tuple[str, ...] = ()
    # Of a deployment: each command line that starts the engine with flags.
    services: tuple[Service, ...] = ()
    # Of a plugin: its folder, and the entry point groups by which the engine finds it.
    folder: str = "."
    groups: tuple[str, ...] = ()


class Survey:
    """The text files of a repository that tell what it is, nearest to its top first."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._paths = sorted(_walk(root), key=lambda path: (len(path.parts), path))
        self._texts: dict[str, str] = {}

    def has(self, *names: str) -> bool:
        return any((self.root / name).is_file() for name in names)

    def text(self, name: str) -> str:
        """Empty for a file that is missing, huge or not text."""
        if name not in self._texts:
            self._texts[name] = ""
            with contextlib.suppress(UsageError):
                if self.has(name):
                    self._texts[name] = read_text(self.root / name, "file", limit=1 << 20)
        return self._texts[name]

    def product(self, wanted: Callable[[str], object]) -> list[str]:
        """The files with a `wanted` name, but for tests and examples."""
        names = (str(path) for path in self._paths if wanted(path.name))
        return [name for name in names if not (_TESTS.search(name) or _SIDE_SHOWS.search(name))]

    def tests(self) -> list[str]:
        names = (str(path) for path in self._paths if _CODE.fullmatch(path.name))
        return [name for name in names if _TESTS.search(name)]

    def first(self, pattern: re.Pattern[str], names: list[str]) -> str | None:
        return next((name for name in names if pattern.search(self.text(name))), None)


def recognise(survey: Survey, kind: str | None) -> Repository:
    """What the repository is. With `kind`, what can be found out about it as that kind."""
    signs = (_engine, _registered_plugin, _importing_plugin, _server, _client, _deployment)
    if kind is None:
        found = next(filter(None, (sign(survey) for sign in signs)), None)
        reason = "nothing here shows a plugin, a server, a client or a pinned release"
        return found or Repository(kind="deployment", reason=reason)
    found = next((one for sign in signs if (one := sign(survey)) and one.kind == kind), None)
    if found is None and kind == "engine":
        names = ", ".join(name for name, _ in _checkouts())
        raise UsageError(f"--kind engine is for the root of a checkout of one of {names}")
    if found is None and kind == "client":
        found = _deployment(survey)
    reason = "--kind says so"
    return replace(found or Repository(kind=kind, reason=reason), kind=kind, reason=reason)


def _walk(root: Path) -> Iterator[PurePosixPath]:
    for parent, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if not _FOREIGN.fullmatch(name)
            and not any(Path(parent, name, mark).exists() for mark in ("pyvenv.cfg", "run.json"))
        ]
        yield from (PurePosixPath(Path(parent, name).relative_to(root)) for name in names)


def _checkouts() -> Iterator[tuple[str, Checkout]]:
    for name, engine in ENGINES.items():
        if checkout := engine.launch and engine.launch.package and engine.launch.package.checkout:
            yield name, checkout


def _engine(survey: Survey) -> Repository | None:
    """By its files alone, so that a fork under any name is one too."""
    for name, checkout in _checkouts():
        if survey.has(checkout.landmark):
            return Repository(kind="engine", reason=f"it has {checkout.landmark}", engine=name)
    return None


def _plugin_packages() -> dict[str, str]:
    """The package that an engine's plugins import -> that engine."""
    return {one.plugin_package: name for name, one in ENGINES.items() if one.plugin_package}


def _find(pattern: str, text: str) -> list[Any]:
    return re.findall(pattern.replace("PACKAGE", "|".join(_plugin_packages())), text)


def _registered_plugin(survey: Survey) -> Repository | None:
    for name in survey.product(_PYTHON_PROJECT.__contains__):
        if found := _find(_ENTRY_POINT, survey.text(name)):
            groups = tuple(dict.fromkeys(g for g, package in found if package == found[0][1]))
            reason = f"{name} has the entry point group {groups[0]}"
            return _plugin(survey, name, _plugin_packages()[found[0][1]], reason, groups)
    return None


def _importing_plugin(survey: Survey) -> Repository | None:
    projects = [name for name in _PYTHON_PROJECT if survey.has(name)]
    modules = survey.product(lambda name: name.endswith(".py"))
    imports = [(name, one) for name in modules for one in _find(_IMPORT, survey.text(name))]
    if routes := [n for n in survey.product(_CODE.fullmatch) if _ROUTE.search(survey.text(n))]:
        # A plugin may bring a server along, but not in the package that it is named after.
        own = _own_package(survey, projects)
        imports = [(name, one) for name, one in imports if own in name.split("/")[:-1]]
        imports = [] if any(own in name.split("/") for name in routes) else imports
    if not (projects and imports):
        return None
    # Of a plugin for several engines, take one that a plain runner can start.
    engines = _plugin_packages()
    name, package = min(
        imports, key=lambda pair: ENGINES[engines[pair[1]]].starter.needs_gpu_runner
    )
    return _plugin(survey, projects[0], engines[package], f"{name} imports {package}", ())


def _own_package(survey: Survey, projects: list[str]) -> str | None:
    text = "\n".join(map(survey.text, projects))
    named = re.search(r"""(?m)(?:^\s*|\()name\s*=\s*["']?([\w.-]+)""", text)
    return named[1].lower().replace("-", "_") if named else None


def _plugin(
    survey: Survey, project: str, engine: str, reason: str, groups: tuple[str, ...]
) -> Repository:
    return Repository(
        kind="plugin",
        reason=reason,
        engine=engine,
        pinned_in=project if pinned_releases(survey.text(project), engine) else None,
        folder=str(PurePosixPath(project).parent),
        groups=groups,
    )


def _server(survey: Survey) -> Repository | None:
    if not (name := survey.first(_ROUTE, survey.product(_CODE.fullmatch))):
        return None
    reason = f"{name} serves /chat/completions"
    for about in ("README.md", "README.rst", *_MANIFESTS):
        if said := _FORWARDS.search(survey.text(about)[:400]):
            return Repository(kind="gateway", reason=f"{reason}, and {about} says '{said[0]}'")
    if re.search(r"(?i)upstream|backend.?url|ReverseProxy|load.?balancer", survey.text(name)):
        return Repository(kind="gateway", reason=f"{reason} from another server")
    return Repository(kind="server", reason=reason)


def _client(survey: Survey) -> Repository | None:
    manifests = [name for name in _MANIFESTS if survey.has(name)]
    name = survey.first(_CALLS, [*manifests, *survey.product(_CODE.fullmatch)])
    pinned = _deployment(survey)
    # With a pinned engine and no tests to run on it, the pin is all that there is to gate.
    if not (manifests and name) or (pinned and not survey.tests()):
        return None
    reason = f"{name} uses an LLM server's API"
    return replace(pinned or Repository(kind="", reason=""), kind="client", reason=reason)


def _deployment(survey: Survey) -> Repository | None:
    def may_pin(name: str) -> bool:
        return name not in PLAN_NAMES and bool(_SETTINGS.fullmatch(name) or name in _MANIFESTS)

    pins = [
        (name, engine, releases)
        for name in survey.product(may_pin)
        for engine in ENGINES
        if (releases := pinned_releases(survey.text(name), engine))
    ]
    services = tuple(_services(survey, survey.product(may_pin)))
    if services:
        first = services[0]
        files = {service.file for service in services}
        pinned = next((name for name, engine, _ in pins if engine == first.engine), None)
        return Repository(
            kind="deployment",
            reason=f"{first.file} starts {first.engine}",
            engine=first.engine,
            pinned_in=first.file if first.is_pinned else pinned,
            also_pinned_in=tuple(f"{n} ({e})" for n, e, _ in pins if n not in {*files, pinned}),
            services=services,
        )
    if not pins:
        return None
    name, engine, releases = pins[0]
    return Repository(
        kind="deployment",
        reason=f"{name} pins {engine} {' and '.join(releases)}",
        engine=engine,
        pinned_in=name,
        also_pinned_in=tuple(f"{other} ({pinned})" for other, pinned, _ in pins[1:]),
    )


def _services(survey: Survey, names: list[str]) -> Iterator[Service]:
    """A config file counts only where no command line is found, since one may name it."""
    found = [
        (name, engine, _commands(survey, name, engine))
        for name in names
        for engine in ENGINES.values()
        if engine.deploying and _MAY_START.search(survey.text(name))
    ]
    named = [one for one in found if any(c.name or c.image or c.env for c in one[2].values())]
    has_command = named or [one for one in found if one[2] and not one[0].endswith(_YAML)]
    for name, engine, commands in found:
        is_config = name.endswith(_YAML) and (name, engine, commands) not in named
        if not (is_config and (has_command or engine is not VLLM)):
            is_pinned = bool(pinned_releases(survey.text(name), engine.name))
            for service in commands:
                yield Service(name, service if len(commands) > 1 else None, engine.name, is_pinned)


def _commands(survey: Survey, name: str, engine: Engine) -> dict[str, Command]:
    """A chart's templates are no YAML, and a file that names the engine's image may be one."""
    try:
        return commands_in(survey.root / name, engine)
    except UsageError:
        is_plain = "{{" not in survey.text(name)
        if is_plain and pinned_releases(survey.text(name), engine.name):
            raise
        return {}
