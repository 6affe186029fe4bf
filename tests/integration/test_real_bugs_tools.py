"""The group `tools` on llama.cpp: the example's families, other templates, and its real bugs."""

from pathlib import Path

import pytest
import yaml

from servegate._models.family import families
from servegate._models.family_template import template_of
from support.added_family import installed
from support.builds import llama_server
from support.cli import findings, servegate

EXAMPLE = Path(__file__).parents[2] / "examples" / "parrot.yaml"


def run(folder, plan, *options):
    for server in plan["servers"].values():
        server["source"] = {"binary": str(llama_server(9222))}
        server["args"] = ["--threads", "1", *server.get("args", ())]
    (folder / "plan.yaml").write_text(yaml.safe_dump(plan))
    result = servegate("run", folder / "plan.yaml", "--out", folder / "out", *options)
    return result, findings(folder / "out")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    result, found = run(tmp_path_factory.mktemp("tools"), yaml.safe_load(EXAMPLE.read_text()))
    assert result.exit_code == 0, result.output
    return found


@pytest.mark.parametrize("name", ["hermes", "qwen_xml", "glm"])
def test_each_format_is_read_back_on_every_api(example, name):
    mine = [f for f in example if f["server"] == name.replace("_", "-")]
    assert {f["verdict"] for f in mine if f.get("part")} == {"pass", "known"}
    passed = {(f["check"], f.get("part")): f["message"] for f in mine if f["verdict"] == "pass"}
    assert f"({name})" in passed["call_parsing", "responses"]
    assert "then_text_and_call" in passed["reasoning_split", "chat"]
    assert {("call_streams", "messages"), ("cut_calls", "chat")} <= passed.keys()


@pytest.mark.parametrize("way", ["unary", "streamed"])
def test_the_real_bugs_are_reported(example, way):
    known = {f["code"]: f for f in example if f["verdict"] == "known"}
    lost = known[f"text_beside_calls.chat.hermes.false_start_last.{way}.text_end_lost"]
    assert (lost["expected"], lost["received"]) == ("'so a <'", "'so a'")
    assert known[f"tool_choice.chat.named.{way}.no_call"]["received"] == '"Hi."'


def test_a_template_in_a_format_of_its_own_makes_the_round_trip(tmp_path):
    template = template_of(families()["hermes"]).replace("tool_call>", "invoke>")
    (tmp_path / "own.jinja").write_text(template)
    server = {"engine": "llama.cpp", "parrot": True, "chat_template": "own.jinja"}
    result, found = run(tmp_path, {"servers": {"own": server}}, "--checks", "call_parsing")
    assert result.exit_code == 0, result.output
    messages = [f["message"] for f in found if f["check"] == "call_parsing"]
    assert [("came back exactly" in text and "(own)" in text) for text in messages] == [True] * 3


def test_a_parser_that_the_plan_switches_off_is_not_blamed(tmp_path):
    server = {"engine": "llama.cpp", "parrot": True, "args": ["--reasoning-format", "none"]}
    result, found = run(tmp_path, {"servers": {"raw": server}}, "--checks", "reasoning_split")
    assert result.exit_code == 0, result.output
    first = next(f for f in found if f["check"] == "reasoning_split")
    assert (first["verdict"], "--reasoning-format deepseek" in first["message"]) == ("n/a", True)


def test_a_family_from_another_package_is_served_and_checked(tmp_path):
    server = {"engine": "llama.cpp", "parrot": {"calls": "invoke"}}
    with installed(tmp_path):
        _, found = run(tmp_path, {"servers": {"added": server}}, "--checks", "tools")
    assert "error" not in {f["verdict"] for f in found}
    passed = {(f["check"], f.get("part")): f["message"] for f in found if f["verdict"] == "pass"}
    for api in ("chat", "responses", "messages"):
        assert "its chat template (invoke)" in passed["call_parsing", api]
    assert {("reasoning_split", "chat"), ("cut_calls", "chat")} <= passed.keys()
    # This release's bug shows in every family, and is known only of the built-in ones.
    failed = {f["code"] for f in found if f["verdict"] == "fail"}
    assert "text_beside_calls.chat.invoke.false_start_last.unary.text_end_lost" in failed
