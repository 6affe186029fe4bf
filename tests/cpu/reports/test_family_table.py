"""A parrot's families in the reports: one table, and each fault once."""

from msgspec.structs import replace

from servegate._records.finding import Scope, Verdict
from servegate._records.run import ServerResult
from servegate._reports import families, figures
from servegate._reports.summary import render_summary
from servegate._reports.terminal import render_terminal
from servegate._run.results.folder import new_run

NAMES = ("hermes", "hermes.tools-only", "gemma4", "kimi_k2", "cohere_command4")


def run_of(*more):
    servers = [
        ServerResult(name=f"s+{name}", release="1", engine="vllm", family=name.partition(".")[0])
        for name in NAMES
    ]
    found = [one.scope.finding("start", Verdict.PASS, "up") for one in servers[:-1]]
    found.append(servers[-1].scope.finding("start", Verdict.NOT_APPLICABLE, "no such parser"))
    return replace(new_run("run", findings=[*found, *more]), servers=servers)


def fault(name, kind, **more):
    code = f"chat.{name.partition('.')[0]}.plain.unary.{kind}"
    scope = Scope(f"s+{name}", "1")
    return replace(scope.finding("call_parsing", Verdict.FAIL, f"it has {kind}", code=code), **more)


def test_a_fault_is_told_once_with_the_families_that_have_it():
    run = run_of(*(fault(name, "no_call") for name in NAMES[:4]), fault("gemma4", "name"))
    assert [found.message for found in figures.needing_attention(run)] == [
        "it has no_call. The families gemma4, kimi_k2 have this too",
        "it has name",
    ]
    shown = render_terminal(run, lambda text, verdict: text)
    assert shown.count("it has no_call") == 1
    assert "the engine cannot run the families cohere_command4" in shown


def test_the_table_has_a_row_for_each_family_with_the_worst_of_its_servers():
    known = {"verdict": Verdict.KNOWN, "cause": "defect", "defect": "it drops a call"}
    bugs = [fault(name, "call_lost", **known) for name in ("hermes", "kimi_k2")]
    run = run_of(*bugs, fault("hermes.tools-only", "no_call"))
    assert {row.title: row.cells[:2] for row in families.rows(run)} == {
        "hermes": ["pass", "fail"],
        "gemma4": ["pass", "n/a"],
        "kimi_k2": ["pass", "known"],
        "cohere_command4": ["n/a", "n/a"],
    }
    assert [bug.told for bug in figures.known_bugs(run)] == ["it drops a call (hermes, kimi_k2)"]
    assert "| gemma4 | pass | n/a |" in render_summary(run).decode()
