"""Each request is answered by the adapter that it names, and by no other."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from servegate._checks.features._scripts import GREEDY_FACE, expect_script, fresh_script, reciting
from servegate.extend import (
    ADAPTER_OPTIONS,
    ADAPTERS,
    DICE,
    UNFIT_ADAPTERS,
    Exchange,
    NotSupported,
    Probe,
    Said,
    Wrong,
    apis_taking,
    check,
    companion_of,
    dice_under_adapters,
    fixture,
    outcomes_of,
    quote,
    refused,
    try_control,
    unanswered,
    unsupported,
    use_control,
)

_NEEDS = {"parrot", "lora"}
_BASE = "the base model"
# Half an adapter's scale moves a logprob by 3, and one of 8 ranks by 0.75.
_ROUNDING = 0.25
_ROUNDS_IN_A_BATCH = 4


@check(group="features", area="LoRA", needs=_NEEDS, each=apis_taking())
def adapters(server: Probe) -> str:
    """Each adapter has its exact effect, on attention or on the MLP, streamed and unary."""
    if server.api in server.engine.controls.without_adapters:
        raise NotSupported(f"{server.engine.name} has no way to name an adapter on this API")
    with _serving_all(server):
        for name in ADAPTERS:
            script = fresh_script(server)
            for stream in (False, True):
                fields = _naming(server, name) | _scored(server.api) | {"stream": stream}
                reply = server.send(reciting(server, script, server.api, **fields))
                if unsupported(reply) and not server.send(reciting(server, script, server.api)).ok:
                    raise NotSupported(f"not supported: {quote(reply)}", reply)
                _expect_effect(server, reply, script, name, "alone")
    return f"{len(ADAPTERS)} adapters had their effect"


@check(group="features", area="LoRA", needs=_NEEDS)
def adapter_batches(server: Probe) -> str:
    """Requests for the base model and for more adapters than there are slots share a batch."""
    names = [*ADAPTERS, _BASE] * _ROUNDS_IN_A_BATCH
    scripts = [fresh_script(server, 8 + 2 * number) for number in range(len(names))]
    with _serving_all(server):
        pairs = zip(scripts, names, strict=True)
        replies = server.send_together(
            [reciting(server, s, **_naming(server, n)) for s, n in pairs]
        )
    for reply, script, name in zip(replies, scripts, names, strict=True):
        _expect_effect(server, reply, script, name, "base" if name == _BASE else "adapter")
    return f"each of {len(names)} requests at once got its own adapter, or none"


@check(group="features", area="LoRA", needs=_NEEDS)
def adapter_cache(server: Probe) -> str:
    """What one adapter has left in the prefix cache is used for no other, nor for the base."""
    with _serving_all(server):
        for order in ([_BASE, *ADAPTERS], [*reversed(ADAPTERS), _BASE]):
            script = fresh_script(server)
            for name in order * 2:
                reply = server.send(reciting(server, script, **_naming(server, name)))
                _expect_effect(server, reply, script, name, "after_another")
    return "one prompt got each adapter's own answer, afresh and from the cache"


@check(group="features", area="LoRA", needs=_NEEDS)
def adapter_loading(server: Probe) -> Iterator[Said]:
    """An adapter is loaded and unloaded at run time, and its name can then be another's."""
    script, name = fresh_script(server), f"late-{server.random.getrandbits(24)}"
    request = reciting(server, script, **_naming(server, name))

    def serve(file: str, code: str) -> str:
        with _loaded(server, name, file):
            if f'"{name}"' not in server.get("/v1/models").text:
                raise Wrong("unlisted", "/v1/models lacks a loaded adapter", received="no entry")
            _expect_effect(server, server.send(request), script, file, code)
        if server.engine.controls.loads_on_demand:
            return f"{file} was served once it was loaded"
        if (reply := server.send(request)).ok:
            raise Wrong("still_served", "an unloaded adapter's name is still answered", reply)
        if not refused(reply):
            raise unanswered("a request for an unloaded adapter", reply)
        return f"{file} was served while it was loaded, and then refused"

    serve("green", "loaded")
    yield from outcomes_of(serve, "blue", "same_name")


@check(group="features", area="LoRA", needs=_NEEDS, each=[*ADAPTER_OPTIONS], wants_refusals=True)
def adapter_options(server: Probe) -> str:
    """An adapter with one of PEFT's options has its exact effect, or is refused."""
    name, script = server.part, fresh_script(server)
    with _tried(server, name) as loading:
        fields = _naming(server, name) | _scored("chat")
        reply = server.send(reciting(server, script, **fields)) if loading.ok else loading
    if not reply.ok and (refused(reply) or reply is loading):
        raise NotSupported(f"it is refused: {quote(reply)}", reply)
    _expect_effect(server, reply, script, name, "accepted")
    return "it has its exact effect"


@check(
    group="features",
    area="LoRA",
    needs=_NEEDS,
    each=UNFIT_ADAPTERS,
    hurts=True,
    wants_refusals=True,
)
def unfit_adapters(server: Probe) -> str:
    """An adapter for another model, or in a broken file, is refused, and harms no other."""
    name, script = server.part, fresh_script(server)
    with _tried(server, name) as loading:
        request = reciting(server, script, **_naming(server, name))
        reply = server.send(request) if loading.ok else loading
    if reply.ok:
        raise Wrong("served", "an adapter that does not fit is loaded, and answers", reply)
    for other in (_BASE, "green"):
        after = server.send(reciting(server, script, **_naming(server, other)))
        _expect_effect(server, after, script, other, "afterwards")
    return f"it is refused: {quote(reply)}"


def _naming(server: Probe, name: str) -> dict[str, Any]:
    controls, model = server.engine.controls, server.client.target.model
    place = [*controls.adapters_at_start, name].index(name)
    return {} if name == _BASE else controls.adapter(model, name, place)


def _scored(api: str) -> dict[str, Any]:
    return {"top_logprobs": len(DICE)} if api == "chat" else {}


def _expect_effect(server: Probe, reply: Exchange, script: str, name: str, code: str) -> None:
    every = dice_under_adapters(server)
    faces = {one: max(dice, key=dice.__getitem__) for one, dice in every.items()}
    others = {GREEDY_FACE: _BASE} | {faces[one]: f"the adapter {one}" for one in ADAPTERS}
    what = f"a request for {name if name == _BASE else f'the adapter {name}'}"
    expect_script(reply, script, code, what, faces.get(name, GREEDY_FACE), others)
    throws = [token for token in reply.logprobs or () if token.token in DICE]
    for face, logprob in (one for throw in throws for one in throw.top.items()):
        if face in DICE and abs(logprob - every[name][face]) > _ROUNDING:
            message = f"{what} has the adapter at another scale: the logprob of{face} is wrong"
            expected, received = f"{every[name][face]:.2f}", f"{logprob:.2f}"
            wrong = Wrong(f"{code}.scale", message, reply, expected=expected, received=received)
            wrong.symptom = "another logprob"
            raise wrong


@contextmanager
def _serving_all(server: Probe) -> Iterator[None]:
    with ExitStack() as stack:
        for name in ADAPTERS:
            if name not in server.engine.controls.adapters_at_start:
                stack.enter_context(_loaded(server, name, name))
        yield


@contextmanager
def _loaded(server: Probe, name: str, file: str) -> Iterator[None]:
    controls, path = server.engine.controls, companion_of(server, "adapters") / file
    use_control(server, controls.load_adapter, "load an adapter", name=name, path=path)
    try:
        yield
    finally:
        use_control(server, controls.unload_adapter, "unload an adapter", name=name)


@fixture
def _loads_adapters(server: Probe) -> None:
    with _loaded(server, "trial", "blue"):
        pass


@contextmanager
def _tried(server: Probe, name: str) -> Iterator[Exchange]:
    """The reply to loading an adapter that the engine may refuse."""
    # A refusal says nothing of a server that loads none.
    _loads_adapters(server)
    controls, path = server.engine.controls, companion_of(server, "adapters") / name
    reply = try_control(server, controls.load_adapter, "load an adapter", name=name, path=path)
    try:
        yield reply
    finally:
        if reply.ok:
            try_control(server, controls.unload_adapter, "unload an adapter", name=name)
