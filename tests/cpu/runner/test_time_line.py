"""Where a run's time went."""

import pytest

from servegate._run.runner import stopwatch
from support.cli import read_run, servegate
from support.plans import mock_command, write_plan


def test_each_moment_counts_towards_the_phase_that_began_last(monkeypatch):
    moments = iter([0, 2, 7, 8, 12])
    monkeypatch.setattr(stopwatch, "time", type("Clock", (), {"monotonic": lambda: next(moments)}))
    watch = stopwatch.Stopwatch()
    for phase in ("starting", "checks", "starting"):
        watch.begin(phase)
    assert watch.read() == {"setup": 2, "starting": 9, "requests": 0, "checks": 1, "stopping": 0}


def test_a_run_says_where_its_time_went(workdir):
    write_plan(workdir, {"s": {"command": mock_command()}}, probes=True, checks=["batch"])
    result = servegate("run", "--out", "out")
    run = read_run("out")
    assert all(run["phases_s"][phase] > 0 for phase in ("starting", "requests", "checks"))
    assert sum(run["phases_s"].values()) == pytest.approx(run["duration_s"], abs=0.01)
    assert result.stdout.splitlines()[-2].startswith("Time: ")
