"""The gate that `init` writes for a gateway, in a real repository and before a real llama.cpp."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from support.cli import findings, servegate
from support.project import write

GATEWAY = """
    import json, os, sys, urllib.error, urllib.request
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    DROPPED = []

    class Forward(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.do_GET(json.dumps({k: v for k, v in body.items() if k not in DROPPED}).encode())

        def do_GET(self, body=None):
            url = os.environ["SERVEGATE_URL"] + self.path
            headers = {"Content-Type": "application/json"}
            try:
                reply = urllib.request.urlopen(urllib.request.Request(url, body, headers))
            except urllib.error.HTTPError as refusal:
                reply = refusal
            content = reply.read()
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Forward).serve_forever()
"""


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def commit():
    who = ["-c", "user.name=x", "-c", "user.email=x@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--no-verify", "-m", "x"]):
        subprocess.run(["git", *who, *words], check=True)


def gate():
    jobs = yaml.safe_load(Path(".github/workflows/servegate.yml").read_text())["jobs"]
    (script,) = (step["run"] for step in jobs["gate"]["steps"] if "BASE" in step.get("env", {}))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"BASE": "HEAD^", "PATH": path, "GITHUB_STEP_SUMMARY": ""}
    return subprocess.run(["bash", "-ec", script], env=env).returncode


def test_the_commit_that_adopts_the_gate_passes_and_one_that_drops_a_field_fails(workdir):
    write(workdir, {"gateway.py": GATEWAY, ".gitignore": "servegate-results\n"})
    commit()
    words = ("--kind", "gateway", "--command", "python gateway.py {port}", "--source", "./here")
    assert servegate("init", *words).exit_code == 0
    # The same parrot on an engine that starts in a second, and one of the checks.
    edit("servegate.yaml", "{engine: vllm,", "{engine: llama.cpp, args: --threads 1} #")
    edit("servegate.yaml", "checks: all", "checks: [logit_bias]")
    commit()
    assert gate() == 0

    edit("gateway.py", "DROPPED = []", "DROPPED = ['logit_bias']")
    commit()
    assert gate() == 1
    assert findings("servegate-results", "fail", "logit_bias")
