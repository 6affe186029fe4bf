"""Where a workflow installs servegate from."""

import json
import os
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click

from servegate._records.errors import UsageError
from servegate._system.git import git
from servegate._system.text import for_terminal

_SOURCE = re.compile(r"(servegate(\[[\w, ]*\])? *@ *)?(?P<url>[a-z+]+://\S+)|[./].*")


def install_source(given: str | None, root: Path) -> str:
    """A path in the repository at `root` is written from the current folder, as the steps run."""
    return _checked(_own_source() if given is None else given, root)


def _own_source() -> str:
    """Where this copy was installed from, as the installer recorded it."""
    origin = json.loads(metadata.distribution("servegate").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        raise UsageError("cannot tell where servegate was installed from: name that with --source")
    url: str = origin["url"]
    vcs, commit = (origin.get("vcs_info", {}).get(key) for key in ("vcs", "commit_id"))
    if url.startswith("file:") and "archive_info" not in origin:
        folder = Path(unquote(urlsplit(url).path))
        # A runner cannot reach this machine's clone, but it can reach the clone's origin.
        remote = git(folder, "remote", "get-url", "origin") if (folder / ".git").exists() else ""
        remote = re.sub(r"^[\w.-]+@([\w.-]+):", r"https://\1/", remote)
        if remote.startswith(("https://", "http://", "ssh://")):
            url, vcs, commit = remote, "git", commit or git(folder, "rev-parse", "HEAD")
    url = re.sub(r"^(https?://)[^/]*@", r"\1", url)
    if vcs:
        inside = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        return f"{vcs}+{url}@{commit}{inside}"
    return unquote(urlsplit(url).path) if url.startswith("file:") else url


def _checked(source: str, root: Path) -> str:
    """Never a bare name: a package of that name on an index would be a stranger's."""
    if not source.startswith("/") and "/" in source and Path(source).exists():
        source = f"./{source.removeprefix('./')}"
    match = _SOURCE.fullmatch(source)
    if not match or "${{" in source:
        raise UsageError(
            f"--source: '{source}' is not a URL or a path. servegate is on no package index: "
            "write git+https://HOST/servegate@TAG, or ./PATH"
        )
    if re.search(r"https?://[^/]*@", source):
        raise UsageError("--source holds a credential, which the workflow would publish")
    inside = Path(os.path.normpath(Path.cwd() / source)).is_relative_to(root)
    if source.startswith("/") and inside:
        source = f"./{os.path.relpath(source)}"
    if not inside or "file://" in source:
        note = (
            f"note: the workflow installs servegate from {source}, which a hosted runner cannot "
            "reach. Set SERVEGATE_SOURCE in it to a git URL."
        )
        click.echo(for_terminal(note), err=True)
    return source
