"""A symptom stays the same from run to run, and tells one wrong value from another."""

import pytest
from scipy.stats import fisher_exact

from servegate._compare.stats.fisher import LEVEL, clearly_more_often
from servegate._records.exchange import Exchange, ToolCall
from servegate._records.symptoms import FOREIGN, is_same, on_the_parrot, symptom_of
from servegate.extend import quote
from support.api_server import ApiServer
from support.inspecting import inspect
from support.mock_server import MockServer


def failed(error, kind="http"):
    return Exchange(phase="probe", ok=False, error=error, error_kind=kind)


def said(text="", **more):
    return Exchange(phase="probe", ok=True, text=text, **more)


@pytest.mark.parametrize(
    ("reply", "symptom"),
    [
        (
            failed("HTTP 500: Failed to parse input at pos 22: abc"),
            "Failed to parse input at pos *",
        ),
        (failed("error under HTTP 200: out of blocks", "server"), "out of blocks"),
        (failed("HTTP 500: KeyError: 'role'"), "KeyError: 'role'"),
        (failed("HTTP 400: cannot read 'a red boat' in /tmp/x/y"), "cannot read * in *"),
        (failed("HTTP 500: request req-12ab failed after 0.3 s"), "request * failed after * s"),
        (failed("timed out after 300 s", "timeout"), "timeout"),
    ],
)
def test_an_error_loses_what_varies(reply, symptom):
    assert symptom_of(reply.error, None, reply) == f"error: {symptom}"


@pytest.mark.parametrize(
    ("received", "expected", "reply", "symptom"),
    [
        ('"Paris"', None, said("Paris"), "text"),
        ("Paris is", None, said("Paris is"), "text"),
        ("no text", None, said(), "text"),
        ("note({})", None, said(tool_calls=[ToolCall("1", "note", "{}")]), "a call"),
        ("stop", "length", said("We stop here"), "stop"),
        ("473 tokens", "477 tokens", said(), "too few"),
        ("1,025", "1,024", said(), "too many"),
        ("0", "6", said(), "zero"),
        ("red 0.3, blue 0.2, green 0.5", None, said(), "other figures"),
        ("x" * 10**6, None, None, " *"),
    ],
)
def test_a_wrong_value_is_told_by_its_kind(received, expected, reply, symptom):
    assert symptom_of(received, expected, reply) == symptom


@pytest.mark.parametrize(
    ("received", "fault", "symptom"),
    [
        ("'so a'", "", "text that ends early"),
        ("'so a < b'", "", "text that goes on too long"),
        ("'so <'", "", "text with a part missing"),
        ("'a so <'", "", "text from the script"),
        ("''", "empty", "text that is empty"),
        ("'Internal Server Error'", "foreign", FOREIGN),
    ],
)
def test_the_parrots_text_is_held_to_its_script(received, fault, symptom):
    assert on_the_parrot("text", received, "'so a <'", fault) == symptom


@pytest.mark.parametrize(
    ("before", "now", "received", "same"),
    [
        ("text from the script", "text", None, True),
        ("text from the script", "text that is empty", None, False),
        ("text", FOREIGN, None, False),
        ("too few", "too many", None, False),
        ("it lacks [DONE]", "it lacks [DONE]", None, True),
        ("*", "error: timeout", None, True),
        ("error: bad input at *", "error: ProxyError", "ProxyError: {'m': 'bad input at 7'}", True),
        ("error: bad input at *", "error: ProxyError", "ProxyError: no backend", False),
    ],
)
def test_what_counts_as_the_same_failure(before, now, received, same):
    assert is_same(before, now, received) is same


def test_symptoms_do_not_change_with_the_salt_or_the_models_words():
    bugs = {"keep_stop", "overrun", "count_one", "leak_end", "no_echo", "mistake_500", "drop_tool"}

    def symptoms(salt, says):
        with ApiServer(bugs, says) as server:
            found = inspect(server.url, "text", only=["api"], salt=salt, engine="openai").findings
        return {one.code: one.symptom for one in found if one.verdict == "fail"}

    first, second = (
        symptoms(1, "One long answer is here."),
        symptoms(2, "Another reply, in more words."),
    )
    shared = first.keys() & second.keys()
    assert len(shared) > 20
    assert [code for code in shared if first[code] != second[code]] == []


@pytest.mark.parametrize(("in_json_mode", "symptom"), [("Paris", "text"), ("Internal", FOREIGN)])
def test_an_ignored_format_must_give_the_models_own_answer(in_json_mode, symptom):
    def answer(seen):
        return in_json_mode if "response_format" in seen.json else "Paris"

    with MockServer(answer=answer) as server:
        found = inspect(server.url, "text", only=["json_mode"]).findings
    assert {one.symptom for one in found if one.part == "chat"} == {symptom}


@pytest.mark.parametrize("before", [(0, 5), (1, 10), (1, 40), (12, 40), (50, 1000)])
@pytest.mark.parametrize("after", [(4, 4), (6, 10), (9, 40), (30, 40), (90, 1000)])
def test_clearly_more_often_is_fishers_exact_test(before, after):
    table = [[hits, total - hits] for hits, total in (after, before)]
    expected = fisher_exact(table, alternative="greater").pvalue <= LEVEL
    assert clearly_more_often(before, after) == expected


def test_a_reply_that_we_hung_up_on_is_quoted_by_its_text():
    reply = Exchange(
        phase="probe", ok=False, text="a fox", error="hung up on purpose", error_kind="cancelled"
    )
    reply.hung_up = True
    assert symptom_of(quote(reply), None, reply) == "text"
