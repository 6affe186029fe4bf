"""Writes a family's chat template from its keys."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import Template

from servegate._models.family import Family

_SWITCH = """{{%- if enable_thinking is defined and not enable_thinking -%}}
    {{{{- {off} -}}}}
  {{%- else -%}}
    {{{{- {on} -}}}}
  {{%- endif -%}}"""


def template_of(family: Family, media: Mapping[str, str] | None = None) -> str:
    """`media` has what stands for each kind of medium, such as `image`, among a turn's parts."""
    if family.template is not None:
        return family.template
    assistant = [
        text.replace("{role}", "assistant") for text in family.assistant_turn or family.turn
    ]
    system = [text.replace("{role}", "system") for text in family.turn]
    reasoning = family.reasoning or ("", "")
    preamble = family.text_before_calls or family.text
    example = family.call_example and f"\nWrite each call like this:\n{family.call_example}"
    texts = {
        "turn_opens": family.turn[0],
        "turn_closes": family.turn[1],
        "assistant_opens": assistant[0],
        "assistant_closes": assistant[1],
        "reasoning_opens": reasoning[0],
        "reasoning_closes": reasoning[1],
        "text_opens": family.text[0],
        "text_closes": family.text[1],
        "preamble_opens": preamble[0],
        "preamble_closes": preamble[1] + family.before_calls,
        "calls_open": family.calls[0],
        "between_calls": family.between_calls,
        "calls_close": family.calls[1],
        "example": example,
        "instructions": family.instructions and system[0] + family.instructions + system[1],
    }
    on = _expression(reasoning[0] if family.opens_reasoning else "")
    switch = _SWITCH.format(on=on, off=_expression(family.no_reasoning))
    preambles = "true" if family.wraps_no_text else "content"
    return _skeleton().substitute(
        {slot: _expression(text) for slot, text in texts.items()},
        macros=family.macros,
        part="".join(
            f"{_expression(text)} if '{kind}' in part.type else "
            for kind, text in (media or {}).items()
        )
        + "part.text",
        call=family.call,
        calls="(message.tool_calls or [])" + "[:1]" * family.one_call,
        has_reasoning="message.reasoning_content" if family.reasoning else "false",
        has_preamble="false" if family.calls_alone else preambles,
        thinking=switch if family.no_reasoning else f"{{{{- {on} -}}}}",
    )


def _expression(text: str) -> str:
    """Jinja for this text, with the variable `role` in place of `{role}`."""
    escaped = text.translate(str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n"}))
    return "'" + escaped.replace("{role}", "' + role + '") + "'"


@cache
def _skeleton() -> Template:
    return Template((Path(__file__).with_name("templates") / "family.jinja").read_text("utf-8"))
