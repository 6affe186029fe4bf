# ruff: noqa: E501
import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from servegate import UsageError, load_plan
from servegate._plan.dump import dump_plan
from servegate._plan.schema import descriptions
from servegate._run.resolve.plans import read_plan
from support.cli import servegate

ROOT = Path(__file__).parents[3]
SERVER = "servers:\n  llm:\n    url: http://127.0.0.1:9\n"
GATEWAY = "servers:\n  llm:\n    command: echo {port}\n"
VLLM = "servers:\n  llm:\n    engine: vllm\n    model: some/model\n"


def read(folder, text):
    (folder / "plan.yaml").write_text(text)
    return read_plan(folder / "plan.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SERVER + "    modalites: [text]", "plan.yaml:4: servers.llm.modalites: unknown key; did you mean 'modalities'?"),
        (SERVER + "    modalities: [text,\n      imgae]", "plan.yaml:5: servers.llm.modalities[1]: unknown value 'imgae'; did you mean 'image'?"),
        (SERVER + "    engine: vlm", "plan.yaml:4: servers.llm.engine: unknown engine 'vlm'; did you mean 'vllm'?"),
        (SERVER + "cases:\n  - chat\n  - imagse", "plan.yaml:6: cases[1]: unknown case 'imagse'; did you mean 'images'?"),
        (SERVER + "cases: [{name: a, base: caht}]", "cases[0].base: unknown case 'caht'"),
        (SERVER + "cases: [{name: a, requests: 0}]", "expected a whole number that is at least 1, got '0'"),
        (SERVER + "cases: [{name: a, requests: true}]", "expected a whole number"),
        (SERVER + "cases: [{name: a, rate: .inf}]", "expected a number that is above 0"),
        (SERVER + "cases: [{requests: 2}]", "'name' is required"),
        (SERVER + "cases: [{name: a, size: full}]", "size: would be ignored"),
        (SERVER + "cases: [{name: a, rate: 1, stages: [{requests: 1}]}]", "rate: would be ignored"),
        (SERVER + "cases: [chat, chat]", "'chat' is listed twice"),
        (SERVER + "cases: {chat: {}}", "expected a list"),
        (SERVER + "cases: [chat,\n  video]", "plan.yaml:5: cases[1]: no server can run video"),
        (SERVER + "cases: [prefill_decode]", "needs a `pair`"),
        (SERVER + "cases: [{name: chat, servers: [lmm]}]", "unknown server 'lmm'; did you mean 'llm'?"),
        (SERVER + "    args: [--fast]", "plan.yaml:4: servers.llm.args: args would be ignored"),
        (SERVER + "    backend: vllm", "plan.yaml:4: servers.llm.backend: backend would be ignored"),
        (GATEWAY + "    backend: vllm", "backend has nothing to serve"),
        (GATEWAY + "    parrot: true\n    backend: vlm", "unknown engine 'vlm'; did you mean 'vllm'?"),
        (GATEWAY + "    parrot: true\n    backend: vllm\n    backends: ['http://127.0.0.1:8']", "backends would be ignored"),
        (SERVER + "    require: [countres]", "unknown check 'countres'; did you mean 'counters'?"),
        (SERVER + "    waive: {completion: flaky}", "'completion' cannot be waived"),
        (SERVER + "    reference: other", "reference: unknown server 'other'"),
        (SERVER + "    reference: llm", "cannot be its own reference"),
        (SERVER + "    url: http://127.0.0.1:8", "plan.yaml:4: 'url' is already set on line 3"),
        (SERVER + "  idle: {url: 'http://127.0.0.1:8', modalities: [video]}\ncases: [chat]", "no case or suite would run on the server 'idle'"),
        (VLLM + "    releases: [v0.27.1, 0.27.1]", "0.27.1 is listed twice"),
        (VLLM + "    releases: ['0.27 1']", "is not a release"),
        (VLLM + "    releases: missing.txt", "cannot read the release table"),
        (VLLM + "    releases: [{release: 1.0, known_failures: {imags: x}}]", "did you mean 'images'?"),
        (VLLM + "    log: {must: ['(']}", "bad regular expression"),
        (VLLM + "    source: {package: a, image: b}", "give one of package and image"),
        ("servers:\n\tllm: {}", "plan.yaml:2: YAML is indented with spaces"),
        ("servers:\u00a0a\ncases: [chat]", "a no-break space"),
        ("servers: [a", "plan.yaml:1:"),
        ("servers: {}", "name at least one server"),
        ("server: {}\ncases: [chat]", "did you mean 'servers'?"),
        ("- a", "expected keys with values, got a list"),
        ("# nothing", "is empty"),
        ("servers: !!python/object/apply:print [x]", "is not allowed in a plan"),
        ("servers: \x07", "control character"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested more than 32 levels"),
        ("a: &a [*a]", "aliases nest more than 32"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "limit of 50,000 values"),
        ("#" * (1 << 20) + "\n", "larger than the limit of 1,048,576 bytes"),
    ],
    ids=lambda text: text[-30:],
)  # fmt: skip
def test_a_bad_plan_is_refused_with_its_cause(workdir, text, message):
    (workdir / "plan.yaml").write_text(text)
    with pytest.raises(UsageError) as refusal:
        load_plan("plan.yaml")
    assert message in str(refusal.value)


def test_releases_keep_their_text(tmp_path):
    plan = read(tmp_path, VLLM + "    releases: [0.30, v0.27.1, latest, 1.10, 010]")
    releases = [release.release for release in plan.servers["llm"].releases]
    assert releases == ["0.30", "0.27.1", "latest", "1.10", "010"]


def test_arguments_and_variables_keep_their_text(tmp_path):
    text = "    args: [--x, 0.90, off, --limit, {image: 8}]\n    env: {A: 1, B: true, C: 007}"
    spec = read(tmp_path, VLLM + text).servers["llm"]
    assert spec.args == ["--x", "0.90", "off", "--limit", '{"image": 8}']
    assert spec.env == {"A": "1", "B": "true", "C": "007"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    table = "# tested\n\nv0.27.1 fails images, video: café crash  # see the log\n latest \n"
    files = {
        "releases.txt": table,
        "plan.yaml": "# café\n" + VLLM + "    releases: .\\releases.txt\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    first, second = read_plan(tmp_path / "plan.yaml").servers["llm"].releases
    assert (first.release, second.release) == ("0.27.1", "latest")
    assert first.known_failures == {"images": "café crash", "video": "café crash"}


def test_a_bad_line_of_a_release_table_is_named(tmp_path):
    (tmp_path / "releases.txt").write_text("0.1\n0.2 0.3\n")
    with pytest.raises(UsageError, match=r"releases\.txt:2: expected RELEASE"):
        read(tmp_path, VLLM + "    releases: releases.txt")


def test_a_case_starts_from_its_builtin(tmp_path):
    cases = "cases: [images, {name: jpeg, base: images, images: {format: jpeg}, concurrency: 3}]"
    plain, changed = read(tmp_path, SERVER + "size: full\n" + cases).cases
    assert changed.images.format == "jpeg"
    assert changed.images.sizes == plain.images.sizes == ["360x640"]
    assert (plain.rate, changed.rate, changed.concurrency) == (1, None, 3)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_a_dumped_plan_reads_back(tmp_path, path):
    plan = read_plan(path)
    assert read(tmp_path, dump_plan(plan)) == plan


def test_the_published_schema_is_current_and_tells_good_plans_from_bad():
    schema = json.loads(servegate("schema").stdout)
    published = json.loads((ROOT / "plan.schema.json").read_text())
    assert published == schema, "run scripts/generate"
    validator = jsonschema.Draft202012Validator(schema)
    for path in ROOT.glob("examples/*.yaml"):
        validator.validate(yaml.safe_load(path.read_text()))
    for bad in ("    modalites: [text]", "    modalities: [smell]", "cases: [{requests: 1}]"):
        assert not validator.is_valid(yaml.safe_load(SERVER + bad))


def test_every_key_is_described_and_the_reference_page_is_current():
    schema = json.loads(servegate("schema").stdout)
    sections = {"Plan": schema, **schema["$defs"]}
    assert descriptions() == {
        name: {key: held["description"] for key, held in section["properties"].items()}
        for name, section in sections.items()
    }
    page = servegate("schema", "--markdown").stdout
    assert page == (ROOT / "docs/plan-reference.md").read_text("utf-8"), "run scripts/generate"
    assert page.count("\n| `") == sum(len(keys) for keys in descriptions().values())
    assert "| `timeout` | number | `300` | Seconds allowed for each request. |" in page
