"""Keeps API keys, tokens and secret environment values out of everything that is saved or shown.

A variable or header that a plan gives is one of three kinds:

- secret: its name says so, the plan lists it in `secrets`, or its value has the shape of a key;
- harmless: a number, a boolean, or a plain word for one of an engine's settings;
- unknown: all the rest. No list of names is complete, so these are hidden too.

`shown` gives the values as they may be stored. A server may also repeat a value in a reply or a
log, so the `remember` functions collect values, and `redact` takes them out of any text.
"""

import base64
import contextlib
import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "[hidden]"
# Hiding a shorter value, such as "1" or "true", would mangle ordinary text.
_SHORTEST = 6
_SECRET_NAME = re.compile(
    r"(^|[_-])(key|pat|pass|auth|jwt|bearer|sig|signature)$"
    r"|(token|(api|access|auth|private|license)key|passwd|credentials?|authorization|cookie)$"
    r"|secret|password|passphrase",
    re.IGNORECASE,
)
KEY_PREFIX = r"(?:sk-|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|AKIA|eyJ)"
_KEY_SHAPE = re.compile(
    rf"(?<![\w/]){KEY_PREFIX}[\w-]{{12}}"
    r"|(?<![\w/])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20}"
)
# What these hold has the shape of a key, and is none.
_IDENTIFIER_NAME = re.compile(r"(^|[_-])(commit|revision|sha\d*|hash|salt|model|devices)$", re.I)
_PLAIN = re.compile(
    r"true|false|yes|no|on|off|none|auto|\{(port|release|model)\}|(-?\d{1,12}([-.,:|]\d{1,6})*)?",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z][a-z]{0,11}|[A-Z]{1,12}(_[A-Z]{1,12}){0,2}")
_ENGINE_SETTING = re.compile(r"(VLLM|SGLANG|LLAMA_ARG|G?OMP|KMP|GLOO|NCCL|UCX|TORCH|CUDA)_\w+")
_TUNABLES = re.compile(r"(glibc(\.[a-z_]{1,24}){2}=\d{1,12}:?)+")
_HARMLESS_HEADERS = ("accept", "accept-encoding", "accept-language", "connection", "user-agent")
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s@\"]{1,512}(?=@)")
_URL_QUERY = re.compile(r"://[^\s?#]*[?#](\S+)")

# Text to hide -> what stands in its place.
_secret: dict[str, str] = {}
_unknown: dict[str, str] = {}
_in_bodies: set[bytes] = set()
# The same for recorded requests, by each text's last characters: every line may have its own key.
_recorded: dict[str, dict[str, str]] = {}
_FEW = 200


def is_secret_name(name: str) -> bool:
    """Whether a variable, header, flag or field with this name holds a secret."""
    return _SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)) is not None


def is_secret(name: str, value: str, listed: Collection[str] = ()) -> bool:
    """Whether a variable or header is a secret. `listed` is the plan's `secrets`."""
    has_key_shape = _KEY_SHAPE.search(value) and not _IDENTIFIER_NAME.search(name)
    return _is_declared(name, listed) or bool(has_key_shape)


def _is_declared(name: str, listed: Collection[str]) -> bool:
    return is_secret_name(name) or name.lower() in map(str.lower, listed)


def _is_harmless(name: str, value: str) -> bool:
    words = (re.sub(r"\d$", "", word) for word in value.split(","))
    if _ENGINE_SETTING.fullmatch(name) and all(map(_WORD.fullmatch, words)):
        return True
    if name == "GLIBC_TUNABLES" and _TUNABLES.fullmatch(value):
        return True
    return name.lower() in _HARMLESS_HEADERS or _PLAIN.fullmatch(value) is not None


def remember(value: str | None) -> None:
    """Hide `value` from now on, for the life of the process."""
    _secret.update(dict.fromkeys(_spellings(value or ""), HIDDEN))


def remember_named(values: Mapping[str, str], listed: Collection[str] = ()) -> None:
    """Hide the values whose names mark them as secrets, and the keys inside them."""
    for name, value in values.items():
        if _is_declared(name, listed):
            for part in _credentials(value):
                remember(part)


def remember_environment() -> None:
    """Hide the secrets among this process's variables."""
    remember_named(os.environ)


def remember_given(
    values: Mapping[str, str], listed: Collection[str] = (), *, public: str = ""
) -> None:
    """Hide the variables or headers that a user gave, unless they are known to be harmless.

    An unknown value stays readable if it is part of `public`, which is shown anyway, or if it is
    a path that exists.
    """
    for name, value in values.items():
        if is_secret(name, value, listed):
            remember_named({name: value}, [name])
        elif _is_harmless(name, value) or len(value) < _SHORTEST or value in public:
            continue
        elif _WORD.fullmatch(value):
            # An ordinary word means something else in other places, so it goes only by its name.
            _unknown.update(_beside(name, value))
        elif not all(map(os.path.exists, value.replace("\0", "?").split(os.pathsep))):
            parts = [part for part in _credentials(value) if may_be_key(part)]
            for part in (value, *parts):
                if part not in public:
                    _unknown.update(dict.fromkeys(_spellings(part), HIDDEN))


def _beside(name: str, value: str) -> dict[str, str]:
    """`value` after its name, as a shell, a header, Python and JSON write that, and hidden."""
    joints = ("=", ": ", "': '", '": "', '":"', '\\": \\"', '\\":\\"')
    leads = (spelling + joint for spelling in (name, name.lower()) for joint in joints)
    return {lead + value: lead + HIDDEN for lead in leads}


def remember_recorded(name: str, value: str) -> None:
    """Hide a credential of a recorded request. A word such as "unused" goes only by its name."""
    if len(value) < _SHORTEST or re.fullmatch("[A-Za-z]{1,8}", value):
        table = _beside(name, value)
    else:
        table = {text: HIDDEN for part in _credentials(value) for text in _spellings(part)}
    for text, hidden in table.items():
        if len(text) >= _SHORTEST:
            _recorded.setdefault(text[-_SHORTEST:], {})[text] = hidden


def has_recorded_keys() -> bool:
    return bool(_recorded)


def _recorded_in(text: str) -> dict[str, str]:
    """The part of the table that `text` may need."""
    if len(_recorded) <= _FEW:
        ends = {end for end in [*_recorded] if end in text}
    else:
        ends = _recorded.keys() & (text[at : at + _SHORTEST] for at in range(len(text)))
    return {key: hidden for end in ends for key, hidden in _recorded[end].items()}


def remember_urls(text: str) -> None:
    """Hide the passwords of the URLs in `text`, and the values in their queries."""
    # A password with a slash in it ends there, and is taken for a bad port.
    for password in re.findall(r"://[^\s/:@]*:([^\s/?#@]+)\S*@", text):
        if not (_WORD.fullmatch(password) or password.isdecimal()):
            remember(unquote(password))
    for query in _URL_QUERY.findall(text):
        for pair in re.split(r"[&#]", query):
            name, equals, value = pair.partition("=")
            value = value if equals else name
            if is_secret_name(name) or may_be_key(value):
                remember(value)
                remember(unquote(value))


def remember_body(fields: Mapping[str, Any]) -> None:
    """Hide the keys among a request's extra fields, in stored requests too."""
    for name, value in _texts("", fields):
        # A tokenizer's `eos_token` is written in brackets.
        if is_secret_name(name) and not re.fullmatch(r"[<\[].*[>\]]", value):
            keys, table = list(_credentials(value)), _secret
        elif is_secret(name, value):
            keys, table = [part for part in _credentials(value) if _KEY_SHAPE.search(part)], _secret
        elif may_be_key(value) and len(value) >= 12 and not _IDENTIFIER_NAME.search(name):
            keys, table = [value], _unknown
        else:
            continue
        for spelling in (spelling for key in keys for spelling in _spellings(key)):
            table[spelling] = HIDDEN
            _in_bodies.add(spelling.encode(errors="replace"))


def _texts(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each text in a JSON value, with the name of its field."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(name, item)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            # As in `"auth": {"value": KEY}`.
            yield from _texts(name if key == "value" else key, item)


def may_be_key(text: str) -> bool:
    """Whether `text` is one word that mixes letters and digits."""
    return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=%~.-]{8,}", text))


def _credentials(value: str) -> Iterator[str]:
    """`value`, and the parts of it that a server may repeat alone."""
    yield value
    # Logs are redacted a line at a time.
    yield from (line.strip() for line in value.splitlines())
    if with_scheme := re.fullmatch(r"\s*([A-Za-z][\w-]*)\s+(\S+)\s*", value):
        yield with_scheme[2]
        if with_scheme[1].lower() == "basic":
            with contextlib.suppress(ValueError):
                login = base64.b64decode(with_scheme[2], validate=True).decode()
                yield from (login, login.partition(":")[2])
    # The values of `a=1; b="2"`, as in a cookie, and of a JSON object.
    for part in re.findall(r"""[=:]\s*["']?([^\s"',;&@}]+)""", value):
        if may_be_key(part) and not part.startswith("/"):
            yield part


def _spellings(value: str) -> set[str]:
    """`value` as it is written in plain text, JSON, Python, a URL and a shell's quotes."""
    if len(value) < _SHORTEST or value in HIDDEN:
        return set()
    as_json = json.dumps(value, ensure_ascii=False)[1:-1]
    return {
        value,
        as_json,
        as_json.replace("/", "\\/"),
        json.dumps(value)[1:-1],
        repr(value)[1:-1],
        quote(value, safe="", errors="replace"),
        value.replace("'", "'\"'\"'"),
    }


def redact(text: str) -> str:
    """`text` without the values that were remembered, and without passwords in URLs."""
    return _without_passwords(_replaced(text, _unknown | _secret | _recorded_in(text)))


def redact_secrets(text: str) -> str:
    """As `redact`, but unknown values stay: for text that must carry a plan's settings."""
    return _without_passwords(_replaced(text, _secret | _recorded_in(text)))


def redact_recorded(text: str) -> str:
    """`text` without the credentials of recorded requests."""
    return _replaced(text, _recorded_in(text))


def _replaced(text: str, table: Mapping[str, str]) -> str:
    for value in sorted((value for value in table if value in text), key=len, reverse=True):
        text = text.replace(value, table[value])
    return text


def _without_passwords(text: str) -> str:
    return _URL_PASSWORD.sub(HIDDEN, text) if "@" in text else text


def redact_body(body: bytes) -> bytes:
    """A request's bytes, without the keys among its extra fields."""
    for key in sorted(_in_bodies, key=len, reverse=True):
        body = body.replace(key, HIDDEN.encode())
    return body


def shown_url(url: str) -> str:
    """A URL as it was typed, without its credentials, query and fragment."""
    url = url if "://" in url else url.rpartition("@")[2]
    url = re.sub(r"(?<=://).*@", HIDDEN + "@", url, flags=re.DOTALL)
    return re.sub(r"(?<=[?#]).+", HIDDEN, url, flags=re.DOTALL)


def shown(values: Mapping[str, str], listed: Collection[str] = ()) -> dict[str, str]:
    """Variables or headers as they may be saved. Values that are hidden already stay as they are.

    An unknown value leaves 12 bits of a hash, as in `[hidden]#3fa`: enough to notice a change,
    and too few to confirm a guess. A declared secret leaves none, as a new key changes no result.
    """
    return {name: _shown(name, value, listed) for name, value in values.items()}


def _shown(name: str, value: str, listed: Collection[str]) -> str:
    if re.fullmatch(re.escape(HIDDEN) + "#[0-9a-f]{3}", value):
        return value
    if _is_declared(name, listed) or HIDDEN in value:
        return HIDDEN
    if _is_harmless(name, value) and not is_secret(name, value):
        return redact(value)
    digest = hashlib.sha256(f"{name}={value}".encode(errors="replace")).hexdigest()
    return f"{HIDDEN}#{digest[:3]}"
