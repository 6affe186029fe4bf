"""What servegate adds to a server's Python. The variable SERVEGATE_HOOKS has the job, as JSON."""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from .imports import after_import, log_imports
from .lines import take_over_script
from .sources import take_over


def job() -> dict[str, Any]:
    return dict(json.loads(os.environ.get("SERVEGATE_HOOKS", "{}")))


def install() -> None:
    asked = job()
    if asked.get("lines"):
        take_over_script()
    if asked.get("tree") or asked.get("lines"):
        take_over(asked)
    if path := asked.get("stand_ins"):
        stand_ins = _load("servegate_stand_ins", Path(path))
        for name, patch in getattr(stand_ins, "AFTER_IMPORT", {}).items():
            after_import(name, patch)
    if path := asked.get("imports"):
        log_imports(path)
    _run_the_hidden_sitecustomize()


def _load(name: str, folder: Path) -> ModuleType:
    from importlib.util import spec_from_file_location

    return _run(spec_from_file_location(name, folder / "__init__.py"))


def _run_the_hidden_sitecustomize() -> None:
    """Python imports only the first that it finds, and the system or the user may have another."""
    ours = Path(__file__).parents[1]
    others = [folder for folder in sys.path if Path(folder) != ours]
    if spec := PathFinder.find_spec("sitecustomize", others):
        _run(spec)


def _run(spec: ModuleSpec | None) -> ModuleType:
    assert spec and spec.loader  # noqa: PT018
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
