"""Threads send together, unless one of them wants to be alone."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from servegate._traffic.client.turns import Turns


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [(False, False, False), (False, True, True), (True, False, True), (True, True, True)],
)
def test_a_thread_waits_if_either_is_to_be_alone(first, second, waits):
    turns = Turns()

    def send():
        with turns.taken(alone=second):
            return "sent"

    with ThreadPoolExecutor(1) as threads:
        with turns.taken(alone=first):
            other = threads.submit(send)
            assert bool(wait([other], timeout=0.2 if waits else 30).not_done) == waits
        assert other.result(timeout=30) == "sent"
