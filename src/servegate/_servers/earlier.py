"""What earlier starts of a server, in a baseline or in this run, mean for the next."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from servegate._servers.forks import Templates
    from servegate._servers.lines import Lines


class EarlierStarts(Struct, frozen=True, kw_only=True):
    # The type of the baseline's weights: "auto" where the engine chose it. None: no baseline tells.
    baseline_dtype: str | None = None
    # The models that have answered, each with its revision.
    served: Collection[tuple[str | None, str | None]] = ()
    # The run's templates. Each `side` of a diff has a plain start of its own.
    templates: "Templates | None" = None
    side: str = ""
    # False for a server whose timing or memory counts.
    may_fork: bool = False
    # Whether the side's first start may be a fork too, since no change can alter the imports.
    forks_first: bool = False
    records_lines: bool = False
    # Where it records the lines of a change, beside the head's other servers.
    changed_lines: "Lines | None" = None


FIRST_START = EarlierStarts()
