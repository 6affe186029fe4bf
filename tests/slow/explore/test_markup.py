"""A server's words stay text in the files that `explore` leaves."""

import subprocess
import sys

from markdown_it import MarkdownIt

from servegate._run.explore.features import FEATURES
from support.cli import servegate
from support.mock_server import MockServer

WORDS = "<img src=x> @octocat [a](https://example.test) ``` \x1b]0;title\x07 ##[error]a\n::error::b"


def failing(seen, wire):
    return wire.reply(500, WORDS) if seen.json.get("stop") else False


def test_in_the_bug_report_and_from_the_script(workdir):
    others = ",".join(set(FEATURES) - {"stop"})
    with MockServer(script=failing, model="<b>@model</b>") as server:
        flags = ["--allow-harm", "--seconds", 8, "--seed", 1, "--without", others, "--out", "out"]
        result = servegate("explore", "--url", server.url, *flags)
        assert result.exit_code == 1, result.output
        report = workdir / "out" / "bug-report.md"
        script = [sys.executable, "-S", report.with_name("reproduce.py"), server.url]
        printed = subprocess.run(script, capture_output=True, text=True, check=False).stdout
    text = report.read_text()
    inline = [child for block in MarkdownIt().parse(text) for child in block.children or ()]
    assert not {"html_inline", "link_open"} & {token.type for token in inline}
    prose = "".join(token.content for token in inline if token.type == "text")
    assert "<img src=x> @\u200boctocat" in prose
    assert "@model" not in prose
    assert "octocat" in printed
    for shown in (text, printed, result.output):
        assert not [part for part in ("\x1b", "\x07", "##[", "\n::") if part in shown]
