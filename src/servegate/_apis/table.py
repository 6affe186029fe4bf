"""The endpoints by name and by path. Other packages add theirs in `servegate.endpoints`."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from msgspec.structs import replace

from servegate._apis.chat import CHAT
from servegate._apis.completions import COMPLETIONS
from servegate._apis.embeddings import EMBEDDINGS
from servegate._apis.endpoint import FEATURES, Endpoint, FieldNames
from servegate._apis.messages import MESSAGES
from servegate._apis.raw import RAW
from servegate._apis.reader import Reader
from servegate._apis.responses import RESPONSES
from servegate._apis.transcriptions import TRANSCRIPTIONS
from servegate._records.errors import ServegateError, UsageError, suggest
from servegate._system.plugins import with_plugins

_GROUP = "servegate.endpoints"
BUILT_IN: Mapping[str, Endpoint] = {
    one.name: one for one in (CHAT, COMPLETIONS, TRANSCRIPTIONS, EMBEDDINGS, RESPONSES, MESSAGES)
}
_BY_PATH = {one.path: one for one in BUILT_IN.values()}
_WITH_RAW = {**BUILT_IN, RAW.name: RAW}


@cache
def endpoints() -> Mapping[str, Endpoint]:
    """Every endpoint by name. Plugins import us, and may be slow, so they load on first use."""
    table = dict(BUILT_IN)
    added: dict[str, Any] = with_plugins(_GROUP, {})
    for name, plugin in sorted(added.items()):
        for problem in _problems(name, plugin, table):
            raise UsageError(f"the plugin '{name}' ({_GROUP}) {problem}")
        table[name] = replace(plugin, write=_blamed(name, plugin.write))
    return table


def text_endpoints(*features: str) -> list[Endpoint]:
    """Those that generate text, and whose API defines all of these features."""
    every = endpoints().values()
    return [one for one in every if one.modality == "text" and one.takes.issuperset(features)]


def case_apis() -> list[str]:
    """What a case's `api` may be. Embeddings have no tokens to time."""
    return [name for name, one in endpoints().items() if one.modality != "embedding"]


def endpoint_named(name: str) -> Endpoint:
    """The endpoint of a request's or a reply's `api`. An unknown name raises UsageError."""
    if found := _WITH_RAW.get(name) or endpoints().get(name):
        return found
    raise UsageError(f"unknown api '{name}'; {suggest(name, endpoints())}")


@lru_cache(maxsize=64)
def endpoint_at(path: str) -> Endpoint:
    """The endpoint of `path`, with any query, or a gateway's prefix for its /v1. Else it is raw."""
    route = path.partition("?")[0].rstrip("/")
    if route in _BY_PATH:
        return _BY_PATH[route]
    every = endpoints().values()
    ends = {one.path.removeprefix("/v1"): one for one in every} | {one.path: one for one in every}
    return ends.get(max(filter(route.endswith, ends), key=len, default=""), RAW)


def _problems(name: str, plugin: object, table: Mapping[str, Endpoint]) -> Iterator[str]:
    """Each test relies on those before it."""
    if not isinstance(plugin, Endpoint):
        yield "is not a servegate.extend.Endpoint"
        return
    if name in _WITH_RAW:
        yield "has a built-in endpoint's name"
    if plugin.name != name:
        yield f"is an endpoint named '{plugin.name}': give both one name"
    if not re.fullmatch(r"(/[\w.:~-]+)+", str(plugin.path), re.ASCII):
        yield f"has the path {plugin.path!r}; expected one such as /v1/generate"
    yield from (f"has the path of '{o.name}'" for o in table.values() if o.path == plugin.path)
    if plugin.modality != "text":
        yield "must generate text"
    if not (isinstance(plugin.takes, frozenset) and isinstance(plugin.additions, frozenset)):
        yield "needs frozensets in `takes` and `additions`"
    for feature in sorted((plugin.takes | plugin.additions) - {*FEATURES}):
        yield f"takes the unknown feature '{feature}'; {suggest(feature, FEATURES)}"
    for feature in filter(plugin.accepts, ("n", "tools", "tool_choice", "logprobs")):
        yield f"takes '{feature}', whose part of a reply a Delta cannot hold"
    names = plugin.fields
    if not (isinstance(names, FieldNames) and names.stream and names.budgets and names.temperature):
        yield "needs FieldNames in `fields`, with a stream, a budget and a temperature"
    if isinstance(names.budgets, str):
        yield "needs a tuple of names in `fields.budgets`"
    if not (isinstance(plugin.reader, type) and issubclass(plugin.reader, Reader)):
        yield "needs a `reader` that servegate.extend.json_reader made"
    for needed in ("reply_schema", "event_schema", "stream_rules"):
        if getattr(plugin, needed) is None:
            yield f"needs `{needed}`, by which checks judge its replies"


def _blamed(name: str, write: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """A plugin's `write`, whose crash is an error that names the plugin."""

    def guarded(*arguments: Any) -> dict[str, Any]:
        try:
            return dict(write(*arguments))
        except ServegateError:
            raise
        except Exception as error:
            message = f"the plugin '{name}' ({_GROUP}) failed to write a request: {error!r}"
            raise UsageError(message) from None

    return guarded
