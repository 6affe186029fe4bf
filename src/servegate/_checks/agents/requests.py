"""What agent clients send is answered, and all of it reaches the prompt."""

from collections import Counter
from collections.abc import Iterator

from servegate._checks.agents._shapes import (
    LEAST_BUDGET,
    RUN,
    Shape,
    agent_apis,
    first_replies,
    id_of,
    request_of,
    shapes,
    word_of,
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
    words_in,
)

_BEYOND_THE_TAIL = 4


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


@check(group="agents", needs={"parrot"}, each=agent_apis, alone=False)
def agent_prompts(server: Probe) -> Iterator[Said]:
    """All that an agent's request says reaches the prompt once and in order, and its ids do not."""
    require_api(server)
    if not parrot_of(server).has_own_tokenizer:
        raise NotSupported("it takes the parrot's own tokenizer")
    own = shapes()[server.api]
    budget = LEAST_BUDGET if server.engine.generic else server.least_budget
    firsts = first_replies(server, server.api)
    planned = {
        name: [
            request_of(server, own[name], LAG - back, budget, id_of(earlier) if earlier else "")
            # From the prompt's start to its end.
            for back in range(min(LAG, (reply.prompt_tokens or 2 * LAG) - LAG), 0, -RUN)
        ]
        for name, (reply, earlier) in firsts.items()
        if reply.ok and own[name].marks
    }
    replies = iter(server.send_together([one for some in planned.values() for one in some]))
    faults: list[Said] = []
    for name, requests in planned.items():
        samples = [next(replies) for _ in requests]
        read = [next(iter(_bare_words(reply)), "") for reply in samples]
        earlier = firsts[name][1]
        marks = [*(own[str(own[name].after)].marks if earlier else ()), *own[name].marks]
        if fault := _misread(marks, read, _bare_words(earlier) if earlier else []):
            # The parrot cannot read what follows its end tokens.
            if not any(read[-_BEYOND_THE_TAIL:]) and fault[0] == "dropped":
                fault = "order", "earlier texts were put after its last"
            code, words = fault
            message = f"{own[name].who}: in {name.replace('_', ' ')}, {words}"
            wrong = Wrong(f"{name}.{code}", message, firsts[name][0], received=words)
            wrong.expected, wrong.symptom = "each text once, in its order", words
            faults.append(wrong)
    yield from faults or [f"the prompts of {len(planned)} requests were read back"]


def _bare_words(reply: Exchange) -> list[str]:
    """Where a budget of one token is refused or raised, the reply runs on into a full stop."""
    return [word.partition(".")[0] or word for word in words_in(reply)]


def _misread(marks: list[str], read: list[str], answered: list[str]) -> tuple[str, str] | None:
    """A code and words for the first fault. An earlier answer may have repeated some words."""
    counts = Counter(read)
    for number, mark in enumerate(marks, start=1):
        found, which = counts[word_of(mark)], f"its text {number} of {len(marks)}"
        if mark.startswith("no") and found:
            return "leaked", f"{which} is no part of the conversation, and reached the prompt"
        if not (found or mark.startswith(("no", "may"))):
            return "dropped", f"{which} did not reach the prompt"
        if found > 1 and word_of(mark) not in answered:
            return "repeated", f"{which} reached the prompt {found} times"
    ordered = [word_of(mark) for mark in sorted(filter(str.isdecimal, marks))]
    if [*dict.fromkeys(word for word in read if word in ordered)] != ordered:
        return "order", "its texts reached the prompt in another order"
    return None
