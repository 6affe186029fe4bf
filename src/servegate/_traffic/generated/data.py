"""Loads the tables that lie beside this file, or an engine's own."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml


@cache
def data_file(name: str | Path) -> Any:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((Path(__file__).parent / name).read_bytes(), loader)
