"""The public names for models, their families, and the parrot."""

from servegate._checks.answers import Answer, free_request, scripted
from servegate._checks.parrot import parrot_of, require_raw_completions, tried_parrot
from servegate._checks.parrot_driver import ParrotDriver, Scripted
from servegate._checks.parrot_prompts import words_in
from servegate._models.family import THINK, Family, ParserNames, families
from servegate._models.model import Model
from servegate._models.parrot.script import DICE, DIE, END, LAG, RUNNER_UP
from servegate._models.turns import Call, Style, Turn, Unwritable

__all__ = [
    "DICE",
    "DIE",
    "END",
    "LAG",
    "RUNNER_UP",
    "THINK",
    "Answer",
    "Call",
    "Family",
    "Model",
    "ParrotDriver",
    "ParserNames",
    "Scripted",
    "Style",
    "Turn",
    "Unwritable",
    "families",
    "free_request",
    "parrot_of",
    "require_raw_completions",
    "scripted",
    "tried_parrot",
    "words_in",
]
