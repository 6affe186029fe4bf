"""OpenAI's Chat Completions API, in each engine's dialect."""

from collections.abc import Iterator
from typing import Any

from servegate._apis import openai
from servegate._apis.bodies import Fields
from servegate._apis.choices import ChoicesReader
from servegate._apis.endpoint import MEDIA, Endpoint, FieldNames
from servegate._apis.media import Kind, as_base64, as_data_url, read_media, sound_format
from servegate._apis.values import (
    TURN_MISTAKES,
    call_id,
    describe_tool,
    read_count,
    read_list,
    read_object,
    read_tool_choice,
    read_tools,
    text_of,
)
from servegate._records.request import Dialect, Media, Message, Named, Request

_KINDS: dict[str, Kind] = {
    "image_url": "image",
    "video_url": "video",
    "input_video": "video",
    "audio_url": "audio",
    "input_audio": "audio",
}


def _write(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    turns = [_message(message, dialect) for message in request.messages]
    fields: dict[str, Any] = {"model": model, "messages": turns}
    openai.write_settings(request, dialect, fields)
    if request.top_logprobs is not None and dialect.logprobs:
        fields |= _write_logprobs(request.top_logprobs)
    if request.tools:
        fields["tools"] = [
            {"type": "function", "function": describe_tool(t)} for t in request.tools
        ]
    if isinstance(choice := request.tool_choice, Named):
        fields["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
    elif choice:
        fields["tool_choice"] = choice
    return fields


def _write_logprobs(top: int) -> dict[str, Any]:
    return {"logprobs": True, "top_logprobs": top}


def _message(message: Message, dialect: Dialect) -> dict[str, Any]:
    # The chat templates of text models take a string, and no list of parts.
    text = text_of(message)
    content = [_block(part, dialect) for part in message.parts] if text is None else text
    turn: dict[str, Any] = {"role": message.role, "content": content}
    if message.tool_calls:
        turn["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in message.tool_calls
        ]
    if message.role == "tool":
        turn["tool_call_id"] = call_id(message)
    return turn


def _block(part: str | Media, dialect: Dialect) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    # An engine with no block for a medium gets the usual one, and refuses it in its own words.
    name, value = f"{part.kind}_url", dict[str, Any]()
    if part.kind == "audio":
        name, value = "input_audio", {"data": as_base64(part), "format": sound_format(part)}
    elif part.kind == "video" and dialect.video_block == "input_video":
        name, value = "input_video", {"data": as_base64(part)}
    else:
        value["url"] = as_data_url(part)
    return {"type": name, name: value}


def _read_settings(fields: Fields) -> dict[str, Any]:
    settings = openai.read_settings(fields)
    if tools := fields.get("tools"):
        settings["tools"] = read_tools(read_object(t).get("function") for t in read_list(tools))
    if choice := fields.get("tool_choice"):
        settings["tool_choice"] = read_tool_choice(choice)
    settings["n"] = read_count(fields.get("n")) or 1
    return settings


def _read_prompt(fields: Fields) -> Iterator[str | Media]:
    for message in read_list(fields.get("messages")):
        content = read_object(message).get("content")
        yield from filter(None, map(_read_block, read_list(content) or [content]))


def _read_block(block: Any) -> str | Media | None:
    match block:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": str(name)} if name in _KINDS and isinstance(block.get(name), dict):
            kind, value = _KINDS[name], block[name]
            if isinstance(data := value.get("url") or value.get("data"), str):
                return read_media(kind, data, f"{kind}/{value.get('format', 'mp4')}")
    return None


_FINISH_REASONS = openai.FINISH_REASONS | {"tool_calls", "function_call"}

CHAT = Endpoint(
    name="chat",
    path="/v1/chat/completions",
    title="chat",
    fields=FieldNames(
        prompt="messages", budgets=("max_tokens", "max_completion_tokens"), usage="stream_options"
    ),
    templated=True,
    takes=openai.TAKES | {"tools", "tool_choice", "schema", "json_mode", *MEDIA},
    additions=openai.ADDITIONS,
    bare_stop=True,
    write=_write,
    write_logprobs=_write_logprobs,
    read_settings=_read_settings,
    read_prompt=_read_prompt,
    reader=ChoicesReader,
    endings=openai.ENDINGS,
    reply_schema=openai.with_choices(
        "chat.completion",
        {"finish_reason": _FINISH_REASONS, "message": {"role": {"assistant"}, "content?": str}},
    ),
    event_schema=openai.with_choices(
        "chat.completion.chunk", {"finish_reason?": _FINISH_REASONS, "delta": {"content?": str}}
    ),
    stream_rules=openai.stream_rules,
    stream_invariants=openai.stream_invariants,
    mistakes=TURN_MISTAKES | openai.MISTAKES,
)
