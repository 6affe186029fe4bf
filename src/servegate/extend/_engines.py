"""The public names for engines."""

from servegate._engines.profile import Defect, Engine, Signature, Tokenize

__all__ = ["Defect", "Engine", "Signature", "Tokenize"]
