"""What each outcome on the base makes of each outcome on the head."""

import pytest
from msgspec.structs import replace

from servegate._compare.known import with_rules
from servegate._compare.regressions import improvements, judge_checks
from servegate._records.finding import Scope, Verdict
from servegate._records.run import Rules, Run


def side(name, outcomes, case=None):
    """`fail:a` fails with the code a, `defect:a` is in the engine's table, and so on."""
    scope, findings = Scope(name, None, case), []
    for outcome in outcomes.split():
        word, _, code = outcome.partition(":")
        absent = word in ("waived", "model", "untestable")
        verdict = "n/a" if absent else "known" if word in ("defect", "declared") else word
        found = scope.finding("stops", Verdict(verdict), "seen", code=code or None, part="chat")
        findings.append(replace(found, cause=None if verdict == word else word))
    return Run(verdict=Verdict.PASS, findings=findings)


@pytest.mark.parametrize(
    ("base", "head", "verdicts"),
    [
        ("pass", "pass", "pass"),
        ("pass", "fail:a", "fail"),
        ("pass", "defect:a", "fail"),
        ("pass", "declared:a", "known"),
        ("pass", "n/a", "fail"),
        ("defect:a", "n/a", "fail"),
        ("fail:a", "n/a", "fail"),
        ("pass", "model", "fail"),
        ("pass", "untestable", "n/a"),
        ("error", "n/a", "error"),
        ("error", "defect:a", "error"),
        ("error", "pass", "pass"),
        ("pass", "waived", "n/a"),
        ("pass", "error", "error"),
        ("fail:a", "fail:a", "known"),
        ("fail:a", "fail:b", "fail"),
        ("fail:a", "fail:a fail:b", "known fail"),
        ("fail:a", "pass", "pass"),
        ("defect:a", "fail:a", "known"),
        ("defect:a", "defect:a", "known"),
        ("defect:a", "defect:a defect:b", "known fail"),
        ("defect:a", "defect:b", "fail"),
        ("n/a", "n/a", "n/a"),
        ("n/a", "fail:a", "fail"),
        ("n/a", "defect:a", "known"),
        ("error:a", "fail:a", "fail"),
        ("error", "error", "error"),
        ("", "fail:a", "fail"),
    ],
)
def test_the_head_is_judged_beside_the_base(base, head, verdicts):
    judged = judge_checks(side("base", base), side("head", head))
    assert " ".join(finding.verdict for finding in judged) == verdicts


@pytest.mark.parametrize(
    ("base", "head", "fixed", "gained"),
    [
        ("fail:a", "pass", ["stops.chat.a"], 0),
        ("defect:a defect:b", "defect:b", ["stops.chat.a"], 0),
        ("fail:a", "fail:b", [], 0),
        ("fail:a", "n/a", [], 0),
        ("fail:a", "", [], 0),
        ("n/a", "pass", [], 1),
        ("waived", "pass", [], 0),
        ("pass", "pass", [], 0),
    ],
)
def test_only_what_the_head_proved_got_better(base, head, fixed, gained):
    faults, passes = improvements(side("base", base), side("head", head))
    assert ([fault.code for fault in faults], len(passes)) == (fixed, gained)


def test_a_plan_can_approve_a_defect_that_the_base_lacks():
    judged = judge_checks(side("base", "pass"), side("head", "defect:a"))
    rules = Rules(server="head", release=None, known_failures={"stops": "unused"})
    assert [finding.cause for finding in with_rules([rules], judged, [])] == ["declared"]


def test_a_fault_is_not_excused_in_a_case_that_the_base_passed():
    both = [*side("base", "fail:a", "one").findings, *side("base", "pass", "two").findings]
    base = Run(verdict=Verdict.FAIL, findings=both)
    assert judge_checks(base, side("head", "fail:a", "one"))[0].cause == "on_base"
    assert judge_checks(base, side("head", "fail:a", "two"))[0].verdict == "fail"


def test_a_check_of_every_reply_passes_for_the_whole_server_and_fails_in_a_case():
    assert judge_checks(side("base", "pass"), side("head", "defect:a", "one"))[0].verdict == "fail"
    assert improvements(side("base", "fail:a", "one"), side("head", "pass"))[0]


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ({"symptom": "too few"}, {"symptom": "too few"}, "known"),
        ({"symptom": "too few"}, {"symptom": "too many"}, "fail"),
        ({"share": (1, 40)}, {"share": (3, 40)}, "known"),
        ({"share": (1, 40)}, {"share": (40, 40)}, "fail"),
        ({"share": (1, 10)}, {"share": (10, 10)}, "fail"),
        ({"share": (40, 40)}, {"share": (1, 40)}, "known"),
    ],
)
@pytest.mark.parametrize("kind", ["fail", "defect"])
def test_one_code_on_both_sides_may_still_be_worse(kind, base, head, verdict):
    old, new = (side(name, f"{kind}:a") for name in ("base", "head"))
    old.findings[0], new.findings[0] = (
        replace(old.findings[0], **base),
        replace(new.findings[0], **head),
    )
    assert judge_checks(old, new)[0].verdict == verdict
