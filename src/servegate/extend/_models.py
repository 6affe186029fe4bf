"""The public names for models, their families, the parrot, and their numbers."""

from servegate._apis.pooling import PoolingRoute, pooling_routes
from servegate._checks.agreement import AnswerPair, FixedAnswer, expect_agreement
from servegate._checks.answers import Answer, free_request, scripted
from servegate._checks.circles import circle, moving_circle, near_twins
from servegate._checks.other_parsers import other_parsers_of, serving_with
from servegate._checks.own_code import expect_own_answers, run_own_code
from servegate._checks.parrot import parrot_of, require_raw_completions, tried_parrot
from servegate._checks.parrot_driver import ParrotDriver, Scripted
from servegate._checks.parrot_prompts import words_in
from servegate._checks.precision import precision_of
from servegate._checks.snapshots import keep_answer
from servegate._models.family import THINK, Family, ParserNames, families
from servegate._models.model import Model
from servegate._models.own_code import Computed
from servegate._models.parrot.adapters import ADAPTER_OPTIONS, ADAPTERS, UNFIT_ADAPTERS
from servegate._models.parrot.pooling import pooled, token_count
from servegate._models.parrot.script import DICE, DIE, END, LAG, RUNNER_UP
from servegate._models.turns import Call, Style, Turn, Unwritable, Written
from servegate._records.snapshot import FROM_THE_CACHE, IN_A_BATCH

__all__ = [
    "ADAPTERS",
    "ADAPTER_OPTIONS",
    "DICE",
    "DIE",
    "END",
    "FROM_THE_CACHE",
    "IN_A_BATCH",
    "LAG",
    "RUNNER_UP",
    "THINK",
    "UNFIT_ADAPTERS",
    "Answer",
    "AnswerPair",
    "Call",
    "Computed",
    "Family",
    "FixedAnswer",
    "Model",
    "ParrotDriver",
    "ParserNames",
    "PoolingRoute",
    "Scripted",
    "Style",
    "Turn",
    "Unwritable",
    "Written",
    "circle",
    "expect_agreement",
    "expect_own_answers",
    "families",
    "free_request",
    "keep_answer",
    "moving_circle",
    "near_twins",
    "other_parsers_of",
    "parrot_of",
    "pooled",
    "pooling_routes",
    "precision_of",
    "require_raw_completions",
    "run_own_code",
    "scripted",
    "serving_with",
    "token_count",
    "tried_parrot",
    "words_in",
]
