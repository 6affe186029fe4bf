import json

import pytest

from servegate._compare.baseline import load_baseline
from servegate._records.finding import Verdict
from servegate._records.run import Machine
from support.cli import findings, read_run, servegate
from support.runs import case, finding, run, save, suite


@pytest.fixture
def accept(tmp_path):
    def accept(*runs):
        folders = [save(one, tmp_path / f"run{len(list(tmp_path.iterdir()))}") for one in runs]
        return servegate("baseline", "accept", *folders, "-o", accept.file)

    accept.file = tmp_path / "baseline.json"
    return accept


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (run(findings=[finding("perception", "fail")]), "perception on vlm 1.0 / chat is 'fail'"),
        (run(findings=[finding("start", "error")]), "is 'error'"),
        (run(findings=[finding("limits", "stale")]), "is 'stale'"),
        (run(interrupted="SIGINT"), "interrupted"),
        (run(verdict=Verdict.FAIL), "its verdict is 'fail'"),
        (run(case(succeeded=60, unsent=40)), "60 of 100"),
        (run(case(), case("images", succeeded=60, failed=40)), "60 of 100"),
        (run(case(fingerprint=None)), "no fingerprint"),
    ],
)
def test_a_broken_run_is_refused(accept, broken, words):
    result = accept(run(), broken)
    assert result.exit_code == 2
    assert words in result.output
    assert not accept.file.exists()


def test_runs_of_different_workloads_are_refused(accept):
    result = accept(run(), run(case(workload={"max_tokens": 64})))
    assert result.exit_code == 2
    assert "max_tokens: 30 -> 64" in result.output


def test_a_copy_of_a_run_is_refused(accept):
    assert "the same run" in accept(*[run()] * 2).output


def test_known_failures_are_left_out_and_do_not_block_later_runs(accept, tmp_path):
    crashed = case("images", succeeded=0, failed=1, unsent=99)
    one = run(case(), crashed, findings=[finding("completion", "known", "images")])
    assert accept(one).exit_code == 0
    assert list(load_baseline(accept.file).servers[0].cases) == ["chat"]
    assert servegate("compare", accept.file, save(one, tmp_path / "again")).exit_code == 0


def test_the_file_is_sorted_and_the_same_whatever_the_order_of_the_runs(accept):
    runs = [run(case("b", ms=ms), case("a", server="other")) for ms in (1000.123456, 990, 1010)]
    accept(*runs)
    text = accept.file.read_text()
    assert "loosens nothing" in accept(*reversed(runs)).output
    assert accept.file.read_text() == text
    assert text == json.dumps(json.loads(text), sort_keys=True, indent=2) + "\n"
    assert load_baseline(accept.file).servers[1].cases["b"].timings["e2e_ms"] == [990, 1000, 1010]


def test_shards_join_and_only_one_machine_class_gives_timings(accept):
    result = accept(run(machine=Machine("Old", 1)), run(), run(case(server="speech")))
    speech, vlm = load_baseline(accept.file).servers
    assert (speech.name, vlm.cases["chat"].timings["e2e_ms"]) == ("speech", [1000])
    assert "timing will be advisory for chat" in result.output


def test_accepting_a_regression_says_what_it_loosens(accept):
    setup = {"kv_cache_tokens": 25_998, "metrics": {"a": "gauge"}, "twins": {"exif": True}}
    accept(*(run(suite(set(range(60))), case(), server=setup) for _ in range(2)))
    worse = run(
        suite(set(range(2, 60)), ms=1300),
        server={"kv_cache_tokens": 14_088},
        findings=[finding("baseline_kv_capacity", "fail", None), finding("baseline", "stale")],
    )
    result = accept(worse)
    assert result.exit_code == 0
    for words in (
        "loosens vlm 1.0: KV capacity 25,998 -> 14,088",
        "the metric a is gone",
        "plain twin: exif",
        "chat: no longer covered",
        "lost: q000, q001",
        "latency 1,000 -> 1,300 ms",
        "now advisory",
        "overrules fail",
        "overrules stale",
    ):
        assert words in result.output


@pytest.mark.parametrize(("right", "blind"), [(25, True), (26, False)])
def test_a_score_that_a_constant_answer_reaches_is_called_blind(accept, right, blind):
    assert ("blind" in accept(run(suite(set(range(right))))).output) == blind


def test_the_data_set_revision_is_kept(accept):
    accept(run(case("mmmu", workload={"dataset_revision": "abc"}), case()))
    baseline = load_baseline(accept.file)
    assert [baseline.dataset_revision(name) for name in ("mmmu", "chat", "x")] == [
        "abc",
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"format": 2, "shape": "new"}', "upgrade servegate"),
        ("<<<<<<< HEAD", "not a servegate baseline"),
        ("[]", "not a servegate baseline"),
        ('{"format": 1, "servers": []}', "not a servegate baseline"),
    ],
)
def test_a_bad_file_is_neither_used_nor_overwritten(accept, tmp_path, text, words):
    accept.file.write_text(text)
    for result in (accept(run()), servegate("compare", accept.file, save(run(), tmp_path / "new"))):
        assert result.exit_code == 2
        assert words in result.output
    assert accept.file.read_text() == text


def test_compare_takes_another_run_and_a_margin_and_writes_results(tmp_path):
    old = save(run(server={"kv_cache_tokens": 1000}), tmp_path / "old")
    new = save(run(server={"kv_cache_tokens": 800}), tmp_path / "new")
    assert servegate("compare", old, new, "--out", tmp_path / "out").exit_code == 1
    assert len(findings(tmp_path / "out", "fail", "baseline_kv_capacity")) == 1
    assert read_run(new)["verdict"] == "pass"
    assert servegate("compare", old / "run.json", new, "--margin", "kv_capacity=0.3").exit_code == 0
    # The earlier comparison is dropped when its results are judged again.
    assert servegate("compare", new, tmp_path / "out").exit_code == 0
    for bad in (["--margin", "kv=0.3"], ["--margin", "timing=10"], ["--out", new]):
        assert servegate("compare", old, new, *bad).exit_code == 2


def test_compare_does_not_launder_a_broken_run(tmp_path):
    good = save(run(), tmp_path / "good")
    failed = save(run(findings=[finding("perception", "fail")]), tmp_path / "failed")
    cut = save(run(interrupted="SIGTERM"), tmp_path / "cut")
    assert servegate("compare", good, failed).exit_code == 1
    assert servegate("compare", good, cut).exit_code == 3
    assert servegate("compare", failed, good).exit_code == 2
