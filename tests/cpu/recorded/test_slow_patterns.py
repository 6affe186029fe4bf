"""Regular expressions from outside, on texts that make `re` backtrack without end."""

import json

import pytest

from servegate._checks.rules.log import log
from servegate._plan.servers import LogRules
from servegate._records.finding import Scope
from support.cli import findings, servegate
from support.plans import write_plan
from support.recordings import Scripted, chat, write

SENTENCE = "This is an ordinary sentence that a model might well write in its answer."
PATTERNS = pytest.mark.parametrize(
    ("pattern", "verdict", "status"),
    [(r"^(\w+\s?)*$", "fail", 1), (r"^(\w|[a-z]|[^.])*$", "error", 3)],
)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("servegate._checks.patterns.LIMIT_S", 0.2)


def verdicts(workdir, line, text, check, **keys):
    write(workdir / "a.jsonl", line, line)
    with Scripted(lambda prompt: {"text": text} if prompt == "mine" else {}) as server:
        case = {"name": "mine", "recorded": "a.jsonl"} | keys
        plan = write_plan(workdir, {"s": {"url": server.url}}, [case], probes=True)
        status = servegate("run", plan, "--checks", "capacity").exit_code
    return status, [found["verdict"] for found in findings("servegate-results", check=check)]


@PATTERNS
def test_in_a_recorded_schema(workdir, pattern, verdict, status):
    schema = {"type": "object", "properties": {"a": {"type": "string", "pattern": pattern}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema, "strict": True}}
    line, text = chat("mine", response_format=wanted), json.dumps({"a": SENTENCE})
    assert verdicts(workdir, line, text, "json_schema") == (status, [verdict])


@PATTERNS
def test_in_what_a_case_expects(workdir, pattern, verdict, status):
    found = verdicts(workdir, chat("mine"), SENTENCE, "expect", expect={"pattern": pattern})
    assert found == (status, [verdict])


@PATTERNS
def test_in_a_rule_for_the_log(pattern, verdict, status):
    [found] = log.findings(Scope(), LogRules(must=[pattern]), SENTENCE)
    assert found.verdict == verdict
    assert pattern in found.message
