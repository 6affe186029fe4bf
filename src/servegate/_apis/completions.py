"""OpenAI's Completions API. `response_format` on it is an addition of vLLM and SGLang."""

from collections.abc import Iterator
from typing import Any

from servegate._apis.bodies import Fields
from servegate._apis.choices import ChoicesReader
from servegate._apis.payload import Asked
from servegate._apis.sampling import read_settings, write_settings
from servegate._apis.spec import OPTIONS, ApiSpec
from servegate._apis.values import count_inputs, plain_texts, read_count, read_strings
from servegate._records.request import Dialect, Request


def _fields(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    prompt = "".join(plain_texts(request, "completions"))
    fields: dict[str, Any] = {"model": model, "prompt": prompt}
    write_settings(request, dialect, fields)
    if request.top_logprobs is not None and dialect.logprobs:
        fields["logprobs"] = request.top_logprobs
    return fields


def _asked(fields: Fields) -> Asked:
    return Asked(
        api="completion",
        max_tokens=read_count(fields.get("max_tokens")),
        n=(read_count(fields.get("n")) or 1) * count_inputs(fields.get("prompt")),
        echo=fields.get("echo") is True,
        **read_settings(fields),
    )


def _parts(fields: Fields) -> Iterator[str]:
    yield from read_strings(fields.get("prompt"))


API = ApiSpec(
    name="completion",
    takes=frozenset(OPTIONS) - {"tools", "tool_choice"},
    fields=_fields,
    asked=_asked,
    parts=_parts,
    reader=ChoicesReader,
)
