"""Whether a saved request, sent again, is still answered wrongly."""

import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from servegate._apis.apis import prompt_in_body
from servegate._checks.numbers import Readback
from servegate._checks.replies import ReplyChecks
from servegate._checks.rules.expect import misses
from servegate._checks.table import named
from servegate._plan.cases import Expect
from servegate._records.errors import UsageError
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Verdict
from servegate._system.secrets import HIDDEN
from servegate._traffic.workloads.suites.grade import grade
from servegate._traffic.workloads.suites.question import Question


def faults_in(now: Exchange, saved: Exchange, body: bytes, found: list[Finding]) -> Iterator[str]:
    """What is wrong with the new reply. `found` are the saved run's findings about the request."""
    now = replace(now, phase=saved.phase, expected=saved.expected)
    blamed = [f for f in found if f.verdict in (Verdict.FAIL, Verdict.KNOWN)]
    names = {finding.check for finding in blamed}
    checks = ReplyChecks(c for c in named(["all"]) if c.group == "basic" or c.name in names)
    checks.judge(saved.scope, now, body)
    yield from (f"{fault.check}: {fault.message}" for fault in checks.faults())
    right = _gives_expected_answer(now, saved, body)
    if right is False:
        yield "it is not the expected answer"
    for finding in blamed:
        for name, wanted in (finding.faulty or {}).items():
            if name == "expect":
                yield from _still_missed(wanted, now)
                continue
            before, after = (msgspec.to_builtins(getattr(e, name, None)) for e in (saved, now))
            if wanted is not None and after != wanted:
                yield f"{finding.check}: `{name}` is still not what was expected"
            elif wanted is None and after == before and not right:
                yield f"{finding.check}: `{name}` is the same as when this check failed"


def _still_missed(wanted: object, now: Exchange) -> list[str]:
    """What the reply lacks of a case's `expect`, as a finding has stored it."""
    try:
        missed = list(misses(msgspec.convert(wanted, Expect), now))
    except (msgspec.ValidationError, re.error) as error:
        raise UsageError(f"run.json holds an `expect` that cannot be read: {error}") from None
    return [f"expect: {miss.message}" for miss in missed]


def _gives_expected_answer(now: Exchange, saved: Exchange, body: bytes) -> bool | None:
    """None if no answer is known. A load's prompt need not ask for the numbers in its media."""
    expected = saved.expected
    if not expected or HIDDEN in expected:
        return None
    if saved.item is not None:
        prompt = prompt_in_body(saved.content_type, body, saved.path)
        listed = prompt.rpartition("\nChoices:\n")
        options = re.findall(r"^[A-Z]\. (.*)", listed[2], re.MULTILINE) if listed[1] else []
        answers = tuple(expected.split(" | "))
        question = Question(id=saved.item, text="", options=tuple(options), answers=answers)
        return grade(question, now.text)[1]
    if saved.phase == "probe" and re.fullmatch(r"\d{4}( \d{4})*", expected):
        return Readback(tuple(expected.split()), now).right
    return None
