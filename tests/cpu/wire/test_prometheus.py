import math
import random

import pytest

from servegate._apis.prometheus import MetricsError, Sample, parse_metrics

TEXT = """\
# HELP hits Old name.
# TYPE hits counter
hits{engine="0"} 1
# TYPE hits_total counter
hits_total{engine="0",source="a"} 2.0
hits_total{engine="1", source="a",} 3e0 1700000000
# TYPE wait histogram
wait_bucket{le="+Inf"} 4 # {trace="x"} 0.5
wait_sum NaN
stray -Inf
# EOF
"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_names_stay_as_written(end):
    metrics = parse_metrics(TEXT.replace("\n", end))
    kinds = {"hits": "counter", "hits_total": "counter", "wait": "histogram", "stray": "untyped"}
    assert metrics.families == kinds
    assert (metrics.total("hits"), metrics.total("hits_total")) == (1, 5)
    assert metrics.total("hits_total", engine="1") == 3
    assert metrics.total("hits_total", engine="2") is None
    assert math.isnan(metrics.total("wait_sum"))


@pytest.mark.parametrize(
    "text",
    [
        "<html>hello</html>",
        '"# HELP a b\\na 1"',
        '{"a": 1}',
        "OK",
        "a one",
        "a 1_000",
        'a{b="c} 1',
        'a{b="c"d="e"} 1',
        "# TYPE a number",
        pytest.param('a{b="' + '\\"' * 200_000, id="long"),
    ],
)
def test_other_text_is_a_parse_failure(text):
    with pytest.raises(MetricsError, match="line 2"):
        parse_metrics("fine 1\n" + text)


def test_written_samples_are_read_back():
    rng = random.Random(0)
    for _ in range(300):
        labels = {
            f"l{i}": "".join(rng.choices('"\\\n,}{ #né', k=5)) for i in range(rng.randrange(4))
        }
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
        inner = ",".join(f'{name}="{text.translate(escapes)}"' for name, text in labels.items())
        value = rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20)
        assert parse_metrics(f"a:b{{{inner}}} {value}\n").samples == [Sample("a:b", labels, value)]
