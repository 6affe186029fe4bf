"""Holds each check to a test in which it fails: the one that `failing_checks.toml` names.

That test is watched as it runs, and fails itself unless it makes such a finding. To find a test for
a new check, run some with `SERVEGATE_TEST_LIST_FAILURES=FILE`, which lists the candidates.
"""

import os
import sys
import tomllib
from pathlib import Path

import pytest

from servegate import load_run
from servegate._records.finding import Scope
from servegate._run.results.folder import Results

TESTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
# These have no `fail`: this is their way to say that something is amiss.
_OTHERWISE = {
    "baseline": "stale",
    "client": "inconclusive",
    "known_failure": "n/a",
    **dict.fromkeys(("base", "bisect", "judged", "settings"), "error"),
}


def _fails(finding):
    return finding.verdict == _OTHERWISE.get(finding.check, "fail") and finding.cause != "not_run"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    owed = {check for check, test in TESTS.items() if test == item.nodeid}
    listing = os.environ.get("SERVEGATE_TEST_LIST_FAILURES")
    if not (owed or listing):
        return (yield)
    made, finding, finish = [], Scope.finding, Results.finish

    def noted(scope, *given, **more):
        one = finding(scope, *given, **more)
        # A finding that the test wrote itself shows nothing about the check.
        if sys._getframe(1).f_globals["__name__"].startswith("servegate."):
            made.append(one)
        return one

    def saved(results, run):
        made.extend(run.findings)
        return finish(results, run)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Scope, "finding", noted)
        patch.setattr(Results, "finish", saved)
        outcome = yield
    if not made and "tmp_path" in item.funcargs:
        # The test ran servegate as a process of its own.
        for path in item.funcargs["tmp_path"].glob("*/run.json") if owed else ():
            made += load_run(path.parent).findings
    failed = {one.check for one in made if _fails(one)}
    if listing:
        with Path(listing).open("a") as file:
            file.writelines(f"{check}\t{len(failed)}\t{item.nodeid}\n" for check in failed)
    assert owed <= failed, f"failing_checks.toml says that {sorted(owed - failed)} fail here"
    return outcome


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A test that was renamed would never be watched."""
    if config.getoption("lf", False) or any("::" in argument for argument in config.args):
        return
    collected = {item.nodeid for item in items}
    files = {test.partition("::")[0] for test in collected}
    gone = [t for t in TESTS.values() if t.partition("::")[0] in files and t not in collected]
    if gone:
        raise pytest.UsageError(f"failing_checks.toml names tests that do not exist: {gone}")
