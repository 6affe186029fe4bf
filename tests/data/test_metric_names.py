"""The names that servegate relies on, against real engines' metrics."""

import os
from pathlib import Path

import pytest

from servegate._apis.drift import metric_drift
from servegate._apis.prometheus import parse_metrics
from servegate._checks.basic.metrics import judge_names, metrics
from servegate._engines.table import ENGINES
from servegate._records.finding import Scope

REAL = {
    "vllm-0.32.0.txt": "vllm",
    "vllm-0.26.0-families.txt": "vllm",
    "sglang-0.5.17-families.txt": "sglang",
    "tgi-3.3.7-families.txt": "tgi",
    "llama.cpp-9222.txt": "llama.cpp",
}


def families(file):
    text = (Path(os.environ["SERVEGATE_TEST_DATA"]) / "metrics" / file).read_text()
    if "families" in file:
        return dict(line.split() for line in text.splitlines())
    return parse_metrics(text).families


def judged(engine, found):
    return [metrics.finding(Scope(), said) for said in judge_names(ENGINES[engine], [], found)]


@pytest.mark.parametrize(("file", "engine"), REAL.items())
def test_real_names_pass_and_a_renamed_or_retyped_one_fails(file, engine):
    found = families(file)
    assert [finding.verdict for finding in judged(engine, found)] == ["pass"]
    name = ENGINES[engine].counters["output_tokens"].removesuffix("_sum")
    (retyped,) = judged(engine, found | {name: "gauge"})
    assert "changed type" in retyped.message
    heir = f"{name.removesuffix('_total')}_v2"
    found[heir] = found.pop(name)
    (renamed,) = judged(engine, found)
    assert renamed.message.endswith(f"successor is {heir}")


def test_sglang_may_spell_its_prefix_with_an_underscore():
    found = {n.replace(":", "_"): t for n, t in families("sglang-0.5.17-families.txt").items()}
    assert [finding.verdict for finding in judged("sglang", found)] == ["pass"]


def test_additions_between_vllm_releases_pass_and_the_way_back_fails():
    old, new = families("vllm-0.26.0-families.txt"), families("vllm-0.32.0.txt")
    assert metric_drift(old, new) == []
    assert any("vllm:admission_rejections_total is gone" in s for s in metric_drift(new, old))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gpu_cache_usage_perc", "kv_cache_usage_perc"),
        ("gpu_prefix_cache_hits_total", "prefix_cache_hits_total"),
        ("gpu_prefix_cache_queries", "prefix_cache_queries_total"),
        ("time_per_output_token_seconds", "inter_token_latency_seconds"),
    ],
)
def test_vllms_past_renames_are_followed(old, new):
    (sentence,) = metric_drift({f"vllm:{old}": None}, families("vllm-0.32.0.txt"))
    assert sentence.endswith(f"successor is vllm:{new}")
