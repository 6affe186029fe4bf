import base64
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from servegate._records.finding import Scope, Verdict
from servegate._records.request import Media
from servegate._records.run import CaseResult, Run
from servegate._reports import charts
from servegate._reports.files import render_reports
from servegate._system.secrets import remember
from servegate._traffic.media.images import number_image
from servegate._traffic.media.video import number_clip
from support.sample_results import write_sample

OUTSIDE = (
    " </pre></details><script>go()</script><img src=x> \"' ]]> &amp; {{ 7*7 }} \x00\x1b[31m\ufffe"
    " @octocat #12 [a](b) ![c](d) http://host.invalid www.host.invalid :tada: *e* _f_ | `g`"
    "\n```\n````\n# Heading\n::error::no"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text, self.prose, self._in_code = [], [], "", "", False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, *(name for name, _ in attributes)))
        self.sources += [value for name, value in attributes if name == "src"]
        self._in_code = tag == "code"

    def handle_data(self, data):
        self.text += data
        self.prose += "" if self._in_code else data


def page(folder):
    return Page((folder / "report.html").read_text())


def summary(folder):
    return Page(MarkdownIt().enable("table").render((folder / "summary.md").read_text()))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    write_sample(folder := tmp_path_factory.mktemp("plain"))
    return folder


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    write_sample(folder := tmp_path_factory.mktemp("marked_up"), text=OUTSIDE)
    return folder


def test_the_page_gives_the_verdict_then_its_reasons_then_the_rest(plain):
    order = [
        "The server or the change is at fault",
        "exited with status 1",
        "384x384 image/png",
        "4821, 907",
        "HTTP 500",
        "cannot reshape tensor",
        "servegate run --release 0.27.1",
        "too noisy",
        "Releases and cases",
        "+8.6% (-2.0% to +20.0%)",
        "number-1",
        "from 120 to 150 ms",
        "First token",
        "Requests over time",
    ]
    opening, why, rest = page(plain).text.partition("Why")
    assert order[0] in opening
    assert "proved" not in opening.lower()
    places = [(why + rest).index(text) for text in order[1:]]
    assert places == sorted(places)


def test_the_media_that_was_sent_is_shown_small(tmp_path):
    large, clip = number_image("1", (1920, 1080)), number_clip(list("1234"), (64, 64))
    sound, damaged = Media("audio", "audio/wav", b"RIFF"), Media("image", "image/png", b"no")
    write_sample(tmp_path, media=(large, clip, sound, damaged, *[number_image("2", (32, 32))] * 8))
    files = [base64.b64decode(url.partition(",")[2]) for url in page(tmp_path).sources]
    assert [Image.open(io.BytesIO(file)).size for file in files[:2]] == [(240, 135), (256, 64)]
    assert files[2] == b"RIFF"
    assert "no preview" in page(tmp_path).text
    assert "4 media not shown" in page(tmp_path).text


def test_outside_text_stays_text_in_html(plain, marked_up):
    assert page(marked_up).tags == page(plain).tags
    assert "<script>go()</script>" in page(marked_up).text
    assert "\x00" not in page(marked_up).text


def test_outside_text_stays_text_in_markdown(plain, marked_up):
    shown = summary(marked_up)
    assert shown.tags == summary(plain).tags
    assert "[a](b) ![c](d)" in shown.prose
    assert not re.search(r"@\w|#\d|://|www\.|:tada:", shown.prose)
    assert not re.search(r"(?m)^\s*::", (marked_up / "summary.md").read_text())


def test_outside_text_stays_text_in_junit(plain, marked_up):
    trees = [ElementTree.parse(folder / "junit.xml") for folder in (plain, marked_up)]
    assert [e.tag for e in trees[0].iter()] == [e.tag for e in trees[1].iter()]
    assert "<script>go()</script>" in trees[1].find(".//failure").get("message")


def test_what_was_not_measured_is_never_zero(plain):
    [row] = re.findall(r"\| fail \|.*", (plain / "summary.md").read_text())
    assert row.count("not measured") == 3
    assert re.search(r"3 unsent\)\s*(not measured\s*){3}", page(plain).text)


def test_a_check_that_did_not_apply_is_listed_with_its_reason(plain):
    assert "metrics: no /metrics" in summary(plain).text
    assert "no /metrics" in page(plain).text


def test_junit_says_whose_fault_it_is(tmp_path):
    found = [Scope("s", "1", "c").finding("same", verdict, "why") for verdict in Verdict]
    xml = render_reports(Run(verdict=Verdict.FAIL, findings=found), tmp_path)["junit.xml"]
    root = ElementTree.fromstring(xml)
    cases = list(root.iter("testcase"))
    assert dict(zip(Verdict, (case[0].tag for case in cases), strict=True)) == {
        "pass": "system-out",
        "fail": "failure",
        "error": "error",
        "stale": "error",
        "inconclusive": "skipped",
        "n/a": "skipped",
        "known": "skipped",
    }
    assert [root.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("7123")
    assert len({case.get("name") for case in cases}) == 7


def test_a_run_that_judged_nothing_is_not_green(tmp_path):
    xml = render_reports(Run(verdict=Verdict.ERROR), tmp_path)["junit.xml"]
    assert ElementTree.fromstring(xml).get("errors") == "1"


def test_a_cut_leaves_no_part_of_a_secret(tmp_path):
    remember(secret := "zq7-" * 10)
    found = Scope("s").finding("start", Verdict.FAIL, secret * 300, log=f"x{secret}" * 900)
    reports = render_reports(Run(verdict=Verdict.FAIL, findings=[found]), tmp_path)
    assert [name for name, data in reports.items() if b"zq7" in data] == []


def test_reports_stay_small_however_much_went_wrong(tmp_path, plain):
    long = "<é`@" * 400
    found = [
        Scope("s", None, f"c{n}").finding("x", Verdict.FAIL, f"{n}{long}", log=long)
        for n in range(400)
    ]
    cases = [CaseResult(name=f"c{n}", server="s", release=None, planned=1) for n in range(400)]
    run = Run(verdict=Verdict.FAIL, findings=found, cases=cases, notes=[long] * 70)
    reports = render_reports(run, tmp_path)
    assert len(reports["summary.md"]) < 65_000
    assert b"more in run.json" in reports["summary.md"]
    assert b"340 more are in run.json" in reports["report.html"]
    assert len((plain / "summary.md").read_text()) < 2000


def test_the_page_does_not_grow_with_the_requests(tmp_path, plain):
    write_sample(tmp_path, requests=10_000)
    assert "End-to-end latency over time" in page(tmp_path).text
    assert (tmp_path / "report.html").stat().st_size < (plain / "report.html").stat().st_size + 9000


def test_one_failure_among_many_requests_is_marked_where_it_happened():
    spans = [charts.Span(n, n != 750, 1, 1, 5) for n in range(1000)]
    [left] = re.findall(r"M([\d.]+)", charts.timeline(spans).paths["bad"])
    assert float(left) / charts.WIDTH == pytest.approx(0.75, abs=0.01)


def test_a_histogram_is_as_tall_as_its_counts():
    chart = charts.histogram("t", [10.0] * 4 + [20.0], "")
    assert [float(top) for top in re.findall(r" ([\d.]+)H", chart.paths["solid"])] == [0, 150]
    assert chart.x == ["10 ms", "15 ms", "20 ms"]
