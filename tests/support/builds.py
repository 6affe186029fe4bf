"""Programs from conda-forge, for tests that start them in their own way."""

import os
import tempfile
from pathlib import Path

from servegate._records.events import silent
from servegate._records.finding import Scope
from servegate._servers.install.conda import installed_programs

# Where `.ci/run` keeps its tools.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "servegate-ci")


def llama_server(build):
    """The `llama-server` of a build, such as 8646."""
    return conda_program("llama.cpp", str(build), "llama-server")


def conda_program(package, version, program):
    with (
        tempfile.TemporaryDirectory() as logs,
        installed_programs(Scope(package), package, version, Path(logs, "log"), silent) as folder,
    ):
        return folder / program
