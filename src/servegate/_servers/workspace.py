"""The folder in which a server is built and started, and the variables that it inherits."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field


class Workspace(Struct, frozen=True, kw_only=True):
    """By default, those of this process at the time when it is made."""

    cwd: Path = field(default_factory=Path.cwd)
    environ: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))

    def which(self, program: str, path: str | None = None) -> str | None:
        """Where a process in this workspace finds the program. `path` is its own PATH, if any."""
        if os.sep in program:
            return shutil.which(self.cwd / program) and str(self.cwd / program)
        folders = (path or self.environ.get("PATH", os.defpath)).split(os.pathsep)
        return shutil.which(program, path=os.pathsep.join(str(self.cwd / one) for one in folders))
