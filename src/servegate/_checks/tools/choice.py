"""What `tool_choice` demands, on any model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from servegate._checks.tools._exact import shown
from servegate._checks.tools._scenes import tool, tool_apis, unless_tools_only
from servegate._checks.tools._sending import apis_with_calls
from servegate._checks.tools.arguments import ended, is_probe, misfit_call
from servegate.extend import (
    Asked,
    Call,
    Choice,
    Exchange,
    Named,
    NotSupported,
    Probe,
    Scenario,
    Untestable,
    Unwritable,
    Verdicts,
    Wrong,
    check,
    failure_code,
    fixture,
    judge_scenarios,
    parrot_of,
    quote,
    send_scenarios,
    unsupported,
    way,
)

# Few values fit, so a model that a grammar holds to them soon reaches the end of its call.
_COLOR = {"type": "string", "enum": ["red", "blue"]}
_TOOLS = (tool("paint", strict=True, color=_COLOR), tool("light", strict=True, color=_COLOR))
_NAMED = Named("light")
_ROOM = 48


@dataclass(frozen=True)
class _ChoiceScenario(Scenario):
    """Its name is how the codes of its faults begin."""

    # In place of the name where a value is `padded`: off its script, a parrot may pad any.
    family: str | None = None

    def outcome(self, server: Probe, reply: Exchange) -> Wrong | None:
        sent = self.request
        asked = Asked(
            api=sent.api, stream=sent.stream, tools=sent.tools, tool_choice=sent.tool_choice
        )
        choice = reply.all_choices[0]
        fault = _disobeys(asked, reply, choice)
        if not reply.ok:
            fault = failure_code(reply), f"the request failed with {quote(reply)}"
        elif sent.extra_body.get("parallel_tool_calls") is False and len(choice.tool_calls) > 1:
            message = "`parallel_tool_calls` is false, and the reply has several calls"
            fault = "several_calls", message
        elif not fault and ended(asked, reply, choice):
            fault = misfit_call(asked, choice)
        return _wrong(asked, reply, *fault) if fault else None

    def label(self, wrong: Wrong) -> None:
        padded = wrong.code == f"{way(self.request)}.padded"
        wrong.code = f"{self.family if self.family and padded else self.name}.{wrong.code}"


def _obeyed(request: Asked, reply: Exchange) -> bool:
    if is_probe(request) or request.tool_choice in (None, "auto") or not request.tools:
        return False
    for choice in reply.all_choices:
        if fault := _disobeys(request, reply, choice):
            # The codes are those of the probes, so that one known defect covers both.
            name = "named" if isinstance(request.tool_choice, Named) else request.tool_choice
            wrong = _wrong(request, reply, *fault)
            wrong.code = f"{request.api}.{name}.{wrong.code}"
            raise wrong
    return True


@check(group="tools", needs={"chat"}, each=unless_tools_only, every_reply=_obeyed)
def tool_choice(server: Probe) -> Verdicts:
    """A named or required tool is called, with arguments that fit its schema; `none` calls none."""
    sent = [(t, reply) for t, reply in _choices(server) if t.request.api == server.api]
    taken = [(t, reply) for t, reply in sent if not unsupported(reply)]
    forced = [reply for t, reply in taken if t.request.tool_choice != "none"]
    if not forced:
        reply = sent[0][1]
        hint = "" if reply.status == 404 else f": {server.engine.parsers.advice('tool')}"
        raise NotSupported(f"not supported: {quote(reply)}{hint}", reply)
    said = [*judge_scenarios(server, taken, proved=_proved(sent))]
    if not isinstance(said[0], Wrong) and not any(reply.tool_calls for reply in forced):
        raise Untestable("not judged, since the budget ended before any call", forced[0])
    return said


def _proved(sent: list[tuple[_ChoiceScenario, Exchange]]) -> str:
    outcomes: dict[str, set[str]] = {}
    for scenario, reply in sent:
        choice = scenario.request.tool_choice
        shows = choice == "none" or reply.tool_calls
        word = "refused" if not reply.ok else "obeyed" if shows else "out of budget"
        outcomes.setdefault("named" if isinstance(choice, Named) else str(choice), set()).add(word)
    return "; ".join(f"{name}: {' or '.join(sorted(words))}" for name, words in outcomes.items())


@fixture
def _choices(server: Probe) -> list[tuple[_ChoiceScenario, Exchange]]:
    make, apis = _of_any_model, list(tool_apis(server.subject))
    if server.model.is_exact:
        # A parrot shows whether there is a parser at all.
        apis_with_calls(server)
        parrot_of(server).prepare("", apis, tools=_TOOLS, tool_choice="none")
        make = _of_the_parrot
    scenarios = [
        one
        for api in apis
        for scenario in make(server, {"api": api, "tools": _TOOLS, "allow_empty": True})
        for one in scenario.both_ways()
    ]
    # A forced call may have a grammar, and only `schema_beside_plain` may mix those with others.
    forced = [one for one in scenarios if one.request.tool_choice != "none"]
    plain = [one for one in scenarios if one.request.tool_choice == "none"]
    sent = send_scenarios(server, forced, "a tool choice")
    return sent + send_scenarios(server, plain, "a tool choice")


def _of_any_model(server: Probe, fields: dict[str, Any]) -> Iterator[_ChoiceScenario]:
    """Each question asks for the opposite of its tool choice."""
    # Only an answer that ends within its budget shows that no call was made.
    fact = "What is the capital of France? Answer in one word."
    paint = "Paint it red with your tool."
    yield _ChoiceScenario("named", server.request(fact, tokens=_ROOM, tool_choice=_NAMED, **fields))
    yield _ChoiceScenario(
        "required", server.request(fact, tokens=_ROOM, tool_choice="required", **fields)
    )
    yield _ChoiceScenario("none", server.request(paint, tokens=32, tool_choice="none", **fields))


def _of_the_parrot(server: Probe, fields: dict[str, Any]) -> Iterator[_ChoiceScenario]:
    """Scripts that disobey, which the server must overrule.

    A scenario's name has the family where a grammar of that family does the overruling.
    """
    parrot = parrot_of(server)
    style = parrot.style

    def scenario(name: str, choice: Any, script: str, **more: Any) -> _ChoiceScenario:
        request = parrot.say(script, tool_choice=choice, **fields, **more).request
        return _ChoiceScenario(name, request, family=style.name)

    def call(name: str, color: str = "red") -> str:
        return style.write(calls=[Call(name, {"color": color})])

    # What follows forbidden prose is noise, so these need no room for a whole call.
    if fields["api"] == "chat":
        yield scenario("named", _NAMED, style.write("Hi."))
    yield scenario(f"{style.name}.required", "required", style.write("Hi."))
    yield scenario("none", "none", call("paint"))
    yield scenario("named", _NAMED, call("paint"), tokens=_ROOM)
    if style.family and style.family.bare_strings:
        yield scenario(f"{style.name}.required_padded", "required", call("paint", "red\n"))
    if fields["api"] == "chat":
        yield scenario(f"{style.name}.required_misfit", "required", call("paint", "green"))
        with suppress(Unwritable):
            two = [Call(name, {"color": "red"}) for name in ("paint", "light")]
            script = style.write(calls=two)
            yield scenario(f"{style.name}.single", "required", script, parallel_tool_calls=False)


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


def _wrong(request: Asked, reply: Exchange, code: str, message: str) -> Wrong:
    return Wrong(
        f"{way(request)}.{code}",
        f"{way(request)}, {message}",
        reply,
        received=shown(reply.tool_calls) or quote(reply),
        faulty={"tool_calls": None} if reply.ok else None,
    )
