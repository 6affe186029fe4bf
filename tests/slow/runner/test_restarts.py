"""A death costs one finding: the server is started again, and the rest is judged."""

import pytest

from servegate._run.runner.watchdog import MOST_RESTARTS
from support.api_server import ApiServer
from support.bends import Bend, diff_of, proxy_command
from support.cli import findings, read_run, servegate
from support.plans import mock_command, write_plan

CASE = {"name": "few", "requests": 2, "ignore_eos": False}
ON_ECHO = Bend("die", ("echo",))


def run(folder, upstream, bend, jobs=1):
    server = {"command": f"{proxy_command(upstream)} {bend}", "engine": "openai", "checks": ["api"]}
    write_plan(folder, {"llm": server}, [CASE], probes=True)
    return servegate("run", "--out", "out", "--jobs", str(jobs))


def diff(folder, upstream, base, head):
    return diff_of(folder, upstream, head, base, "--checks", "api", engine="openai")[0]


def verdicts():
    return {(found["check"], found["part"]): found["verdict"] for found in findings("out")}


def test_every_other_check_has_the_verdict_that_it_has_with_no_death(workdir):
    with ApiServer({"keep_stop"}) as server:
        run(workdir, server.url, "")
        alive = verdicts()
        assert run(workdir, server.url, ON_ECHO).exit_code == 1
    assert verdicts() == alive | {("alive", None): "fail", ("completion_prompts", None): "n/a"}
    (death,) = findings("out", "fail", "alive")
    assert death["symptom"] == "in completion_prompts: RuntimeError: cannot serve echo"
    assert read_run("out")["servers"][0]["restarts"] == 1


def test_a_death_among_checks_that_overlap_is_laid_to_the_one_that_causes_it(workdir):
    def outcome(jobs):
        assert run(workdir, server.url, Bend("die", ("n",)), jobs).exit_code == 1
        deaths = [found["symptom"] for found in findings("out", check="alive")]
        return verdicts(), deaths

    with ApiServer() as server:
        assert (alone := outcome(1))[1] == ["in choice_count: RuntimeError: cannot serve n"]
        assert outcome(4) == alone


def test_a_death_that_does_not_repeat_still_fails_and_its_check_is_judged(workdir):
    with ApiServer() as server:
        plain = proxy_command(server.url)
        once = f"""sh -c 'test -e bent && exec "$@"; exec "$@" {ON_ECHO} --mark bent' - {plain}"""
        llm = {"command": once, "engine": "openai", "checks": ["completion_prompts"]}
        write_plan(workdir, {"llm": llm}, [CASE], probes=True)
        assert servegate("run", "--out", "out").exit_code == 1
    assert [found["symptom"] for found in findings("out", "fail")] == [
        "RuntimeError: cannot serve echo"
    ]
    assert findings("out", "pass", "completion_prompts")


def test_an_accepted_death_is_green_and_another_is_not(workdir):
    with ApiServer() as server:
        run(workdir, server.url, ON_ECHO)
        assert servegate("accept", "out", "--reason", "nobody echoes").exit_code == 0
        assert run(workdir, server.url, ON_ECHO).exit_code == 0
        assert run(workdir, server.url, Bend("die", ("system",))).exit_code == 1


@pytest.mark.parametrize(
    ("base", "head", "status"),
    [
        (ON_ECHO, ON_ECHO, 0),
        (ON_ECHO, None, 0),
        (None, ON_ECHO, 1),
        (ON_ECHO, Bend("die", ("system",)), 1),
        # Every check of the group needs these requests.
        (Bend("die", ("/v1/completions",)), Bend("die", ("/v1/completions",)), 3),
    ],
)
def test_only_that_very_death_on_the_base_excuses_one(workdir, base, head, status):
    with ApiServer() as server:
        assert diff(workdir, server.url, base, head).exit_code == status


def test_a_death_on_both_sides_hides_no_later_regression(workdir):
    with ApiServer() as base, ApiServer({"no_done"}) as head:
        sides = [f"--command={proxy_command(one.url)} {ON_ECHO}" for one in (base, head)]
        flags = ["--engine", "openai", "--checks", "api", "--case", "text", "--no-timing"]
        assert servegate("diff", *sides, *flags, "--out", "out").exit_code == 1
    assert {found["check"] for found in findings("out", "fail")} == {"stream_form"}
    assert [found["cause"] for found in findings("out", check="alive")] == ["on_base"]


def test_the_restarts_are_few_and_what_is_left_is_never_green(workdir):
    cases = [{"name": f"case{n}", "requests": 3} for n in range(MOST_RESTARTS + 2)]
    write_plan(workdir, {"llm": {"command": mock_command("--fault crash --fault-after 2")}}, cases)
    assert servegate("run", "--out", "out").exit_code == 1
    assert read_run("out")["servers"][0]["restarts"] == MOST_RESTARTS
    assert servegate("accept", "out", "--reason", "it is fragile").exit_code == 0
    assert servegate("run", "--out", "out").exit_code == 3
    (left,) = findings("out", "error", "judged")
    assert left["message"].endswith(cases[-1]["name"])


def test_a_running_server_that_dies_leaves_the_rest_unjudged_even_if_that_is_declared(workdir):
    with ApiServer() as server:
        llm = {"command": f"{proxy_command(server.url)} {ON_ECHO}", "engine": "openai"}
        write_plan(workdir, {"llm": llm}, [CASE])
        release = {"release": "1", "known_failures": {"alive": "it dies"}}
        inner = {"url": "URL", "engine": "openai", "checks": ["api"], "releases": [release]}
        (folder := workdir / "inner").mkdir()
        plan = write_plan(folder, {"llm": inner}, [CASE], probes=True)
        again = 'sed -i "s,URL,$SERVEGATE_URL," "$1"; servegate run "$1" --out out; echo $? >status'
        servegate("up", "--", "sh", "-c", again, "-", plan)
    assert (workdir / "status").read_text() == "3\n"
    assert "stop_strings" in findings("out", "error", "judged")[0]["message"]
