"""The routes on which a model that pools gives numbers for texts. OpenAI's API has only one."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from servegate._apis.values import read_list, read_object
from servegate._records.request import Modality, RawRequest


class PoolingRoute(Struct, frozen=True, kw_only=True):
    """With a `query`, each text is scored against that."""

    name: str
    path: str
    modalities: tuple[Modality, ...]
    # The body's fields for the texts and the query, the reply's list, and the numbers in each row.
    texts: str = "input"
    query: str | None = None
    rows: str = "data"
    numbers: str

    def request(self, model: str, query: str, texts: Sequence[str], **fields: Any) -> RawRequest:
        body = {"model": model, **({self.query: query} if self.query else {}), self.texts: texts}
        return RawRequest(self.path, msgspec.json.encode(body | fields))

    def read(self, document: Any) -> list[tuple[Any, list[Any]]]:
        """The index and the numbers of each row, in the reply's order."""
        rows = map(read_object, read_list(read_object(document).get(self.rows)))
        pairs = ((row.get("index"), row.get(self.numbers)) for row in rows)
        return [(index, one if isinstance(one, list) else [one]) for index, one in pairs]


# On a model that embeds, a score is the cosine of two embeddings.
ROUTES = (
    PoolingRoute(
        name="embedding", path="/v1/embeddings", modalities=("embedding",), numbers="embedding"
    ),
    PoolingRoute(
        name="classify", path="/classify", modalities=("classification",), numbers="probs"
    ),
    PoolingRoute(
        name="rerank",
        path="/v1/rerank",
        modalities=("rerank", "embedding"),
        texts="documents",
        query="query",
        rows="results",
        numbers="relevance_score",
    ),
    PoolingRoute(
        name="score",
        path="/v1/score",
        modalities=("rerank", "embedding"),
        texts="text_2",
        query="text_1",
        numbers="score",
    ),
)


def pooling_routes(modality: Modality) -> list[PoolingRoute]:
    """A model that pools for this has the first, and may have the others."""
    return [route for route in ROUTES if modality in route.modalities]
