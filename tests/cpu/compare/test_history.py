import pytest

from servegate._compare.history import read_history
from servegate._plan.plan import Margins
from servegate._records.finding import overall
from servegate._records.run import Machine
from support.cli import read_run, servegate
from support.runs import case, finding, run, save, suite


def nights(count, ms=1000, *, fields=None, **run_fields):
    return [
        run(case(ms=ms * (1 + (night * 7 % 5 - 2) / 100), **fields or {}), **run_fields)
        for night in range(count)
    ]


def history(runs):
    findings, series = read_history({f"n{i}": one for i, one in enumerate(runs)}, Margins())
    return overall(findings), [one for one in series if one.metric == "e2e_ms"]


@pytest.mark.parametrize(
    ("plateaus", "verdict", "cuts"),
    [
        ([(20, 1000)], "pass", []),
        ([(17, 1000), (3, 1300)], "fail", [17]),
        ([(10, 1000), (10, 700)], "pass", [10]),
        ([(10, 1000), (10, 1060)], "pass", []),
        ([(10, 1000), (1, 5000), (9, 1000)], "pass", []),
        ([(19, 1000), (1, 5000)], "pass", []),
        ([(12, 1000), (12, 1400), (12, 1000)], "pass", [12, 24]),
        ([(8, 1000), (8, 1400), (8, 2000)], "fail", [8, 16]),
        ([(5, 1000), (5, 1300)], "fail", [5]),
        ([(4, 1000), (4, 1300)], "inconclusive", []),
    ],
)
def test_plateaus(plateaus, verdict, cuts):
    found, (series,) = history([one for plateau in plateaus for one in nights(*plateau)])
    assert (found, [shift.index for shift in series.shifts]) == (verdict, cuts)


@pytest.mark.parametrize(
    "change", [{"fields": {"workload": {"max_tokens": 1024}}}, {"machine": Machine("Other", 4)}]
)
def test_another_workload_or_machine_starts_another_series(change):
    verdict, series = history(nights(10) + nights(10, 3000, **change))
    assert verdict == "pass"
    assert [len(one.values) for one in series] == [10, 10]


def test_nights_that_failed_or_are_untrusted_are_left_out():
    failed = nights(1, 9000, fields={"succeeded": 1, "unsent": 99})
    spoiled = nights(3, 9000, fields={"timing_trusted": False})
    verdict, (series,) = history(nights(10) + failed + spoiled)
    assert verdict == "pass"
    assert len(series.labels) == 10


@pytest.mark.parametrize(
    ("broken", "kind", "healed", "verdict"),
    [
        (10, "fail", 0, "fail"),
        (3, "error", 0, "error"),
        (1, "fail", 0, "error"),
        (10, "fail", 1, "pass"),
        (10, "known", 0, "pass"),
    ],
)
def test_the_latest_nights_must_not_be_broken(broken, kind, healed, verdict):
    fields = {"succeeded": 1, "unsent": 99}
    runs = nights(10) + nights(broken, fields=fields, findings=[finding("alive", kind)])
    assert history(runs + nights(healed))[0] == verdict


def test_accuracy_shifts_in_points():
    runs = [run(suite(set(range(right)))) for right in [60, 61, 59] * 3 + [40, 41, 39] * 2]
    assert history(runs)[0] == "fail"


def test_the_command_names_the_commits_and_what_else_changed(tmp_path):
    before = nights(8, commit="a" * 40, server={"kv_cache_tokens": 25_998})
    setup = {"kv_cache_tokens": 14_088, "args": ["--pool=1"]}
    after = nights(6, 1250, fields={"release": "1.1"}, commit="b" * 40, server=setup)
    # Names that sort the other way show that the order comes from the runs.
    for number, one in enumerate(before + after):
        save(one, tmp_path / "nights" / f"{99 - number}")
    result = servegate("history", tmp_path / "nights", "--out", tmp_path / "out")
    assert result.exit_code == 1
    (series,) = (one for one in read_run(tmp_path / "out")["series"] if one["metric"] == "e2e_ms")
    (shift,) = series["shifts"]
    for words in ("aaaa..bbbb", "release: 1.0 -> 1.1", "25,998 -> 14,088", "--pool: unset -> 1"):
        assert words in shift["message"]
    assert (tmp_path / "out" / "report.html").is_file()
    assert servegate("history", tmp_path / "nights" / "99", "--strict").exit_code == 3
    assert servegate("history", tmp_path / "absent").exit_code == 2


def test_runs_are_found_at_any_depth_and_once(tmp_path):
    for number, one in enumerate(nights(10)):
        night = save(one, tmp_path.joinpath("nights", *["deeper"] * (number % 4), str(number)))
    save(nights(1, 9000)[0], night / "releases" / "a part of that run")
    (tmp_path / "nights/loop").symlink_to(tmp_path / "nights")
    (tmp_path / "nights/foreign").mkdir()
    (tmp_path / "nights/foreign/run.json").write_text("{")
    for _ in range(2):
        result = servegate("history", tmp_path / "nights", "--out", tmp_path / "nights/trend")
        assert (result.exit_code, "latency (10 runs)" in result.output) == (0, True)
        assert "foreign" in result.stderr
