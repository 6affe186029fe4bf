"""The parrots that see and hear, on real engines."""

import json
import urllib.request
from pathlib import Path

import pytest

from support.cli import findings, read_run, servegate
from support.media_bends import bent_images
from support.planted import BUGS, is_live, planted_vllm
from support.planted.gate import Gate

ROOT = Path(__file__).parents[2]
# Bug -> a code that it must fail with.
CAUGHT = {
    "exif_ignored": "media_formats.image.unary.orientation_in_jpeg.misread",
    "alpha_dropped": "media_formats.image.unary.alpha_in_png.misread",
    "bilinear_resize": "media_levels.image.resized.shrunk",
    "resize_rounds_down": "media_content.image.unary.odd.misread",
    "video_in_bgr": "media_content.video.unary.video.misread",
}


@pytest.fixture(scope="module")
def llama(servegate_servers, tmp_path_factory):
    """Gives the parrot for a kind of media, on llama.cpp."""
    servers = {
        kind: {"engine": "llama.cpp", "parrot": True, "modalities": ["text", kind]}
        for kind in ("image", "audio")
    }
    (plan := tmp_path_factory.mktemp("media") / "plan.yaml").write_text(
        json.dumps({"servers": servers})
    )
    return lambda kind: servegate_servers(kind, plan=plan)


def judged(url, out, *flags):
    result = servegate(
        "run", "--url", url, "--parrot", "--modalities", "image", "--out", out, *flags
    )
    return result.exit_code, {found["code"] for found in findings(out, "fail")}


@pytest.mark.parametrize(
    ("bend", "code"),
    [
        ("bgr", "media_content.image.unary.image.misread"),
        ("darker", "media_levels.image.normalised"),
        ("reversed", "media_order.chat.unary.image_among_text.misread"),
        ("stale", "media_reuse.image.unary.new_under_the_same_text.misread"),
        ("crossed", "media_batches.image.unary.together.misread"),
        ("bmp_upside_down", "media_formats.image.unary.bmp.misread"),
    ],
)
def test_each_bend_gets_its_code(llama, tmp_path, bend, code):
    check = code.partition(".")[0]
    with bent_images(llama("image").url, bend) as url:
        status, codes = judged(url, tmp_path, "--checks", check)
    assert (status, code in codes) == (1, True), codes


def test_a_fault_in_all_images_is_one_finding_and_fails_a_case(llama, workdir):
    server = {"parrot": True, "modalities": ["image"], "checks": ["media"]}
    for bend, expected in (("none", set()), ("bgr", {"exact_answers", "media_content"})):
        with bent_images(llama("image").url, bend) as url:
            plan = {
                "servers": {"s": server | {"url": url}},
                "cases": [{"name": "images", "rate": None}],
            }
            Path("plan.yaml").write_text(json.dumps(plan))
            result = servegate("run", "plan.yaml", "--out", bend)
        assert {found["check"] for found in findings(bend, "fail")} == expected, result.output
        assert result.exit_code == bool(expected)


def test_a_link_that_gives_another_image_fails(llama, workdir):
    with bent_images(llama("image").url, "one_link") as url:
        server = {"url": url, "parrot": True, "modalities": ["image"], "allow_harm": True}
        Path("plan.yaml").write_text(json.dumps({"servers": {"s": server}}))
        servegate("run", "plan.yaml", "--checks", "media_links", "--out", "out")
    codes = {found["code"] for found in findings("out", "fail")}
    assert codes >= {"media_links.image.query.misread", "media_links.image.missing.answered"}


def test_a_format_that_was_read_may_not_be_refused(llama, workdir):
    assert judged(llama("image").url, "out", "--checks", "media_formats") == (0, set())
    ways = read_run("out")["servers"][0]["behaviours"]
    assert (ways["image.bmp"], ways["image.webp"]) == ("read", "refused")
    assert servegate("baseline", "accept", "out", "-o", "base.json").exit_code == 0
    text = Path("base.json").read_text().replace('"image.webp": "refused"', '"image.webp": "read"')
    Path("base.json").write_text(text.replace('"image.bmp": "read"', '"image.bmp": "refused"'))
    flags = ("--checks", "media_formats", "--baseline", "base.json")
    assert judged(llama("image").url, "again", *flags) == (1, {"baseline_behaviour.image.webp"})


@pytest.mark.parametrize("kind", ["image", "audio"])
def test_the_fixture_shows_a_client_what_to_send_and_what_must_come_back(llama, kind):
    server = llama(kind)
    shown, other = server.show(kind), server.show(kind, seed=1)
    body = {"model": server.model, "messages": shown.messages, "temperature": 0, **shown.extra_body}
    request = urllib.request.Request(
        f"{server.url}/v1/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as reply:
        text = json.load(reply)["choices"][0]["message"]["content"]
    assert (shown.is_in(text), other.is_in(text)) == (True, False)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    with planted_vllm(tmp_path_factory.mktemp("planted"), "eyes") as started:
        yield started


@pytest.mark.parametrize(("name", "code"), CAUGHT.items())
def test_a_planted_bug_is_live_and_caught_with_no_baseline(planted, tmp_path, name, code):
    assert is_live(*planted.prove(BUGS[name]))
    assert code in Gate(planted.url, "eyes", tmp_path).run(name, code.partition(".")[0])


def test_an_option_that_is_ignored_fails(planted, tmp_path):
    planted.plant("vllm_bugs.media:background_ignored")
    codes = Gate(planted.url, "eyes", tmp_path).run("ignored", "media_options")
    assert codes == ["media_options.image.unary.background.misread"]


def test_the_rows_of_a_data_set_get_exact_answers_once_the_bugs_are_out(planted, workdir):
    planted.plant()
    case = {"name": "visionarena", "dataset": {"path": str(ROOT / "examples/visionarena.parquet")}}
    server = {"url": planted.url, "parrot": True, "modalities": ["image", "video"]}
    Path("plan.yaml").write_text(json.dumps({"servers": {"s": server}, "cases": [case]}))
    result = servegate("run", "plan.yaml", "--checks", "media", "--out", "out")
    assert result.exit_code == 0, result.output
    (found,) = findings("out", "pass", "exact_answers")
    assert found["message"] == "2 replies have their exact answer"
