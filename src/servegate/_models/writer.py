"""Works out from a chat template what its model generates for a turn.

A template renders past turns as the model wrote them. So we render a question with the prompt for
an answer, and again with that answer. What the second has beyond the first, less the end of the
turn, is what the model would generate. Placeholders stand for the text and the reasoning, since
templates trim those, and cut them at markers.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from servegate._models.chat_template import TemplateError, render
from servegate._models.family import THINK

TEXT, THOUGHT = "Zebra", "Quartz"
TAG = re.compile(r"<[^<>\s=\"]+>|\[/?[A-Z_]+\]")
_QUESTION = "Go on."
_PIECE = re.compile(rf"{TAG.pattern}|\w+|\S")
_ENDS_A_TURN = re.compile(
    r"(?i)<[^<>\s]*(end.of.(turn|msg|sentence|text)|eot|eos|im_end|end_sampling|return)[^<>\s]*>"
)
_EMPTY_BLOCK = re.compile(rf"\s*({THINK[0]})?\s*{THINK[1]}\s*")


@dataclass(frozen=True)
class Call:
    """A tool call that a model writes."""

    name: str
    arguments: Mapping[str, Any]


class Unwritable(Exception):
    """The template cannot write this turn. The message says why."""


@dataclass(frozen=True)
class Writer:
    """One chat template under one set of variables."""

    template: str
    variables: Mapping[str, Any] = field(default_factory=dict)
    # The token that ends the model's turn, if that is known.
    end: str | None = None

    def write(self, text: str, calls: Sequence[Call] = (), reasoning: str = "") -> str:
        shown = TEXT if text else ""
        if not (reasoning or self.opens_reasoning):
            written = self.generated(shown, calls)
        elif self.thinking is None:
            raise Unwritable("the chat template has no place for reasoning")
        elif not (written := self._with_reasoning(shown, calls)):
            lead = THOUGHT.join(self.thinking) if reasoning else THINK[1]
            written = lead + _less_empty_block(self.generated(shown, calls))
        return re.sub(f"{TEXT}|{THOUGHT}", lambda at: text if at[0] == TEXT else reasoning, written)

    @cached_property
    def thinking(self) -> tuple[str, str] | None:
        """What the model writes before and after its reasoning, if it reasons."""
        prompt = self.prompt().rstrip()
        if prompt.endswith(THINK[1]):
            # The prompt closes the block, which is how a template switches reasoning off.
            return None
        if found := re.match(f"(.*?){THOUGHT}(.+?){TEXT}", self._with_reasoning(TEXT), re.DOTALL):
            return found[1], found[2]
        if THINK[0] in self.template or THINK[1] in self.template:
            # Many templates leave past reasoning out, and name its tags only to strip it.
            return "" if prompt.endswith(THINK[0]) else f"{THINK[0]}\n", f"\n{THINK[1]}\n\n"
        return None

    @cached_property
    def renders_reasoning(self) -> bool:
        return bool(self._with_reasoning(TEXT))

    @cached_property
    def opens_reasoning(self) -> bool:
        """Whether the prompt leaves the model inside its reasoning."""
        return self.thinking is not None and not self.thinking[0].strip()

    def prompt(self, tools: Sequence[str] = ()) -> str:
        """What follows the last user message in a prompt."""
        return self._after_question(None, tools)

    def generated(self, text: str, calls: Sequence[Call] = (), reasoning: str = "") -> str:
        """What the template renders of this turn, beyond the prompt and before the turn's end."""
        tools = list(dict.fromkeys(call.name for call in calls))
        prompt = self.prompt(tools)
        written, unmet = _beyond(prompt, self._turn(text, calls, reasoning, tools))
        if reasoning and unmet:
            raise Unwritable("the chat template renders reasoning where its prompt allows none")
        if prompt.rstrip().endswith(THINK[1]):
            written = _less_empty_block(written)
        if not calls:
            if text not in written:
                raise Unwritable("the chat template does not render an assistant's text")
            return written.removesuffix(self._ending)
        names = [call.name for call in calls]
        if any(written.count(name) < names.count(name) for name in names):
            several = len(calls) > 1
            raise Unwritable(
                f"the chat template renders {'only one call' if several else 'no calls'}"
            )
        written = self._less_ending(written)
        if text and calls[0].name not in written.partition(text)[2]:
            raise Unwritable("the chat template renders no text before a call")
        opening = self.thinking[0] if text and self.thinking else ""
        if opening.strip() and written.startswith(opening + text):
            raise Unwritable("the chat template renders text before a call as reasoning")
        if calls[-1].name not in written:
            raise Unwritable("the chat template renders a call as a turn of its own")
        return written

    def _with_reasoning(self, text: str, calls: Sequence[Call] = ()) -> str:
        """Empty if the template leaves the reasoning of such a turn out."""
        with suppress(Unwritable):
            written = self.generated(text, calls, THOUGHT)
            return written if THOUGHT in written else ""
        return ""

    @cached_property
    def _ending(self) -> str:
        """What follows a plain answer, and is not the model's to write."""
        written, _ = _beyond(self.prompt(), self._turn(TEXT, (), "", ()))
        lead, _, after = written.partition(TEXT)
        if self.end and self.end in after:
            return after[after.index(self.end) :]
        # Text that a tag opens may have one that closes it.
        is_wrapped = TAG.search(_less_empty_block(lead)) and (end := _ENDS_A_TURN.search(after))
        return after[end.start() :] if is_wrapped and end else after

    def _less_ending(self, written: str) -> str:
        """A turn with calls may have an end token of its own."""
        if found := _ENDS_A_TURN.search(written):
            return written[: found.start()].rstrip()
        written, ending = written.rstrip(), self._ending.strip()
        if written.endswith(ending):
            return written.removesuffix(ending).rstrip()
        if found := re.search(rf"({TAG.pattern})$", written):
            return written[: found.start()].rstrip()
        return written

    def _turn(self, text: str, calls: Sequence[Call], reasoning: str, tools: Sequence[str]) -> str:
        def answer(as_text: bool) -> dict[str, Any]:
            entries = []
            for number, call in enumerate(calls):
                given = call.arguments
                arguments = json.dumps(given, ensure_ascii=False) if as_text else given
                function = {"name": call.name, "arguments": arguments}
                # Mistral's templates demand an id of nine characters.
                entries.append({"id": f"call{number:05}", "type": "function", "function": function})
            # Some templates demand the first, and some refuse the last beside text.
            keys = ("reasoning_content", "reasoning", "thinking")[: 3 if reasoning else 1]
            fields = {"content": text, **dict.fromkeys(keys, reasoning)}
            return fields | {"tool_calls": entries} if calls else fields

        # Most templates take arguments as an object, and some only as JSON text.
        with suppress(Unwritable):
            return self._after_question(answer(as_text=False), tools)
        return self._after_question(answer(as_text=True), tools)

    def _after_question(self, answer: Mapping[str, Any] | None, tools: Sequence[str]) -> str:
        turns: list[Mapping[str, Any]] = [{"role": "user", "content": _QUESTION}]
        turns += [{"role": "assistant", **answer}] if answer else []
        key = {"type": "string", "description": "A text."}
        schema = {"type": "object", "properties": {"key": key}, "required": ["key"]}
        about = {"description": "A tool.", "parameters": schema}
        offered = [
            {
                "type": "function",
                "function": {"name": name, **about},
            }
            for name in tools
        ]
        try:
            whole = render(self.template, turns, tools=offered, prompt=not answer, **self.variables)
        except TemplateError as error:
            raise Unwritable(f"the chat template fails on such a turn ({error})") from None
        return whole.partition(_QUESTION)[2]


def _beyond(prompt: str, turn: str) -> tuple[str, str]:
    """What is left of the turn and of the prompt, once they part in more than white space."""
    if turn.startswith(prompt):
        return turn[len(prompt) :], ""
    in_prompt = in_turn = 0
    for ours, theirs in zip(_PIECE.finditer(prompt), _PIECE.finditer(turn), strict=False):
        if ours[0] != theirs[0]:
            break
        in_prompt, in_turn = ours.end(), theirs.end()
    rest, unmet = turn[in_turn:], prompt[in_prompt:]
    return rest.lstrip() if unmet[:1].isspace() else rest, unmet.strip()


def _less_empty_block(written: str) -> str:
    return written[found.end() :] if (found := _EMPTY_BLOCK.match(written)) else written
