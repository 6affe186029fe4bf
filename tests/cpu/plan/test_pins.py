"""`releases` may name the file in which a deployment pins its engine."""

import pytest

from servegate._engines.table import ENGINES
from servegate._plan.pins import pinned_releases
from servegate._plan.releases import read_release_table
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._servers.containers import image_name

HELM = """
router:
  repository: acme/router
  tag: "1.2.3"
models:
  - name: a
    tag: "v0.30.0"
    repository: "vllm/vllm-openai"
    sidecar:
      tag: 9.9.9
  - tag: 8.8.8
    repository: acme/other
  - repository: vllm/vllm-openai

    tag: v0.31.0 # was v0.1.0
"""


@pytest.mark.parametrize(
    ("text", "releases"),
    [
        ("FROM docker.io/vllm/vllm-openai:v0.31.0-cu129@sha256:12ab AS base", ["0.31.0"]),
        ("ARG TAG=v0.31.0\nFROM vllm/vllm-openai:${TAG}", ["0.31.0"]),
        ("ARG V=0.31.0\nRUN pip install vllm==$V", ["0.31.0"]),
        ("image: 'vllm/vllm-openai:${TAG:-v0.9.0.1}'", ["0.9.0.1"]),
        ("images:\n- name: vllm/vllm-openai\n  newTag: v0.32.0rc1\n", ["0.32.0rc1"]),
        (HELM, ["0.30.0", "0.31.0"]),
        ("dependencies = [\"vLLM[audio] == 0.31.0; python_version > '3'\"]", ["0.31.0"]),
        ("vllm==0.31.0+cpu \\\n  --hash=sha256:12", ["0.31.0"]),
        ("vllm>=0.31.0\nvllm==0.31.*\nmy-vllm==1.0\nvllm-router==1.0\n# vllm==0.1.0", []),
        ("image: vllm/vllm-openai:latest", []),
    ],
)
def test_pins_as_people_write_them(text, releases):
    assert pinned_releases(text, "vllm") == releases


@pytest.mark.parametrize("gpus", [[], ["0"]])
@pytest.mark.parametrize("name", ["vllm", "sglang", "llama.cpp", "tgi"])
def test_each_engines_own_image_is_a_pin(name, gpus):
    launch = ENGINES[name].launch
    release = launch.default_release or "9222"
    image = image_name(Server(engine=name, gpus=gpus), launch.image, release)
    assert pinned_releases(f"image: {image}", name) == [release]


def test_a_file_with_no_pin_or_two_engines_is_refused(tmp_path):
    path = tmp_path / "compose.yaml"
    path.write_text("a: vllm/vllm-openai:v0.31.0\nb: lmsysorg/sglang:v0.5.23")
    assert read_release_table(path, "sglang")[0].release == "0.5.23"
    with pytest.raises(UsageError, match="pins vllm and sglang"):
        read_release_table(path)
    with pytest.raises(UsageError, match="pins no release of tgi"):
        read_release_table(path, "tgi")


def test_a_reason_in_a_table_is_no_pin(tmp_path):
    path = tmp_path / "releases.txt"
    path.write_text("0.27.1 fails images: mended in vllm==0.32.0\n")
    assert [one.release for one in read_release_table(path, "vllm")] == ["0.27.1"]
    path.write_text(path.read_text() + "0.30.0 oops\n")
    with pytest.raises(UsageError, match=r"releases\.txt:2"):
        read_release_table(path, "vllm")
