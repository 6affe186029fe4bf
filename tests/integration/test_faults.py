"""A real vLLM behind the fault proxy. studies/faults.py runs the whole set."""

import secrets

import pytest

from servegate._checks.table import named
from support.cli import findings, servegate
from support.fault_proxy import FaultProxy
from support.inspecting import CASES, inspect

MEDIA = ("perception", "media_cache", "media_tokens")


def behind(server, fault, *kinds, **settings):
    with FaultProxy(server.url, fault) as proxy:
        return inspect(proxy.url, *kinds, salt=secrets.randbits(32), **settings)


def test_the_proxy_alone_fails_nothing(smolvlm):
    # `recovery` needs the server's log, and would hurt a server that other tests share.
    checks = {check.name for check in named(["basic"])} - {"recovery", "parity"}
    found = behind(smolvlm, None, "image", send=[CASES["text"]], only=checks, ours=True)
    assert not found.failed
    assert {finding.verdict for finding in found.findings if finding.check in checks} == {"pass"}


@pytest.mark.parametrize(
    ("fault", "check"),
    [("drop_media", "media_tokens"), ("stale_media", "media_cache"), ("swap_images", "perception")],
)
def test_spoiled_images_are_caught(smolvlm, fault, check):
    assert check in behind(smolvlm, fault, "image", only=MEDIA).failed


def test_the_command_fails_a_server_whose_usage_is_bent(smolvlm, tmp_path):
    with FaultProxy(smolvlm.url, "stream_usage") as proxy:
        result = servegate("run", "--url", proxy.url, "--case", "text", "--out", tmp_path)
    assert result.exit_code == 1
    assert {finding["check"] for finding in findings(tmp_path, "fail")} == {"usage", "counters"}
