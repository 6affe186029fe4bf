"""The valid requests that variations are laid over: a few of our own, and those of other groups."""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._apis.media import as_data_url
from servegate._apis.pooling import pooling_routes
from servegate._apis.table import endpoint_named
from servegate._checks.generating.strayed import strayed
from servegate._checks.outcomes import Fatal, NotSupported, Outcome
from servegate._checks.parrot import parrot_of
from servegate._checks.parrot_prompts import CannotScript
from servegate._checks.parts import apis_taking
from servegate._checks.probe import Probe
from servegate._checks.scenarios import OFFERED, Scenario
from servegate._checks.showing import specimens
from servegate._checks.showing.shown import show
from servegate._models.parrot.script import DIE
from servegate._models.turns import Call, Turn, Unwritable, Written
from servegate._records.errors import UsageError
from servegate._records.exchange import ToolCall
from servegate._records.generated import Scene
from servegate._records.request import Message, Modality, Request, Tool
from servegate._traffic.generated.variation import PLAIN, as_json, squeezed

_TEXT = "One fox and a café."
# A word of most scripts, and a text that spans two of their tokens.
_WORDS = {"word": " fox", "piece": "x a"}
_NOTE = Tool(
    "note", "Keeps a text.", {"type": "object", "properties": {"text": {"type": "string"}}}
)
_TOOLS: dict[str, Any] = {"tools": (_NOTE,)}
_CALL = Call("note", {"text": "a fox"})
_HISTORY = (
    Message("system", ("Be brief.",)),
    Message("user", ("Take a note.",)),
    Message("assistant", ("I will.",), (ToolCall("call00001", "note", '{"text": "old"}'),)),
    Message("tool", ("done",), tool_call_id="call00001"),
    Message("assistant", ("It is done.",)),
)
# Each is sent on every API that can express it.
_SCRIPTS: dict[str, tuple[Turn | str, dict[str, Any]]] = {
    PLAIN: (Turn(_TEXT), {}),
    "history": (Turn("One fox."), _TOOLS | {"before": _HISTORY}),
    "call": (Turn(calls=[_CALL]), _TOOLS),
    "calls": (Turn("One fox.", [_CALL, Call("note", {})]), _TOOLS),
    "reasoning": (Turn("One fox.", reasoning="Is a fox a dog?"), {}),
    "reasoning_call": (Turn(calls=[_CALL], reasoning="A fox."), _TOOLS),
    "json": (Turn('{"text": "a fox"}'), {"json_mode": True}),
    "dice": (Turn(DIE * 8), {"temperature": 1.0, "seed": 7}),
}
# These are only sent as they are, with tools and without.
_ODD_SCRIPTS = {
    "empty": Turn(""),
    "blank": Turn("\n \n"),
    "padded": Turn("\n\n One fox. \n\n"),
    "empty_reasoning": "<think></think>One fox.",
    "blank_reasoning": "<think>\n\n</think>\n\n",
    "endless_reasoning": "<think>\nA fox",
    "late_reasoning": "One<think>a</think> fox.",
    "only_closed_reasoning": "A fox</think>Two.",
    "reasoning_twice": "<think>a</think>b<think>c</think>d",
    "special_token": "One<|im_start|>fox<|endoftext|>.",
}
_LONGEST_BODY, _LARGEST_BUDGET = 8000, 96


def own_scenes(server: Probe) -> dict[str, Scene]:
    """A trained model has only the plainest, since its tokens are dear."""
    if modality := server.model.pools:
        return {f"{modality}.{PLAIN}": _pooling_scene(modality)}
    if server.model.sense == "transcription":
        return {f"transcription.{PLAIN}": _transcription_scene(server)}
    apis = apis_taking()(server.subject)
    if not server.model.is_exact:
        plain = {api: server.request("Name a colour.", api=api, max_tokens=2) for api in apis}
        return {f"{api}.{PLAIN}": _scene(server, request) for api, request in plain.items()}
    words = _WORDS | {"token": 300}
    with suppress(Outcome, ValueError):
        words["token"] = parrot_of(server).token_id(_WORDS["word"])
    scripts, controls = dict(_SCRIPTS), server.engine.controls
    if "lora" in server.subject.features:
        naming = controls.adapter(server.client.target.model, controls.adapters_at_start[0], 0)
        scripts["adapter"] = Turn(f"One{DIE} fox."), naming
    scenes = dict(_scripted(server, apis, scripts, words))
    return scenes | dict(_with_media(server, scenes))


def _with_media(server: Probe, scenes: dict[str, Scene]) -> Iterator[tuple[str, Scene]]:
    """One small medium of each kind that a parrot takes, on each API that has words for it."""
    for kind in server.model.media:
        medium = specimens.small(kind)
        for api in apis_taking(kind)(server.subject):
            if plain := scenes.get(f"{api}.{PLAIN}"):
                request = show(server, kind, medium, api=api).request
                yield f"{api}.{kind}", replace(_scene(server, request), words=plain.words)


def _transcription_scene(server: Probe) -> Scene:
    sound = as_data_url(specimens.small("transcription"))
    # With no budget, a search of beams goes on to the end of the context.
    body = as_json({"model": "$model", "temperature": 0, "max_completion_tokens": 6, "file": sound})
    words = {"text": "13", "word": "3", "piece": "35", "token": 300}
    return Scene(path=endpoint_named("transcription").path, body=body, words=words, form=True)


def _pooling_scene(modality: Modality) -> Scene:
    request = pooling_routes(modality)[0].request("$model", "A fox?", ["$text", " two red birds"])
    words = {"text": _TEXT, **_WORDS, "token": 300}
    return Scene(path=request.path, body=request.body.decode(), words=words)


def further_scenes(server: Probe) -> dict[str, Scene]:
    """For a parrot: odd scripts, and the greedy text requests that other groups plan."""
    apis = [api for api in apis_taking()(server.subject) if endpoint_named(api).templated]
    scripts: dict[str, Any] = {name: (turn, {}) for name, turn in _ODD_SCRIPTS.items()}
    scripts |= {f"{name}_with_tools": (turn, _TOOLS) for name, turn in _ODD_SCRIPTS.items()}
    scenes = dict(_scripted(server, apis, scripts, {}))
    bodies = set()
    for plan, parts in OFFERED:
        for api in parts(server.subject) if callable(parts) else parts:
            for number, one in enumerate(_planned(server, plan, api)):
                request = one.request if isinstance(one, Scenario) else one
                is_cheap = (request.max_tokens or _LARGEST_BUDGET) <= _LARGEST_BUDGET
                if request.temperature or request.media or not is_cheap:
                    continue
                scene = _scene(server, replace(request, stream=False))
                if (text := as_json(scene)) not in bodies and len(text) <= _LONGEST_BODY:
                    bodies.add(text)
                    name = one.name if isinstance(one, Scenario) else ""
                    short = "_".join(filter(None, (plan.__name__, name, str(number)))).strip("_")
                    scenes[f"{api}.{short.replace(' ', '_').replace('.', '_')}"] = scene
    return scenes


def strayed_scenes(server: Probe, api: str, literals: Iterable[str | float]) -> dict[str, Scene]:
    """Turns in which the model strays from its format, for a change that a parser may run."""
    parrot, scenes = parrot_of(server), {}
    for name, script, fields in strayed(parrot, [one for one in literals if isinstance(one, str)]):
        with suppress(Unwritable, UsageError, NotSupported, CannotScript):
            said = parrot.say(Written(script), api, **fields)
            scenes[f"{api}.{name}"] = _scene(server, said.request, {"script": str(script)})
    return scenes


def _planned(server: Probe, plan: Callable[[Probe], Iterable[Any]], api: str) -> list[Any]:
    """The same on every run, so that an accepted change is known again."""
    probe = Probe(server._state, "generated", api, is_fixture=True)
    probe.random.setstate(random.Random(plan.__name__).getstate())
    try:
        return list(plan(probe))
    except Fatal:
        raise
    except Outcome:
        return []


def _scripted(
    server: Probe, apis: list[str], scripts: dict[str, Any], words: dict[str, Any]
) -> Iterator[tuple[str, Scene]]:
    parrot = parrot_of(server)
    for name, (turn, fields) in scripts.items():
        for api in apis:
            endpoint = endpoint_named(api)
            reasons = isinstance(turn, Turn) and turn.reasoning
            is_offered = all(endpoint.accepts(key) for key in fields if key in _FEATURES)
            if is_offered and (endpoint.templated or not reasons):
                with suppress(Unwritable, UsageError, NotSupported):
                    said = parrot.say(turn, api, **fields)
                    ids = parrot.token_ids(said.script) if words else None
                    own = words | ({"tokens": ids} if ids else {})
                    if ids and name == PLAIN and not endpoint.templated:
                        own["prompt_tokens"] = parrot.token_ids(said.request.messages[-1].text)
                    yield f"{api}.{name}", _scene(server, said.request, own)


_FEATURES = ("tools", "json_mode", "seed")


def _scene(server: Probe, request: Request, words: dict[str, Any] | None = None) -> Scene:
    raw, last = server.raw(request), request.messages[-1].text
    names = {server.client.target.model: "$model", last: "$text"}

    def general(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: general(item) for key, item in value.items()}
        if isinstance(value, list):
            return [general(item) for item in value]
        return names.get(value) or squeezed(value) if isinstance(value, str) else value

    body = general(msgspec.json.decode(raw.body))
    if body.get("stream") is False:
        del body["stream"]
    words = {"text": squeezed(last), **(_WORDS | {"token": 300} if words is None else words)}
    return Scene(path=raw.path, body=as_json(body), words=words, alone=request.temperature > 0)
