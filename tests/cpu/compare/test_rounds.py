import pytest

from servegate._compare.rounds import compare_rounds
from servegate._plan.plan import Margins
from servegate._records.finding import overall
from servegate._records.run import ServerResult
from support.runs import case

# The machine slows down threefold over the comparison, which pairing must cancel.
DRIFT = [1000, 1300, 1700, 2100, 2600, 3000]


def judge(ratios, *, kv=1000, **fields):
    first = [case(ms=ms) for ms in DRIFT]
    second = [case(ms=ms * ratio, **fields) for ms, ratio in zip(DRIFT, ratios, strict=True)]
    a, b = (
        ServerResult(name=name, release=None, engine="vllm", kv_cache_tokens=tokens)
        for name, tokens in (("A", 1000), ("B", kv))
    )
    return overall(compare_rounds(a, b, [(first, second)], Margins())[0])


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([1.02, 0.97, 1.01, 1.0, 0.99, 1.03], "pass"),
        ([1.05] * 6, "pass"),
        ([0.5] * 6, "pass"),
        ([1.22, 1.18, 1.2, 1.25, 1.17, 1.2], "fail"),
        ([1, 1, 1, 4, 1, 1], "inconclusive"),
    ],
)
def test_the_pair_is_the_sample(ratios, verdict):
    assert judge(ratios) == verdict


def test_what_else_decides():
    assert judge([2] * 6, timing_trusted=False) == "inconclusive"
    assert judge([1] * 6, e2e_ms=None) == "inconclusive"
    assert judge([0.5] * 6, output_tokens=1500) == "fail"
    assert judge([1] * 6, kv=500) == "fail"
