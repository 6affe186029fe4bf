"""Reads replies that have `choices`: those of chat and completions.

This is the client's inner loop, so it has a short cut. In most streams each event repeats the one
before but for its text. After an event that only adds text to the first choice, the bytes before
and after that text are kept as a `_Shape`. If the next read has the same bytes at both ends, only
the string between them is decoded. Anything else, or a middle that is not exactly one string, takes
the full path, so the short cut never changes a result. For the raw reply it holds that string
alone, and the event is put together again only if it is wanted.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from servegate._apis.draft import CallDraft, Draft
from servegate._apis.frames import BAD_JSON, Count, quote
from servegate._apis.logprobs import IMPOSSIBLE, Logprobs, PromptLogprobs
from servegate._apis.payload import Payload
from servegate._apis.reader import Reader
from servegate._apis.sse import MAX_EVENT, is_one_line_event
from servegate._records.exchange import Exchange

_FAILED_FINISHES = ("error", "abort", "aborted", "cancelled")
# TGI's words, and OpenAI's from before tools.
_FINISHES = {"eos_token": "stop", "stop_sequence": "stop", "function_call": "tool_calls"}
# An event's bytes up to and from its text, their length, and where the text lies with its quotes.
_Shape = tuple[bytes, bytes, int, slice]
_BACKSLASH = ord("\\")


class _Function(Struct, gc=False):
    name: str | None = None
    # JSON text. Some servers send the object itself.
    arguments: Any = None


class _Call(Struct, gc=False):
    index: Count | None = None
    id: str | int | None = None
    function: _Function | None = None


class _Delta(Struct, gc=False):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct, gc=False):
    index: Count | None = None
    delta: _Delta | None = None
    message: _Delta | None = None
    text: str | None = None
    finish_reason: str | None = None
    logprobs: Logprobs | None = None
    error: Any = None
    # The stop string or token that matched, from vLLM and from SGLang.
    stop_reason: Any = None
    matched_stop: Any = None
    token_ids: list[Count] | None = None
    # Completions have these two in a choice, and chat beside the choices.
    prompt_token_ids: list[Count] | None = None
    prompt_logprobs: PromptLogprobs | None = None


class _PromptDetails(Struct, gc=False):
    cached_tokens: Count | None = None


class Usage(Struct, gc=False):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_tokens_details: _PromptDetails | None = None

    def write_to(self, exchange: Exchange) -> None:
        exchange.prompt_tokens, exchange.total_tokens = self.prompt_tokens, self.total_tokens
        exchange.output_tokens = self.completion_tokens
        if self.prompt_tokens_details:
            exchange.cached_tokens = self.prompt_tokens_details.cached_tokens


class Frame(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Usage | None = None
    error: Any = None
    kv_transfer_params: dict[str, Any] | None = None
    prompt_token_ids: list[Count] | None = None
    prompt_logprobs: PromptLogprobs | None = None
    # A transcription's text.
    text: str | None = None


_decode_frame = msgspec.json.Decoder(Frame).decode
_decode_text = msgspec.json.Decoder(str).decode


class ChoicesReader(Reader):
    def __init__(self, payload: Payload, probe: bool = False, hang_up: bool = False) -> None:
        super().__init__(payload, probe, hang_up)
        self._text = self._first.text
        self._shape: _Shape | None = None
        # What the reply says beside its choices: the latest of each field.
        self._details = Frame()

    def on_body(self, data: bytes) -> None:
        if shape := self._shape:
            before, after, around, middle = shape
            # Both ends match if both can be removed. That is cheaper than startswith and endswith.
            if len(data.removeprefix(before).removesuffix(after)) + around == len(data) < MAX_EVENT:
                try:
                    text = _decode_text(quoted := data[middle])
                except BAD_JSON:
                    text = ""
                if text:
                    self._text.append(text)
                    self._held.append(quoted)
                    self.stamps.append(self.now)
                    return
        if self.over:
            return
        shape = None
        if self._streamed and self._events.idle and is_one_line_event(data):
            frame = self._read_frame(data[6:-2])
            # A reply that is over has no shape, which spares the short cut that test.
            # Nor has one that must count its chunks.
            if frame and not (self.over or self._hang_up):
                shape = _shape_of(data, frame)
        else:
            self._take(data)
        self._shape = shape
        if self._room > 0:
            self._room -= len(data)
            self._held.append((data, shape))

    def _held_bytes(self) -> Iterator[bytes]:
        before = after = b""
        for piece in self._held:
            if isinstance(piece, bytes):
                yield before + piece + after
            else:
                data, shape = piece
                before, after = (shape[0][:-1], shape[1][1:]) if shape else (b"", b"")
                yield data

    def _read_frame(self, data: bytes) -> Frame | None:
        if data == b"[DONE]" and self._streamed:
            self._done()
            return None
        try:
            frame: Frame | None = _decode_frame(data)
        except BAD_JSON:
            frame = self._decode_odd(_decode_frame, data)
        if frame is None:
            return None
        if (frame.error is not None or frame.choices is None) and self._reports_error(data):
            return None
        if frame.usage is not None:
            self._details.usage = frame.usage
        if frame.kv_transfer_params is not None:
            self._details.kv_transfer_params = frame.kv_transfer_params
        if frame.prompt_token_ids or frame.prompt_logprobs:
            self._read_prompt(frame)
        if frame.choices:
            if len(frame.choices) > 1 and not self._streamed:
                self._number_choices(frame.choices, data)
            for choice in frame.choices:
                self._read_choice(choice, data)
        return frame

    def _number_choices(self, choices: list[_Choice], data: bytes) -> None:
        for position, choice in enumerate(choices):
            choice.index = position if choice.index is None else choice.index
        if len({choice.index for choice in choices}) < len(choices):
            self.fail("protocol", f"two choices have the same index: {quote(data)}")

    def _read_prompt(self, holder: Frame | _Choice) -> None:
        details = self._details
        details.prompt_token_ids = holder.prompt_token_ids or details.prompt_token_ids
        details.prompt_logprobs = holder.prompt_logprobs or details.prompt_logprobs

    def _read_choice(self, choice: _Choice, data: bytes) -> None:
        if index := choice.index:
            draft = self._drafts.get(index) or self._drafts.setdefault(index, Draft())
        else:
            draft = self._drafts[0] = self._first
            if choice.prompt_token_ids or choice.prompt_logprobs:
                self._read_prompt(choice)
        delta = choice.delta or choice.message
        output = text = choice.text if delta is None else delta.content
        if text:
            draft.text.append(text)
        if delta is not None:
            if thought := delta.reasoning or delta.reasoning_content:
                draft.reasoning.append(thought)
                output = thought
            if delta.tool_calls:
                _add_calls(draft.calls, delta.tool_calls, whole=not self._streamed)
                output = "call"
        if output and not index:
            self._output_came()
        if choice.logprobs is not None:
            draft.logprobs += self._logprobs.of_choice(choice.logprobs)
        if choice.token_ids:
            draft.token_ids += choice.token_ids
        if choice.finish_reason or choice.error:
            self._finish(draft, choice, data)

    def _finish(self, draft: Draft, choice: _Choice, data: bytes) -> None:
        if reason := choice.finish_reason:
            draft.finish, draft.native_finish = _FINISHES.get(reason, reason), reason
            if isinstance(matched := choice.stop_reason or choice.matched_stop, str):
                draft.stop_sequence = matched
            if not choice.index:
                self._finished_at = self.now
        if choice.error or reason in _FAILED_FINISHES:
            what = f"choice {choice.index}" if choice.index else "generation"
            self._server_error(f"{what} ended with '{draft.finish or 'error'}': {quote(data)}")

    def _write_details(self, exchange: Exchange) -> None:
        details = self._details
        if details.usage:
            details.usage.write_to(exchange)
        exchange.kv_transfer_params = details.kv_transfer_params
        exchange.prompt_token_ids = details.prompt_token_ids
        if self.payload.asked.echo:
            self._split_echo(exchange)
        if rows := details.prompt_logprobs:
            exchange.prompt_logprobs = self._logprobs.of_prompt(rows, details.prompt_token_ids)

    def _split_echo(self, exchange: Exchange) -> None:
        """Move the logprobs of an echoed prompt out of each choice's own."""
        count = len(exchange.prompt_token_ids or ()) or exchange.prompt_tokens
        for draft in self._drafts.values():
            rows = draft.logprobs
            # Nothing predicts the first token, so a logprob there shows that `echo` was ignored.
            if count and len(rows) >= count and rows[0].logprob == IMPOSSIBLE:
                draft.logprobs = rows[count:]
                if draft is self._first:
                    exchange.prompt_logprobs = [None, *rows[1:count]]


def _add_calls(calls: dict[int, CallDraft], pieces: list[_Call], *, whole: bool) -> None:
    for piece in pieces:
        given_id = "" if piece.id is None else str(piece.id)
        if whole:
            index = len(calls)
        elif piece.index is not None:
            index = piece.index
        else:
            # With no index, only a new id shows where the next call begins.
            index = max(calls, default=0)
            if calls and given_id not in ("", calls[index].id):
                index += 1
        call = calls.setdefault(index, CallDraft())
        call.id = call.id or given_id
        if function := piece.function:
            # As in OpenAI's client, the pieces of a name are joined too.
            call.name += function.name or ""
            if isinstance(function.arguments, str):
                call.pieces.append(function.arguments)
            elif function.arguments is not None:
                call.whole = msgspec.json.encode(function.arguments).decode()


def _shape_of(event: bytes, frame: Frame) -> _Shape | None:
    """The shape of an event that only adds to the answer, if its text is found for certain."""
    if not frame.choices or len(frame.choices) > 1 or _BACKSLASH in event:
        return None
    [choice] = frame.choices
    delta = choice.delta
    if choice.index or choice.finish_reason or choice.logprobs or choice.message:
        return None
    if choice.token_ids or (
        delta and (delta.reasoning or delta.reasoning_content or delta.tool_calls)
    ):
        return None
    text = delta.content if delta else choice.text
    if not text:
        return None
    before, found, after = event.partition(f'"{text}"'.encode())
    if not found or event.rpartition(found)[0] != before:
        return None
    start, end = len(before), len(after)
    return before + b'"', b'"' + after, start + end + 2, slice(start, -end)
