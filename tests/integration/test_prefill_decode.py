"""The example's real pair, started once: it passes, and each fault fails with its own message."""

import threading
from dataclasses import replace
from pathlib import Path

import msgspec
import psutil
import pytest

from servegate._run.pair.send import run_prefill_decode
from servegate._run.resolve.matrix import matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.hold import hold
from support.handoff_proxy import crossing, drop, handoff_proxy

EXAMPLE = Path(__file__).parents[2] / "examples/prefill-decode.yaml"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    options = Options()
    plan = resolve_plan(EXAMPLE, options).plan
    (slot,) = matrix(plan, options)
    with hold(slot, tmp_path_factory.mktemp("logs"), plan.timeout) as live:
        yield slot, live


def run(slot, live, **options):
    (case,) = slot.cases
    result, findings = run_prefill_decode(
        slot.scope.within(case.name), live, case, lambda exchange, body: None, salt=7, **options
    )
    for found in findings:
        print(found.check, found.verdict, found.message, found.expected, found.received)
    return result, findings


def failures(slot, live, tamper=None, **options):
    """Check -> message, for what fails when `tamper` edits the requests to the decode server."""
    with handoff_proxy(live.target.url, tamper) as proxy:
        target = msgspec.structs.replace(live.target, url=proxy.url)
        _, findings = run(slot, replace(live, target=target), **options)
    return {found.check: found.message for found in findings if found.verdict != "pass"}


def test_the_example_passes(pair):
    result, findings = run(*pair)
    checks = ["completion", "kv_blocks", "kv_transfer", "kv_log", "kv_answer"]
    assert [(found.check, found.verdict) for found in findings] == [(c, "pass") for c in checks]
    assert result.succeeded == result.planned == 4


def test_crossed_parameters_fail(pair):
    failed = failures(*pair, crossing(4))
    assert list(failed) == ["kv_answer"]
    assert "were crossed" in failed["kv_answer"]


def test_dropped_parameters_fail(pair):
    failed = failures(*pair, drop)
    assert list(failed) == ["kv_transfer"]
    assert "dropped on the way" in failed["kv_transfer"]


def test_a_prefill_that_is_killed_while_it_holds_the_blocks_fails(pair):
    """This ends the pair, so it is the module's last test."""
    slot, live = pair
    port = live.prefill.target.url.rpartition(":")[2]
    (server,) = [p for p in psutil.Process().children(recursive=True) if port in p.cmdline()]
    victims, lock = [server, *server.children(recursive=True)], threading.Lock()

    def kill(body):
        with lock:
            while victims:
                victims.pop().kill()
            live.prefill.death(wait=30)

    # With no watch on the processes, this is what the user of a running pair would be told.
    failed = failures(slot, live, kill, watch=lambda: None)
    assert "requests failed at the decode server" in failed["completion"]
    assert "failed KV transfers" in failed["kv_transfer"]
    assert "the decode server logged a transfer error" in failed["kv_log"]

    result, findings = run(slot, live)
    assert result.unsent == result.planned
    assert findings[0].verdict == "fail"
    assert "were not decoded: prefill: " in findings[0].message
