"""OpenAI's Transcriptions API: a sound in a form, and its text back. It takes no token budget."""

from collections.abc import Iterator
from typing import Any

from servegate._apis.bodies import Fields, form_body
from servegate._apis.choices import ChoicesReader, Frame
from servegate._apis.draft import Draft
from servegate._apis.endpoint import Endpoint, FieldNames
from servegate._records.errors import UsageError
from servegate._records.request import Dialect, Media, Request


def _write(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    if len(request.media) != 1:
        raise UsageError(f"a transcription takes one audio file, not {len(request.media)}")
    return {"model": model, "temperature": request.temperature, "file": request.media[0]}


def _read_prompt(fields: Fields) -> Iterator[Media]:
    yield from (value for value in fields.values() if isinstance(value, Media))


class _TranscriptReader(ChoicesReader):
    """The whole text comes in one field, with no finish reason. vLLM streams it as choices."""

    _whole = False

    def _read_frame(self, data: bytes) -> Frame | None:
        frame = super()._read_frame(data)
        if frame and not frame.choices and frame.text is not None:
            self._drafts[0], self._whole = self._first, True
            self._first.text.append(frame.text)
        return frame

    def _is_finished(self, draft: Draft) -> bool:
        return self._whole or not self._streamed or draft.finish is not None


TRANSCRIPTIONS = Endpoint(
    name="transcription",
    path="/v1/audio/transcriptions",
    title="transcriptions",
    modality="transcription",
    fields=FieldNames(prompt="file", budgets=(), stop=None),
    takes=frozenset({"audio"}),
    write=_write,
    body=form_body,
    read_settings=lambda fields: {"wants_usage": False},
    read_prompt=_read_prompt,
    reader=_TranscriptReader,
)
