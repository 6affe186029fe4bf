"""Finding out which engine a running server is, and which model it has, from a few pages."""

import re

from servegate._engines.openai import OPENAI
from servegate._engines.profile import Engine, Reading
from servegate._engines.table import ENGINES
from servegate._system.text import shorten
from servegate._traffic.client.client import Client, Reply

MODELS = "/v1/models"


def get_page(client: Client, path: str) -> Reply:
    """These pages are optional, so a server that is slow with one is not waited for."""
    return client.get(path, timeout=min(client.target.timeout, 5))


def detect_engine(client: Client, models: Reply) -> Engine:
    """`models` is the server's reply for its list of models, which settles most cases."""
    signatures = [(sign, engine) for engine in ENGINES.values() for sign in engine.signatures]
    for path in dict.fromkeys([MODELS, *(sign.path for sign, _ in signatures)]):
        page = models if path == MODELS else get_page(client, path)
        if page.status is None:
            break
        for sign, engine in signatures:
            if sign.path == path and page.status == 200 and re.search(sign.pattern, page.text):
                return engine
    return OPENAI


def detect_settings(client: Client, engine: Engine) -> list[str]:
    """Those of the engine's named settings that its pages show."""
    signs = {one.name: one.signature for one in engine.settings if one.signature}
    return [
        k for k, sign in signs.items() if re.search(sign.pattern, get_page(client, sign.path).text)
    ]


def listed_models(models: Reply) -> list[str]:
    """The names on a server's list, with those that it has loaded first."""
    body = models.json() if models.status == 200 else None
    entries = body.get("data") if isinstance(body, dict) else body
    named = [
        entry
        for entry in (entries if isinstance(entries, list) else [])
        if isinstance(entry, dict) and isinstance(entry.get("id"), str) and entry["id"]
    ]
    named.sort(key=lambda entry: entry.get("status") == {"value": "unloaded"})
    return [entry["id"] for entry in named]


def read_value(client: Client, reading: Reading) -> str | None:
    page = get_page(client, reading.path)
    value = reading.value_in(page.json()) if page.status == 200 else None
    return shorten(str(value), 100) if isinstance(value, str | int | float) else None
