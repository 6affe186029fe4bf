"""The servers that a parrot's `families` stand for."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from servegate._engines.profile import Engine
from servegate._models.family import Family, families, family_named, is_file, parsers_named
from servegate._plan.servers import Parrot, Server, resolved
from servegate._records.errors import UsageError, suggest
from servegate._servers.releases import engine_of

ALL = "all"
# Ends the name of a family's second server, which has its tool parser and no reasoning parser.
TOOLS_ONLY = ".tools-only"


def family_servers(spec: Server) -> dict[str, Server]:
    """By what each adds to the server's name. Empty if the plan names no families."""
    if not (isinstance(spec.parrot, Parrot) and (names := spec.parrot.families)):
        return {}
    if not spec.builds_parrot or spec.chat_template or spec.model:
        raise UsageError(
            "families: servegate must start this parrot, in each family's own template and "
            "tokenizer. For a running one, name its family in `calls`",
            key="parrot",
        )
    engine, servers = engine_of(spec), dict[str, Server]()
    named = [_named(name, engine) for name in names if name != ALL]
    # A name asks for that very parser. A file may bring one that the base of a diff lacks.
    chosen = {name: is_file(name) and ALL in names for name in named}
    if ALL in names:
        own = {_stem(name) for name in named}
        chosen = {name: True for name in _all_of(engine) if name not in own} | chosen
    # The tool parsers that already run with no reasoning parser.
    alone: set[str | None] = set()
    for number, (name, is_optional) in enumerate(chosen.items()):
        family = family_named(name)
        if family.name in servers:
            raise UsageError(f"families: two are named '{family.name}'", key="parrot")
        parsers = family.parsers_of(_names_as(engine))
        one = replace(
            resolved(spec), parrot=Parrot(calls=name), is_of_families=True, is_optional=is_optional
        )
        is_first = ALL in names and number == 0 and bool(engine.parsers.lacks)
        servers[family.name] = replace(one, beside_families=tuple(chosen) if is_first else ())
        is_wanted = parsers.tool and parsers.reasoning and not family.needs_reasoning_parser
        if is_wanted and not (is_optional and parsers.tool in alone):
            servers[family.name + TOOLS_ONLY] = replace(one, reads_reasoning=False)
        if is_wanted or not parsers.reasoning:
            alone.add(parsers.tool)
    return servers


def _all_of(engine: Engine) -> Iterator[str]:
    """Enough families to run each parser that has one. The default family comes first."""
    key, default = _names_as(engine), family_named(None)
    fitting = [one for one in families().values() if key in one.parsers]
    if not fitting:
        raise UsageError(f"families: none names a parser of {engine.name}", key="parrot")

    def is_named_for_its_parser(family: Family) -> bool:
        parsers = family.parsers[key]
        return family.name in (default.name, parsers.tool, parsers.reasoning) or not parsers.tool

    chosen = [one for one in fitting if is_named_for_its_parser(one)]
    for family in fitting:
        before, after = parsers_named(chosen, key), parsers_named([*chosen, family], key)
        # Mistral's parser reads two formats, in two kinds of tokenizer.
        is_new = family.like is None or family.tokenizer != family_named(family.like).tokenizer
        chosen += [family] if before != after or (is_new and family not in chosen) else []
    yield from sorted((one.name for one in chosen), key=lambda name: (name != default.name, name))


def _named(name: str, engine: Engine) -> str:
    """A family by its name or its file, or else by the name of one of its parsers."""
    if is_file(name) or name in families():
        return name
    key = _names_as(engine)
    for family in families().values():
        if name in (family.parsers_of(key).tool, family.parsers_of(key).reasoning):
            return family.name
    advice = suggest(name, [ALL, *families()])
    raise UsageError(f"families: unknown family '{name}'; {advice}", key="parrot")


def _names_as(engine: Engine) -> str:
    return engine.parsers.named_as or engine.name


def _stem(name: str) -> str:
    return Path(name).stem if is_file(name) else name
