"""The order in which a slot's checks probe its server, and what a death does to them.

A death costs one finding. The server is started again for whatever comes next, and the checks that
it died in are put off to the end, so that the few restarts go first to all that is still unjudged.
There each runs alone. If the server dies again, that check is the cause. If not, the check gets its
verdict. A check that needs the fixture in which the server died is put off too, and sends nothing.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from servegate._checks.driver import Driver, Found
from servegate._checks.selection import Item
from servegate._records.finding import Finding
from servegate._run.runner.watchdog import Watchdog, during, record_death


@dataclass(eq=False)
class _Death:
    finding: Finding
    # Whether several checks were running, so that none can be named.
    shared: bool
    # Whether a check's second turn brought it about again. That finding then stands for both.
    repeated: bool = False


class Probing:
    """Call `run`, then `run_put_off`, and `give_up` however those end. They add to `findings`."""

    def __init__(
        self, driver: Driver, watchdog: Watchdog, findings: list[Finding], jobs: int
    ) -> None:
        self._driver, self._watchdog, self._findings, self._jobs = driver, watchdog, findings, jobs
        # The items that wait for their second turn, with their findings so far.
        self._put_off: Found = {}
        self._deaths: dict[Item, _Death] = {}
        self._killers: set[str] = set()

    def run(self, items: list[Item]) -> None:
        """Their findings keep this order, whichever ends first."""
        found: Found = {}
        try:
            while (waiting := [i for i in items if i not in found]) and self._watchdog.is_up():
                self._probe(waiting, found, self._jobs)
        finally:
            for item in filter(found.__contains__, items):
                if any(finding.cause == "died" for finding in found[item]):
                    self._put_off[item] = found[item]
                else:
                    self._findings += found[item]

    def run_put_off(self) -> None:
        """Give each item that met a death its second turn, while there are restarts left."""
        self._driver.forget_deaths()
        while self._put_off and self._watchdog.is_up():
            item = next(iter(self._put_off))
            earlier = self._deaths.get(item)
            if death := self._probe([item], self._put_off, jobs=1):
                for one in (earlier, *(other for other in self._deaths.values() if other.shared)):
                    if one and one.finding.symptom == death.symptom:
                        one.repeated = True
            else:
                self._deaths.pop(item, None)
            self._record_unrepeated(earlier)
            self._settle(item)

    def give_up(self) -> None:
        """The items that got no second turn keep what came of their first."""
        for item in list(self._put_off):
            if (death := self._deaths.get(item)) and death.shared:
                self._record_unrepeated(self._deaths.pop(item))
            self._settle(item)

    def _probe(self, waiting: list[Item], found: Found, jobs: int) -> Finding | None:
        """Run the next items. Gives the server's death, if it came meanwhile."""
        if (suspects := self._driver.probe(waiting, found, jobs)) is None:
            return None
        if (death := self._watchdog.death()) is None:
            found |= suspects.found
            return None
        death = self._watchdog.stop(death, [f for some in suspects.found.values() for f in some])
        found |= self._driver.died_in(suspects)
        self._deaths |= dict.fromkeys(suspects.found, _Death(death, len(suspects.found) > 1))
        return death

    def _record_unrepeated(self, death: _Death | None) -> None:
        """Once no item is left that could repeat it, a death is a finding that names no check."""
        if death and not death.repeated and death not in self._deaths.values():
            record_death(self._findings, death.finding)

    def _settle(self, item: Item) -> None:
        """An item's last word. One that shares the fatal requests of another was not judged."""
        name = item.check.name
        if death := self._deaths.pop(item, None):
            message = f"{death.finding.message} (during the check {name})"
            record_death(self._findings, replace(during(death.finding, name), message=message))
            self._killers.add(name)
        unjudged = name not in self._killers
        self._findings += [
            replace(found, cause="not_run") if found.cause == "died" and unjudged else found
            for found in self._put_off.pop(item)
        ]
