"""The built-in formats of tool calls: each is a chat template, and the markers that it writes."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from servegate._records.errors import UsageError, suggest

DEFAULT_FORMAT = "hermes"
THINK = ("<think>", "</think>")
_COMMON = (*THINK, "<tool_call>", "</tool_call>")


@dataclass(frozen=True, kw_only=True)
class CallFormat:
    """Each of `markers` is one token of the parrot, and has a stand-in."""

    name: str
    markers: tuple[str, ...]
    # How the prompt tells the model to write a call, as part of a Jinja string.
    example: str
    # A pattern that a call in this format matches, whichever template wrote it.
    sign: str
    # Whether a string stands between tags with no quotes, so that white space may cling to it.
    bare_strings: bool = False

    @property
    def template(self) -> str:
        """`templates/chatml.jinja`, with this format's file in place of the word CALL."""
        folder = Path(__file__).with_name("templates")
        call = indent((folder / f"{self.name}.jinja").read_text("utf-8"), " " * 6).strip()
        frame = (folder / "chatml.jinja").read_text("utf-8")
        return frame.replace("CALL", call).replace("EXAMPLE", self.example)


FORMATS = {
    one.name: one
    for one in (
        CallFormat(
            name="hermes",
            markers=_COMMON,
            example=r'<tool_call>\n{"name": NAME, "arguments": OBJECT}\n</tool_call>',
            sign=r'<tool_call>\s*\{\s*"name"',
        ),
        CallFormat(
            name="qwen_xml",
            markers=_COMMON,
            example=r"<tool_call>\n<function=NAME>\n<parameter=KEY>\nVALUE\n</parameter>\n"
            r"</function>\n</tool_call>",
            sign=r"<tool_call>\s*<function=",
            bare_strings=True,
        ),
        CallFormat(
            name="glm",
            markers=(*_COMMON, "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"),
            example="<tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>",
            sign=r"<tool_call>\w+\s*<arg_key>",
            bare_strings=True,
        ),
    )
}


def call_format(name: str | None) -> CallFormat:
    """The format that a plan names, or the default one."""
    if name is not None and name not in FORMATS:
        raise UsageError(f"unknown call format '{name}'; {suggest(name, FORMATS)}")
    return FORMATS[name or DEFAULT_FORMAT]
