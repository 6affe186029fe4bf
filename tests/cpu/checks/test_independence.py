"""A check has the same verdict alone as among all the others."""

from contextlib import contextmanager

import pytest

from servegate._checks.outcomes import Wrong
from servegate._checks.probe import Probe, fixture
from servegate._checks.table import named
from support.api_server import ApiServer
from support.fault_proxy import FaultProxy
from support.inspecting import inspect, sighted
from support.mock_parrot import MockParrot
from support.mock_server import MockServer
from support.toy_model import ToyModel


def fails_when(broken):
    return MockServer(fault=lambda seen: "http_500" if broken(seen) else None, answer=sighted)


@contextmanager
def behind(fault):
    with MockServer(answer=sighted) as mock, FaultProxy(mock.url, fault) as proxy:
        yield proxy


# Each has a server, the groups that its fault concerns, and what else `inspect` is given.
BROKEN = {
    "completions fail": (lambda: fails_when(lambda seen: "prompt" in seen.json), ["all"], {}),
    "logprobs fail": (lambda: fails_when(lambda seen: "logprobs" in seen.json), ["numerics"], {}),
    "sampling fails": (
        lambda: fails_when(lambda seen: seen.json.get("temperature")),
        ["sampling"],
        {},
    ),
    "two images fail": (
        lambda: fails_when(lambda seen: len(seen.media) > 1),
        ["perception", "media_tokens", "media_cache"],
        {"kinds": ["image"]},
    ),
    "images are stale": (
        lambda: behind("stale_media"),
        ["perception", "media_tokens", "media_cache"],
        {"kinds": ["image"]},
    ),
    "requests outlive their clients": (
        lambda: ApiServer(bugs={"went_on"}),
        ["cancellation", "hang_ups"],
        {},
    ),
    "stops and end tokens stay": (lambda: ApiServer(bugs={"keep_stop", "leak_end"}), ["api"], {}),
    "the cache is wrong": (
        lambda: ToyModel(drift=lambda step: 2 * step.cached).serve(),
        ["numerics"],
        {},
    ),
    "the parrot slips": (lambda: MockParrot(slips_at=20), ["parrot", "numerics"], {"parrot": True}),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_each_check_gives_the_same_verdicts_and_codes_alone(fault, impatient):
    serve, groups, settings = BROKEN[fault]
    settings = {"kinds": ["text"], "allow_harm": True} | settings
    kinds = settings.pop("kinds")

    def judged(only):
        with serve() as server:
            found = inspect(server.url, *kinds, only=only, **settings).findings
        return {(f.check, f.part, f.verdict, f.code) for f in found}

    together = judged(groups)
    assert "fail" in {verdict for _, _, verdict, _ in together}
    names = [check.name for check in named(groups) if check.kind == "server"]
    assert {one for name in names for one in judged([name])} == {
        one for one in together if one[0] in names
    }


def test_a_failure_of_shared_evidence_reaches_each_check_as_it_was(mock):
    @fixture
    def evidence(server):
        calls.append(server)
        raise Wrong("http_500", "it failed")

    calls, state = [], inspect(mock.url, only=["capacity"]).driver.state
    for name in ("first", "second"):
        with pytest.raises(Wrong, match="it failed") as raised:
            evidence(Probe(state, name))
        assert (raised.value.code, raised.value.verdict) == ("http_500", "fail")
        raised.value.code = f"{name}.http_500"
    assert len(calls) == 1
