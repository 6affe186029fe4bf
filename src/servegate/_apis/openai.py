"""What OpenAI's chat and completions share: settings, schemas and the rules of a stream."""

from collections import Counter
from typing import Any

from servegate._apis.bodies import Fields
from servegate._apis.endpoint import Endings
from servegate._apis.rules import Events, Faults, Schema
from servegate._apis.values import SCHEMA_NAME, is_best_effort, read_format, read_list, read_object
from servegate._records.request import Dialect, Request

TAKES = frozenset(
    {
        "top_p",
        "seed",
        "n",
        "stop",
        "logprobs",
        "logit_bias",
        "presence_penalty",
        "frequency_penalty",
    }
)
ADDITIONS = frozenset({"top_k", "min_p", "min_tokens", "repetition_penalty"})
# Some engines have words of their own, which the reader puts into these.
ENDINGS = Endings(field="finish_reason")
FINISH_REASONS = {"stop", "length", "content_filter"}
MISTAKES = {"stop_type": {"stop": {"at": 7}}}
_USAGE = {"prompt_tokens": int, "completion_tokens": int, "total_tokens": int}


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
        schema = {"name": SCHEMA_NAME, "schema": request.schema, "strict": True}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif request.json_mode:
        fields["response_format"] = {"type": "json_object"}


def read_settings(fields: Fields) -> dict[str, Any]:
    """The fields of `Asked` that the two APIs share."""
    usage = read_object(fields.get("stream_options")).get("include_usage") is True
    settings: dict[str, Any] = {"wants_usage": usage or fields.get("stream") is not True}
    if wanted := fields.get("response_format"):
        settings["schema"], settings["json_mode"] = read_format(wanted)
        settings["best_effort"] = is_best_effort(wanted)
    return settings


def with_choices(kind: str, choice: Schema) -> Schema:
    head = {"id": str, "object": {kind}, "created": int, "model": str}
    return head | {"choices": [{"index": int} | choice], "usage?": _USAGE}


def stream_invariants(events: Events) -> Faults:
    """What holds of every stream of chat or completions, whatever was asked."""
    chunks = [chunk for _, chunk in events if isinstance(chunk, dict)]
    if len({str(chunk["id"]) for chunk in chunks if chunk.get("id")}) > 1:
        yield "several_ids", "its chunks have several ids"
    finishes: Counter[str] = Counter()
    for choice in (read_object(c) for chunk in chunks for c in read_list(chunk.get("choices"))):
        index, delta = str(choice.get("index")), read_object(choice.get("delta"))
        if finishes[index] and (
            choice.get("text") or delta.get("content") or delta.get("tool_calls")
        ):
            yield "after_finish", "output follows the finish reason"
        finishes[index] += bool(choice.get("finish_reason"))
    if any(count > 1 for count in finishes.values()):
        yield "several_finishes", "a choice finishes more than once"


def stream_rules(events: Events, wants_usage: bool) -> Faults:
    data = [event for _, event in events]
    if data[-1:] != ["[DONE]"]:
        yield "no_done", "it does not end with [DONE]"
    if "[DONE]" in data[:-1]:
        yield "early_done", "events follow [DONE]"
    chunks = [chunk for chunk in data if isinstance(chunk, dict)]
    counted = [place for place, chunk in enumerate(chunks) if chunk.get("usage")]
    if counted and not wants_usage:
        yield "usage_unasked", "it has usage, which was not asked for"
    if not wants_usage and any(not chunk.get("choices") for chunk in chunks[1:]):
        yield "no_choices", "a chunk has no choices, though usage was not asked for"
    if wants_usage and counted and counted != [len(chunks) - 1]:
        yield "usage_not_last", "usage is not in its last chunk alone"
    choices = [read_object(c) for chunk in chunks for c in read_list(chunk.get("choices"))]
    if choices and "delta" in choices[0]:
        roles = [read_object(choice.get("delta")).get("role") for choice in choices]
        if roles[0] != "assistant":
            yield "no_role", "its first delta does not have the role `assistant`"
    yield from _numbering(choices)
    yield from _call_rules(choices)


def _numbering(choices: list[dict[str, Any]]) -> Faults:
    """OpenAI's client keeps choices and calls in lists, and raises at an index beyond the next."""
    calls: list[int] = []
    for choice in choices:
        if (index := choice.get("index")) == len(calls):
            calls.append(0)
        if not isinstance(index, int):
            continue
        if not 0 <= index < len(calls):
            yield "choice_skipped", f"the choice {index} comes before the choice {len(calls)}"
            return
        for piece in read_list(read_object(choice.get("delta")).get("tool_calls")):
            calls[index] += (place := read_object(piece).get("index")) == calls[index]
            if type(place) is int and place not in range(calls[index]):
                yield "call_skipped", "a piece of a call has an index beyond the next"


def _call_rules(choices: list[dict[str, Any]]) -> Faults:
    """A client takes a call's id and type from its first piece, and joins the arguments as text."""
    ids: dict[str, Any] = {}
    for choice in choices:
        pieces = read_list(read_object(choice.get("delta")).get("tool_calls"))
        for piece in map(read_object, pieces):
            if type(piece.get("index")) is not int:
                yield "no_index", "a piece of a call has no index"
            elif (key := f"{choice.get('index')} {piece['index']}") not in ids:
                ids[key] = piece.get("id")
                if not ids[key] or piece.get("type") != "function":
                    yield "opening", "a call's first piece lacks its id, or the type `function`"
            elif piece.get("id") and piece["id"] != ids[key]:
                yield "id_changed", f"a call's id changes from {ids[key]} to {piece['id']}"
            if not isinstance(read_object(piece.get("function")).get("arguments", ""), str | None):
                yield "arguments_not_text", "a piece's arguments are not JSON text"
