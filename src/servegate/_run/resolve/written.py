"""A plan as it is written, before any option changes it."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from servegate._plan.cases import Size
from servegate._plan.plan import Plan
from servegate._records.errors import UsageError
from servegate._run.resolve.builtin import builtin_plan
from servegate._run.resolve.options import Options
from servegate._traffic.workloads.builtin import BUILTIN_CASES

if TYPE_CHECKING:
    from servegate._plan.document import Document


class Written(NamedTuple):
    """A plan before any option, with notes on it, and the file to point at in errors."""

    plan: Plan
    notes: list[str]
    document: "Document | None"


def read_written(path: Path | None, options: Options) -> Written:
    """With no path, it is the built-in plan."""
    return _read(path, options.size) if path else Written(*builtin_plan(options), None)


def _read(path: Path, size: Size | None) -> Written:
    from servegate._plan import inference_perf
    from servegate._plan.document import read_document
    from servegate._plan.reader import read_plan_document

    document = read_document(path)
    plain = document.root.plain()
    if (
        isinstance(plain, dict)
        and "servers" not in plain
        and inference_perf.is_inference_perf(plain)
    ):
        return Written(*inference_perf.convert(plain, path), None)
    return Written(*read_plan_document(document, BUILTIN_CASES, size), document)


def without_retired(plan: Plan) -> tuple[Plan, dict[str, str]]:
    """A server whose `start` is waived is retired. Gives the reason for each, by its name."""
    why = {name: s.waive["start"] for name, s in plan.servers.items() if "start" in s.waive}
    for name, spec in plan.servers.items():
        if kept := why.keys() & {f"{name}+{variant}" for variant in spec.variants}:
            raise UsageError(f"'{kept.pop()}' is retired, so take it out of `variants`")
    return replace(plan, servers={n: s for n, s in plan.servers.items() if n not in why}), why
