"""The one way to make a parrot say something: for checks, `explore`, pairs and the pytest fixture.

A script is text. It may hold markers such as `<tool_call>`, `DIE` for a throw of the `DICE`, and
`END` for an end token. End tokens follow it, so where the end is forbidden, as by `min_tokens` or
by llama.cpp's `ignore_eos`, the parrot goes on with `RUNNER_UP`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from msgspec.structs import replace

from servegate._apis.table import endpoint_named
from servegate._checks.outcomes import NotSupported
from servegate._checks.parrot_prompts import ParrotPrompts
from servegate._models.chat_template import render
from servegate._models.family_template import template_of
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.script import DICE, DIE, END, LAG
from servegate._models.turns import Style, Turn, Written
from servegate._plan.servers import Server
from servegate._records.exchange import Exchange
from servegate._records.request import Message, Request
from servegate._traffic.client.client import Client
from servegate._traffic.workloads.recorded_lines import Expected, ExpectedCall

# What a budget has beyond the script's tokens.
SPARE_BUDGET = 8
_AT_ONCE = 4


@dataclass(frozen=True)
class Scripted:
    """A request on which the parrot generates exactly `script`, and then ends its turn."""

    request: Request
    script: str
    # The reply, unless a setting of the request cuts the script short or steers the parrot.
    right: Expected


def right_reply(turn: Turn, face: str = next(iter(DICE))) -> Expected:
    """What a server makes of this turn. Each die shows `face`, by default the greedy one."""

    def thrown(value: Any) -> Any:
        return value.replace(DIE, face) if isinstance(value, str) else value

    return Expected(
        text=thrown(turn.text.partition(END)[0]),
        reasoning=thrown(turn.reasoning) or None,
        tool_calls=[
            ExpectedCall(call.name, {key: thrown(value) for key, value in call.arguments.items()})
            for call in turn.calls
        ],
        finish_reason="tool_calls" if turn.calls else "stop",
    )


def _plain_request(*turns: Message, max_tokens: int | None = None, **fields: Any) -> Request:
    return Request(messages=turns, max_tokens=max_tokens, **fields)


@dataclass(frozen=True)
class ParrotDriver:
    """Writes requests for one parrot. Raises `CannotScript` where no prompt can be made."""

    _prompts: ParrotPrompts
    # In a check, these two are `Probe.request` and `Probe.token_ids`.
    _new_request: Callable[..., Request] = _plain_request
    _token_ids: Callable[[str], list[int] | None] = lambda text: None
    # A check may rest on where each token of its script is, so no tags may be added to that.
    _counts_tokens: bool = False

    @classmethod
    def connect(cls, spec: Server, client: Client) -> Self:
        """Measure a running parrot. A check has `parrot_of` for this."""
        prompts = ParrotPrompts(
            spec, client, lambda some: client.send_all(some, concurrency=_AT_ONCE)
        )
        prompts.measure()
        return cls(prompts)

    def say(
        self,
        turn: Turn | str,
        api: str | None = None,
        *,
        before: Sequence[Message] = (),
        like: Request | None = None,
        **fields: Any,
    ) -> Scripted:
        """A request on which the parrot says `turn`, and its right reply.

        A `Turn` is written as the chat template would, or raises `Unwritable`. Text is said as it
        is, unless the template wants tags around it. It follows the turns `before` in a new
        request with these `fields`, or the turns of the request `like`. Unless `fields` set a
        budget, that is a little more than the script needs.
        """
        return self.say_all([turn], api, before=before, like=like, **fields)[0]

    def say_all(
        self,
        turns: Sequence[Turn | str],
        api: str | None = None,
        *,
        before: Sequence[Message] = (),
        like: Request | None = None,
        **fields: Any,
    ) -> list[Scripted]:
        """`say` for many turns, with whatever must be measured sent at once."""
        like = like or self._new_request(*before, **fields, **({"api": api} if api else {}))
        if endpoint_named(like.api).templated and self.style.wraps_text:
            turns = [self._wrapped(turn) for turn in turns]
        scripts = [self.script(turn) for turn in turns]
        requests, said = self._prompts.requests(scripts, like), []
        for turn, script, request in zip(turns, scripts, requests, strict=True):
            if not fields.keys() & {"max_tokens", "tokens"}:
                request = replace(request, max_tokens=self.count(script) + SPARE_BUDGET)
            # No parser reads a completion.
            is_parsed = endpoint_named(like.api).templated
            right = right_reply(turn if is_parsed and isinstance(turn, Turn) else Turn(script))
            said.append(Scripted(request, script, right))
        return said

    def _wrapped(self, turn: Turn | str) -> Turn | str:
        if isinstance(turn, Turn | Written):
            return turn
        if not self._counts_tokens:
            return Turn(turn)
        tags = " and ".join(repr(text.strip()) for text in self.style.around_text if text.strip())
        raise NotSupported(
            f"this chat template wants {tags} in every answer, and the check needs bare text: "
            "run it on the built-in template"
        )

    def prepare(self, turn: Turn | str, apis: Iterable[str], **fields: Any) -> None:
        """Make `say` quick on each of these APIs, by measuring their templates together."""
        requests = [self._new_request(api=api, **fields) for api in apis]
        self._prompts.measure_tails(self.script(turn), requests)

    def room(self, like: Request) -> tuple[Request, int]:
        """`like` for a plain answer, and how many positions of its last turn the parrot repeats."""
        return self._prompts.room("", like)

    def distance(self, turns: Sequence[Message]) -> int:
        """The tokens from the end of the first turn's text to the end of the last one's."""
        texts = [DIE, *(turn.text for turn in turns[1:-1]), turns[-1].text + DIE]
        chat = [{"role": one.role, "content": text} for one, text in zip(turns, texts, strict=True)]
        between = render(template_of(self._prompts.family), chat).split(DIE)[1]
        return self._prompts.own_count(between)

    @property
    def style(self) -> Style:
        """How its chat template writes calls and reasoning."""
        return self._prompts.style

    def script(self, turn: Turn | str) -> str:
        """What the parrot generates for this turn."""
        if isinstance(turn, str):
            return turn
        return self.style.write(turn.text, turn.calls, turn.reasoning)

    def thinking(self, on: bool) -> Mapping[str, Any]:
        """The fields that switch thinking on or off, whatever the script. They may be none."""
        return self._prompts.fields_of((self.style.on if on else self.style.off).variables)

    def count(self, turn: Turn | str) -> int:
        """How many tokens it generates for this turn. The end token is not counted."""
        return self._prompts.count([self.script(turn)])[0]

    @property
    def longest_script(self) -> int:
        """The most tokens that a script can have in a plain chat request."""
        return LAG - self._prompts.tail - 1

    @property
    def has_own_tokenizer(self) -> bool:
        """Whether it splits text as the built-in tokenizer does, and not as a real model's."""
        return self._prompts.own_tokenizer

    @property
    def has_own_frame(self) -> bool:
        """Whether a lone user turn gets as many tokens as `prompt_tokens` says, thinking aside."""
        prompts = self._prompts
        # llama.cpp trims the template that it reports.
        is_ours = self.style.on.template.strip() == template_of(prompts.family).strip()
        return (
            is_ours
            and prompts.own_tokenizer
            and (prompts.frame, prompts.tail) in prompts.own_frames()
        )

    @property
    def reports_usage(self) -> bool:
        return self._prompts.frame is not None

    def token_id(self, text: str) -> int:
        """The id of the one token that has this text, such as a face of the `DICE`."""
        if self.has_own_tokenizer:
            return own.pieces().index(text.encode())
        if tokenizer := self._prompts.built_tokenizer:
            return tokenizer.word(text)
        match self._token_ids(text):
            case [token]:
                return token
        raise NotSupported("the ids of this parrot's tokens cannot be learnt")

    def token_ids(self, script: str) -> list[int] | None:
        """None unless it has the built-in tokenizer."""
        if not (tokenizer := self.has_own_tokenizer and self._prompts.built_tokenizer):
            return None
        ids, pieces = tokenizer.ids, self._prompts.own_pieces(script)
        # An added token is spelt as it is.
        return [
            ids.get(own.spell(one)) or ids.get(one.decode(errors="replace"), 0) for one in pieces
        ]

    def was_steered(self, script: str, reply: Exchange) -> bool:
        """Whether a grammar kept the parrot from this script, for which it had budget enough."""
        if reply.token_ids and (wanted := self.token_ids(script)) is not None:
            goes_on = len(reply.token_ids) > len(wanted) + 1
            return goes_on or wanted[: len(reply.token_ids)] != reply.token_ids[: len(wanted)]
        made = reply.output_tokens
        return bool(made and reply.n == 1 and made - self.count(script) not in (0, 1))

    def prompt_tokens(
        self, prompt: str | Sequence[Mapping[str, Any]], tools: Sequence[Mapping[str, Any]] = ()
    ) -> int:
        """The tokens of a text or a chat, by the built-in tokenizer and its family's template."""
        if not isinstance(prompt, str):
            prompt = render(template_of(self._prompts.family), prompt, tools=tools, prompt=True)
        return self._prompts.own_count(prompt)
