"""Renders a model's chat template as transformers would. A template is untrusted code."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class TemplateError(Exception):
    """The template does not compile, or fails on these messages."""


def render(
    template: str,
    messages: Sequence[Mapping[str, Any]],
    *,
    tools: Sequence[Mapping[str, Any]] = (),
    prompt: bool = False,
    **variables: Any,
) -> str:
    """The text of a conversation. With `prompt`, it ends where the assistant begins to write."""
    try:
        return _compiled(template).render(
            messages=list(messages),
            tools=list(tools) or None,
            add_generation_prompt=prompt,
            bos_token="<s>",
            eos_token="</s>",
            **variables,
        )
    except Exception as error:
        # A template can raise whatever Python's operators can.
        raise TemplateError(f"{type(error).__name__}: {error}") from error


class _Generation(Extension):
    """Reads through `{% generation %}`, which marks the assistant's text for training."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


@lru_cache(maxsize=128)
def _compiled(template: str) -> jinja2.Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, "jinja2.ext.loopcontrols"]
    )
    # The date is read once, so that two renderings differ only by their messages.
    helpers: dict[str, Callable[[str], str]] = {
        "raise_exception": _refuse,
        "strftime_now": datetime.now().strftime,
    }
    sandbox.globals.update(helpers)
    sandbox.filters["tojson"] = _to_json
    return sandbox.from_string(template)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Unlike Jinja's own filter, this leaves `<` and the order of keys alone."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)
