"""A real llama.cpp server binary, and a small chat model in its format."""

import shutil
import tempfile
from pathlib import Path

from servegate._plan.servers import Server
from servegate._records.events import silent
from servegate._records.finding import Scope
from servegate._servers.launch.gguf import converted
from support.builds import llama_server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"


def llama_files():
    """The paths of `llama-server` and of SmolLM2 as GGUF, for tests that need the files."""
    spec = Server(model=MODEL, revision=REVISION)
    with (
        tempfile.TemporaryDirectory() as logs,
        converted(Scope("llama"), spec, Path(logs, "log"), silent) as (gguf, _),
    ):
        return Path(shutil.which("llama-server") or llama_server(9222)), gguf
