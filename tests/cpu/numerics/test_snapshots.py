"""The fixed prompts' answers, and the lengths of a case's prompts, against a baseline."""

import json
from datetime import date

import pytest
from msgspec.structs import replace

from servegate._checks.numerics import _prompts
from servegate._compare.baseline import make_baseline
from servegate._compare.judge import compare_run
from servegate._compare.review import loosened, weak_gates
from servegate._plan.plan import Margins
from servegate._records.run import Machine
from servegate._records.snapshot import Snapshot, as_line
from support import runs
from support.cli import findings, servegate
from support.inspecting import inspect
from support.toy_model import ToyModel


def run_of(model, *kinds, routes=None, **fields):
    with model.serve(routes=routes or {}) as server:
        state = inspect(server.url, "text", *kinds, only=["numerics"]).driver.state
    seen = {"snapshots": state.snapshots, "precision": state.precision, "url": server.url}
    return runs.run(server=seen, **fields)


def baseline_of(*accepted):
    return make_baseline({str(number): run for number, run in enumerate(accepted)})


def judged(baseline, run, check="baseline_numerics"):
    found, _ = compare_run(baseline, run, Margins(), partial=False)
    return [finding for finding in found if finding.check == check]


@pytest.fixture(scope="module")
def clean():
    return baseline_of(run_of(ToyModel(), "image"))


@pytest.mark.parametrize(
    ("applies", "words"),
    [
        (lambda step: True, "on every prompt"),
        (lambda step: step.cached, "only after a cache hit"),
        (lambda step: step.batched and not step.media, "only in a batch"),
        (lambda step: step.decoded, "only in decoding"),
        (lambda step: step.media, "only with media"),
        (lambda step: step.position > 1024, "only beyond position 9"),
    ],
)
def test_a_faint_fault_fails_and_is_placed(clean, applies, words):
    (found,) = judged(clean, run_of(ToyModel(drift=lambda step: 0.004 * applies(step)), "image"))
    assert found.code == "baseline_numerics.logprobs"
    assert words in found.message
    assert found.expected != found.received


def test_a_longer_template_is_counted(clean):
    (found,) = judged(clean, run_of(ToyModel(template_tokens=5), "image"))
    assert found.code == "baseline_numerics.prompt_tokens"
    assert "is 2 tokens longer" in found.message


def changed(run, **fields):
    return replace(run, servers=[replace(run.servers[0], **fields)])


def test_a_coarser_precision_fails_unless_a_flag_asks_for_it(clean):
    half, asked = run_of(ToyModel(grid=0.125, noise=0.2), "image"), ["--dtype", "bfloat16"]
    (found,) = judged(clean, half)
    assert (found.verdict, "was float32 and is half" in found.message) == ("fail", True)
    (found,) = judged(clean, changed(half, args=asked))
    assert (found.verdict, "half precision" in found.message) == ("pass", True)
    gross = run_of(ToyModel(grid=0.125, drift=lambda step: 3), "image")
    assert judged(clean, changed(gross, args=asked))[0].verdict == "fail"


def test_media_may_round_differently_on_another_machine(clean):
    model = ToyModel(drift=lambda step: 0.02 * step.media)
    (found,) = judged(clean, run_of(model, "image", machine=Machine("Another CPU", 4)))
    assert found.verdict == "pass"


def test_accepted_runs_widen_the_tolerance_and_accepting_says_so(clean):
    drifting = [run_of(ToyModel(drift=lambda step, d=d: d), "image") for d in (0, 0.01, 0.03, 0.2)]
    wide = baseline_of(*drifting[:2])
    assert [judged(wide, run)[0].verdict for run in drifting[2:]] == ["pass", "fail"]
    assert any("the runs disagree" in text for text in weak_gates(wide))
    said = " ".join(loosened(clean, wide))
    assert "a wider tolerance" in said
    assert "another answer" in said
    assert list(loosened(clean, baseline_of(drifting[0]))) == []
    assert "no longer held to its answer" in " ".join(loosened(clean, baseline_of(runs.run())))


def test_an_old_baseline_and_changed_prompts_are_only_noted(clean, monkeypatch):
    (found,) = judged(baseline_of(runs.run()), run_of(ToyModel()))
    assert (found.verdict, "holds no answers" in found.message) == ("n/a", True)
    monkeypatch.setattr(_prompts, "QUESTION", "Describe a harbour at night, please.")
    noted, passed = judged(clean, run_of(ToyModel(), "image"))
    assert (noted.verdict, passed.verdict) == ("n/a", "pass")
    assert "question" in noted.message


def test_a_template_with_the_date_is_compared_only_on_that_day():
    def on(day, tokens):
        page = {"token_strs": ["Today is ", day, str(date.today().year)]}
        return run_of(ToyModel(template_tokens=tokens), routes={"/tokenize": (200, page)})

    monday = baseline_of(on("Monday", 3))
    assert [found.verdict for found in judged(monday, on("Tuesday", 4))] == ["n/a", "pass"]
    assert [found.verdict for found in judged(monday, on("Monday", 4))] == ["fail"]


def test_without_logprobs_text_and_counts_are_gated(clean):
    plain = run_of(ToyModel(logprobs=False), "image")
    (found,) = judged(baseline_of(plain), plain)
    assert (found.verdict, "there are no logprobs" in found.message) == ("pass", True)
    broken = run_of(ToyModel(logprobs=False, drift=lambda step: -9), "image")
    assert [found.code for found in judged(baseline_of(plain), broken)] == [
        "baseline_numerics.text"
    ]
    once = run_of(ToyModel(logprobs=False, drift=lambda step: -9 * step.media), "image")
    (tie,) = judged(baseline_of(plain), changed(once, launcher="url"))
    assert (tie.verdict, tie.cause) == ("n/a", "untestable")
    assert judged(baseline_of(plain), changed(once, launcher="uv"))[0].verdict == "fail"
    exact = [changed(run, launcher="url", precision="float32") for run in (plain, once)]
    assert judged(baseline_of(exact[0]), exact[1])[0].verdict == "fail"
    assert judged(baseline_of(plain, once), plain)[0].verdict == "pass"
    assert judged(clean, plain)[-1].code == "baseline_numerics.no_logprobs"


def test_compare_gives_the_verdict_of_the_run_and_refuses_a_damaged_line(workdir):
    case = {"name": "short", "requests": 1, "input_tokens": 8, "output_tokens": 2}
    model = ToyModel()
    with model.serve() as server:
        plan = {"servers": {"toy": {"url": server.url}}, "cases": [case], "checks": ["numerics"]}
        (workdir / "servegate.yaml").write_text(json.dumps(plan))
        assert servegate("run", "--out", "clean").exit_code == 0
        assert servegate("baseline", "accept", "clean", "-o", "base.json").exit_code == 0
        model.drift = lambda step: 0.004
        assert servegate("run", "--out", "now", "--baseline", "base.json").exit_code == 1
    assert servegate("compare", "base.json", "now", "--out", "again").exit_code == 1
    said = [[found["message"] for found in findings(out, "fail")] for out in ("now", "again")]
    assert said[0] == said[1] != []
    text = (workdir / "base.json").read_text()
    (workdir / "base.json").write_text(text.replace("' ant'", "ant"))
    result = servegate("compare", "base.json", "now")
    assert (result.exit_code, "tokens in quotes" in result.stderr) == (2, True)


def test_any_token_survives_its_line():
    row = {repr(token): -1.5 for token in ("'", '"', "', 'x' -1.0", "\\", "\n", "", "日本")}
    assert Snapshot(request="", logprobs=[as_line(row)]).scores == [row]


@pytest.mark.parametrize(
    ("workload", "lengths", "more", "verdicts"),
    [
        ({"input_tokens": 100}, "exact", 2, ["pass"]),
        ({"input_tokens": 100}, "exact", -3, ["fail"]),
        ({"input_tokens": 100}, "approximate", 30, ["pass"]),
        ({"input_tokens": 100}, "approximate", 60, ["fail"]),
        ({"prompts": "abc", "fresh": True}, None, 9, ["pass"]),
        ({"prompts": "abc", "fresh": False}, None, 9, ["fail"]),
        ({"input_tokens": 100, "turns": 3}, "exact", 60, []),
    ],
)
def test_prompt_tokens_may_move_as_far_as_a_salt_explains(workload, lengths, more, verdicts):
    old = runs.case(workload=workload, prompt_lengths=lengths, prompt_tokens=10_000)
    new = replace(old, prompt_tokens=10_000 + 100 * more)
    baseline = baseline_of(runs.run(old))
    found = judged(baseline, runs.run(new), "baseline_prompt_tokens")
    assert [finding.verdict for finding in found] == verdicts
    said = " ".join(loosened(baseline, baseline_of(runs.run(new))))
    assert ("prompt tokens" in said) == (verdicts == ["fail"])
