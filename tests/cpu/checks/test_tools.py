"""The group `tools`, against a stand-in whose parsers are bent in one way at a time."""

import json
from contextlib import contextmanager

import jsonschema
import pytest

from servegate._plan.servers import Parrot
from servegate._servers.launch.parrot import parrot_config
from servegate._servers.serve import serve
from support.calling_server import CallingServer
from support.inspecting import inspect


def judge(check, bend=None, bend_pieces=None, **settings):
    with CallingServer(bend, bend_pieces) as server:
        return inspect(server.url, "text", only=[check], **{"parrot": True, **settings})


def codes(result):
    assert not [f.message for f in result.findings if f.verdict == "error"]
    return {f.code for f in result.findings if f.verdict == "fail"}


def where(piece, **changes):
    """Sets fields of each turn whose script holds `piece`. A function gets the old value."""

    def bend(turn, script, body):
        if piece in script and body["max_tokens"] > 5 and " a n " not in script:
            for name, new in changes.items():
                setattr(turn, name, new(getattr(turn, name)) if callable(new) else new)

    return bend


def each(key, old, new):
    return lambda calls: [call | {key: call[key].replace(old, new)} for call in calls]


def call(arguments, name="note"):
    return [{"id": "c", "name": name, "arguments": arguments}]


def test_a_flawless_server_passes_on_chat_and_lacks_the_other_apis():
    result = judge("tools")
    verdicts = {(f.part, f.verdict) for f in result.findings if f.check != "tool_arguments"}
    assert verdicts == {("chat", "pass"), ("responses", "n/a"), ("messages", "n/a")}
    behaviours = result.driver.state.behaviours
    assert behaviours["text_after_call.unary"] == "kept"
    assert behaviours["malformed_call.unfinished.streamed"] == "text"


@pytest.mark.parametrize("check", ["call_parsing", "text_beside_calls", "reasoning_split"])
def test_every_scripted_call_fits_its_tool(check):
    """An engine that holds calls to their schema would lead the parrot off any other script."""
    made = []

    def watch(turn, script, body):
        tools = {one["function"]["name"]: one["function"] for one in body.get("tools", [])}
        if body["max_tokens"] > 5:
            made.extend((json.loads(one["arguments"]), tools[one["name"]]) for one in turn.calls)

    assert not codes(judge(check, watch))
    assert made
    for arguments, tool in made:
        jsonschema.validate(arguments, tool["parameters"])
        assert list(arguments) == list(tool["parameters"]["properties"])


FAULTS = {
    "call_parsing": {
        "no_arguments.not_json": where("note_time", calls=each("arguments", "{}", "")),
        "typed.arguments": where("count-2", calls=each("arguments", "false", "0")),
        "non_ascii.arguments": where("Zo", calls=each("arguments", "\\u00eb", "?")),
        "several.name": where("日", calls=each("name", "note_time", "note")),
        "several.same_id": where("note_time", calls=each("id", "c2", "c0")),
        "nested.no_id": where("plan", calls=each("id", "c0", "")),
        "escaped.extra_call": where("&amp;", calls=lambda calls: calls * 2),
        "spaced.finish_stop": where("swap", finish="stop"),
        "closing_inside.no_call": where("a </tool_call>", calls=[]),
        "object_last.http_400": where("route", status=400),
        "opening_inside.http_500": where("a <tool_call>", status=500),
    },
    "text_beside_calls": {
        "false_start_last.text_end_lost": where("so a <", text=lambda t: t.removesuffix("<")),
        "only_text.text_changed": where("🦜", text=lambda text: text.replace("\n\n", "\n")),
        "text_first.text_lost": where("I see", text=""),
        "text_last.text_has_marker": where("All done", text="</tool_call> All done."),
    },
    "reasoning_split": {
        "then_text.reasoning_has_marker": where("Or é", reasoning=lambda text: "<think>" + text),
        "then_call.reasoning_lost": where("</think>\n\n<tool_call>", reasoning=""),
        "false_end.reasoning_end_lost": where("if a <", reasoning=lambda t: t.rstrip("<\n")),
        "with_tools.text_lost": where("No call", text=""),
    },
    "cut_calls": {
        "in_value.passed_off": where("a red", calls=call('{"text": "a red"}'), finish="tool_calls"),
        "in_name.finish_stop": where("note", finish="stop"),
        "before_value.http_400": where('"text', status=400),
        "in_second_call.call_lost": where("the blue", calls=[]),
        "in_closing.text_lost": where("boat", text=""),
    },
    "malformed_calls": {
        "unfinished.passed_off": where("a red", calls=call('{"text": "a"}'), finish="tool_calls"),
        "bad_json.not_json": where(": a red", calls=call('{"text": a}'), finish="tool_calls"),
        "prose_inside.no_call": where("not know", finish="tool_calls"),
        "unknown_tool.http_500": where("gone", status=500),
    },
}


@pytest.mark.parametrize(
    ("check", "fault"), [(check, fault) for check, faults in FAULTS.items() for fault in faults]
)
def test_each_fault_has_a_code_with_its_format_scene_and_way(check, fault):
    # The first call, which shows that there is a parser, stays whole.
    def bend(turn, script, body):
        if check != "cut_calls" or turn.finish == "length":
            FAULTS[check][fault](turn, script, body)

    scene, wrong = fault.split(".")
    expected = {f"{check}.chat.hermes.{scene}.{way}.{wrong}" for way in ("unary", "streamed")}
    assert codes(judge(check, bend)) >= expected


@pytest.mark.parametrize(
    ("code", "bend_pieces"),
    [
        ("id_changed", lambda pieces: pieces[1].update(id="other")),
        ("opening", lambda pieces: pieces[0].pop("type")),
        ("no_index", lambda pieces: [piece.pop("index") for piece in pieces]),
        ("arguments_not_text", lambda pieces: pieces[1]["function"].update(arguments={})),
    ],
)
def test_a_stream_whose_pieces_disagree_fails(code, bend_pieces):
    assert codes(judge("call_streams", None, bend_pieces)) == {f"call_streams.chat.hermes.{code}"}


@pytest.mark.parametrize(
    ("other", "fails"),
    [(" who", False), (" to", False), ("", True), ("<to", True), ("&lt;tool_call>", True)],
)
def test_a_grammar_may_forbid_a_marker_in_a_string_and_a_parser_may_not_change_it(other, fails):
    bend = where("a <tool_call>", calls=each("arguments", "<tool_call>", other))
    assert bool(codes(judge("call_parsing", bend))) == fails


def test_indices_must_count_from_zero():
    def shift(pieces):
        for piece in pieces:
            piece["index"] += 1

    assert "call_parsing.chat.hermes.several.streamed.indices" in codes(
        judge("call_parsing", None, shift)
    )


def choosing(choice, **changes):
    def bend(turn, script, body):
        asked = body.get("tool_choice")
        if choice == ("named" if isinstance(asked, dict) else asked) and body["max_tokens"] > 5:
            vars(turn).update(changes)

    return bend


RED = '{"color": "red"}'


@pytest.mark.parametrize(
    ("parrot", "name", "wrong", "bend"),
    [
        (True, "named", "no_call", choosing("named", calls=[], finish="stop")),
        (True, "none", "called", choosing("none", calls=call(RED, "paint"))),
        (
            True,
            "hermes.single",
            "several_calls",
            choosing("required", calls=call(RED, "paint") * 2),
        ),
        (False, "named", "other_tool", choosing("named", calls=call(RED, "paint"))),
        (False, "required", "no_call", choosing("required", calls=[], finish="stop")),
        (False, "required", "unknown_tool", choosing("required", calls=call(RED))),
        (False, "named", "schema", choosing("named", calls=call('{"color": 1}', "light"))),
        (False, "none", "http_500", choosing("none", status=500)),
    ],
)
def test_a_disobeyed_tool_choice_fails(parrot, name, wrong, bend):
    expected = {f"tool_choice.chat.{name}.{way}.{wrong}" for way in ("unary", "streamed")}
    assert codes(judge("tool_choice", bend, parrot=parrot)) == expected


def on_chat(result):
    return [f for f in result.findings if f.part == "chat"]


def test_a_model_that_reasons_until_its_budget_ends_is_not_blamed():
    def bend(turn, script, body):
        turn.reasoning, turn.calls, turn.finish = "Let me see", [], "length"

    (found,) = on_chat(judge("tool_choice", bend, parrot=False))
    assert (found.verdict, "budget" in found.message) == ("n/a", True)


def unparsed(turn, script, body):
    vars(turn).update(text=script, reasoning="", calls=[], finish="stop")


def test_a_server_with_no_parsers_is_told_which_flags_to_set():
    found = {f.check: f for f in on_chat(judge("tools", unparsed, engine="vllm"))}
    assert {f.verdict for f in found.values()} == {"n/a"}
    assert "--enable-auto-tool-choice --tool-call-parser hermes" in found["cut_calls"].message
    assert "--reasoning-parser qwen3" in found["reasoning_split"].message


@pytest.mark.parametrize("engine", ["vllm", "llama.cpp", "transformers"])
def test_a_parser_that_we_switched_on_must_work(engine, monkeypatch):
    @contextmanager
    def with_the_parrots_flags(scope, spec, **settings):
        with serve(scope, spec, **settings) as live:
            live.config = parrot_config(spec)
            yield live

    monkeypatch.setattr("support.inspecting.serve", with_the_parrots_flags)
    with CallingServer(unparsed) as server:
        checks = ["call_parsing", "reasoning_split"]
        # With this flag, the stand-in is not held to the exact prompt of our template.
        settings = {"parrot": True, "engine": engine, "args": ["--tokenizer-mode=auto"]}
        result = inspect(server.url, only=checks, ours=True, **settings)
    assert codes(result) == {
        code
        for api in ("chat", "responses", "messages")
        for code in (
            f"call_parsing.{api}.hermes.plain.unary.no_tool_parser",
            f"reasoning_split.{api}.hermes.then_text.unary.no_reasoning_parser",
        )
    }


def test_a_template_with_no_calls_needs_a_named_format(tmp_path):
    path = tmp_path / "plain.jinja"
    path.write_text("{% for m in messages %}{{ m.content }}<end>{% endfor %}")
    (found,) = on_chat(judge("call_parsing", chat_template=path))
    assert found.verdict == "n/a"
    assert "renders no calls: set `parrot: {calls: NAME}`" in found.message
    (found,) = on_chat(judge("call_parsing", chat_template=path, parrot=Parrot(calls="hermes")))
    assert found.verdict == "pass"
    assert "in the format of the family hermes, which the plan names" in found.message
