"""Counting a text's tokens, with a tokenizer file or by asking the server."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from servegate._engines.profile import Tokenize
from servegate._records.errors import RunnerError, ServerError, UsageError
from servegate._system.text import shorten
from servegate._traffic.client.client import Client, Reply
from servegate._traffic.client.target import Target

# What an engine with no profile is asked: the most common form.
_USUAL = Tokenize(path="/tokenize", field="prompt")


def token_counter(client: Client, tokenizer: str | None) -> Callable[[str], int] | None:
    """A counter that can be pickled, or None if there is no way to count."""
    if tokenizer:
        _load(tokenizer)
        return partial(_count_here, tokenizer)
    engine = client.target.engine
    endpoint = engine.tokenize or (_USUAL if engine.generic else None)
    if endpoint is None or not _count_in(_ask(client, endpoint, "one two three", timeout=5)):
        return None
    return partial(_count_there, client.target, endpoint)


@lru_cache(maxsize=4)
def _load(name: str) -> Any:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise UsageError("a tokenizer file needs the package tokenizers: install that") from None
    path = Path(name).expanduser()
    path = path / "tokenizer.json" if path.is_dir() else path
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises nothing more specific.
        raise UsageError(f"cannot load the tokenizer file {path}: {error}") from None
    # From release 1.0 a tokenizer must be compiled before it can encode.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _count_here(name: str, text: str) -> int:
    return len(_load(name).encode(text, add_special_tokens=False).ids)


def _count_there(target: Target, endpoint: Tokenize, text: str) -> int:
    reply = _ask(Client(target), endpoint, text, timeout=target.timeout)
    count = _count_in(reply)
    if count is None:
        words = reply.error or f"HTTP {reply.status}: {shorten(reply.text)}"
        raise (RunnerError if reply.busy else ServerError)(
            f"{endpoint.path} stopped working: {words}"
        )
    return count


def _ask(client: Client, endpoint: Tokenize, text: str, *, timeout: float) -> Reply:
    body = {"model": client.target.model, endpoint.field: text, "add_special_tokens": False}
    return client.post(endpoint.path, body, timeout=timeout)


def _count_in(reply: Reply) -> int | None:
    match reply.json() if reply.status == 200 else None:
        case {"count": int(count)}:
            return count
        case {"tokens": list(tokens)} | list(tokens):
            return len(tokens)
    return None
