"""The credentials inside recorded requests: in fields at any depth, and in URLs.

One walk finds them and gives the request without them. It runs as a file is read, so that they are
hidden wherever a server repeats them, and again on each request that is stored.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from servegate._system import secrets
from servegate._system.secrets import HIDDEN, KEY_PREFIX, is_secret_name, may_be_key

# Takes a credential's name and value.
Found = Callable[[str, str], None]

# The fields that a model reads. There, `key` or `token` is more often a word than a credential.
_PROMPT = {"messages", "input", "prompt", "system", "instructions", "tools", "functions"}
_VAGUE = re.compile(r"token|(?!.*(api|access|auth|private|license|secret)).*(key|pat|pass)", re.I)
_NO_KEY = re.compile(
    r".*(cache|idempotency)[_-]?key|(.*_)?(bos|eos|eot|pad|unk|sep|stop|start|end|page)_?token"
    r"|(thought_?)?signature|type|.*secretar.*",
    re.I,
)
# In a JSON schema, the keys under these name properties and hold no values.
_SCHEMAS = {"properties", "$defs", "definitions", "dependentRequired", "dependencies"}
_KEY_IN_TEXT = re.compile(
    rf"(?<![\w/+-]){KEY_PREFIX}[\w.-]{{12,}}|(?<=\b[Bb]earer )[\w+/=.~-]{{8,}}"
)
_URL = re.compile(r"[a-z][a-z+]{1,15}://\S+")
_PARAMETER = re.compile(r"(?<=[?&#])([^=&#]*=)?([^&#]+)")
_PASSWORD = re.compile(r"(?<=://)([^/:@]*:)([^/@]+)(?=@)")
_SETTING = re.compile(r".*(version|model|deployment|id)", re.I)


def remember_request(path: str, body: bytes) -> None:
    """Hide this request's credentials from now on."""
    _url(path, secrets.remember_recorded, by_shape=True)
    _text("", body.decode(), secrets.remember_recorded, prompt=None)


def stored_path(path: str) -> str:
    return _url(path, _ignore, by_shape=True)


def stored_body(body: bytes) -> bytes | None:
    """The bytes of a request without its credentials. None if it is too deep to look through."""
    body = secrets.redact_body(body)
    if not secrets.has_recorded_keys():
        return body
    text = secrets.redact_recorded(body.decode(errors="surrogateescape"))
    try:
        # This finds those that are too short to search for, or are spelled with escapes.
        return _text("", text, _ignore, prompt=None).encode(errors="surrogateescape")
    except RecursionError:
        return None


def _ignore(name: str, value: str) -> None:
    pass


def _walk(name: str, value: Any, found: Found, *, prompt: bool | None) -> Any:
    """`prompt` is whether a model reads `value`, and None for a whole body."""
    if isinstance(value, str):
        return _text(name, value, found, prompt=prompt)
    if isinstance(value, list):
        if len(value) == 2 and name.lower().endswith("headers") and isinstance(value[0], str):
            pair = zip(("", value[0]), value, strict=True)
            return [_walk(label, item, found, prompt=prompt) for label, item in pair]
        return [_walk(name, item, found, prompt=prompt) for item in value]
    if not isinstance(value, dict):
        return value

    def name_of(key: str) -> str:
        if name in _SCHEMAS and not isinstance(value[key], str):
            return ""
        if key == "value" and isinstance(given := value.get("name"), str):
            return given
        # All that `"credentials": {...}` holds is secret.
        inherits = _is_key_name(name) and not (_VAGUE.fullmatch(name) and key != "value")
        return name if inherits and key != "type" else key

    return {
        key: _walk(name_of(key), item, found, prompt=key in _PROMPT if prompt is None else prompt)
        for key, item in value.items()
    }


def _is_key_name(name: str) -> bool:
    return is_secret_name(re.sub(r"(?i)(?<=key)s$", "", name)) and not _NO_KEY.fullmatch(name)


def _text(name: str, text: str, found: Found, *, prompt: bool | None) -> str:
    # A tokenizer's special tokens are written in brackets, and so is what is hidden already.
    if text and _is_key_name(name) and not re.fullmatch(r"<.*>|\[[^\"]*\]", text):
        likely = may_be_key(text) and len(text) >= 16
        if likely or not (prompt and _VAGUE.fullmatch(name)):
            found(name, text)
            return HIDDEN
    if text.lstrip()[:1] in ("{", "["):
        # A body, a call's arguments or a tool's result.
        with suppress(ValueError, *(() if prompt is None else (RecursionError,))):
            value = json.loads(text)
            hidden = _walk("", value, found, prompt=prompt)
            return text if hidden == value else json.dumps(hidden)
    if _URL.fullmatch(text):
        return _url(text, found, by_shape=False)
    if prompt is not False or text.startswith("data:"):
        return text
    for key in filter(may_be_key, _KEY_IN_TEXT.findall(text)):
        found(name, key)
        text = text.replace(key, HIDDEN)
    return text


def _url(url: str, found: Found, *, by_shape: bool) -> str:
    """`by_shape`: a parameter of any name is a key if it looks like one."""

    def hide(name: str, match: re.Match[str]) -> str:
        for spelling in {match[2], unquote(match[2])}:
            found(name, spelling)
        return (match[1] or "") + HIDDEN

    def parameter(match: re.Match[str]) -> str:
        name = (match[1] or "").removesuffix("=")
        shaped = by_shape and may_be_key(match[2]) and not _SETTING.fullmatch(name)
        return hide(name, match) if shaped or is_secret_name(name) else match[0]

    return _PARAMETER.sub(parameter, _PASSWORD.sub(lambda match: hide("password", match), url))
