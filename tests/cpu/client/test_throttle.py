"""The rules for HTTP 429 and 503, on a clock of our own."""

import math

import pytest

from servegate._apis.http import Response
from servegate._traffic.client.throttle import MODEL, PATIENCE_S, Throttle


def wait_out(throttle, now, opens_at=math.inf, asked_s=0.0, kind=MODEL):
    """One request, alone. Gives when it was answered or given up."""
    first = now
    while now < opens_at:
        if not throttle.turned_away(kind, 0, asked_s, first, now):
            return now
        now = throttle.not_before
    throttle.answered()
    return now


def test_a_gateway_that_shuts_for_a_minute_is_waited_out_every_time():
    throttle, now = Throttle(), 0.0
    for _ in range(5):
        opens_at = now + 60
        now = wait_out(throttle, now, opens_at)
        assert opens_at <= now <= opens_at + 5
    assert not throttle.given_up
    assert throttle.places == math.inf
    assert throttle.retries < 5 * 40


@pytest.mark.parametrize("others_are_answered", [False, True])
@pytest.mark.parametrize("asked_s", [0, 1, 60, 10**9])
def test_all_waits_that_end_in_nothing_have_a_bounded_sum(others_are_answered, asked_s):
    throttle, now = Throttle(), 0.0
    for _ in range(1000):
        now = wait_out(throttle, now, asked_s=asked_s)
        if others_are_answered:
            throttle.answered()
    assert PATIENCE_S - 1 < now < 1.1 * PATIENCE_S
    assert throttle.given_up == {MODEL: 1000}


def test_a_page_that_stays_busy_costs_the_model_no_patience():
    throttle = Throttle()
    now = wait_out(throttle, 0.0, kind="/metrics")
    throttle.answered()
    assert wait_out(throttle, now, opens_at=now + 60) >= now + 60
    assert throttle.given_up == {"/metrics": 1}


@pytest.mark.parametrize(("asked_s", "pause"), [(0, 0.05), (7, 7), (60, 60), (3600, 5)])
def test_retry_after_is_obeyed_unless_it_outlasts_our_patience(asked_s, pause):
    throttle = Throttle()
    assert throttle.turned_away(MODEL, 0, asked_s, 0.0, 0.0)
    assert throttle.not_before == pause


def test_a_long_queue_is_not_given_up_while_the_server_answers():
    throttle = Throttle()
    for now in range(0, 6000, 60):
        assert throttle.turned_away(MODEL, 0, 60, 0.0, now)
        throttle.answered()


def test_a_limit_is_tried_again_and_holds_longer_each_time_it_comes_back():
    throttle, holds = Throttle(), []
    for _ in range(3):
        throttle.turned_away(MODEL, 4, 0, 0.0, 0.0)
        holds.append(0)
        while throttle.places == 4:
            throttle.answered()
            holds[-1] += 1
    assert holds == [8, 32, 128]
    for _ in range(2000):
        throttle.answered()
    assert throttle.places == math.inf


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("3", 3),
        ("0.5", 0.5),
        ("Sun, 06 Nov 1994 08:49:47 GMT", 10),
        ("Sunday, 06-Nov-94 08:49:47 GMT", 10),
        ("Sun Nov  6 08:49:47 1994", 10),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("Sun, 06 Nov 99999999999999999999 08:49:47 GMT", 0),
        ("9" * 400, math.inf),
        *((odd, 0) for odd in ("", "-1", "nan", "soon", "\xff")),
    ],
)
def test_retry_after_is_read_in_every_form(value, seconds):
    head = f"HTTP/1.1 429 X\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\nRetry-After: {value}\r\n\r\n"
    response = Response()
    response.feed(head.encode("latin-1"), 0.0)
    assert response.retry_after() == seconds
