"""Results through a pod's log, and merged from several pods."""

import io
import json
import random
import statistics
import time

import pytest

from servegate._records.errors import RunnerError
from servegate._run.kube import parcel
from servegate._run.kube.cluster import Delivery
from servegate._run.kube.pods import lost_pods, merge_pods
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.run import execute
from support.mock_server import MockServer
from support.plans import write_plan


@pytest.fixture
def packed(tmp_path):
    """Some files, and the lines that carry them."""
    (tmp_path / "logs").mkdir()
    files = {"run.json": b"{}", "logs/a.log": b"x", "bodies.bin": b"body"}
    files["requests.jsonl"] = random.Random(0).randbytes(20_000)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    return files, list(parcel.pack(tmp_path))


def receive(lines):
    receiver = parcel.Receiver(io.BytesIO())
    assert all(receiver.take(line) for line in lines)
    return receiver


def test_a_stream_that_breaks_inside_a_line_and_is_followed_again_loses_nothing(packed, tmp_path):
    files, lines = packed
    receiver = receive([*lines[:4], lines[4][:1001], *lines[2:]])
    receiver.unpack("results", tmp_path / "back")
    receiver.unpack("bodies", tmp_path / "back")
    assert {name: (tmp_path / "back" / name).read_bytes() for name in files} == files
    assert not receiver.take("[00:01] sending")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[4:], "2 of its 8 lines are missing"),
        (lambda lines: lines[:-1], "its end never came"),
        (lambda lines: [*lines[:3], lines[3][:-8] + "A" * 8, *lines[4:]], "checksum differs"),
    ],
)
def test_a_damaged_log_is_refused(packed, tmp_path, damage, message):
    with pytest.raises(RunnerError, match=message):
        receive(damage(packed[1])).unpack("results", tmp_path / "back")


def test_a_pods_clock_offset_is_its_least_delayed_sample():
    stamps = [time.time() + 100 - delay for delay in (40, 0, 20)]
    assert 90 < receive(f"{parcel.MARK} clock {stamp}" for stamp in stamps).offset <= 100.001


@pytest.fixture(scope="module")
def pods(tmp_path_factory):
    """A plan and the folders of its two pods, of which the second met a slower server."""
    folder = tmp_path_factory.mktemp("pods")
    with MockServer() as server:
        case = {"name": "load", "requests": 7, "concurrency": 2}
        path = write_plan(folder, {"llm": {"url": server.url}}, [case])
        for index in (0, 1):
            server.ttft = 0.03 * index
            options = Options(part=(index, 2), salt=1, out=folder / str(index))
            execute(resolved := resolve_plan(path, options), options)
    return resolved.plan, [folder / "0", folder / "1"]


def test_merged_percentiles_come_from_the_records(pods):
    plan, folders = pods
    (case,) = merge_pods(plan, [Delivery(n, folders[n], 0.0) for n in (0, 1)], 2).cases
    lines = [line for f in folders for line in (f / "requests.jsonl").read_text().splitlines()]
    ttfts = [record["ttft_ms"] for record in map(json.loads, lines) if record["phase"] == "timed"]
    assert (case.planned, case.succeeded, len(ttfts)) == (7, 7, 7)
    assert case.ttft_ms.p50 == pytest.approx(statistics.median(ttfts), abs=0.01)


def test_skewed_clocks_are_reported_and_make_timing_inconclusive(pods):
    plan, folders = pods
    run = merge_pods(plan, [Delivery(n, folders[n], 30.0 * n) for n in (0, 1)], 2)
    assert "the clock skew between the pods is about 30,000 ms" in run.notes
    assert not run.cases[0].timing_trusted
    assert "30.0 s apart" in run.findings[-1].message


def test_a_lost_pod_is_an_error_and_its_requests_are_unsent(pods):
    plan, folders = pods
    deliveries = [Delivery(0, folders[0], 0.0)]
    (case,) = merge_pods(plan, deliveries, 2).cases
    assert (case.planned, case.succeeded, case.unsent) == (7, 4, 3)
    (lost,) = lost_pods(deliveries, 2)
    assert (lost.verdict, lost.message) == ("error", "no results from pod 2 of 2")
