"""The public names for showing media to the parrots that see and hear."""

from servegate._checks.showing import levels, specimens
from servegate._checks.showing.formats import formats_of, jpeg_frames
from servegate._checks.showing.options import KIND_OF, with_effect
from servegate._checks.showing.shown import Shown, show
from servegate._checks.showing.specimens import Specimen
from servegate._compare.steady import BROKEN_WAY, REFUSED

__all__ = [
    "BROKEN_WAY",
    "KIND_OF",
    "REFUSED",
    "Shown",
    "Specimen",
    "formats_of",
    "jpeg_frames",
    "levels",
    "show",
    "specimens",
    "with_effect",
]
