"""The merge gate for LLM and VLM serving.

The names in `__all__`, and those in `servegate.extend`, are the public API. Everything under a
name that starts with an underscore may change in any release.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from servegate._api import Plan, load_plan, run_plan
    from servegate._records.errors import RunnerError, ServegateError, UsageError
    from servegate._records.finding import Finding, Verdict
    from servegate._records.run import CaseResult, Run
    from servegate._system.store import load_run
    from servegate._system.version import __version__ as __version__
    from servegate._traffic.workloads.suites.extract import extract_choice

__all__ = [
    "CaseResult",
    "Finding",
    "Plan",
    "Run",
    "RunnerError",
    "ServegateError",
    "UsageError",
    "Verdict",
    "extract_choice",
    "load_plan",
    "load_run",
    "run_plan",
]

# pytest imports this package at every start, through the plugin, so the names load on first use.
_HOMES = {
    "_api": ("Plan", "load_plan", "run_plan"),
    "_records.errors": ("RunnerError", "ServegateError", "UsageError"),
    "_records.finding": ("Finding", "Verdict"),
    "_records.run": ("CaseResult", "Run"),
    "_system.store": ("load_run",),
    "_system.version": ("__version__",),
    "_traffic.workloads.suites.extract": ("extract_choice",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"servegate.{home}"), name)
        raise AttributeError(f"module 'servegate' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
