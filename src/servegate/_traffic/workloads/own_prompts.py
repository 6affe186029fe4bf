"""A user's JSON Lines of prompts or messages."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from servegate._apis.values import read_list, read_object
from servegate._records.errors import UsageError
from servegate._records.events import Emit, Note
from servegate._records.request import Media, Message
from servegate._system.text import shorten
from servegate._traffic.workloads.records import file_records
from servegate._traffic.workloads.rows import Row


class _Turn(Struct):
    role: Literal["system", "user", "assistant"]
    content: str | list[dict[str, Any]]


class _Line(Struct):
    prompt: str | None = None
    messages: list[_Turn] | None = None
    # Files that go before `prompt`.
    media: list[str] = []
    max_tokens: Annotated[int, Meta(ge=1, lt=2**31)] | None = None


_KNOWN = {*_Line.__struct_fields__, "id"}
_RECORDED = "`recorded: FILE` in a case, or --recorded FILE, sends every request as it is"


def left_unsent(path: Path, used: int) -> str | None:
    """A note, if sending the first `used` lines as prompts drops a field or most of the file."""
    count, fields = 0, set[str]()
    for count, (_, record) in enumerate(file_records(path, "prompt file"), start=1):
        fields |= _dropped(record) if count <= used else set()
    losses = [f"drops {shorten(', '.join(sorted(fields)))}"] if fields else []
    if used < count / 2:
        losses.append(f"sends only {used:,} of its {count:,} lines")
    return f"the data set {path.name} {' and '.join(losses)}. {_RECORDED}" if losses else None


def _dropped(record: Any) -> set[str]:
    """The fields of a line, and of its messages, that a prompt has no place for."""
    line = read_object(record)
    turns = (read_object(turn).keys() for turn in read_list(line.get("messages")))
    return (line.keys() - _KNOWN) | (set().union(*turns) - set(_Turn.__struct_fields__))


def own_rows(path: Path, emit: Emit) -> Iterator[Row]:
    load = lru_cache(maxsize=256)(lambda source: _media(source, path.parent))
    known = set(_KNOWN)
    for where, record in file_records(path, "prompt file"):
        record = {"prompt": record} if isinstance(record, str) else record
        try:
            row = _row(msgspec.convert(record, _Line, strict=False), load)
            for part in row.contents:
                if isinstance(part, str):
                    part.encode()
        except UnicodeEncodeError:
            raise UsageError(f"{where}: the text holds half of a surrogate pair") from None
        except (msgspec.ValidationError, UsageError) as error:
            advice = f". {_RECORDED}" if _dropped(record) else ""
            raise UsageError(f"{where}: {error}{advice}") from None
        if unknown := record.keys() - known:
            emit(Note(f"{where}: not sent: {shorten(', '.join(sorted(unknown)))}"))
            known |= unknown
        yield row


def _row(line: _Line, load: Callable[[str], Media]) -> Row:
    if line.prompt is not None and line.messages is None:
        if not line.prompt.strip() and not line.media:
            raise UsageError("the prompt is empty")
        return Row((*map(load, line.media), line.prompt), max_tokens=line.max_tokens)
    if line.messages is None or line.prompt is not None:
        raise UsageError("give either `prompt` or `messages`")
    if line.media:
        raise UsageError("`media` goes with `prompt`; in `messages`, use content blocks")
    messages = [
        Message(turn.role, (turn.content,))
        if isinstance(turn.content, str)
        else Message(turn.role, tuple(_part(block, load) for block in turn.content))
        for turn in line.messages
    ]
    return Row.of(messages, line.max_tokens)


def _part(block: dict[str, Any], load: Callable[[str], Media]) -> str | Media:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "input_audio", "input_audio": {"data": str(data)}}:
            return load("data:;base64," + data)
        case {"type": "image_url" | "video_url" | "audio_url" as kind}:
            match block.get(kind):
                case str(url) | {"url": str(url)}:
                    return load(url)
    raise UsageError(
        f"expected a text, image_url, video_url or input_audio block, got {shorten(str(block), 80)}"
    )


def _media(source: str, folder: Path) -> Media:
    from servegate._traffic.media.images import from_base64, load_media

    if source.startswith("data:"):
        return from_base64(source.partition(",")[2], "a data URL")
    if "://" in source or "\0" in source:
        raise UsageError(f"media must be a file or a data URL, not {shorten(source, 80)}")
    return load_media(folder / source)
