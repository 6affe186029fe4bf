"""A change that breaks the server, and narrows its own plan to hide that."""

import json

import pytest

from support.cli import findings, servegate
from support.mock_repository import BROKEN, plan
from support.plans import QUICK


def with_servers(**more):
    written = json.loads(plan())
    return json.dumps(written | {"servers": written["servers"] | more})


def test_fewer_checks_hide_nothing(repo, diff, tmp_path):
    repo.commit("Check", {"servegate.yaml": json.dumps(json.loads(plan()) | {"probes": True})})
    repo.write({"flags": BROKEN, "servegate.yaml": plan()})
    assert diff("HEAD", "--checks", "usage").exit_code == 1
    [usage] = findings(tmp_path / "out", check="usage")
    assert "sends no usage" in usage["message"]


def test_a_deleted_plan_is_run(repo, diff):
    (repo.root / "servegate.yaml").unlink()
    assert diff("HEAD").exit_code == 0
    repo.write({"flags": BROKEN})
    assert diff("HEAD").exit_code == 1


def test_a_server_whose_code_is_deleted_must_be_retired(repo, diff):
    old = {"command": "sh old.sh {port}"}
    repo.commit("Two", {"servegate.yaml": with_servers(old=old), "old.sh": "exec sh serve.sh $1"})
    (repo.root / "old.sh").unlink()
    repo.write({"servegate.yaml": plan()})
    result = diff("HEAD")
    assert (result.exit_code, "`old: {waive: {start: REASON}}`" in result.output) == (1, True)
    repo.write({"servegate.yaml": with_servers(old={"waive": {"start": "nobody uses it"}})})
    assert diff("HEAD").exit_code == 0


@pytest.mark.parametrize(("known", "status"), [({}, 1), ({"quick.base": "meant"}, 0)])
def test_the_base_s_form_of_a_case_can_be_excused(repo, diff, known, status):
    def expecting(text, known):
        written = json.loads(plan(releases=[{"release": "1", "known_failures": known}]))
        return json.dumps(written | {"cases": [QUICK | {"expect": {"text": text}}]})

    repo.commit("Yes", {"servegate.yaml": expecting("yes", {}), "flags": "--answer yes"})
    marks = known | {"baseline_replies": "meant"}
    repo.write({"servegate.yaml": expecting("no", marks), "flags": "--answer no"})
    assert diff("HEAD").exit_code == status


def test_new_excuses_head_the_report_and_a_merged_change_excuses_no_other(repo, diff, tmp_path):
    out = tmp_path / "out"
    repo.commit("Yes", {"flags": "--answer yes"})
    repo.write({"flags": "--answer no", "servegate.yaml": plan(waive={"usage": "it is noisy"})})
    assert diff("HEAD").exit_code == 1
    assert servegate("accept", out, "--reason", "it says no now").exit_code == 0
    result = diff("HEAD")
    assert result.exit_code == 0
    first, second = result.stdout.strip().splitlines()[:2]
    assert (first.startswith("Loosened:"), "it is noisy" in first) == (True, True)
    assert "accepts baseline_replies" in second
    assert "it says no now" in (out / "summary.md").read_text().partition("Proved")[0]

    repo.commit("No", {})
    assert "Loosened" not in diff("HEAD").stdout
    repo.write({"flags": "--answer maybe"})
    assert diff("HEAD").exit_code == 1
    assert servegate("accept", out, "--reason", "it says no now").exit_code == 0
    assert diff("HEAD").exit_code == 0
