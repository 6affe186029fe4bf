"""A request in a few words: a parrot's script, and the parameters."""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._apis.bodies import fields_in
from servegate._apis.table import endpoint_at
from servegate._apis.values import read_object
from servegate._models.parrot.script import END, as_said
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Verdict
from servegate._records.request import Media
from servegate._records.run import Run
from servegate._system.store import read_body, read_exchanges
from servegate._system.text import shorten

_MOST, _LONGEST = 300, 120
# End tokens follow a script, and `=` leads up to a medium.
_PADDING = re.compile(f"(?:{END}){{4,}}|^={{40,}}\n?")


def with_requests(run: Run, folder: Path) -> Run:
    """Each failure of a parrot's check, with its request from the records in `folder`."""
    parrots = {one.scope for one in run.servers if one.parrot}
    failed = (f for f in run.findings if f.verdict is Verdict.FAIL and f.scope in parrots)
    wanted = {*[*dict.fromkeys(f.request_id for f in failed if f.request_id)][:_MOST]}
    found = {one.id: one for one in (read_exchanges(folder) if wanted else ()) if one.id in wanted}

    def completed(finding: Finding) -> Finding:
        exchange = found.get(finding.request_id or "")
        if not (exchange and exchange.phase == "probe" and (body := read_body(folder, exchange))):
            return finding
        script = readable(_last_text(exchange, body)) or None
        return replace(finding, script=script, parameters=parameters_of(exchange, body))

    return replace(run, findings=[*map(completed, run.findings)]) if found else run


def readable(prompt: str) -> str:
    """A parrot's prompt without its padding, and with its markers as they come out."""
    return (
        as_said(_PADDING.sub("", prompt).removeprefix(END)) if _PADDING.search(prompt) else prompt
    )


def parameters_of(exchange: Exchange, body: bytes) -> dict[str, str]:
    """Its fields, less the model, a prompt of one turn, and `stream` if that is off."""
    prompt, found = endpoint_at(exchange.path).fields.prompt, {}
    for name, value in fields_in(exchange.content_type, body).items():
        if name in (prompt, "messages"):
            if isinstance(value, list) and value[1:] and isinstance(value[0], dict):
                found[name] = shorten(", ".join(map(_name_of, value)), _LONGEST)
        elif name == "tools" and isinstance(value, list):
            found[name] = shorten(f"[{', '.join(map(_name_of, value))}]", _LONGEST)
        elif name != "model" and (name, value) != ("stream", False) and type(value) is not Media:
            text = msgspec.json.encode(value).decode()
            found[name] = shorten(readable(text), _LONGEST)
    return found


def in_a_line(parameters: dict[str, str]) -> str:
    return "  ".join(f"{name}={value}" for name, value in parameters.items())


def _name_of(item: Any) -> str:
    fields = read_object(item)
    fields = read_object(fields.get("function")) or fields
    return str(fields.get("role") or fields.get("name") or fields.get("type"))


def _last_text(exchange: Exchange, body: bytes) -> str:
    def padded(value: Any) -> list[str]:
        if isinstance(value, dict | list):
            items = value.values() if isinstance(value, dict) else value
            return [text for item in items for text in padded(item)]
        return [value] if isinstance(value, str) and _PADDING.search(value) else []

    return "".join(padded(dict(fields_in(exchange.content_type, body)))[-1:])
