"""A whole loop of tool calls, as an agent runs it."""

import json
from collections.abc import Iterator
from itertools import cycle, islice

from msgspec.structs import replace

from servegate._checks.agents._shapes import agent_apis, shapes
from servegate._checks.agents.requests import require_api
from servegate.extend import (
    Call,
    Exchange,
    Message,
    NotSupported,
    Probe,
    Said,
    Tool,
    ToolCall,
    Turn,
    Wrong,
    check,
    fixture,
    is_json,
    parrot_of,
    quote,
    stream_faults,
    unanswered,
    unmerged,
)

_STRING = {"type": "string"}
_EDIT = Tool(
    "edit",
    "Changes a file.",
    {
        "type": "object",
        "properties": {"path": _STRING, "limit": {"type": "integer"}, "dry": {"type": "boolean"}},
        "required": ["path"],
    },
)
_TURNS = (
    Turn(calls=[Call("edit", {"path": "a.txt"})], reasoning="Look first."),
    Turn("Next.", [Call("edit", {"path": "b.txt", "limit": 3, "dry": True})]),
    Turn("It is done.", reasoning="All is well."),
)
# A tool takes about so many tokens, and a turn with its script so many.
_TOOL_TOKENS, _TURN_TOKENS = 80, 520
_MOST_TOOLS = 24


def _tools(server: Probe) -> tuple[Tool, ...]:
    """As many as the context has room for. `agent_schemas` tries those that a server may refuse."""
    room = (server.context_length() or 4096) - _TURN_TOKENS * len(_TURNS)
    if room < 2 * _TOOL_TOKENS:
        raise NotSupported("the context is too short for a loop of several turns")
    keywords = shapes()[server.api]["keywords"].keywords
    schemas = cycle(schema for name, schema in keywords.items() if "pattern" not in name)
    others = (
        Tool(
            f"mcp__site-{n}__find", "Finds it.", {"type": "object", "properties": {"place": schema}}
        )
        for n, schema in enumerate(islice(schemas, min(_MOST_TOOLS, room // _TOOL_TOKENS - 1)))
    )
    return (*others, _EDIT)


@fixture
def loop_played(server: Probe) -> list[tuple[Turn, Exchange, Exchange]]:
    """Each turn, streamed, with a second reply to the same request. It ends at a wrong one."""
    parrot, tools, played = parrot_of(server), _tools(server), []
    # Its words differ from run to run, so that no cache holds them.
    history = [Message("system", (f"This is session {server.random.getrandbits(40)}.",))]
    for turn in _TURNS:
        said = parrot.say(turn, server.api, before=history, tools=tools, stream=True)
        both = [said.request, replace(said.request, stream=False)]
        replies = [server.send(one, "a turn of a loop") for one in both]
        reply, again = unmerged(server, both, replies)
        played.append((turn, reply, again))
        if _fault(turn, reply):
            break
        calls = tuple(ToolCall(c.id, c.name, c.arguments) for c in reply.tool_calls)
        history += [said.request.messages[-1], Message("assistant", (reply.text,), calls)]
        history += [Message("tool", ("ok",), tool_call_id=call.id) for call in calls]
    return played


def _fault(turn: Turn, reply: Exchange) -> Wrong | None:
    if not reply.ok:
        return unanswered("the request", reply)
    made = [
        (call.name, json.loads(call.arguments) if is_json(call.arguments) else call.arguments)
        for call in reply.tool_calls
    ]
    if made != (right := [(call.name, dict(call.arguments)) for call in turn.calls]):
        received = ", ".join(f"{c.name}({c.arguments})" for c in reply.tool_calls) or "no call"
        return Wrong(
            "calls", "its calls are not the model's", reply, expected=str(right), received=received
        )
    if reply.text.strip() != turn.text:
        return Wrong("text", "its text is not the model's", reply, expected=repr(turn.text))
    return None


def _played(server: Probe) -> list[tuple[Turn, Exchange, Exchange]]:
    require_api(server)
    played = loop_played(server, server.api)
    first = played[0][1]
    if "<think>" in first.text or ("<tool_call>" in first.text and not first.tool_calls):
        raise NotSupported(f"the server has no parser at work, and gave {quote(first)}", first)
    return played


@check(group="agents", needs={"parrot"}, each=agent_apis)
def agent_loop(server: Probe) -> str:
    """In a loop among many tools each turn is exact, and hits the cache of the one before."""
    played, earlier = _played(server), 0
    for number, (turn, reply, again) in enumerate(played, start=1):
        if wrong := _fault(turn, reply):
            wrong.code, wrong.message = (
                f"turn_{number}.{wrong.code}",
                f"turn {number}: {wrong.message}",
            )
            raise wrong
        # Where the very same request is not cached either, nothing is.
        caches = (again.cached_tokens or 0) > earlier and server.replicas == 1
        if caches and reply.cached_tokens is not None and reply.cached_tokens < earlier // 2:
            message = f"turn {number} missed the cache of the turn before it"
            expected, received = f"about {earlier} cached tokens", str(reply.cached_tokens)
            raise Wrong("uncached", message, reply, expected=expected, received=received)
        earlier = reply.prompt_tokens or 0
    return f"{len(played)} turns were exact, the last with {earlier:,} prompt tokens"


@check(group="agents", needs={"parrot"}, each=agent_apis)
def agent_streams(server: Probe) -> Iterator[Said]:
    """Streams with reasoning, text and calls keep the rules that the official clients rely on."""
    streams = [reply for _, reply, _ in _played(server) if reply.ok and not reply.raw_clipped]
    yield from stream_faults(streams).values() or [
        f"{len(streams)} streams are well formed"
        if streams
        else NotSupported("no turn was answered")
    ]


@check(group="agents", needs={"parrot"}, each=lambda subject: agent_apis(subject)[:1], alone=False)
def optional_arguments(server: Probe) -> str:
    """A call keeps its optional arguments, in whichever order the model writes them."""
    require_api(server)
    parrot = parrot_of(server)
    turns = [
        Turn(calls=[Call("edit", {"path": "a", **more})])
        for more in ({}, {"dry": True, "limit": 3})
    ]
    requests = [said.request for said in parrot.say_all(turns, server.api, tools=(_EDIT,))]
    plain, reordered = server.send_together(requests, "a call")
    if _fault(turns[0], plain):
        raise NotSupported(f"a plain call is not parsed: {quote(plain)}", plain)
    if wrong := _fault(turns[1], reordered):
        wrong.message = f"with two optional arguments against the schema's order, {wrong.message}"
        raise wrong
    return "two optional arguments came back against the schema's order"
