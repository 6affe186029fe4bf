from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from servegate._apis.asked import Asked
from servegate._checks.define import Verdicts, check
from servegate._checks.outcomes import (
    NotSupported,
    Outcome,
    Untestable,
    Wrong,
    failure_code,
    quote,
    unsupported,
    way,
)
from servegate._checks.parrot import aim_ahead, say
from servegate._checks.probe import Probe
from servegate._checks.tools._exact import shown
from servegate._checks.tools._scenes import APIS, tool
from servegate._checks.tools._stage import apis_with_calls, style_of, verdicts
from servegate._checks.tools.tool_arguments import ended, is_probe, misfit_call
from servegate._engines.parsers import advice
from servegate._models.turns import Call, Unwritable
from servegate._records.exchange import Choice, Exchange
from servegate._records.request import Named, Request

# Few values fit, so a model that a grammar holds to them soon reaches the end of its call.
_COLOR = {"type": "string", "enum": ["red", "blue"]}
_TOOLS = (tool("paint", strict=True, color=_COLOR), tool("light", strict=True, color=_COLOR))
_NAMED = Named("light")
_ROOM = 48


@dataclass(frozen=True)
class _Trial:
    """`name` is how the codes of its faults begin."""

    name: str
    request: Request
    # In place of the name where a value is `padded`: off its script, a parrot may pad any.
    format: str | None = None


def _obeyed(request: Asked, reply: Exchange) -> bool:
    if is_probe(request) or request.tool_choice in (None, "auto") or not request.tools:
        return False
    for choice in reply.all_choices:
        if fault := _disobeys(request, reply, choice):
            # The codes are those of the probes, so that one known defect covers both.
            name = "named" if isinstance(request.tool_choice, Named) else request.tool_choice
            raise _wrong(f"{request.api}.{name}", request, reply, *fault)
    return True


@check(group="tools", needs={"chat"}, each=APIS, every_reply=_obeyed)
def tool_choice(server: Probe) -> Verdicts:
    """A named or required tool is called, with arguments that fit its schema; `none` calls none."""
    sent = [(t, reply) for t, reply in server.gathered(_choose) if t.request.api == server.part]
    taken = [(t, reply) for t, reply in sent if not unsupported(reply)]
    forced = [reply for t, reply in taken if t.request.tool_choice != "none"]
    if not forced:
        reply = sent[0][1]
        hint = "" if reply.status == 404 else f": {advice(server.engine.name, None, 'tool')}"
        raise NotSupported(f"not supported: {quote(reply)}{hint}", reply)
    faults = [_judge(trial, reply) for trial, reply in taken]
    if not any(faults) and not any(reply.tool_calls for reply in forced):
        raise Untestable("not judged, since the budget ended before any call", forced[0])
    return verdicts(faults, _proved(sent))


def _proved(sent: list[tuple[_Trial, Exchange]]) -> str:
    outcomes: dict[str, set[str]] = {}
    for trial, reply in sent:
        choice = trial.request.tool_choice
        shows = choice == "none" or reply.tool_calls
        word = "refused" if not reply.ok else "obeyed" if shows else "out of budget"
        outcomes.setdefault("named" if isinstance(choice, Named) else str(choice), set()).add(word)
    return "; ".join(f"{name}: {' or '.join(sorted(words))}" for name, words in outcomes.items())


def _choose(server: Probe) -> list[tuple[_Trial, Exchange]]:
    make = _of_any_model
    if server.site.subject.parrot:
        # A parrot shows whether there is a parser at all.
        apis_with_calls(server)
        aim_ahead(server, "", APIS, tools=_TOOLS, tool_choice="none")
        make = _of_the_parrot
    trials = [
        _Trial(trial.name, replace(trial.request, stream=stream), trial.format)
        for api in APIS
        for trial in make(server, {"api": api, "tools": _TOOLS, "allow_empty": True})
        for stream in (False, True)
    ]
    # A forced call may have a grammar, and only `schema_beside_plain` may mix those with others.
    forced = [trial for trial in trials if trial.request.tool_choice != "none"]
    plain = [trial for trial in trials if trial.request.tool_choice == "none"]
    sent: list[tuple[_Trial, Exchange]] = []
    for wave in (forced, plain):
        replies = server.send_together([trial.request for trial in wave], "a tool choice")
        sent += zip(wave, replies, strict=True)
    return sent


def _of_any_model(server: Probe, fields: dict[str, Any]) -> Iterator[_Trial]:
    """Each question asks for the opposite of its tool choice."""
    # Only an answer that ends within its budget shows that no call was made.
    fact = "What is the capital of France? Answer in one word."
    paint = "Paint it red with your tool."
    yield _Trial("named", server.request(fact, tokens=_ROOM, tool_choice=_NAMED, **fields))
    yield _Trial("required", server.request(fact, tokens=_ROOM, tool_choice="required", **fields))
    yield _Trial("none", server.request(paint, tokens=32, tool_choice="none", **fields))


def _of_the_parrot(server: Probe, fields: dict[str, Any]) -> Iterator[_Trial]:
    """Scripts that disobey, which the server must overrule.

    A trial's name has the format where a grammar of that format does the overruling.
    """
    style = style_of(server)

    def trial(name: str, choice: Any, script: str, **more: Any) -> _Trial:
        return _Trial(name, say(server, script, tool_choice=choice, **fields, **more), style.name)

    def call(name: str, color: str = "red") -> str:
        return style.write(calls=[Call(name, {"color": color})])

    # What follows forbidden prose is noise, so these need no room for a whole call.
    if fields["api"] == "chat":
        yield trial("named", _NAMED, style.write("Hi."))
    yield trial(f"{style.name}.required", "required", style.write("Hi."))
    yield trial("none", "none", call("paint"))
    yield trial("named", _NAMED, call("paint"), tokens=_ROOM)
    if style.family and style.family.bare_strings:
        yield trial(f"{style.name}.required_padded", "required", call("paint", "red\n"))
    if fields["api"] == "chat":
        yield trial(f"{style.name}.required_misfit", "required", call("paint", "green"))
        with suppress(Unwritable):
            two = [Call(name, {"color": "red"}) for name in ("paint", "light")]
            script = style.write(calls=two)
            yield trial(f"{style.name}.single", "required", script, parallel_tool_calls=False)


def _judge(trial: _Trial, reply: Exchange) -> Outcome | None:
    sent = trial.request
    asked = Asked(api=sent.api, stream=sent.stream, tools=sent.tools, tool_choice=sent.tool_choice)
    choice = reply.all_choices[0]
    fault = _disobeys(asked, reply, choice)
    if not reply.ok:
        fault = failure_code(reply), f"the request failed with {quote(reply)}"
    elif sent.extra_body.get("parallel_tool_calls") is False and len(choice.tool_calls) > 1:
        fault = "several_calls", "`parallel_tool_calls` is false, and the reply has several calls"
    elif not fault and ended(asked, reply, choice):
        fault = misfit_call(asked, choice)
    if fault is None:
        return None
    name = trial.format if trial.format and fault[0] == "padded" else trial.name
    return _wrong(name, asked, reply, *fault)


def _disobeys(request: Asked, reply: Exchange, choice: Choice) -> tuple[str, str] | None:
    wanted, calls = request.tool_choice, choice.tool_calls
    if wanted == "none":
        called = calls or choice.finish_reason == "tool_calls"
        return ("called", "the tool choice is none, and the reply has a call") if called else None
    what = f"names {wanted.name}" if isinstance(wanted, Named) else "is required"
    if not calls and ended(request, reply, choice):
        return "no_call", f"the tool choice {what}, and the answer ends with no call"
    # The budget may cut a name short.
    if isinstance(wanted, Named) and not all(wanted.name.startswith(call.name) for call in calls):
        return "other_tool", f"the tool choice {what}, and another tool is called"
    return None


def _wrong(name: str, request: Asked, reply: Exchange, code: str, message: str) -> Wrong:
    return Wrong(
        f"{name}.{way(request)}.{code}",
        f"{way(request)}, {message}",
        reply,
        received=shown(reply.tool_calls) or quote(reply),
        faulty={"tool_calls": None} if reply.ok else None,
    )
