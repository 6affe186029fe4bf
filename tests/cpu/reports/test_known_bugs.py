"""What the reports say of a run's known failures, and of whose findings they are."""

from msgspec.structs import replace

from servegate._compare.known import as_known
from servegate._records.diff import Diff, SideResult
from servegate._records.finding import Scope, Verdict
from servegate._records.run import Policy, Run
from servegate._reports import sides
from servegate._reports.summary import render_summary
from servegate._reports.terminal import render_terminal


def failed(server, check, **more):
    return Scope(server).finding(check, Verdict.FAIL, "wrong", **more)


def terminal(run):
    return render_terminal(run, lambda text, verdict: text)


def test_a_bug_counts_once_however_many_checks_meet_it():
    seen = [("stops", "A"), ("stops", "A"), ("budgets", "A"), ("usage", "B")]
    findings = [replace(as_known(failed("s", c), "defect"), defect=bug) for c, bug in seen]
    run = Run(
        verdict=Verdict.PASS, findings=[*findings, Scope("s").finding("start", Verdict.PASS, "")]
    )
    for text in (terminal(run), render_summary(run).decode()):
        assert "Passed. 2 known engine bugs were seen. Checks: 1 pass." in text
        assert "s has 2 known engine bugs, in stops, budgets, usage" in text
    assert "- s, stops, budgets: A\n- s, usage: B" in render_summary(run).decode()
    run.findings.append(as_known(failed("s", "log"), "declared", "noisy"))
    assert "2 known engine bugs and 1 expected failure were seen" in terminal(run)


def test_a_log_is_shown_up_to_its_root_error_whatever_the_message_says():
    log = "\n".join(["loading", "ValueError: bad weights", *["cleaning up"] * 14])
    shown = terminal(Run(verdict=Verdict.FAIL, findings=[failed("s", "start", log=log)]))
    assert ("| ValueError: bad weights" in shown, "cleaning up" in shown) == (True, False)


def test_a_diff_of_several_servers_names_each_and_keeps_its_reference_apart():
    def diff(name):
        base, head = (
            SideResult(server=f"{role}:{name}", release=None, title="") for role in ("base", "head")
        )
        passed = Scope(base.server).finding("alive", Verdict.PASS, "")
        return Diff(base=base, head=head, base_findings=[passed, failed(base.reference, "alive")])

    run = Run(
        verdict=Verdict.FAIL,
        diffs=[diff("a"), diff("b")],
        policy=Policy(plan_names={"head:a": "a", "head:b": "b"}),
        findings=[failed("head:a", "alive"), failed("head:b:reference", "alive")],
    )
    told = [(change.title, change.on_base) for change in sides.worse(run)]
    assert told == [("a / alive", "pass"), ("b:reference / alive", "fail")]
