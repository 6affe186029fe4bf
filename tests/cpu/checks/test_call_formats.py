"""What is learned from a chat template about how its model writes."""

import pytest

from servegate._models.chat_template import TemplateError, render
from servegate._models.family import families
from servegate._models.family_template import template_of
from servegate._models.turns import Call, Unwritable, learn

CALLS = [Call("add", {"n": 1, "s": "é<"}), Call("go", {})]


def template(call="", *, prompt="", turn="{{ m.content }}", end="<end>"):
    return (
        "{% for m in messages %}<{{ m.role }}>" + turn + "{% for c in m.tool_calls or [] %}"
        f"{call}{{% endfor %}}{end}{{% endfor %}}"
        "{% if add_generation_prompt %}<assistant>" + prompt + "{% endif %}"
    )


BRACKETS = "[CALL]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}"


@pytest.mark.parametrize(
    ("name", "written"),
    [
        (
            "hermes",
            '<tool_call>\n{"name": "add", "arguments": {"n": 1, "s": "é<"}}\n</tool_call>\n'
            '<tool_call>\n{"name": "go", "arguments": {}}\n</tool_call>',
        ),
        (
            "qwen_xml",
            "<tool_call>\n<function=add>\n<parameter=n>\n1\n</parameter>\n<parameter=s>\né<\n"
            "</parameter>\n</function>\n</tool_call>\n"
            "<tool_call>\n<function=go>\n</function>\n</tool_call>",
        ),
        (
            "glm",
            "<tool_call>add<arg_key>n</arg_key><arg_value>1</arg_value><arg_key>s</arg_key>"
            "<arg_value>é<</arg_value></tool_call><tool_call>go</tool_call>",
        ),
    ],
)
def test_each_built_in_format_is_learned_from_its_template(name, written):
    style = learn(template_of(families()[name]))
    assert (style.name, style.borrowed) == (name, False)
    assert style.write("", CALLS) == written
    assert style.write("Hi", CALLS, "Hm") == f"<think>\nHm\n</think>\n\nHi\n{written}"
    assert set(families()[name].markers) <= set(style.markers)


def test_a_format_that_is_not_built_in_is_learned_too():
    style = learn(template(BRACKETS))
    assert (style.name, style.markers, style.thinking) == ("own", ["[CALL]", "[ARGS]"], None)
    assert style.write("Hi", CALLS) == 'Hi[CALL]add[ARGS]{"n": 1, "s": "é<"}[CALL]go[ARGS]{}'
    with pytest.raises(Unwritable, match="no place for reasoning"):
        style.write("Hi", reasoning="Hm")


def test_a_template_that_takes_arguments_only_as_text_gets_text():
    style = learn(template("{{ c.function.name + ':' + c.function.arguments }}"))
    assert style.write("", CALLS[:1]) == 'add:{"n": 1, "s": "é<"}'


def test_a_template_with_no_calls_says_so_unless_a_format_is_named():
    with pytest.raises(Unwritable, match="renders no calls"):
        learn(template()).write("", CALLS)
    style = learn(template(), "glm")
    assert (style.name, style.borrowed) == ("glm", True)
    assert style.write("", CALLS[1:]) == "<tool_call>go</tool_call>"


@pytest.mark.parametrize(
    ("source", "text", "why"),
    [
        (template("{% if loop.first %}" + BRACKETS + "{% endif %}"), "", "only one call"),
        (template(BRACKETS, turn="{{ '' if m.tool_calls else m.content }}"), "Hi", "no text"),
        (template("<|eot|><assistant>" + BRACKETS), "", "a turn of its own"),
        (template("{{ raise_exception('no tools') }}"), "", "no tools"),
        ("{% if %}", "", "TemplateSyntaxError"),
    ],
)
def test_a_turn_that_the_template_cannot_write_is_named(source, text, why):
    with pytest.raises(Unwritable, match=why):
        learn(source).write(text, CALLS)


def test_a_turn_with_calls_may_have_an_end_token_of_its_own():
    style = learn(template(BRACKETS, end="{{ '<more>' if m.tool_calls else '<end>' }}"))
    assert style.write("", CALLS[1:]) == "[CALL]go[ARGS]{}"


def test_tags_around_an_answer_are_written_and_the_end_of_the_turn_is_not():
    turn = "{{ m.content if m.role == 'user' else '<say>' + m.content + '</say>' }}"
    style = learn(template(turn=turn, end="<|eot|>"))
    assert (style.write(" Hi "), style.wraps_text) == ("<say> Hi </say>", True)


def test_only_a_turn_with_reasoning_has_thinking_on():
    prompt = "<think>{% if not enable_thinking %}</think>{% endif %}"
    style = learn(template(BRACKETS, prompt=prompt), switchable=True)
    plain, reasoned = style.write("Hi"), style.write("Hi", reasoning="Hm")
    assert (plain, style.variables_for(plain)) == ("Hi", {"enable_thinking": False})
    assert style.variables_for(reasoned) == {"enable_thinking": True}


def test_a_prompt_that_opens_the_reasoning_is_closed_by_every_turn():
    style = learn(template(BRACKETS, prompt="<think>"))
    assert style.write("Hi") == "</think>Hi"
    assert style.write("Hi", reasoning="Hm") == "Hm\n</think>\n\nHi"


def test_a_prompt_that_closes_the_reasoning_leaves_none():
    assert learn(template(BRACKETS, prompt="<think></think>")).thinking is None


def test_an_empty_block_that_the_template_adds_is_written_too():
    block = "{% if m.role == 'assistant' %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    style = learn(template(BRACKETS, turn=block + "{{ m.content }}"))
    assert style.write("", CALLS[1:]) == "<think></think>[CALL]go[ARGS]{}"
    assert style.write("Hi", reasoning="Hm") == "<think>Hm</think>Hi"


def test_templates_get_what_transformers_gives_them_and_no_way_out():
    source = "{% generation %}{{ strftime_now('%Y') | length }}{% endgeneration %}"
    assert render(source + "{% for n in [1, 2] %}{{ n }}{% break %}{% endfor %}", []) == "41"
    with pytest.raises(TemplateError, match="SecurityError"):
        render("{{ messages.append(1) }}", [])
