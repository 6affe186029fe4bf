"""The hooks of a run that uses servers: which test gets which, in what order, and its log."""

from collections.abc import Generator, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, cast, get_args

import pytest
from msgspec.structs import replace

from servegate._models.model import model_of
from servegate._plan.default import PLAN_NAMES, default_plan
from servegate._pytest_plugin.cases import CaseItem, PlanFile
from servegate._pytest_plugin.servers import Place, Servers, failing_plainly
from servegate._records.errors import UsageError, suggest
from servegate._records.request import Modality
from servegate._run.resolve.options import DEFAULT_OUT, Options
from servegate._run.resolve.plans import read_plan
from servegate._system.text import for_terminal


class Serving:
    """Registered when a test or an option first asks for a server."""

    def __init__(self, config: pytest.Config) -> None:
        here, option = config.invocation_params.dir, config.getoption
        try:
            plan = _plan_file(config)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        try:
            modalities = _modalities(option("servegate_modalities").replace(",", " ").split())
        except UsageError as error:
            raise pytest.UsageError(f"--servegate-modalities: {error}") from None
        out = option("servegate_out")
        options = Options(
            url=option("servegate_url"),
            servers=tuple(option("servegate_server")),
            releases=tuple(option("servegate_release")),
            modalities=modalities,
            out=here / out if out else config.rootpath / DEFAULT_OUT / "pytest",
        )
        self.servers = Servers(config, plan, options)
        self._parrot_places: dict[str | None, list[Place]] = {}

    @cached_property
    def _places(self) -> list[Place]:
        places = self.servers.places(self.servers.plan, self.servers.options, with_cases=False)
        ordinary = [place for place in places if not model_of(place.slot.spec).is_exact]
        # Tests that were written for a model would fail on a parrot, so it must be asked for.
        return places if self.servers.options.servers else ordinary or places

    def _parrots(self, needed: set[Modality]) -> list[Place]:
        """Those for this media. A test that asks for none gets those for text, or else any."""
        options, media = self.servers.options, needed - {"text"}
        if options.url:
            # That is the server to use, so it stands for the plan's parrot.
            options = replace(options, parrot=True, servers=options.servers or self._parrot_name())
        elif media and self.servers.plan is None:
            options = replace(options, builtin="parrots")
        key = options.builtin
        if key not in self._parrot_places:
            self._parrot_places[key] = self.servers.places(
                self.servers.plan, options, with_cases=False
            )
        models = {place: model_of(place.slot.spec) for place in self._parrot_places[key]}
        able = [
            place for place, one in models.items() if one.is_exact and media <= {*one.modalities}
        ]
        return able if media else [place for place in able if not models[place].sense] or able

    def _parrot_name(self) -> tuple[str, ...]:
        servers = read_plan(self.servers.plan).servers if self.servers.plan else {}
        return tuple(name for name, spec in servers.items() if model_of(spec).is_exact)[:1]

    def parametrize_parrots(self, metafunc: pytest.Metafunc) -> None:
        """Once for each release of each parrot that fits the test. With none, it is an error."""
        with failing_plainly():
            places = self._parrots(needed := set(_marked(metafunc.definition)))
        nobody = "no chosen server of the plan has `parrot: true`"
        nobody += "".join(f" and {modality}" for modality in sorted(needed - {"text"}))
        _parametrize(metafunc, "servegate_parrot", places, nobody)

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        """Once for each release that serves the test's modalities. With none, it is an error."""
        with failing_plainly():
            needed = set(_marked(metafunc.definition))
            able = [place for place in self._places if needed <= set(place.slot.spec.modalities)]
        nobody = f"no server of the plan serves {' and '.join(sorted(needed))}"
        _parametrize(metafunc, "servegate_server", able, nobody)

    def collector(self, parent: pytest.Collector, plan: Path | None) -> PlanFile:
        path = plan or parent.config.rootpath / PLAN_NAMES[0]
        return PlanFile.from_parent(parent, path=path, servers=self.servers, plan=plan)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if _place_of(item):
            item.extra_keyword_matches.update(_marked(item))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, Any, None]:
        plan = self.servers.plan
        present = any(isinstance(item, CaseItem) and item.file.plan == plan for item in items)
        if config.getoption("servegate_cases") and not present:
            items.extend(session.genitems(self.collector(session, plan)))
        if allowed := set(self.servers.options.modalities):
            beyond = [i for i in items if _uses(i, "servegate_server") and {*_marked(i)} - allowed]
            config.hook.pytest_deselected(items=beyond)
            items[:] = [item for item in items if item not in beyond]
        # Older releases of xdist read the groups in this hook, and newer ones after it.
        _send_to_one_worker(config, items)
        yield
        _send_to_one_worker(config, items)
        # After every other plugin's ordering. Cases go last, since their probes may kill a server.
        items.sort(key=lambda i: (p.rank if (p := _place_of(i)) else -1, isinstance(i, CaseItem)))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not report.failed:
            return
        for place, live in self.servers.up.items():
            named = place in self.servers.kept and _uses(item, "servegate_servers")
            if named or place == _place_of(item):
                text = f"{live.death() or ''}\n{live.log_tail()}".strip()
                if text:
                    report.sections.append((f"log of {place.scope.label}", for_terminal(text)))


def _send_to_one_worker(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Make one xdist group of the tests that use servers, and of all that share a group with one.

    xdist names a test's group after all of its marks, so each of them gets every name.
    """
    if not hasattr(config, "workerinput"):
        return
    users = {item for item in items if _place_of(item) or _uses(item, "servegate_servers")}
    groups = {item: _own_groups(item) for item in items}
    joined = {groups[item] for item in users} - {frozenset()}
    for item in items:
        if item in users or groups[item] in joined:
            for name in [*sorted(set[str]().union(*joined)), "servegate"]:
                item.add_marker(pytest.mark.xdist_group(name, servegate=True), append=False)


def _own_groups(item: pytest.Item) -> frozenset[str]:
    marks = (mark for mark in item.iter_markers("xdist_group") if "servegate" not in mark.kwargs)
    return frozenset(str(m.args[0] if m.args else m.kwargs.get("name", "default")) for m in marks)


def _parametrize(metafunc: pytest.Metafunc, fixture: str, places: list[Place], nobody: str) -> None:
    ids = [place.id for place in places] or ["no-server"]
    metafunc.parametrize(fixture, places or [nobody], ids=ids, indirect=True, scope="session")


def _plan_file(config: pytest.Config) -> Path | None:
    if named := config.getoption("servegate_plan"):
        return config.invocation_params.dir / str(named)
    if named := config.getini("servegate_plan"):
        return config.rootpath / str(named)
    return default_plan(config.rootpath)


def _modalities(names: Iterable[object]) -> tuple[Modality, ...]:
    known = get_args(Modality)
    given = tuple(names)
    for name in given:
        if name not in known:
            raise UsageError(f"unknown modality {name!r}; {suggest(str(name), known)}")
    return cast("tuple[Modality, ...]", given)


def _marked(item: pytest.Item) -> tuple[Modality, ...]:
    return _modalities(name for mark in item.iter_markers("modality") for name in mark.args)


def _uses(item: pytest.Item, fixture: str) -> bool:
    return fixture in getattr(item, "fixturenames", ())


def _place_of(item: pytest.Item) -> Place | None:
    if isinstance(item, CaseItem):
        return item.place
    params = getattr(getattr(item, "callspec", None), "params", {})
    place = params.get("servegate_server") or params.get("servegate_parrot")
    return place if isinstance(place, Place) else None
