import io
import pickle
import re
import subprocess
import sys
from collections import Counter

import pytest
from msgspec.structs import replace
from PIL import Image

from servegate._plan.cases import Audio, Case, Distribution, Images, Prefix, Video
from servegate._records.errors import ServerError, UsageError
from servegate._records.request import Media
from servegate._traffic.media.audio import spoken_number
from servegate._traffic.media.images import number_image
from servegate._traffic.workloads.build import build_workload
from servegate._traffic.workloads.builtin import BUILTIN_CASES, modalities_of, validate_case

# What a server must declare, and the parts of the first request: text, image, video, audio.
SHAPES = {
    "text": ("text", "t"),
    "chat": ("text", "t"),
    "images": ("image", "i{2,4}t"),
    "video": ("video", "tv"),
    "mixed": ("image video", "itv"),
    "mixed_frames": ("image", "itiiii"),
    "shared_image_prefix": ("image", "itt"),
    "shared_mixed_prefix": ("image", "itiiiit"),
    "audio": ("audio", "tat"),
    "transcription": ("transcription", "a"),
    "prefill_decode": ("text", "t"),
}


def build(case=None, salt=1, count_tokens=None, **fields):
    case = BUILTIN_CASES[case]("cpu") if case else Case(name="mine")
    case = replace(case, **fields)
    validate_case(case)
    return build_workload(case, salt=salt, count_tokens=count_tokens, allow_empty=False)


def parts(request):
    return request.messages[-1].parts


def text(request):
    return "".join(part for part in parts(request) if isinstance(part, str))


def layout(request):
    return "".join(part.kind[0] if isinstance(part, Media) else "t" for part in parts(request))


def test_all_twelve_are_valid_in_both_sizes():
    assert set(BUILTIN_CASES) == {*SHAPES, "visionarena"}
    for name, make in BUILTIN_CASES.items():
        for size in ("cpu", "full"):
            assert make(size).name == name
            validate_case(make(size))


@pytest.mark.parametrize("name", SHAPES)
def test_built_in_shapes(name):
    workload = build(name)
    assert modalities_of(workload.case) == set(SHAPES[name][0].split())
    assert workload.case.planned == 4
    assert all(re.fullmatch(SHAPES[name][1], layout(workload.request(i))) for i in range(4))
    assert pickle.loads(pickle.dumps(workload)).request(2) == workload.request(2)


@pytest.mark.parametrize("name", [name for name in SHAPES if not re.search("chat|prefix", name)])
def test_no_two_requests_share_an_opening_or_any_media(name):
    workloads = [build(name), build(name, salt=2), build(name, name="other")]
    requests = [workload.request(i) for workload in workloads for i in range(-2, 6)]
    openings = [text(request)[:30] for request in requests if text(request)]
    media = [item.data for request in requests for item in request.media]
    assert len(set(openings + media)) == len(openings + media) >= 24


@pytest.mark.parametrize("name", ["chat", "shared_image_prefix", "shared_mixed_prefix"])
def test_a_prefix_comes_first_and_is_identical_within_its_group_alone(name):
    def prefix(request):
        return parts(request)[:-1] or " ".join(text(request).split()[:160])

    workload = build(name, requests=8)
    requests = [workload.request(i) for i in range(8)]
    assert [request.group for request in requests] == [0, 1, 0, 1, 0, 1, 2, 3]
    assert prefix(requests[0]) == prefix(requests[2]) == prefix(build(name).request(4))
    strangers = [workload.request(-1), build(name, salt=2).request(0)]
    assert len({prefix(request) for request in requests + strangers}) == 6
    assert len({text(request) for request in requests}) == 8
    assert text(requests[0]).split()[:129] == text(requests[2]).split()[:129]
    assert workload.request(-1).group is None


def test_groups_last_the_whole_case_by_default():
    workload = build(prefix=Prefix(groups=3), requests=100)
    assert {workload.request(i).group for i in range(100)} == {0, 1, 2}


def test_the_salt_changes_no_size_count_or_length():
    def shapes(salt):
        spread = Distribution(min=10, max=90)
        images = Images(count=Distribution(min=0, max=3), sizes=["8x8", "16x8"], at=None)
        workload = build(salt=salt, images=images, input_tokens=spread, output_tokens=spread)
        requests = [workload.request(i) for i in range(20)]
        return workload.fingerprint, [
            (r.max_tokens, len(text(r).split()), layout(r), [m.data[16:24] for m in r.media])
            for r in requests
        ]

    assert shapes(1) == shapes(2)
    assert len({str(shape) for shape in shapes(1)[1]}) == 20


@pytest.mark.parametrize(
    "change",
    [
        {"output_tokens": 9},
        {"input_tokens": 33},
        {"images": Images(sizes=["32x32"])},
        {"images": Images(format="jpeg")},
        {"prefix": Prefix()},
        {"extra_body": {"top_p": 0.5}},
        {"rate": 2.0},
        {"requests": 5},
        {"stream": False},
        {"turns": 2},
        {"seed": 1},
    ],
    ids=str,
)
def test_the_fingerprint_follows_the_traffic(change):
    before = build("mixed_frames").fingerprint
    after = build("mixed_frames", **change).fingerprint
    assert len([key for key in before | after if before.get(key) != after.get(key)]) == 1


def test_own_files_go_unchanged_in_turn_and_are_fingerprinted_by_content(tmp_path):
    data = [number_image(digit, (8, 8)).data for digit in "121"]
    files = [tmp_path / f"{number}.png" for number in range(3)]
    for file, content in zip(files, data, strict=True):
        file.write_bytes(content)
    workload = build(images=Images(files=files[:2]))
    assert [workload.request(i).media[0].data for i in range(3)] == data
    first, second, third = (build(images=Images(files=[file])).fingerprint for file in files)
    assert first == third != second


def test_own_files_and_prompts_may_replace_those_of_a_built_in(tmp_path):
    (tmp_path / "a.wav").write_bytes(spoken_number("1").data)
    audio = replace(BUILTIN_CASES["transcription"]("cpu").audio, files=[tmp_path / "a.wav"])
    assert build("transcription", audio=audio).request(0).media[0].data == spoken_number("1").data
    assert text(build("shared_image_prefix", prompts=["Why?"]).request(0)).endswith("Why?")
    with pytest.raises(UsageError, match=r"audio\.seconds would be ignored"):
        build("transcription", audio=replace(audio, seconds=[7.0]))


def test_weights_pair_each_size_with_its_frames():
    video = Video(
        sizes=["8x8", "16x8", "32x8"], frames=[1, 2, 3], weights=[3, 1, 0], format="jpeg_frames"
    )
    workload = build(video=video)
    media = [workload.request(i).media for i in range(200)]
    seen = Counter((Image.open(io.BytesIO(m[0].data)).width, len(m)) for m in media)
    assert seen.keys() == {(8, 1), (16, 2)}
    assert 130 < seen[8, 1] < 170


def test_placing_media_keeps_all_of_the_text():
    media = {"images": Images(at=0.25), "audio": Audio(at=0.5), "video": Video(at=0.5)}
    request = build(prompts=["a b c d"], fresh=False, **media).request(0)
    assert layout(request) == "titvat"
    assert [part for part in parts(request) if isinstance(part, str)] == ["a", " b", " c d"]


def test_a_transcription_expects_what_is_spoken():
    request = build("transcription").request(0)
    assert request.expected == request.media[0].content
    assert re.fullmatch(r"\d{4}", request.expected)
    assert not request.ignore_eos


def test_conversations_take_turns_and_only_the_first_turn_has_the_prefix():
    workload = build(turns=3, requests=6, prefix=Prefix(tokens=100), input_tokens=5)
    assert [workload.conversation(i) for i in range(-1, 8)] == [None, 0, 1, 0, 1, 0, 1, 2, 3]
    assert [len(text(workload.request(i)).split()) for i in range(6)] == [105, 105, 5, 5, 5, 5]
    assert build().conversation(0) is None


def test_every_conversation_of_a_long_case_gets_all_of_its_turns():
    workload = build(turns=3, requests=1800)
    assert Counter(map(workload.conversation, range(1800))) == dict.fromkeys(range(600), 3)


def awkward_tokenizer(prompt):
    """Adds a start token, and splits some words, and more when no space comes first."""
    pieces = re.findall(r" ?\w+|\S", prompt)
    return 1 + sum(1 + ("gh" in piece) + (len(piece) > 2 and piece[0] != " ") for piece in pieces)


@pytest.mark.parametrize("tokens", [1, 2, 13, 14, 32, 1000])
def test_lengths_are_exact_after_one_calibration(tokens):
    counted = []
    count = lambda prompt: counted.append(prompt) or awkward_tokenizer(prompt)  # noqa: E731
    workload = build(count_tokens=count, input_tokens=tokens, prefix=Prefix(tokens=tokens))
    calls = len(counted)
    lengths = {awkward_tokenizer(text(workload.request(i))) - 1 for i in range(100)}
    assert (workload.prompt_lengths, lengths) == ("exact", {2 * tokens})
    assert len(counted) == calls < 70


def broken_tokenizer(prompt):
    raise ServerError("/tokenize stopped working")


@pytest.mark.parametrize(
    "count", [None, len, lambda _: 3, lambda prompt: len(prompt) // 4, broken_tokenizer]
)
def test_lengths_are_approximate_when_they_cannot_be_verified(count):
    workload = build(count_tokens=count, input_tokens=100)
    assert workload.prompt_lengths == "approximate"
    assert 95 <= len(text(workload.request(0)).split()) <= 100


def test_text_needs_no_heavy_library():
    program = """
import sys
from servegate._traffic.workloads.build import build_workload
from servegate._traffic.workloads.builtin import BUILTIN_CASES, validate_case
case = BUILTIN_CASES["chat"]("full")
validate_case(case)
build_workload(case, salt=0, count_tokens=None, allow_empty=False).request(0)
print(sorted({"numpy", "PIL", "av", "pyarrow", "yaml"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
