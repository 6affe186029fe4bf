"""The files that `init` writes, and the blanks in them."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from servegate._cli.adoption.survey import Repository, Survey
from servegate._cli.adoption.toolchains import excluding_requirement, pythons, toolchain
from servegate._engines.table import engine_named
from servegate._plan.typed import BLANK
from servegate._system.git import git
from servegate._tiers.settings import read_tiers


def facts(
    survey: Survey, repository: Repository, command: str | None, plan: Path
) -> dict[str, Any]:
    """What the templates need to know."""
    engine = engine_named(repository.engine)
    release = engine.launch and engine.launch.default_release
    excluded = None
    if repository.kind == "plugin" and release and not repository.pinned_in:
        excluded = excluding_requirement(survey, repository.folder, repository.engine, release)
    build = survey.text(f"{repository.folder}/setup.py") if repository.kind == "plugin" else ""
    for_cuda = "CUDAExtension" in build
    cpu = read_tiers(survey.root).get("cpu")
    branch = git(survey.root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    for_hardware = for_cuda or any("platform" in group for group in repository.groups)
    needs_gpu = for_cuda or engine.starter.needs_gpu_runner
    return {
        "rebuild": package.rebuild
        if (package := engine.launch and engine.launch.package)
        else None,
        "has_submodules": survey.has(".gitmodules"),
        "has_large_files": "filter=lfs" in survey.text(".gitattributes"),
        "repository": repository,
        "server_names": _server_names(repository),
        "kind": repository.kind,
        "engine": repository.engine,
        "starter": engine.starter,
        "release": release,
        "excluded_by": excluded,
        "for_hardware": for_hardware,
        "needs_gpu": needs_gpu,
        "command": command,
        "toolchain": toolchain(survey),
        "tests_use_url": survey.first(re.compile("SERVEGATE_URL|OPENAI_BASE_URL"), survey.tests()),
        "plan": plan.name,
        "branch": branch.removeprefix("origin/") or "main",
        "tier": cpu if cpu and (cpu.paths or cpu.manifest) else None,
        "pythons": pythons(survey),
    }


def _server_names(repository: Repository) -> list[str]:
    if len(repository.services) == 1:
        return ["deployment"]
    names = (f"{Path(one.file).with_suffix('')}-{one.name or ''}" for one in repository.services)
    return [re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[-60:].lstrip("-") for name in names]


def render(name: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    # GitHub has taken Jinja's own braces.
    environment = Environment(
        loader=PackageLoader("servegate._cli"),
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    environment.filters["string"] = lambda text: json.dumps(text, ensure_ascii=False)
    environment.filters["shell"] = shlex.quote
    return environment.get_template(name).render(values)


def blanks(text: str) -> Iterator[tuple[int, str]]:
    """Each comment that says what to fill in, with the number of the line that it stands above."""
    for found in re.finditer(rf"(?m)^ *# {BLANK}: (.*\n(?: *#.*\n)*)", text):
        yield text.count("\n", 0, found.end()) + 1, re.sub(r"\n *#", "", found[1]).strip()
