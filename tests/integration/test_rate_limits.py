"""A real llama.cpp behind a rate limiter is judged as it is without one."""

import pytest

from support.cli import findings, read_run, servegate
from support.limiting_proxy import LimitingProxy
from support.plans import write_plan


def passed(proxy, *flags):
    """The checks that passed, in a run that was green and had to wait."""
    result = servegate("run", *flags, "--out", "out")
    assert result.exit_code == 0, result.output
    assert proxy.turned_away
    assert any(note.endswith("which were waited out") for note in read_run("out")["notes"])
    assert not [found for found in findings("out", "n/a") if "slow down" in found["message"]]
    return {found["check"] for found in findings("out", "pass")}


@pytest.mark.parametrize(
    "limits",
    [{"in_flight": 4, "retry_after": "1"}, {"in_flight": 1, "status": 503, "pages": True}],
    ids=["four at once", "one at once, pages too"],
)
def test_all_checks_pass_behind_a_limit(workdir, llama_parrot, limits):
    with LimitingProxy(llama_parrot.url, **limits) as proxy:
        checks = passed(proxy, "--url", proxy.url, "--parrot", "--checks", "all")
    assert checks >= {"parrot", "usage", "metrics", "cancellation"}


def test_the_counters_agree_with_a_case_that_had_to_wait(workdir, llama):
    crowd = {"name": "crowd", "requests": 8, "concurrency": 8, "output_tokens": 4}
    with LimitingProxy(llama.url, in_flight=2, pages=True) as proxy:
        write_plan(workdir, {"s": {"url": proxy.url}}, [crowd], probes=True, checks=["counters"])
        assert passed(proxy) >= {"completion", "counters"}
    assert not read_run("out")["cases"][0]["timing_trusted"]
