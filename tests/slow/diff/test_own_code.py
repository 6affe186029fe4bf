"""Each side of `--base-ref` runs its own code, or the diff is refused. The head is broken."""

import json
import os
import shutil
import sys

import pytest

from support.cli import findings, servegate
from support.mock_repository import BROKEN, plan
from support.plans import mock_command

SERVE = mock_command().replace("{port}", '"$1"')
MODULE = "import os, sys\ndef main(): os.execlp('sh', 'sh', 'serve.sh', sys.argv[1], *{})"


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def judged(repo, diff, tmp_path):
    """Commits a healthy bin/router and the server, breaks the former, and gives the outcome."""

    def outcome(after=lambda: None, **server):
        router = program(repo.root / "bin/router", f"#!/bin/sh\nexec {SERVE}")
        repo.commit("Router", {"servegate.yaml": plan(**server)})
        program(router, f"#!/bin/sh\nexec {SERVE} {BROKEN}")
        after()
        result = diff("HEAD")
        if result.exit_code == 2 and "both sides would" not in result.output:
            assert "the base would run the head's code" in result.output
        if result.exit_code == 1:
            assert findings(tmp_path / "out", "pass", "start")
        return {1: "caught", 2: "refused"}.get(result.exit_code, result.output)

    return outcome


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    "server",
    [
        {"command": "router {port}"},
        {"command": '"$GITHUB_WORKSPACE/bin/router" {port}'},
        {"command": 'cd "$GITHUB_WORKSPACE" && bin/router {port}'},
        {"command": '"$HOME/my project/bin/router" {port}'},
        {"command": '"$LINKED"/router {port}'},
        {"command": "./made {port}", "build": 'cp "${GITHUB_WORKSPACE}/bin/router" made'},
        {"command": "sh inner.sh {port}"},
        {"command": "./link {port}"},
    ],
    ids=lambda server: server["command"],
)
def test_what_leads_into_the_checkout_leads_to_the_copy(
    repo, judged, on_path, tmp_path, monkeypatch, server
):
    on_path(repo.root / "bin")
    (tmp_path / "alias").symlink_to(repo.root)
    (repo.root / "link").symlink_to(repo.root / "bin/router")
    repo.write({"inner.sh": 'exec "$GITHUB_WORKSPACE/bin/router" $1'})
    variables = {"GITHUB_WORKSPACE": repo.root, "HOME": tmp_path, "LINKED": tmp_path / "alias/bin"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    before = dict(os.environ)
    # The shell's own variable is left to it where the path has a space.
    expected = "refused" if "$HOME" in server["command"] else "caught"
    assert judged(**server) == expected
    assert dict(os.environ) == before


@pytest.mark.parametrize("how", ["link", "copy", "wrapper", "ignored", "declared", "hidden"])
def test_a_program_that_cannot_be_moved_is_refused(repo, judged, on_path, tmp_path, how):
    source, folder = repo.root / "bin/router", tmp_path / "bin"
    folder = repo.root / "made" if how == "ignored" else folder
    folder.mkdir()
    on_path(folder)
    repo.write({"Cargo.toml": '[package]\nname = "gate"'} if how == "declared" else {})
    (tmp_path / "where").write_text(str(repo.root))
    texts = {
        "wrapper": f"exec '{source}' $1",
        "hidden": f'cd "$(cat {tmp_path}/where)"; exec bin/router $1',
    }

    def install():
        if how == "link":
            (folder / "gate").symlink_to(source)
        elif how == "copy":
            shutil.copy(source, folder / "gate")
        else:
            program(folder / "gate", "#!/bin/sh\n" + texts.get(how, f"exec {SERVE} {BROKEN} "))

    assert judged(install, command="gate {port}") == "refused"


@pytest.mark.parametrize("place", ["made", "../bin"])
def test_a_program_on_the_path_may_be_built_by_each_side(repo, judged, on_path, place):
    folder = (repo.root / place).resolve()
    on_path(folder)
    program(folder / "router", f"#!/bin/sh\nexec {SERVE} {BROKEN}")
    target = place if place == "made" else folder
    build = f"mkdir -p {target}; cp bin/router {target}"
    assert judged(command="router {port}", build=build) == "caught"


def test_ignored_data_is_shared_and_ignored_code_is_not(repo, judged, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(repo.root))
    repo.write({"made/weights": "", "made/serve.sh": f"exec {SERVE}"})
    reads = 'cat "$GITHUB_WORKSPACE/made/weights" && bin/router {port}'
    assert judged(command=reads) == "caught"
    assert judged(command='sh "$GITHUB_WORKSPACE/made/serve.sh" {port}') == "refused"


@pytest.mark.parametrize(
    ("how", "outcome"),
    [
        ("editable", "caught"),
        ("copied", "caught"),
        ("from a wheel", "caught"),
        ("pth", "caught"),
        ("inherited", "caught"),
        ("compiled", "refused"),
        ("isolated", "refused"),
    ],
)
def test_a_console_script(repo, judged, on_path, tmp_path, monkeypatch, how, outcome):
    venv = repo.root / "made" if how == "editable" else tmp_path / "venv"
    site = venv / "lib/python{}.{}/site-packages".format(*sys.version_info)
    (about := site / "gate-1.dist-info").mkdir(parents=True)
    (venv / "pyvenv.cfg").write_text(f"home = {sys.base_prefix}/bin")
    python = venv / "bin/python"
    top = f"#!{python}{' -E' * (how == 'isolated')}"
    if " " in str(python):
        top = f"#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''"
    script = program(venv / "bin/gate", f"{top}\nfrom gate import main\nmain()")
    python.symlink_to(sys.executable)
    # As `pipx` and `uv tool` do.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gate").symlink_to(script)
    on_path(tmp_path / "bin")
    broken = MODULE.format(BROKEN.split())
    if how == "inherited":
        monkeypatch.setenv("PYTHONPATH", str(repo.root / "lib"))
    elif how in ("editable", "pth"):
        (site / "gate.pth").write_text(str(repo.root / "lib"))
    else:
        (site / "gate.py").write_text(broken)
    if how in ("inherited", "pth"):
        about.rmdir()
    else:
        (about / "METADATA").write_text("Name: gate")
        (about / "entry_points.txt").write_text("[console_scripts]\ngate = gate:main")
        (site / "_gate.so").touch()
        (about / "RECORD").write_text("gate.py,,\n" + "_gate.so,,\n" * (how == "compiled"))
        url = (tmp_path / "gate.whl" if how == "from a wheel" else repo.root).as_uri()
        origin = {"url": url, "dir_info": {"editable": how == "editable"}}
        (about / "direct_url.json").write_text(json.dumps(origin))
        repo.write({"pyproject.toml": '[project]\nname = "gate"\nscripts = {"gate" = "gate:main"}'})
    repo.write({"lib/gate.py": MODULE.format([])})
    assert judged(lambda: repo.write({"lib/gate.py": broken}), command="gate {port}") == outcome


def test_bisect_runs_each_commit_s_own_program(repo, on_path, tmp_path):
    on_path(repo.root / "bin")
    commits = []
    for flags in ("", "--gap 0", BROKEN, f"{BROKEN} --gap 0"):
        program(repo.root / "bin/router", f"#!/bin/sh\nexec {SERVE} {flags}")
        commits.append(repo.commit("Work", {"servegate.yaml": plan(command="router {port}")}))
    result = servegate("bisect", "--good", commits[0], "--bad", "HEAD", "--out", tmp_path / "out")
    assert f"the first bad commit is {commits[2][:12]}" in result.output
