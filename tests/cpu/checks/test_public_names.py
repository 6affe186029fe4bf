"""The built-in checks use only what another package could."""

import ast
from pathlib import Path

import pytest

from servegate import extend
from servegate._checks import table


def private_uses(source, group):
    """What a module of the group takes from servegate, beyond `extend` and its own group."""
    for node in ast.walk(ast.parse(source)):
        imported = []
        if isinstance(node, ast.Import):
            imported = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "servegate" if node.level else node.module
            imported = [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and node.attr == "_state":
            yield node.attr
        for name in imported:
            public = name.removeprefix("servegate.extend.") in extend.__all__
            own = name.startswith(f"servegate._checks.{group}.")
            if name.split(".")[0] == "servegate" and not (public or own):
                yield name


@pytest.mark.parametrize("group", table.GROUPS)
def test_a_group_imports_only_the_public_names(group):
    files = sorted(Path(table.__file__).with_name(group).rglob("*.py"))
    assert files[1:]
    assert [(f.name, use) for f in files for use in private_uses(f.read_text(), group)] == []


@pytest.mark.parametrize(
    "source",
    [
        "from servegate._checks.probe import Probe",
        "from servegate._checks.tools.calls import note",
        "from servegate.extend._checks import Probe",
        "from ..probe import Probe",
        "def late():\n    import servegate._records.exchange",
        "server._state.probes",
    ],
)
def test_each_way_around_them_is_seen(source):
    assert list(private_uses(source, "api"))


def test_checks_run_by_group_and_name_whichever_module_holds_them():
    checks = list(table.definitions().values())
    assert checks == sorted(checks, key=lambda c: (c.turn, table.GROUPS.index(c.group), c.name))
    assert checks[0].name == "parrot"
    assert {"budgets", "every_cut"} <= {
        c.name for c in checks if c.function.__module__ == "servegate._checks.api.budgets"
    }
