"""The public names for engines and their settings."""

from servegate._engines.arithmetic import Arithmetic, Precision
from servegate._engines.launch import Image, Launch, Package
from servegate._engines.parsers import Parser, Parsers
from servegate._engines.profile import (
    Defect,
    Engine,
    Gauge,
    Generating,
    Pins,
    Reading,
    Sampler,
    Tokenize,
)
from servegate._engines.settings import (
    Control,
    Controls,
    EngineSetting,
    Growth,
    ParrotForm,
    Signature,
)

__all__ = [
    "Arithmetic",
    "Control",
    "Controls",
    "Defect",
    "Engine",
    "EngineSetting",
    "Gauge",
    "Generating",
    "Growth",
    "Image",
    "Launch",
    "Package",
    "ParrotForm",
    "Parser",
    "Parsers",
    "Pins",
    "Precision",
    "Reading",
    "Sampler",
    "Signature",
    "Tokenize",
]
