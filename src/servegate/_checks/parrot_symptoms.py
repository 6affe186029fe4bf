"""Tells the parrot's own words from any others, to say exactly what came back in a failure."""

import re

from msgspec.structs import replace

from servegate._models.family import THINK
from servegate._models.parrot.script import DICE, RUNNER_UP
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding
from servegate._records.symptoms import CALL, TEXT, on_the_parrot

_WORD = re.compile(r"[A-Za-z]{2,}")
# What the parrot says though its prompt has only a stand-in for it. A marker's words are in that.
_UNPROMPTED = " ".join([*DICE, RUNNER_UP, *THINK, "tool_call"]).encode()


class ParrotSymptoms:
    """Call `add` with each probe, and `refined` with each finding."""

    def __init__(self) -> None:
        # Request id -> `empty`, `foreign`, or nothing for words of the script.
        self._replies: dict[str, str] = {}

    def add(self, reply: Exchange, body: bytes) -> None:
        calls = (f"{call.name} {call.arguments}" for call in reply.tool_calls)
        said = " ".join([reply.reasoning, reply.text, *calls])
        words = [word.encode() for word in _WORD.findall(said)]
        foreign = sum(word not in body and word not in _UNPROMPTED for word in words)
        fault = "foreign" if 2 * foreign > len(words) else "" if said.strip() else "empty"
        self._replies[reply.id] = fault

    def refined(self, finding: Finding) -> Finding:
        fault = self._replies.get(finding.request_id or "")
        # A check of every reply shows whichever came first, and that may have no script.
        if fault is None or finding.share or finding.symptom not in (TEXT, CALL):
            return finding
        symptom = on_the_parrot(finding.symptom, finding.received, finding.expected, fault)
        return replace(finding, symptom=symptom)
