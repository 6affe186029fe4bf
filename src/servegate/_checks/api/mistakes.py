from collections.abc import Iterator
from typing import Any

import msgspec

from servegate._apis.apis import encode
from servegate._checks.api._samples import all_apis, smallest
from servegate._checks.define import Said, check
from servegate._checks.outcomes import Wrong, failure_code, quote, refused, unanswered
from servegate._checks.probe import Probe
from servegate._records.request import Api, RawRequest

_PROMPTS = {"completion": "prompt", "responses": "input", "embedding": "input"}
# No server can answer these. Any other may be forgiven, except by an engine that is strict.
_HOPELESS = ("not_json", "no_prompt")


@check(group="api", each=all_apis, hurts=True, wants_refusals=True)
def mistakes(server: Probe) -> Iterator[Said]:
    """Ordinary mistakes in a request get a 4xx and never a 5xx, and the next request works."""
    good = smallest(server, "Hello")
    api = good.api
    payload = encode(good, server.site.client.target.model, server.engine.dialect)
    bodies = {"not_json": payload.body[:-2]}
    for name, body in _mistaken(api, msgspec.json.decode(payload.body)):
        bodies[name] = msgspec.json.encode(body)
    requests = [RawRequest(payload.path, body, allow_empty=True) for body in bodies.values()]
    faults, forgiven = list[Said](), []
    for name, reply in zip(bodies, server.send_together(requests, "a mistake"), strict=True):
        if refused(reply):
            continue
        if reply.ok and name not in _HOPELESS and not server.engine.strict_requests:
            forgiven.append(name)
            continue
        code = "accepted" if reply.ok else failure_code(reply)
        got = "an answer" if reply.ok else quote(reply)
        message = f"the mistake '{name.replace('_', ' ')}' got {got}"
        faults.append(Wrong(f"{name}.{code}", message, reply, expected="a 4xx"))
    server.behaves(f"mistakes forgiven on {api}", ", ".join(forgiven) or "none")
    if not (after := server.send(good, "the request after some mistakes")).ok:
        faults.append(unanswered("the request after some mistakes", after))
    count = f"{len(bodies) - len(forgiven)} mistakes got a 4xx, {len(forgiven)} were forgiven"
    yield from faults or [f"{count}, and the next request worked"]


def _mistaken(api: Api, good: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each keeps the budget of one token, in case it is forgiven."""
    prompt = _PROMPTS.get(api, "messages")
    yield "no_prompt", {key: value for key, value in good.items() if key != prompt}
    yield "prompt_type", good | {prompt: True}
    yield "empty_list", good | {prompt: []}
    yield "unknown_model", good | {"model": "no-such-model"}
    if api != "embedding":
        yield "temperature_type", good | {"temperature": "warm"}
        yield "negative_temperature", good | {"temperature": -1}
    if api in ("chat", "messages"):
        yield "content_type", good | {prompt: [{"role": "user", "content": 7}]}
        yield "no_role", good | {prompt: [{"content": "Hello"}]}
    if api in ("chat", "completion"):
        yield "stop_type", good | {"stop": {"at": 7}}
