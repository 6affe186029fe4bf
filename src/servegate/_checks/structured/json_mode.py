import json
from collections.abc import Iterator

from servegate._checks.batches import apis, batched, served
from servegate._checks.define import Said, check
from servegate._checks.outcomes import Untestable, Wrong, way
from servegate._checks.probe import Probe
from servegate._checks.schemas import is_json
from servegate._checks.structured._fit import begun, hold_to_format, in_every_reply
from servegate._checks.structured._opening import after_openings, faults_in_openings, openings
from servegate._checks.structured._samples import asking
from servegate._records.request import Request

_APIS = apis("chat", "completion", "responses")
_OBJECT = '{"a": [1, -2.5, null], "b": {"é": "x\\"y"}}'
_BROKEN = '{"a": 1} and so on'


@batched(_APIS, in_turn=True)
def _json_openings(server: Probe) -> list[Request]:
    return openings(server, json_mode=True)


@check(
    group="structured",
    needs={"text"},
    each=_APIS,
    every_reply=in_every_reply(lambda request: request.json_mode),
)
def json_mode(server: Probe) -> Iterator[Said]:
    """JSON mode gives a JSON object from a model that wants prose, here and in every case."""
    sent = _json_openings(server)
    if faults := list(faults_in_openings(server, sent, "JSON mode")):
        yield from faults
        return
    if server.site.subject.parrot:
        yield _scripted(server)
        return
    # Nothing forces an end here, so a model may well be cut.
    if server.part == "chat" or not all(begun(reply.text) for _, reply in sent):
        request = asking(server, json_mode=True, stream=True, tokens=16)
        sent = [(request, served([server.send(request)], "JSON mode")[0])]
    if not any(hold_to_format(request, reply) for request, reply in sent):
        raise Untestable("no answer had text. If the model reasons, declare `reasoning: true`")
    yield "the answers are JSON objects, as far as their budgets let them go"


def _scripts(server: Probe) -> list[Request]:
    return [
        asking(server, script, json_mode=True, stream=stream)
        for script, stream in ((_OBJECT, False), (_OBJECT, True), (_BROKEN, False))
    ]


_said = after_openings(_APIS, _json_openings, _scripts)


def _scripted(server: Probe) -> str:
    sent = _said(server)
    served([reply for _, reply in sent], "JSON mode")
    for request, reply in sent:
        hold_to_format(request, reply)
    for request, reply in sent[:2]:
        if not (is_json(reply.text) and json.loads(reply.text) == json.loads(_OBJECT)):
            message = "JSON mode did not let a valid object through"
            raise Wrong(f"{way(request)}_changed", message, reply, expected=_OBJECT)
    return "prose is turned into JSON, a valid object gets through, and nothing follows it"
