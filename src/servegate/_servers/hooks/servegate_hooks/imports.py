"""Acting on what the server imports, without importing anything sooner than it would."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

Path = Sequence[str]


class _Patcher:
    def __init__(self, name: str, patch: Callable[[ModuleType], None]) -> None:
        self._name, self._patch, self._asking = name, patch, False

    def find_spec(self, name: str, path: Path | None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._asking:
            return None
        self._asking = True
        try:
            spec = find_spec(name)
        finally:
            self._asking = False
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_patch(module: ModuleType) -> None:
                run(module)
                self._patch(module)

            spec.loader.exec_module = run_and_patch  # type: ignore[method-assign]
        return spec


def after_import(name: str, patch: Callable[[ModuleType], None]) -> None:
    """Call `patch` with this module once it has run, and before its importer goes on."""
    sys.meta_path.insert(0, _Patcher(name, patch))


class _Logger:
    def __init__(self, file: str) -> None:
        self._file, self._last = file, ""

    def find_spec(self, name: str, path: Path | None, target: object = None) -> None:
        """Many modules are only looked for. The next search shows whether one was imported."""
        last, self._last = self._last, name
        if last in sys.modules:
            with contextlib.suppress(OSError), open(self._file, "a") as file:  # noqa: PTH123
                file.write(f"{last}\n")


def log_imports(file: str) -> None:
    """Add the name of each module that is imported to `file`."""
    sys.meta_path.insert(0, _Logger(file))
