"""Real agent clients from npm, installed once into the cache."""

import platform
import shutil
import subprocess
from functools import cache

from support.builds import CACHE

_CPU = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
# The makers' packages of bare programs, which need no script to run at their installation.
PACKAGES = (
    f"@anthropic-ai/claude-code-linux-{_CPU}@2.1.358",
    f"@openai/codex@0.177.4-linux-{_CPU}",
    f"opencode-linux-{_CPU}@1.19.5",
)


@cache
def installed_clients():
    """The path of each program, by its name."""
    folder = CACHE / "agent-clients"
    if not (mark := folder / "installed").exists() or mark.read_text() != str(PACKAGES):
        shutil.rmtree(folder, ignore_errors=True)
        options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *options, *PACKAGES], check=True)
        mark.write_text(str(PACKAGES))
    names = ("claude", "codex", "opencode")
    return {name: next(one for one in folder.rglob(name) if one.is_file()) for name in names}
