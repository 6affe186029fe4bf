"""What a check raises or yields when it does not pass."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._apis.asked import Asked
from servegate._records.exchange import BUSY, Exchange
from servegate._records.finding import Cause, Finding, Scope, Verdict
from servegate._records.request import Request
from servegate._records.symptoms import symptom_of
from servegate._system.text import shorten


class Outcome(Exception):
    """A verdict with its reason, and the reply that shows it."""

    verdict = Verdict.PASS
    cause: Cause | None = None
    code: str | None = None
    expected: str | None = None
    received: str | None = None
    log: str | None = None
    faulty: dict[str, Any] | None = None
    # Where it is None, it is worked out from what was received.
    symptom: str | None = None
    share: tuple[int, int] | None = None

    def __init__(self, message: str, reply: Exchange | None = None) -> None:
        super().__init__(message)
        self.message, self.reply = message, reply

    def finding(self, scope: Scope, check: str, part: str | None = None) -> Finding:
        found = scope.finding(
            check,
            self.verdict,
            self.message,
            expected=self.expected,
            received=self.received,
            request_id=self.reply.id or None if self.reply else None,
            log=self.log,
            code=self.code,
            part=part,
            cause=self.cause,
        )
        # A finish reason is the server's own word, also where it is shown in quotes.
        is_word = self.faulty and self.faulty.keys() <= {"finish_reason", "native_finish"}
        received = self.received and (self.received.strip("\"'") if is_word else self.received)
        symptom = self.symptom or symptom_of(received, self.expected, self.reply)
        return replace(found, faulty=self.faulty, symptom=found.code and symptom, share=self.share)


class Wrong(Outcome):
    """The server got something wrong.

    `code` names this one way to fail, in lower case with underscores, and must never change.
    What was `received` is the reply's text, unless given. `faulty` names the reply's wrong fields,
    each with its right value or None, so that `servegate replay` can tell if they are still wrong.
    A fault that shows in many scenarios can name one `scenario` for its code, to stay one fault.
    """

    verdict = Verdict.FAIL

    def __init__(
        self,
        code: str,
        message: str,
        reply: Exchange | None = None,
        *,
        expected: str | None = None,
        received: str | None = None,
        log: str | None = None,
        faulty: Mapping[str, Any] | None = None,
        scenario: str | None = None,
    ) -> None:
        super().__init__(message, reply)
        self.code, self.expected, self.received, self.log = code, expected, received, log
        self.faulty, self.scenario = dict(faulty) if faulty else None, scenario
        if reply is not None and reply.error_kind == "client":
            self.verdict = Verdict.ERROR
        if reply is not None and reply.error_kind == "busy":
            self.verdict = Verdict.ERROR
            why = f"not judged, since the server kept answering HTTP {reply.status}"
            self.message = f"{why}: {message}"
            self.args = (self.message,)
        if reply is not None and received is None:
            self.received = quote(reply)
            if reply.ok and faulty is None:
                self.faulty = {"text": None}


class NotSupported(Outcome):
    """The server cannot show this: it refuses the feature, or has no such route or figure."""

    verdict = Verdict.NOT_APPLICABLE


class Untestable(NotSupported):
    """Chance, or what the model said, kept this run from showing it. The server lacks nothing."""

    cause: Cause | None = "untestable"


class BeyondModel(Untestable):
    """The model's greedy answers give the check nothing to judge.

    Other prompts may do better, so a baseline forgives it. A base had the same ones, and does not.
    """

    cause: Cause | None = "model"


class Undecided(Outcome):
    """The evidence allows both answers."""

    verdict = Verdict.INCONCLUSIVE


class Unjudged(Outcome):
    """There is no verdict, and the server is not to blame."""

    verdict = Verdict.ERROR


class Stale(Outcome):
    """What the check compares with describes another workload."""

    verdict = Verdict.STALE


class Waived(NotSupported):
    """The plan waives the check."""

    cause: Cause | None = "waived"


class Blocked(NotSupported):
    """Another check's failure left this one nothing to judge."""

    cause: Cause | None = "not_run"


class Fatal(Outcome):
    """The check's requests end the server, and the finding about that death stands for it."""

    verdict = Verdict.NOT_APPLICABLE
    cause: Cause | None = "died"


def expect(reply: Exchange, **right: Any) -> None:
    """Raise `Wrong` unless each named field of the reply has this value.

    The code is that of the first wrong field, such as `streamed_text` or `unary_finish_reason`.
    """
    for name, value in right.items():
        if (found := getattr(reply, name)) != value:
            way = "streamed" if reply.ttft_ms is not None else "unary"
            raise Wrong(
                f"{way}_{name}",
                f"the {way} reply has the wrong {name.replace('_', ' ')}",
                reply,
                expected=_shown(value),
                received=_shown(found),
                faulty={name: msgspec.to_builtins(value)},
            )


def unanswered(what: str, reply: Exchange) -> Wrong:
    """The outcome for a request that should have been answered, and was not."""
    message = f"{what} failed: {quote(reply)}"
    if reply.media > 1 and refused(reply):
        message += ". For a server that takes fewer images, lower `perception.images` in the plan"
    return Wrong(failure_code(reply), message, reply, expected="an answer")


def unserved(reply: Exchange, what: str, prefix: str = "") -> Outcome | None:
    """For a request that got no answer: `n/a` if `what` was refused, and otherwise a failure."""
    if unsupported(reply):
        return NotSupported(f"{what} is not supported: {quote(reply)}", reply)
    if reply.ok:
        return None
    # Any drawn or forced answer may hold one by chance. The group `api` judges this on purpose.
    if "\ufffd" in (reply.error or ""):
        return Untestable(f"the answer had a broken character, and {quote(reply)}", reply)
    wrong = unanswered(f"a request with {what}", reply)
    wrong.code = f"{prefix}{wrong.code}"
    return wrong


def served(replies: Sequence[Exchange], what: str) -> Sequence[Exchange]:
    """The replies, if all are answers. Otherwise it raises what `unserved` gives."""
    outcomes = [outcome for reply in replies if (outcome := unserved(reply, what))]
    if outcomes:
        raise next((outcome for outcome in outcomes if outcome.code), outcomes[0])
    return replies


def failure_code(reply: Exchange) -> str:
    """How a request failed: `http_500`, `timeout`, `truncated` and so on."""
    return f"http_{reply.status}" if reply.error_kind == "http" else reply.error_kind or "failed"


def refused(reply: Exchange) -> bool:
    """Whether the server turned the request down with a 4xx status. "Not now" is no refusal."""
    return reply.status is not None and 400 <= reply.status < 500 and reply.status not in BUSY


def unsupported(reply: Exchange) -> bool:
    """Whether the server says that it lacks what was asked for."""
    return refused(reply) or reply.status == 501


def way(request: Request | Asked) -> str:
    """`streamed` or `unary`, as codes and messages name them."""
    return "streamed" if request.stream else "unary"


def quote(reply: Exchange) -> str:
    """A reply's text or error, short enough for a message."""
    if not (reply.ok or reply.hung_up):
        return shorten(reply.error or "no reply", 300)
    return f'"{shorten(reply.text, 120)}"' if reply.text.strip() else "no text"


def _shown(value: Any) -> str:
    return msgspec.json.encode(value).decode()
