"""What agent clients send is answered."""

from collections.abc import Iterator

from servegate._checks.agents._shapes import (
    LEAST_BUDGET,
    Shape,
    agent_apis,
    first_replies,
    shapes,
)
from servegate.extend import (
    END,
    LAG,
    Exchange,
    NotSupported,
    Probe,
    Said,
    Tool,
    Wrong,
    check,
    failure_code,
    fixture,
    parrot_of,
    quote,
    unsupported,
)


def require_api(server: Probe) -> None:
    """`n/a`, with the clients that cannot work, if the server lacks the API or its tools."""
    parrot_of(server)
    if unsupported(plain := _with_a_tool(server, server.api)):
        clients = shapes()[server.api]["keywords"].clients
        said = f"{', '.join(clients)} cannot use it: a request with a tool got {quote(plain)}"
        raise NotSupported(said, plain)


@fixture
def _with_a_tool(server: Probe) -> Exchange:
    return _with_arguments(server, [{"type": "string"}])[0]


def _with_arguments(server: Probe, schemas: list[dict[str, object]]) -> list[Exchange]:
    """For each, the reply to a request with a tool whose one argument has that schema."""
    tools = (Tool("find", "", {"type": "object", "properties": {"place": one}}) for one in schemas)
    requests = [
        server.request(END * LAG, api=server.api, tools=(tool,), max_tokens=LEAST_BUDGET)
        for tool in tools
    ]
    return server.send_together(requests, "a request with a tool")


def _unanswered(name: str, shape: Shape, reply: Exchange) -> Wrong:
    message = f"{shape.who} cannot work: {name.replace('_', ' ')} got {quote(reply)}"
    expected = "an answer, or a 4xx" if shape.may_refuse else "an answer"
    return Wrong(f"{name}.{failure_code(reply)}", message, reply, expected=expected)


@check(group="agents", needs={"parrot"}, each=agent_apis, alone=False, wants_refusals=True)
def agent_requests(server: Probe) -> Iterator[Said]:
    """The roles, histories, options and tools that agent clients send are answered."""
    require_api(server)
    replies, faults = first_replies(server, server.api), list[Said]()
    for name, (reply, _) in replies.items():
        shape = shapes()[server.api][name]
        if shape.may_refuse and (reply.ok or unsupported(reply)):
            server.behaves(f"{server.api}.{name}", "answered" if reply.ok else "refused")
        elif not reply.ok:
            faults.append(_unanswered(name, shape, reply))
    yield from faults or [
        f"{len(replies)} shapes of request got an answer, or a refusal where that is right"
    ]


@check(group="agents", needs={"parrot"}, each=agent_apis, alone=False)
def agent_schemas(server: Probe) -> Iterator[Said]:
    """Each keyword that agents' tools have in their schemas is accepted, and adds to the prompt."""
    require_api(server)
    shape, faults = shapes()[server.api]["keywords"], list[Said]()
    types = [*dict.fromkeys(schema["type"] for schema in shape.keywords.values())]
    replies = _with_arguments(server, [*shape.keywords.values(), *({"type": t} for t in types)])
    bare = dict(zip(types, replies[-len(types) :], strict=True))
    for (name, schema), reply in zip(shape.keywords.items(), replies, strict=False):
        with_it, without = reply.prompt_tokens, bare[schema["type"]].prompt_tokens
        if not reply.ok:
            faults.append(_unanswered(name, shape, reply))
        elif with_it and without and with_it <= without:
            message = f"the model is not told a tool's `{name}`: it adds no tokens to the prompt"
            expected, faulty = f"more than {without} prompt tokens", {"prompt_tokens": None}
            faults.append(
                Wrong(
                    f"{name}.dropped",
                    message,
                    reply,
                    expected=expected,
                    received="no more",
                    faulty=faulty,
                )
            )
    yield from faults or [f"{len(shape.keywords)} keywords are accepted and counted"]
