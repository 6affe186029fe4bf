"""The public names for checks."""

from servegate._checks.breaking import error_goes_unnoticed, reply_when_broken
from servegate._checks.controls import (
    companion_of,
    dice_under_adapters,
    in_flight,
    send_with_header,
    terminated_during,
    try_control,
    use_control,
)
from servegate._checks.counting import Counted, SentCase, spent_on
from servegate._checks.define import (
    Said,
    Verdicts,
    case_check,
    check,
    comparison,
    outcomes_of,
    reply_check,
)
from servegate._checks.deltas import as_read, unmerged
from servegate._checks.deployment import refusals_of_deployment
from servegate._checks.evidence import Check, Evidence
from servegate._checks.generating.session import GeneratedReplies, generated_replies
from servegate._checks.idleness import (
    back_at,
    before_hang_up,
    expect_idle,
    expect_stop_at_hang_up,
    has_other_traffic,
    kv_used,
)
from servegate._checks.needs import Subject
from servegate._checks.outcomes import (
    BeyondModel,
    Blocked,
    NotSupported,
    Outcome,
    Undecided,
    Unjudged,
    Untestable,
    Wrong,
    expect,
    failure_code,
    quote,
    refused,
    served,
    unanswered,
    unserved,
    unsupported,
    way,
)
from servegate._checks.probe import Probe, fixture
from servegate._checks.scenarios import (
    Scenario,
    judge_scenarios,
    offers_scenes,
    on_each_api,
    send_scenarios,
)
from servegate._checks.schemas import could_become_json, is_json, is_valid, misfit
from servegate._checks.scrape import Scrape
from servegate._checks.stream_rules import malformed_stream, stream_faults
from servegate._records.exchange import Choice, Exchange, TokenChoice, ToolCall
from servegate._records.symptoms import FOREIGN
from servegate._system.text import shorten
from servegate._traffic.generated.normal import differing as differing_fields
from servegate._traffic.generated.normal import failure_of, field_of, outcome_of
from servegate._traffic.generated.variation import Variation

__all__ = [
    "FOREIGN",
    "BeyondModel",
    "Blocked",
    "Check",
    "Choice",
    "Counted",
    "Evidence",
    "Exchange",
    "GeneratedReplies",
    "NotSupported",
    "Outcome",
    "Probe",
    "Said",
    "Scenario",
    "Scrape",
    "SentCase",
    "Subject",
    "TokenChoice",
    "ToolCall",
    "Undecided",
    "Unjudged",
    "Untestable",
    "Variation",
    "Verdicts",
    "Wrong",
    "as_read",
    "back_at",
    "before_hang_up",
    "case_check",
    "check",
    "companion_of",
    "comparison",
    "could_become_json",
    "dice_under_adapters",
    "differing_fields",
    "error_goes_unnoticed",
    "expect",
    "expect_idle",
    "expect_stop_at_hang_up",
    "failure_code",
    "failure_of",
    "field_of",
    "fixture",
    "generated_replies",
    "has_other_traffic",
    "in_flight",
    "is_json",
    "is_valid",
    "judge_scenarios",
    "kv_used",
    "malformed_stream",
    "misfit",
    "offers_scenes",
    "on_each_api",
    "outcome_of",
    "outcomes_of",
    "quote",
    "refusals_of_deployment",
    "refused",
    "reply_check",
    "reply_when_broken",
    "send_scenarios",
    "send_with_header",
    "served",
    "shorten",
    "spent_on",
    "stream_faults",
    "terminated_during",
    "try_control",
    "unanswered",
    "unmerged",
    "unserved",
    "unsupported",
    "use_control",
    "way",
]
