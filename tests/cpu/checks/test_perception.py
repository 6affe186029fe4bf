import io
import itertools

import av
import pytest

from servegate._checks.basic._showing import Contrast
from servegate._checks.number_media import number_media
from servegate._checks.numbers import Readback
from servegate._plan.servers import Perception
from servegate._records.exchange import Exchange, TokenChoice
from support.fault_proxy import FaultProxy
from support.inspecting import babbling, inspect, sighted

MEDIA_CHECKS = ("perception", "media_cache", "media_tokens")


def look(url, kind="image", **settings):
    return inspect(url, kind, only=MEDIA_CHECKS, **settings)


def reply(text="", logprobs=None):
    return Exchange(phase="probe", ok=True, text=text, logprobs=logprobs)


@pytest.mark.parametrize("kind", ["image", "video", "audio"])
def test_a_model_that_reads_passes(mock, kind):
    found = look(mock.url, kind)
    assert [found.verdict(check) for check in MEDIA_CHECKS] == ["pass"] * 3
    assert not any(b"cache_salt" in seen.body for seen in mock.requests)


def test_images_cost_seven_in_all_and_two_have_no_text_between(mock):
    look(mock.url)
    assert sum(len(seen.media) for seen in mock.requests) == 7
    (pair,) = [seen for seen in mock.requests if len(seen.media) == 2]
    kinds = [part["type"] for part in pair.json["messages"][0]["content"]]
    assert kinds == ["image_url", "image_url", "text"]


@pytest.mark.parametrize(
    ("fault", "kind", "checks", "words"),
    [
        ("drop_media", "image", {"perception", "media_tokens"}, "misread"),
        ("merge_images", "image", {"perception", "media_tokens"}, "2 images"),
        ("repeat_first_image", "image", {"perception"}, "2 images"),
        ("swap_images", "image", {"perception"}, "out of order"),
        ("stale_media", "image", {"perception", "media_cache"}, "another request's number"),
        ("blank_media", "audio", {"perception"}, "misread"),
        ("freeze_video", "video", {"perception"}, "misread"),
    ],
)
def test_spoiled_media_fails(mock, fault, kind, checks, words):
    with FaultProxy(mock.url, fault) as proxy:
        found = look(proxy.url, kind)
    assert set(found.failed) == checks
    assert words in found.failed["perception"].message
    for finding in found.failed.values():
        assert finding.expected != finding.received
        assert found.exchanges[finding.request_id].media


def test_a_plan_can_ask_for_three_images_or_one(mock):
    def muddles_the_third(seen):
        numbers = sighted(seen).split(" and ")
        return " ".join([numbers[0], *numbers[:0:-1]])

    mock.answer = muddles_the_third
    assert not look(mock.url).failed
    assert (
        "out of order"
        in look(mock.url, perception=Perception(images=3)).failed["perception"].message
    )
    mock.fault = lambda seen: "http_500" if len(seen.media) > 1 else None
    assert not look(mock.url, perception=Perception(images=1)).failed


def test_right_alone_and_wrong_in_a_batch_fails(mock):
    mock.answer = lambda seen: "1000" if seen.json.get("stream") else sighted(seen)
    assert "concurrent" in look(mock.url).failed["perception"].message
    assert len({len(seen.text) for seen in mock.requests[-5:-2]}) == 3


def test_one_misread_is_retested_and_reported(mock):
    turn = itertools.count()
    mock.answer = lambda seen: "1000" if seen.media and next(turn) == 0 else sighted(seen)
    (finding,) = look(mock.url).of("perception")
    assert finding.verdict == "pass"
    assert "retest" in finding.message


def test_misreading_every_other_image_fails_though_each_retest_is_right(mock):
    turn = itertools.count()
    mock.answer = lambda seen: "1000" if seen.media and next(turn) % 2 == 0 else sighted(seen)
    assert set(look(mock.url).failed) == {"perception"}


def test_a_probe_that_gets_an_error_fails_with_its_request(mock):
    mock.fault = lambda seen: "http_500" if len(seen.media) == 2 else None
    found = look(mock.url)
    failure = found.failed["perception"]
    assert "the mock engine failed" in failure.message
    assert found.exchanges[failure.request_id].media == 2


def test_a_reasoning_model_gets_room_to_think(mock):
    mock.answer = lambda seen: "hm " * 200 + sighted(seen)
    assert not look(mock.url, reasoning=True).failed


def test_a_transcriber_must_hear_the_number(mock):
    assert look(mock.url, "transcription").verdict("perception") == "pass"
    mock.answer = "Thank you."
    assert set(look(mock.url, "transcription").failed) == {"perception"}


def test_the_level_is_never_lowered_silently(mock):
    mock.answer = babbling
    assert set(look(mock.url).failed) == {"perception"}
    found = look(mock.url, perception=Perception(level="tokens"))
    assert [found.verdict(check) for check in MEDIA_CHECKS] == ["n/a", "n/a", "pass"]
    mock.fault = "no_usage"
    assert look(mock.url, perception=Perception(level="tokens")).verdict("perception") == "error"


@pytest.mark.parametrize(
    ("fault", "kind", "checks"),
    [
        (None, "image", set()),
        (None, "video", set()),
        ("blank_media", "image", {"perception", "media_cache"}),
        ("stale_media", "audio", {"perception", "media_cache"}),
        ("repeat_first_image", "image", {"perception"}),
        ("freeze_video", "video", {"perception", "media_cache"}),
    ],
)
def test_differ(mock, fault, kind, checks):
    mock.answer = babbling
    with FaultProxy(mock.url, fault) as proxy:
        found = look(proxy.url, kind, perception=Perception(level="differ"))
    assert set(found.failed) == checks
    assert checks or found.verdict("perception") == "pass"


def test_differ_does_not_take_noise_for_perception(mock):
    mock.answer = lambda seen: f"w{seen.number}"
    assert "perception" in look(mock.url, perception=Perception(level="differ")).failed


@pytest.mark.parametrize(
    ("repeat", "changed", "passed"),
    [(-1.0, -1.03, True), (-1.0, -1.0002, False), (-1.02, -1.05, False)],
)
def test_equal_text_is_told_apart_by_logprobs_beyond_the_noise(repeat, changed, passed):
    replies = [reply("a", [TokenChoice("a", logprob)]) for logprob in (-1.0, repeat, changed)]
    assert Contrast("", *replies).passed is passed


def test_clips_differ_only_after_the_first_frame():
    def frames(number):
        with av.open(io.BytesIO(number_media("video", number).data)) as clip:
            return [frame.to_ndarray().tobytes() for frame in clip.decode(video=0)]

    one, other = frames("1234"), frames("8765")
    assert [a == b for a, b in zip(one, other, strict=True)] == [True] + [False] * 7


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("4071, 9253", True),
        ("4071,9253", True),
        ("1. 4,071\n2. 9,253", True),
        ("40719253", True),
        ("Four, zero, seven, one. 9-2-5-3", True),
        ("<think>9253 or 4071?</think>4071 9253", True),
        ("4071, 9253, and 4071.", True),
        ("9253, 4071, and 9253.", False),
        ("9253, 4071", False),
        ("4071, 925", False),
        ("", False),
    ],
)
def test_ways_to_say_two_numbers(text, right):
    assert Readback(("4071", "9253"), reply(text)).right is right
