import json
from collections.abc import Iterator
from typing import Any

from servegate._checks.batches import apis, batched, unserved
from servegate._checks.define import Said, check
from servegate._checks.outcomes import Untestable, Wrong, way
from servegate._checks.probe import Probe
from servegate._checks.schemas import is_json
from servegate._checks.structured._fit import hold_to_format, in_every_reply
from servegate._checks.structured._opening import after_openings, faults_in_openings, openings
from servegate._checks.structured._samples import RAW_TAB, ROOM, SAMPLES, asking
from servegate._records.exchange import Exchange
from servegate._records.request import Request

_APIS = apis("chat", "completion", "responses", "messages")
# A scenario's name, its request, and the answer that the parrot must give, if that is known.
_Scenario = tuple[str, Request, str | None]


@batched(_APIS, in_turn=True)
def _schema_openings(server: Probe) -> list[Request]:
    return openings(server, schema=SAMPLES["enum"].schema)


@check(
    group="structured",
    needs={"text"},
    each=_APIS,
    every_reply=in_every_reply(lambda request: request.schema is not None),
)
def json_schema(server: Probe) -> Iterator[Said]:
    """Answers fit their schemas, several at once, here and in every case. A cut one is a prefix."""
    faults = list(faults_in_openings(server, _schema_openings(server), "a schema"))
    yield from faults
    if len(faults) == 2 and all(str(fault.code).endswith("_ignored") for fault in faults):
        return
    whole, sent = 0, _played(server)
    for (name, _, right), (request, reply) in zip(_scenarios(server), sent, strict=True):
        if outcome := unserved(reply, f"the schema scenario `{name}`", f"{name}_"):
            yield outcome
            continue
        try:
            _judge(name, request, right, reply)
        except Wrong as wrong:
            faults.append(wrong)
            yield wrong
        whole += is_json(reply.text)
    if not (faults or whole):
        raise Untestable("no answer ended in time. If the model reasons, set `reasoning: true`")
    if not faults:
        yield f"{whole} whole answers fit their schemas, and the cut ones are valid prefixes"


def _scenarios(server: Probe) -> Iterator[_Scenario]:
    """Chat gets them all. The other APIs lead to the same grammar, and get one each way."""
    parrot, chat = server.site.subject.parrot, server.part == "chat"
    samples = [*SAMPLES.items()] if chat or parrot else [("enum", SAMPLES["enum"])] * 2
    for place, (name, sample) in enumerate(samples):
        fields: dict[str, Any] = {"schema": sample.schema} | ({} if parrot else {"tokens": ROOM})
        request = asking(server, sample.right, stream=place % 2 == 1, **fields)
        yield name, request, sample.right if parrot else None
        for rule, script in sample.wrong.items() if parrot and chat else ():
            yield f"broken_{rule}", asking(server, script, stream=place % 2 == 0, **fields), None
    for stream in (False, True) if parrot and chat else ():
        bounded = SAMPLES["string"].schema
        yield "raw_tab", asking(server, RAW_TAB, schema=bounded, stream=stream), None
    if chat:
        # Each choice needs a grammar of its own.
        hot: dict[str, Any] = {"temperature": 1.0, "n": 2, "stream": True, "tokens": ROOM}
        sample = SAMPLES["enum"]
        yield "sampled", asking(server, sample.right, schema=sample.schema, **hot), None


_played = after_openings(_APIS, _schema_openings, lambda server: [s[1] for s in _scenarios(server)])


def _judge(name: str, request: Request, right: str | None, reply: Exchange) -> None:
    hold_to_format(request, reply, scenario=f"{name}_")
    if right and not (is_json(reply.text) and json.loads(reply.text) == json.loads(right)):
        message = "the schema did not let an answer through that fits it"
        raise Wrong(f"{name}_{way(request)}_changed", message, reply, expected=right)
