"""`--tier`, `--no-skip` and `stub_modules`: the part of the pytest plugin that runs anywhere.

`servegate tiers run` copies this package to interpreters that may not have servegate. So it keeps
to Python 3.9, the standard library, pytest and relative imports.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

# The copy is loaded under this name, and the installed plugin then stands back.
NAME = "servegate_portable"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("servegate")
    group.addoption(
        "--tier",
        metavar="NAME",
        help="check that every test file is in one tier, and collect only this tier",
    )
    group.addoption(
        "--no-skip",
        action="store_true",
        help="fail on any skip but the allowed-skips, or if nothing runs",
    )
    group.addoption("--servegate-selection", help=argparse.SUPPRESS)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if options.servegate_selection:
        selection = json.loads(Path(options.servegate_selection).read_bytes())
    elif options.tier is not None:
        selection = _select(early_config, options.tier)
    else:
        return
    from .imports import forbidding
    from .tier import OneTier

    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    stack.enter_context(forbidding(selection["forbidden"], selection["name"]))
    tier = OneTier(selection)
    tier.choose_first_conftests(early_config)
    early_config.pluginmanager.register(tier, "servegate_tier")


def _select(config: pytest.Config, name: str) -> dict[str, Any]:
    from servegate._records.errors import ServegateError
    from servegate._tiers.discovery import DEFAULTS
    from servegate._tiers.layout import read_layout
    from servegate._tiers.settings import find_root

    here = config.invocation_params.dir
    start = here if here.is_relative_to(config.rootpath) else config.rootpath
    settings = {key: config.getini(key) for key in DEFAULTS}
    try:
        layout = read_layout(start, settings if find_root(start) == config.rootpath else None)
        return layout.selection(name)
    except ServegateError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("tier") is not None and not config.pluginmanager.has_plugin(
        "servegate_tier"
    ):
        raise pytest.UsageError(
            "--tier needs servegate's plugin loaded before any conftest.py: install it, "
            "or pass -p servegate"
        )
    # An xdist worker's reports reach the controller, which judges them.
    if config.getoption("no_skip") and not hasattr(config, "workerinput"):
        from .skips import NoSkip

        tier = config.pluginmanager.get_plugin("servegate_tier")
        allowed = tier.allowed_skips if tier else _allowed_skips(config)
        config.pluginmanager.register(NoSkip(allowed), "servegate_no_skip")


def _allowed_skips(config: pytest.Config) -> dict[str, str]:
    from servegate._records.errors import ServegateError
    from servegate._tiers.settings import read_allowed_skips

    try:
        return read_allowed_skips(config.rootpath)
    except ServegateError as error:
        raise pytest.UsageError(str(error)) from None


def register_markers(config: pytest.Config, tiers: Iterable[str]) -> None:
    for name in tiers:
        config.addinivalue_line("markers", f"{name}: a test of the {name} tier")


@pytest.fixture
def stub_modules(pytestconfig: pytest.Config) -> Iterator[Callable[..., Any]]:
    """`stub_modules("torch")` makes a module and its submodules mocks until the test ends.

    It returns the mock, or a tuple of them for several names.
    """
    from .imports import stubbing

    with ExitStack() as stack:

        def stub(*names: str) -> Any:
            stubs = stack.enter_context(stubbing(names, pytestconfig.rootpath))
            return stubs[0] if len(stubs) == 1 else stubs

        yield stub
