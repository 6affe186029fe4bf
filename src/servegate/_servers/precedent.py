"""The old form."""

from servegate._servers.earlier import FIRST_START, EarlierStarts

Precedent = EarlierStarts
NONE = FIRST_START
