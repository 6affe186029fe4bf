"""A request's body as named fields, from and to JSON or a multipart form."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from servegate._apis.frames import BAD_JSON
from servegate._apis.media import sound_format
from servegate._apis.payload import JSON
from servegate._records.request import Media

Fields = Mapping[str, Any]
_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_FIELD_NAME = re.compile(rb'[; ]name="?([^";\r]*)')
_FILE_TYPE = re.compile(rb"content-type: *([^\r]+)", re.IGNORECASE)


def json_body(fields: Fields) -> tuple[str, bytes]:
    return JSON, msgspec.json.encode(fields)


def form_body(fields: Fields) -> tuple[str, bytes]:
    """A form in which each `Media` is a file, after the other fields. A list repeats its name."""
    parts = [
        (f'name="{name}"', one.encode() if isinstance(one, str) else msgspec.json.encode(one))
        for name, value in fields.items()
        for one in (value if isinstance(value, list) else [value])
        if not isinstance(one, Media)
    ]
    # A file cannot hold its own hash.
    digest = hashlib.sha256()
    for name, value in fields.items():
        if isinstance(value, Media):
            file = f'filename="{value.kind}.{sound_format(value)}"\r\nContent-Type: {value.mime}'
            parts.append((f'name="{name}"; {file}', value.data))
            digest.update(value.data)
    boundary = digest.hexdigest()[:32]
    body = b"".join(
        f"--{boundary}\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + data + b"\r\n"
        for head, data in parts
    )
    return f"multipart/form-data; boundary={boundary}", body + f"--{boundary}--\r\n".encode()


def fields_in(content_type: str, body: bytes) -> Fields:
    """The fields of any bytes at all: none, if they are neither a JSON object nor a form."""
    if boundary := content_type.partition("boundary=")[2].partition(";")[0].strip('"'):
        return dict(_form_fields(boundary, body))
    try:
        return _LazyFields(_split_object(body))
    except BAD_JSON:
        return {}


def _form_fields(boundary: str, body: bytes) -> Iterator[tuple[str, Any]]:
    for part in body.split(f"\r\n--{boundary}".encode(errors="replace")):
        head, _, data = part.partition(b"\r\n\r\n")
        if name := _FIELD_NAME.search(head):
            value: Any
            if b"filename=" in head and (mime := _FILE_TYPE.search(head)):
                value = Media("audio", mime[1].decode(errors="replace"), data)
            elif (value := _decoded(data)) is None:
                value = data.decode(errors="replace")
            yield name[1].decode(errors="replace"), value


class _LazyFields(Mapping[str, Any]):
    """Decodes a field when it is asked for, so that settings are read without building media."""

    def __init__(self, raw: dict[str, msgspec.Raw]) -> None:
        self._raw = raw

    def __getitem__(self, name: str) -> Any:
        return _decoded(self._raw[name])

    def get(self, name: str, default: Any = None) -> Any:
        return _decoded(self._raw[name]) if name in self._raw else default

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)


def _decoded(data: bytes | msgspec.Raw) -> Any:
    try:
        return msgspec.json.decode(data)
    except BAD_JSON:
        return None
