"""Anthropic's Messages API. It has no logprobs, so a request's `top_logprobs` is not sent."""

from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Any

import msgspec
from msgspec import Struct

from servegate._apis import values
from servegate._apis.bodies import Fields
from servegate._apis.draft import CallDraft
from servegate._apis.endpoint import Endings, Endpoint, FieldNames
from servegate._apis.frames import BAD_JSON, Count, quote
from servegate._apis.media import as_base64, read_media
from servegate._apis.messages_rules import EVENT, MESSAGE, stream_rules
from servegate._apis.payload import Payload
from servegate._apis.reader import Reader
from servegate._records.errors import UsageError
from servegate._records.exchange import Exchange, ToolCall
from servegate._records.request import Dialect, Media, Message, Named, Request, ToolChoice

_TOOL_CHOICES: dict[str, ToolChoice] = {"auto": "auto", "none": "none", "any": "required"}
_FINISHES = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
}


def _write(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    system = list(takewhile(lambda message: message.role == "system", request.messages))
    instructions = Message("system", tuple(part for turn in system for part in turn.parts))
    schema = {"format": {"type": "json_schema", "schema": request.schema}}
    return values.given(
        model=model,
        system=_content(instructions) if system else None,
        messages=list(_turns(request.messages[len(system) :])),
        max_tokens=request.max_tokens,
        temperature=request.temperature,
        stream=request.stream,
        top_p=request.top_p,
        stop_sequences=request.stop or None,
        ignore_eos=(request.ignore_eos and dialect.ignore_eos) or None,
        tools=[values.describe_tool(tool, "input_schema") for tool in request.tools] or None,
        tool_choice=_tool_choice(request.tool_choice),
        output_config=None if request.schema is None else schema,
    )


def _turns(messages: tuple[Message, ...]) -> Iterator[dict[str, Any]]:
    for are_results, run in groupby(messages, lambda message: message.role == "tool"):
        if are_results:
            # The results of one turn's calls go together, in one user turn.
            results = [
                {"type": "tool_result", "tool_use_id": values.call_id(m), "content": _content(m)}
                for m in run
            ]
            yield {"role": "user", "content": results}
        else:
            yield from ({"role": m.role, "content": _content(m)} for m in run)


def _content(message: Message) -> str | list[dict[str, Any]]:
    text = values.text_of(message)
    if text is not None and not message.tool_calls:
        return text
    return [*map(_block, filter(None, message.parts)), *map(_tool_use, message.tool_calls)]


def _block(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.mime, "data": as_base64(part)}
    return {"type": "image", "source": source}


def _tool_use(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = msgspec.json.decode(call.arguments or "{}", type=dict[str, Any])
    except BAD_JSON as error:
        raise UsageError(
            f"the messages API needs a JSON object as the arguments of {call.name}: {error}"
        ) from None
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _tool_choice(choice: ToolChoice | None) -> dict[str, str] | None:
    if isinstance(choice, Named):
        return {"type": "tool", "name": choice.name}
    return next(({"type": own} for own, ours in _TOOL_CHOICES.items() if ours == choice), None)


def _read_settings(fields: Fields) -> dict[str, Any]:
    choice: ToolChoice | None = None
    match fields.get("tool_choice"):
        case {"type": "tool", "name": str(name)}:
            choice = Named(name)
        case {"type": str(kind)}:
            choice = _TOOL_CHOICES.get(kind)
    wanted = values.read_object(fields.get("output_config")).get("format")
    return {
        "tools": values.read_tools(values.read_list(fields.get("tools")), "input_schema"),
        "tool_choice": choice,
        "schema": values.read_format(wanted)[0],
    }


def _read_prompt(fields: Fields) -> Iterator[str | Media]:
    turns = map(values.read_object, values.read_list(fields.get("messages")))
    for content in (fields.get("system"), *(turn.get("content") for turn in turns)):
        for block in values.read_list(content) or [content]:
            is_result = values.read_object(block).get("type") == "tool_result"
            inner = block.get("content") if is_result else block
            yield from filter(None, map(_read_block, values.read_list(inner) or [inner]))


def _read_block(block: Any) -> str | Media | None:
    match block:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": "image", "source": {"data": str(data), "media_type": str(mime)}}:
            return read_media("image", data, mime)
    return None


class _Block(Struct, gc=False):
    """A block of content, or a delta of one."""

    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    partial_json: str | None = None
    # In the delta of the message itself.
    stop_reason: str | None = None
    stop_sequence: str | None = None


class _Usage(Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class _Message(Struct, gc=False):
    content: list[_Block] | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    usage: _Usage | None = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    index: int | None = None
    message: _Message | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    usage: _Usage | None = None
    error: Any = None


_decode_message = msgspec.json.Decoder(_Message).decode
_decode_event = msgspec.json.Decoder(_Event).decode


class _MessageReader(Reader):
    def __init__(self, payload: Payload, probe: bool = False, hang_up: bool = False) -> None:
        super().__init__(payload, probe, hang_up)
        self._usage = _Usage()
        # Each call by the index of its block.
        self._calls: dict[int | None, CallDraft] = {}

    def _is_frame(self, name: bytes, data: bytes) -> bool:
        return name.startswith((b"message_", b"content_block_"))

    def _read_frame(self, data: bytes) -> None:
        if self._streamed:
            if event := self._decode(_decode_event, data):
                self._read_event(event, data)
        elif message := self._decode(_decode_message, data):
            if (message.error is not None or not message.content) and self._reports_error(data):
                return
            for index, block in enumerate(message.content or []):
                self._read_block(index, block)
            self._count(message.usage)
            self._finish(message)

    def _read_event(self, event: _Event, data: bytes) -> None:
        if (event.error is not None or event.type in ("error", "")) and self._reports_error(data):
            return
        match event.type:
            case "message_start" if event.message:
                self._count(event.message.usage)
            case "content_block_start" if event.content_block:
                self._read_block(event.index, event.content_block)
            case "content_block_delta" if event.delta:
                self._read_block(event.index, event.delta)
            case "message_delta":
                self._count(event.usage)
                self._finish(event.delta or _Block())
            case "message_stop":
                self._done()
            case "error":
                self._server_error(quote(data))

    def _read_block(self, index: int | None, block: _Block) -> None:
        draft = self._drafts[0] = self._first
        if block.type == "tool_use":
            whole = "" if block.input is None else msgspec.json.encode(block.input).decode()
            call = CallDraft(block.id or "", block.name or "", whole=whole)
            self._calls[index] = draft.calls[len(draft.calls)] = call
        elif block.partial_json and index in self._calls:
            self._calls[index].pieces.append(block.partial_json)
        elif block.text:
            draft.text.append(block.text)
        elif block.thinking:
            draft.reasoning.append(block.thinking)
        else:
            return
        self._output_came()

    def _finish(self, end: _Message | _Block) -> None:
        if reason := end.stop_reason:
            draft = self._drafts[0] = self._first
            draft.finish, draft.native_finish = _FINISHES.get(reason, reason), reason
            draft.stop_sequence, self._finished_at = end.stop_sequence, self.now

    def _count(self, usage: _Usage | None) -> None:
        """Counts are totals so far, and a later event may leave some out."""
        for name in _Usage.__struct_fields__ if usage else ():
            if (count := getattr(usage, name)) is not None:
                setattr(self._usage, name, count)

    def _write_details(self, exchange: Exchange) -> None:
        usage = self._usage
        exchange.output_tokens = usage.output_tokens
        exchange.cached_tokens = usage.cache_read_input_tokens
        if usage.input_tokens is not None:
            # `input_tokens` leaves out what was read from the cache or written to it.
            cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
            exchange.prompt_tokens = usage.input_tokens + cached


MESSAGES = Endpoint(
    name="messages",
    path="/v1/messages",
    title="Messages",
    fields=FieldNames(prompt="messages", stop="stop_sequences"),
    templated=True,
    takes=frozenset({"top_p", "top_k", "stop", "tools", "tool_choice", "schema", "image"}),
    without_budget="refused",
    max_temperature=1.0,
    write=_write,
    headers={"anthropic-version": "2023-06-01"},
    key_header="x-api-key",
    read_settings=_read_settings,
    read_prompt=_read_prompt,
    reader=_MessageReader,
    endings=Endings(
        finished="end_turn", cut="max_tokens", stopped="stop_sequence", names_stop_string=True
    ),
    reply_schema=MESSAGE,
    event_schema=EVENT,
    stream_rules=stream_rules,
    tells_error=lambda events: any(name == "error" for name, _ in events),
    mistakes=values.TURN_MISTAKES,
)
