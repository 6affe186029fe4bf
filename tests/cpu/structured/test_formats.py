"""The group `structured` on a model that is no parrot, and on the replies of cases."""

import json
import re

import pytest

from servegate._checks.schemas import could_become_json
from servegate._checks.structured.samples import SAMPLES
from servegate._plan.cases import Case
from support.inspecting import inspect
from support.mock_server import MockServer
from support.word_model import WordModel

ANSWERS = {"town": "enum", "box": "nested", "word": "string"}


def heeding(change=lambda text: text):
    def pieces(body):
        if not (wanted := body.get("response_format")):
            return None
        keys = wanted.get("json_schema", {}).get("schema", {}).get("required", ["town"])
        return re.findall(".{1,2}", change(SAMPLES[ANSWERS[keys[0]]].right))

    return pieces


def judge(only="structured", ours=True, **faults):
    with WordModel(**{"json": heeding()} | faults) as model:
        return inspect(model.url, "text", only=[only], ours=ours)


def codes(found):
    return sorted(f.code or f.message for f in found.findings if f.verdict in ("fail", "error"))


def test_a_healthy_server_passes():
    found = judge().findings
    assert {f.check for f in found if f.verdict == "pass"} == {
        "json_mode",
        "json_schema",
        "schema_beside_plain",
    }
    assert {f.verdict for f in found if f.part in ("chat", None)} == {"pass"}


def test_an_ignored_format_fails_and_a_refused_one_does_not():
    assert codes(judge(ignores=["response_format"])) == [
        f"{check}.chat.{way}_ignored"
        for check in ("json_mode", "json_schema")
        for way in ("streamed", "unary")
    ]
    assert {f.verdict for f in judge(refuses=["response_format"]).findings} == {"n/a"}


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda text: text.replace("日本橋", "???"), "json_schema.chat.enum_unary_misfit"),
        (lambda text: text.replace('"x"', '"x", "x"'), "json_schema.chat.nested_streamed_misfit"),
        (lambda text: text[:-1], "json_schema.chat.string_unary_not_json"),
        (lambda text: text.replace("1234", "1\t234"), "json_schema.chat.string_unary_not_json"),
        (lambda text: text.replace('"', "'"), "json_mode.chat.unary_not_json"),
        (lambda text: text + "!", "json_mode.chat.streamed_not_json"),
    ],
)
def test_a_wrong_answer_has_its_own_code(change, code):
    assert code in codes(judge(code.partition(".")[0], json=heeding(change)))


def test_a_raw_tab_has_the_code_of_vllm_s_known_defect_in_whatever_scenario():
    found = judge("json_schema", json=heeding(lambda text: text.replace("1234", "1\t2"))).findings
    (wrong,) = [f for f in found if f.code]
    assert (wrong.verdict, wrong.code) == ("known", "json_schema.chat.unary_control_character")
    assert '"1\\t2"' in wrong.message


def test_a_cut_answer_must_say_so():
    found = judge("json_schema", bend=lambda _, r: r["choices"][0].update(finish_reason="stop"))
    assert "json_schema.chat.unary_cut_finish_reason" in codes(found)


def test_a_model_that_only_reasons_fails_nothing():
    def bend(body, reply):
        for choice in reply["choices"]:
            choice.update(message={"reasoning": "Well, hmm."}, finish_reason="length")

    assert {f.verdict for f in judge(bend=bend).findings if f.part} == {"n/a"}


def test_a_schema_that_reaches_a_plain_neighbour_fails():
    def leaking(body):
        return heeding()(body) or ([SAMPLES["enum"].right] if body.get("stream") else None)

    found = judge("schema_beside_plain", json=leaking)
    assert codes(found) == ["schema_beside_plain.plain_constrained"]
    assert judge("schema_beside_plain", ours=False, json=leaking).failed == {}


class Fragile(WordModel):
    """Notes each time that a request with a grammar meets one without. Completions have none."""

    def __init__(self, plain_text):
        super().__init__(json=heeding())
        del self.routes["/v1/completions"]
        self.plain_text, self.batch, self.mixed = plain_text, [], 0

    def _answer(self, seen, wire):
        body, chat = seen.json, "messages" in seen.json
        forced = body.get("tool_choice", "none") != "none"
        self.batch.append(grammar := chat and (forced or "response_format" in body))
        wire.sleep(0.03)
        self.mixed += len(set(self.batch)) > 1
        self.batch.remove(grammar)
        if chat:
            return super()._answer(seen, wire)
        return wire.reply(200, {"choices": [{"text": self.plain_text, "finish_reason": "length"}]})


@pytest.mark.parametrize("plain_text", ["Prose", ""], ids=["ignored", "not seen to be heeded"])
@pytest.mark.parametrize(
    ("check", "mixes"),
    [("json_mode", 0), ("json_schema", 0), ("tool_choice", 0), ("schema_beside_plain", 1)],
)
def test_only_one_check_puts_a_grammar_beside_a_plain_request(check, mixes, plain_text):
    with Fragile(plain_text) as model:
        inspect(model.url, "text", only=[check], ours=True)
    assert bool(model.mixed) == mixes
    assert len([seen for seen in model.everything if seen.method == "POST"]) > 4


def _schema(schema, strict=True):
    wanted = {"schema": schema, "strict": strict}
    return {"response_format": {"type": "json_schema", "json_schema": wanted}}


AGE = _schema({"type": "object", "properties": {"age": {"type": "integer"}}})


@pytest.mark.parametrize(
    ("answer", "case", "code"),
    [
        ('{"age": 3}', {"extra_body": AGE}, None),
        ('{"age": "old"}', {"extra_body": AGE}, "json_schema.chat.streamed_misfit"),
        ("Three", {"extra_body": AGE}, "json_schema.chat.streamed_ignored"),
        ('{"age": 3', {"extra_body": AGE}, "json_schema.chat.streamed_not_json"),
        ('{"a\f": 3}', {"extra_body": AGE}, "json_schema.chat.streamed_control_character"),
        ('{"age":\t3}', {"extra_body": AGE}, None),
        ('{"a\\"":\x003}', {"extra_body": AGE}, "json_schema.chat.streamed_not_json"),
        ('{"age": 3', {"extra_body": AGE | {"stop": "}"}}, None),
        ('{"age": 3 }', {"extra_body": AGE, "output_tokens": 2}, None),
        ('{"age": 3} and on', {"extra_body": AGE, "ignore_eos": True}, None),
        ("<thi", {"extra_body": AGE, "output_tokens": 1}, None),
        ("<b", {"extra_body": AGE, "output_tokens": 1}, "json_schema.chat.streamed_ignored"),
        ("```", {"extra_body": AGE, "output_tokens": 1}, None),
        ("Three", {"extra_body": _schema({"type": "text"})}, None),
        ("Three", {"extra_body": _schema({"type": "object"}, strict=False)}, None),
        (
            "Three",
            {"extra_body": {"response_format": {"type": "json_object"}}, "stream": False},
            "json_mode.chat.unary_ignored",
        ),
    ],
)
def test_the_replies_of_a_case_are_held_to_its_format(answer, case, code):
    case = Case(**{"name": "own", "requests": 1, "ignore_eos": False} | case)
    with MockServer(answer=answer) as server:
        found = inspect(server.url, send=[case], only=["structured"]).findings
    assert [f.code for f in found if f.case == "own"] == [code] * bool(code)


def test_every_beginning_of_json_could_become_json():
    text = json.dumps({"a": [True, False, None, -1.5e-30, 'é"🙂\\'], "b": {}}, indent=1)
    assert [end for end in range(len(text) + 1) if not could_become_json(text[:end])] == []


@pytest.mark.parametrize(
    "text", ["{a", '{"a" 1', "{} x", "[1,]", '"\\x', "The", '{"a": NaN', '"\n']
)
def test_other_texts_could_not(text):
    assert not could_become_json(text)
