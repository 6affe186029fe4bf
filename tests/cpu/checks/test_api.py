"""The group `api` against a mock with one bug at a time."""

import itertools
import json
import random

import pytest

from servegate._apis.asked import read_request
from servegate._checks.api.judges import insist
from servegate._checks.outcomes import Wrong
from servegate._checks.table import definitions
from servegate._records.exchange import Exchange
from support.api_server import ApiServer
from support.cli import servegate
from support.inspecting import inspect
from support.mock_parrot import MockParrot


def judge(*only, kinds=("text",), spec=None, **mock):
    with ApiServer(**mock) as server:
        return inspect(server.url, *kinds, only=only or ("api",), allow_harm=True, **spec or {})


def codes(result):
    return {f.code for f in result.findings if f.verdict in ("fail", "error")}


def test_a_right_server_passes_every_check_that_it_can_show():
    result = judge(kinds=("text",))
    assert codes(result) == set()
    unproved = {f.check for f in result.findings} - {
        f.check for f in result.findings if f.verdict == "pass"
    }
    # The mock has no further APIs, and no tokenizer.
    assert unproved == {"apis_agree", "stray_bytes"}


@pytest.mark.parametrize(
    ("bug", "code"),
    [
        ("overrun", "budgets.chat.unary.cut.overrun"),
        ("short", "budgets.completion.streamed.cut.short"),
        ("no_newer_budget", "budgets.chat.unary.max_completion_tokens.overrun"),
        ("null_500", "budgets.completion.unary.null.http_500"),
        ("says_stop", "budgets.chat.unary.cut.says_stop"),
        ("says_length", "budgets.chat.streamed.finished.says_length"),
        ("short", "finish_reason.chat.length"),
        ("cut_is_other", "budgets.chat.unary.cut.text"),
        ("no_ignore_eos", "ignore_eos.chat.streamed.past_the_end.ended"),
        ("no_stop", "stop_strings.chat.unary.across.went_on"),
        ("first_stop", "stop_strings.chat.streamed.several.went_on"),
        ("keep_stop", "stop_strings.completion.unary.stopped.kept"),
        ("stop_early", "stop_strings.chat.unary.within.text"),
        ("stop_says_length", "stop_strings.chat.unary.stopped.says_length"),
        ("lose_held", "stop_strings.chat.streamed.near_miss.lost"),
        ("lose_held", "stop_strings.chat.streamed.held_at_cut.lost"),
        ("stream_ascii", "stream_text.chat.streamed.accents.text"),
        ("new_ids", "stream_form.chat.several_ids"),
        ("two_finishes", "stream_form.completion.several_finishes"),
        ("usage_unasked", "stream_form.chat.usage_unasked"),
        ("usage_first", "stream_form.chat.usage_not_last"),
        ("no_done", "stream_form.chat.no_done"),
        ("no_created", "reply_schema.chat.streamed.missing.created"),
        ("drop_system", "whole_prompt.chat.system_text.dropped"),
        ("drop_history", "whole_prompt.chat.earlier_answer.dropped"),
        ("drop_tool", "whole_prompt.chat.tool_result.dropped"),
        ("cut_prompt", "whole_prompt.chat.long_prompt.cut"),
        ("cut_prompt", "whole_prompt.chat.cut"),
        ("cut_to_fit", "too_long.chat.unary.cut"),
        ("too_long_500", "too_long.completion.streamed.http_500"),
        ("other_messages", "apis_agree.messages.unary.plain.text"),
        ("no_n", "choice_count.chat.one_for_n"),
        ("count_one", "choice_count.chat.unary.two_choices.one_counted"),
        ("no_echo", "completion_prompts.unary.echo.ignored"),
        ("reverse_prompts", "completion_prompts.streamed.list.order"),
        ("mistake_500", "mistakes.chat.not_json.http_500"),
        ("any_model", "mistakes.completion.unknown_model.accepted"),
        ("went_on", "hang_ups.chat.went_on"),
        ("leak", "hang_ups.chat.blocks_leaked"),
    ],
)
def test_each_bug_gets_its_code(bug, code, impatient):
    assert code in codes(judge(code.partition(".")[0], bugs={bug}))


def test_text_that_an_earlier_answer_held_back_is_seen_in_the_next(monkeypatch):
    # In turn, so that the request which holds text back is the last before the next.
    monkeypatch.setattr(
        "servegate._traffic.client.client.Client.send_all",
        lambda client, requests, concurrency: [client.send(request) for request in requests],
    )
    assert "carry_over.unary.next.text" in codes(judge("carry_over", bugs={"carry_over"}))


@pytest.mark.parametrize(("reason", "wrong"), [("length", []), ("stop", ["cut.says_stop"])])
def test_a_script_that_is_cut_off_at_any_token_must_say_so(reason, wrong):
    with MockParrot(at_the_limit=reason) as server:
        found = codes(inspect(server.url, "text", only=["every_cut"], parrot=True))
    # The mock has no streams.
    start = "every_cut.chat.unary."
    assert [code.removeprefix(start) for code in found if code.startswith(start)] == wrong


def test_an_end_token_in_a_probe_is_seen():
    assert "no_end_token.chat" in codes(judge("no_end_token", bugs={"leak_end"}))


def test_text_lost_at_a_cut_has_one_code_however_long_the_answer():
    found = codes(judge("stop_strings", bugs={"lose_held"}, says="one two three " * 20))
    assert found == {f"stop_strings.{a}.streamed.held_at_cut.lost" for a in ("chat", "completion")}


@pytest.mark.parametrize("says", ["Internal Server Error", "wq zzkx plorf ut"])
def test_easy_questions_fail_on_nonsense(says):
    assert codes(judge("easy_questions", says=says)) == {"easy_questions.wrong"}


def _unsteady():
    rng, words = random.Random(1), ["big", "old", "fine", "grand"]
    return lambda prompt: "Paris is {} and {} and {}, yes.".format(*rng.choices(words, k=3))


def _warm_differs():
    calls = itertools.count()
    return lambda prompt: f"The capital is {'surely' if next(calls) % 7 else 'just'} Paris, yes."


@pytest.mark.parametrize(
    "mock", [{"says": _unsteady()}, {"says": _warm_differs()}, {"says": "Hm"}, {"reasons": True}]
)
def test_an_unsteady_terse_or_reasoning_server_does_not_fail(mock):
    waived = {"waive": {"easy_questions": "these answers are not trained"}}
    assert codes(judge(spec=waived, **mock)) == set()


def test_a_stop_string_that_is_kept_fails_on_an_unsteady_server_too():
    found = codes(judge("stop_strings", bugs={"keep_stop"}, says=_unsteady()))
    assert "stop_strings.chat.unary.stopped.kept" in found


def test_a_known_defect_leaves_the_other_scenarios_judged():
    result = judge("stop_strings", spec={"engine": "llama.cpp"}, bugs={"lose_held"})
    verdicts = {f.code: f.verdict for f in result.findings}
    assert verdicts["stop_strings.chat.streamed.held_at_cut.lost"] == "known"
    assert verdicts["stop_strings.chat.streamed.near_miss.lost"] == "fail"


@pytest.mark.parametrize(
    ("bug", "expected"),
    [
        (None, None),
        ("constant", "embeddings.constant"),
        ("padding", "embeddings.batch.vector"),
        ("sorted_batch", "embeddings.batch.order"),
        ("count_one", "embeddings.batch.usage"),
        ("no_base64", "embeddings.base64.ignored"),
        ("refuse_base64", "embeddings.base64.http_400"),
        ("no_dimensions", "embeddings.dimensions.ignored"),
    ],
)
def test_a_server_that_only_embeds(bug, expected, tmp_path):
    with ApiServer(bugs={bug}, generates=False) as server:
        # A bare URL: nothing says that it serves embeddings.
        done = servegate("run", "--url", server.url, "--out", tmp_path)
    findings = json.loads((tmp_path / "run.json").read_text())["findings"]
    failed = [f["code"] for f in findings if f["verdict"] in ("fail", "error")]
    passed = {f["check"] for f in findings if f["verdict"] == "pass"}
    assert (done.exit_code, failed[:1]) == ((1, [expected]) if bug else (0, []))
    assert ("embeddings" in passed, "mistakes" in passed) == (not bug, True)


STORY = "word " * 400
USAGE = {"prompt_tokens": 20, "output_tokens": 4}


@pytest.mark.parametrize(
    ("check", "body", "reply", "code"),
    [
        ("no_stop_string", {"stop": ["b"]}, {"text": "abc"}, "chat"),
        ("no_stop_string", {"stop": "b"}, {"text": "abc"}, "chat.not_a_list"),
        ("no_stop_string", {"stop": ["b"]}, {"text": "a", "reasoning": "b"}, None),
        ("no_stop_string", {"stop": "b", "include_stop_str_in_output": True}, {"text": "ab"}, None),
        ("no_stop_string", {"stop": "b", "echo": True}, {"text": "ab"}, None),
        ("no_stop_string", {"stop": "b", "min_tokens": 9}, {"text": "abc"}, None),
        ("no_end_token", {}, {"text": "Hi</s>"}, "chat"),
        ("no_end_token", {"temperature": 0}, {"text": "Hi<|im_end|> more"}, "chat"),
        ("no_end_token", {}, {"text": "<s>old</s>"}, None),
        ("no_end_token", {"ignore_eos": True}, {"text": "Hi<|im_end|>"}, None),
        ("no_end_token", {"skip_special_tokens": False}, {"text": "Hi<|im_end|>"}, None),
        ("no_end_token", {"messages": [{"content": "Say </s>"}]}, {"text": "</s>"}, None),
        ("finish_reason", {"max_tokens": 9}, USAGE | {"finish_reason": "length"}, "chat.length"),
        ("finish_reason", {"max_tokens": 4}, USAGE | {"chunks": 4}, "chat.stop"),
        ("finish_reason", {"max_tokens": 4}, USAGE | {"chunks": 3}, None),
        ("finish_reason", {"max_tokens": 4, "stop": "x"}, USAGE | {"chunks": 4}, None),
        (
            "finish_reason",
            {"max_tokens": 9},
            USAGE | {"finish_reason": "length", "prompt_tokens": 508},
            None,
        ),
        ("choice_count", {"n": 2}, {}, "chat.one_for_n"),
        ("whole_prompt", {"messages": [{"role": "user", "content": STORY}]}, USAGE, "chat.cut"),
        ("whole_prompt", {"messages": [{"role": "assistant", "content": STORY}]}, USAGE, None),
        ("whole_prompt", {"messages": [{"role": "user", "content": "- " * 400}]}, USAGE, None),
        (
            "whole_prompt",
            {"messages": [{"role": "user", "content": STORY}], "truncate_prompt_tokens": 20},
            USAGE,
            None,
        ),
    ],
)
def test_checks_of_every_reply(check, body, reply, code):
    request = read_request("/v1/chat/completions", "application/json", json.dumps(body).encode())
    exchange = Exchange(phase="timed", ok=True, **{"finish_reason": "stop"} | reply)
    try:
        definitions()[check].every_reply(request, exchange)
        found = None
    except Wrong as wrong:
        found = wrong.code
    assert found == code


@pytest.mark.parametrize(
    ("reasoning", "hinted"), [(" It is. ", True), ("Well", False), ("", False)]
)
def test_an_answer_that_a_parser_took_for_reasoning_is_named_as_that(reasoning, hinted):
    reply = Exchange(phase="probe", ok=True, reasoning=reasoning)
    with pytest.raises(Wrong) as wrong:
        insist(reply, "text", "the text is another", text="It is.")
    assert wrong.value.message.endswith("it came as reasoning") == hinted
