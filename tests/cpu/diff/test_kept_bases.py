"""Which runs of a base are kept."""

import msgspec
import pytest

from servegate._records.events import silent
from servegate._records.exchange import Exchange
from servegate._records.finding import Scope, Verdict
from servegate._run.results.folder import new_run
from servegate._run.runner import bases


@pytest.mark.parametrize(
    ("reply", "failed", "kept"),
    [
        ({"status": 400, "error_kind": "http"}, "usage", True),
        ({"status": 500, "error_kind": "http"}, None, True),
        ({"status": 500, "error_kind": "http"}, "usage", False),
        ({"status": 503, "error_kind": "http"}, None, False),
        ({"status": 429, "error_kind": "http"}, None, False),
        ({"error_kind": "connect"}, None, False),
        ({"error_kind": "timeout"}, None, False),
        ({"status": 200}, "limits", False),
    ],
)
def test_no_failure_of_the_moment_is_kept(tmp_path, reply, failed, kept):
    def make(folder):
        run = new_run("diff", [Scope().finding(failed, Verdict.FAIL, "")] if failed else [])
        (folder / "run.json").write_bytes(msgspec.json.encode(run))
        probe = Exchange(phase="probe", ok=False, **reply)
        (folder / "requests.jsonl").write_bytes(msgspec.json.encode(probe))
        return run

    for expected in (False, kept):
        with bases.kept(tmp_path / "base", make, silent, fresh=False) as (_, cached):
            assert cached == expected
