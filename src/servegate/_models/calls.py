"""The names of `family`, for callers that have not moved there yet."""

from servegate._models.family import DEFAULT_FAMILY as DEFAULT_FORMAT
from servegate._models.family import THINK

__all__ = ["DEFAULT_FORMAT", "THINK"]
