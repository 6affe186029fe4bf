"""What report.html takes from requests.jsonl and the saved bodies."""

import base64
import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from servegate._apis.apis import media_in_body, prompt_in_body
from servegate._apis.bodies import fields_in
from servegate._records.exchange import Exchange
from servegate._records.finding import Scope
from servegate._records.request import Media
from servegate._reports.charts import Span
from servegate._reports.sent import in_a_line, parameters_of, readable
from servegate._system.store import read_body, read_exchanges
from servegate._traffic.media.images import open_image, open_recording

_SIDE = 240
_PER_REQUEST = 8
_FRAMES = 4
_LARGEST_SOUND = 200_000
# Characters of data URLs in one report.
_BUDGET = 1_000_000


@dataclass(frozen=True)
class Preview:
    """`url` is empty if the medium is too large to include, or does not decode."""

    kind: str
    url: str
    caption: str


@dataclass(frozen=True)
class Sent:
    """A request that the report shows. `prompt` is None if its body was not kept."""

    exchange: Exchange
    prompt: str | None = None
    previews: list[Preview] = field(default_factory=list)
    not_shown: int = 0
    parameters: str = ""
    # What the base of a diff replied to the same request, if it got it.
    on_base: str | None = None

    @property
    def reply(self) -> str:
        return _as_text(self.exchange)


class Gathered(NamedTuple):
    spans: dict[Scope, list[Span]]
    sent: dict[str, Sent]
    samples: dict[Scope, Sent]


def gather(
    folder: Path, wanted: list[str], plain: list[str], sampled: set[Scope], bases: dict[str, str]
) -> Gathered:
    """Each case's timed requests, the requests with these ids, and a sample of these cases.

    Only the `wanted` ones get previews, the earlier ones first. `bases` names each head's base.
    """
    spans: dict[tuple[str | None, ...], list[Span]] = {}
    found: dict[str, Exchange | None] = dict.fromkeys([*wanted, *plain])
    samples: dict[tuple[str | None, ...], Exchange] = {}
    for e in read_exchanges(folder) if (folder / "requests.jsonl").exists() else ():
        if e.phase == "timed":
            key = (e.server, e.release, e.case)
            spans.setdefault(key, []).append(Span(e.due_at, e.ok, e.ttft_ms, e.tpot_ms, e.e2e_ms))
            if e.ok:
                samples.setdefault(key, e)
        if e.id in found:
            found[e.id] = e
    shown, room = {}, _BUDGET
    for exchange in filter(None, found.values()):
        sent = shown[exchange.id] = _sent(folder, exchange, room if exchange.id in wanted else 0)
        # A request is shown again for each finding that names it.
        room -= sum(len(preview.url) for preview in sent.previews) * wanted.count(exchange.id)
    heads = [shown[id].exchange for id in wanted if id in shown]
    for id, twin in _twins(folder, [one for one in heads if one.server in bases], bases):
        shown[id] = replace(shown[id], on_base=_as_text(twin))
    return Gathered(
        {Scope(*key): value for key, value in spans.items()},
        shown,
        {e.scope: _sent(folder, e, 0) for e in samples.values() if e.scope in sampled},
    )


def _twins(
    folder: Path, heads: list[Exchange], bases: dict[str, str]
) -> Iterator[tuple[str, Exchange]]:
    """The base's exchange that asked the same as each of these, with that one's id."""

    def place(e: Exchange, server: str | None) -> tuple[object, ...]:
        return server, e.case, e.phase, e.path, e.max_tokens, e.index if e.case else None

    def asked(e: Exchange) -> object:
        body = read_body(folder, e)
        return body and {**fields_in(e.content_type, body), "model": None}

    waiting: dict[tuple[object, ...], list[tuple[str, object]]] = {}
    for head in heads:
        waiting.setdefault(place(head, bases[str(head.server)]), []).append((head.id, asked(head)))
    for e in read_exchanges(folder) if waiting else ():
        if (alike := waiting.get(place(e, e.server))) and (fields := asked(e)):
            yield from ((id, e) for id, wanted in alike if wanted == fields)


def _as_text(reply: Exchange) -> str:
    if not reply.ok:
        return reply.error or ""
    if reply.embeddings:
        return f"{len(reply.embeddings)} x {len(reply.embeddings[0])} numbers"
    calls = (f"[call] {call.name} {call.arguments}" for call in reply.tool_calls)
    reasoning = reply.reasoning and f"[reasoning] {reply.reasoning}"
    return "\n".join(filter(None, (reasoning, reply.text, *calls)))


def _sent(folder: Path, exchange: Exchange, room: int) -> Sent:
    body = read_body(folder, exchange)
    if body is None:
        return Sent(exchange, not_shown=exchange.media)
    media = media_in_body(exchange.content_type, body)
    previews = [_preview(medium) for medium in media[: _PER_REQUEST if room > 0 else 0]]
    prompt = readable(prompt_in_body(exchange.content_type, body))
    parameters = in_a_line(parameters_of(exchange, body))
    return Sent(exchange, prompt, previews, len(media) - len(previews), parameters)


def _preview(medium: Media) -> Preview:
    caption = f"{medium.mime}, {max(1, round(len(medium.data) / 1000)):,} kB"
    if medium.kind == "audio":
        fits = len(medium.data) <= _LARGEST_SOUND
        # Browsers tell a sound's format by its content.
        return Preview("audio", _url("audio/wav", medium.data) if fits else "", caption)
    try:
        frames = _frames(medium.data) if medium.kind == "video" else [open_image(medium.data)]
        caption = f"{frames[0].width}x{frames[0].height} {caption}"
        for frame in frames:
            frame.thumbnail((_SIDE, _SIDE))
        strip = Image.new("RGB", (frames[0].width * len(frames), frames[0].height), "white")
        for place, frame in enumerate(frame.convert("RGBA") for frame in frames):
            strip.paste(frame, (place * frames[0].width, 0), frame)
    # Probes send damaged media on purpose, and decoders raise errors of many unrelated types.
    except Exception:
        return Preview(medium.kind, "", caption)
    encoded = io.BytesIO()
    strip.save(encoded, "JPEG", quality=80)
    return Preview(medium.kind, _url("image/jpeg", encoded.getvalue()), caption)


def _frames(data: bytes) -> list[Image.Image]:
    """A few frames, spread over the clip's first seconds."""
    with open_recording(data) as clip:
        step = min(max(clip.streams.video[0].frames // _FRAMES, 1), 30)
        frames = itertools.islice(clip.decode(video=0), 0, step * _FRAMES, step)
        return [Image.fromarray(frame.to_ndarray(format="rgb24")) for frame in frames]


def _url(mime: str, data: bytes) -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"
