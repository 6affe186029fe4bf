"""Each file that is shown to a parrot holds what we say, by a decoder that is not the engine's."""

import io
import re

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from servegate._apis.apis import encode, media_in_body
from servegate._checks.showing import aim, formats, specimens
from servegate._checks.showing.cases import aimed, has_its_answer
from servegate._engines.table import ENGINES
from servegate._models.parrot import readout
from servegate._plan.cases import Case, Images
from servegate._records.exchange import Exchange
from servegate._records.request import Dialect, Message, Request
from servegate._traffic.media.tones import HERTZ
from servegate._traffic.workloads.build import build_workload
from servegate._traffic.workloads.builtin import BUILTIN_CASES


def each(kind):
    found = formats.formats_of(kind)
    return pytest.mark.parametrize("specimen", [one for _, one in found], ids=[n for n, _ in found])


@each("image")
def test_an_image_is_read_as_pillow_shows_it(specimen):
    picture = Image.open(io.BytesIO(specimen.media.data))
    if picture.mode == "I;16":
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if formats.BROKEN_EXIF not in specimen.media.data:
        picture = ImageOps.exif_transpose(picture)
    assert readout.of_image(formats.over("white", picture)) == specimen.media.content
    assert "?" not in specimen.media.content
    assert specimen.media.content not in specimen.mistakes.values()


@each("video")
def test_a_clip_is_read_as_ffmpeg_decodes_it(specimen):
    with av.open(io.BytesIO(specimen.media.data)) as clip:
        rate = float(clip.streams.video[0].average_rate)
        frames = [f.to_image().rotate(f.rotation, expand=True) for f in clip.decode(video=0)]
    assert readout.of_clip(frames, rate).endswith(specimen.media.content)


@each("audio")
def test_a_sound_is_read_as_ffmpeg_decodes_it(specimen):
    mono = av.AudioResampler("flt", "mono", 16_000)
    with av.open(io.BytesIO(specimen.media.data)) as sound:
        frames = [one for f in (*sound.decode(audio=0), None) for one in mono.resample(f)]
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    pieces = samples[: len(samples) // 640 * 640].reshape(-1, 640)
    peaks = abs(np.fft.rfft(pieces))[:, [hertz // 25 for hertz in HERTZ]]
    heard = readout.of_sound("".join(str(p.argmax()) if p.max() > 20 else "-" for p in peaks))
    assert re.fullmatch(aim.pattern([specimen.media], loosely=specimen.loosely), heard)


@pytest.mark.parametrize(
    ("size", "frames", "expected"),
    [
        ((150, 85), 0, (160, 96)),
        ((40, 30), 0, (96, 64)),
        ((1920, 1080), 0, (320, 192)),
        ((640, 360), 4, (480, 256)),
    ],
)
def test_sizes_are_fitted_as_the_processor_does(size, frames, expected):
    assert readout.fitted(size, frames) == expected


def test_a_loose_pattern_forgives_a_delay_and_not_another_length_or_tone():
    pattern = readout.pattern_of(readout.of_sound("11112222"), loosely=True)
    said = ["-111122222", "1111111122222222", "11113333", "1111"]
    assert [bool(re.fullmatch(pattern, readout.of_sound(one))) for one in said] == [
        True,
        False,
        False,
        False,
    ]


def test_jpeg_frames_go_into_one_data_url_and_come_back():
    media = formats.jpeg_frames()[0][1].media
    body = encode(Request(messages=(Message("user", (media,)),), max_tokens=1), "m", Dialect()).body
    assert body.count(b",/9j/") == 4
    assert media_in_body("application/json", body)[0].data == media.data


def requests(case, engine="vllm", sense="image"):
    plain = build_workload(case, salt=1, count_tokens=None, allow_empty=True)
    return [aimed(plain, ENGINES[engine].media, sense).request(n) for n in range(case.planned)]


def replied(request, text):
    return has_its_answer(Exchange(phase="timed", ok=True, expected=request.expected, text=text))


@pytest.mark.parametrize(
    "name", ["chat", "images", "video", "mixed", "shared_image_prefix", "shared_mixed_prefix"]
)
def test_a_request_of_a_case_has_an_answer_that_no_other_has(name):
    first, second, *_ = requests(BUILTIN_CASES[name]("cpu"))
    assert all(medium.content in first.expected for medium in first.media)
    assert replied(first, f"==={first.expected} and")
    assert not replied(first, second.expected)
    assert not replied(first, first.expected[:-4])


def test_a_shared_prefix_stays_shared():
    first, _, third, _ = requests(BUILTIN_CASES["shared_image_prefix"]("cpu"))
    assert first.messages[0].parts[:2] == third.messages[0].parts[:2]
    assert first.media == third.media


def test_of_more_than_the_parrot_can_repeat_the_last_media_are_judged():
    (request,) = requests(Case(name="many", images=Images(count=120), requests=1))
    assert request.expected.endswith(request.media[-1].content)
    assert 20 < request.expected.count("[") < 120


def test_a_users_own_image_has_an_answer_unless_the_engine_resizes_it_in_its_own_way(tmp_path):
    (file := tmp_path / "own.png").write_bytes((image := specimens.image("own", (150, 85))).data)
    case = Case(name="own", images=Images(files=[file]), requests=1)
    assert requests(case)[0].expected == image.content
    assert requests(case, "llama.cpp")[0].expected is None
