"""OpenAI's Responses API.

A streamed answer is read from its deltas, as a user would see it. The last event repeats the whole
response, and gives only the status and the usage.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from servegate._apis import values
from servegate._apis.bodies import Fields
from servegate._apis.draft import CallDraft
from servegate._apis.endpoint import Ending, Endings, Endpoint, FieldNames
from servegate._apis.frames import Count, quote
from servegate._apis.logprobs import Scored
from servegate._apis.media import as_data_url, read_media
from servegate._apis.payload import Payload
from servegate._apis.reader import Reader
from servegate._apis.responses_rules import EVENT, RESPONSE, stream_rules, tells_error
from servegate._apis.values import read_list, read_object
from servegate._records.exchange import Exchange
from servegate._records.request import Dialect, Media, Message, Named, Request

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_REASONING_DELTAS = ("response.reasoning_text.delta", "response.reasoning_summary_text.delta")


def _write(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    tools = [
        {"type": "function", **values.describe_tool(t), "strict": t.strict} for t in request.tools
    ]
    choice: object = request.tool_choice
    fields = values.given(
        model=model,
        input=[item for message in request.messages for item in _items(message)],
        max_output_tokens=request.max_tokens,
        temperature=request.temperature,
        stream=request.stream,
        top_p=request.top_p,
        seed=request.seed,
        stop=request.stop or None,
        ignore_eos=(request.ignore_eos and dialect.ignore_eos) or None,
        tools=tools or None,
        tool_choice={"type": "function", "name": choice.name}
        if isinstance(choice, Named)
        else choice,
    )
    if request.top_logprobs is not None and dialect.logprobs:
        fields |= _write_logprobs(request.top_logprobs)
    if request.schema is not None:
        wanted = {"type": "json_schema", "name": values.SCHEMA_NAME, "schema": request.schema}
        fields["text"] = {"format": wanted | {"strict": True}}
    elif request.json_mode:
        fields["text"] = {"format": {"type": "json_object"}}
    return fields


def _write_logprobs(top: int) -> dict[str, Any]:
    return {"include": ["message.output_text.logprobs"], "top_logprobs": top}


def _items(message: Message) -> Iterator[dict[str, Any]]:
    text = values.text_of(message)
    content = [_block(part) for part in message.parts] if text is None else text
    if message.role == "tool":
        answered = values.call_id(message)
        yield {"type": "function_call_output", "call_id": answered, "output": content}
    elif content or not message.tool_calls:
        yield {"type": "message", "role": message.role, "content": content}
    for c in message.tool_calls:
        yield {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}


def _block(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": as_data_url(part), "detail": "auto"}


def _read_settings(fields: Fields) -> dict[str, Any]:
    wanted = read_object(fields.get("text")).get("format")
    schema, json_mode = values.read_format(wanted)
    tools = values.read_tools(read_list(fields.get("tools")))
    choice = values.read_tool_choice(fields.get("tool_choice"))
    return {
        "tools": tools,
        "tool_choice": choice,
        "schema": schema,
        "json_mode": json_mode,
        "best_effort": values.is_best_effort(wanted),
    }


def _read_prompt(fields: Fields) -> Iterator[str | Media]:
    given = fields.get("input")
    items = map(read_object, read_list(given))
    contents = [item.get("content") or item.get("output") for item in items] or [given]
    for content in (fields.get("instructions"), *contents):
        yield from filter(None, map(_read_block, read_list(content) or [content]))


def _read_block(block: Any) -> str | Media | None:
    match block:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": "input_image", "image_url": str(url)}:
            return read_media("image", url, "image/png")
    return None


class _Part(Struct, gc=False):
    text: str | None = None
    logprobs: list[Scored] | None = None


class _Item(Struct, gc=False):
    type: str = ""
    id: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str | None = None
    name: str | None = None
    # Text for a function call. The items of built-in tools may have an object.
    arguments: Any = None


class _InputDetails(Struct, gc=False):
    cached_tokens: Count | None = None


class _Usage(Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    total_tokens: Count | None = None
    input_tokens_details: _InputDetails | None = None


class _Incomplete(Struct, gc=False):
    reason: str | None = None


class _Response(Struct, gc=False):
    status: str | None = None
    output: list[_Item] | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    delta: Any = None
    logprobs: list[Scored] | None = None
    item: _Item | None = None
    item_id: str | None = None
    output_index: int | None = None
    response: _Response | None = None
    error: Any = None


_decode_response = msgspec.json.Decoder(_Response).decode
_decode_event = msgspec.json.Decoder(_Event).decode


class _ResponseReader(Reader):
    def __init__(self, payload: Payload, probe: bool = False, hang_up: bool = False) -> None:
        super().__init__(payload, probe, hang_up)
        self._usage = _Usage()
        # Each call by its place in the output and by its item's id: servers give one or both.
        self._calls: dict[int | str, CallDraft] = {}

    def _is_frame(self, name: bytes, data: bytes) -> bool:
        return name.startswith(b"response.")

    def _read_frame(self, data: bytes) -> None:
        if self._streamed:
            if event := self._decode(_decode_event, data):
                self._read_event(event, data)
        elif response := self._decode(_decode_response, data):
            for item in response.output or []:
                self._read_item(item)
            if response.output is not None or not self._reports_error(data):
                self._finish(response, "", data)

    def _read_item(self, item: _Item) -> None:
        draft = self._first
        if item.type == "message":
            for part in item.content or []:
                draft.text.append(part.text or "")
                draft.logprobs += self._logprobs.scored(part.logprobs or [])
        elif item.type == "reasoning":
            draft.reasoning += [part.text or "" for part in item.content or item.summary or []]
        elif item.type == "function_call":
            _describe_call(self._call(None, None), item)

    def _read_event(self, event: _Event, data: bytes) -> None:
        draft, kind = self._first, event.type
        if (event.error is not None or kind in ("error", "")) and self._reports_error(data):
            return
        pieces = None
        if kind == "response.output_text.delta":
            pieces = draft.text
            draft.logprobs += self._logprobs.scored(event.logprobs or [])
        elif kind in _REASONING_DELTAS:
            pieces = draft.reasoning
        elif kind == "response.function_call_arguments.delta":
            pieces = self._call(event.output_index, event.item_id).pieces
        elif event.item and event.item.type == "function_call":
            item, new = event.item, kind == "response.output_item.added"
            _describe_call(self._call(event.output_index, item.id or item.call_id, new), item)
            if new:
                self._output_came()
        elif kind in _LAST_EVENTS:
            self._finish(event.response or _Response(), kind, data)
            self._done()
        elif kind == "error":
            self._server_error(quote(data))
        if pieces is not None and event.delta and isinstance(event.delta, str):
            pieces.append(event.delta)
            self._output_came()

    def _call(self, place: int | None, item_id: str | None, new: bool = False) -> CallDraft:
        """The call that an event is about, by its id or else its place. A new item goes by id."""
        calls = self._first.calls
        keys = [key for key in (item_id or None, place) if key is not None]
        known = [self._calls[key] for key in (keys[:1] if new else keys) if key in self._calls]
        call = known[0] if known else None
        if call is None:
            call = calls[len(calls)] = CallDraft()
        self._calls |= dict.fromkeys(keys, call)
        return call

    def _finish(self, response: _Response, event: str, data: bytes) -> None:
        draft = self._first
        self._usage, self._finished_at = response.usage or self._usage, self.now
        status = response.status or event.removeprefix("response.")
        if status or response.output:
            self._drafts[0] = draft
        draft.native_finish = f"{status}/{event}" if event else status or None
        if response.error or status in ("failed", "cancelled") or event == "response.failed":
            if not self._reports_error(msgspec.json.encode({"error": response.error})):
                self._server_error(f"the response ended with '{status}': {quote(data)}")
        elif status == "completed":
            draft.finish = "tool_calls" if draft.calls else "stop"
        elif status == "incomplete":
            reason = (response.incomplete_details or _Incomplete()).reason
            draft.finish = "length" if not reason or reason == "max_output_tokens" else reason

    def _write_details(self, exchange: Exchange) -> None:
        usage = self._usage
        exchange.prompt_tokens, exchange.output_tokens = usage.input_tokens, usage.output_tokens
        exchange.total_tokens = usage.total_tokens
        exchange.cached_tokens = (usage.input_tokens_details or _InputDetails()).cached_tokens


def _describe_call(call: CallDraft, item: _Item) -> None:
    call.id, call.name = call.id or item.call_id or "", call.name or item.name or ""
    if isinstance(item.arguments, str):
        call.whole = item.arguments
    elif item.arguments is not None:
        call.whole = msgspec.json.encode(item.arguments).decode()


class _Statuses(Endings, frozen=True):
    """A stream's last event must be named after its status."""

    def word(self, ending: Ending, reply: Exchange) -> str:
        status = super().word(ending, reply)
        return f"{status}/response.{status}" if "/" in (reply.native_finish or "") else status


RESPONSES = Endpoint(
    name="responses",
    path="/v1/responses",
    title="Responses",
    fields=FieldNames(prompt="input", budgets=("max_output_tokens",)),
    templated=True,
    takes=frozenset({"top_p", "tools", "tool_choice", "schema", "json_mode", "logprobs", "image"}),
    additions=frozenset({"stop", "seed"}),
    write=_write,
    write_logprobs=_write_logprobs,
    read_settings=_read_settings,
    read_prompt=_read_prompt,
    reader=_ResponseReader,
    endings=_Statuses(finished="completed", cut="incomplete", stopped="completed"),
    reply_schema=RESPONSE,
    event_schema=EVENT,
    least_budget=16,
    stream_rules=stream_rules,
    tells_error=tells_error,
)
