"""The public names for engines and their settings."""

from servegate._engines.arithmetic import Arithmetic, Precision
from servegate._engines.launch import Image, Launch, Package
from servegate._engines.parsers import Parser, Parsers
from servegate._engines.profile import (
    Defect,
    Engine,
    EngineSetting,
    Gauge,
    Generating,
    Growth,
    Pins,
    Reading,
    Sampler,
    Signature,
    Tokenize,
)

__all__ = [
    "Arithmetic",
    "Defect",
    "Engine",
    "EngineSetting",
    "Gauge",
    "Generating",
    "Growth",
    "Image",
    "Launch",
    "Package",
    "Parser",
    "Parsers",
    "Pins",
    "Precision",
    "Reading",
    "Sampler",
    "Signature",
    "Tokenize",
]
