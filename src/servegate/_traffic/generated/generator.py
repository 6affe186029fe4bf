"""Makes the variations for one server.

The core is the same on every run of a release, whatever the replies, so that its faults can be
listed. All else is steered by the replies so far, and only the base of a diff is asked that way:
the head is sent what the base was.
"""

import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations, product
from typing import Any

from servegate._apis.table import endpoint_at
from servegate._records.generated import Scene
from servegate._traffic.generated.data import data_file
from servegate._traffic.generated.media import MEDIA
from servegate._traffic.generated.media_edits import other_parts, sharing_media, with_odd_media
from servegate._traffic.generated.schema import choices, properties, required, type_of
from servegate._traffic.generated.surface import Surface, routes
from servegate._traffic.generated.values import takes_any_value
from servegate._traffic.generated.variation import (
    AGAIN,
    PLAIN,
    STREAM,
    WHOLE,
    Variation,
    apply,
    copied,
    filled,
    items_in,
    kind_of,
)
from servegate._traffic.generated.walk import Walker

# With another value of these, an answer that is led off its script may be random or endless.
_UNCOMBINED = (
    *("temperature", "model", "stream", "sampling_params", "options"),
    *("prompt", "messages", "input"),
    # Two requests in flight may not have the same one.
    *("rid", "request_id"),
)
_BUDGETS = ("n_predict", "max_tokens", "max_completion_tokens")
_NO_OBJECTS: tuple[Any, ...] = ([], "x")
_MOST_LITERALS, _MOST_KEYS = 12, 16


def shuffled(variations: Iterable[Variation]) -> list[Variation]:
    """In an order that looks random, and that depends on nothing but each one's own key."""
    return sorted(dict.fromkeys(variations), key=lambda one: zlib.crc32(one.key.encode()))


class Generator:
    """`varied` are the scenes whose fields are walked. The others are sent as they are."""

    def __init__(
        self, surface: Surface, scenes: Mapping[str, Scene], varied: Collection[str]
    ) -> None:
        self._surface, self._scenes = surface, scenes
        self.varied = [name for name in scenes if name in varied]
        self._schemas = {name: surface.schema_of(scene) for name, scene in scenes.items()}

    def with_scenes(self, scenes: Mapping[str, Scene]) -> "Generator":
        """One that knows these scenes too, and walks the fields of no further one."""
        return Generator(self._surface, {**self._scenes, **scenes}, self.varied)

    def bare(self, scenes: Iterable[str]) -> list[Variation]:
        """The scenes as they are, unary and streamed."""
        return [one for name in scenes for one in self._both_ways(Variation(name))]

    def core(self) -> list[Variation]:
        singles = [one for one, is_core in self._singles if is_core]
        streamed = [one.plus(STREAM) for one in singles if self._is_twinned(one)]
        counted = [twin for one in singles for twin in self._counted_twins(one)]
        return [*singles, *streamed, *counted, *self._crossings(core=True), *self._again()]

    def singles(self) -> list[Variation]:
        return [one for one, _ in self._singles]

    def with_values(
        self, singles: Iterable[Variation], literals: Sequence[str | float]
    ) -> Iterator[Variation]:
        """The fields that these set, with each literal, each extreme value and each wrong type."""
        table = data_file("values.yaml")
        near = [n + by for n in literals if not isinstance(n, str) for by in (-1, 0, 1)]
        texts = [text for text in literals if isinstance(text, str)][:_MOST_LITERALS]
        values = [*table["wrong"], *table["extreme"], *near[:_MOST_LITERALS], *texts]
        places = {(one.scene, pointer): None for one in singles for pointer in one.edits}
        for scene, pointer in places:
            if pointer[0] == "/" and takes_any_value(pointer.rpartition("/")[2]):
                yield from (Variation(scene, {pointer: value}, odd=True) for value in values)

    def with_keys(self, variation: Variation, keys: Sequence[str]) -> Iterator[Variation]:
        """It, with each key in each object of its route that has no schema."""
        table = data_file("values.yaml")
        usable = [key for key in keys if takes_any_value(key)][:_MOST_KEYS]
        for pointer in self._known(variation.scene, table["free_objects"]):
            for key, value in product(usable, table["free_values"]):
                yield variation.plus({f"{pointer}/{key}": value}, odd=True)

    def with_stray_keys(self, variation: Variation, keys: Sequence[str]) -> Iterator[Variation]:
        """It, with each key in each kind of item of its lists, whatever their schema says."""
        document, places = variation.document(self._scenes[variation.scene]), dict[str, str]()
        for pointer, item in items_in(document):
            places.setdefault(re.sub(r"\d+", "", pointer) + kind_of(item), pointer)
        usable = [key for key in keys if takes_any_value(key)][:_MOST_KEYS]
        for key, pointer, value in product(
            usable, places.values(), data_file("values.yaml")["wrong"]
        ):
            yield variation.plus({f"{pointer}/{key}": value}, odd=True)

    def selecting(self, names: Sequence[str]) -> Iterator[Variation]:
        """Each name, where a request chooses one of the engine's registered classes."""
        for scene in self.varied:
            for pointer in self._known(scene, data_file("values.yaml")["selectors"]):
                yield from (
                    Variation(scene, {pointer: one}, odd=True) for one in names[:_MOST_KEYS]
                )

    def listed(self) -> Iterator[Variation]:
        """The edits that `values.yaml` lists for a scene, where its route has their fields."""
        for name, (pattern, listed) in product(
            self.varied, data_file("values.yaml")["edits"].items()
        ):
            if re.fullmatch(pattern, name):
                parts = other_parts(name, self._scenes[name])
                for edits in listed:
                    if len(self._known(name, edits)) == len(edits):
                        yield Variation(name, filled(edits, parts), odd=True)

    def about_media(self) -> Iterator[Variation]:
        """Each edit inside a scene with a medium, each odd medium, and requests that share one."""
        names = [name for name in self.varied if name.partition(".")[2] in MEDIA]
        yield from (one for one in self.singles() if one.scene in names)
        for name in self.varied:
            yield from with_odd_media(name, self._scenes[name])
        options = [one for one in self.listed() if all(at[0] == "/" for at in one.edits)]
        yield from sharing_media(names, options)

    def further_singles(self) -> list[Variation]:
        bodies = (
            Variation(name, {WHOLE: body}, odd=True)
            for name in self.varied
            if name.endswith(f".{PLAIN}")
            and self._scenes[name].body
            and not self._scenes[name].form
            for body in _NO_OBJECTS
        )
        return [*(one for one, is_core in self._singles if not is_core), *bodies]

    def _known(self, scene: str, pointers: Iterable[str]) -> list[str]:
        """Those that begin with a field of the scene's route, and name no medium that it lacks."""
        fields, others = properties(self._schemas[scene]), {*MEDIA} - {scene.partition(".")[2]}
        has_media = len(others) < len(MEDIA)
        return [
            pointer
            for pointer in pointers
            if (steps := pointer.split("/"))[1] in fields and others.isdisjoint(steps)
            if has_media or not steps[1].startswith("mm_")
        ]

    def crossings(self) -> list[Variation]:
        return [*self._crossings(core=False)]

    def deeper(self, variation: Variation) -> Iterator[Variation]:
        """Variations of the list or the object that one of its edits has put in."""
        schemas = self._surface.schemas
        for pointer, value in variation.edits.items():
            if pointer[0] not in "/+" or not isinstance(value, dict | list):
                continue
            schema: Any = self._schemas[variation.scene]
            held = variation.less(pointer)
            document, name = held.document(self._scenes[variation.scene]), ""
            with suppress(LookupError, TypeError, ValueError, AttributeError):
                apply(document, pointer, value)
                for step in pointer.split("/")[1:]:
                    branch = schemas.branch_of(schema, document)
                    if isinstance(document, list):
                        schema = branch.get("items")
                        document = document[min(int(step), len(document) - 1)]
                    else:
                        schema, document, name = properties(branch).get(step), document[step], step
                for edit in Walker(schemas).edits(schema, value, "/0", (name,)):
                    apply(changed := [copied(value)], edit.pointer, edit.value)
                    yield variation.plus({pointer: changed[0]}, odd=edit.odd)

    def elsewhere(self, variation: Variation) -> Iterator[Variation]:
        """Its edits on the route's other scenes, unary and streamed."""
        for name in self.varied if self.combines(variation) else ():
            if name.startswith(f"{variation.route}.") and not self._scenes[name].alone:
                yield from self._both_ways(variation.on(name))

    def pairs(self, variations: Sequence[Variation]) -> Iterator[Variation]:
        """Each two of these on one route, every other pair streamed."""
        usable = [one for one in variations if self.combines(one)]
        for one, other in combinations(usable, 2):
            if one.route == other.route and not _top(one) & _top(other):
                ways = self._both_ways(one.plus(other.edits, odd=other.odd))
                yield ways[zlib.crc32(ways[0].key.encode()) % len(ways)]

    def combines(self, variation: Variation) -> bool:
        """Whether it only sets top-level fields, none of which keeps an answer short and steady."""
        scene = self._scenes[variation.scene]
        budgets = (*endpoint_at(scene.path).fields.budgets, *_BUDGETS)
        return not (scene.alone or scene.after) and all(
            pointer.count("/") == 1
            and pointer[0] == "/"
            and pointer[1:] not in _UNCOMBINED
            and (pointer[1:] not in budgets or value in (1, 3))
            for pointer, value in variation.less(*STREAM).edits.items()
        )

    def fields(self) -> set[tuple[str, str]]:
        """The path and the name of each top-level field of the routes that have scenes."""
        every = ((self._scenes[name].path, schema) for name, schema in self._schemas.items())
        return {(path, name) for path, schema in every for name in properties(schema)}

    def default_of(self, variation: Variation) -> str | None:
        """`null` or `default`, if that is what its one edit gives a top-level field."""
        match list(variation.edits.items()):
            case [(pointer, value)] if pointer.count("/") == 1 and pointer[0] == "/":
                schema = properties(self._schemas[variation.scene]).get(pointer[1:])
            case _:
                return None
        if not isinstance(schema, dict) or pointer[1:] in required(self._schemas[variation.scene]):
            return None
        if value is None:
            kinds = [one.get("type") for one in self._surface.schemas.branches(schema)]
            return "null" if "null" in kinds else None
        default = schema.get("default")
        return "default" if (value, type_of(value)) == (default, type_of(default)) else None

    @cached_property
    def _singles(self) -> list[tuple[Variation, bool]]:
        walkers: dict[str, Walker] = {}
        found = []
        for name in self.varied:
            scene, bare = self._scenes[name], Variation(name)
            if scene.alone or scene.after:
                continue
            walker = walkers.setdefault(bare.route, Walker(self._surface.schemas))
            for edit in walker.edits(self._schemas[name], bare.document(scene)):
                one = Variation(name, {edit.pointer: edit.value}, edit.odd)
                # The other routes share most of their fields with an API, which has tried them.
                is_api = bare.route not in routes()
                is_top = edit.pointer.count("/") == 1 and edit.value is not None
                found.append((one, edit.core and (is_api or (is_top and not edit.odd))))
        return found

    def _both_ways(self, variation: Variation) -> list[Variation]:
        scene = self._scenes[variation.scene]
        can_stream = "stream" in properties(self._schemas[variation.scene]) and not scene.after
        return [variation, variation.plus(STREAM)] if can_stream else [variation]

    def _is_twinned(self, single: Variation) -> bool:
        """A typical value of an API's field is also sent streamed, unless it is the default."""
        (value,) = single.edits.values()
        is_set = value is not None and not self.default_of(single) and self.combines(single)
        is_api = single.route not in routes()
        return is_set and is_api and not single.odd and len(self._both_ways(single)) > 1

    def _counted_twins(self, single: Variation) -> Iterator[Variation]:
        for name, route in routes().items():
            twin = single.on(f"{name}.{single.scene.partition('.')[2]}")
            counts = route.counts and route.like == single.route and not single.odd
            if counts and _top(single) <= properties(self._schemas.get(twin.scene, {})).keys():
                yield twin

    def _again(self) -> Iterator[Variation]:
        for name in self.varied:
            bare = Variation(name, AGAIN)
            if bare.route not in routes() and name.endswith((f".{PLAIN}", ".call")):
                yield from self._both_ways(bare)
            if bare.route not in routes() and name.endswith(f".{PLAIN}"):
                has_n = "n" in properties(self._schemas[name])
                yield from [bare.plus({"/n": 2, "/temperature": 0.5})] * has_n

    def _crossings(self, *, core: bool) -> Iterator[Variation]:
        for crossing in data_file("values.yaml")["crossings"]:
            names = [name for name in self.varied if name.partition(".")[2] in crossing["scenes"]]
            for name in names if crossing.get("core", False) == core else ():
                for edits in self._domains(name, crossing.get("one_of", {})):
                    yield from (Variation(name, edit) for edit in edits)
                domains = self._domains(name, crossing.get("fields", {}))
                for chosen in product(*([{}, *edits] for edits in domains)):
                    joined = {k: v for edit in chosen for k, v in edit.items()}
                    yield Variation(name, joined, crossing.get("odd", False))

    def _domains(self, scene: str, fields: Mapping[str, list[Any]]) -> list[list[dict[str, Any]]]:
        known = properties(self._schemas[scene])
        domains = [
            [{key: value} for value in values]
            if key[0] == "+"
            else [{f"/{key}": value} for value in values if self._fits(known[key], value)]
            for key, values in fields.items()
            if (key.split("/")[1] if key[0] == "+" else key) in known
        ]
        return list(filter(None, domains))

    def _fits(self, schema: Any, value: Any) -> bool:
        """Whether the value is in this API's own words."""
        schemas = self._surface.schemas
        if not isinstance(value, dict):
            return schemas.allows(schema, type_of(value))
        branch = schemas.branch_of(schema, value)
        tags = [t for b in schemas.branches(properties(branch).get("type")) for t in choices(b)]
        has_all = set(required(branch)) <= value.keys()
        return bool(branch) and has_all and (not tags or value.get("type") in tags)


def _top(variation: Variation) -> set[str]:
    return {pointer.split("/")[1] for pointer in variation.less(*STREAM, *AGAIN).edits}
