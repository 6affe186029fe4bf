"""Recognises a running server that embeds and does not generate."""

from msgspec.structs import replace

from servegate._plan.servers import Server
from servegate._servers.detect import MODELS, get_page, listed_models
from servegate._servers.live import target_for
from servegate._servers.ready import ask_ready
from servegate._servers.secrets import remember_secrets
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import base_url

_SECONDS = 30.0
# llama.cpp says this of an encoder, with a 500.
_CANNOT_GENERATE = "does not logits computation"


def only_embeds(spec: Server) -> bool:
    """Whether the server at `spec.url` gives an embedding, and turns down a request for text."""
    remember_secrets(spec)
    target = target_for(spec, base_url(spec.url or ""), _SECONDS)
    page = get_page(Client(target), MODELS)
    if page.status is None or page.busy:
        return False
    listed = listed_models(page)
    client = Client(replace(target, model=spec.model or next(iter(listed), target.model)))
    if not ask_ready(client, replace(spec, modalities=["embedding"])).ok:
        return False
    text = ask_ready(client, spec)
    # A chat server that is merely broken must still fail as one.
    declines = text.status in (400, 404, 405, 501) or _CANNOT_GENERATE in (text.error or "")
    return not text.ok and declines
