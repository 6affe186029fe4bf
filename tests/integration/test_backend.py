"""One plan starts a real llama.cpp, and a gateway before it."""

import json
import sys
from pathlib import Path

import msgspec

from servegate._plan.servers import Server
from servegate._records.events import silent
from servegate._records.finding import Scope
from servegate._servers.earlier import EarlierStarts
from servegate._servers.gateway import serve_gateway
from servegate._servers.ready import ready_request
from servegate._traffic.client.client import Client
from support import bent_proxy
from support.cli import findings, servegate

PROXY = f"{sys.executable} {bent_proxy.__file__} --upstream $SERVEGATE_URL --port {{port}}"


def run(*checks, args="--threads 1"):
    backend = {"engine": "llama.cpp", "args": args}
    gateway = {"command": PROXY, "parrot": True, "backend": backend, "checks": checks}
    Path("plan.yaml").write_text(json.dumps({"servers": {"gateway": gateway}}))
    return servegate("run", "plan.yaml", "--out", "out")


def test_the_backend_lends_its_metrics_and_defects_and_the_verdict_names_the_gateway(workdir):
    result = run("metrics", "optional_arguments", "broken_backend")
    assert findings("out", "pass", "metrics"), result.output
    assert findings("out", "known", "optional_arguments")
    # This proxy ends each reply by closing its connection, so that a broken one looks whole.
    failed = {(one["server"], one["check"]) for one in findings("out", "fail")}
    assert (result.exit_code, failed) == (1, {("gateway", "broken_backend")})


def test_a_backend_that_does_not_start_is_no_verdict_on_the_gateway(workdir):
    result = run("metrics", args="--no-such-flag")
    assert (result.exit_code, "its backend did not start" in result.output) == (3, True)


def test_the_death_of_a_backend_is_its_gateways_and_a_restart_brings_both_back(workdir):
    backend = {"engine": "llama.cpp", "args": ["--threads", "1"]}
    spec = msgspec.convert({"command": PROXY, "parrot": True, "backend": backend}, Server)
    how = {"logs": workdir, "timeout": 60, "emit": silent, "earlier": EarlierStarts()}
    with serve_gateway(Scope("gateway"), spec, workspace=None, **how) as live:
        assert live.death() is None
        live.backend.process.terminate()
        assert str(live.death(10)).startswith("behind the gateway, ")
        live.restart()
        assert live.death() is None
        assert Client(live.target).send(ready_request(spec)).ok
