"""Sends the fixed prompts with logprobs, cold or warm, and keeps their snapshots."""

import datetime
import hashlib
import uuid
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from servegate._checks.logprobs import scores
from servegate._checks.outcomes import Wrong, refused, unanswered, unsupported
from servegate._checks.probe import Probe
from servegate._engines.arithmetic import arithmetic_of
from servegate._records.exchange import Exchange
from servegate._records.request import Media, Message, Request
from servegate._records.snapshot import ALONE, Snapshot, as_line

_RIVALS = 5
_KEPT_RIVALS = 3


class Answer(Struct, frozen=True):
    """A fixed prompt under its name, and the reply."""

    name: str
    request: Request
    reply: Exchange

    @property
    def text(self) -> str:
        return self.reply.reasoning + self.reply.text


class Asker:
    """Learns what the server takes from its first replies, and asks in that way from then on."""

    def __init__(self, server: Probe) -> None:
        self.server = server
        self.arithmetic = arithmetic_of(server.engine.name)
        self.scored = server.engine.dialect.logprobs
        # Whether it takes the engine's own fields, which a gateway may refuse.
        self.native = True

    def request(self, *parts: str | Media | Message, tokens: int, **fields: Any) -> Request:
        """The budget stays small on a model that reasons, whose reasoning is as good as text."""
        return self.server.request(*parts, max_tokens=tokens, allow_empty=True, **fields)

    def new_cache(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The fields of a request that nothing cached can serve, and of those that may reuse it."""
        if not (self.native and self.arithmetic.cold):
            return {}, {}
        # Not from the run's seed: the server may have seen a run with the same one.
        word = uuid.uuid4().hex
        return self.arithmetic.cold(word), self.arithmetic.warm(word)

    def dressed(self, request: Request, cache: dict[str, Any] | None = None) -> Request:
        """The request with logprobs and token ids. It is cold, unless `cache` has other fields."""
        if request.api == "transcription":
            return request
        fields = self.new_cache()[0] if cache is None else cache
        fields = {**fields, **self.arithmetic.token_ids} if self.native else {}
        rivals = _RIVALS if self.scored else None
        return replace(request, top_logprobs=rivals, extra_body=request.extra_body | fields)

    def first(self, name: str, request: Request) -> Answer:
        """Ask for less for as long as the server refuses."""
        offers = [(True, self.scored), (False, self.scored), (True, False), (False, False)]
        sent: list[Request] = []
        for self.native, self.scored in dict.fromkeys(offers):
            if (dressed := self.dressed(request)) not in sent:
                sent.append(dressed)
                reply = self.server.send(dressed, f"the prompt '{name}'")
                if not refused(reply):
                    break
        return self.answer(name, request, reply)

    def ask(self, name: str, request: Request, cache: dict[str, Any] | None = None) -> Answer:
        return self.answer(name, request, self._send(name, request, cache))

    def attempt(
        self, name: str, request: Request, cache: dict[str, Any] | None = None
    ) -> Answer | None:
        """`ask`, but None if the server refuses."""
        reply = self._send(name, request, cache)
        return None if unsupported(reply) else self.answer(name, request, reply)

    def _send(self, name: str, request: Request, cache: dict[str, Any] | None) -> Exchange:
        return self.server.send(self.dressed(request, cache), f"the prompt '{name}'")

    def answer(self, name: str, request: Request, reply: Exchange) -> Answer:
        if not reply.ok:
            raise unanswered(f"the prompt '{name}'", reply)
        if reply.nan_logprobs:
            message = f"a logprob of the answer to '{name}' is not a number"
            raise Wrong("nan_logprobs", message, reply, expected="finite logprobs", received="NaN")
        return Answer(name, request, reply)

    def keep(self, answer: Answer, sent: str = ALONE) -> Answer:
        """Save its snapshot with the run's results."""
        request, server = answer.request, self.server
        # An image is known by what it shows, since encoders differ in their bytes.
        turns = [(turn.role, [_shown(part) for part in turn.parts]) for turn in request.messages]
        day = server.gathered(_day_in_template) if request.api == "chat" else ""
        asked = msgspec.msgpack.encode([request.api, request.max_tokens, turns, day])
        rows = [dict(list(row.items())[:_KEPT_RIVALS]) for row in scores(answer.reply)]
        name = answer.name if sent == ALONE else f"{answer.name} {sent}"
        server.site.snapshots[name] = Snapshot(
            request=hashlib.sha256(asked).hexdigest()[:12],
            sent=sent,
            media=next((media.kind for media in request.media), None),
            prompt_tokens=answer.reply.prompt_tokens,
            text=answer.text,
            logprobs=list(map(as_line, rows)),
        )
        return answer


def _shown(part: str | Media) -> str | bytes | None:
    if isinstance(part, str):
        return part
    return part.content if part.kind == "image" else part.data


def _day_in_template(server: Probe) -> str:
    """What tells today's prompts from tomorrow's, if the chat template holds the date."""
    today, client = datetime.date.today(), server.site.client
    if rendering := arithmetic_of(server.engine.name).rendering:
        body = {"model": client.target.model, "messages": [{"role": "user", "content": "Hello"}]}
        match client.post(rendering[0], body | dict(rendering[1])).json():
            case {"prompt": str() as pieces} | {"token_strs": list() as pieces}:
                text = "".join(map(str, pieces))
                return text if str(today.year) in text else ""
    folder = server.site.live.model_folder
    files = [*folder.glob("chat_template.*"), folder / "tokenizer_config.json"] if folder else []
    files = [server.spec.chat_template] if server.spec.chat_template else files
    dated = any(file.is_file() and b"strftime_now" in file.read_bytes() for file in files)
    return today.isoformat() if dated else ""
