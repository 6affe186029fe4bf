"""Whether a saved request, sent again, is still answered wrongly."""

import re
from collections.abc import Iterator

import msgspec
from msgspec.json import encode
from msgspec.structs import replace

from servegate._apis.apis import prompt_in_body
from servegate._apis.bodies import fields_in
from servegate._apis.payload import JSON
from servegate._checks.numbers import Readback
from servegate._checks.replies import ReplyChecks
from servegate._checks.rules.expect import misses
from servegate._checks.table import named
from servegate._compare.generated import value_at
from servegate._plan.cases import Expect
from servegate._records.errors import UsageError
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Verdict
from servegate._records.generated import RightValue
from servegate._system.secrets import HIDDEN
from servegate._traffic.client.client import Client, Fetch, Reply
from servegate._traffic.generated.normal import METRICS, is_same, normalised, structure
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


def as_fetch(saved: Exchange, body: bytes) -> Fetch:
    return Fetch(saved.path, body, headers=saved.headers, content_type=saved.content_type)


def after_its_first(client: Client, first: Exchange, first_body: bytes, body: bytes) -> bytes:
    """Send the request that `body` follows. Gives `body` with the id of the new reply in it."""
    reply = client.fetch(as_fetch(first, first_body), timeout=client.target.timeout)
    answers = ((first.raw_reply or "").encode(), reply.body)
    old, new = (fields_in(JSON, answer).get("id") for answer in answers)
    return body.replace(encode(old), encode(new)) if old and new else body


def right_values(found: list[Finding]) -> list[RightValue]:
    """What the base answered, where a generated request got another reply."""
    stored = [one.faulty["reply"] for one in found if one.faulty and "reply" in one.faulty]
    try:
        return msgspec.convert(stored, list[RightValue])
    except msgspec.ValidationError as error:
        raise UsageError(f"run.json holds a `reply` that cannot be read: {error}") from None


def still_changed(reply: Reply, model: str, rights: list[RightValue]) -> Iterator[str]:
    for right in rights:
        if right.path.startswith(METRICS):
            raise UsageError("it differs in the metrics, which replay cannot judge")
        flat, path = normalised(reply, model, exact_cache=right.exact_cache), right.path
        flat = structure(flat) if right.only_structure else flat
        if not is_same(path, flat.get(path, msgspec.UNSET), right.value):
            yield value_at(flat, path)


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
