"""The plan file that is used when none is named."""

from pathlib import Path

from servegate._records.errors import UsageError

PLAN_NAMES = ("servegate.yaml", "servegate.yml")


def default_plan(folder: Path = Path()) -> Path | None:
    """The plan in `folder`, if it has one. Two are refused, since one would be ignored."""
    found = [folder / name for name in PLAN_NAMES if (folder / name).exists()]
    if found[1:]:
        raise UsageError(f"both {found[0]} and {found[1]} exist: remove one, or name the plan")
    return found[0] if found else None
