"""Keys of every kind, planted in a plan or on the command line and echoed by the server."""

import base64
import json
import re

import pytest

from servegate._compare.changes import setup_changes, workload_changes
from servegate._engines.table import ENGINES
from servegate._records.run import Fingerprint, ServerResult
from servegate._system import secrets
from support.cli import read_run, servegate
from support.mock_server import MockServer
from support.plans import QUICK, mock_command, write_plan

LOGIN = base64.b64encode(b"me:zq-basic").decode()
HEADERS = {
    "X-AuthToken": "zq-authtoken",
    "Authorization": "Api-Key zq-scheme",
    "Proxy-Authorization": "bearer zq-lower",
    "X-Upstream-Auth": f"Basic {LOGIN}",
    "Cookie": "theme=dark; sid=zq-cookie-1",
    "X-Tenant": "zq-unknown-header",
}
BODY = {"api_key": "zq-body", "meta": {"accessToken": "zq-nested", "who": "zq-unnamed-12345"}}


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    for name, empty in (("_secret", {}), ("_unknown", {}), ("_in_bodies", set())):
        monkeypatch.setattr(secrets, name, empty)


def echo(seen):
    """Every planted key that the request holds, bare, and the password behind `Basic`."""
    found = re.findall(r"zq[\w-]+", f"{seen.headers} {seen.body}")
    return " ".join(["echo", *found, *(["zq-basic"] if LOGIN in str(seen.headers) else [])])


def refuse(seen, wire):
    return seen.number > 0 and wire.reply(500, {"error": f"{echo(seen)} {seen.headers}"})


def leaks(folder, *results):
    """The planted keys in the output, and in every file but the plan."""
    files = [p for p in folder.rglob("*") if p.is_file() and p.name != "servegate.yaml"]
    texts = {str(path): path.read_bytes() for path in files}
    texts["output"] = "".join(result.output for result in results).encode()
    keys = re.compile(rb"zq-[\w-]+|zqlisted|" + LOGIN.encode())
    return {name: found for name, text in texts.items() if (found := set(keys.findall(text)))}


def test_no_key_of_a_plan_reaches_the_output_the_results_or_the_baseline(workdir):
    printed = "env; echo $GH_PAT $LICENCE zq-quoted zq-spaced zq-assigned zq-query-1 zq-json"
    flags = "--admin-key='zq-quoted' --hf-token \"zq-spaced\" --hook 'http://h/x?t=zq-query-1'"
    with MockServer(answer=echo) as server:
        servers = {
            "url": {
                "url": server.url,
                "headers": HEADERS | {"X-Listed": "zqlisted"},
                "secrets": ["x-listed"],
            },
            "ours": {
                "command": f"{printed}; DEPLOY=zq-assigned exec {mock_command(flags)}",
                "args": ["--config", '{"store": {"password": "zq-json"}}'],
                "env": {"GH_PAT": "zq-pat", "LICENCE": "zq-unknown", "THREADS": "4"},
                "variants": {"v": {"env": {"OTHER": "zq-variant"}}},
            },
        }
        write_plan(workdir, servers, [QUICK | {"extra_body": BODY, "output_tokens": 20}])
        passed = servegate("run", "--out", "good")
        accepted = servegate("baseline", "accept", "good", "-o", "baseline.json")
        server.script = refuse
        server.requests.clear()
        failed = servegate("run", "--out", "bad", "--baseline", "baseline.json")
        sent = server.requests[1]
    assert [result.exit_code for result in (passed, accepted, failed)] == [0, 0, 1]
    assert sent.json["api_key"] == "zq-body"
    assert sent.headers["authorization"] == "Api-Key zq-scheme"
    assert "echo [hidden] [hidden]" in (workdir / "good" / "requests.jsonl").read_text()
    assert '"api_key":"[hidden]"' in (workdir / "bad" / "bodies.bin").read_text()
    assert '"THREADS": "4"' in (workdir / "baseline.json").read_text()
    assert leaks(workdir, passed, accepted, failed) == {}


def test_no_key_on_the_command_line_reaches_the_output_or_the_results(workdir, monkeypatch):
    monkeypatch.setattr("servegate._run.runner.watchdog._DYING_S", 0)
    headers = [word for pair in HEADERS.items() for word in ("--header", ": ".join(pair))]
    body = ["--extra-body", json.dumps(BODY), "--requests", 2]
    command = mock_command("--fault http_500 --fault-after 1 --admin-key='zq-quoted'")
    with MockServer(script=refuse) as server:
        results = [
            servegate("bench", "--url", server.url, *headers, *body, "--out", "a"),
            servegate("bench", "--command", command, *body, "--out", "b"),
        ]
        for remembered in (secrets._secret, secrets._unknown):
            remembered.clear()
        results.append(servegate("replay", "a", "r2", "--url", server.url, *headers))
        results.append(servegate("replay", "a", "r2", "--curl", "--url", server.url, *headers))
    assert [result.exit_code for result in results] == [1, 1, 1, 0]
    assert any("--extra-body" in (f.get("reproduce") or "") for f in read_run("a")["findings"])
    assert leaks(workdir, *results) == {}


@pytest.mark.parametrize(
    "args",
    [
        ["bench", "--url", "http://127.0.0.1:1/v1?key=zq-query"],
        ["run", "--url", "127.0.0.1:1?anything=zq-query"],
        ["run", "--url", "http://127.0.0.1:1/#zq-fragment"],
        ["run", "--url", "http://me:zq-pass/word@127.0.0.1:1"],
        ["run", "--prefill-url", "http://127.0.0.1:1?a=zq-one", "--decode-url", "127.0.0.1:1"],
        ["bench", "--url", "127.0.0.1:1", "--extra-body", '{"api_key": "zq-body",}'],
        ["bench", "--command", "no-such-program --api-key='zq-quoted {port}"],
    ],
)
def test_a_refusal_does_not_repeat_a_key(workdir, args):
    result = servegate(*args)
    assert result.exit_code == 2
    assert leaks(workdir, result) == {}


def test_ordinary_settings_leave_logs_and_results_readable(workdir):
    env = {"BACKEND": "FLASH_ATTN", "PLUGIN": "kv-plugin-2", "ROLE": "server", "LIB": str(workdir)}
    command = f"echo using $BACKEND with $PLUGIN in $LIB; exec {mock_command()}"
    log = {"must": ["using FLASH.*with kv-plugin-2"]}
    write_plan(workdir, {"server": {"command": command, "env": env, "log": log}})
    assert servegate("run", "--out", "out").exit_code == 0
    [server] = read_run("out")["servers"]
    assert server["name"] == "server"
    assert all(value.startswith("[hidden]#") for value in server["env"].values())
    assert f"in {workdir}" in (workdir / "out" / server["logs"][0]).read_text()


def test_fields_that_are_no_keys_stay_in_stored_requests():
    schema = {"properties": {"password": {"type": "string", "description": "Their password"}}}
    fields = {"schema": schema, "eos_token": "<|im_end|>", "guided_choice": ["positive", "no"]}
    secrets.remember_body(fields)
    body = json.dumps(fields).encode()
    assert secrets.redact_body(body) == body


def test_the_settings_of_every_engine_profile_are_stored_plain():
    launches = [engine.launch for engine in ENGINES.values() if engine.launch]
    envs = [{**launch.env, **launch.cpu_env, **launch.unbound_env} for launch in launches]
    envs.append({"VLLM_CPU_OMP_THREADS_BIND": "0-3|4-7", "UCX_TLS": "tcp,self", "X": "true"})
    assert [secrets.shown(env) for env in envs] == envs


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ({"MODE": "fast-1"}, {"MODE": "fast-1"}, []),
        ({"MODE": "fast-1"}, {"MODE": "slow-1"}, ["MODE: changed"]),
        ({"MODE": "fast-1"}, {}, ["MODE: [hidden] -> unset"]),
        ({"MODE": "1"}, {"MODE": "2"}, ["MODE: 1 -> 2"]),
        ({"GH_PAT": "zq-old"}, {"GH_PAT": "zq-new"}, []),
        ({"DB": "redis://[hidden]@db"}, {"DB": "redis://me:zq-pass@db"}, []),
    ],
)
@pytest.mark.parametrize("stored", [dict, secrets.shown], ids=["first release", "hidden"])
def test_a_hidden_variable_shows_as_changed(old, new, changes, stored):
    before, after = (
        ServerResult(name="s", release=None, engine="vllm", env=env)
        for env in (stored(old), secrets.shown(new))
    )
    assert setup_changes(before, after) == changes


def test_a_key_in_an_older_baseline_is_not_repeated():
    before = Fingerprint.of({"extra_body": {"api_key": "zq-old"}, "seed": 1})
    after = Fingerprint.of({"extra_body": {}, "seed": 2})
    assert workload_changes(before, after) == "extra_body.api_key: [hidden] -> unset, seed: 1 -> 2"
