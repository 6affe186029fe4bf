import io
import re

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from servegate._checks.basic.text import garbled
from servegate._compare.known import require
from servegate._servers.live import LiveServer
from servegate._traffic.media.odd import odd_images, odd_sounds
from support.fault_proxy import FaultProxy
from support.inspecting import files_in, inspect, sighted


@pytest.mark.parametrize(
    "text", ["!!!!!!!!", "\ufffd\ufffd ab", "TheĠcapitalĠis", "cafÃ© thÃ©", "aж漢ก", "\0\1\2"]
)
def test_garbled(text):
    assert garbled(text)


@pytest.mark.parametrize(
    "text", ["Paris.", "", "42", "a a a a a", "首都はパリです (Paris)", "caf\ufffd", "👍👍👍👍"]
)
def test_legible(text):
    assert garbled(text) is None


def test_garbled_answers_fail(mock):
    with FaultProxy(mock.url, "garble_text") as proxy:
        assert "!!!" in inspect(proxy.url, "text", only=["legible"]).failed["legible"].received


def test_text_in_a_batch_must_be_its_own(mock):
    assert inspect(mock.url, "text", only=["batch"]).verdict("batch") == "pass"
    seen_so_far = len(mock.requests)
    mock.answer = lambda seen: sighted(mock.requests[min(seen.number, seen_so_far + 1)])
    assert "another request's" in inspect(mock.url, "text", only=["batch"]).failed["batch"].message


def test_text_that_is_right_only_alone_fails_but_a_weak_model_does_not(mock):
    def first_time_wrong(seen):
        again = sum(other.text == seen.text for other in mock.requests) > 1
        return sighted(seen) if again else "no idea"

    mock.answer = first_time_wrong
    assert "right alone" in inspect(mock.url, "text", only=["batch"]).failed["batch"].message
    mock.answer = lambda seen: sighted(seen) if len(seen.text) < 200 else "no idea"
    assert inspect(mock.url, "text", only=["batch"]).verdict("batch") == "pass"


def test_odd_images_show_their_twin_to_a_correct_decoder_only():
    def pixels(media, *, careful):
        image = Image.open(io.BytesIO(media.data))
        if careful:
            image = ImageOps.exif_transpose(image).convert("RGBA")
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
        return np.asarray(image.convert("L"), int)

    plain, odd = odd_images()
    broken, *others = odd.values()
    assert (pixels(broken, careful=False) == pixels(plain, careful=False)).all()
    with pytest.raises(SyntaxError, match="TIFF"):
        Image.open(io.BytesIO(broken.data)).copy().getexif()
    for media in others:
        assert abs(pixels(media, careful=True) - pixels(plain, careful=True)).max() <= 3
        assert abs(pixels(media, careful=False) - pixels(plain, careful=False)).max() > 200


def test_odd_sounds_hold_their_twin_on_both_channels():
    def samples(media):
        with av.open(io.BytesIO(media.data)) as file:
            return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])

    plain, odd = odd_sounds()
    for media in odd.values():
        assert (samples(media) == samples(plain).repeat(2)).all()


def test_odd_media_may_be_refused_but_must_not_break_the_server(mock):
    def refuse_png(seen, wire):
        png = any(data[1:4] == b"PNG" for data in files_in(seen))
        return wire.reply(400, {"error": "no"}) if png else False

    mock.answer, mock.script = "3058", refuse_png
    found = inspect(mock.url, "image", only=["odd_media"])
    assert found.verdict("odd_media") == "pass"
    assert list(found.driver.state.twins.values()) == [True, True, False]
    with FaultProxy(mock.url, "exif_500") as proxy:
        assert "EXIF" in inspect(proxy.url, "image", only=["odd_media"]).failed["odd_media"].message


def test_the_request_after_odd_audio_must_work(mock):
    def after_mov(seen):
        earlier = [data for other in mock.requests[: seen.number] for data in files_in(other)]
        return "http_500" if any(b"ftypqt" in data[:16] for data in earlier) else None

    mock.answer, mock.fault = "3058", after_mov
    found = inspect(mock.url, "transcription", only=["odd_media"])
    assert "after odd ones" in found.failed["odd_media"].message


@pytest.mark.parametrize(
    ("engine", "verdicts"), [("transformers", ["known", "pass"]), ("vllm", ["fail", "pass"])]
)
def test_only_an_engine_with_no_decoder_may_answer_mov_with_500(mock, engine, verdicts):
    mock.answer, mock.error_message = "3058", "Internal Server Error"
    mock.fault = lambda seen: "http_500" if b"ftypqt" in seen.body else None
    found = inspect(mock.url, "transcription", only=["odd_media"], engine=engine)
    assert [finding.verdict for finding in found.of("odd_media")] == verdicts


def test_generation_must_stop_when_the_client_hangs_up(mock, monkeypatch):
    def slowly(seen, wire):
        mock.gap = 0.02 if seen.json["max_tokens"] > 100 else 0
        return False

    mock.answer, mock.script = None, slowly
    assert inspect(mock.url, "text", only=["cancellation"]).verdict("cancellation") == "pass"
    monkeypatch.setattr("servegate._checks.scrape.LAG_S", 0.2)
    with FaultProxy(mock.url, "ignore_hangup") as proxy:
        found = inspect(proxy.url, "text", only=["cancellation"], ours=True)
    assert "vllm:num_requests_running at 1" in found.failed["cancellation"].received


def test_generation_that_goes_on_after_a_unary_hang_up_fails(mock, monkeypatch):
    def slowly(seen, wire):
        mock.gap = 0.02 if seen.json.get("max_tokens", 0) > 100 else 0
        return False

    mock.answer, mock.script = None, slowly
    monkeypatch.setattr("servegate._checks.scrape.LAG_S", 0.2)
    found = inspect(mock.url, "text", only=["unary_cancellation"], ours=True, parrot=True)
    assert found.failed["unary_cancellation"].code == "unary_cancellation.went_on"


def test_a_busy_url_is_not_blamed_for_its_other_requests(mock, impatient):
    def busier(seen):
        running = f"running{{}} {len(mock.requests)}"
        return 200, re.sub(r"running\{.*", running, mock._exposition())

    mock.routes["/metrics"] = busier
    assert inspect(mock.url, "text", only=["cancellation"]).verdict("cancellation") == "n/a"


@pytest.mark.parametrize(("wedges", "verdict"), [(False, "pass"), (True, "fail")])
def test_an_image_works_again_after_its_request_was_rejected(mock, wedges, verdict):
    rejected = []

    def limit(seen, wire):
        if len(seen.text.split()) + 64 * len(seen.media) > 500:
            rejected.append(seen)
            return wire.reply(400, {"error": "too long"})
        if wedges and rejected and seen.media == rejected[0].media:
            return wire.reply(500, {"error": "no such cached item"})
        return False

    mock.script = limit
    mock.routes["/v1/models"] = 200, {"data": [{"id": "mock", "max_model_len": 500}]}
    checks = ["media_tokens", "recovery"]
    assert inspect(mock.url, "image", only=checks).verdict("recovery") == "n/a"
    assert not rejected
    assert inspect(mock.url, "image", only=checks, ours=True).verdict("recovery") == verdict
    assert len(rejected[0].text.split()) < 500
    assert mock.requests[-2] is rejected[0]


@pytest.mark.parametrize(
    ("failures", "logged", "verdict"),
    [
        (1, True, "known"),
        (1, False, "fail"),
        (2, True, "fail"),
        # A server at a URL has no log.
        (1, None, "known"),
        (2, None, "fail"),
    ],
)
def test_vllms_cache_drift_is_known_only_if_it_is_logged_and_heals(
    mock, monkeypatch, failures, logged, verdict
):
    rejected = []

    def drift(seen, wire):
        if len(seen.text.split()) + 64 * len(seen.media) > 500:
            rejected.append(seen)
            return wire.reply(400, {"error": "too long"})
        if rejected and seen.number - rejected[0].number <= failures:
            return wire.reply(500, {"error": "Internal server error"})
        return False

    mock.script = drift
    mock.routes["/v1/models"] = 200, {"data": [{"id": "mock", "max_model_len": 500}]}
    log = "WARNING P0/P1 cache drift; returning a retryable response" * bool(logged)
    monkeypatch.setattr(LiveServer, "log_text", lambda self: log)
    whose = {"allow_harm": True} if logged is None else {"ours": True}
    found = inspect(mock.url, "image", only=["media_tokens", "recovery"], **whose)
    assert found.verdict("recovery") == verdict
    (finding,) = found.of("recovery")
    assert require(finding, ["recovery"]).verdict == "fail"


def test_probing_ends_when_the_server_is_gone(mock):
    mock.script = lambda seen, wire: mock.stop() if seen.media else False
    found = inspect(mock.url, "image")
    assert next(iter(found.exchanges[f.request_id] for f in found.of("perception"))).media == 1
    assert sum(not exchange.ok for exchange in found.exchanges.values()) == 2
