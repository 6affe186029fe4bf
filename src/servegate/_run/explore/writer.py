"""Puts a request's features into the bytes that are sent, for one live server."""

import random
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

from msgspec.structs import replace

from servegate._apis.apis import encode
from servegate._checks.number_media import number_media
from servegate._checks.parrot_driver import ParrotDriver
from servegate._checks.probe import Probe
from servegate._records.request import Media, Message, RawRequest, Request
from servegate._run.explore import scripts
from servegate._run.explore.features import (
    APIS,
    FEATURES,
    GRAMMARS,
    MEDIA,
    PARROT_ONLY,
    Ask,
    Features,
    clash,
)
from servegate._traffic.workloads.recorded_lines import Expected

# The sizes of KV blocks and of prefill chunks, on one engine or another.
_BOUNDARIES = (16, 32, 64, 128, 512)
# Letters that keep a prompt out of the caches, and further ones that make a shared prefix.
_FRESH, _SHARED = 8, 270
# The most tokens of a request. A real model on a CPU is a hundred times slower than the parrot.
_ROOM_OF_A_PARROT, _ROOM_OF_A_MODEL = 1600, 640
# The tokens of the parrot's prompt with tools, and of a long answer.
_LEAST_ROOM = 1000
_SLOTS = 4
_TURNS = (
    Message("system", ("Be brief.",)),
    Message("user", ("Hello.",)),
    Message("assistant", ("Hello. What can I do?",)),
)
# With a reasoning parser, vLLM holds a completion's grammar back until it has seen reasoning end.
_NO_REASONING = "<think></think>"
# Each leaves the parrot one likely token, and its dice one face, but for the first two.
_SAMPLING: dict[str, dict[str, Any]] = {
    "temperature": {"temperature": 0.5},
    "penalties": {"presence_penalty": 0.3, "frequency_penalty": 0.2},
    "top_k": {"temperature": 1.0, "top_k": 1},
    "top_p": {"temperature": 1.0, "top_p": 0.3},
    "min_p": {"temperature": 1.0, "min_p": 0.8},
}
_NEARLY_GREEDY = {"temperature": 0.5, "top_p": 0.01}
_TOWN = scripts.closed_object(town={"type": "string", "enum": ["Paris", "Rome"]})


@dataclass(frozen=True)
class Line:
    """A request that is ready to send. `right` is its reply, as far as that is known."""

    ask: Ask
    request: RawRequest
    right: Expected | None


class Writer:
    """Writes the requests of a search. Without a `parrot`, no reply is known in advance."""

    def __init__(self, server: Probe, parrot: ParrotDriver | None) -> None:
        self._server, self._parrot = server, parrot
        self._base: Features = frozenset({server.subject.text_api or "chat"} - {"chat"})
        self._frames: dict[Features, int | None] = {}
        context, launch = server.context_length(), server.engine.launch
        room = _ROOM_OF_A_PARROT if parrot else _ROOM_OF_A_MODEL
        # The most requests in a burst.
        self.crowd = 12 if parrot else 6
        roomy = server.model.built_as == "parrot" and not server.spec.context_length
        if context and launch and launch.parrot_context and not roomy:
            # Its slots share the context, and it fails the requests that overflow it together.
            room = min(room, context // _SLOTS)
            if parrot and room < _LEAST_ROOM:
                self.crowd = max(1, context // (2 * _LEAST_ROOM))
        self._room = min(room, context or _LEAST_ROOM)

    def features(self) -> list[str]:
        """Those that can be written for this server. It may still refuse some."""
        server, parrot = self._server, self._parrot
        engine = server.engine
        lacking = set(MEDIA) - set(server.model.modalities)
        lacking |= {"top_k", "min_p"} - engine.sampler.additions.keys()
        lacking |= {"logprobs"} if not engine.dialect.logprobs else set()
        lacking |= {"ignore_eos"} if not engine.dialect.ignore_eos else set()
        lacking |= set(APIS) if self._base else set()
        if parrot:
            style = parrot.style
            lacking |= {"call", "forced_call"} if not style.writes_calls else set()
            lacking |= {"reasoning"} if style.thinking is None else set()
            lacking |= {"logit_bias"} if not parrot.has_own_tokenizer else set()
        else:
            lacking |= PARROT_ONLY
        return [name for name in FEATURES if not (name in lacking or clash({name, *self._base}))]

    def avoided(self) -> list[Features]:
        """Features that this engine does not promise together."""
        if self._server.engine.sampler.formats_completions:
            return []
        return [frozenset({name, "completion"}) - self._base for name in ("schema", "json_mode")]

    def write(self, ask: Ask, salt: str) -> Line:
        """Another `salt` gives the same request, but for the letters that it begins with."""
        has = ask.features
        request, right = self._request(ask)
        frame = None if has & set(MEDIA) else self._frame(has)
        padding = self._padding(ask, frame, request.max_tokens)
        # An unknown server may leave what came from its cache out of the count.
        countable = not self._server.engine.generic
        if right and frame and countable and self._parrot and self._parrot.has_own_tokenizer:
            # A server may describe a format in the prompt.
            counted = None if has & set(GRAMMARS) else frame + padding
            right = replace(right, prompt_tokens=counted)
        if right and "n" in has:
            # Usage does not say how several choices share it.
            right = replace(right, prompt_tokens=None, output_tokens=None)
        target = self._server.client.target
        whole = self._opened(request, ask, salt, padding)
        payload = encode(whole, target.model, target.engine.dialect)
        frames = ask.random("hang_up").choice([1, 1, 2, 5, 11]) if "hang_up" in has else None
        raw = RawRequest(payload.path, payload.body, allow_empty=True, hang_up_after=frames)
        return Line(ask, raw, right)

    def _request(self, ask: Ask) -> tuple[Request, Expected | None]:
        has, server = ask.features | self._base, self._server
        turns = _TURNS if "turns" in has else ()
        api = next((name for name in APIS if name in has), "chat")
        fields = {"api": api, "stream": bool(has & {"stream", "hang_up"}), **self._sampling(ask)}
        if "tools" in has:
            fields["tools"] = (scripts.NOTE,)
        if parrot := self._parrot:
            is_adapted = "lora" in server.subject.features and ask.random("adapter").random() < 0.5
            is_adapted &= api not in server.engine.controls.without_adapters
            if is_adapted and not has & {"logprobs", "logit_bias"}:
                fields |= server.engine.controls.adapter(
                    server.client.target.model, scripts.ADAPTER, 0
                )
                ask = replace(ask, features=ask.features | {scripts.ADAPTER})
            script = scripts.script_for(ask, parrot)
            said = parrot.say(script.turn, before=turns, **fields | script.fields)
            return said.request, script.right
        question = " Once upon a time there" if api == "completion" else " Tell a long story."
        return server.request(*turns, question, **fields | _of_any_model(ask)), None

    def _sampling(self, ask: Ask) -> dict[str, Any]:
        has, names = ask.features, self._server.engine.sampler.additions
        fields = next((dict(one) for name, one in _SAMPLING.items() if name in has), {})
        if "logit_bias" in has and self._parrot:
            fields["logit_bias"] = {str(self._parrot.token_id(scripts.BIASED)): 10.0}
        if "n" in has:
            # vLLM takes `n` only with a temperature. So small a `top_p` is greedy all the same.
            fields = {"n": 2} | ({} if "temperature" in fields else _NEARLY_GREEDY) | fields
        if "seed" in has:
            fields["seed"] = ask.random("seed").getrandbits(31)
        if "logprobs" in has:
            fields["top_logprobs"] = ask.random("logprobs").choice([1, 2, 5])
        return {names.get(name, name): value for name, value in fields.items()}

    def _frame(self, has: Features) -> int | None:
        """The prompt's tokens before any padding, measured once for each shape of prompt."""
        shape = has & {*APIS, "turns", "tools", "reasoning"}
        shape |= {"tools"} if "call" in has else set()
        if shape not in self._frames:
            ask = Ask(shape)
            request = replace(self._request(ask)[0], max_tokens=1)
            reply = self._server.send(self._opened(request, ask, "frame", 0))
            self._frames[shape] = reply.prompt_tokens
        return self._frames[shape]

    def _padding(self, ask: Ask, frame: int | None, budget: int | None) -> int:
        """How many more letters bring the prompt to a boundary, or to one token beside it."""
        least = frame or 0
        spare = self._room - least - (budget or 200)
        shared = min(_SHARED, spare) if "shared_prefix" in ask.features else 0
        if "long_prompt" in ask.features:
            source = ask.random("prompt")
            size, beside = source.choice(_BOUNDARIES), source.choice([-1, 0, 1])
            paddings = [end - least for end in range(size + beside, self._room, size)]
            if fitting := [count for count in paddings if shared <= count <= spare]:
                return source.choice(fitting)
        return max(shared, 0)

    def _opened(self, request: Request, ask: Ask, salt: str, padding: int) -> Request:
        """`request`, with media and letters at the start of its last turn."""
        has = ask.features
        shares = has & {"shared_prefix", "same_prompt"}
        key = f"{salt} {ask.common if shares else ask.topic}"
        letters = random.Random(key).choices(ascii_lowercase, k=_FRESH + padding)
        opening = "Notes: " + " ".join(letters)
        if "json_mode" in has:
            # OpenAI refuses JSON mode unless the prompt has that word.
            opening += " JSON"
        if request.api == "completion" and has & set(GRAMMARS):
            opening += _NO_REASONING
        *earlier, last = request.messages
        parts = (*self._media(ask, key), opening + str(last.parts[0]))
        return replace(request, messages=(*earlier, replace(last, parts=parts)))

    def _media(self, ask: Ask, key: str) -> list[Media]:
        source, most = random.Random(key), min(2, self._server.spec.perception.images)
        return [
            number_media(kind, str(source.randrange(1000, 10000)))
            for kind in ask.features & set(MEDIA)
            for _ in range(ask.random("media").randint(1, most) if kind == "image" else 1)
        ]


def _of_any_model(ask: Ask) -> dict[str, Any]:
    """The fields that a script would bring."""
    has, sizes = ask.features, ask.random("length")
    short, long = sizes.randint(1, 4), sizes.randint(32, 48)
    fields: dict[str, Any] = {
        "max_tokens": short if "short_answer" in has else long if "long_answer" in has else 16,
        "schema": _TOWN if "schema" in has else None,
        "json_mode": "json_mode" in has,
        "ignore_eos": "ignore_eos" in has,
        "stop": (" the", ".") if "stop" in has else (),
    }
    return fields | (scripts.forced_call(ask) if "forced_call" in has else {})
