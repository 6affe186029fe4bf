from pathlib import Path

import pytest

from servegate._plan.cases import Audio, Case, Dataset, Distribution, Images, Prefix, Sweep, Video
from servegate._records.errors import UsageError
from servegate._traffic.workloads.builtin import validate_case

SHAREGPT = Dataset(kind="sharegpt")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"api": "completion", "images": Images()}, "images needs api: chat"),
        ({"api": "completion", "prefix": Prefix(audio=Audio())}, "prefix.audio needs api: chat"),
        ({"api": "transcription"}, "audio must be set"),
        ({"api": "transcription", "audio": Audio(), "prompts": ["x"]}, "prompts would be ignored"),
        ({"prompts": ["x"], "input_tokens": 9}, "input_tokens would be ignored"),
        ({"prompts": [" "]}, "prompts has an empty entry"),
        ({"input_tokens": Distribution(min=0, max=5)}, "input_tokens of 0"),
        ({"input_tokens": 10**9}, "input_tokens is above the limit"),
        ({"output_tokens": Distribution(min=0, max=5)}, "output_tokens must be at least 1"),
        ({"fresh": False}, "fresh would be ignored"),
        ({"conversations": 2}, "conversations would be ignored"),
        ({"arrival": "poisson"}, "arrival would be ignored"),
        ({"stage_pause": 1.0}, "stage_pause would be ignored"),
        ({"sweep": Sweep()}, "sweep needs `targets`"),
        ({"extra_body": {"stream": False}}, "extra_body cannot set stream"),
        ({"images": Images(count=10**6)}, "images.count is above the limit"),
        ({"images": Images(sizes=[])}, "images.sizes needs one entry"),
        ({"images": Images(sizes=["9999x9999"])}, "images.sizes: 9999x9999 is above the limit"),
        ({"images": Images(weights=[1, 2])}, "images.weights needs one entry for each"),
        ({"images": Images(weights=[0])}, "images.weights must not be"),
        ({"images": Images(files=[Path("a")], sizes=["4k"])}, "images.sizes would be ignored"),
        ({"images": Images(files=[Path("a")], format="webp")}, "images.format would be ignored"),
        ({"images": Images(files=[Path("absent.png")])}, "cannot read the image file absent.png"),
        ({"video": Video(sizes=["63x64"])}, "video.sizes: H.264 needs even sides"),
        ({"video": Video(sizes=["4k"] * 2, frames=[1] * 3)}, "video.sizes needs one entry, or 3"),
        ({"audio": Audio(seconds=[1e9])}, "audio.seconds is above the limit"),
        ({"dataset": SHAREGPT, "images": Images()}, "images would be ignored"),
        ({"dataset": Dataset(kind="jsonl")}, "dataset.path is required"),
        ({"dataset": Dataset(kind="sharegpt", max_images=2)}, "dataset.max_images would be"),
        ({"dataset": Dataset(kind="sharegpt", reply_range=[3])}, "dataset.reply_range must be"),
        ({"prefill_decode": True, "rate": 1.0}, "rate would be ignored"),
        ({"prefill_decode": True, "concurrency": 1}, "requests and concurrency must be"),
    ],
)
def test_a_case_that_cannot_be_sent_as_written_is_refused(fields, message):
    with pytest.raises(UsageError) as refusal:
        validate_case(Case(name="mine", **fields))
    assert str(refusal.value).startswith(message)


def test_a_distribution_refuses_what_its_type_ignores():
    with pytest.raises(ValueError, match="mean would be ignored by type uniform"):
        Distribution(min=1, max=9, mean=3)


def test_a_problem_carries_the_top_level_key_at_fault():
    with pytest.raises(UsageError) as raised:
        validate_case(Case(name="mine", video=Video(sizes=["63x64"])))
    assert raised.value.key == "video"
