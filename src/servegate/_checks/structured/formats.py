"""JSON mode and schemas are kept to: on each API, and beside requests that have neither."""

import json
from collections.abc import Iterator
from typing import Any

from servegate._checks.structured.judges import begun, hold_to_format, in_every_reply
from servegate._checks.structured.openings import are_heeded, faults_in_openings, openings
from servegate._checks.structured.samples import (
    ENUMS,
    PROSE,
    RAW_TAB,
    ROOM,
    SAMPLES,
    apis_accepting,
    asking,
)
from servegate.extend import (
    Exchange,
    Probe,
    Request,
    Said,
    Scenario,
    Untestable,
    Wrong,
    check,
    is_json,
    on_each_api,
    send_scenarios,
    served,
    unserved,
    way,
)

_JSON_APIS = apis_accepting("json_mode")
_OBJECT = '{"a": [1, -2.5, null], "b": {"é": "x\\"y"}}'
_BROKEN = '{"a": 1} and so on'


@on_each_api(_JSON_APIS, in_turn=True)
def json_openings(server: Probe) -> list[Request]:
    return openings(server, json_mode=True)


@check(
    group="structured",
    needs={"text"},
    each=_JSON_APIS,
    every_reply=in_every_reply(lambda request: request.json_mode),
)
def json_mode(server: Probe) -> Iterator[Said]:
    """JSON mode gives a JSON object from a model that wants prose, here and in every case."""
    sent = json_openings(server)
    if faults := list(faults_in_openings(server, sent, "JSON mode")):
        yield from faults
        return
    if server.model.is_exact:
        yield _scripted_json(server)
        return
    # Nothing forces an end here, so a model may well be cut.
    if server.api == "chat" or not all(begun(reply.text) for _, reply in sent):
        request = asking(server, json_mode=True, stream=True, tokens=16)
        sent = [(request, served([server.send(request)], "JSON mode")[0])]
    if not any(hold_to_format(request, reply) for request, reply in sent):
        raise Untestable("no answer had text. If the model reasons, declare `reasoning: true`")
    yield "the answers are JSON objects, as far as their budgets let them go"


def _json_scripts(server: Probe) -> list[Request]:
    return [
        asking(server, script, json_mode=True, stream=stream)
        for script, stream in ((_OBJECT, False), (_OBJECT, True), (_BROKEN, False))
    ]


@on_each_api(_JSON_APIS)
def json_answers(server: Probe) -> list[Request]:
    return _json_scripts(server) if are_heeded(json_openings(server)) else []


def _scripted_json(server: Probe) -> str:
    sent = json_answers(server) or send_scenarios(server, _json_scripts(server))
    served([reply for _, reply in sent], "JSON mode")
    for request, reply in sent:
        hold_to_format(request, reply)
    for request, reply in sent[:2]:
        if not (is_json(reply.text) and json.loads(reply.text) == json.loads(_OBJECT)):
            message = "JSON mode did not let a valid object through"
            raise Wrong(f"{way(request)}_changed", message, reply, expected=_OBJECT)
    return "prose is turned into JSON, a valid object gets through, and nothing follows it"


_SCHEMA_APIS = apis_accepting("schema")


@on_each_api(_SCHEMA_APIS, in_turn=True)
def schema_openings(server: Probe) -> list[Request]:
    return openings(server, schema=SAMPLES["enum"].schema)


@check(
    group="structured",
    needs={"text"},
    each=_SCHEMA_APIS,
    every_reply=in_every_reply(lambda request: request.schema is not None),
)
def json_schema(server: Probe) -> Iterator[Said]:
    """Answers fit their schemas, several at once, here and in every case. A cut one is a prefix."""
    faults = list(faults_in_openings(server, schema_openings(server), "a schema"))
    yield from faults
    if len(faults) == 2 and all(str(fault.code).endswith("_ignored") for fault in faults):
        return
    whole = 0
    for scenario, reply in schema_answers(server) or send_scenarios(server, _scenarios(server)):
        name = scenario.name
        if outcome := unserved(reply, f"the schema scenario `{name}`", f"{name}_"):
            yield outcome
            continue
        try:
            scenario.outcome(server, reply)
        except Wrong as wrong:
            faults.append(wrong)
            yield wrong
        whole += is_json(reply.text)
    if not (faults or whole):
        raise Untestable("no answer ended in time. If the model reasons, set `reasoning: true`")
    if not faults:
        yield f"{whole} whole answers fit their schemas, and the cut ones are valid prefixes"


def _scenarios(server: Probe) -> Iterator[Scenario]:
    """Chat gets them all. The other APIs lead to the same grammar, and get one each way."""
    parrot, chat = server.model.is_exact, server.api == "chat"
    samples = [*SAMPLES.items()] if chat or parrot else [("enum", SAMPLES["enum"])] * 2
    for place, (name, sample) in enumerate(samples):
        fields: dict[str, Any] = {"schema": sample.schema} | ({} if parrot else {"tokens": ROOM})
        request = asking(server, sample.right, stream=place % 2 == 1, **fields)
        yield _fitting(name, request, sample.right if parrot else None)
        for rule, script in sample.wrong.items() if parrot and chat else ():
            yield _fitting(
                f"broken_{rule}", asking(server, script, stream=place % 2 == 0, **fields)
            )
    for stream in (False, True) if parrot and chat else ():
        bounded = SAMPLES["string"].schema
        yield _fitting("raw_tab", asking(server, RAW_TAB, schema=bounded, stream=stream))
    if chat:
        # Each choice needs a grammar of its own.
        hot: dict[str, Any] = {"temperature": 1.0, "n": 2, "stream": True, "tokens": ROOM}
        sample = SAMPLES["enum"]
        yield _fitting("sampled", asking(server, sample.right, schema=sample.schema, **hot))


@on_each_api(_SCHEMA_APIS)
def schema_answers(server: Probe) -> list[Scenario]:
    return [*_scenarios(server)] if are_heeded(schema_openings(server)) else []


def _fitting(name: str, request: Request, right: str | None = None) -> Scenario:
    """`right` is the answer that the parrot must give, if that is known."""

    def judge(reply: Exchange) -> None:
        hold_to_format(request, reply, scenario=f"{name}_")
        if right and not (is_json(reply.text) and json.loads(reply.text) == json.loads(right)):
            message = "the schema did not let an answer through that fits it"
            raise Wrong(f"{name}_{way(request)}_changed", message, reply, expected=right)

    return Scenario(name, request, judge)


_STORY = "Tell a long story about a bridge."


@check(group="structured", needs={"chat", "managed"}, hurts=True)
def schema_beside_plain(server: Probe) -> str:
    """In one batch, requests with schemas keep to them, and plain ones are not constrained."""
    # A request waits outside the batch while its grammar is compiled, so have that done first.
    sent = send_scenarios(server, [asking(server, schema=one, max_tokens=2) for one in ENUMS])
    served([reply for _, reply in sent], "a schema")
    for request, reply in sent:
        try:
            hold_to_format(request, reply)
        except Wrong:
            raise Untestable("a schema is not heeded even alone", reply) from None
    for length in (1, 4):
        if _mixed_batch(server, length):
            return "two schemas and two plain requests ran side by side, and each kept to its own"
    return "schemas and plain requests kept to their own, though the server answered them in turn"


def _mixed_batch(server: Probe, length: int) -> bool:
    """Send and judge one. True if a plain answer and a constrained one were written at once."""
    script = " ".join([PROSE] * 5 * length)
    if server.model.is_exact:
        plain = asking(server, script, stream=True)
    else:
        plain = server.request(_STORY, max_tokens=16 * length, stream=True, allow_empty=True)
    first, second = (asking(server, schema=s, tokens=24, stream=True) for s in ENUMS)
    replies = server.ask_together([plain, first, plain, second], "a request in a mixed batch")
    for request, reply in zip((first, second), replies[1::2], strict=True):
        hold_to_format(request, reply, "schema_")
    for reply in replies[::2]:
        text = f"{reply.reasoning.strip()} {reply.text.strip()}".strip()
        if _constrained(server, text, script):
            message = "a plain request beside ones with schemas did not get its own answer"
            raise Wrong("plain_constrained", message, reply, expected="prose")
    return any(_overlap(one, other) for one in replies[::2] for other in replies[1::2])


def _constrained(server: Probe, text: str, script: str) -> bool:
    if server.model.is_exact:
        return text != script
    # A mask of all zeros leaves one token, such as "!", to be written over and over.
    stuck = len(text) > 8 and len(set(text)) == 1
    return '"town"' in text or '"word"' in text or (stuck and not server.model.is_random)


def _overlap(*replies: Exchange) -> bool:
    starts = [r.due_at * 1000 + (r.ttft_ms or r.e2e_ms or 0) for r in replies]
    return max(starts) < min(r.due_at * 1000 + (r.e2e_ms or 0) for r in replies)
