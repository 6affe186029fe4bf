"""The pytest plugin: a thin door onto the runner and the tiers.

Every pytest run in the environment loads this module, so the rest is imported only when asked for.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from servegate._tiers import portable

if TYPE_CHECKING:
    from servegate._pytest_plugin.servers import RunningServer
    from servegate._pytest_plugin.serving import Serving


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    if not pluginmanager.has_plugin(portable.NAME):
        pluginmanager.register(portable, portable.NAME)
    parser.addini("servegate_plan", "the plan whose servers the fixtures start")
    add = parser.getgroup("servegate").addoption
    add("--servegate-plan", metavar="FILE", help="the plan to use (default: servegate.yaml)")
    add("--servegate-cases", action="store_true", help="also collect the plan's cases as tests")
    add("--servegate-url", metavar="URL", help="use this running server in place of the plan's")
    add("--servegate-modalities", metavar="LIST", default="", help="only tests that need no others")
    add("--servegate-out", metavar="DIR", help="folder for server logs and the cases' results")
    for name in ("server", "release"):
        add(
            f"--servegate-{name}", action="append", default=[], help=f"only this {name}; repeatable"
        )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "modality(*names): what servegate_server must serve")
    if config.getoption("servegate_cases"):
        _serving(config)
    if not config.pluginmanager.has_plugin("servegate_tier"):
        _register_declared_tiers(config)


def _register_declared_tiers(config: pytest.Config) -> None:
    """So that a file with a tier's marker can also be run by itself under --strict-markers."""
    with suppress(OSError):
        if b"[tool.servegate" in (config.rootpath / "pyproject.toml").read_bytes():
            from servegate._records.errors import UsageError
            from servegate._tiers.settings import read_tiers

            # --tier and `tiers check` report bad settings. This run did not ask about them.
            with suppress(UsageError):
                portable.register_markers(config, read_tiers(config.rootpath))


def _serving(config: pytest.Config) -> "Serving":
    from servegate._pytest_plugin.serving import Serving

    serving: Serving | None = config.pluginmanager.get_plugin("servegate_serving")
    if serving is None:
        serving = Serving(config)
        config.pluginmanager.register(serving, "servegate_serving")
    return serving


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if {"servegate_server", "servegate_parrot"} <= set(metafunc.fixturenames):
        message = "these two take turns: to have both at once, start one with servegate_servers"
        pytest.fail(f"servegate_server and servegate_parrot: {message}", pytrace=False)
    if "servegate_server" in metafunc.fixturenames:
        _serving(metafunc.config).parametrize(metafunc)
    elif "servegate_parrot" in metafunc.fixturenames:
        _serving(metafunc.config).parametrize_parrots(metafunc)
    elif "servegate_servers" in metafunc.fixturenames:
        _serving(metafunc.config)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """A plan is collected only when it is an argument, as in `pytest servegate.yaml`."""
    is_plan = file_path.name.startswith("servegate") and file_path.suffix in (".yaml", ".yml")
    if is_plan and parent.session.isinitpath(file_path):
        return _serving(parent.config).collector(parent, file_path)
    return None


@pytest.fixture(scope="session")
def servegate_server(request: pytest.FixtureRequest) -> "RunningServer":
    """Each release of each server in the plan, in turn: `url`, `model`, `modalities`, `log()`."""
    return _running(request)


@pytest.fixture(scope="session")
def servegate_parrot(request: pytest.FixtureRequest) -> "RunningServer":
    """Each parrot in the plan, in turn. `say(...)` gives the prompt on which it says a script."""
    return _running(request)


def _running(request: pytest.FixtureRequest) -> "RunningServer":
    from servegate._pytest_plugin.servers import failing_plainly

    advice = f"take {request.fixturename} as an argument of a test or fixture"
    place = getattr(request, "param", advice)
    if isinstance(place, str):
        pytest.fail(place, pytrace=False)
    with failing_plainly():
        return _serving(request.config).servers.running(place)


@pytest.fixture(scope="session")
def servegate_servers(pytestconfig: pytest.Config) -> "Callable[..., RunningServer]":
    """`servegate_servers(name, plan=, release=, url=)` starts a server and keeps it to the end."""
    return _serving(pytestconfig).servers.named
