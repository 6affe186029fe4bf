"""What is wrong with one reply: by the checks of any reply, and by its known answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from servegate._checks.define import Definition
from servegate._checks.outcomes import Outcome, Wrong, unanswered
from servegate._checks.recorded import end_of, miss_of
from servegate._checks.replies import ReplyChecks
from servegate._models.parrot.script import DICE
from servegate._records.exchange import Choice, Exchange
from servegate._records.finding import Finding, Scope, Verdict
from servegate._run.explore.features import ANSWERS
from servegate._run.explore.scripts import UNMASKED
from servegate._run.explore.writer import Line
from servegate._traffic.workloads.recorded_lines import Expected

CHECK, AREA = "explore", "mixed traffic"
# The parrot gives the token that it copies all but a millionth of the probability.
_SURE = -0.1


@dataclass(frozen=True)
class Fault:
    finding: Finding
    # The place of the request whose reply was wrong. None: the server as a whole went wrong.
    victim: int | None = None
    # It may only mean that the server lacks a feature, which sending the request alone will show.
    may_be_absent: bool = False

    @property
    def unjudged(self) -> bool:
        """Whether it is no verdict on the server, as when that stayed busy."""
        return self.finding.verdict is not Verdict.FAIL


def finding_of(scope: Scope, outcome: Outcome, part: str | None = None) -> Finding:
    return replace(outcome.finding(scope, CHECK, part), area=AREA)


def faults_in(
    scope: Scope, checks: Sequence[Definition], place: int, line: Line, reply: Exchange
) -> list[Fault]:
    """A fault by the `checks` explains any other difference, so the answer is then not compared."""
    if not (reply.ok or reply.hung_up):
        wrong = unanswered("a valid request", reply)
        if "\ufffd" in (reply.error or ""):
            wrong.code = f"stray_byte_{wrong.code}"
        return [Fault(finding_of(scope, wrong), place, end_of(reply) == "refused")]
    if "schema" in line.ask.features and any(UNMASKED.match(c.text) for c in reply.all_choices):
        # The parrot writes JSON with or without a grammar, so that check would not call it ignored.
        way = "streamed" if reply.ttft_ms is not None else "unary"
        message = f"the {way} answer is what the model says with no schema"
        wrong = Wrong(f"{reply.api}.{way}_ignored", message, reply, expected='"a blue"')
        return [Fault(c.finding(scope, wrong), place) for c in checks if c.name == "json_schema"]
    pure = ReplyChecks(checks)
    # They leave some of a probe's properties to the check that sent it.
    pure.judge(scope, replace(reply, phase="timed"), line.request.body)
    if found := [Fault(finding, place) for finding in pure.faults()]:
        return found
    differences = _differences(line, line.right, reply) if line.right else iter(())
    if first := next(differences, None):
        return [Fault(finding_of(scope, first), place, first.code == "unparsed")]
    return []


def _differences(line: Line, right: Expected, reply: Exchange) -> Iterator[Wrong]:
    parsed = reply.tool_calls or reply.reasoning
    if (right.tool_calls or right.reasoning) and reply.text.strip() and not parsed:
        yield Wrong("unparsed", "a call or reasoning came back as plain text", reply)
    if wrong := miss_of(replace(right, prompt_tokens=None, output_tokens=None), reply):
        wrong.message = f"in a reply, {wrong.message}"
        wrong.expected, wrong.received = _around_difference(wrong.expected, wrong.received)
        yield wrong
    if reply.hung_up:
        return
    # Engines differ in whether they count the end token.
    leeway = {"prompt_tokens": 0, "output_tokens": int(right.finish_reason != "length")}
    for name, spare in leeway.items():
        count, found = getattr(right, name), getattr(reply, name)
        if count and found is not None and not 0 <= count - found <= spare:
            message = f"a reply's usage has the wrong count of {name.replace('_', ' ')}"
            yield Wrong(
                name, message, reply, expected=str(count), received=str(found), faulty={name: count}
            )
    for choice in reply.all_choices:
        yield from _odd_logprobs(line, right, reply, choice)


def _odd_logprobs(line: Line, right: Expected, reply: Exchange, choice: Choice) -> Iterator[Wrong]:
    has = line.ask.features
    if "logprobs" not in has or not right.text or has & {*ANSWERS, "stop"}:
        return
    if not choice.logprobs:
        yield Wrong("no_logprobs", "a reply lacks its logprobs", reply, received="none")
        return
    spelled, said = "".join(one.token for one in choice.logprobs).strip(), right.text.strip()
    # Some engines also list the end token.
    if not spelled.startswith(said):
        expected, received = map(repr, _around_difference(said, spelled))
        message = "a reply's logprobs are not those of its tokens"
        yield Wrong("logprob_tokens", message, reply, expected=expected, received=received)
    for one in choice.logprobs:
        if one.logprob < _SURE and one.token not in DICE and one.token in said:
            message = f"the token {one.token!r} was certain, and its logprob says otherwise"
            wrong = Wrong("logprob", message, reply, expected="0", received=f"{one.logprob:.4g}")
            wrong.symptom = "too low"
            yield wrong


def _around_difference(said: str | None, got: str | None) -> tuple[str, str]:
    """Both texts from a little before where they part."""
    said, got = said or "", got or ""
    pairs = enumerate(zip(said, got, strict=False))
    parting = next((place for place, (a, b) in pairs if a != b), min(len(said), len(got)))
    start = max(0, parting - 30)

    def window(text: str) -> str:
        end = parting + 70
        return "..." * bool(start) + text[start:end] + "..." * (len(text) > end)

    return window(said), window(got)
