"""The parrot's own tokenizer and template are known, so the length of any prompt is."""

import json
from collections.abc import Iterator
from typing import Any

from servegate.extend import (
    END,
    LAG,
    Exchange,
    NotSupported,
    Probe,
    Request,
    Said,
    Wrong,
    check,
    parrot_of,
    require_raw_completions,
    unanswered,
)

_Message = dict[str, Any]


def _turn(role: str, content: object, **more: object) -> _Message:
    return {"role": role, "content": content, **more}


def _calls(content: str | None, *arguments: dict[str, Any]) -> list[_Message]:
    """An assistant's calls, and their results."""
    functions = (
        {"name": "look", "arguments": json.dumps(a, ensure_ascii=False)} for a in arguments
    )
    calls = [
        {"id": f"call0000{n}", "type": "function", "function": function}
        for n, function in enumerate(functions)
    ]
    results = [_turn("tool", "12 degrees", tool_call_id=call["id"]) for call in calls]
    return [_HELLO, _turn("assistant", content, tool_calls=calls), *results]


# The parrot copies one of these, and so says nothing.
_ENDS = END * LAG
_HELLO = _turn("user", f"Hello{_ENDS}")
_GREETINGS = [_HELLO, _turn("assistant", "Good morning.")]
_PARTS = ("1 is the first part.", "2 is the second part.", "3 is the last.")
# What the template ends with where thinking is off.
_NO_THINKING = "<think>\n\n</think>\n\n"
_CHATS = {
    "one_message": [_HELLO],
    "system_message": [_turn("system", "Be brief."), _HELLO],
    "earlier_turns": [*_GREETINGS, _turn("user", "Thanks.")],
    "text_parts": [*_GREETINGS, _turn("user", [{"type": "text", "text": text} for text in _PARTS])],
    "odd_text": [*_GREETINGS, _turn("user", 'Zoë said:\r\n\t"<b>日本語</b> & {{ 1 }}" \\n 🙂')],
    "earlier_call": _calls("Wait.", {"city": "Zürich", "note": 'a "b" <c>', "days": 2}),
    "call_without_text": _calls(None, {"city": "Paris"}),
    "earlier_calls": _calls("Wait.", {"city": "Paris"}, {"city": "Oslo"}),
}
_COMPLETIONS = {
    "plain_text": f"1, 2{_ENDS}3",
    "outer_spaces": f"\n  1, 2{_ENDS}3  \n",
    "special_tokens": f"<|im_start|>user\n{_ENDS}Zoë 日本語<|im_end|>",
}


@check(group="numerics", needs={"parrot"}, each=("chat", "completion"))
def prompt_shapes(server: Probe) -> Iterator[Said]:
    """Prompts of each usual shape have exactly the tokens of the parrot's own template."""
    parrot = parrot_of(server)
    if not (parrot.has_own_tokenizer and parrot.reports_usage):
        raise NotSupported("it takes the parrot's own tokenizer, and token counts in the replies")
    if server.part == "chat":
        lengths = _chat_lengths(server)
        requests = [_chat(server, turns) for turns in _CHATS.values()]
    else:
        require_raw_completions(server)
        lengths = {name: [parrot.prompt_tokens(text)] for name, text in _COMPLETIONS.items()}
        requests = [
            server.request(t, api="completion", max_tokens=1) for t in _COMPLETIONS.values()
        ]
    replies = server.send_together(requests)
    faults = [
        _fault(name, right, reply)
        for (name, right), reply in zip(lengths.items(), replies, strict=True)
        if not reply.ok or reply.prompt_tokens not in right
    ]
    # A fault in the plainest shape is in all of them.
    if faults and faults[0].reply is replies[0]:
        del faults[1:]
    yield from faults
    if not faults:
        yield f"{len(replies)} shapes of prompt have their exact lengths"


def _fault(name: str, right: list[int], reply: Exchange) -> Wrong:
    prompt = f"a prompt with {name.replace('_', ' ')}"
    if not reply.ok:
        wrong = unanswered(prompt, reply)
        wrong.code = f"{name}.{wrong.code}"
        return wrong
    more = (reply.prompt_tokens or 0) - right[0]
    change = f"{abs(more)} token{'s' * (abs(more) > 1)} too {'long' if more > 0 else 'short'}"
    return Wrong(
        f"{name}.length",
        f"{prompt} is {change}",
        reply,
        expected=f"{' or '.join(map(str, dict.fromkeys(right)))} tokens",
        received=f"{reply.prompt_tokens} tokens",
        faulty={"prompt_tokens": None},
    )


def _chat_lengths(server: Probe) -> dict[str, list[int]]:
    """Each chat's right lengths. The plan need not know the template, so it is recognised.

    Its mark is the text around the tools. Engines write a tool in their own ways, so that text is
    measured as the length with one tool, less what a second one adds.
    """
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in "fg"]
    offers = [[], tools[:1], tools]
    replies = server.send_together([_chat(server, [_HELLO], offer) for offer in offers])
    plain, one, two = (reply.prompt_tokens or 0 for reply in replies)
    ours = [_rendered(server, [_HELLO], offer) for offer in offers]
    if 2 * one - two - plain != 2 * ours[1] - ours[2] - ours[0]:
        raise NotSupported("the chat template is not the parrot's own, or tools do not reach it")
    no_thinking = parrot_of(server).prompt_tokens(_NO_THINKING)
    ending = min((0, no_thinking), key=lambda more: abs(ours[0] + more - plain))
    return {
        name: [_rendered(server, turns, [], joint) + ending for joint in ("", "\n", " ")]
        for name, turns in _CHATS.items()
    }


def _chat(server: Probe, turns: list[_Message], tools: list[_Message] | None = None) -> Request:
    fields = {"messages": turns} | ({"tools": tools} if tools else {})
    return server.request("Hello", api="chat", max_tokens=1, extra_body=fields)


def _rendered(server: Probe, turns: list[_Message], tools: list[_Message], joint: str = "") -> int:
    """Engines differ in the `joint` that they put between the parts of a text."""

    def for_template(turn: _Message) -> _Message:
        if isinstance(turn["content"], list):
            return turn | {"content": joint.join(part["text"] for part in turn["content"])}
        functions = (call["function"] for call in turn.get("tool_calls", ()))
        calls = [{"function": f | {"arguments": json.loads(f["arguments"])}} for f in functions]
        return turn | {"tool_calls": calls}

    return parrot_of(server).prompt_tokens([*map(for_template, turns)], tools)
