"""The runner's verdicts, on mocks."""

import json
import shlex
import sys

import pytest

from support.cli import findings, read_run, servegate
from support.mock_server import MockServer
from support.plans import QUICK, mock_command, write_plan

OUT = "servegate-results"
LATER = {"name": "later", "requests": 2}


def counts():
    keys = ("planned", "succeeded", "failed", "unsent")
    return {
        (c["release"], c["name"]): tuple(c[key] for key in keys) for c in read_run(OUT)["cases"]
    }


def by_release(**releases):
    """A server whose release names the mock's fault, if it is `crash`."""
    choose = "case {release} in *crash) f='--fault crash --fault-after 2';; esac"
    return {"llm": {"command": f"{choose}; exec {mock_command('$f')}", **releases}}


def test_a_healthy_server_passes_and_every_file_is_written(workdir):
    with MockServer() as server:
        result = servegate("run", "--url", server.url, "--case", "text")
    assert result.exit_code == 0, result.output
    run = read_run(OUT)
    assert (run["format"], run["verdict"]) == (1, "pass")
    assert counts() == {(None, "text"): (4, 4, 0, 0)}
    assert set(run["cases"][0]["ttft_ms"]) == {"mean", "p50", "p90", "p99"}
    records = (workdir / OUT / "requests.jsonl").read_text().splitlines()
    assert sum(json.loads(line)["phase"] == "timed" for line in records) == 4
    assert {path.name for path in (workdir / OUT).iterdir()} == {
        "run.json",
        "requests.jsonl",
        "bodies.bin",
        "junit.xml",
        "summary.md",
        "report.html",
        "logs",
    }


def test_one_release_dying_fails_it_alone_and_can_be_reproduced(workdir):
    write_plan(workdir, by_release(releases=["1-crash", "2"]), [QUICK, LATER])
    result = servegate("run")
    assert result.exit_code == 1
    seen = counts()
    # The last request is refused or unsent, as it is due before or after the exit is seen.
    assert seen.pop(("1-crash", "quick")) in ((3, 1, 1, 1), (3, 1, 2, 0))
    assert seen == {
        ("1-crash", "later"): (2, 1, 1, 0),
        ("2", "quick"): (3, 3, 0, 0),
        ("2", "later"): (2, 2, 0, 0),
    }
    assert {found["release"] for found in findings(OUT, "fail")} == {"1-crash"}
    death, after_the_restart = findings(OUT, "fail", "alive")
    assert after_the_restart["case"] == "later"
    assert "exited with status 1: RuntimeError: the mock engine crashed" in death["message"]
    assert death["message"] in result.stdout
    assert "| RuntimeError: the mock engine crashed" in result.stdout
    assert result.stdout.count("(server checks)") == 1
    assert servegate("replay", OUT, death["request_id"], "--curl").exit_code == 0

    assert servegate(*shlex.split(death["reproduce"])[1:]).exit_code == 1
    assert list(counts()) == [("1-crash", "quick")]
    assert len(list((workdir / OUT / "logs").iterdir())) == 1


def test_a_known_failure_does_not_fail_the_run_or_hide_other_cases(workdir):
    known = {"release": "1-crash", "known_failures": {"quick": "crashes"}}
    write_plan(workdir, by_release(releases=[known]), [QUICK, {"name": "one", "requests": 1}])
    assert servegate("run").exit_code == 0
    assert counts()["1-crash", "one"] == (1, 1, 0, 0)
    assert all("known to fail (crashes)" in found["message"] for found in findings(OUT, "known"))
    assert findings(OUT, "known", "alive")


def test_a_known_failure_that_passes_is_reported(workdir):
    write_plan(workdir, by_release(releases=[{"release": "2", "known_failures": {"quick": "x"}}]))
    result = servegate("run", "--strict")
    assert (result.exit_code, read_run(OUT)["verdict"]) == (0, "pass")
    assert "but it passed: remove the mark" in result.stdout


def test_a_known_failure_is_heeded_in_a_case_named_like_a_baseline(workdir):
    known = {"release": "1-crash", "known_failures": {"baseline_load": "crashes"}}
    write_plan(workdir, by_release(releases=[known]), [QUICK | {"name": "baseline_load"}])
    assert servegate("run").exit_code == 0


@pytest.mark.parametrize(
    ("code", "verdict", "status"),
    [("raise ValueError(7)", "fail", 1), ("import os; os.kill(os.getpid(), 4)", "error", 3)],
)
def test_a_crash_at_start_says_whose_fault_it_is(workdir, code, verdict, status):
    command = f"{shlex.quote(sys.executable)} -S -c '{code}' {{port}}"
    assert servegate("run", "--command", command, "--case", "text").exit_code == status
    assert read_run(OUT)["verdict"] == verdict
    assert counts() == {(None, "text"): (4, 0, 0, 4)}
    assert read_run(OUT)["cases"][0]["ttft_ms"] is None


def test_a_runner_fault_during_a_case_is_not_the_servers_failure(workdir):
    command = mock_command("--fault crash --fault-after 2") + "; kill -ILL $$"
    write_plan(workdir, {"llm": {"command": command}})
    assert servegate("run").exit_code == 3
    assert findings(OUT, "fail") == []
    assert "does not suit this CPU" in findings(OUT, "error", "alive")[0]["message"]


def test_a_server_that_hangs_after_its_cases_fails_the_closing_check(workdir):
    with MockServer(fault=lambda seen: "hang" if seen.number > 3 else None) as server:
        write_plan(workdir, {"llm": {"url": server.url}})
        assert servegate("run", "--timeout", 1).exit_code == 1
    assert counts() == {(None, "quick"): (3, 3, 0, 0)}
    assert "no longer answers" in findings(OUT, "fail", "alive")[0]["message"]


def test_healthy_health_and_hanging_generation_is_a_bounded_failure(workdir):
    with MockServer(fault="hang") as server:
        write_plan(workdir, {"llm": {"url": server.url}}, [QUICK, LATER])
        assert servegate("run", "--timeout", 0.1).exit_code == 1
    assert counts()[None, "later"] == (2, 0, 0, 2)
    assert findings(OUT, "fail", "start")


def test_health_that_is_500_for_ever_does_not_matter(workdir):
    with MockServer(routes={"/health": (500, "")}) as server:
        write_plan(workdir, {"llm": {"url": server.url}})
        assert servegate("run").exit_code == 0


def test_variants_run_with_their_own_flags_and_log_rules(workdir):
    variants = {
        "off": {"log": {"must_not": ["plugin on"]}},
        "on": {"env": {"P": "on"}, "log": {"must": ["plugin on"]}},
        "leaky": {"env": {"P": "on"}, "log": {"must": ["ready$"], "must_not": ["plugin on"]}},
    }
    command = f"echo plugin $P; exec {mock_command()}"
    write_plan(workdir, {"llm": {"command": command, "variants": variants}})
    assert servegate("run").exit_code == 1
    assert [found["server"] for found in findings(OUT, "pass", "log")] == ["llm+off", "llm+on"]
    assert [found["server"] for found in findings(OUT, "fail")] == ["llm+leaky"] * 2


def test_a_required_check_may_not_be_not_applicable(workdir):
    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url, "require": ["metrics"]}}, probes=True)
        assert servegate("run").exit_code == 1
        assert "required by the plan" in findings(OUT, "fail", "metrics")[0]["message"]
        assert servegate("run", "--no-probes").exit_code == 3


@pytest.mark.parametrize(("answer", "status"), [("a b c d e f", 0), ("u v w x y z", 1)])
def test_an_unselected_reference_still_gives_its_output(workdir, answer, status):
    with MockServer(answer="a b c d e f") as old, MockServer(answer=answer) as new:
        servers = {"new": {"url": new.url, "reference": "old"}, "old": {"url": old.url}}
        write_plan(workdir, servers, probes=True)
        result = servegate("run", "--server", "new")
    assert result.exit_code == status, result.output
    assert findings(OUT, "fail" if status else "pass", "parity")
    assert [case["server"] for case in read_run(OUT)["cases"]] == ["new"]


def test_a_stale_baseline_names_the_field(workdir):
    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url}})
        assert servegate("run").exit_code == 0
        assert servegate("baseline", "accept", OUT, "-o", "base.json").exit_code == 0
        assert servegate("run", "--baseline", "base.json").exit_code == 0
        result = servegate("run", "--baseline", "base.json", "--max-tokens", 30)
    assert result.exit_code == 3
    assert "max_tokens: 8 -> 30" in result.stdout


def test_a_required_baseline_check_binds_only_runs_with_a_baseline(workdir):
    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url, "require": ["baseline_timing"]}})
        assert servegate("run").exit_code == 0
        assert servegate("baseline", "accept", OUT, "-o", "base.json").exit_code == 0
        assert servegate("run", "--baseline", "base.json").exit_code == 1
    assert "timing is advisory" in findings(OUT, "fail", "baseline_timing")[0]["message"]


def test_a_field_that_the_engine_lacks_is_left_out_with_one_note(workdir):
    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url, "engine": "transformers"}}, [QUICK, LATER])
        assert servegate("run").exit_code == 0
    assert not any("ignore_eos" in seen.json for seen in server.requests)
    assert sum("ignore_eos" in note for note in read_run(OUT)["notes"]) == 1


@pytest.mark.parametrize(
    ("checks", "named"),
    [
        ("basic", "the groups api, sampling, structured, tools, numerics, agents, generated"),
        (
            "usage,sampling,structured,tools,numerics,agents,generated",
            "the rest of basic; the group api",
        ),
    ],
)
def test_a_group_that_ran_in_part_is_not_called_left_out(workdir, checks, named):
    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url}}, probes=True)
        servegate("run", "--checks", checks)
    assert read_run(OUT)["policy"]["left_out"] == [f"{named} (`--checks all` runs them)"]


@pytest.mark.parametrize(("planned", "named"), [([], []), (["2"], []), (["1"], ["1"])])
def test_only_the_plans_own_releases_are_called_left_out(workdir, planned, named):
    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url, "releases": planned}})
        assert servegate("run", "--release", "2").exit_code == 0
    said = [text for text in read_run(OUT)["policy"]["left_out"] if "release" in text]
    assert said == [f"the plan's releases {release}" for release in named]
