"""The APIs that a server can be asked through, and their paths."""

from functools import lru_cache
from typing import Any

Api = Any

PATHS: dict[Api, str] = {
    "chat": "/v1/chat/completions",
    "completion": "/v1/completions",
    "transcription": "/v1/audio/transcriptions",
    "embedding": "/v1/embeddings",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
}


@lru_cache(maxsize=64)
def api_of(path: str) -> Api:
    """The API that `path` belongs to, whatever its prefix or query. An unknown path is chat."""
    route = path.partition("?")[0].rstrip("/")
    for api, known in PATHS.items():
        if route.endswith(known.removeprefix("/v1")):
            return api
    return "chat"
