"""Tells the faults that are known already from new ones, and counts them.

The code of a failure is its symptom and then its features, as in `explore.died.schema.together`.
An entry in the table of defects covers a fault with that symptom and at least those features, so
it is as narrow as the shrunk failure that it was copied from.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from servegate._checks.defects import as_defect
from servegate._engines.defects import defects_in_release, shows
from servegate._engines.profile import Defect
from servegate._models.model import model_of
from servegate._records.finding import Finding, Verdict
from servegate._run.explore.features import Ask, Features, in_order
from servegate._run.explore.judge import CHECK, Fault
from servegate._servers.live import LiveServer

# It took more than one request.
TOGETHER = "together"
# Sizes and times differ between two finds of one fault.
_INCIDENTAL = {"late", "short_answer", "long_answer"}
# After these, a server must be started again.
_RUINOUS = ("died", "stopped_answering", "still_running", "blocks_leaked")
# No fault has this symptom. With such an entry's features, any reply may go wrong in any way.
_SPOILS = "spoils_on_cpu"


def traits(fault: Fault, asks: Sequence[Ask], settings: Sequence[str]) -> list[str]:
    """The features of the request that went wrong, or of all where the server did, and the rest."""
    involved = asks if fault.victim is None else [asks[fault.victim]]
    features = {name for ask in involved for name in ask.features} - _INCIDENTAL
    return [*in_order(features), *settings, *[TOGETHER] * (len(asks) > 1)]


class Known:
    """`declared` are the checks that the plan knows to fail."""

    def __init__(self, declared: Collection[str]) -> None:
        self._declared = set(declared) - {CHECK}
        self._first: dict[str | None, Finding] = {}
        self._reported: list[tuple[str | None, set[str]]] = []
        self._met: set[Defect] = set()
        self._counts: Counter[str | None] = Counter()

    def __len__(self) -> int:
        return self._counts.total()

    def report(self, finding: Finding, traits: Collection[str]) -> None:
        """This fault is a failure of the run, so its like need not be shrunk again."""
        self._reported.append((finding.code, set(traits) if finding.check == CHECK else set()))

    def take(self, live: LiveServer, finding: Finding, traits: Collection[str]) -> bool:
        """Whether the fault is known or reported already. A known one is counted."""
        if finding.verdict is not Verdict.FAIL:
            return False
        if defect := _defect(live, finding, traits):
            self._met.add(defect)
            finding = as_defect(finding, defect)
        elif finding.check not in self._declared:
            return any(code == finding.code and few <= set(traits) for code, few in self._reported)
        self._first.setdefault(finding.code, finding)
        self._counts[finding.code] += 1
        return True

    def hazards(self, live: LiveServer, settings: Sequence[str]) -> dict[Features, Defect]:
        """The features to leave out, since a known defect would ruin the server with them.

        An engine that servegate launches meets each known crash once, and is started again.
        """
        found = {}
        for defect in _defects(live):
            check, symptom, *needs = [*defect.code.split("."), TOGETHER]
            features = in_order(needs)
            spoils = symptom == _SPOILS and not live.spec.gpus
            harms = check == CHECK and (spoils or symptom in _RUINOUS) and features
            applies = set(needs) <= {*features, *settings, TOGETHER}
            due = spoils or defect in self._met or not _launched(live)
            if harms and applies and due:
                # Where they may be those of several requests, one of them has to go altogether.
                apart = defect.code.endswith(f".{TOGETHER}")
                found[frozenset(features[:1] if apart else features)] = defect
        return found

    def findings(self, engine: str) -> Iterator[Finding]:
        for code, finding in self._first.items():
            times = "once" if self._counts[code] == 1 else f"{self._counts[code]:,} times"
            whose = f". A known defect of {engine}: {finding.defect}" if finding.defect else ""
            yield replace(finding, message=f"{finding.message.rstrip('.')} ({times}){whose}")


def _launched(live: LiveServer) -> bool:
    """A command may be only a proxy, and starting that again would not bring its engine back."""
    return live.managed and not live.spec.command


def _defect(live: LiveServer, finding: Finding, traits: Collection[str]) -> Defect | None:
    def has_code(defect: Defect) -> bool:
        start, needs = f"{finding.code}.", defect.code.removeprefix(f"{finding.code}.")
        narrower = finding.check == CHECK and defect.code.startswith(start)
        return defect.code == finding.code or (narrower and set(needs.split(".")) <= set(traits))

    return next((one for one in _defects(live) if has_code(one) and shows(one, finding)), None)


def _defects(live: LiveServer) -> list[Defect]:
    return defects_in_release(
        live.target.engine,
        live.release,
        parrot=model_of(live.spec).is_exact,
        settings=live.result.settings,
    )
