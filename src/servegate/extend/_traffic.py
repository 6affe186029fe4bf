"""The public names for requests and cases."""

from servegate._plan.cases import Audio, Case, Distribution, Images, Prefix, Video
from servegate._records.request import Dialect

__all__ = ["Audio", "Case", "Dialect", "Distribution", "Images", "Prefix", "Video"]
