"""The documented plans, commands and links are real."""

import gzip
import re
import shlex
from pathlib import Path

import click
import pytest

from servegate._cli.main import main
from support.cli import servegate

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(*languages):
    for page in PAGES:
        found = re.findall(
            rf"^```(?:{'|'.join(languages)})\n(.*?)^```", page.read_text(), re.M | re.S
        )
        for number, text in enumerate(found):
            yield pytest.param(text, id=f"{page.stem}-{number}")


def check_only(plan):
    """Status 3 is a valid plan that this machine could not run, as with no GPU or no docker."""
    result = servegate("run", plan, "--check-only")
    assert result.exit_code in (0, 3), result.output
    # A parrot has checks, and needs no cases.
    assert re.search("would (run|check)", result.stdout)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_example_plans_are_valid(workdir, path):
    check_only(path)


@pytest.mark.parametrize(
    "text", [b for b in blocks("yaml") if re.search("^(servers|cases|suites):", b.values[0], re.M)]
)
def test_documented_plans_are_valid(workdir, text):
    if not re.search("^servers:", text, re.M):
        everything = "[text, image, video, audio, transcription]"
        text += f"servers: {{any: {{url: 'http://127.0.0.1:9', modalities: {everything}}}}}\n"
    (workdir / "my-kv-plugin").mkdir()
    (workdir / "ci").mkdir()
    (workdir / "ci/acme.toml").write_text('like = "hermes"')
    row = b'{"http": {"route": "/v1/completions", "request": {"payload": {"prompt": "Hi"}}}}'
    (workdir / "gateway.log.gz").write_bytes(gzip.compress(row))
    (workdir / "vllm").mkdir()
    (workdir / "vllm/sampling_params.py").touch()
    (workdir / "servegate.yaml").write_text(text)
    check_only("servegate.yaml")


@pytest.mark.parametrize("text", list(blocks("console", "sh", "bash")))
def test_documented_commands_and_flags_exist(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.removeprefix("$ ").startswith("servegate "):
            words = shlex.split(line.removeprefix("$ "), comments=True)[1:]
            words = words[: words.index("--")] if "--" in words else words
            command = main
            while isinstance(command, click.Group) and words and not words[0].startswith("-"):
                command = command.get_command(click.Context(command), words.pop(0))
            known = {flag for param in command.params for flag in param.opts + param.secondary_opts}
            values = {
                param_flag
                for param in command.params
                if not getattr(param, "is_flag", False)
                for param_flag in param.opts
            }
            flags = [
                word
                for before, word in zip(["", *words], words, strict=False)
                if word.startswith("--") and before not in values
            ]
            assert {flag.split("=")[0] for flag in flags} <= known | {"--help"}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
