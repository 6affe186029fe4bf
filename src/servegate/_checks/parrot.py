"""What checks use to make the parrot say something. They declare `needs={"parrot"}`.

A script is text. It may hold markers such as `<tool_call>`, `DIE` for a throw of the `DICE`, and
`END` for an end token. End tokens follow it, so where the end is forbidden, as by `min_tokens` or
by llama.cpp's `ignore_eos`, the parrot goes on with `RUNNER_UP`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from servegate._checks.aiming import Aimer, CannotAim, read_ruler, ruler, words_in
from servegate._checks.outcomes import (
    Blocked,
    NotSupported,
    Outcome,
    Unjudged,
    Wrong,
    refused,
    unanswered,
)
from servegate._checks.probe import Probe
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.build import format_of, tokenizer_of
from servegate._models.parrot.script import DICE, DIE, END, LAG, RUNNER_UP
from servegate._models.parrot.tokenizer import Tokenizer
from servegate._plan.servers import Server
from servegate._records.request import Api, Message, Request
from servegate._servers.settings import given_flags

__all__ = [
    "DICE", "DIE", "END", "RUNNER_UP", "aim_ahead", "longest_script", "say", "say_all",
    "script_tokens", "token_id",
]  # fmt: skip

_TRIAL = "One fox, 27 birds and a quick dog went over the old bridge."
_SPARE_BUDGET = 8


def say(server: Probe, script: str, *, before: Sequence[Message] = (), **fields: Any) -> Request:
    """A request on which the parrot generates exactly `script`, and then ends its turn.

    `before` are earlier turns, and `fields` are those of `Probe.request`. Unless they set a budget,
    it is a little more than the script needs.
    """
    return say_all(server, [script], before=before, **fields)[0]


def say_all(
    server: Probe, scripts: Sequence[str], *, before: Sequence[Message] = (), **fields: Any
) -> list[Request]:
    """`say` for many scripts, with whatever must be measured sent at once."""
    with _aiming(server) as aimer:
        requests = aimer.aim(scripts, server.request(*before, **fields))
        if fields.keys() & {"max_tokens", "tokens"}:
            return requests
        budgets = (count + _SPARE_BUDGET for count in aimer.count(scripts))
        return [replace(r, max_tokens=n) for r, n in zip(requests, budgets, strict=True)]


def aim_ahead(server: Probe, script: str, apis: Iterable[Api], **fields: Any) -> None:
    """Make `say` quick on each of these APIs, by measuring their templates together."""
    with _aiming(server) as aimer:
        aimer.look_ahead(script, [server.request(api=api, **fields) for api in apis])


def script_tokens(server: Probe, script: str) -> int:
    """How many tokens the script generates. The end token is not counted."""
    with _aiming(server) as aimer:
        return aimer.count([script])[0]


def longest_script(server: Probe) -> int:
    """The most tokens that a script can have in a plain chat request."""
    with _aiming(server) as aimer:
        return LAG - aimer.tail - 1


def token_id(server: Probe, text: str) -> int:
    """The id of the one token that has this text, such as a face of the `DICE`."""
    with _aiming(server) as aimer:
        if aimer.own_tokenizer:
            return own.pieces().index(text.encode())
    if server.spec.builds_parrot:
        return server.gathered(_tokenizer).word(text)
    if route := server.engine.tokenize:
        client = server.site.client
        body = {"model": client.target.model, route.field: text, "add_special_tokens": False}
        match client.post(route.path, body).json():
            case {"tokens": [int(token)]}:
                return token
    raise NotSupported("the ids of this parrot's tokens cannot be learnt")


def _tokenizer(server: Probe) -> Tokenizer:
    return tokenizer_of(server.spec)


@dataclass(frozen=True)
class Trial:
    """What came of the first aiming. With a `problem`, no script can be trusted."""

    aimer: Aimer
    problem: Outcome | None = None


def first_trial(server: Probe) -> Trial:
    """Show that the server is a working parrot. For `Probe.gathered`."""
    markers = format_of(server.spec).markers
    aimer = Aimer(server.site.client, server.send_together, markers)
    try:
        try:
            aimer.meet()
        except CannotAim as problem:
            raise _blame(server, aimer, problem) from None
        if _all_ours(server.spec):
            _compare_with_our_own(server, aimer)
        like = server.request(api="chat", max_tokens=aimer.count([_TRIAL])[0] + _SPARE_BUDGET)
        reply = server.ask(aimer.aim([_TRIAL], like)[0], "a script")
        if words_in(reply) != _TRIAL.split():
            message = "the parrot did not say its script, so tokens or positions go wrong"
            raise Wrong("script", message, reply, expected=f'"{_TRIAL}"')
    except CannotAim as problem:
        return Trial(aimer, Unjudged(_CANNOT_AIM + problem.message, problem.reply))
    except Outcome as problem:
        return Trial(aimer, problem)
    return Trial(aimer)


_CANNOT_AIM = "the parrot cannot be aimed: "


@contextmanager
def _aiming(server: Probe) -> Iterator[Aimer]:
    trial = server.gathered(first_trial)
    if trial.problem:
        # The check `parrot` runs wherever another does, and reports this unless it is waived.
        if "parrot" in server.spec.waive:
            raise trial.problem
        raise Blocked("not judged, since the check `parrot` did not pass")
    try:
        yield trial.aimer
    except CannotAim as problem:
        raise Unjudged(_CANNOT_AIM + problem.message, problem.reply) from None


def _all_ours(spec: Server) -> bool:
    """Whether we built and launched it, and the plan changed neither tokenizer nor template."""
    flags = given_flags(spec.args, {})
    meddling = any(word in flag for flag in flags for word in ("template", "tokenizer", "jinja"))
    return spec.builds_parrot and not (spec.model or spec.chat_template or meddling)


def _blame(server: Probe, aimer: Aimer, problem: CannotAim) -> Outcome:
    """The engine is at fault only where neither the model nor the template can be."""
    reply = problem.reply
    assert reply is not None
    if _all_ours(server.spec) and "\ufffd" in (reply.error or ""):
        # It has copied half a character, from a place where it should not look.
        _insist_on_position(server)
    if not reply.ok and (_all_ours(server.spec) or not refused(reply)):
        return unanswered("a plain chat request", reply)
    broken = Wrong(problem.code, f"the engine runs the parrot wrongly: {problem.message}", reply)
    if _all_ours(server.spec):
        return broken
    if reply.ok and not (aimer.has_spares or server.spec.builds_parrot):
        return Unjudged(
            f"the server is declared a parrot, and is not one: {problem.message}. Serve the "
            "files that `servegate parrot DIR` writes, or leave `parrot` out",
            reply,
        )
    if aimer.has_spares:
        # A completion has no template to blame.
        plain = server.send(ruler("completion"))
        if plain.ok and read_ruler(plain) is None:
            return broken
    return Unjudged(
        f"{_CANNOT_AIM}{problem.message}. Its chat template must keep the last user message as it "
        f"is, and add fewer than {LAG} tokens after it",
        reply,
    )


def _compare_with_our_own(server: Probe, aimer: Aimer) -> None:
    """Measuring would absorb a fault that shifts everything alike, so compare with what we know."""
    if not aimer.own_tokenizer:
        message = "the engine splits a text into other tokens than the parrot's tokenizer does"
        raise Wrong("tokenizer", message)
    _insist_on_position(server)
    frames = {_frame(server.spec, thinking) for thinking in (True, False)}
    if aimer.frame is not None and (aimer.frame, aimer.tail) not in frames:
        words = "{} tokens around the message, {} of them after it"
        raise Wrong(
            "template",
            "the engine does not build the prompt that the chat template describes",
            expected=" or ".join(words.format(*frame) for frame in sorted(frames)),
            received=words.format(aimer.frame, aimer.tail),
        )


def _insist_on_position(server: Probe) -> None:
    plain = server.send(ruler("completion"))
    if plain.ok and server.engine.raw_completions and (place := read_ruler(plain)) != 0:
        message = f"a completion does not repeat its prompt from {LAG} tokens back"
        raise Wrong(
            "position", message if place is None else f"{message}, but {LAG - place}", plain
        )


def _frame(spec: Server, thinking: bool) -> tuple[int, int]:
    """How many tokens our template puts around a lone user message, and how many after it."""
    from jinja2.sandbox import SandboxedEnvironment

    calls = format_of(spec)
    template = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
        calls.template
    )
    prompt = template.render(
        messages=[{"role": "user", "content": END}],
        add_generation_prompt=True,
        enable_thinking=thinking,
        eos_token=own.END_OF_TURN,
    )
    added = (*calls.markers, own.START_OF_TURN, own.END_OF_TURN)
    head, tail = (len(own.encode(part, added)) for part in prompt.split(END))
    return head + tail, tail
