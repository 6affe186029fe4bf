"""OpenAI's Embeddings API. `encoding_format` and `dimensions` go in a request's `extra_body`."""

import math
import struct
from typing import Any

import msgspec
from msgspec import Struct

from servegate._apis.bodies import Fields
from servegate._apis.choices import Usage
from servegate._apis.endpoint import Endpoint, FieldNames
from servegate._apis.frames import NOT_A_NUMBER, Count, quote
from servegate._apis.reader import Fault, Reader
from servegate._apis.values import count_inputs
from servegate._records.exchange import Exchange
from servegate._records.request import Dialect, Request


def _write(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    texts = [message.text for message in request.messages]
    return {"model": model, "input": texts[0] if len(texts) == 1 else texts}


def _read_settings(fields: Fields) -> dict[str, Any]:
    return {"inputs": count_inputs(fields.get("input"))}


class _Embedding(Struct, gc=False):
    # Numbers, or base64 of little-endian float32. Some servers write NaN as null.
    embedding: list[float | None] | bytes
    index: Count | None = None


class _Reply(Struct, gc=False):
    data: list[_Embedding] | None = None
    usage: Usage | None = None
    error: Any = None


_decode_reply = msgspec.json.Decoder(_Reply).decode


class _EmbeddingsReader(Reader):
    _usage: Usage | None = None
    _vectors: list[list[float]] | None = None

    def _read_frame(self, data: bytes) -> None:
        reply = self._decode(_decode_reply, data)
        if not reply or ((reply.error is not None or not reply.data) and self._reports_error(data)):
            return
        self._usage = reply.usage
        rows = reply.data or []
        indexed = {n if row.index is None else row.index: row for n, row in enumerate(rows)}
        if sorted(indexed) != list(range(len(rows))):
            self.fail("protocol", f"the {len(rows)} embeddings are not numbered from 0, once each")
            return
        vectors = [self._vector(index, indexed[index].embedding) for index in range(len(rows))]
        if not self.failure:
            self._vectors = vectors or None

    def _vector(self, index: int, given: list[float | None] | bytes) -> list[float]:
        if isinstance(given, bytes):
            if len(given) % 4:
                self.fail("protocol", f"embedding {index} has {len(given)} bytes: not float32")
                return []
            given = list(struct.unpack(f"<{len(given) // 4}f", given))
        vector = [x for x in given if x is not None and x != NOT_A_NUMBER and math.isfinite(x)]
        if len(vector) < len(given):
            self.fail("protocol", f"embedding {index} has values that are NaN, infinite or null")
        return vector

    def _write_details(self, exchange: Exchange) -> None:
        exchange.embeddings = self._vectors
        if self._usage:
            self._usage.write_to(exchange)

    def _incomplete(self, exchange: Exchange) -> Fault | None:
        if not self._vectors or not all(self._vectors):
            return "empty", f"empty reply, or an empty embedding: {quote(bytes(self.body))}"
        if len(self._vectors) != (inputs := self.payload.asked.inputs or 1):
            return "protocol", f"{len(self._vectors)} embeddings came for {inputs} inputs"
        return None


EMBEDDINGS = Endpoint(
    name="embedding",
    path="/v1/embeddings",
    title="embeddings",
    modality="embedding",
    fields=FieldNames(prompt="input", budgets=(), stop=None, stream=None, temperature=None),
    write=_write,
    read_settings=_read_settings,
    reader=_EmbeddingsReader,
    reply_schema={
        "object": {"list"},
        "model": str,
        "data": [{"object": {"embedding"}, "index": int, "embedding": list}],
        "usage": {"prompt_tokens": int, "total_tokens": int},
    },
)
