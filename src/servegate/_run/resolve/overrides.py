"""What command-line options change about a plan's servers."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from servegate._models.family import is_file
from servegate._models.model import model_of
from servegate._plan.releases import normalise
from servegate._plan.servers import LogRules, Pair, Parrot, Release, Role, Server, Source
from servegate._records.errors import UsageError, suggest
from servegate._run.resolve.matrix import slots_of
from servegate._run.resolve.options import Options
from servegate._run.resolve.parrots import beside_others

# The keys that say where a server is, and how it starts. An option that puts it elsewhere resets
# these alone, so every other key, and any new one, goes on saying how to judge it.
PLACE = (
    "engine", "revision", "miniature", "releases", "source", "command", "args", "env", "gpus",
    "chat_template", "context_length", "thread_binding", "start_timeout", "container_name", "pair",
    "deployment", "settings", "variants", "url", "build", "backend", "backends",
)  # fmt: skip
_CONNECTION = ("api_key_env", "headers", "ca_file", "client_cert", "client_key", "replicas")


def override_servers(servers: dict[str, Server], options: Options) -> dict[str, Server]:
    """Apply the options to the servers that `--server` names, or to all of them."""
    if options.families:
        servers = _with_families(servers, options)
    if options.settings:
        servers = _with_settings(servers, options)
    names = {name: name for name in servers} | {
        f"{name}+{variant}": name for name, spec in servers.items() for variant in spec.variants
    }
    for name, spec in servers.items() if options.servers else ():
        if spec.settings or (isinstance(spec.parrot, Parrot) and spec.parrot.families):
            slots = slots_of(name, _override(spec, options))
            names |= {str(slot.scope.server): name for slot in slots}
    for name in options.servers:
        if name not in names:
            raise UsageError(f"--server: the plan has no server '{name}'; {suggest(name, names)}")
    chosen = {names[name] for name in options.servers} or set(servers)
    if not (options.servers or options.parrot) and (options.names_a_server or options.model):
        chosen -= set(beside_others(servers))
    if len(chosen) > 1 and (options.names_a_server or options.model or options.parrot):
        raise UsageError(
            f"the plan has the servers {', '.join(servers)}: "
            "choose the one that the server options replace, with --server"
        )
    return {
        name: _override(spec, options) if name in chosen else spec for name, spec in servers.items()
    }


def _with_families(servers: dict[str, Server], options: Options) -> dict[str, Server]:
    """`--families` goes to the plan's parrots. With `--parrot`, it goes to the server of that."""
    parrots = [name for name, spec in servers.items() if spec.builds_parrot]
    if not (parrots or options.parrot):
        raise UsageError("--families needs a parrot that servegate starts: add --parrot")
    names = [str(Path(n).absolute()) if is_file(n) else n for n in options.families]
    changes = {"parrot": Parrot(families=names), "miniature": False, "modalities": ["text"]}
    return servers | {name: replace(servers[name], **changes) for name in parrots or servers}


def _with_settings(servers: dict[str, Server], options: Options) -> dict[str, Server]:
    """`--settings` goes to the servers that --server names, or else to the plan's parrots."""
    if places := elsewhere(options):
        raise UsageError(f"--settings would be ignored: with {places[0]}, the flags are not ours")
    named = [name for name in servers if any(n.split("+")[0] == name for n in options.servers)]
    parrots = [name for name, spec in servers.items() if spec.builds_parrot]
    chosen = named or parrots or servers
    return servers | {name: replace(servers[name], settings=[*options.settings]) for name in chosen}


def elsewhere(options: Options) -> list[str]:
    places = {
        "--url": options.url,
        "--command": options.command,
        "--prefill-url": options.prefill_url or options.decode_url,
    }
    return [flag for flag, value in places.items() if value is not None]


def _override(spec: Server, options: Options) -> Server:
    if len(places := elsewhere(options)) > 1:
        raise UsageError(f"give one of {' and '.join(places)}")
    if bool(options.prefill_url) != bool(options.decode_url):
        raise UsageError("--prefill-url and --decode-url go together")
    if places:
        spec = _relocate(spec, options)
    elif options.engine not in (None, spec.engine):
        # Another engine has its own releases, source and flags.
        spec = replace(spec, releases=[], source=None, args=[], deployment=None)
    changes: dict[str, Any] = {
        key: value
        for key in ("engine", "model", "tokenizer", "start_timeout", *_CONNECTION)
        if (value := getattr(options, key, None))
    }
    if options.parrot and not model_of(spec).is_exact:
        changes |= {"parrot": True, "miniature": False, "modalities": ["text"]}
    if options.backends:
        changes["backends"] = list(options.backends)
    if options.headers:
        changes["headers"] = spec.headers | options.headers
    if options.model not in (None, spec.model):
        changes["revision"] = None
    if options.perception:
        changes["perception"] = replace(spec.perception, level=options.perception)
    if options.releases:
        known = {release.release: release for release in spec.releases}
        wanted = dict.fromkeys(map(normalise, options.releases))
        changes["releases"] = [known.get(name, Release(release=name)) for name in wanted]
    if names_a_source(options):
        changes["source"] = _source(spec.source or Source(), options)
    return replace(spec, **changes)


def found_at(spec: Server, **place: Any) -> Server:
    """The same server under test, at another `url`, `command` or `pair`."""
    for name, variant in spec.variants.items():
        if variant.log != LogRules():
            raise UsageError(
                f"the log rules of the variant '{name}' would be lost, since a server that is "
                "named by an option has no variants"
            )
    plain = Server()
    keys = PLACE + _CONNECTION if "command" in place else PLACE
    changes = {key: getattr(plain, key) for key in keys} | place
    if model_of(spec).built_as == "miniature" and spec.perception.level is None:
        changes["perception"] = replace(spec.perception, level="differ")
    return replace(spec, **changes)


def _relocate(spec: Server, options: Options) -> Server:
    if options.prefill_url:
        prefill, decode = Role(url=options.prefill_url), Role(url=options.decode_url)
        return found_at(spec, pair=Pair(prefill=prefill, decode=decode))
    if options.url:
        if not options.url.lower().startswith("https:"):
            spec = replace(spec, ca_file=None, client_cert=None, client_key=None)
        return found_at(spec, url=options.url)
    if options.command:
        return found_at(spec, command=options.command)
    raise UsageError(f"{elsewhere(options)[0]} is empty; is a shell variable unset?")


def names_a_source(options: Options) -> bool:
    return bool(options.package or options.tree or options.torch_cpu)


def _source(source: Source, options: Options) -> Source:
    try:
        if options.package:
            others = dict.fromkeys(("wheel", "python", "image", "binary"))
            source = replace(source, package=options.package, **others)
        if options.tree:
            source = replace(source, tree=options.tree.absolute())
        return replace(source, torch="cpu") if options.torch_cpu else source
    except ValueError as error:
        raise UsageError(f"{'--tree' if options.tree else '--torch-cpu'}: {error}") from None
