"""Making prompts on which a parrot says a given script.

A parrot repeats the last `LAG` tokens of its prompt. So the script must start exactly that far from
the end, and be followed by end tokens and then by the chat template's tail. That takes two numbers.

The tail's length is read off a ruler: a prompt of `LAG` one-token letters, in which any three in a
row occur once. The letters that come back say where the parrot began. The script's length is
counted here if the server has our own tokenizer, or else by its tokenize route, or else as a
difference of `prompt_tokens`.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from string import ascii_lowercase
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._apis.table import endpoint_named
from servegate._checks.outcomes import Unjudged
from servegate._models.chat_template import render
from servegate._models.family_template import template_of
from servegate._models.model import model_of
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.build import (
    family_of,
    markers_of,
    style_of,
    tokenizer_kind,
    tokenizer_of,
)
from servegate._models.parrot.harmony import spellings
from servegate._models.parrot.script import DIE, END, LAG, MARKER, RUNNER_UP, stand_in
from servegate._models.parrot.tokenizer import Tokenizer, control_tokens
from servegate._models.turns import Style
from servegate._plan.servers import Server
from servegate._records.exchange import Exchange
from servegate._records.request import Message, Request
from servegate._system.text import shorten
from servegate._traffic.client.client import Client
from servegate._traffic.client.tokenize import token_counter

Send = Callable[[Sequence[Request]], list[Exchange]]
# Fields of a body that can change what a template writes after the last message.
SHAPING = (
    "chat_template_kwargs", "add_generation_prompt", "continue_final_message", "reasoning",
    "reasoning_effort", "thinking",
)  # fmt: skip
_SAMPLE = 'The quick fox said {"name": "Zoë", "n": 1024}\n\n  and then, 日本語 didn\'t stop.'
_SPARES = (END + DIE) * 8
# The tokens that `_counting` adds to a text.
_AROUND = 2 + LAG


class CannotScript(Unjudged):
    """No prompt could be made. `reason` is a word for why, and `detail` a sentence."""

    def __init__(self, reason: str, detail: str, reply: Exchange | None = None) -> None:
        super().__init__(f"the parrot cannot be given a script: {detail}", reply)
        self.reason, self.detail = reason, detail


class ParrotPrompts:
    """Makes the prompts for one server, and remembers all that it learns. Call `measure` first."""

    def __init__(self, spec: Server, client: Client, send: Send) -> None:
        self._spec, self._client, self._sender = spec, client, send
        self.family = family_of(spec)
        self._spellings = spellings(self.family) if tokenizer_kind(spec) == "harmony" else {}
        self._counts: dict[str, int] = {}
        self._tails: dict[bytes, int] = {}
        self._route: Callable[[str], int] | None = None
        # Whether the server counts as our own tokenizer does, and has the spare tokens.
        self.own_tokenizer = self.has_spares = False
        # The tokens of a chat prompt that are not the message's, and those of them that follow it.
        self.frame: int | None = None
        self.tail = 0

    def measure(self) -> None:
        """Learn the tokenizer and the plain chat's tail, in four requests at once."""
        sample = _SAMPLE + "".join([END, DIE, *map(stand_in, self._markers)])
        first = self._with_thinking("", ruler())
        ruled, *counted = self._send([first, *map(self._counting, ("", _SPARES, sample))])
        # A parser may refuse letters that the template's tags do not lead in.
        for reply in counted if self.style.wraps_text else (ruled, *counted):
            if not reply.ok:
                raise CannotScript(
                    "unanswered", f"a plain chat request failed: {reply.error}", reply
                )
        tail = read_ruler(ruled)
        match [reply.prompt_tokens for reply in counted]:
            case [int(empty), int(spares), int(sampled)] if empty:
                self.frame = empty - _AROUND
                self.has_spares = spares - empty == 16
                self.own_tokenizer = sampled - empty == self.own_count(sample)
            case _:
                # With no usage to go by, only our own tokenizer can be counted.
                self.has_spares = self.own_tokenizer = tail is not None
        if not self.has_spares:
            message = f"its tokenizer does not have the parrot's spare tokens, such as {END}"
            raise CannotScript("spare_tokens", message, counted[1])
        if not (self.own_tokenizer or self._spellings) and (
            route := token_counter(self._client, None)
        ):
            self._route = route if route(END + _SPARES) - route(END) == 16 else None
        if tail is None and (tail := self._rendered_tail(first)) is None:
            raise CannotScript("not_repeated", _NOT_REPEATED, ruled)
        self.tail = self._tails[_shape(first)] = tail

    def own_count(self, text: str) -> int:
        """How many tokens the built-in tokenizer makes of it."""
        return len(self.own_pieces(text))

    def own_pieces(self, text: str) -> list[bytes]:
        markers = (*self._markers, *map(stand_in, self._markers))
        return own.encode(text, (END, DIE, *markers, *control_tokens(self.family)))

    def own_frames(self) -> set[tuple[int, int]]:
        """The `frame` and the `tail` that its template describes, with thinking on and off."""
        messages, template = [{"role": "user", "content": END}], self.style.on.template
        prompts = (
            render(template, messages, prompt=True, enable_thinking=on) for on in (True, False)
        )
        counts = ([*map(self.own_count, prompt.split(END))] for prompt in prompts)
        return {(head + tail, tail) for head, tail in counts}

    def fields_of(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """What gives the chat template these variables."""
        field = self._client.target.engine.parsers.template_variables
        return {field: dict(variables)} if field and variables else {}

    def count(self, scripts: Sequence[str]) -> list[int]:
        """How many tokens each script generates, without the end token."""
        return self._count(self._masked(scripts))

    def requests(self, scripts: Sequence[str], like: Request) -> list[Request]:
        """For each script, `like` with one more user turn, on which the parrot says that."""
        texts, made = self._masked(scripts), []
        for script, text, count in zip(scripts, texts, self._count(texts), strict=True):
            request, room = self.room(script, like)
            if count >= room:
                raise CannotScript(
                    "too_long",
                    f"a script of {count} tokens is longer than the {room - 1} that the parrot "
                    f"can say here: {shorten(script, 60)!r}",
                )
            # The first token keeps the script apart from whatever the template puts before it.
            turn = Message("user", (self._spelt(END + text + END * (room - count)),))
            made.append(replace(request, messages=(*request.messages, turn)))
        return made

    def room(self, script: str, like: Request) -> tuple[Request, int]:
        """`like` as this script needs it, and how many of its last turn's tokens are repeated."""
        request = self._with_thinking(script, like)
        return request, LAG - self._tails_of([request])[0]

    def measure_tails(self, script: str, likes: Iterable[Request]) -> None:
        """Measure at once what `requests` would measure for each of these in turn."""
        self._tails_of([self._with_thinking(script, like) for like in likes])

    @cached_property
    def style(self) -> Style:
        engine, served = self._client.target.engine, None
        if (page := engine.chat_template) and not self._spec.builds_parrot:
            served = page.value_in(self._client.get(page.path).json())
        return style_of(self._spec, engine.name, served if isinstance(served, str) else None)

    @cached_property
    def built_tokenizer(self) -> Tokenizer | None:
        """Its tokenizer, if servegate built this parrot."""
        return tokenizer_of(self._spec) if self._spec.builds_parrot else None

    def _send(self, requests: Sequence[Request]) -> list[Exchange]:
        """Each has one message."""
        texts = ((one, self._spelt(one.messages[0].text)) for one in requests)
        return self._sender([replace(one, messages=(Message("user", (t,)),)) for one, t in texts])

    def _counting(self, text: str) -> Request:
        """In a short prompt the parrot copies any token, and half a character can get an error."""
        # Where every answer needs tags, a parser may refuse a bare word.
        said = END if self.style.wraps_text else RUNNER_UP
        return replace(
            ruler(), messages=(Message("user", (END + text + END + said * LAG,)),), max_tokens=1
        )

    def _spelt(self, text: str) -> str:
        for spare, spelling in self._spellings.items():
            text = text.replace(spare, spelling)
        return text

    def _with_thinking(self, script: str, like: Request) -> Request:
        if not endpoint_named(like.api).templated:
            return like
        variables = self.style.variables_for(script)
        # The default template reasons only if the script does, however a server sets it.
        if variables == self.style.off.variables and self._may_leave_thinking:
            return like
        fields = self.fields_of(variables)
        if variables != self.style.off.variables and not self._may_leave_thinking:
            fields |= self._client.target.engine.parsers.thinking_on.get(like.api, {})
        return replace(like, extra_body={**fields, **like.extra_body})

    @cached_property
    def _may_leave_thinking(self) -> bool:
        """Whether a script with no reasoning may leave thinking as the server has it."""
        if model_of(self._spec).family_name:
            return False
        if self._client.target.engine.parsers.from_template:
            # Its parser follows the prompt, and lets part of an empty reasoning into the text.
            return not (self.style.on.opens_reasoning or self.style.wraps_text)
        return self.style.on.template == template_of(self.family)

    @cached_property
    def _markers(self) -> list[str]:
        return markers_of(self._spec, self.style)

    def _rendered_tail(self, request: Request) -> int | None:
        """For a template in which letters alone are no answer, so that a ruler cannot be read."""
        if not (self.style.wraps_text and endpoint_named(request.api).templated):
            return None
        field = self._client.target.engine.parsers.template_variables
        writer = dataclasses.replace(
            self.style.on, variables=request.extra_body.get(field or "", {})
        )
        return self.count([writer.prompt([tool.name for tool in request.tools])])[0]

    def _masked(self, scripts: Sequence[str]) -> list[str]:
        """The scripts with a stand-in for each marker that has one."""
        markers = self._markers
        if not self.own_tokenizer:
            seen = {found for text in scripts for found in MARKER.findall(text)}
            maybe = sorted(seen.union(m for m in markers if any(m in text for text in scripts)))
            counts = self._count([*map(stand_in, maybe)])
            markers = [marker for marker, count in zip(maybe, counts, strict=True) if count == 1]
        if not markers:
            return [*scripts]
        pattern = re.compile("|".join(map(re.escape, sorted(markers, key=len, reverse=True))))
        return [pattern.sub(lambda found: stand_in(found[0]), script) for script in scripts]

    def _count(self, texts: Sequence[str]) -> list[int]:
        new = [text for text in dict.fromkeys(texts) if text not in self._counts]
        if self.own_tokenizer:
            self._counts |= {text: self.own_count(text) for text in new}
        elif self._route and new:
            around = self._route(END + END)
            self._counts |= {text: self._route(END + text + END) - around for text in new}
        elif new:
            for text, reply in zip(new, self._send([*map(self._counting, new)]), strict=True):
                if reply.prompt_tokens is None or self.frame is None:
                    why = reply.error or "the reply has no usage"
                    raise CannotScript("uncounted", f"a script could not be counted: {why}", reply)
                self._counts[text] = reply.prompt_tokens - self.frame - _AROUND
        return [self._counts[text] for text in texts]

    def _tails_of(self, requests: Sequence[Request]) -> list[int]:
        rulers = [(_shape(one), one) for one in map(_ruler_like, requests)]
        if new := {shape: one for shape, one in rulers if shape not in self._tails}:
            for (shape, one), reply in zip(new.items(), self._send([*new.values()]), strict=True):
                # Where that fails, the caller's own request shows how, and the caller judges it.
                usual = self.tail if endpoint_named(one.api).templated else 0
                found = (read_ruler(reply), self._rendered_tail(one), usual)
                self._tails[shape] = next(tail for tail in found if tail is not None)
        return [self._tails[shape] for shape, _ in rulers]


_NOT_REPEATED = f"it does not repeat its prompt from {LAG} tokens back"


def ruler(api: str = "chat") -> Request:
    """The request whose reply `read_ruler` takes."""
    turn = Message("user", (END + _letters(),))
    # Four letters are read. The rest is room for a server that cuts a budget short.
    return Request(messages=(turn,), max_tokens=8, api=api, stream=False, allow_empty=True)


def words_in(reply: Exchange) -> list[str]:
    """All that was generated, however a parser divided it, less tags that a template began with."""
    return MARKER.sub(" ", reply.reasoning + " " + reply.text).split()


def read_ruler(reply: Exchange) -> int | None:
    """How many tokens followed the ruler in the prompt. None if the reply is no part of it."""
    letters = words_in(reply)[:4]
    if not reply.ok or len(letters) < 4:
        return None
    place = _letters().find(" " + " ".join(letters))
    return place // 2 if place >= 0 else None


@cache
def _letters() -> str:
    triples = (
        (ascii_lowercase[n // 13], ascii_lowercase[13 + n % 13], ascii_lowercase[10 + n % 3])
        for n in range(LAG // 3)
    )
    return "".join(f" {letter}" for triple in triples for letter in triple)


def _ruler_like(request: Request) -> Request:
    return replace(
        ruler(request.api),
        tools=request.tools,
        tool_choice="none" if request.tool_choice == "none" else None,
        extra_body={k: v for k, v in request.extra_body.items() if k in SHAPING},
    )


def _shape(measure: Request) -> bytes:
    shaping = measure.api, bool(measure.tools), measure.tool_choice, measure.extra_body
    return msgspec.json.encode(shaping, order="sorted")
