"""Server-sent events: bytes in, events out, however the bytes are split."""

import codecs
import re

MAX_EVENT = 16 << 20
_CR = ord("\r")
_LINE_END = re.compile(rb"\r\n?|\n")


def is_one_line_event(data: bytes) -> bool:
    """Whether `data` is exactly `data: ...` and a blank line, as nearly every read is."""
    whole = data[:6] == b"data: " and data.partition(b"\n")[2] == b"\n"
    return whole and _CR not in data and len(data) < MAX_EVENT


class EventParser:
    """Gives (name, data) pairs. The name of an ordinary event is empty.

    Two lines that the standard ignores are given as events, because servers report errors in them:
    a field called `error`, and bare JSON, which gets the name `bare`. A `strict` one ignores them.
    """

    def __init__(self, strict: bool = False) -> None:
        self._strict = strict
        # Between events, with nothing held back.
        self.idle = False
        # An event passed MAX_EVENT. Nothing more is parsed.
        self.overflowed = False
        self._first = True
        self._after_cr = False
        self._partial = bytearray()
        self._name = b""
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[tuple[bytes, bytes]]:
        events: list[tuple[bytes, bytes]] = []
        if self.overflowed or not data:
            return events
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        *lines, rest = _LINE_END.split(data) if _CR in data else data.split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        for line in lines:
            self._size += len(line)
            if self._size > MAX_EVENT:
                break
            self._line(line, events)
        self._partial += rest
        held = self._size + len(self._partial)
        self.overflowed = held > MAX_EVENT
        self.idle = not (held or self._first or self._after_cr)
        return events

    def unfinished(self) -> list[tuple[bytes, bytes]]:
        """What the stream left without its closing blank line. The standard discards it."""
        return self.feed(b"\n\n\n")

    def _line(self, line: bytes, events: list[tuple[bytes, bytes]]) -> None:
        if self._first:
            line, self._first = line.removeprefix(codecs.BOM_UTF8), False
        if not line:
            if self._data:
                events.append((self._name, b"\n".join(self._data)))
            self._name, self._data, self._size = b"", [], 0
            return
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            self._data.append(value)
        elif field == b"event":
            self._name = b"" if value == b"message" else value
        elif self._strict:
            return
        elif field == b"error":
            events.append((field, value))
        elif field.startswith(b"{"):
            events.append((b"bare", line))
