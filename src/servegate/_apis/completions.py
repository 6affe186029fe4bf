"""OpenAI's Completions API."""

from typing import Any

from servegate._apis import openai
from servegate._apis.bodies import Fields
from servegate._apis.choices import ChoicesReader
from servegate._apis.endpoint import Endpoint, FieldNames
from servegate._apis.values import count_inputs, read_count
from servegate._records.request import Dialect, Request


def _write(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    fields: dict[str, Any] = {"model": model, "prompt": request.text}
    openai.write_settings(request, dialect, fields)
    if request.top_logprobs is not None and dialect.logprobs:
        fields |= COMPLETIONS.write_logprobs(request.top_logprobs)
    return fields


def _read_settings(fields: Fields) -> dict[str, Any]:
    choices = (read_count(fields.get("n")) or 1) * count_inputs(fields.get("prompt"))
    return openai.read_settings(fields) | {"n": choices, "echo": fields.get("echo") is True}


COMPLETIONS: Endpoint = Endpoint(
    name="completion",
    path="/v1/completions",
    title="completions",
    fields=FieldNames(prompt="prompt", usage="stream_options"),
    takes=openai.TAKES,
    additions=openai.ADDITIONS | {"schema", "json_mode"},
    # OpenAI's is 16 tokens, and some engines follow it.
    without_budget="default",
    bare_stop=True,
    write=_write,
    read_settings=_read_settings,
    reader=ChoicesReader,
    endings=openai.ENDINGS,
    reply_schema=openai.with_choices(
        "text_completion", {"finish_reason": openai.FINISH_REASONS, "text": str}
    ),
    event_schema=openai.with_choices(
        "text_completion", {"finish_reason?": openai.FINISH_REASONS, "text": str}
    ),
    stream_rules=openai.stream_rules,
    stream_invariants=openai.stream_invariants,
    mistakes=openai.MISTAKES,
)
