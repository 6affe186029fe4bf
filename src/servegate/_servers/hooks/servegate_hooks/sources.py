"""Loads the server's modules from a checkout, or with their lines recorded, or both.

A checkout is a new folder in each `diff`, so bytecode is kept by the content of its source.
"""

from __future__ import annotations

import _imp
import contextlib
import hashlib
import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, cache: str) -> None:
        super().__init__(name, path)
        self._cache = cache

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        key = hashlib.sha256(repr((sys.version, sys.flags.optimize)).encode() + source)
        kept = Path(self._cache, key.hexdigest()[:32])
        with contextlib.suppress(OSError, EOFError, ValueError):
            code: CodeType = marshal.loads(kept.read_bytes())
            _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
            return code
        code = self.source_to_code(source, self.path)
        with contextlib.suppress(OSError):
            (partial := kept.with_suffix(f".{os.getpid()}")).write_bytes(marshal.dumps(code))
            partial.replace(kept)
        return code


class _Finder:
    def __init__(self, job: dict[str, Any]) -> None:
        self._tree, self._cache = job["tree"], job["bytecode"]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        folder = Path(self._tree["folder"])
        if name.partition(".")[0] != folder.name:
            return None
        spec = PathFinder.find_spec(name, path if "." in name else [str(folder.parent)])
        if spec is None:
            return self._built(name)
        if type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path, self._cache)
        return spec

    def _built(self, name: str) -> ModuleSpec | None:
        """What only a build makes comes from the release. A file that was deleted stays missing."""
        package, *inner = name.split(".")
        release = PathFinder.find_spec(package)
        if not (release and release.submodule_search_locations):
            return None
        parent = Path(release.submodule_search_locations[0], *inner[:-1])
        spec = PathFinder.find_spec(name, [str(parent)])
        is_built = inner[0] in self._tree["built"]
        return spec if spec and (is_built or type(spec.loader) is ExtensionFileLoader) else None


def take_over(job: dict[str, Any]) -> None:
    sys.meta_path.insert(0, _Finder(job))
