"""OpenMetrics and Prometheus text that say the same are judged the same."""

import re

import pytest

from servegate._apis.drift import metric_drift
from servegate._apis.prometheus import parse_metrics
from support.cli import findings, servegate
from support.mock_server import MockServer

CLASSIC = """\
# TYPE tokens_total counter
tokens_total 5
# TYPE tokens_created gauge
tokens_created 1
# TYPE unused_total counter
# TYPE build_info gauge
build_info{version="1"} 1
# TYPE odd untyped
odd 1
"""
OPEN = """\
# TYPE tokens counter
tokens_total 5
tokens_created 1
# TYPE unused counter
# TYPE build info
build_info{version="1"} 1
# TYPE odd unknown
odd 1
# EOF
"""


def drift(old, new):
    return metric_drift(parse_metrics(old).families, parse_metrics(new).families)


@pytest.mark.parametrize(("old", "new"), [(CLASSIC, OPEN), (OPEN, CLASSIC), (OPEN, OPEN)])
def test_a_change_of_format_is_no_drift(old, new):
    assert drift(old, new) == []


@pytest.mark.parametrize("name", ["tokens", "tokens_total"])
@pytest.mark.parametrize("kind", ["counter", None])
def test_a_plan_or_an_older_baseline_may_use_either_name(name, kind):
    assert metric_drift({name: kind}, parse_metrics(OPEN).families) == []


@pytest.mark.parametrize("old", [CLASSIC, OPEN])
def test_a_counter_that_loses_its_suffix_is_still_gone(old):
    (sentence,) = drift(old, OPEN.replace("tokens_total", "tokens"))
    assert sentence.startswith("the metric tokens_total is gone")


class OpenMetricsServer(MockServer):
    def _exposition(self):
        text, renamed = re.subn(r"(# TYPE \S+)_total ", r"\1 ", super()._exposition())
        assert renamed
        return text.rstrip("\n") + "\n# EOF\n"


def test_a_run_passes_on_a_server_that_writes_openmetrics(workdir):
    with OpenMetricsServer(metrics=True, owned_by="vllm") as server:
        servegate("run", "--url", server.url, "--case", "text", "--out", "out")
    for check in ("metrics", "counters"):
        assert [found["verdict"] for found in findings("out", check=check)] == ["pass"]
