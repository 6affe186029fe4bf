"""A real gateway before a real llama.cpp, whose metrics it does not pass on."""

import shlex

from servegate._servers.install.index import uv_command, uv_environment
from servegate._servers.ports import free_port
from support.cli import findings, servegate
from support.plans import write_plan

THROUGH_THE_GATEWAY = ["counters", "metrics", "cancellation", "prefix_cache"]


def sglang_router(backend):
    install = ["tool", "run", "--exclude-newer", "2026-12-01", "--from", "sglang-router==0.3.2"]
    start = ["python", "-m", "sglang_router.launch_router", "--worker-urls", backend]
    metrics = ["--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())]
    return f"{shlex.join(uv_command(*install, *start, *metrics))} --host 127.0.0.1 --port {{port}}"


def test_counters_caches_and_hang_ups_are_checked_through_sglang_router(workdir, llama):
    server = {
        "command": sglang_router(llama.url),
        "env": {key: value for key, value in uv_environment().items() if key.startswith("UV_")},
        "backends": [llama.url],
        "require": THROUGH_THE_GATEWAY,
    }
    write_plan(workdir, {"router": server}, ["text", "chat"], probes=True)
    result = servegate("run", "--out", "out")
    assert result.exit_code == 0, result.output
    assert {found["check"] for found in findings("out", "pass")} >= set(THROUGH_THE_GATEWAY)
