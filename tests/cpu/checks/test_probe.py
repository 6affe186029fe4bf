"""How a check's requests are sent."""

import time

import pytest

from servegate._checks.probe import Probe
from support.inspecting import inspect
from support.mock_server import MockServer


@pytest.mark.parametrize(
    ("props", "peak"), [({"total_slots": 2}, 6), ({}, 9), ({"total_slots": 0}, 9)]
)
def test_a_few_slots_get_a_short_queue(props, peak):
    def full_house(seen, wire):
        deadline = time.monotonic() + 5
        while mock.peak < peak and time.monotonic() < deadline:
            wire.sleep(0.01)
        wire.sleep(0.05)
        return False

    with MockServer(owned_by="llamacpp", routes={"/props": (200, props)}) as mock:
        server = Probe(inspect(mock.url, only=["capacity"]).driver.state, "crowd")
        mock.script = full_house
        replies = server.ask_together([server.request(f"Say {n}") for n in range(9)])
    assert (len(replies), mock.peak) == (9, peak)
