"""The group `sampling` on a model that is no parrot."""

import pytest

from servegate._plan.cases import Case
from support.inspecting import inspect
from support.word_model import WordModel


def judge(only, send=(), **faults):
    with WordModel(**faults) as model:
        return inspect(model.url, "text", send=send, only=only.split())


def codes(found):
    return sorted(f.code or f.message for f in found.findings if f.verdict in ("fail", "error"))


def test_a_healthy_sampler_passes_everything():
    on_chat = [f for f in judge("sampling").findings if f.part == "chat"]
    assert {f.verdict for f in on_chat} == {"pass"}
    assert len({f.check for f in on_chat}) == 8


@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_a_server_that_does_not_repeat_itself_fails_nothing(noise):
    assert codes(judge("cut_offs seeds choices logprobs", noise=noise)) == []


@pytest.mark.parametrize(
    ("setting", "wanted"),
    [
        ("temperature", ["temperature.chat.ignored"]),
        ("top_k", ["cut_offs.chat.top_k_not_greedy"]),
        ("top_p", ["cut_offs.chat.top_p_not_greedy"]),
        ("min_p", ["cut_offs.chat.min_p_not_greedy"]),
        ("seed", ["seeds.chat.not_repeated"]),
        ("n", ["choices.chat.streamed_ignored", "choices.chat.unary_ignored"]),
        ("presence_penalty", ["penalties.chat.presence_penalty_ignored"]),
        ("frequency_penalty", ["penalties.chat.frequency_penalty_ignored"]),
        ("repetition_penalty", ["penalties.chat.repetition_penalty_ignored"]),
        ("logit_bias", ["logit_bias.chat.ignored"]),
        ("min_tokens", ["min_tokens.chat.ignored"]),
        ("logprobs", ["logprobs.chat.streamed_missing", "logprobs.chat.unary_missing"]),
    ],
)
def test_an_ignored_setting_fails_and_a_refused_one_does_not(setting, wanted):
    check = wanted[0].partition(".")[0]
    assert codes(judge(check, ignores=[setting])) == wanted
    if setting != "temperature":
        refused = judge(check, refuses=[setting])
        assert codes(refused) == []
        assert any(f.verdict == "n/a" and f.part == "chat" for f in refused.findings)


def test_an_ignored_temperature_is_blamed_once():
    assert codes(judge("sampling", ignores=["temperature"])) == ["temperature.chat.ignored"]


def test_an_engine_may_ignore_what_it_does_not_claim():
    additions = ["top_k", "min_p", "min_tokens", "repetition_penalty"]
    found = judge("cut_offs penalties min_tokens", ignores=additions, owned_by="gateway")
    assert codes(found) == []
    assert sum(f.verdict == "n/a" and f.part == "chat" for f in found.findings) == 4


def test_an_error_over_a_broken_character_is_left_to_the_group_api():
    for words, wanted in (("cannot parse \ufffd", []), ("no", ["temperature.chat.http_500"])):
        with WordModel() as model:
            model.script = lambda seen, wire, words=words: (
                seen.json.get("temperature", 0) > 0 and wire.reply(500, {"error": words})
            )
            assert codes(inspect(model.url, "text", only=["temperature"])) == wanted


def _one_answer(body, reply):
    for choice in reply["choices"] if "seed" in body else ():
        choice["message"]["content"] = " the same" * body["max_tokens"]


def _usage(**figures):
    return lambda body, reply: "n" in body and reply["usage"].update(figures)


@pytest.mark.parametrize(
    ("bend", "code"),
    [
        (_one_answer, "seeds.chat.same_for_all"),
        (_one_answer, "choices.chat.unary_alike"),
        (lambda b, r: "n" in b and r["choices"].pop(), "choices.chat.unary_count"),
        (_usage(completion_tokens=6), "choices.chat.unary_usage_of_one"),
        (_usage(completion_tokens=19), "choices.chat.streamed_output_tokens"),
        (_usage(prompt_tokens=27), "choices.chat.unary_prompt_tokens"),
    ],
)
def test_faults_of_seeds_and_choices(bend, code):
    assert code in codes(judge(code.partition(".")[0], bend=bend))


def _shift(row, by):
    for entry in {id(e): e for e in (row, *row["top_logprobs"])}.values():
        entry["logprob"] += by


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda row: row.update(token=" other"), "tokens"),
        (lambda row: row.update(bytes=[65]), "bytes"),
        (lambda row: row["top_logprobs"].pop(), "top_length"),
        (lambda row: row["top_logprobs"].reverse(), "top_order"),
        (lambda row: row.update(logprob=-9.0), "not_greedy"),
        (lambda row: _shift(row, 4), "above_one"),
        (lambda row: _shift(row, -1), "differs"),
    ],
)
def test_faults_of_logprobs(change, code):
    def bend(body, reply):
        if body.get("logprobs") and body["stream"]:
            for row in reply["choices"][0]["logprobs"]["content"]:
                change(row)

    assert f"logprobs.chat.streamed_{code}" in codes(judge("logprobs", bend=bend))


def test_usage_of_one_choice_fails_counters_whatever_else_runs():
    model = WordModel(metrics=True)

    def bend(body, reply):
        model.prompt_tokens += 9
        model.output_tokens += reply["usage"]["completion_tokens"]
        reply["usage"]["completion_tokens"] //= body.get("n", 1)

    model.bend = bend
    case = Case(name="two", requests=1, extra_body={"n": 2})
    with model:
        both = inspect(model.url, send=[case], only=["counters", "choices"], ours=True)
        alone = inspect(model.url, send=[case], only=["counters"], ours=True)
    assert set(both.failed) == {"choices", "counters"}
    assert codes(alone) == ["counters.too_many"]
