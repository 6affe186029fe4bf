"""What earlier starts of a server, in a baseline or in this run, mean for the next."""

from collections.abc import Collection

from msgspec import Struct


class EarlierStarts(Struct, frozen=True, kw_only=True):
    # The type of the baseline's weights: "auto" where the engine chose it. None: no baseline tells.
    baseline_dtype: str | None = None
    # The models that have answered, each with its revision.
    served: Collection[tuple[str | None, str | None]] = ()


FIRST_START = EarlierStarts()
