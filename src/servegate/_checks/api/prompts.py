"""All of a prompt reaches the model."""

import re
from collections.abc import Iterator
from typing import Any

from servegate._checks.api.samples import TEXT_APIS, answering, nouns, samples_of
from servegate.extend import (
    Asked,
    Exchange,
    Message,
    NotSupported,
    Probe,
    Request,
    Said,
    ToolCall,
    Wrong,
    check,
    endpoint_named,
    fixture,
    parrot_of,
    quote,
    read_list,
    read_object,
    unanswered,
    unsupported,
)

_ADDED = 8
_SCRIPT = "The old bridge."
_LONG, _LONG_ON_A_PARROT = 1200, 3000
_WORD = re.compile(r"[A-Za-z]{3,}")
# With these a body asks for a cut, or does not have its prompt in its messages.
_MAY_CUT = ("truncate_prompt_tokens", "truncation", "truncate", "chat_template", "transforms")


def _not_cut(request: Asked, reply: Exchange) -> bool:
    """Some tokens span a few common words, but no tokenizer averages near two words a token."""
    counted = reply.prompt_tokens
    embeds = endpoint_named(request.api).modality == "embedding"
    if not counted or embeds or any(map(request.field, _MAY_CUT)):
        return False
    words = min((len(_WORD.findall(text)) for text in _user_texts(request)), default=0)
    # Some servers leave what came from the cache out of the count.
    if words < 100 or counted + (reply.cached_tokens or 0) >= words * 0.6:
        return words >= 100
    message = f"a prompt of {words:,} words was answered, and counted as {counted:,} tokens"
    expected = "all of it, or a 4xx"
    faulty = {"prompt_tokens": None}
    raise Wrong(f"{request.api}.cut", message, reply, expected=expected, faulty=faulty)


def _user_texts(request: Asked) -> list[str]:
    """Each prompt. Templates may drop other roles, or their reasoning, so users' turns count."""
    endpoint = endpoint_named(request.api)
    given = request.field(key := endpoint.fields.prompt)
    if not endpoint.templated:
        return [text for text in read_list(given) or [given] if isinstance(text, str)]
    turns = [turn for turn in read_list(given) if read_object(turn).get("role") == "user"]
    parts = endpoint.parts({key: turns or (given if isinstance(given, str) else [])})
    return [" ".join(part for part in parts if isinstance(part, str))]


def _turns(api: str, longer: str, more: str) -> dict[str, list[Message]]:
    """Conversations by name, with `more` at the start of the part called `longer`."""

    def turn(role: Any, part: str, text: str, **fields: Any) -> Message:
        return Message(role, ("Note" + more * (part == longer) + text,), **fields)

    last = turn("user", "last_turn", " hello.")
    endpoint = endpoint_named(api)
    if not endpoint.templated:
        return {"alone": [last]}
    talks = {
        "alone": [last],
        "system": [turn("system", "system_text", "."), last],
        "history": [
            turn("user", "earlier_question", "."),
            turn("assistant", "earlier_answer", "."),
            last,
        ],
    }
    if endpoint.accepts("tools"):
        call = ToolCall("a1b2c3d4e", "now", "{}")
        result = turn("tool", "tool_result", ".", tool_call_id=call.id)
        talks["tools"] = [last, Message("assistant", ("Wait.",), (call,)), result]
    return talks


# Each part of a prompt -> the conversation in which it is lengthened.
_PARTS = {
    "last_turn": "alone",
    "system_text": "system",
    "earlier_question": "history",
    "earlier_answer": "history",
    "tool_result": "tools",
}


@fixture
def lengthened_prompts(server: Probe) -> dict[str, dict[str, tuple[Exchange, Exchange, int]]]:
    """For each API and part: the replies without and with more words, and how many those are."""
    subject, requests, plan = server.subject, dict[tuple[Any, ...], Request](), []
    for api in answering(server):
        parts = {part: (name, part, _ADDED) for part, name in _PARTS.items()}
        if subject.model.is_exact or api == subject.text_api:
            parts["long_prompt"] = ("alone", "last_turn", _long(server))
        for label, (name, part, count) in parts.items():
            keys = [(api, name, "", 0), (api, name, part, count)]
            for key in keys:
                if turns := _turns(api, key[2], nouns(key[3])).get(name):
                    requests[key] = server.request(*turns, api=api, max_tokens=1, allow_empty=True)
            if turns:
                plan.append((api, label, keys, count))
    replies = dict(zip(requests, server.send_together([*requests.values()]), strict=True))
    found: dict[str, dict[str, tuple[Exchange, Exchange, int]]] = {}
    for api, label, (short, long), count in plan:
        found.setdefault(api, {})[label] = replies[short], replies[long], count
    return found


def _long(server: Probe) -> int:
    words = _LONG_ON_A_PARROT if server.model.is_exact else _LONG
    # What goes beyond a known context is for `too_long` to send.
    return min(words, (server.context_length() or 2 * words) * 3 // 4)


@check(group="api", needs={"text"}, each=TEXT_APIS, every_reply=_not_cut)
def whole_prompt(server: Probe) -> Iterator[Said]:
    """System text, earlier turns, tool results and a long prompt's start each add their tokens,
    and no reply counts far fewer tokens than its prompt has words."""
    api = samples_of(server).api
    held, excuse, faults = [], "the server sends no usage", list[Said]()
    for part, (short, long, added) in lengthened_prompts(server)[api].items():
        words = part.replace("_", " ")
        if failed := next((reply for reply in (short, long) if not reply.ok), None):
            excuse = f"not supported: {quote(failed)}"
            if not unsupported(failed):
                faults.append(wrong := unanswered(f"a request with {words}", failed))
                wrong.code = f"{part}.{wrong.code}"
        elif short.prompt_tokens and long.prompt_tokens:
            if (grew := long.prompt_tokens - short.prompt_tokens) >= added:
                held.append(part)
                continue
            faults.append(
                Wrong(
                    f"{part}.{'cut' if grew > 0 else 'dropped'}",
                    f"{added:,} more words in the {words} add {grew:,} tokens over {short.id}",
                    long,
                    expected=f"at least {short.prompt_tokens + added:,} prompt tokens, or a 4xx",
                    received=f"{long.prompt_tokens:,}",
                    faulty={"prompt_tokens": None},
                )
            )
    if server.model.is_exact:
        faults += _answers_after(server, api, held)
    counted = ", ".join(held).replace("_", " ")
    yield from faults or [f"all is counted of: {counted}" if held else NotSupported(excuse)]


def _answers_after(server: Probe, api: str, parts: list[str]) -> Iterator[Wrong]:
    """A count says nothing of the answer, so the parrot also says a script after such turns."""
    talks = _turns(api, "", "")
    before = {
        "system_text": talks.get("system", [])[:-1],
        "earlier_answer": talks.get("history", [])[:-1],
        "tool_result": [*talks.get("tools", []), Message("assistant", ("Done.",))],
    }
    say = parrot_of(server).say
    requests = {p: say(_SCRIPT, api, before=before[p]).request for p in parts if p in before}
    for part, reply in zip(requests, server.send_together([*requests.values()]), strict=True):
        if reply.ok and reply.text.strip() != _SCRIPT:
            message = f"after the {part.replace('_', ' ')}, the answer is not the script"
            yield Wrong(f"{part}.text", message, reply, expected=repr(_SCRIPT))
