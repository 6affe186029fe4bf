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

from . import lines

_RECORDER = hashlib.sha256(Path(lines.__file__).read_bytes()).hexdigest()


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, cache: str, recorded: bool) -> None:
        super().__init__(name, path)
        self._cache, self._recorded = cache, recorded

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        how = sys.version, sys.flags.optimize, self._recorded and _RECORDER
        key = hashlib.sha256(repr(how).encode() + source)
        kept = Path(self._cache, key.hexdigest()[:32])
        with contextlib.suppress(OSError, EOFError, ValueError):
            code: CodeType = marshal.loads(kept.read_bytes())
            _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
            return code
        tree = lines.instrumented(source, self.path) if self._recorded else source
        code = compile(tree, self.path, "exec", dont_inherit=True)
        with contextlib.suppress(OSError):
            (partial := kept.with_suffix(f".{os.getpid()}")).write_bytes(marshal.dumps(code))
            partial.replace(kept)
        return code


class _Finder:
    def __init__(self, job: dict[str, Any]) -> None:
        self._tree, self._cache = job.get("tree") or {}, job["bytecode"]
        self._records = bool(job.get("lines"))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        folder = Path(self._tree.get("folder", ""))
        in_tree = name.partition(".")[0] == folder.name
        if in_tree:
            spec = PathFinder.find_spec(name, path if "." in name else [str(folder.parent)])
            if spec is None:
                return self._built(name)
        else:
            spec = self._of_the_others(name, path) if self._records else None
        if spec and type(spec.loader) is SourceFileLoader:
            recorded = self._records and (in_tree or lines.is_recorded(name, spec.loader.path))
            recorded = recorded and lines.is_wanted(name)
            if in_tree or recorded:
                spec.loader = _Loader(name, spec.loader.path, self._cache, recorded)
        return spec

    def _of_the_others(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """What Python would find without us. An editable install has a finder of its own."""
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        asked = (one.find_spec(name, path) for one in later if hasattr(one, "find_spec"))
        return next(filter(None, asked), None)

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
