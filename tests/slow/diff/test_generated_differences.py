"""Generated requests against a base, and against a baseline."""

import json

import pytest

from support.cli import findings, read_run, servegate
from support.plans import write_plan
from support.schema_server import SchemaServer

CHECK = "baseline_generated"


def spec(server, **keys):
    return {"url": server.url, "engine": "openai", "parrot": True, "allow_harm": True} | keys


@pytest.fixture
def diff(workdir):
    def run(base_bugs, head_bugs, **keys):
        keys["engine"] = "vllm" if "counter" in head_bugs else "openai"
        with SchemaServer(*base_bugs) as base, SchemaServer(*head_bugs) as head:
            plan = {"old": spec(base, **keys), "new": spec(head, **keys)}
            write_plan(workdir, plan, [] if keys.get("parrot", True) else ["text"], probes=True)
            sides = ["--server", "old", "--server", "new"]
            return servegate("diff", *sides, "--checks", "generated", "--no-timing", "--out", "out")

    return run


def changes():
    return findings("out", "fail", CHECK)


def test_ids_clocks_deltas_and_a_field_that_never_stays_are_no_difference(diff):
    result = diff(["unsteady"], ["unsteady"])
    assert result.exit_code == 0, result.output
    (found,) = findings("out", "pass", CHECK)
    assert int(found["message"].split()[0].replace(",", "")) > 1000


@pytest.mark.parametrize(
    ("bug", "code", "smallest"),
    [
        ("deep", "changed.chat.options.choices.message.content", 'options={"mood":"wild"}'),
        ("pair", "changed.chat.shout+stop.choices.message.content", "shout=true"),
        ("no_stop", "lost.chat.stop.status", "stop="),
        ("crash", "broken.chat.options.status", 'options="x"'),
        ("lenient", "changed.chat.max_tokens.status", "max_tokens=0"),
        ("reworded", "changed.chat.messages.error", "messages"),
        ("counter", "changed.chat.text_scene.metrics.vllm:generation_tokens_total", "before it"),
    ],
)
def test_a_change_is_one_finding_and_fails_until_it_is_accepted(diff, bug, code, smallest):
    assert diff([], [bug]).exit_code == 1
    (found,) = changes()
    assert found["code"] == f"{CHECK}.{code}"
    assert smallest in found["message"]
    assert found["request_id"]
    if bug == "deep":
        assert servegate("accept", "out", "--reason", "intended").exit_code == 0
        assert diff([], [bug, "pair"]).exit_code == 1
        assert ["shout+stop" in found["code"] for found in changes()] == [True]


@pytest.mark.parametrize(
    ("base", "head"), [([], ["new_field"]), (["no_stop"], []), (["crash"], [])]
)
def test_a_gain_is_listed_and_passes(diff, base, head):
    result = diff(base, head)
    assert result.exit_code == 0, result.output
    assert CHECK in {found["check"] for found in read_run("out")["diffs"][0]["gained"]}


def test_a_field_that_goes_is_lost(diff):
    assert diff(["new_field"], []).exit_code == 1
    assert [found["code"] for found in changes()] == [f"{CHECK}.lost.chat.text_scene.tier"]


def test_of_another_model_only_the_structure_is_compared(diff):
    diff(["new_field"], ["total", "pair", "stream"], parrot=False)
    assert [found["code"] for found in changes()] == [f"{CHECK}.lost.chat.text_scene.tier"]


def test_a_baseline_gates_a_later_run_and_saved_results(workdir):
    def run(*bugs, flags=()):
        with SchemaServer("unsteady", *bugs) as server:
            write_plan(workdir, {"p": spec(server)}, [], probes=True)
            return servegate("run", "--checks", "generated", "--out", "out", *flags)

    assert run().exit_code == 0
    assert servegate("baseline", "accept", "out", "-o", "b.json").exit_code == 0
    assert run(flags=["--baseline", "b.json"]).exit_code == 0
    assert run("reworded", flags=["--baseline", "b.json"]).exit_code == 1
    assert len(changes()) == 1
    assert run().exit_code == 0
    assert servegate("compare", "b.json", "out").exit_code == 0
    assert run("reworded").exit_code == 0
    assert servegate("compare", "b.json", "out").exit_code == 1

    baseline = json.loads((workdir / "b.json").read_text())
    stored = baseline["servers"][0]["generated"]
    stored["scenes"]["chat.text"]["path"] = "/reset_prefix_cache"
    (workdir / "b.json").write_text(json.dumps(baseline))
    with SchemaServer() as server:
        write_plan(workdir, {"p": spec(server)}, [], probes=True)
        servegate("run", "--checks", "generated", "--baseline", "b.json", "--out", "out")
    assert "/reset_prefix_cache" not in {path for path, _ in server.seen}
    stored["replies"]["chat.text {}"] = "[1"
    (workdir / "b.json").write_text(json.dumps(baseline))
    damaged = servegate("compare", "b.json", "out")
    assert (damaged.exit_code, "damaged" in damaged.output) == (2, True)


@pytest.mark.parametrize(
    ("base", "head", "keys"),
    [
        ([], ["deep"], {}),
        ([], ["lenient"], {}),
        ([], ["crash"], {}),
        (["new_field"], [], {}),
        (["new_field"], [], {"parrot": False}),
    ],
)
def test_a_replay_is_wrong_until_it_gets_the_reply_of_the_base(diff, base, head, keys):
    diff(base, head, **keys)
    (found,) = changes()
    for bugs, status in ((head, 1), (base, 0)):
        with SchemaServer(*bugs) as server:
            result = servegate("replay", "out", found["request_id"], "--url", server.url)
        assert result.exit_code == status, result.output
        assert ("wrong: the base gave another reply" in result.output) == status


def test_a_request_that_follows_another_is_replayed_after_it(diff):
    diff([], ["counter"])
    (found,) = changes()
    with SchemaServer("counter") as server:
        replay = ("replay", "out", found["request_id"], "--url", server.url)
        result, printed = servegate(*replay), servegate(*replay, "--curl")
    assert len(server.seen) == printed.output.count("curl -sS") == 2
    assert result.exit_code == 2
    assert "the metrics, which replay cannot judge" in result.output
