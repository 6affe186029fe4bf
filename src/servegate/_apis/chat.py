"""OpenAI's Chat Completions API, in each engine's dialect."""

from collections.abc import Iterator
from typing import Any

from servegate._apis.bodies import Fields
from servegate._apis.choices import ChoicesReader
from servegate._apis.media import Kind, as_base64, as_data_url, read_media, sound_format
from servegate._apis.payload import Asked
from servegate._apis.sampling import read_settings, write_settings
from servegate._apis.spec import OPTIONS, ApiSpec
from servegate._apis.values import (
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


def _fields(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    turns = [_message(message, dialect) for message in request.messages]
    fields: dict[str, Any] = {"model": model, "messages": turns}
    write_settings(request, dialect, fields)
    if request.top_logprobs is not None and dialect.logprobs:
        fields |= {"logprobs": True, "top_logprobs": request.top_logprobs}
    if request.tools:
        fields["tools"] = [
            {"type": "function", "function": describe_tool(t)} for t in request.tools
        ]
    if isinstance(choice := request.tool_choice, Named):
        fields["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
    elif choice:
        fields["tool_choice"] = choice
    return fields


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


def _asked(fields: Fields) -> Asked:
    settings = read_settings(fields)
    if tools := fields.get("tools"):
        settings["tools"] = read_tools(read_object(t).get("function") for t in read_list(tools))
    if choice := fields.get("tool_choice"):
        settings["tool_choice"] = read_tool_choice(choice)
    # Where a body has both budgets, the newer name wins.
    budget = fields.get("max_completion_tokens")
    return Asked(
        api="chat",
        max_tokens=read_count(fields.get("max_tokens") if budget is None else budget),
        n=read_count(fields.get("n")) or 1,
        **settings,
    )


def _parts(fields: Fields) -> Iterator[str | Media]:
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


API = ApiSpec(
    name="chat",
    takes=frozenset(OPTIONS),
    fields=_fields,
    asked=_asked,
    parts=_parts,
    reader=ChoicesReader,
)
