"""Runs one tier in a fresh environment of any Python, with or without servegate in it."""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from servegate._records.errors import RunnerError, UsageError
from servegate._records.finding import Finding, Scope, Verdict
from servegate._servers.install.index import uv_command, uv_environment
from servegate._system.commands import CommandError, output
from servegate._system.processes.process import run_on_terminal
from servegate._tiers.layout import Layout

_PORTABLE = "servegate_portable"
_BARE = (
    ". Its environment had pytest alone: if an import failed, list what the tests need in "
    'pyproject.toml under [tool.servegate], as in test-requirements = ["-e .", "numpy"]'
)


def run_tier(layout: Layout, tier: str, python: str, pytest_args: Sequence[str]) -> Finding:
    """`fail` if pytest does, and `error` if the environment cannot be made."""
    requirements = _as_arguments(layout.tier(tier).requirements)
    with tempfile.TemporaryDirectory(prefix="servegate-tier-") as name:
        folder = Path(name)
        try:
            _make_environment(folder / "env", python, requirements, layout.root)
        except RunnerError as error:
            return Scope().finding("tier", Verdict.ERROR, f"Python {python}: {error}")
        status = _pytest(folder, layout, tier, pytest_args)
    if status:
        text = f"Python {python}: pytest exited with {status}{'' if requirements else _BARE}"
        return Scope().finding("tier", Verdict.FAIL, text)
    return Scope().finding("tier", Verdict.PASS, f"Python {python}")


def _as_arguments(requirements: list[str]) -> list[str]:
    """Entries such as `-e .` and `-r FILE` are several words; a requirement is one."""
    try:
        return [
            w for line in requirements for w in (shlex.split(line) if line[0] == "-" else [line])
        ]
    except ValueError as error:
        raise UsageError(f"cannot read test-requirements: {error}") from None


def _make_environment(env: Path, python: str, requirements: list[str], root: Path) -> None:
    # pyenv's shims hide every version but the selected one from uv.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    hidden = [
        str(folder)
        for folder in sorted(pyenv.glob("versions/*/bin"))
        if f"{folder.parent.name}.".startswith(f"{python}.")
    ]
    search = [os.environ.get("PATH", os.defpath), *hidden]
    environ = uv_environment() | {"PATH": os.pathsep.join(search)}
    venv = ["venv", "--no-project", f"--python={python}", str(env)]
    install = ["pip", "install", f"--python={env}", "pytest>=7", *requirements]
    for failure, arguments, cwd in (
        ("uv could not find or get this Python", venv, None),
        ("the test requirements could not be installed", install, root),
    ):
        try:
            output(
                uv_command("--quiet", *arguments, in_project=True),
                cwd=cwd,
                env=environ,
                timeout=None,
            )
        except CommandError as error:
            raise RunnerError(f"{failure}\n{error.log or error}") from None


def _pytest(folder: Path, layout: Layout, tier: str, pytest_args: Sequence[str]) -> int:
    plugins, selection, env = folder / "plugins", folder / "selection.json", folder / "env"
    shutil.copytree(Path(__file__).with_name("portable"), plugins / _PORTABLE)
    selection.write_text(json.dumps(layout.selection(tier)))

    def ahead(variable: str, path: Path) -> str:
        return os.pathsep.join(filter(None, (str(path), os.environ.get(variable))))

    environ = os.environ | {
        "VIRTUAL_ENV": str(env),
        "PATH": ahead("PATH", env / "bin"),
        "PYTHONPATH": ahead("PYTHONPATH", plugins),
    }
    command = [str(env / "bin/python"), "-m", "pytest", "-p", _PORTABLE, "--no-skip"]
    command += [f"--servegate-selection={selection}", *pytest_args]
    return run_on_terminal(command, environ, layout.root)
