"""Runs the checks of a single reply on every reply, and keeps the first fault of each kind."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from servegate._apis.asked import read_request
from servegate._checks.define import Definition
from servegate._checks.outcomes import NotSupported, Outcome, Unjudged, Untestable
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope
from servegate._records.symptoms import symptom_of


@dataclass
class _Fault:
    first: Outcome
    count: int = 0


class ReplyChecks:
    """Call `judge` with each exchange, and `findings` at the end."""

    def __init__(self, checks: Iterable[Definition]) -> None:
        self._checks = {one.name: one for one in checks if one.every_reply}
        self._judged: Counter[tuple[Scope, str]] = Counter()
        self._faults: dict[tuple[Scope, str, str | None, str], _Fault] = {}

    def judge(self, scope: Scope, reply: Exchange, body: bytes) -> None:
        if not (reply.ok and self._checks):
            return
        request = read_request(reply.path, reply.content_type, body)
        for name, check in self._checks.items():
            assert check.every_reply
            try:
                self._judged[scope, name] += bool(check.every_reply(request, reply))
            except NotSupported:
                pass
            except Exception as error:
                crash = Unjudged(f"the check raised {error!r}", reply)
                outcome = error if isinstance(error, Outcome) else crash
                outcome.reply = outcome.reply or reply
                self._judged[scope, name] += 1
                symptom = outcome.symptom or symptom_of(outcome.received, outcome.expected, reply)
                key = (scope, name, outcome.code, symptom)
                self._faults.setdefault(key, _Fault(outcome)).count += 1

    def faults(self) -> Iterator[Finding]:
        for (scope, name, *_), fault in self._faults.items():
            more = f" (and in {fault.count - 1:,} more replies)" if fault.count > 1 else ""
            fault.first.message = fault.first.args[0] + more
            fault.first.share = fault.count, self._judged[scope, name]
            yield self._checks[name].finding(scope, fault.first)

    def verdicts(self, scope: Scope) -> Iterator[Finding]:
        """A finding for each check that does nothing but judge replies, and found no fault."""
        faulty = {name for _, name, *_ in self._faults}
        for name, check in self._checks.items():
            if check.kind == "reply" and name not in faulty:
                count = sum(n for (_, other), n in self._judged.items() if other == name)
                unused = Untestable("no reply of this run gave it anything to judge")
                yield check.finding(scope, f"it held in {count:,} replies" if count else unused)
