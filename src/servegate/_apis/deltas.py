"""A reader made of one function, for the endpoints of other packages."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from servegate._apis.frames import Count, load_leniently, quote
from servegate._apis.payload import Payload
from servegate._apis.reader import Reader
from servegate._records.exchange import Exchange


class Delta(Struct, frozen=True, kw_only=True):
    """What one event adds to an answer, or all that a unary reply holds. Counts are totals."""

    text: str = ""
    reasoning: str = ""
    # In chat's words, `stop` or `length`, and in the API's own if those are others.
    finish_reason: str | None = None
    native_finish: str | None = None
    # The stop string that the server says it met.
    stop_sequence: str | None = None
    prompt_tokens: Count | None = None
    output_tokens: Count | None = None


def json_reader(read: Callable[[Any], Delta]) -> type[Reader]:
    """An endpoint's `reader`, which gives `read` the JSON of a unary reply or of each SSE event.

    If `read` raises, or gives a value of the wrong type, the reply is not the API's.
    """

    class DeltaReader(Reader):
        def __init__(self, payload: Payload, probe: bool = False, hang_up: bool = False) -> None:
            super().__init__(payload, probe, hang_up)
            self._counts: dict[str, int] = {}

        def _is_frame(self, name: bytes, data: bytes) -> bool:
            return True

        def _read_frame(self, data: bytes) -> None:
            document = self._decode(load_leniently, data)
            failed = isinstance(document, dict) and document.get("error")
            if document is None or (failed and self._reports_error(data)):
                return
            try:
                delta = msgspec.convert(msgspec.structs.asdict(read(document)), Delta)
            except Exception as error:
                if not self._reports_error(data):
                    words = f"the {self.payload.asked.api} API's reader raised {error!r}"
                    self.fail("protocol", f"{words} on: {quote(data)}")
            else:
                self._add(delta)

        def _add(self, delta: Delta) -> None:
            draft = self._drafts[0] = self._first
            draft.text.append(delta.text)
            draft.reasoning.append(delta.reasoning)
            if delta.text or delta.reasoning:
                self._output_came()
            if reason := delta.finish_reason:
                draft.finish, draft.native_finish = reason, delta.native_finish or reason
                draft.stop_sequence, self._finished_at = delta.stop_sequence, self.now
            for name in ("prompt_tokens", "output_tokens"):
                if (count := getattr(delta, name)) is not None:
                    self._counts[name] = count

        def _write_details(self, exchange: Exchange) -> None:
            for name, count in self._counts.items():
                setattr(exchange, name, count)

    return DeltaReader
