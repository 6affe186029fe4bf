"""What an agent's request says reaches the prompt, and nothing else does."""

from collections import Counter
from collections.abc import Iterator

from servegate._checks.agents._shapes import (
    LEAST_BUDGET,
    RUN,
    agent_apis,
    filled,
    first_replies,
    id_of,
    request_of,
    shapes,
    word_of,
)
from servegate._checks.agents.requests import require_api
from servegate.extend import (
    END,
    LAG,
    Exchange,
    NotSupported,
    Probe,
    Said,
    Wrong,
    check,
    parrot_of,
    words_in,
)

_BEYOND_THE_TAIL = 4
# The tokens of an engine's own choices: thinking that is off, joints between parts, a turn in two.
_LEEWAY = 12


@check(group="agents", needs={"parrot"}, each=agent_apis, alone=False)
def agent_prompts(server: Probe) -> Iterator[Said]:
    """What an agent's request says reaches the prompt once and in order, and nothing else does."""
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
    faults: dict[str, Wrong] = {}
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
            faults[name] = wrong
    # A text that came twice or leaked has made its prompt longer too.
    faults |= _added(server, {name: firsts[name][0] for name in planned if name not in faults})
    yield from faults.values() or [f"the prompts of {len(planned)} requests were read back"]


def _added(server: Probe, replies: dict[str, Exchange]) -> Iterator[tuple[str, Wrong]]:
    """A prompt may be no longer than the template makes it of the same conversation."""
    parrot, own = parrot_of(server), shapes()[server.api]
    chats = {
        name: chat
        for name in replies
        if (chat := own[name].body["messages"] if server.api == "chat" else own[name].as_chat)
    }
    if not (chats and parrot.has_own_frame):
        return
    # Engines write a tool in their own ways, so what the tools add is measured.
    offers = {name: {"tools": filled(own[name].body.get("tools"), 0)} for name in chats}
    offers = {name: offer for name, offer in offers.items() if offer["tools"]}
    requests = [
        server.request(END * LAG, api=server.api, max_tokens=LEAST_BUDGET, extra_body=offer)
        for offer in ({}, *offers.values())
    ]
    bare, *offered = (reply.prompt_tokens for reply in server.send_together(requests))
    with_tools = dict(zip(offers, offered, strict=True))
    for name, chat in chats.items():
        counted, with_them = replies[name].prompt_tokens, with_tools.get(name, bare)
        if not (counted and with_them and bare):
            continue
        right = parrot.prompt_tokens(filled(chat, LAG)) + with_them - bare
        if counted > right + _LEEWAY:
            words = "its prompt has text that the request does not have"
            message = f"{own[name].who}: in {name.replace('_', ' ')}, {words}"
            wrong = Wrong(f"{name}.added", message, replies[name], faulty={"prompt_tokens": None})
            wrong.expected, wrong.received = f"about {right} prompt tokens", str(counted)
            wrong.symptom = words
            yield name, wrong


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
