"""Records as they are saved: with secrets hidden, and with no endless text in run.json.

Only the saved copy changes, so that checks and graders see what the server really said.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._records.exchange import Exchange
from servegate._records.run import Run
from servegate._system.request_keys import stored_path
from servegate._system.secrets import redact
from servegate._system.text import clip

_LONGEST_TEXT = 20_000
_SAID = ("text", "reasoning", "error", "expected", "stop_sequence", "item")


def fit_to_save(exchange: Exchange) -> Exchange:
    """The exchange itself, or a copy if it has a secret to hide."""
    changes: dict[str, Any] = {}
    for name in _SAID:
        if (text := getattr(exchange, name)) and (hidden := redact(text)) != text:
            changes[name] = hidden
    if "?" in exchange.path:
        changes["path"] = stored_path(exchange.path)
    if exchange.tool_calls or exchange.choices:
        whole = msgspec.convert(_mapped(msgspec.to_builtins(exchange), redact), Exchange)
        if (whole.tool_calls, whole.choices) != (exchange.tool_calls, exchange.choices):
            choices = [replace(one, logprobs=None, token_ids=None) for one in whole.choices]
            changes |= {"tool_calls": whole.tool_calls, "choices": choices}
    if exchange.kv_transfer_params:
        changes["kv_transfer_params"] = _mapped(exchange.kv_transfer_params, redact)
    if changes.keys() - {"error", "expected", "kv_transfer_params", "item", "path"}:
        # These spell the secret out a token at a time, where no search would find it.
        changes |= {"raw_reply": None, "logprobs": None, "token_ids": None}
    elif exchange.raw_reply and (hidden := redact(exchange.raw_reply)) != exchange.raw_reply:
        changes["raw_reply"] = hidden
    return replace(exchange, **changes) if changes else exchange


def run_fit_to_save(run: Run) -> Run:
    document = _mapped(msgspec.to_builtins(run), lambda text: _encodable(redact(text)))
    for key in ("findings", "notes"):
        document[key] = _mapped(document[key], lambda text: clip(text, _LONGEST_TEXT))
    return msgspec.convert(document, Run)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    """`value` with each text in it changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    return [_mapped(item, change) for item in value] if isinstance(value, list | tuple) else value
