"""The engines' tables are written from runs, and end where a run no longer shows an entry."""

import dataclasses
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace

from servegate._checks.defects import with_defects, word_of_a_new_release
from servegate._engines import defects
from servegate._engines.table import ENGINES
from servegate._plan.servers import Server
from servegate._records.finding import Scope, Verdict
from servegate._records.run import Run, ServerResult
from servegate._run.results.folder import Results
from servegate._servers.live import LiveServer
from servegate._traffic.client.target import Target
from support.cli import servegate


@pytest.fixture
def judge(workdir):
    """Judges findings of a parrot on some release of vLLM by the table in `workdir`."""
    table = workdir / "vllm" / "defects.yaml"

    def forget():
        defects.entries_of.cache_clear()
        defects._listed.cache_clear()

    def judged(release, received):
        forget()
        scope = Scope("llm", release)
        found = scope.finding("budgets", Verdict.PASS, "it held", part="chat")
        if received:
            found = scope.finding("budgets", Verdict.FAIL, "off", part="chat", code="cut")
            found = replace(found, symptom=received)
        server = ServerResult(name="llm", release=release, engine="vllm", parrot=True)
        vllm = dataclasses.replace(ENGINES["vllm"], defect_table=table if table.exists() else None)
        target = Target(url="", model="m", engine=vllm)
        live = LiveServer(target=target, spec=Server(parrot=True), result=server)
        findings = with_defects(scope, live, [found])
        with Results(Path("out")) as results:
            results.finish(Run(verdict=Verdict.PASS, servers=[server], findings=findings))
        return [finding.cause or finding.verdict for finding in findings], word_of_a_new_release(
            live
        )

    yield judged
    forget()


def record():
    assert servegate("accept", "out", "--reason", "it is off", "--defects", ".").exit_code == 0
    (entry,) = yaml.safe_load(Path("vllm/defects.yaml").read_text())
    return entry


def test_the_life_of_an_entry(judge):
    assert judge("1.0", "too few") == (["fail"], None)
    failures = [{"code": "budgets.chat.cut", "received": "too few"}]
    assert record() == {"reason": "it is off", "releases": ["1.0"], "failures": failures}
    assert judge("1.0", "too few") == (["defect"], None)
    assert judge("1.0", "too many") == (["fail"], None)
    assert judge("0.9", "too few") == (["fail"], None)

    verdicts, word = judge("1.1", "too few")
    assert (verdicts, "vllm 1.1 is newer than 1.0" in word) == (["defect"], True)
    assert record()["releases"] == ["1.0", "1.1"]
    assert judge("1.1", "too few") == (["defect"], None)

    assert judge("1.2", None)[0] == ["pass", "gone"]
    assert record()["until"] == "1.2"
    assert [judge(release, "too few")[0] for release in ("1.1", "1.2")] == [["defect"], ["fail"]]


OURS = Path(defects.__file__).parent
TABLES = sorted(OURS.glob("*/defects.yaml"))


def test_each_engine_reads_the_table_that_accept_writes():
    read = {name: one.defect_table for name, one in ENGINES.items() if one.defect_table}
    assert read == {name: defects.table_in(OURS, name) for name in read}
    assert sorted(read.values()) == TABLES


@pytest.mark.parametrize(
    "table", sorted(OURS.glob("*/*defects.yaml")), ids=lambda path: str(path.relative_to(OURS))
)
def test_every_entry_of_ours_names_its_releases_and_what_was_received(table):
    for entry in defects.entries_of(table):
        assert (bool(entry.releases), entry.server) == (True, None)
        # These stand for traffic that `explore` leaves out, and no finding has them.
        failures = [one for one in entry.failures if ".spoils_on_cpu." not in one.code]
        assert [one.code for one in failures if not one.received.strip("* ")] == []


def test_a_familys_entry_ends_once_neither_of_its_servers_shows_it(workdir):
    def accept(release, *verdicts, partial=False):
        servers, findings = [], []
        for name, verdict in zip(("p+acme", "p+acme.tools-only"), verdicts, strict=True):
            fields = {"engine": "vllm", "parrot": True, "family": "acme"}
            servers.append(ServerResult(name=name, release=release, **fields))
            code = None if verdict is Verdict.PASS else "acme.several.all"
            findings.append(servers[-1].scope.finding("delta_sizes", verdict, "so", code=code))
        with Results(Path("out")) as results:
            run = Run(verdict=Verdict.PASS, servers=servers, findings=findings, partial=partial)
            results.finish(run)
        assert servegate("accept", "out", "--reason", "lost", "--defects", ".").exit_code == 0
        (entry,) = yaml.safe_load(Path("vllm/family_defects.yaml").read_text())
        return entry["releases"], entry.get("until")

    assert accept("1.0", Verdict.PASS, Verdict.FAIL) == (["1.0"], None)
    assert accept("1.1", Verdict.PASS, Verdict.KNOWN) == (["1.0", "1.1"], None)
    assert accept("1.2", Verdict.PASS, Verdict.PASS, partial=True) == (["1.0", "1.1"], None)
    assert accept("1.2", Verdict.PASS, Verdict.PASS) == (["1.0", "1.1"], "1.2")
