"""How a repository is built, started and tested, as far as its manifests say."""

import re
from dataclasses import dataclass
from typing import Any

from servegate._cli.adoption.survey import Survey
from servegate._records.errors import UsageError
from servegate._tiers.settings import read_toml

PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14")


@dataclass(frozen=True)
class Toolchain:
    """`start` is an example for the user to adapt. `install` and `test` run as they are."""

    start: str
    install: str | None = None
    test: str | None = None


def toolchain(survey: Survey) -> Toolchain:
    if survey.has("Cargo.toml") and not survey.has("pyproject.toml"):
        return Toolchain("cargo run --release -- --port {port}", None, "cargo test")
    if survey.has("go.mod"):
        # A cached result would be the previous release's.
        return Toolchain("go run . --port {port}", None, "go test -count=1 ./...")
    if survey.has("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"):
        return _python(survey)
    if survey.has("package.json"):
        install = "npm ci" if survey.has("package-lock.json") else "npm install"
        tested = re.search(r'"test"\s*:', survey.text("package.json"))
        return Toolchain(f"{install} && PORT={{port}} npm start", install, tested and "npm test")
    return Toolchain("make && ./server --port {port}")


def _python(survey: Survey) -> Toolchain:
    settings = _pyproject(survey)
    project = settings.get("project", {})
    wanted = ["pytest"]
    if project or "poetry" in settings.get("tool", {}) or survey.has("setup.py"):
        extra = _for_tests(project.get("optional-dependencies", {}))
        wanted.append(f"'.[{extra}]'" if extra else ".")
    if group := _for_tests(settings.get("dependency-groups", {})):
        wanted.append(f"--group {group}")
    files = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")
    wanted += [f"-r {name}" for name in files if survey.has(name)]
    program = next(iter(project.get("scripts", {})), "python -m YOUR_MODULE")
    return Toolchain(
        f"uv run {program} --port {{port}}",
        f"uv venv .venv && uv pip install {' '.join(wanted)}",
        ".venv/bin/python -m pytest",
    )


def _for_tests(names: dict[str, Any]) -> str | None:
    return next((name for name in ("test", "tests", "testing", "dev") if name in names), None)


def _pyproject(survey: Survey) -> dict[str, Any]:
    settings = read_toml(survey.root / "pyproject.toml") if survey.has("pyproject.toml") else {}
    for name in ("project.scripts", "project.optional-dependencies", "tool", "dependency-groups"):
        table = settings
        for key in name.split("."):
            if not isinstance(table := table.get(key, {}), dict):
                raise UsageError(f"cannot read pyproject.toml: {key} is not a table")
    return settings


def pythons(survey: Survey) -> list[str]:
    """The releases of Python that the project allows."""
    from packaging.specifiers import SpecifierSet

    try:
        allowed = SpecifierSet(_pyproject(survey).get("project", {}).get("requires-python", ""))
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"cannot read requires-python in pyproject.toml: {error}") from None
    fits = [v for v in PYTHONS if f"{v}.0" in allowed or f"{v}.99" in allowed]
    return fits or [str(allowed)]


def excluding_requirement(survey: Survey, folder: str, engine: str, release: str) -> str | None:
    """A plugin's requirement on its engine, if that rules out `release`."""
    from packaging.requirements import InvalidRequirement, Requirement

    for name in ("pyproject.toml", "setup.cfg", "setup.py"):
        pattern = rf"""(?m)(?:^\s*|["'])({engine}(?:\[[^\]]*\])?\s*[<>=!~][^"';\n#]*)"""
        for text in re.findall(pattern, survey.text(f"{folder}/{name}")):
            try:
                if release not in Requirement(text).specifier:
                    return str(text).strip()
            except InvalidRequirement:
                continue
    return None
