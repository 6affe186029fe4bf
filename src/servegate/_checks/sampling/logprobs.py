import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from servegate._checks.batches import Sent, apis, batched, served
from servegate._checks.define import Said, check
from servegate._checks.outcomes import Untestable, Wrong, way
from servegate._checks.parrot import DICE, DIE
from servegate._checks.probe import Probe
from servegate._checks.sampling._dice import ROUNDING, chances
from servegate._checks.sampling._rows import Fault, faults_in_rows
from servegate._checks.sampling._settings import asking, written
from servegate._records.exchange import Exchange
from servegate._records.request import Request

_APIS = apis("chat", "completion", "responses")
# The length of the top lists, unary and streamed. In one batch, each must get its own.
_TOP = (3, 2)
_ACCENTS = "Señor 你好 🙂 here"
# A healthy cache hit moves a logprob by up to 0.25 in bfloat16.
_NOISE = 0.5


def _scored(server: Probe, script: str, top: int, **fields: Any) -> Request:
    """The fields are written here, since a dialect leaves them out where they are ignored."""
    words: dict[str, dict[str, Any]] = {
        "chat": {"logprobs": True, "top_logprobs": top},
        "completion": {"logprobs": top},
        "responses": {"include": ["message.output_text.logprobs"], "top_logprobs": top},
    }
    question, opening = "What is the capital of France?", "Monday, Tuesday, Wednesday,"
    return asking(server, script, question, opening, extra_body=words[server.part], **fields)


@batched(_APIS)
def _with_logprobs(server: Probe) -> list[Request]:
    requests = [
        _scored(server, DIE * 6, top, max_tokens=6, stream=stream)
        for top, stream in zip(_TOP, (False, True), strict=True)
    ]
    if server.site.subject.parrot:
        requests += [
            _scored(server, _ACCENTS, top, stream=stream)
            for top, stream in zip(_TOP, (False, True), strict=True)
        ]
        requests += [
            _scored(server, DIE * 32, 1, max_tokens=32, temperature=temperature, top_p=1.0)
            for temperature in (1.0, 0.5)
        ]
    return requests


@check(group="sampling", needs={"text"}, each=_APIS)
def logprobs(server: Probe) -> Iterator[Said]:
    """Logprobs match their tokens and the text, streamed and unary. The parrot's are exact."""
    sent = _with_logprobs(server)
    served([reply for _, reply in sent], "logprobs")
    if not all(reply.logprobs or reply.text.strip() for _, reply in sent[:2]):
        raise Untestable("the answer has no text for logprobs to describe", sent[0][1])
    faults: list[Said] = [
        Wrong(code, words, reply, received=_shown(reply), faulty={"logprobs": None})
        for reply, (code, words) in _faults(server, sent)
    ]
    exact = ", and have their exact values" if server.site.subject.parrot else ""
    yield from faults or [f"logprobs match their tokens, streamed and unary{exact}"]


def _faults(server: Probe, sent: Sequence[Sent]) -> Iterator[tuple[Exchange, Fault]]:
    for place, top in enumerate(_TOP):
        request, reply = sent[place]
        if not reply.logprobs:
            yield reply, (f"{way(request)}_missing", f"the {way(request)} reply has no logprobs")
            continue
        found = [(reply, fault) for fault in faults_in_rows(reply, top)]
        if server.site.subject.parrot:
            found += [(reply, fault) for fault in _inexact(reply, DICE, top)]
            accents, codes = sent[place + 2][1], {code for _, (code, _) in found}
            more = faults_in_rows(accents, top) if accents.logprobs else [("missing", "none came")]
            found += [(accents, (f"accents_{c}", words)) for c, words in more if c not in codes]
        for faulty, (code, words) in found:
            yield faulty, (f"{way(request)}_{code}", f"{way(request)}: {words}")
    (_, unary), (_, streamed) = sent[:2]
    if server.site.subject.parrot and unary.logprobs:
        yield from _sampled(server, sent[4][1], sent[5][1])
    elif unary.logprobs and streamed.logprobs and written(unary) == written(streamed):
        pairs = zip(unary.logprobs, streamed.logprobs, strict=False)
        if statistics.median(abs(a.logprob - b.logprob) for a, b in pairs) > _NOISE:
            yield (
                streamed,
                ("streamed_differs", "an answer has other logprobs when streamed"),
            )


def _sampled(server: Probe, plain: Exchange, cold: Exchange) -> Iterator[tuple[Exchange, Fault]]:
    """A token that was drawn has its own logprob, and not that of the likeliest."""
    if not plain.logprobs or any(_inexact(plain, DICE)):
        yield plain, ("sampled_value", "a token that was drawn does not have its own logprob")
        return
    scaled = chances({"temperature": 0.5}, ["temperature"])
    for when, expected in (("before", DICE), ("after", scaled)):
        if cold.logprobs and not any(_inexact(cold, expected)):
            server.behaves(f"{server.part}: logprobs are taken", f"{when} temperature")
            return
    yield (
        cold,
        ("cold_value", "at temperature 0.5, logprobs are neither raw nor scaled by it"),
    )


def _inexact(reply: Exchange, expected: dict[str, float], top: int = 0) -> Iterator[Fault]:
    """The first value that is not that of the dice. `top` faces must be in each list."""
    logs = {face.strip(): math.log(chance) for face, chance in expected.items()}
    for row in reply.logprobs or []:
        for token, logprob in ((row.token, row.logprob), *row.top.items()):
            right = logs.get(token.strip(), -math.inf)
            if abs(logprob - right) > ROUNDING * max(1, -right / 2) or right == -math.inf:
                yield "value", f"{token!r} has the logprob {logprob:.3f}, and not {right:.3f}"
                return
        if len(row.top) >= top and not {*[*logs][:top]} <= {token.strip() for token in row.top}:
            yield "top_tokens", f"a top list holds {[*row.top]}, and not the likeliest tokens"
            return


def _shown(reply: Exchange) -> str:
    rows = (reply.logprobs or [])[:8]
    return ", ".join(f"{row.token!r} {row.logprob:.3f}" for row in rows) or "no logprobs"
