"""A server's surface: the routes that it has, and the schema of each one's requests."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from servegate._apis.pooling import ROUTES as POOLING_ROUTES
from servegate._apis.table import text_endpoints
from servegate._apis.transcriptions import TRANSCRIPTIONS
from servegate._apis.values import read_object
from servegate._engines.profile import Engine
from servegate._records.generated import Scene
from servegate._traffic.generated.data import data_file
from servegate._traffic.generated.schema import Schema, Schemas, properties
from servegate._traffic.generated.variation import PLAIN, as_json, filled

OPENAPI = "/openapi.json"
_BODY_TYPES = ("application/json", "multipart/form-data", "application/x-www-form-urlencoded")


class Route(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An entry of `routes.yaml`, which explains the fields."""

    paths: list[str]
    like: str
    scenes: tuple[str, ...] = (PLAIN,)
    keep: list[str] | None = None
    body: dict[str, Any] | None = None
    counts: str | None = None
    after: str | None = None
    get: bool = False


@cache
def routes() -> Mapping[str, Route]:
    return msgspec.convert(data_file("routes.yaml"), dict[str, Route])


def is_allowed(path: str) -> bool:
    """Whether generated requests may call it. A baseline is a file, and could name any."""
    listed = (one for route in routes().values() for one in route.paths)
    return path in (*listed, *_api_paths())


def _api_paths() -> list[str]:
    apis = [*text_endpoints(), TRANSCRIPTIONS]
    return [*(one.path for one in apis), *(one.path for one in POOLING_ROUTES)]


@dataclass(frozen=True)
class Surface:
    schemas: Schemas
    # A path -> the schema of its body.
    bodies: Mapping[str, Any]

    @classmethod
    def of(cls, document: Any, engine: Engine) -> Self:
        """From the server's OpenAPI document. Where that says nothing, the published APIs do."""
        bodies = dict(data_file("published.yaml")["paths"])
        file = engine.generating.surface
        for path, added in data_file(file)["paths"].items() if file else ():
            merged = {**properties(bodies.get(path, {})), **properties(added)}
            bodies[path] = {**added, "properties": merged} if path in bodies else added
        schemas, own = Schemas(document), {}
        for path, methods in read_object(read_object(document).get("paths")).items():
            types = methods
            for step in ("post", "requestBody", "content"):
                types = read_object(types).get(step)
            taken = next(filter(None, map(read_object(types).get, _BODY_TYPES)), None)
            schema = read_object(taken).get("schema")
            is_typed = any(map(properties, schemas.branches(schema)))
            own[path] = schema if is_typed else bodies.get(path, {})
        # A gateway's document may list only its own routes, or one that takes any path.
        lists_apis = any(path in own for path in _api_paths())
        return cls(schemas, own if lists_apis else bodies | own)

    def schema_of(self, scene: Scene) -> Schema:
        document = msgspec.json.decode(scene.body or "{}")
        return self.schemas.branch_of(self.bodies.get(scene.path), document)

    def derived(self, scenes: Mapping[str, Scene]) -> Iterator[tuple[str, Scene]]:
        """The scenes of the other routes, made from those of the APIs."""
        for name, route in routes().items():
            path = next((path for path in route.paths if path in self.bodies), None)
            for short in route.scenes if path else ():
                if like := scenes.get(f"{route.like}.{short}"):
                    body = None if route.get else as_json(_body(route, like))
                    scene = replace(like, path=str(path), body=body, after=route.after)
                    has_words = like.words.keys() >= {*re.findall(r'"\$(\w*tokens)"', body or "")}
                    if has_words and self._takes(route, scene):
                        yield f"{name}.{short}", scene

    def _takes(self, route: Route, scene: Scene) -> bool:
        """Engines give one path to different requests, which their main field tells apart."""
        known = properties(self.schema_of(scene))
        main = [name for name in route.keep or route.body or () if name != "model"]
        return not (known and main) or any(name in known for name in main[:2])


def _body(route: Route, like: Scene) -> dict[str, Any]:
    fields = msgspec.json.decode(like.body or "{}")
    if route.body is not None:
        return dict(filled(route.body, {"request": fields, "turns": fields.get("messages")}))
    return {
        name: value for name, value in fields.items() if route.keep is None or name in route.keep
    }
