"""The settings that chat and completions spell in the same way."""

from typing import Any

from servegate._apis.bodies import Fields
from servegate._apis.values import SCHEMA_NAME, read_format, read_number, read_object, read_strings
from servegate._records.request import Dialect, Request


def write_settings(request: Request, dialect: Dialect, fields: dict[str, Any]) -> None:
    if request.max_tokens is not None:
        fields["max_tokens"] = request.max_tokens
    fields["temperature"] = request.temperature
    fields["stream"] = request.stream
    if request.stream:
        fields["stream_options"] = {"include_usage": True}
    if request.ignore_eos and dialect.ignore_eos:
        fields["ignore_eos"] = True
    if request.top_p is not None:
        fields["top_p"] = request.top_p
    if request.seed is not None:
        fields["seed"] = request.seed
    if request.n is not None:
        fields["n"] = request.n
    if request.stop:
        fields["stop"] = request.stop
    if request.schema is not None:
        schema = {"name": SCHEMA_NAME, "schema": request.schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif request.json_mode:
        fields["response_format"] = {"type": "json_object"}


def read_settings(fields: Fields) -> dict[str, Any]:
    """The fields of `Asked` that the two APIs share."""
    stream = fields.get("stream") is True
    usage = read_object(fields.get("stream_options")).get("include_usage") is True
    settings: dict[str, Any] = {
        "stream": stream,
        "wants_usage": usage or not stream,
        "temperature": read_number(fields.get("temperature")),
        "ignore_eos": fields.get("ignore_eos") is True,
    }
    if stop := fields.get("stop"):
        settings["stop"] = read_strings(stop)
    if wanted := fields.get("response_format"):
        settings["schema"], settings["json_mode"] = read_format(wanted)
    return settings
