"""The exact checks of `sampling` and `structured` on llama.cpp's parrot, with faults planted."""

import pytest

from support.bent_parrot import bent
from support.inspecting import inspect


def codes(url, check, engine="llama.cpp", **bends):
    with bent(url, **bends) as proxy:
        found = inspect(proxy, "text", only=[check], parrot=True, engine=engine, allow_harm=True)
    return {f.code or f.message for f in found.findings if f.verdict in ("fail", "error")}


def test_a_healthy_engine_passes_but_for_its_known_defects(llama_parrot):
    groups = ["sampling", "structured"]
    found = inspect(llama_parrot.url, "text", only=groups, parrot=True, allow_harm=True)
    assert found.failed == {}
    unproved = {f.check for f in found.findings} - {
        f.check for f in found.findings if f.verdict == "pass"
    }
    assert unproved == {"choices", "min_tokens", "json_mode"}
    assert found.driver.state.behaviours["the order of top_k and top_p"] == "top_k, top_p"


def changed(**changes):
    """Each named setting is put through its function, and dropped if that gives None."""

    def bend(body):
        for name in changes.keys() & body.keys():
            if (value := changes[name](body.pop(name))) is not None:
                body[name] = value

    return bend


def test_wrong_temperatures_and_cut_offs_show_in_the_dice(llama_parrot):
    bend = changed(temperature=lambda t: t**3, top_k=lambda k: k + 1, min_p=lambda _: None)
    found = codes(llama_parrot.url, "dice", request=bend)
    assert found >= {
        "dice.chat.cold_distribution",
        "dice.chat.top_k_ignored",
        "dice.chat.min_p_ignored",
    }
    assert not found & {"dice.chat.plain_distribution", "dice.chat.top_p_distribution"}


def test_an_engine_is_held_to_its_own_order_and_additions(llama_parrot):
    assert codes(llama_parrot.url, "dice", engine="vllm") == {
        f"dice.chat.{pair}_order"
        for pair in ("temperature_and_top_p", "temperature_and_min_p", "min_p_and_top_p")
    }
    assert codes(llama_parrot.url, "min_tokens", engine="vllm") == {"min_tokens.chat.ignored"}


def _halved(biases):
    return {token: bias / 2 for token, bias in biases.items()}


def _streamed_unseeded(body):
    if body.get("stream"):
        body.pop("seed", None)


def _without(rule):
    def strip(schema):
        if not isinstance(schema, dict):
            return schema
        return {key: strip(value) for key, value in schema.items() if key != rule}

    return changed(response_format=strip)


def _scaled_logprobs(body, frame):
    for choice in frame.get("choices", []):
        for row in (choice.get("logprobs") or {}).get("content", []):
            for entry in (row, *row["top_logprobs"]):
                entry["logprob"] *= 1.1


def _shorter(wanted):
    properties = wanted["json_schema"]["schema"]["properties"]
    properties.get("word", {})["maxLength"] = 3
    return wanted


@pytest.mark.parametrize(
    ("code", "bend"),
    [
        ("cut_offs.chat.top_k_not_greedy", changed(top_k=lambda k: k + 1)),
        ("seeds.chat.not_repeated", changed(seed=lambda _: None)),
        ("seeds.chat.zero_not_repeated", changed(seed=lambda seed: seed or None)),
        ("seeds.chat.same_for_all", changed(seed=lambda _: 5)),
        ("seeds.chat.beside_others", _streamed_unseeded),
        ("penalties.chat.presence_penalty_wrong", changed(presence_penalty=lambda p: p * 1.2)),
        ("penalties.chat.frequency_penalty_wrong", changed(frequency_penalty=lambda p: p * 1.2)),
        ("penalties.chat.repetition_penalty_ignored", changed(repeat_penalty=lambda p: 1 / p)),
        ("penalties.chat.presence_penalty_counts_prompt", lambda b: b.update(repeat_last_n=999)),
        ("penalties.chat.neighbour", lambda body: body.setdefault("presence_penalty", 1)),
        ("logit_bias.chat.ignored", changed(logit_bias=lambda _: None)),
        ("logit_bias.chat.enough", changed(logit_bias=_halved)),
        ("json_schema.chat.broken_max_items_unary_misfit", _without("maxItems")),
        ("json_schema.chat.broken_required_unary_misfit", _without("required")),
        ("json_schema.chat.broken_max_length_streamed_misfit", _without("maxLength")),
        ("json_schema.chat.string_unary_changed", changed(response_format=_shorter)),
    ],
)
def test_a_bent_request_is_caught(llama_parrot, code, bend):
    assert code in codes(llama_parrot.url, code.partition(".")[0], request=bend)


def test_logprobs_that_are_a_tenth_off_are_caught(llama_parrot):
    found = codes(llama_parrot.url, "logprobs", reply=_scaled_logprobs)
    assert found == {f"logprobs.chat.{way}_value" for way in ("unary", "streamed", "sampled")}
