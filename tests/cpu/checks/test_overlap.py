"""Checks that do not disturb each other run at the same time, and share their fixtures."""

import signal
import threading
from contextlib import contextmanager

import pytest

from servegate._checks.driver import Driver
from servegate._plan.servers import Server
from servegate._run.resolve.matrix import Slot
from servegate._servers.serve import serve
from servegate.extend import check, fixture
from support.api_server import ApiServer
from support.inspecting import CASES, SCOPE, Inspected, inspect, probe_all
from support.mock_server import MockServer


def asking(name, *fixtures, **declared):
    """A check that uses the fixtures, and then sends its own name."""

    def function(server):
        """It is answered."""
        for shared in fixtures:
            shared(server)
        server.ask(server.request(f"<{name}>"))
        return "it was answered"

    function.__name__ = name
    return check(group="api", **declared)(function)


def sending(name):
    def function(server):
        return server.send(server.request(f"<{name}>"))

    function.__name__ = name
    return fixture(function)


@contextmanager
def driving(fails, *checks):
    """`fails` sees each request before it is answered, and says whether it gets an error."""

    def script(seen, wire):
        return bool(fails(seen, wire)) and wire.reply(500, "no")

    with (
        MockServer(script=script) as mock,
        serve(SCOPE, Server(url=mock.url), logs=None, timeout=30) as live,
    ):
        subject = Slot(SCOPE, live.spec, [CASES["text"]]).subject
        yield Driver(SCOPE, live, subject, checks, Inspected().record, salt=1)


def test_checks_overlap_and_their_findings_keep_their_order():
    def until_the_last_is_answered(seen, wire):
        while "<first>" in seen.text and not any(p.check == "third" for p in driver.state.probes):
            if waited.wait(0.01):
                return True
        return False

    waited, names = threading.Event(), ["first", "second", "third"]
    (timer := threading.Timer(20, waited.set)).start()
    with driving(until_the_last_is_answered, *(asking(n, alone=False) for n in names)) as driver:
        found = probe_all(driver, jobs=2)
    timer.cancel()
    assert [probe.check for probe in driver.state.probes] == ["second", "third", "first"]
    assert [(f.check, f.verdict) for f in found] == [(name, "pass") for name in names]


@pytest.mark.parametrize(
    "declared",
    [
        {},
        {"alone": lambda subject: True},
        {"alone": False, "late": True},
        {"alone": False, "hurts": True},
    ],
)
def test_a_check_that_needs_the_server_alone_gets_it(declared):
    def in_pairs(seen, wire):
        if "<" in seen.text:
            events.append(seen.text)
            if "<alone>" not in seen.text:
                pair.wait(20)
            wire.sleep(0.03)
            events.append(seen.text)

    events, pair = [], threading.Barrier(2)
    a, b, c, d = (asking(name, alone=False) for name in "abcd")
    with driving(in_pairs, a, b, asking("alone", **declared), c, d) as driver:
        assert {f.verdict for f in probe_all(driver, jobs=8)} == {"pass"}
    assert (set(events[:4]), events[4:6]) == ({"<a>", "<b>"}, ["<alone>"] * 2)


def test_a_fixture_is_sent_once_and_its_requests_are_its_own():
    def slowly(seen, wire):
        wire.sleep(0.05 * ("<shared>" in seen.text))

    shared = sending("shared")
    with driving(slowly, *(asking(name, shared, alone=False) for name in "abc")) as driver:
        assert {f.verdict for f in probe_all(driver, jobs=3)} == {"pass"}
    first, *rest = [(probe.check, probe.fixture) for probe in driver.state.probes]
    assert (first, sorted(rest)) == ((None, "shared"), [(name, None) for name in "abc"])


def test_an_interrupt_ends_every_check_that_runs():
    def stuck(seen, wire):
        if "<" in seen.text:
            if both.wait(20) == 0:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            released.wait(60)

    both, released, found = threading.Barrier(2), threading.Event(), {}
    with driving(stuck, *(asking(name, alone=False) for name in "abc")) as driver:
        with pytest.raises(KeyboardInterrupt):
            driver.probe(driver.items, found, jobs=2)
        released.set()
    ends = {probe.check: probe.error_kind for probe in driver.state.probes}
    assert (ends, found) == ({"a": "cancelled", "b": "cancelled"}, {})
    assert not any(thread.name.startswith("check") for thread in threading.enumerate())


def test_a_death_marks_only_the_fixture_that_was_being_sent():
    def dies(seen, wire):
        dead.extend(["fatal"] * ("<fatal>" in seen.text))
        return dead or "<flawed>" in seen.text

    dead, fixtures = [], {name: sending(name) for name in ("flawed", "sound", "fatal", "later")}
    checks = [asking(f"of_{name}", one) for name, one in fixtures.items()]
    with driving(dies, asking("killer", *fixtures.values()), *checks) as driver:
        found = driver.died_in(driver.probe(driver.items, {}))
        dead.clear()
        for item in driver.items[1:]:
            assert driver.probe([item], found) is None
    assert [f.check for (f,) in found.values() if f.cause == "died"] == ["killer", "of_fatal"]
    sent = [probe.fixture for probe in driver.state.probes if probe.fixture]
    assert sent == ["flawed", "sound", "fatal", "later", "later"]


@pytest.mark.parametrize("bugs", [(), ("keep_stop", "no_done", "count_one", "null_500")])
def test_the_group_api_has_the_same_findings_with_several_jobs(bugs):
    def judged(jobs):
        with ApiServer(bugs) as server:
            found = inspect(server.url, "text", only=["api"], jobs=jobs).findings
        return [(f.check, f.part, f.verdict, f.code) for f in found if not f.share]

    assert judged(4) == judged(1)
