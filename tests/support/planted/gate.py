"""Runs servegate on a vLLM with planted bugs, as on any server behind a URL."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.cli import findings

_TINY = {"requests": 1, "input_tokens": 8, "output_tokens": 2}
_PLANS = {
    "parrot": ({"parrot": True}, [{"name": "short", "servers": ["parrot"], **_TINY}]),
    "eyes": ({"parrot": True, "modalities": ["image", "video"]}, []),
    "vision": (
        {"modalities": ["text", "image", "video"], "perception": {"level": "differ"}},
        [
            {"name": "short", **_TINY},
            {"name": "image", "images": {"sizes": ["64x64"]}, **_TINY},
            {"name": "clip", "video": {"sizes": ["64x64"], "frames": [4]}, **_TINY},
        ],
    ),
    "smollm2": (
        {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "reference": "transformers"},
        [{"name": "short", **_TINY}],
    ),
}


@dataclass
class Gate:
    """`folder` keeps the runs and the baseline. `source` holds another version of servegate."""

    url: str
    model: str
    folder: Path
    source: Path | None = None

    @property
    def baseline(self):
        return self.folder / "baseline.json"

    def accept(self, checks="all"):
        """Make the baseline from one run, and give that run's failures."""
        failures = self.run("baseline", checks)
        if not failures:
            self._servegate("baseline", "accept", self.folder / "baseline", "-o", self.baseline)
        return failures

    def run(self, name, checks="all"):
        """The codes of the failures. The baseline is used once there is one."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (server, cases), plan, out = (
            _PLANS[self.model],
            self.folder / "plan.yaml",
            self.folder / name,
        )
        servers = {self.model: {"url": self.url, "allow_harm": True, **server}}
        if self.source and self.model == "vision":
            # The first pass takes a known defect of vLLM for a failure, where it has no log.
            servers[self.model]["waive"] = {"recovery": "it fails the clean server"}
        plan.write_text(json.dumps({"servers": servers, "cases": cases}))
        against = ["--baseline", self.baseline] if self.baseline.exists() else []
        self._servegate("run", plan, "--checks", checks, "--out", out, *against, statuses=(0, 1))
        return sorted({found.get("code") or found["check"] for found in findings(out, "fail")})

    def _servegate(self, *args, statuses=(0,)):
        env = os.environ | ({"PYTHONPATH": str(self.source)} if self.source else {})
        command = [sys.executable, "-m", "servegate", *map(str, args)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode in statuses, done.stdout + done.stderr


def without_baseline(codes):
    return [code for code in codes if not code.startswith("baseline")]
