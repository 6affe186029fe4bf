"""The families against their models' real chat templates, which this test downloads."""

import re

import pytest

from servegate._models.family import families
from servegate._models.family_template import template_of
from servegate._models.turns import Call, Unwritable, learn
from support.real_templates import SOURCES, real_templates

ONE = [Call("first_tool", {"count": 3, "word": "a b"})]
TWO = [Call("first_tool", {"deep": {"list": ["a"]}}), Call("second_tool", {})]


def outline(text):
    """Templates of one family differ in white space, and some write Python's quotes."""
    return re.sub(r"\s", "", text).replace("'", '"')


@pytest.mark.parametrize(("name", "file"), SOURCES.items())
def test_a_family_writes_what_its_real_template_renders(name, file):
    family = families()[name]
    ours = learn(template_of(family), name, switchable=True)
    theirs = learn(real_templates()[file], name, switchable=True)
    for calls in [ONE] if family.one_call else [ONE, TWO]:
        assert outline(theirs.off.generated("", calls)).endswith(
            outline(ours.off.generated("", calls))
        )
    if family.reasoning and theirs.renders_reasoning:
        written = (style.write("Hello", reasoning="Why") for style in (ours, theirs))
        assert len({outline(text[text.index("Why") :]) for text in written}) == 1


def test_every_real_template_is_learned_or_says_why_not():
    known = 0
    for name, template in real_templates().items():
        style = learn(template, switchable=True)
        known += style.family is not None
        try:
            assert "Hello" in style.write("Hello"), name
            assert "first_tool" in style.write(calls=ONE), name
        except Unwritable as why:
            assert "the chat template" in str(why), name  # noqa: PT017
    assert known >= 70
