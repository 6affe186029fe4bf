"""A plan's cases and suites as test items, judged by the runner of `servegate run`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest
from msgspec.structs import replace

from servegate._pytest_plugin.servers import Place, Servers, failing_plainly, show_steps
from servegate._records.finding import Finding, Verdict, overall
from servegate._records.run import Run
from servegate._records.withheld import withheld
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.plans import resolve_plan
from servegate._run.resolve.written import Written, read_written
from servegate._run.runner.run import execute
from servegate._servers.live import LiveServer
from servegate._system.text import for_terminal


class PlanFile(pytest.File):
    """One item for each case or suite on each release. `plan` is None for the built-in plan."""

    def __init__(self, *, servers: Servers, plan: Path | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.servers, self.plan = servers, plan
        self._runs: dict[Place, Run] = {}

    def collect(self) -> Iterator[pytest.Item]:
        with failing_plainly():
            places = self.servers.places(self.plan, self.servers.options, with_cases=True)
        for place in places:
            slot = place.slot
            titles = [work.title for work in slot.work]
            if slot.for_checks and not titles:
                titles = ["checks"]
            for title in titles:
                name = f"{title}[{place.id}]"
                yield CaseItem.from_parent(self, name=name, file=self, place=place, title=title)

    @cached_property
    def _written(self) -> Written | None:
        return read_written(self.plan, self.servers.options) if self.plan else None

    def run_on(self, place: Place) -> Run:
        """The selected items of a release make one run, so that it is probed once."""
        if place not in self._runs:
            self._runs[place] = self._execute(place)
        return self._runs[place]

    def _execute(self, place: Place) -> Run:
        slot, options = place.slot, self.servers.options
        items = [item for item in self.session.items if isinstance(item, CaseItem)]
        titles = {item.title for item in items if item.place == place}
        options = replace(
            options,
            servers=(str(slot.scope.server),),
            releases=(str(slot.scope.release),) if slot.spec.releases else (),
            out=options.out / place.id.replace("/", "-"),
        )
        if len(titles) < len(slot.cases) + len(slot.suites):
            options = replace(
                options,
                cases=tuple(case.name for case in slot.cases if case.name in titles),
                suites=tuple(suite.title for suite in slot.suites if suite.title in titles),
            )

        def provide(wanted: Slot) -> AbstractContextManager[LiveServer]:
            return nullcontext(
                self.servers.live(self.servers.place(self.plan, wanted, place.timeout))
            )

        resolved = resolve_plan(self.plan, options, trained=True, read=self._written)
        run = execute(resolved, options, show_steps, provide=provide)
        if run.interrupted:
            raise KeyboardInterrupt
        return withheld(run)


class CaseItem(pytest.Item):
    """It answers for its own findings and for those about the whole server."""

    def __init__(self, *, file: PlanFile, place: Place, title: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.file, self.place, self.title = file, place, title

    def runtest(self) -> None:
        with failing_plainly():
            run = self.file.run_on(self.place)
        findings = [finding for finding in run.findings if finding.case in (self.title, None)]
        quiet = (Verdict.PASS, Verdict.NOT_APPLICABLE)
        text = for_terminal("\n".join(_explain(f) for f in findings if f.verdict not in quiet))
        verdict = overall(findings)
        if verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE):
            pytest.fail(text, pytrace=False)
        if gone := [finding.message for finding in findings if finding.cause == "gone"]:
            self.warn(pytest.PytestWarning(for_terminal("\n".join(gone))))
        if verdict is Verdict.INCONCLUSIVE:
            self.warn(pytest.PytestWarning(text))
        elif any(f.verdict is Verdict.KNOWN and f.case == self.title for f in findings):
            pytest.xfail(text)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _explain(finding: Finding) -> str:
    details = {
        "expected": finding.expected,
        "received": finding.received,
        "log": finding.log,
        "reproduce": finding.reproduce,
    }
    lines = [f"{finding.verdict} {finding.check}: {finding.message}"]
    return "\n".join(lines + [f"  {key}: {text}" for key, text in details.items() if text])
