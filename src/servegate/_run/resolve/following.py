"""Lets a change to an engine choose the families and the settings that it is judged under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from servegate._compare.figures import some
from servegate._models.family import Family, families, family_named
from servegate._models.model import has_own_family, model_of
from servegate._plan.plan import Plan
from servegate._plan.servers import Parrot, Server, resolved
from servegate._records.finding import Scope
from servegate._run.resolve.change import ChangedFile
from servegate._run.resolve.diff_plan import Chosen, ServerSides
from servegate._run.resolve.families import family_servers
from servegate._run.resolve.matrix import Slot, with_checks
from servegate._run.resolve.parser_graph import parsers_using
from servegate._run.resolve.runners import runners_of
from servegate._run.resolve.settings import setting_servers
from servegate._run.resolve.sides import Side
from servegate._run.resolve.suggested import Suggested, suggested
from servegate._servers.engine_settings import settings_of
from servegate._servers.releases import engine_of
from servegate._servers.tree import checkout_of

# What the plan's own server gets, where all of the change is in code that only others run.
_CORE = ("basic", "api")
# And where it is all in parsers that other families share with it.
_BESIDE_PARSERS = (*_CORE, "structured", "agents")
# A mention in a changed line counts for less than a file's name, or any parser that uses the code.
_MEASURED, _MENTIONED = -1, 100
_ALSO_TEXT = ("image", "audio")
# A setting that is only tried, since a function has not run, gets what is particular to it.
_OF_A_SPARE = ("features", "media", "generated_errors")


@dataclass(frozen=True, order=True)
class _Choice:
    rank: int
    is_family: bool
    name: str
    why: str
    # The files that no other kind of server runs.
    owns: tuple[Path, ...] = ()


def followed(
    server: ServerSides, change: list[ChangedFile], plan: Plan, *, may_narrow: bool
) -> tuple[list[ServerSides], list[str]]:
    """The servers that judge the change, in their order, and what was chosen and why."""
    spec, copy = server.head.slot.spec, server.head.tree
    tree = spec.source and spec.source.tree
    is_plain = not (
        has_own_family(spec)
        or model_of(spec).sense
        or resolved(spec).switched_on
        or spec.deployment
    )
    if not (tree and copy and tree.is_relative_to(copy.root) and spec.builds_parrot and is_plain):
        return [server], []
    top = tree.relative_to(copy.root)
    files = [one for one in change if one.path.is_relative_to(top / checkout_of(spec).folder)]
    ranked = _ranked(spec, copy.root, top, files)
    paths, most = {one.path for one in files}, plan.change.most
    # The plan's own parrot is of the default family. Among other families, that one takes a place.
    default = ranked.pop(family_named(None).name, None)
    shared = {*default.owns} if default else set()
    is_shared = bool(may_narrow and ranked and most and default and paths <= shared)
    every = [*([default] if default and is_shared else []), *ranked.values()]
    chosen, left = every[:most], [one.name for one in every[most:]]
    said = [f"{one.name}, since {one.why}" for one in chosen]
    said += [f"not {some(left, 8)}, which `change.most` leaves out"] * bool(left)
    first = [_with_choice(server, one, plan) for one in chosen]
    owned = {path for one in chosen for path in one.owns} - shared
    is_elsewhere = bool(may_narrow and paths and owned >= paths)

    last: list[ServerSides] = []
    if most and (tried := _suggested(server, top, files)):
        # A parrot that sees or hears has all that the plain one has.
        sensing = (one for one in first if model_of(one.head.slot.spec).sense in _ALSO_TEXT)
        like = first[0] if is_elsewhere else next(sensing, server)
        last.append(_with_flags(like, server.name, tried, plan))
        said.append(f"{tried}, since the change depends on that")
    spare = sorted(one for one in _nearby(spec, copy.root, files) if one.name not in ranked)
    for one in spare[: most > len(chosen)]:
        why = f"{one.name}, since a changed function had not run, and {one.why}"
        few = structs.replace(plan, checks=[*_OF_A_SPARE]) if may_narrow else plan
        last.append(_with_choice(server, one, few)._replace(chosen=Chosen(server.name, why)))

    if not (is_elsewhere or is_shared):
        return [server, *first, *last], said
    groups = _CORE if is_elsewhere else _BESIDE_PARSERS
    said.append(f"on {server.name} itself, only the groups {', '.join(groups)}")
    core = structs.replace(plan, checks=[*groups])
    base, head = (_with_slot(side, side.slot, core) for side in (server.base, server.head))
    return [*first, server._replace(base=base, head=head), *last], said


def _ranked(spec: Server, root: Path, top: Path, files: list[ChangedFile]) -> dict[str, _Choice]:
    """By name, the likeliest first. What has been measured goes before what the code suggests."""
    guessed = sorted([*_families(spec, root, top, files), *_settings(spec, files)])
    runners = runners_of(checkout_of(spec).runners, top, files, [one.name for one in guessed])
    measured = [
        _Choice(_MEASURED, name in families(), name, f"it runs {why}", (*runners.elsewhere,))
        for name, why in runners.needed.items()
    ]
    # Every chosen server has further routes, which only such a setting had when it was measured.
    is_routed = any(
        one.of_the_api for one in settings_of(spec).values() if one.name in runners.every
    )
    if files and not is_routed and runners.elsewhere >= {one.path for one in files}:
        guessed = [one for one in guessed if one.name in runners.every]
    if {path for one in (*measured, *guessed) for path in one.owns} >= {one.path for one in files}:
        # Without the setting that owns the code, only another kind of model may still run it.
        flags_alone = {name for name, one in settings_of(spec).items() if not one.modality}
        guessed = [one for one in guessed if one.rank < _MENTIONED or one.name not in flags_alone]
    ranked: dict[str, _Choice] = {}
    for choice in sorted([*measured, *guessed, *_with_own_tokenizer(spec, files)]):
        ranked.setdefault(choice.name, choice)
    return ranked


def _suggested(server: ServerSides, top: Path, files: list[ChangedFile]) -> Suggested | None:
    checkout, base = checkout_of(server.head.slot.spec), server.base.tree
    if not (checkout.options and base):
        return None
    text = "\n".join(one.text for one in files)
    found = suggested(base.root / top / checkout.folder, checkout.options, text)
    return found if any(found) else None


def _with_flags(like: ServerSides, in_plan: str, tried: Suggested, plan: Plan) -> ServerSides:
    """No answer is known under these flags, so it gets only what the base is the judge of."""
    name = f"{like.name}+flags"

    def varied(side: Side) -> Side:
        spec = resolved(side.slot.spec)
        # A family is there for its parsers.
        lacks = () if spec.is_of_families else tried.without_parsers
        spec = structs.replace(
            spec,
            args=[*spec.args, *tried.args],
            env=spec.env | tried.env,
            checks=["generated_errors"],
            is_of_settings=True,
            is_attempt=True,
            reads_calls="tool" not in lacks,
            reads_reasoning=spec.reads_reasoning and "reasoning" not in lacks,
            adds_bos=tried.adds_bos,
            more_flags=checkout_of(spec).more_flags,
            require=[],
            reference=None,
        )
        return _alone(side, name, spec, plan)

    return ServerSides(name, varied(like.base), varied(like.head), Chosen(in_plan))


def _families(spec: Server, root: Path, top: Path, files: list[ChangedFile]) -> Iterator[_Choice]:
    checkout, engine = checkout_of(spec), engine_of(spec)
    folders = [top / checkout.folder / name for name in checkout.parsers]
    inside = [one for one in files if any(map(one.path.is_relative_to, folders))]
    steps = parsers_using(root, folders, inside) if inside else {}
    covered, key = set[str | None](), engine.parsers.named_as or engine.name
    every = (family.parsers_of(key) for family in families().values())
    is_unused = not any(name in steps for one in every for name in (one.tool, one.reasoning))
    # The default family comes first, and then each parser's namesake.
    for family in sorted(
        families().values(), key=lambda one: (one != family_named(None), one.like is not None)
    ):
        names = family.parsers_of(key)
        using = [name for name in (names.tool, names.reasoning) if name in steps]
        namesakes = [one.path for one in files if _is_namesake(family, one, loosely=is_unused)]
        if new := [name for name in using if name not in covered or name == family.name]:
            covered.update(using)
            why = f"its parser {new[0]} uses the changed code"
            rank = min(steps[str(name)] for name in new) + (family.name not in using)
            yield _Choice(rank, True, family.name, why, tuple(one.path for one in inside))
        elif namesakes and key in family.parsers:
            yield _Choice(0, True, family.name, f"the change to {namesakes[0]} has its name")


def _is_namesake(family: Family, file: ChangedFile, *, loosely: bool) -> bool:
    """As of a renderer or a tokenizer, or `loosely` of any part of a changed name."""
    words = _known_as(family), file.path.stem, *file.symbols
    name, stem, *symbols = (re.sub(r"[\W_]|encoding$", "", one.lower()) for one in words)
    # A name as short as `hf` means other things too.
    is_part = loosely and len(name) > 4 and any(name in one for one in (stem, *symbols))
    return is_part or (name == stem and len(name) > 2)


def _known_as(family: Family) -> str:
    """In an engine's code, where `openai` means the API."""
    return family.tokenizer if family.tokenizer == "harmony" else family.name


def _with_own_tokenizer(spec: Server, files: list[ChangedFile]) -> Iterator[_Choice]:
    """Such a family has branches of its own all over an engine."""
    engine = engine_of(spec)
    for family in (one for one in families().values() if one.tokenizer != "bpe"):
        name, has_it = _known_as(family), (engine.parsers.named_as or engine.name) in family.parsers
        if has_it and any(name in file.text.lower() for file in files):
            yield _Choice(_MENTIONED, True, family.name, f"the change mentions {name}")


def _settings(spec: Server, files: list[ChangedFile]) -> Iterator[_Choice]:
    for place, one in enumerate(settings_of(spec).values()):
        paths = [f.path for f in files if one.code and re.search(one.code, f.path.as_posix())]
        mentions = (one.mentions and re.search(one.mentions, file.text) for file in files)
        if paths:
            yield _Choice(
                0, False, one.name, f"{paths[0]} is its code", tuple(paths) * one.owns_code
            )
        elif found := next(filter(None, mentions), None):
            yield _Choice(_MENTIONED + place, False, one.name, f"the change mentions {found[0]}")


def _nearby(spec: Server, root: Path, files: list[ChangedFile]) -> Iterator[_Choice]:
    """The settings that the rest of the changed files mention, the most often first."""
    sources = (root / one.path for one in files)
    text = "\n".join(one.read_text(errors="replace") for one in sources if one.is_file())
    for one in settings_of(spec).values():
        if one.mentions and (found := [*re.finditer(one.mentions, text)]):
            yield _Choice(-len(found), False, one.name, f"its file mentions {found[0][0]}")


def _with_choice(server: ServerSides, choice: _Choice, plan: Plan) -> ServerSides:
    name = f"{server.name}+{choice.name}"

    def varied(side: Side) -> Side:
        spec = structs.replace(side.slot.spec, require=[], reference=None)
        if choice.is_family:
            spec = family_servers(structs.replace(spec, parrot=Parrot(families=[choice.name])))[
                choice.name
            ]
            spec = structs.replace(resolved(spec), is_optional=True)
        else:
            spec = setting_servers(structs.replace(spec, settings=[choice.name]))[choice.name]
        spec = structs.replace(resolved(spec), more_flags=checkout_of(spec).more_flags)
        return _alone(side, name, spec, plan)

    return ServerSides(name, varied(server.base), varied(server.head), Chosen(server.name))


def _alone(side: Side, name: str, spec: Server, plan: Plan) -> Side:
    """The side with this server in place of its own, and with no work but its checks."""
    scope = Scope(f"{side.role}:{name}", side.slot.scope.release)
    return _with_slot(replace(side, slots=[]), Slot(scope, spec, for_checks=True), plan)


def _with_slot(side: Side, slot: Slot, plan: Plan) -> Side:
    return replace(side, slots=[with_checks(plan, slot, in_diff=True), *side.slots[1:]])
