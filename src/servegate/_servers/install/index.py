"""Asking the user's package index, through uv."""

import configparser
import contextlib
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from servegate._records.errors import RunnerError
from servegate._system.commands import CommandError, output
from servegate._system.text import shorten

_UV_INDEXES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL")


def uv_command(*arguments: str, in_project: bool = False) -> list[str]:
    """Unless `in_project`, uv is kept from the settings of the project in the current folder.

    Those are for the project's own dependencies, and would override an engine's.
    """
    return [
        find_uv_bin(),
        "--color",
        "never",
        *([] if in_project else ["--project", "/"]),
        *arguments,
    ]


def uv_environment(
    inherited: Mapping[str, str] = os.environ, *, for_project: bool = False
) -> dict[str, str]:
    """Our environment, with the indexes that uv would not find by itself: pip's, and the project's.

    Of the project's, only one that replaces the default counts, unless its packages are wanted.
    An index's URL may hold a password, so it never goes on a command line.
    """
    pip = _pip_settings()
    carried = {"UV_HTTP_TIMEOUT": "300", "SSL_CERT_FILE": pip.get("cert", "")}
    if not _uv_has_an_index():
        carried["UV_DEFAULT_INDEX"] = pip.get("index-url", "")
        carried["UV_INSECURE_HOST"] = " ".join(pip.get("trusted-host", "").split())
        if extra := pip.get("extra-index-url", "").split():
            # pip takes the best version of any index; uv would stop at the first that has the name.
            carried |= {"UV_INDEX": " ".join(extra), "UV_INDEX_STRATEGY": "unsafe-best-match"}
    project = list(_indexes_in(_project_files()))
    if mirror := next((url for url, is_default in project if is_default), None):
        carried["UV_DEFAULT_INDEX"] = mirror
    if more := [url for url, is_default in project if for_project and not is_default]:
        carried["UV_INDEX"] = " ".join([*more, carried.get("UV_INDEX", "")]).strip()
    if "UV_INDEX_URL" in inherited:
        carried.pop("UV_DEFAULT_INDEX", None)
    return {name: value for name, value in carried.items() if value} | dict(inherited)


def each_index(env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """`env` once for each index that uv is set to use, changed so that it asks that one first."""
    rest = {name: value for name, value in env.items() if name not in _UV_INDEXES}
    rest["UV_INDEX_STRATEGY"] = "first-index"
    listed = [
        (url, name in _UV_INDEXES[:2]) for name in _UV_INDEXES for url in env.get(name, "").split()
    ]
    listed += _indexes_in(_uv_files())
    if not any(is_default for _, is_default in listed):
        yield rest | {"UV_NO_CONFIG": "1"}
    for url, _ in listed:
        yield rest | {"UV_INDEX": url}


def resolve(requirements: Sequence[str], *options: str) -> list[str]:
    """Pin requirements as an install would, without installing."""
    quiet = ("--quiet", "--no-header", "--no-annotate", "--python", sys.executable)
    command = uv_command("pip", "compile", "-", *quiet, *options)
    return _ask(command, uv_environment(), requirements).splitlines()


def lacks(package: str, version: str) -> bool:
    """Whether the index has the package, and not that version. False if it does not answer."""

    def has(requirement: str) -> bool:
        with contextlib.suppress(RunnerError):
            return bool(resolve([requirement], "--no-deps", "--universal", "--no-build"))
        return False

    return not has(f"{package}=={version}") and has(package)


def versions(package: str) -> list[str]:
    """The final releases of a package that this machine can install, oldest first."""
    env = uv_environment()
    if index := env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL"):
        env["PIP_INDEX_URL"] = index
    # uv cannot list versions, so it runs pip for that.
    pip = uv_command("tool", "run", "--quiet", "--python", sys.executable, "pip")
    listing = _ask([*pip, "index", "versions", package], env, [package])
    found = re.search(r"^Available versions: (.*)", listing, re.MULTILINE)
    return found[1].split(", ")[::-1] if found else []


def _ask(command: list[str], env: dict[str, str], about: Sequence[str]) -> str:
    try:
        return output(command, env=env, input="\n".join(about), timeout=600)
    except CommandError as error:
        message = f"cannot find {', '.join(about)} in the package index: {error}"
        raise RunnerError(message, error.log) from None


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _uv_files() -> list[Path]:
    """uv's settings for the user and the system."""
    own = Path(os.environ.get("UV_CONFIG_FILE") or _config_home() / "uv" / "uv.toml")
    return [own, Path("/etc/uv/uv.toml")]


def _project_files() -> list[Path]:
    folders = (Path.cwd(), *Path.cwd().parents)
    return [folder / name for folder in folders for name in ("uv.toml", "pyproject.toml")]


def _indexes_in(files: Sequence[Path]) -> Iterator[tuple[str, bool]]:
    """The indexes in uv's files, each with whether it replaces uv's default one."""
    for file in map(Path.absolute, files):
        try:
            settings = tomllib.loads(file.read_text())
        except (OSError, ValueError):
            continue
        if file.name == "pyproject.toml":
            settings = settings.get("tool", {}).get("uv", {})
        for index in settings.get("index", []):
            if not index.get("explicit"):
                name = f"{index['name']}=" if "name" in index else ""
                url = (
                    index["url"] if "://" in index["url"] else (file.parent / index["url"]).as_uri()
                )
                yield name + url, index.get("default", False)
        for table in (settings, settings.get("pip", {})):
            yield from ((url, False) for url in table.get("extra-index-url", []))
            if "index-url" in table:
                yield table["index-url"], True


def _uv_has_an_index() -> bool:
    for file in _uv_files():
        with contextlib.suppress(OSError):
            if re.search(rb"(?m)^\s*(\[\[index\]\]|index-url)", file.read_bytes()):
                return True
    return any(os.environ.get(name) for name in _UV_INDEXES)


def _pip_settings() -> dict[str, str]:
    """pip's settings for `install`, from its files in its order, and then from the environment."""
    system = [*os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
    user = [Path.home() / "Library/Application Support", _config_home()]
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    files = [
        *(Path(folder, "pip/pip.conf") for folder in system),
        Path("/etc/pip.conf"),
        Path.home() / ".pip/pip.conf",
        *(folder / "pip/pip.conf" for folder in user),
        Path(sys.prefix, "pip.conf"),
        Path(chosen),
    ]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([] if chosen == os.devnull else files)
    except (configparser.Error, UnicodeError) as error:
        raise RunnerError(f"cannot read pip's settings: {shorten(str(error))}") from None
    pairs = [
        pair for name in ("global", "install") if name in parser for pair in parser.items(name)
    ]
    pairs += [(name[4:].lower(), v) for name, v in os.environ.items() if name.startswith("PIP_")]
    return {name.replace("_", "-"): value for name, value in pairs}
