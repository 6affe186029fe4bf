"""Which traffic a known defect keeps out of an exploration."""

import pytest

from servegate._engines.table import ENGINES
from servegate._plan.servers import Server
from servegate._records.run import ServerResult
from servegate._run.explore.known import Known
from servegate._servers.live import LiveServer
from servegate._traffic.client.target import Target


def left_out(settings, version="0.32.0", **keys):
    target = Target(url="http://127.0.0.1:1", model="m", engine=ENGINES["vllm"])
    result = ServerResult(name="s", release=None, engine="vllm", version=version)
    live = LiveServer(target=target, spec=Server(**keys), result=result, process=object())
    return {name for features in Known([]).hazards(live, settings) for name in features}


def test_sampling_is_left_out_of_speculation_on_a_cpu():
    assert left_out(["speculation"]) == {"temperature", "top_k", "top_p", "min_p", "n"}


@pytest.mark.parametrize(
    ("settings", "more"),
    [([], {}), (["speculation"], {"gpus": [0]}), (["speculation"], {"version": "0.33.0"})],
    ids=["no speculation", "a GPU", "a later release"],
)
def test_nothing_is_left_out_where_that_defect_is_not_known(settings, more):
    assert left_out(settings, **more) == set()
