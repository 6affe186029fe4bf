"""The checks that need no baseline, on a toy model."""

import io

import pytest
from PIL import Image

from servegate._checks.numerics._prompts import LONG_SENTENCES
from servegate._compare.gaps import widest_gap
from servegate._plan.servers import Perception
from support.inspecting import files_in, inspect
from support.mock_server import MockServer
from support.toy_model import ToyModel

CHECKS = ("batch_numbers", "cache_numbers", "decode_numbers")


def judge(model, *kinds, owned_by="vllm", only=CHECKS, **settings):
    with model.serve(owned_by) as server:
        return inspect(server.url, "text", *kinds, only=only, **settings)


def codes(found):
    return sorted(finding.code for finding in found.failed.values())


@pytest.mark.parametrize("owned_by", ["vllm", "unheard-of"])
def test_a_healthy_server_passes_also_when_it_has_seen_the_prompts(owned_by):
    with ToyModel().serve(owned_by) as server:
        for _ in range(2):
            found = inspect(server.url, "text", only=CHECKS)
            assert [found.verdict(check) for check in CHECKS] == ["pass"] * 3
            assert found.driver.state.precision == "float32"


@pytest.mark.parametrize(
    ("check", "applies", "words"),
    [
        ("cache_numbers", lambda step: step.cached, "after a cache hit"),
        ("batch_numbers", lambda step: step.batched, "in a batch"),
        ("decode_numbers", lambda step: step.decoded, "between decode and prefill"),
        ("decode_numbers", lambda s: s.decoded and s.position > 1024, "not on short story"),
    ],
)
def test_a_faint_fault_in_one_situation_fails_that_check_alone(check, applies, words):
    found = judge(ToyModel(drift=lambda step: 0.004 * applies(step)))
    assert codes(found) == [f"{check}.logprobs"]
    assert words in found.failed[check].message


@pytest.mark.parametrize(("grid", "precision"), [(0.125, "half"), (None, "unknown")])
def test_coarse_precision_is_tolerated_and_its_limit_is_stated(grid, precision):
    found = judge(ToyModel(noise=0.3, grid=grid))
    assert codes(found) == []
    assert f"by over 1 would show ({precision} precision" in found.of("batch_numbers")[0].message
    gross = judge(ToyModel(noise=0.3, grid=grid, drift=lambda step: 3 * step.cached))
    assert codes(gross) == ["cache_numbers.logprobs"]


def test_equal_numbers_do_not_pass_for_float32():
    found = judge(ToyModel(noise=0, drift=lambda step: 0.2 * step.decoded))
    assert (codes(found), found.driver.state.precision) == ([], None)


def test_float32_shows_where_only_a_long_answer_rounds_differently():
    found = judge(ToyModel(noise=0, drift=lambda s: 1e-5 * (s.decoded and s.position > 1024)))
    assert (codes(found), found.driver.state.precision) == ([], "float32")


def test_a_cache_that_overlooks_a_word_fails():
    assert codes(judge(ToyModel(overlooked=8))) == ["cache_numbers.false_hit"]


def test_an_ignored_salt_fails_only_where_no_gateway_can_have_dropped_it():
    assert codes(judge(ToyModel(salted=False), ours=True)) == ["cache_numbers.not_cold"]
    (found,) = judge(ToyModel(salted=False)).of("cache_numbers")
    assert (found.verdict, found.cause) == ("n/a", None)


@pytest.mark.parametrize(("replicas", "cause"), [(1, None), (2, "untestable")])
def test_no_hit_is_no_pass_and_among_replicas_may_be_chance(replicas, cause):
    (found,) = judge(ToyModel(cache=False), replicas=replicas).of("cache_numbers")
    assert (found.verdict, found.cause) == ("n/a", cause)


@pytest.mark.parametrize("refused", ["cache_salt", "logprobs"])
def test_a_refused_field_is_left_out(refused):
    found = judge(ToyModel(refuses=(refused,)))
    assert [found.verdict(check) for check in CHECKS] == ["pass"] * 3


@pytest.mark.parametrize("told", [None, 600])
def test_the_long_prompt_fits_the_context(told):
    found = judge(ToyModel(context=600), context_length=told)
    assert codes(found) == []
    assert 200 < found.driver.state.snapshots["long story"].prompt_tokens < 600
    assert any(not reply.ok for reply in found.exchanges.values()) == (told is None)


def test_a_miniature_gets_the_longest_prompt():
    found = judge(ToyModel(context=8192), perception=Perception(level="differ"))
    assert found.driver.state.snapshots["long story"].prompt_tokens > LONG_SENTENCES[0] * 9


def test_without_logprobs_text_decides():
    healthy = judge(ToyModel(logprobs=False))
    assert "no logprobs" in healthy.of("batch_numbers")[0].message
    assert [healthy.verdict(check) for check in CHECKS] == ["pass"] * 3
    every = judge(ToyModel(logprobs=False, drift=lambda step: -9 * step.batched))
    assert codes(every) == ["batch_numbers.text"]
    one = judge(ToyModel(logprobs=False, drift=lambda s: -9 * (s.batched and s.position < 20)))
    assert [(f.verdict, f.cause) for f in one.of("batch_numbers")] == [("n/a", "untestable")]


def test_in_float32_one_changed_text_is_no_near_tie(monkeypatch):
    monkeypatch.setattr("servegate._checks.precision.started_in_float32", bool)
    one = judge(ToyModel(logprobs=False, drift=lambda s: -9 * (s.batched and s.position < 20)))
    assert codes(one) == ["batch_numbers.text"]


def test_a_prompt_that_grows_in_a_batch_fails():
    model = ToyModel()

    def grow(step):
        model.template_tokens += step.position > 1000
        return 0

    model.drift = grow
    assert codes(judge(model)) == ["batch_numbers.prompt_tokens"]


def test_a_logprob_that_is_no_number_fails():
    found = judge(ToyModel(drift=lambda step: float("nan")))
    assert codes(found) == [f"{check}.nan_logprobs" for check in CHECKS]


@pytest.mark.parametrize("kind", ["image", "video", "audio"])
def test_media_must_be_the_same_when_sent_again(kind):
    healthy = judge(ToyModel(), kind, only=["media_numbers"])
    assert healthy.verdict("media_numbers") == "pass"
    assert healthy.driver.state.snapshots[kind].media == kind
    stale = ToyModel(drift=lambda step: 0.01 * (step.media and step.batched))
    assert codes(judge(stale, kind, only=["media_numbers"])) == [f"media_numbers.{kind}.logprobs"]


@pytest.mark.parametrize(
    ("faults", "code"),
    [
        ({}, None),
        ({"image_key": lambda picture: picture.tobytes()}, "same_shape"),
        ({"image_key": lambda picture: (picture.size, picture.tobytes()[:9000])}, "same_corner"),
        # Only the request with two images has seven tokens.
        ({"drift": lambda s: 0.01 * (s.media and s.batched and s.position == 7)}, "logprobs"),
    ],
)
def test_images_are_not_mixed_up_by_the_cache(faults, code):
    found = judge(ToyModel(**faults), "image", only=["image_twins"])
    (finding,) = found.of("image_twins")
    assert finding.verdict == ("fail" if code else "pass")
    assert finding.code == (code and f"image_twins.image.{code}")
    assert code or found.driver.state.snapshots["two images"].media == "image"


def seeing(order, weak=False):
    """A model that names the middle pixel's colour, after its channels are put in this order."""
    names = {(1, 0, 0): "red", (0, 1, 0): "green", (0, 0, 1): "blue", (1, 1, 0): "orange"}

    def answer(seen):
        if not seen.media:
            return "Hello"
        pixel = Image.open(io.BytesIO(files_in(seen)[0])).getpixel((200, 150))
        name = names.get(tuple(int(pixel[channel] > 100) for channel in order), "purple")
        if order[0] > order[1] and name == "orange":
            name = "green"
        return "brown" if weak and name in ("orange", "red") else name

    return answer


@pytest.mark.parametrize(
    ("answer", "verdict", "code"),
    [
        (seeing((0, 1, 2)), "pass", None),
        (seeing((0, 1, 2), weak=True), "pass", None),
        (seeing((2, 1, 0)), "fail", "colours.image.swapped"),
        (seeing((0, 2, 1)), "fail", "colours.image.swapped"),
        (seeing((1, 2, 0)), "fail", "colours.image.misnamed"),
        ("It is round", "n/a", None),
    ],
)
def test_colours(answer, verdict, code):
    with MockServer(answer=answer) as server:
        (found,) = inspect(server.url, "image", only=["colours"]).of("colours")
    assert (found.verdict, found.code) == (verdict, code)


def test_rivals_that_change_places_are_close_and_what_follows_is_not_compared():
    before = [{"'a'": -0.70, "'b'": -0.71}, {"'x'": -0.1}]
    after = [{"'b'": -0.70, "'a'": -0.71}, {"'x'": -5.0}]
    assert widest_gap(before, after).size == pytest.approx(0.01)
    assert widest_gap(before, [{"'c'": -0.1, "'d'": -6.0}]).size == pytest.approx(5.3)
